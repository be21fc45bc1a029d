package admin

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"systole/internal/paths"
)

func TestAReportThatIsCutShortLeavesNoFile(t *testing.T) {
	short, err := os.MkdirTemp("", "report") // a socket's path has a limit
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(short)
	root, folder := paths.Root(short), t.TempDir()
	if err := os.MkdirAll(filepath.Dir(root.Socket()), 0o700); err != nil {
		t.Fatal(err)
	}
	mute, err := net.ListenUnix("unix", &net.UnixAddr{Name: root.Socket()})
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	report := exec.CommandContext(ctx, "systole", "report", filepath.Join(folder, "r.tar.gz"))
	report.Env = []string{"SYSTOLE_ROOT=" + string(root)}
	if err := report.Start(); err != nil {
		t.Fatal(err)
	}
	_ = mute.SetDeadline(time.Now().Add(time.Minute))
	conn, err := mute.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	kill()
	if report.Wait() == nil {
		t.Fatal("the report succeeded")
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

package operator

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// playground returns a folder that anyone may use, with the program in its bin. The
// path is short, since those of sockets must be.
func playground(t *testing.T) string {
	t.Helper()
	folder, err := os.MkdirTemp("/tmp", "play")
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(folder)) })
	program, err := os.ReadFile(lab.Binary(t))
	testenv.Must(t, err)
	testenv.Must(t, os.Chmod(folder, 0o777|os.ModeSticky))
	testenv.Must(t, os.Mkdir(filepath.Join(folder, "bin"), 0o755))
	// A process that is forked meanwhile would hold the file open for writing, and nobody could run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	testenv.Must(t, os.WriteFile(filepath.Join(folder, "bin/systole"), program, 0o755))
	return folder
}

// demoIn prepares the demo in a playground, as a user who is not root.
func demoIn(folder string, arguments ...string) *exec.Cmd {
	const nobody = 65534
	demo := exec.Command(filepath.Join(folder, "bin/systole"), append([]string{"demo"}, arguments...)...)
	demo.Dir, demo.Env = folder, []string{"TMPDIR=" + folder, "PATH=/usr/bin:/bin", "CIB_file=/nothing/of/the/demo"}
	if os.Geteuid() == 0 {
		demo.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return demo
}

// running lists the processes whose program is in a folder.
func running(folder string) (programs []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, link := range links {
		if line, _ := os.ReadFile(link); strings.HasPrefix(string(line), folder+"/") {
			programs = append(programs, string(line))
		}
	}
	return programs
}

func assertNothingLeft(t *testing.T, folder string) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(folder, "systole-demo-*")); len(left)+len(running(folder)) > 0 {
		t.Errorf("the demo left %q and %q", left, running(folder))
	}
}

func TestDemoShowsAFailoverWithoutRootAndLeavesNothing(t *testing.T) {
	folder := playground(t)
	output, err := demoIn(folder).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	story := regexp.MustCompile(`(?s)Cutting the power of (n\d).*(n\d) is fenced by power.*moved to (n\d)\..* for \d+\.\d\d s`).
		FindStringSubmatch(string(output))
	if story == nil || story[1] != story[2] {
		t.Errorf("no failover in:\n%s", output)
	}
	assertNothingLeft(t, folder)
}

func TestDemoThatIsCutShortLeavesNoProcess(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		folder := playground(t)
		demo := demoIn(folder)
		output, err := demo.StdoutPipe()
		testenv.Must(t, err)
		testenv.Must(t, demo.Start())
		for lines := bufio.NewScanner(output); lines.Scan() && !strings.HasPrefix(lines.Text(), "web runs on"); {
		}
		if len(running(folder)) < 8 {
			t.Errorf("expected the demo, three machines, three agents and a service, but found %q", running(folder))
		}
		testenv.Must(t, demo.Process.Signal(signal))
		if err := demo.Wait(); err == nil {
			t.Errorf("the demo succeeded despite %s", signal)
		}
		if signal == syscall.SIGINT {
			assertNothingLeft(t, folder)
		}
		testenv.Eventually(t, "the demo's processes end", func() bool { return len(running(folder)) == 0 })
	}
}

// TestCommandsOnAKeptDemo needs no root either.
func TestCommandsOnAKeptDemo(t *testing.T) {
	folder := playground(t)
	output, err := demoIn(folder, "--keep", "--output", "json").Output()
	testenv.Must(t, err)
	var kept struct{ Folder string }
	testenv.Must(t, json.Unmarshal(output, &kept))
	t.Cleanup(func() {
		testenv.Must(t, demoIn(folder, "stop", kept.Folder).Run())
		testenv.Eventually(t, "the demo's processes end", func() bool { return len(running(folder)) == 0 })
		assertNothingLeft(t, folder)
	})
	testscript.Run(t, testscript.Params{Files: []string{"testdata/live.txtar"}, Setup: func(env *testscript.Env) error {
		env.Setenv("DEMO", kept.Folder)
		env.Setenv("SYSTOLE_ROOT", filepath.Join(kept.Folder, "n1"))
		env.Setenv("OCF_ROOT", filepath.Join(kept.Folder, "ocf"))
		env.Setenv("PATH", filepath.Join(kept.Folder, "bin")+":"+env.Getenv("PATH"))
		return nil
	}})
}

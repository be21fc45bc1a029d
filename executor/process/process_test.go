package process

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"systole/internal/testenv"
)

func shell(script string, args ...string) Command {
	return Command{Path: "/bin/sh", Args: append([]string{"-c", script}, args...), Env: Environment()}
}

func alive(pid int) bool {
	s, ok := readStat(pid)
	return ok && !s.zombie
}

func awaitPID(t *testing.T, path string) (pid int) {
	testenv.Eventually(t, "a process id in "+path, func() bool {
		text, _ := os.ReadFile(path)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func TestInputOutputAndExitCode(t *testing.T) {
	command := shell("cat; echo bad >&2; exit 7")
	command.Stdin = []byte("hello")
	if exit, err := Run(t.Context(), command); err != nil || exit != (Exit{7, "hello", "bad\n"}) {
		t.Errorf("got %+v, %v", exit, err)
	}
	if _, err := Run(t.Context(), Command{Path: "/no/such/agent"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing program gives %v", err)
	}
	if _, err := Run(t.Context(), shell("kill -9 $$")); err == nil {
		t.Error("a killed program passes for one that exited")
	}
}

func TestOnlyTheEndOfALongOutputIsKept(t *testing.T) {
	exit, err := Run(t.Context(), shell("head -c 20000000 /dev/zero; "+
		"until [ $(stat -Lc %b /proc/$$/fd/1) -lt 10000 ]; do sleep 0.02; done; echo end"))
	if err != nil || len(exit.Stdout) != defaultKeep || !strings.HasSuffix(exit.Stdout, "end\n") {
		t.Errorf("kept %d bytes: %v", len(exit.Stdout), err)
	}
}

func TestTheEndOfTheContextKillsTheWholeGroup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { _, err := Run(ctx, shell(`trap "" TERM; sleep 600 & echo $! >$0; wait`, path)); done <- err }()
	child := awaitPID(t, path)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	testenv.Eventually(t, "the agent's child ends", func() bool { return !alive(child) })

	ctx, cancel = context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := Run(ctx, shell("sleep 600")); !errors.Is(err, ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestADaemonThatKeepsTheOutputNeitherHangsTheActionNorDies(t *testing.T) {
	folder := t.TempDir()
	script := `cd $0; (until [ -e go ] || [ ! -d $0 ]; do sleep 0.01; done; ` +
		`echo log; echo log >&2; stat -Lc %s /proc/self/fd/2 >size) &`
	if _, err := Run(t.Context(), shell(script, folder)); err != nil {
		t.Fatal(err)
	}
	testenv.WriteProgram(t, filepath.Join(folder, "go"), "")
	testenv.Eventually(t, "the daemon outlives its writes, which take no memory", func() bool {
		size, _ := os.ReadFile(filepath.Join(folder, "size"))
		return string(size) == "0\n"
	})
}

func TestFindPicksTheAgentAndNotItsDaemon(t *testing.T) {
	folder := t.TempDir()
	token := "test/" + folder
	ctx, cancel := context.WithCancel(Track(t.Context(), Tracker{Token: token}))
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = Run(ctx, shell(`cd $0; setsid sh -c 'echo $$ >daemon; while [ -e $0/daemon ]; do sleep 0.05; done' $0 & `+
			`echo $$ >agent; sleep 600`, folder))
	}()
	agent, daemon := awaitPID(t, folder+"/agent"), awaitPID(t, folder+"/daemon")
	if id, ok := Find(token); !ok || id.PID != agent {
		t.Errorf("found %v, and the agent is %d", id, agent)
	}
	cancel()
	<-done
	if id, ok := Find(token); ok || !alive(daemon) {
		t.Errorf("found %v after the agent ended; the daemon is %d", id, daemon)
	}
}

func TestAdopt(t *testing.T) {
	start := func(script string) Identity {
		// As after a restart in place: the child is ours, and nobody waits for it.
		child, err := os.StartProcess("/bin/sh", []string{"sh", "-c", script}, &os.ProcAttr{Env: Environment()})
		if err != nil {
			t.Fatal(err)
		}
		return Identity{child.Pid, Uptime()}
	}
	if exit, known := Adopt(t.Context(), start("sleep 0.05; exit 8")); !known || exit.Code != 8 {
		t.Errorf("got %v, %v", exit, known)
	}

	id := start("exec sleep 0.2")
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	if _, known := Adopt(expired, Identity{id.PID, id.StartedBy - time.Minute}); known {
		t.Error("a later process with the same id was taken for the agent")
	}
	if exit, known := Adopt(t.Context(), id); !known || exit.Code != 0 {
		t.Errorf("the later process was disturbed: %v, %v", exit, known)
	}
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		if _, err := Run(b.Context(), Command{Path: "/bin/true"}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestATiedProgramDiesWithItsParent(t *testing.T) {
	if path := os.Getenv("TIED_PID_FILE"); path != "" {
		command := shell("echo $$ >$0; exec sleep 600", path)
		command.Tied = true
		_, _ = Run(t.Context(), command)
		return
	}
	path := filepath.Join(t.TempDir(), "pid")
	parent := exec.Command(os.Args[0], "-test.run="+t.Name())
	parent.Env = append(os.Environ(), "TIED_PID_FILE="+path)
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	child := awaitPID(t, path)
	_ = parent.Process.Kill()
	_ = parent.Wait()
	testenv.Eventually(t, "the program ends", func() bool { return !alive(child) })
}

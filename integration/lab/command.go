package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"systole/internal/testenv"
)

// Environment is all that a node's programs inherit. Nothing comes from the host.
func Environment() []string {
	return []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/var/lib", "LC_ALL=C.UTF-8", "USER=root",
	}
}

// Result is how a command ended. Code is -1 if it was killed or never began.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string { return fmt.Sprintf("exit %d\n%s%s", r.Code, r.Stdout, r.Stderr) }

// command lets env find the program, since Go would look on the host.
func command(ctx context.Context, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/usr/bin/env", argv...)
	cmd.Env = Environment()
	return cmd
}

// TryInput runs a command on the node with a text as its input. It never fails
// the test, so any goroutine may call it.
func (n *Node) TryInput(input string, argv ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), 2*testenv.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := command(ctx, argv)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second // for a daemon that keeps the output open
	if err := n.Do(cmd.Start); err != nil {
		return Result{Stderr: err.Error(), Code: -1}
	}
	_ = cmd.Wait() // the exit code tells
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Try is TryInput with no input.
func (n *Node) Try(argv ...string) Result { return n.TryInput("", argv...) }

// RunInput runs a command that must succeed, and returns its output.
func (n *Node) RunInput(input string, argv ...string) string {
	n.lab.t.Helper()
	result := n.TryInput(input, argv...)
	if result.Code != 0 {
		n.lab.t.Fatalf("%s: %s: %s", n, strings.Join(argv, " "), result)
	}
	return result.Stdout
}

// Run is RunInput with no input.
func (n *Node) Run(argv ...string) string {
	n.lab.t.Helper()
	return n.RunInput("", argv...)
}

// Sh runs a shell script, every command of which must succeed.
func (n *Node) Sh(script string) string {
	n.lab.t.Helper()
	return n.Run("sh", "-ec", script)
}

// Systole runs the binary with arguments.
func (n *Node) Systole(arguments ...string) string {
	n.lab.t.Helper()
	return n.Run(append([]string{"systole"}, arguments...)...)
}

// WriteFile puts a file on the node, with the folders above it.
func (n *Node) WriteFile(path, content string, mode os.FileMode) {
	n.lab.t.Helper()
	n.RunInput(content, "install", "-D", "-m", fmt.Sprintf("%o", mode), "/dev/stdin", path)
}

// CopyTo copies a file or folder to the same path on another node.
func (n *Node) CopyTo(other *Node, path string) {
	n.lab.t.Helper()
	other.RunInput(n.Run("tar", "-cP", path), "tar", "-xP")
}

// Process is a program that runs on a node in the background.
type Process struct {
	node *Node
	cmd  *exec.Cmd
	done chan struct{}
}

// Spawn starts a program that runs until it ends or the node loses power. Its
// output goes to the node's log of that name.
func (n *Node) Spawn(name string, argv ...string) *Process {
	n.lab.t.Helper()
	log := n.openLog(name)
	defer log.Close()
	p := &Process{node: n, cmd: command(context.Background(), argv), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	off := n.boot.Load().off
	if err := n.Do(func() error { return n.startOnDisk(p.cmd) }); err != nil {
		// A node that is being fenced at this moment takes the program with it.
		n.await(fmt.Sprintf("the power goes, which alone would explain: %v", err), off)
		close(p.done)
		return p
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // Wait gives the exit code
	}()
	return p
}

// PID is the host's id of the process, for reading /proc.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Runs reports whether the process has not ended yet.
func (p *Process) Runs() bool { return !closed(p.done) }

// Signal sends the process a signal, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) {
	p.node.lab.t.Helper()
	if !p.Runs() {
		return
	}
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		p.node.lab.must(err)
	}
}

// Wait waits for the process to end, and returns its exit code, or -1 if it was killed.
func (p *Process) Wait() int {
	p.node.lab.t.Helper()
	p.node.await(strings.Join(p.cmd.Args[1:], " ")+" ends", p.done)
	return p.cmd.ProcessState.ExitCode()
}

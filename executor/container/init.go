package container

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"systole/executor/process"
)

// InitCommand is the first argument with which Systole runs Init.
const InitCommand = "container-init"

// Init is the first process of a guest's container. It runs a command, passes
// signals on to it, reaps every orphan, and returns the command's exit code.
func Init(command []string) int {
	if len(command) == 0 {
		fmt.Fprintln(os.Stderr, "usage: systole", InitCommand, "COMMAND [ARGUMENT]...")
		return 2
	}
	os.Setenv("PATH", cmp.Or(os.Getenv("PATH"), process.SystemPath)+":/usr/sbin")
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // for a container that shares its host's processes

	// A burst of other signals must not crowd a child's end out, so it has its own channel.
	exits, signals := make(chan os.Signal, 1), make(chan os.Signal, 16)
	signal.Notify(exits, syscall.SIGCHLD)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGWINCH, syscall.SIGPWR, syscall.SIGALRM)
	child := exec.Command(command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := child.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "systole:", err)
		return 127
	}
	for {
		select {
		case received := <-signals:
			_ = child.Process.Signal(received) // if it has ended, word of that follows
		case <-exits:
			if code, ended := reap(child.Process.Pid); ended {
				return code
			}
		}
	}
}

// reap collects the processes that have ended, and reports whether child is one.
func reap(child int) (code int, ended bool) {
	for {
		var status unix.WaitStatus
		switch pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil); {
		case pid <= 0:
			return 0, false
		case pid == child && status.Signaled():
			return 128 + int(status.Signal()), true
		case pid == child:
			return status.ExitStatus(), true
		}
	}
}

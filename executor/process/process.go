// Package process runs an agent's program: in a process group of its own, which
// a timeout ends as a whole, and with bounded output. It also finds the programs
// that an earlier life of the daemon left running.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// deathGrace is how long a killed program gets to die. One that is stuck in the
	// kernel is left behind; with SIGKILL pending it can run none of its code again.
	deathGrace = 500 * time.Millisecond
	// trimEvery is how often a running program's older output is given back.
	trimEvery = 100 * time.Millisecond
)

// Command is a program to run.
type Command struct {
	Path      string
	Args, Env []string
	Stdin     []byte
	// Keep is how many bytes to keep of the end of each output: 64 KiB if zero.
	Keep int64
	// User runs the program as somebody else.
	User *syscall.Credential
	// Tied programs are killed when this process ends, however it ends.
	Tied bool
}

// Exit is what a program left.
type Exit struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a program until it exits or ctx ends. It returns an error unless the
// program exited by itself; the output is returned in any case. What the program
// leaves running in the background is not waited for.
func Run(ctx context.Context, command Command) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, ended(ctx, command.Path)
	}
	files, err := openStreams(command)
	if err != nil {
		return Exit{}, err
	}
	defer files.close()

	tracker, _ := ctx.Value(trackerKey{}).(Tracker)
	attributes := &syscall.SysProcAttr{Setpgid: true, Credential: command.User}
	if command.Tied || tracker.Tied {
		attributes.Pdeathsig = syscall.SIGKILL
	}
	env := command.Env
	if tracker.Token != "" {
		env = append(env[:len(env):len(env)], tokenVariable+"="+tracker.Token)
	}
	child, err := startInCgroup(ctx, command, &os.ProcAttr{Dir: "/", Env: env, Files: files.all(), Sys: attributes})
	if err != nil {
		return Exit{}, err
	}
	if tracker.Started != nil {
		tracker.Started(Identity{PID: child.Pid, StartedBy: Uptime()})
	}
	code, err := await(ctx, child, command.Path, files)
	return Exit{Code: code, Stdout: files.stdout.text(), Stderr: files.stderr.text()}, err
}

func await(ctx context.Context, child *os.Process, path string, files *streams) (int, error) {
	var state *os.ProcessState
	var err error
	pid, exited := child.Pid, make(chan struct{})
	go func() {
		state, err = child.Wait()
		close(exited)
	}()
	trim := time.NewTicker(trimEvery)
	defer trim.Stop()
	for {
		select {
		case <-exited:
			if err != nil {
				return 0, fmt.Errorf("waiting for %s: %w", filepath.Base(path), err)
			}
			if !state.Exited() {
				return 0, fmt.Errorf("%s was ended by %s", filepath.Base(path), state)
			}
			return state.ExitCode(), nil
		case <-trim.C:
			files.stdout.trim()
			files.stderr.trim()
		case <-ctx.Done():
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			_ = child.Kill() // it may have left its group
			select {
			case <-exited:
			case <-time.After(deathGrace):
			}
			return 0, ended(ctx, path)
		}
	}
}

// ErrTimeout is wrapped in the error of a program that its deadline ended.
var ErrTimeout = errors.New("did not finish in time")

func ended(ctx context.Context, path string) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%s %w", filepath.Base(path), ErrTimeout)
	}
	return fmt.Errorf("%s was interrupted: %w", filepath.Base(path), ctx.Err())
}

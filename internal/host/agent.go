package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wake"
)

const unit = "systole.service"

// HasSystemd reports whether systemd runs the node. A node under another root shares its machine, and never counts.
func HasSystemd(root paths.Root) bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil && root == "/"
}

func hasUnit(ctx context.Context, root paths.Root) bool {
	return HasSystemd(root) && systemctl(ctx, "cat", unit) == nil
}

func systemctl(ctx context.Context, arguments ...string) error {
	if output, err := exec.CommandContext(ctx, "systemctl", arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(arguments, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}

// StartAgent starts the agent's unit, now and at each boot. It returns false if the machine has no such unit.
func StartAgent(ctx context.Context, root paths.Root) (started bool, err error) {
	if !hasUnit(ctx, root) {
		return false, nil
	}
	return true, systemctl(ctx, "enable", "--now", unit)
}

// StopAgent has the agent leave its cluster, if it runs, and waits until it has ended.
func StopAgent(ctx context.Context, root paths.Root) error {
	if hasUnit(ctx, root) {
		if err := systemctl(ctx, "stop", unit); err != nil {
			return err
		}
	}
	pid, runs := agentProcess(root)
	if !runs {
		return nil
	}
	if err := unix.Kill(pid, unix.SIGTERM); err != nil {
		return fmt.Errorf("cannot stop the agent: %w", err)
	}
	return AwaitAgentsEnd(ctx, root)
}

// agentProcess returns the process that listens on the node's socket.
func agentProcess(root paths.Root) (pid int, runs bool) {
	conn, err := net.Dial("unix", root.Socket())
	if err != nil {
		return 0, false
	}
	defer conn.Close()
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = int(peer.Pid)
		}
	})
	return pid, pid > 0
}

// AwaitAgentsEnd waits until no agent holds the node's lock.
func AwaitAgentsEnd(ctx context.Context, root paths.Root) error {
	lock, err := os.Open(root.Run("agent.lock"))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	for unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil {
		if !wake.After(ctx, 20*time.Millisecond) {
			return fmt.Errorf("the agent has not ended: %w", ctx.Err())
		}
	}
	return nil
}

// ShuttingDown reports whether the machine is going down, or is scheduled to.
func ShuttingDown(ctx context.Context, root paths.Root) bool {
	if !HasSystemd(root) {
		return false
	}
	_, unscheduled := os.Stat("/run/systemd/shutdown/scheduled")
	state, _ := exec.CommandContext(ctx, "systemctl", "is-system-running").Output() // It fails for any state but "running".
	return unscheduled == nil || strings.TrimSpace(string(state)) == "stopping"
}

// clusterFiles are the files that make a machine part of a cluster. The settings come last,
// so that after an interrupted removal they still say which cluster that was.
func clusterFiles(root paths.Root) []string {
	return []string{
		root.State("store"), root.Settings(settings.CredentialFileName), root.Settings(settings.RemoteFileName),
		root.Settings(keys.FileName), root.Settings(settings.FileName),
	}
}

// CheckBlank returns an error if the machine is part of a cluster, or has been.
func CheckBlank(root paths.Root) error {
	for _, path := range clusterFiles(root) {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("this machine belongs to a cluster already: it has %s; to take it out, run: systole cluster leave", path)
		}
	}
	return nil
}

// CheckWritable returns an error unless this process may write the node's settings.
func CheckWritable(root paths.Root) error {
	// The folder may not exist yet. Then the nearest one above it must be writable.
	err := unix.Access(root.Settings(), unix.W_OK)
	for folder := root.Settings(); errors.Is(err, os.ErrNotExist) && folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		err = unix.Access(folder, unix.W_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w; run this as root", root.Settings(), err)
	}
	return nil
}

// Forget removes the cluster's key, settings and state from a machine whose agent has ended,
// and keeps the agent from starting at the next boot.
func Forget(ctx context.Context, root paths.Root) error {
	if hasUnit(ctx, root) {
		if err := systemctl(ctx, "disable", unit); err != nil {
			return err
		}
	}
	// The state's folder itself stays, since it may be a mount point.
	paths := []string{root.Run(), root.Settings(settings.NodeListName)}
	entries, _ := os.ReadDir(root.State())
	for _, entry := range entries {
		paths = append(paths, root.State(entry.Name()))
	}
	for _, path := range append(paths, clusterFiles(root)...) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"systole/agent/server"
	"systole/internal/api"
	"systole/internal/host"
	"systole/internal/paths"
)

// ErrSettings means that the node's files or its name are wrong, which no restart of the agent mends.
var ErrSettings = errors.New("this node's set-up is wrong")

// misconfigured marks an error as [ErrSettings], unless it is a disk error, which may be temporary.
func misconfigured(err error) error {
	if _, unread := errors.AsType[*fs.PathError](err); unread && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrSettings, err)
}

// Run is the agent. It returns once the node has left the cluster, or cannot go on.
func Run(ctx context.Context, options Options) error {
	note := api.FailurePath(options.Root.Socket())
	_ = os.Remove(note) // There is seldom one.
	err := run(ctx, options)
	if errors.Is(err, ErrRestart) {
		return err
	}
	_ = os.Remove(api.RestartPath(options.Root.Socket())) // so that no command waits for another agent
	if err != nil {
		// Commands show this note as the reason why the agent is not running.
		// If it cannot be written, the log still has the reason.
		_ = os.MkdirAll(options.Root.Run(), 0o755)
		_ = os.WriteFile(note, []byte(err.Error()), 0o644)
	}
	if _, kept := os.Stat(options.Root.Run(server.DissolvedFile)); kept == nil && err == nil {
		return host.Forget(context.WithoutCancel(ctx), options.Root)
	}
	return err
}

// restartInPlace ends the agent with [ErrRestart], and has commands wait for the next one.
func restartInPlace(root paths.Root, stop context.CancelCauseFunc) {
	_ = os.WriteFile(api.RestartPath(root.Socket()), nil, 0o644) // without it, commands fail for a moment
	stop(ErrRestart)
}

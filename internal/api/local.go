package api

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"time"

	"systole/internal/wake"
)

const (
	// restartPatience is how long after the beginning of a restart in place calls wait for the next agent.
	restartPatience = 10 * time.Second
	restartPoll     = 5 * time.Millisecond
)

// Local returns a transport to the agent behind a unix socket. A call that meets a
// restart in place goes to the next agent, unless it could take effect twice.
func Local(socket string) Transport {
	awaitsRestart := func(ctx context.Context) bool { return hasJustRestarted(socket) && wake.After(ctx, restartPoll) }
	client := NewClient(func(ctx context.Context) (net.Conn, error) {
		for {
			conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
			if err == nil {
				return conn, nil
			}
			if !awaitsRestart(ctx) {
				return nil, notRunning(socket, err)
			}
		}
	})
	return TransportFunc(func(ctx context.Context, call Call) ([]byte, error) {
		for {
			reply, err := client.RoundTrip(ctx, call)
			if CodeOf(err) != CodeUnknown || !call.Repeatable || !awaitsRestart(ctx) {
				return reply, err
			}
		}
	})
}

// RestartPath is the file, beside the socket, that an agent writes when it begins to restart in place.
// Only its time counts. An agent that ends for good removes it.
func RestartPath(socket string) string { return filepath.Join(filepath.Dir(socket), "restart") }

func hasJustRestarted(socket string) bool {
	note, err := os.Stat(RestartPath(socket))
	return err == nil && time.Since(note.ModTime()).Abs() < restartPatience
}

// FailurePath is the file, beside the socket, in which an agent that has failed leaves the reason.
func FailurePath(socket string) string { return filepath.Join(filepath.Dir(socket), "failure") }

func notRunning(socket string, err error) error {
	const text = "the Systole agent is not running on this node"
	if reason, unnoted := os.ReadFile(FailurePath(socket)); unnoted == nil {
		return Errorf(CodeUnreachable, text+". It ended with: %s\nOnce that is mended: systemctl start systole", reason)
	}
	return Errorf(CodeUnreachable, text+" (%v); start it with: systemctl start systole", err)
}

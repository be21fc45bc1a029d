package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/client"

	"systole/executor/driver"
	"systole/internal/wake"
)

const retryPause = 100 * time.Millisecond

// engine is Docker's daemon, or Podman's service.
type engine struct {
	name, host string
	// elsewhere is true if the environment named the host, so that nothing on this
	// machine is known to be evidence about it.
	elsewhere bool
	// program is installed wherever the engine is.
	program string
	// traces exist once the engine has run since boot, and tasks match a file for
	// each container that runs.
	traces, tasks []string
	// supervisor has the words in the command line of the process that stands over each container.
	supervisor []string
	// daemonless is true if the socket is an option, which a node may never have enabled.
	daemonless bool
	// scopes names the systemd units in which its containers run.
	scopes string

	mu     sync.Mutex
	client *client.Client
}

func newEngines() map[string]*engine {
	docker, podman := os.Getenv(client.EnvOverrideHost), os.Getenv("CONTAINER_HOST")
	return map[string]*engine{
		"docker": {
			name: "Docker", host: cmp.Or(docker, client.DefaultDockerHost), elsewhere: docker != "", program: "dockerd",
			traces: []string{"/run/docker"}, tasks: []string{"/run/docker/runtime-*/moby/*", "/run/containerd/*/moby/*"},
			supervisor: []string{"containerd-shim", "\x00moby\x00"}, scopes: "docker-.scope",
		},
		"podman": {
			name: "Podman", host: cmp.Or(podman, "unix:///run/podman/podman.sock"), elsewhere: podman != "", program: "podman",
			traces: []string{"/run/libpod", "/run/containers/storage"}, tasks: []string{"/run/crun/*", "/run/runc/*"},
			supervisor: []string{"conmon\x00", "libpod"}, daemonless: true, scopes: "libpod-.scope",
		},
	}
}

func (e *engine) isPodman() bool { return e.program == "podman" }

func (e *engine) newClient(options ...client.Opt) (*client.Client, error) {
	usual := []client.Opt{client.WithTLSClientConfigFromEnv(), client.WithHost(e.host)}
	return client.NewClientWithOpts(append(usual, options...)...)
}

// connect returns a client that has agreed on an API version with the engine.
func (e *engine) connect(ctx context.Context) (*client.Client, error) {
	e.mu.Lock()
	c := e.client
	e.mu.Unlock()
	if c != nil {
		return c, nil
	}
	c, err := e.newClient()
	if err != nil {
		return nil, err
	}
	ping, err := c.Ping(ctx)
	if err != nil {
		c.Close()
		return nil, unreachable{err}
	}
	c.NegotiateAPIVersionPing(ping)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.client = c
	return c, nil
}

// disconnect forgets a client, since the engine that comes back may be of another version.
func (e *engine) disconnect(c *client.Client) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c != nil && e.client == c {
		e.client = nil
		c.Close()
	}
}

// unreachable is an error that is not the engine's answer.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

func isUnreachable(err error) bool {
	notConnected := client.IsErrConnectionFailed(err) || errors.As(err, new(*url.Error)) || errors.As(err, new(*net.OpError))
	cutOff := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return errors.As(err, &unreachable{}) || notConnected || cutOff || cerrdefs.IsUnavailable(err)
}

// try makes one attempt at some requests.
func (e *engine) try(ctx context.Context, requests func(*client.Client) error) error {
	c, err := e.connect(ctx)
	if err == nil {
		err = requests(c)
	}
	if isUnreachable(err) && ctx.Err() == nil {
		e.disconnect(c)
	}
	return err
}

// offlineAnswer gives an action's result if that can be known while the engine does not answer.
type offlineAnswer func() (result driver.Result, known bool)

// call repeats some requests for as long as the engine cannot be reached, unless
// an answer can be had without it.
func (e *engine) call(
	ctx context.Context, requests func(*client.Client) (driver.Result, error), without offlineAnswer,
) driver.Result {
	for {
		var result driver.Result
		err := e.try(ctx, func(c *client.Client) (err error) { result, err = requests(c); return err })
		switch {
		case err == nil:
			return result
		case !isUnreachable(err):
			return driver.NoVerdict(ctx, err)
		}
		if result, known := without(); known {
			return result
		}
		if !wake.After(ctx, retryPause) {
			return driver.NoVerdict(ctx, fmt.Errorf("%s does not answer at %s: %w", e.name, e.host, err))
		}
	}
}

// What follows is what can be told of an engine that does not answer.

// unavailable says why waiting for the engine is of no use, or returns "".
func (e *engine) unavailable() string {
	if e.elsewhere || anyExists([]string{strings.TrimPrefix(e.host, "unix://")}) {
		return ""
	}
	if _, err := exec.LookPath(e.program); err != nil {
		return e.name + " is not installed"
	}
	if e.daemonless {
		return e.name + " has no socket: run systemctl enable --now " + e.program + ".socket"
	}
	return ""
}

// notRunning reports proof that a container does not run at this moment.
func (e *engine) notRunning(name string) bool {
	if e.daemonless && e.unavailable() != "" {
		return !e.supervises("\x00" + name + "\x00")
	}
	return !e.elsewhere && !anyExists(e.tasks) && !e.supervises("")
}

// gone reports proof that a container does not run, and that no daemon is about to
// start it: one that has run since boot may have a request under way, or a restart policy.
func (e *engine) gone(name string) bool {
	return (e.daemonless && e.unavailable() != "" || !anyExists(e.traces)) && e.notRunning(name)
}

func anyExists(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := filepath.Glob(pattern)
		return len(matches) > 0
	})
}

// supervises looks for a supervisor whose command line holds a text.
func (e *engine) supervises(text string) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(paths, func(path string) bool {
		line, _ := os.ReadFile(path)
		lacks := func(word string) bool { return !strings.Contains(string(line), word) }
		return !lacks(text) && !slices.ContainsFunc(e.supervisor, lacks)
	})
}

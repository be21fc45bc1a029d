package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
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

	mu     sync.Mutex
	client *client.Client
}

func newEngines() map[string]*engine {
	docker, podman := os.Getenv(client.EnvOverrideHost), os.Getenv("CONTAINER_HOST")
	return map[string]*engine{
		"docker": {
			name: "Docker", host: cmp.Or(docker, client.DefaultDockerHost), elsewhere: docker != "", program: "dockerd",
			traces: []string{"/run/docker"}, tasks: []string{"/run/docker/runtime-*/moby/*", "/run/containerd/*/moby/*"},
		},
		"podman": {
			name: "Podman", host: cmp.Or(podman, "unix:///run/podman/podman.sock"), elsewhere: podman != "", program: "podman",
			traces: []string{"/run/libpod", "/run/containers/storage"}, tasks: []string{"/run/crun/*", "/run/runc/*"},
		},
	}
}

// connect returns a client that has agreed on an API version with the engine.
func (e *engine) connect(ctx context.Context) (*client.Client, error) {
	e.mu.Lock()
	c := e.client
	e.mu.Unlock()
	if c != nil {
		return c, nil
	}
	c, err := client.NewClientWithOpts(client.WithTLSClientConfigFromEnv(), client.WithHost(e.host))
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
	var broken net.Error
	return errors.As(err, &unreachable{}) || client.IsErrConnectionFailed(err) || errors.As(err, &broken) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || cerrdefs.IsUnavailable(err)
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

// call repeats some requests for as long as the engine cannot be reached, unless
// an answer can be had without it.
func (e *engine) call(ctx context.Context, requests func(*client.Client) (driver.Result, error), without func() (driver.Result, bool)) driver.Result {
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
		if !driver.Pause(ctx, retryPause) {
			return driver.NoVerdict(ctx, fmt.Errorf("%s does not answer at %s: %w", e.name, e.host, err))
		}
	}
}

func (e *engine) installed() bool {
	_, err := exec.LookPath(e.program)
	return err == nil || e.elsewhere || anyExists([]string{strings.TrimPrefix(e.host, "unix://")})
}

// idle reports proof that the engine runs no container at all.
func (e *engine) idle() bool { return !e.elsewhere && !anyExists(e.tasks) && !anySupervisor() }

// untouched reports proof that the engine has not run since this machine booted.
func (e *engine) untouched() bool { return !anyExists(e.traces) && e.idle() }

func anyExists(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := filepath.Glob(pattern)
		return len(matches) > 0
	})
}

// anySupervisor looks for the process that stands over every container, in case an
// engine keeps its files in an unusual place.
func anySupervisor() bool {
	names, _ := filepath.Glob("/proc/[0-9]*/comm")
	return slices.ContainsFunc(names, func(path string) bool {
		name, _ := os.ReadFile(path)
		return strings.HasPrefix(string(name), "containerd-shim") || string(name) == "conmon\n"
	})
}

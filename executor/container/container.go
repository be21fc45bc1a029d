// Package container runs containers through the Docker Engine API, which Podman
// also serves. It takes the parameters of the agents ocf:heartbeat:docker and
// ocf:heartbeat:podman, in which plans describe a bundle's containers, and mounts
// Systole into those that hold a guest node.
package container

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/kballard/go-shellquote"

	"systole/cib"
	"systole/executor/driver"
	"systole/executor/process"
	"systole/internal/paths"
	"systole/internal/wake"
)

// Config is what the driver needs for guest nodes.
type Config struct {
	Root paths.Root
	// GuestCredential issues the credential of the guest node in a container.
	GuestCredential func(ctx context.Context, guest string) ([]byte, error)
}

// Driver runs containers.
type Driver struct {
	config  Config
	engines map[string]*engine
	// wanted receives each engine that has a container to watch, and ended each
	// resource whose container's first process has exited.
	wanted chan *engine
	ended  chan string

	mu       sync.Mutex
	watched  map[string]*watched
	followed map[*engine]bool
}

// New returns a driver, which connects to an engine when it first needs it.
func New(config Config) *Driver {
	engines := newEngines()
	return &Driver{
		config: config, engines: engines, wanted: make(chan *engine, len(engines)), ended: make(chan string, 1024),
		watched: map[string]*watched{}, followed: map[*engine]bool{},
	}
}

// job is one action on one container.
type job struct {
	*Driver
	action *cib.Action
	engine *engine
	name   string
}

func (j job) param(name string) string { return j.action.Params.Get(name) }
func (j job) enabled(name string) bool { return cib.BoolOr(j.param(name), false) }

// Run implements driver.Driver.
func (d *Driver) Run(ctx context.Context, a *cib.Action) driver.Result {
	j := job{d, a, d.engines[a.Agent.Type], cmp.Or(a.Params.Get("name"), a.Resource)}
	if clone := a.Meta.Get("clone"); clone != "" && cib.BoolOr(a.Meta.Get("globally_unique"), false) {
		j.name = cmp.Or(a.Params.Get("name"), a.Resource[:max(0, len(a.Resource)-len(clone)-1)]) + "_" + clone
	}
	with := func(do func(context.Context, *client.Client) (driver.Result, error), without offlineAnswer) driver.Result {
		return j.engine.call(ctx, func(c *client.Client) (driver.Result, error) { return do(ctx, c) }, without)
	}
	switch a.Task {
	case cib.TaskStart:
		d.forget(a.Resource)
		return with(j.start, func() (driver.Result, bool) {
			why := j.engine.unavailable()
			return driver.Exitf(cib.ExitNotInstalled, "%s", why), why != ""
		})
	case cib.TaskStop:
		d.forget(a.Resource)
		return with(j.stop, func() (driver.Result, bool) { return driver.Result{}, j.engine.gone(j.name) })
	case cib.TaskMonitor:
		if a.Interval > 0 && d.justEnded(a.Resource) {
			return driver.Exitf(cib.ExitNotRunning, "container %s has exited", j.name)
		}
		return with(j.monitor, func() (driver.Result, bool) {
			if d.stillRuns(a.Resource) {
				return driver.Result{}, true
			}
			return driver.Exit(cib.ExitNotRunning), j.engine.notRunning(j.name)
		})
	case "validate-all":
		if _, err := j.request(); err != nil {
			return driver.Exitf(cib.ExitNotConfigured, "%v", err)
		}
		return driver.Result{}
	default:
		return driver.Exitf(cib.ExitUnimplemented, "a container has no action %s", a.Task)
	}
}

// inspect returns the container, or nil if the engine says that there is none.
func (j job) inspect(ctx context.Context, c *client.Client) (*container.InspectResponse, error) {
	found, err := c.ContainerInspect(ctx, j.name)
	switch {
	case cerrdefs.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case found.ContainerJSONBase == nil || found.State == nil:
		return nil, errors.New(j.engine.name + " gave no state for container " + j.name)
	case found.Name != "/"+j.name && found.Name != j.name:
		return nil, nil // the name is also the beginning of another container's id
	}
	return &found, nil
}

func isRunning(found *container.InspectResponse) bool { return found != nil && found.State.Running }

func (j job) monitor(ctx context.Context, c *client.Client) (driver.Result, error) {
	found, err := j.inspect(ctx, c)
	switch {
	case err != nil:
		return driver.Result{}, err
	case !isRunning(found) && j.action.IsProbe():
		return driver.Exit(cib.ExitNotRunning), nil
	case found == nil:
		return driver.Exitf(cib.ExitNotRunning, "container %s is gone", j.name), nil
	case found.State.OOMKilled && !found.State.Running:
		return driver.Exitf(cib.ExitNotRunning, "container %s ran out of memory", j.name), nil
	case !found.State.Running:
		return driver.Exitf(cib.ExitNotRunning, "container %s exited with %d%s",
			j.name, found.State.ExitCode, j.endOfLog(ctx, c, found)), nil
	}
	j.watch(found)
	j.disableRestarts(ctx, c, found)
	if found.State.Paused {
		return driver.Exitf(cib.ExitError, "container %s is paused", j.name), nil
	}
	if j.health(found) == container.Unhealthy {
		said := ""
		if log := found.State.Health.Log; len(log) > 0 {
			said = ": " + process.LastLine(log[len(log)-1].Output)
		}
		return driver.Exitf(cib.ExitError, "container %s fails its health check%s", j.name, said), nil
	}
	return j.runMonitorCommand(ctx, c, found.ID)
}

// disableRestarts takes the restart policy from a container that was found running with one.
func (j job) disableRestarts(ctx context.Context, c *client.Client, found *container.InspectResponse) {
	if j.action.IsProbe() || found.HostConfig == nil || found.HostConfig.RestartPolicy.IsNone() {
		return
	}
	// An engine that cannot change it drops the policy when the container is next created.
	never := container.RestartPolicy{Name: container.RestartPolicyDisabled}
	_, _ = c.ContainerUpdate(ctx, found.ID, container.UpdateConfig{RestartPolicy: never})
}

// health is the verdict of the container's health check, if the configuration
// asks for one. An image's own may test a service that the cluster starts later.
func (j job) health(found *container.InspectResponse) container.HealthStatus {
	r, err := parseOptions(j.param("run_opts"))
	asked := j.enabled("query_docker_health") || err == nil && r.config.Healthcheck != nil
	if !asked || found.State.Health == nil {
		return container.NoHealthcheck
	}
	return found.State.Health.Status
}

func (j job) runMonitorCommand(ctx context.Context, c *client.Client, id string) (driver.Result, error) {
	command, err := shellquote.Split(j.param("monitor_cmd"))
	if err != nil {
		return driver.Exitf(cib.ExitNotConfigured, "monitor_cmd: %v", err), nil
	}
	// Every bundle names /bin/true, which would show only that the image has it.
	if len(command) == 0 || len(command) == 1 && command[0] == "/bin/true" {
		return driver.Result{}, nil
	}
	code, output, err := execute(ctx, c, id, command)
	switch {
	case isUnreachable(err) && ctx.Err() == nil:
		return driver.Result{}, err
	case err != nil:
		return driver.NoVerdict(ctx, fmt.Errorf("monitor_cmd: %w", err)), nil
	case code != 0:
		return driver.Exitf(cib.ExitError, "monitor_cmd exited with %d: %s", code, process.LastLine(output)), nil
	default:
		return driver.Result{}, nil
	}
}

func execute(ctx context.Context, c *client.Client, id string, command []string) (code int, output string, err error) {
	created, err := c.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: command, AttachStdout: true, AttachStderr: true, Tty: true,
	})
	if err != nil {
		return 0, "", err
	}
	stream, err := c.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{Tty: true})
	if err != nil {
		return 0, "", err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	kept, _ := io.ReadAll(io.LimitReader(stream.Reader, 64<<10))
	_, _ = io.Copy(io.Discard, stream.Reader) // a broken stream shows in the inspection
	for {
		if ran, err := c.ContainerExecInspect(ctx, created.ID); err != nil || !ran.Running {
			return ran.ExitCode, string(kept), err
		}
		wake.After(ctx, 10*time.Millisecond)
	}
}

// endOfLog returns the end of a container's log, to go after a reason.
func (j job) endOfLog(ctx context.Context, c *client.Client, found *container.InspectResponse) string {
	if j.action.Task != cib.TaskStart {
		return "" // news of a failure should not wait for its log
	}
	log, err := c.ContainerLogs(ctx, found.ID, container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "3"})
	if err != nil {
		return ""
	}
	defer log.Close()
	var text bytes.Buffer
	if limited := io.LimitReader(log, 64<<10); found.Config != nil && found.Config.Tty {
		_, _ = io.Copy(&text, limited)
	} else {
		_, _ = stdcopy.StdCopy(&text, &text, limited)
	}
	if line := process.LastLine(text.String()); line != "" {
		return ": " + line
	}
	return ""
}

func (j job) stop(ctx context.Context, c *client.Client) (driver.Result, error) {
	found, err := j.inspect(ctx, c)
	if err != nil {
		return driver.Result{}, err
	}
	if found != nil {
		// What these two say does not matter: only the inspection after them is proof.
		if isRunning(found) {
			err = c.ContainerStop(ctx, found.ID, container.StopOptions{Timeout: new(j.stopGrace(ctx))})
		}
		if !j.enabled("reuse") {
			err = errors.Join(err, c.ContainerRemove(ctx, found.ID, container.RemoveOptions{Force: true}))
		}
		switch after, inspectErr := j.inspect(ctx, c); {
		case inspectErr != nil:
			return driver.Result{}, inspectErr
		case isRunning(after):
			return driver.Result{}, cmp.Or(err, errors.New("container "+j.name+" still runs after its stop"))
		}
	}
	if guest := j.guestName(); guest != "" {
		os.Remove(j.credentialPath(guest))
	}
	return driver.Result{}, nil
}

// stopGrace is how many seconds the container gets before it is killed: most of
// the time that is left, or less if its options say so.
func (j job) stopGrace(ctx context.Context) int {
	if j.enabled("force_kill") {
		return 0
	}
	deadline, _ := ctx.Deadline()
	left := time.Until(deadline)
	grace := int(max(left/2, left-10*time.Second, 0).Seconds())
	if r, err := parseOptions(j.param("run_opts")); err == nil && r.config.StopTimeout != nil && *r.config.StopTimeout >= 0 {
		return min(grace, *r.config.StopTimeout)
	}
	if j.guestName() != "" {
		// What ran inside has been stopped already, or else this stop is the guest's fencing.
		return min(grace, 1)
	}
	return grace
}

// Package connection is the driver of ocf:pacemaker:remote: it turns the actions
// on a connection resource into calls on the controller's [proxy.Host].
package connection

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"systole/cib"
	"systole/executor/driver"
	"systole/internal/settings"
	"systole/proxy"
)

// Cluster is what the driver asks of the rest of its controller.
type Cluster interface {
	// Addresses returns those of a controller or a remote node, or none for any other name.
	Addresses(node string) []string
	// Standing returns what the cluster knows of a remote node's state.
	Standing(remote string) Standing
}

// Standing is the state of a remote node, as far as it affects how long a start waits for the node.
type Standing uint8

// The standings.
const (
	// Idle: it runs nothing, as far as is known.
	Idle Standing = iota
	// Busy: resources may be running on it.
	Busy
	// Away: it has left or was fenced.
	Away
)

// Driver runs connection resources.
type Driver struct {
	Host    *proxy.Host
	Cluster Cluster
}

// Run carries out one action.
func (d Driver) Run(ctx context.Context, action *cib.Action) driver.Result {
	switch action.Task {
	case cib.TaskStart, cib.TaskMigrateFrom:
		return d.start(ctx, action)
	case cib.TaskStop:
		d.Host.Disconnect(action.Resource)
	case cib.TaskMonitor:
		switch err := d.Host.Check(action.Resource); {
		case errors.Is(err, proxy.ErrNotHosted):
			return driver.Exit(cib.ExitNotRunning)
		case err != nil:
			return driver.Exitf(cib.ExitError, "%v", err)
		}
	case cib.TaskMigrateTo, cib.TaskReload, cib.TaskReloadAgent:
		// The old link stays up until the stop that follows the new host's migrate_from.
	default:
		return driver.Exit(cib.ExitUnimplemented)
	}
	return driver.Result{}
}

// Watch reports a lost remote at once.
func (d Driver) Watch(ctx context.Context, suspect func(resource string)) {
	d.Host.OnLost(suspect)
	<-ctx.Done()
}

func (d Driver) start(ctx context.Context, action *cib.Action) driver.Result {
	target, err := d.target(action)
	if err != nil {
		return driver.Exitf(cib.ExitNotConfigured, "%v", err)
	}
	err = d.Host.Connect(ctx, target, func() bool { return patient(action, d.Cluster.Standing(target.Name)) })
	switch {
	case err == nil:
		return driver.Result{}
	case ctx.Err() != nil:
		return driver.NoVerdict(ctx, err)
	}
	return driver.Exitf(cib.ExitError, "%v", err)
}

// patient reports whether a start waits for its whole timeout, which a booting node needs. It does not wait that long
// if that would delay the recovery of the node's resources, or if the node will be tried again anyway.
func patient(start *cib.Action, standing Standing) bool {
	retried := cib.DurationOr(start.Params.Get("reconnect_interval"), 0) > 0
	return start.Meta.Get("container") != "" || standing == Idle || standing == Away && !retried
}

// target reads where the remote listens. A guest without an address of its own
// is reached at its host, whose name need not be in the name service.
func (d Driver) target(action *cib.Action) (proxy.Target, error) {
	target := proxy.Target{Name: action.Resource}
	hosts := Servers(action.Resource, action.Params)
	if len(hosts) == 1 && hosts[0] != action.Resource {
		if known := d.Cluster.Addresses(hosts[0]); len(known) > 0 {
			hosts = known
		}
	}
	if len(hosts) == 0 || len(hosts) > settings.MaxLinks {
		return target, errors.New("the parameter server needs 1 to 8 addresses")
	}
	for _, host := range hosts {
		address, err := settings.RemoteAddress(host, action.Params.Get("port"))
		if err != nil {
			return target, err
		}
		target.Addresses = append(target.Addresses, address)
	}
	return target, nil
}

// Servers returns the addresses in a connection's parameters, one for each network link.
func Servers(remote string, params cib.Pairs) []string {
	list := cmp.Or(params.Get("addr"), params.Get("server"), remote)
	return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' })
}

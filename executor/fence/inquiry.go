package fence

import (
	"context"
	"slices"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/secrets"
)

// Validate has a device's agent check its parameters, and returns what the agent printed.
func (r *Runner) Validate(
	ctx context.Context, configured cib.FenceDevice, timeout time.Duration,
) (stdout, stderr string, err error) {
	err = r.with(ctx, configured, timeout, func(ctx context.Context, d *device) error {
		if fencing.IsDisk(d.Agent) {
			_, err := d.diskPlugs(ctx)
			return err
		}
		// Agents insist on a target, which the cluster gives only when it fences.
		exit, err := d.call(ctx, "validate-all", fencing.Target{Name: "node1"})
		stdout, stderr = secrets.Blank(exit.Stdout, d.Params, d.private), secrets.Blank(exit.Stderr, d.Params, d.private)
		return err
	})
	return stdout, stderr, err
}

// Plugs asks a device for the names of all that it can fence.
func (r *Runner) Plugs(ctx context.Context, configured cib.FenceDevice, timeout time.Duration) (plugs []string, err error) {
	err = r.with(ctx, configured, timeout, func(ctx context.Context, d *device) error {
		if fencing.IsDisk(d.Agent) {
			plugs, err = d.diskPlugs(ctx)
			return err
		}
		exit, err := d.insist(ctx, fencing.TaskList, fencing.Target{})
		plugs = slices.Collect(fencing.Names(exit.Stdout))
		return err
	})
	return plugs, err
}

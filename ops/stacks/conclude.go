package stacks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/wake"
	"systole/ops"
	"systole/ops/view"
	"systole/scheduler"
	"systole/stack"
)

// Shortfall is the error for a change that was committed, but after which the resources do not run as configured.
type Shortfall struct{ Reasons []string }

func (e *Shortfall) Error() string { return strings.Join(e.Reasons, "\n") }

// Leaving lists the resources that a committed deployment has disabled, and Conclude will remove.
func (d *Deployment) Leaving() []string { return d.plan.Next.Leaving() }

// promotionPoll is how often a wait for a promotion looks at the cluster.
const promotionPoll = 250 * time.Millisecond

// AwaitPromotions is called once the cluster has settled. An agent may set its first promotion score only after
// several monitors, so this waits until each running promotable resource has a score, and the cluster has settled
// again. It returns early if a resource has failed. If the context's time runs out, Conclude reports what is missing.
func (d *Deployment) AwaitPromotions(ctx context.Context, waiting func(ids []string)) error {
	for {
		state, err := d.cluster.Read(ctx)
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return nil
		}
		if err != nil {
			return err
		}
		ids := d.unscored(state)
		if len(ids) == 0 {
			return d.cluster.Settle(ctx, nil)
		}
		waiting(ids)
		wake.After(ctx, promotionPoll)
	}
}

// unscored lists the stack's resources that wait for a promotion score. It lists none once any has failed.
func (d *Deployment) unscored(state *ops.State) (ids []string) {
	now, seen := view.At(state, time.Now()), state.Inspect()
	for _, o := range d.plan.Next.Objects {
		switch r, _ := now.Resource(o.ID()); {
		case o.Leaving:
		case r.State == view.Failed || r.State == view.Blocked:
			return nil
		case !r.Promotable || len(r.Hosts(cib.RolePromoted)) > 0:
		case awaitsScore(seen, r):
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// awaitsScore reports whether a resource has an instance that could be promoted, but no promotion score yet. An instance
// that has a score and is still not promoted is held back by something else, such as a ticket, so waiting would not help.
func awaitsScore(seen *scheduler.State, r view.Resource) bool {
	mayBePromoted := false
	for _, p := range seen.Resource(r.ID).Primitives() {
		heldBack := p.TargetRole == cib.RoleStopped || p.TargetRole == cib.RoleUnpromoted || !p.Managed
		mayBePromoted = mayBePromoted || p.Role == cib.RoleUnpromoted && !heldBack
		isScored := func(i view.Instance) bool {
			node := seen.Node(i.Node)
			return node != nil && cib.ScoreOr(node.Attributes.Get("master-"+p.HistoryID), 0) > 0
		}
		if slices.ContainsFunc(r.Instances, isScored) {
			return false
		}
	}
	return mayBePromoted
}

// Conclude is called once the cluster has settled. It checks that the resources run, and returns a [*Shortfall]
// if not. It removes the resources that have left the stack, unless there is a shortfall and mayRollBack is set.
func (d *Deployment) Conclude(ctx context.Context, mayRollBack bool) (warnings []string, err error) {
	state, err := d.cluster.Read(ctx)
	if err != nil {
		return nil, err
	}
	now := view.At(state, time.Now())
	var reasons []string
	for _, o := range d.plan.Next.Objects {
		r, known := now.Resource(o.ID())
		if !known || o.Leaving {
			continue
		}
		expected, _ := d.expected.Resource(o.ID())
		belowForecast := expected.State == view.Started || len(r.Instances) < len(expected.Instances)
		switch {
		case r.State == view.Stopped, r.State == view.Failed, r.State == view.Blocked, r.State == view.Degraded && belowForecast:
			reasons = append(reasons, d.explain(now, r))
		case r.State == view.Degraded: // as foreseen: more replicas than nodes, say, or a promotion that is yet to come
			warnings = append(warnings, d.explain(now, r))
		}
	}
	if len(reasons) == 0 {
		return warnings, d.forget(ctx)
	}
	if !mayRollBack {
		err = d.forget(ctx)
	}
	return warnings, errors.Join(&Shortfall{reasons}, err)
}

func (d *Deployment) explain(now *view.Cluster, r view.Resource) string {
	explanation, _ := now.Explain(r.ID)
	return d.mask(strings.Join(append([]string{fmt.Sprintf("%s is %s:", r.ID, r.State)}, explanation.Lines...), "\n  "))
}

// forget removes the resources that have left the stack, once they have stopped.
func (d *Deployment) forget(ctx context.Context) error {
	if !slices.ContainsFunc(d.plan.Next.Objects, func(o stack.Object) bool { return o.Leaving }) {
		return nil
	}
	note := d.note + ": remove what has stopped"
	_, err := d.cluster.Apply(ctx, ops.Editor{Note: note, WithStatus: true, Change: func(draft *ops.Draft) error {
		current, err := d.current(ctx, draft)
		if err != nil || current == nil {
			return err
		}
		state, err := draft.State()
		if err != nil {
			return err
		}
		now := view.At(state, time.Now())
		for _, id := range current.Leaving() {
			if r, _ := now.Resource(id); len(r.Instances) > 0 {
				return &Shortfall{[]string{fmt.Sprintf("%s is to be removed, but is still active on %s (%s). "+
					"It stays, disabled; apply again when it has stopped.", id, view.Names(r.Hosts(cib.RoleUnknown)), r.State)}}
			}
		}
		_, err = d.store(draft, current, stack.Forget(draft.Root, current))
		return err
	}})
	return err
}

// current returns the stack as the draft's revision has it.
func (d *Deployment) current(ctx context.Context, draft *ops.Draft) (*stack.Stack, error) {
	if d.name == "" {
		return d.plan.Next, nil
	}
	all, revision, err := d.cluster.Stacks(ctx)
	if err == nil && revision != draft.Revision {
		err = api.Errorf(api.CodeConflict, "the configuration has changed") // so the edit begins again
	}
	return named(all, d.name), err
}

// Rollback commits the version of the stack from before this deployment, and returns the deployment that does
// so. It clears the failures of the restored resources, which could otherwise keep them from starting.
func (d *Deployment) Rollback(ctx context.Context) (*Deployment, error) {
	back := &Deployment{
		Force: true, cluster: d.cluster, name: d.name, note: "roll back stack " + d.name, rendered: d.rendered,
		controls: func() stack.Controls { return stack.Controls{Tries: 10, TrySleep: time.Second} },
		reason:   "undo a failed apply",
		change: func(_ context.Context, root *cib.Element, all []*stack.Stack) (*stack.Plan, error) {
			ours, _ := d.plan.Next.Record()
			if stored, _ := named(all, d.name).Record(); !slices.Equal(stored, ours) {
				return nil, fmt.Errorf("somebody has applied stack %s since", d.name)
			}
			return d.plan.Rollback(root, all)
		},
	}
	if _, err := back.Commit(ctx); err != nil {
		return nil, err
	}
	for _, o := range changed(back.plan).Objects {
		if !o.IsResource() {
			continue
		}
		if _, err := d.cluster.Cleanup(ctx, ops.Cleanup{Resource: o.ID()}); err != nil {
			return nil, err
		}
	}
	return back, nil
}

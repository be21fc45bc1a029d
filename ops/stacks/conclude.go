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
	"systole/ops"
	"systole/ops/view"
	"systole/stack"
)

// Shortfall is the error of a change that was committed, and did not have its effect.
type Shortfall struct{ Reasons []string }

func (e *Shortfall) Error() string { return strings.Join(e.Reasons, "\n") }

// Leaving lists the resources that a committed deployment has disabled, and Conclude will remove.
func (d *Deployment) Leaving() []string { return d.plan.Next.Leaving() }

// Conclude is for when the cluster has settled. It makes sure that the
// resources run, or else returns a [*Shortfall], and removes those that have
// left. After a shortfall it keeps them if a rollback is to follow.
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
		switch {
		case r.State == view.Stopped, r.State == view.Failed, r.State == view.Blocked,
			r.State == view.Degraded && (expected.State == view.Started || len(r.Instances) < len(expected.Instances)):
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

// forget removes what was leaving and has stopped.
func (d *Deployment) forget(ctx context.Context) error {
	if !slices.ContainsFunc(d.plan.Next.Objects, func(o stack.Object) bool { return o.Leaving }) {
		return nil
	}
	_, err := d.cluster.Apply(ctx, ops.Editor{Note: d.note + ": remove what has stopped", WithStatus: true, Change: func(draft *ops.Draft) error {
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
				return &Shortfall{[]string{fmt.Sprintf("%s is to be removed, but is still active on %s (%s). It stays, disabled; apply again when it has stopped.",
					id, view.Names(r.Hosts(cib.RoleUnknown)), r.State)}}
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

// Rollback commits the stack's version from before this deployment, and returns
// the deployment that does so. It forgets the failures of what it restores,
// which would otherwise keep that from starting.
func (d *Deployment) Rollback(ctx context.Context) (*Deployment, error) {
	back := &Deployment{
		Force: true, cluster: d.cluster, name: d.name, note: "roll back stack " + d.name, rendered: d.rendered,
		controls: func() stack.Controls { return stack.Controls{Tries: 10, TrySleep: time.Second} },
		change: func(root *cib.Element, all []*stack.Stack) (*stack.Plan, error) {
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

package stacks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/wake"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
	"systole/stack"
)

// Deployment is one change of a stack or a bundle. Preview it; or Commit it,
// wait for the cluster to settle, and Conclude.
type Deployment struct {
	// Force lets through what is probably a mistake, with a warning.
	Force bool
	// Revision, if not 0, is the only revision of the configuration that may be changed.
	Revision uint64

	cluster *ops.Cluster
	// name is the stack's, or empty for a bundle, which has no record.
	name, note string
	// reason says, for the stack's history, how the new version came about.
	reason   string
	change   func(ctx context.Context, root *cib.Element, all []*stack.Stack) (*stack.Plan, error)
	controls func() stack.Controls
	rendered *stack.Stack

	plan     *stack.Plan
	expected *view.Cluster
}

// Summary says what a deployment does. It holds no hidden value.
type Summary struct {
	// Revision is the one that the change was worked out from, or 0 for a file.
	Revision uint64
	// Changed is false if there is nothing to commit.
	Changed bool
	Changes []stack.Change
	// Drift lists the changes that others have made to the stack, and that this deployment undoes.
	Drift []stack.Drift
	// Kept lists the changes that others have made to the stack, and that this deployment leaves in place.
	Kept     []stack.Drift
	Warnings []string
	// Before and After are the documents. Removed resources are missing from
	// After, although the cluster keeps them until they have stopped.
	Before, After *cib.Element
	// Now is the cluster as it was found, and Forecast what it does next.
	Now      *view.Cluster
	Forecast view.Forecast
}

// ErrChanged is returned if somebody else has committed since the deployment was worked out.
var ErrChanged = errors.New("the configuration has changed meanwhile, so nothing was done; look at the plan again")

// Controls say how the deployment is to be carried out.
func (d *Deployment) Controls() stack.Controls { return d.controls() }

// Preview works out what the deployment would do, and changes nothing.
func (d *Deployment) Preview(ctx context.Context) (*Summary, error) {
	dry := *d.cluster
	dry.DryRun = func(ops.Change) {}
	return d.attempt(ctx, &dry)
}

// Commit makes the change in one step. After a temporary failure it tries again, as often as the controls allow.
func (d *Deployment) Commit(ctx context.Context) (*Summary, error) {
	if d.name != "" && !d.cluster.IsLive() {
		return nil, api.Errorf(api.CodeInvalid,
			"a stack's record lives in a running cluster; against a file there is only a plan")
	}
	for try := 1; ; try++ {
		summary, err := d.attempt(ctx, d.cluster)
		passing := errors.Is(err, ErrChanged) && d.Revision == 0 || api.MayPass(err)
		if err == nil && summary.Changed {
			err = d.afterCommit(ctx)
		}
		if !passing || try >= d.controls().Tries {
			return summary, err
		}
		if err := pause(ctx, d.controls().TrySleep); err != nil {
			return nil, err
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	if !wake.After(ctx, length) {
		return context.Cause(ctx)
	}
	return nil
}

// afterCommit carries out verify_on_create and post_success_sleep.
func (d *Deployment) afterCommit(ctx context.Context) error {
	created := slices.DeleteFunc(slices.Clone(d.plan.Changes), func(c stack.Change) bool { return c.Verb != stack.Create })
	if !d.controls().VerifyOnCreate || len(created) == 0 {
		return pause(ctx, d.controls().PostSuccessSleep)
	}
	if err := pause(ctx, d.controls().TrySleep); err != nil {
		return err
	}
	root, err := d.cluster.Document(ctx)
	if err != nil {
		return err
	}
	for _, drift := range d.plan.Next.Drift(root) {
		if slices.ContainsFunc(created, func(c stack.Change) bool { return c.Subject == drift.Subject }) {
			return &Shortfall{[]string{drift.Subject + " was created, but then " + drift.What}}
		}
	}
	return nil
}

func (d *Deployment) attempt(ctx context.Context, c *ops.Cluster) (*Summary, error) {
	var summary *Summary
	change, err := c.Apply(ctx, ops.Editor{Note: d.note, WithStatus: true, Change: func(draft *ops.Draft) (err error) {
		all, revision, err := c.Stacks(ctx)
		if err != nil {
			return err
		}
		// A second call means that another commit came first.
		if summary != nil || revision != draft.Revision || d.Revision != 0 && d.Revision != revision {
			return ErrChanged
		}
		summary, err = d.edit(ctx, draft, all)
		return err
	}})
	if err != nil {
		return nil, d.masked(err)
	}
	summary.Changed = summary.Changed || change.Changed
	return summary, nil
}

func (d *Deployment) mask(text string) string {
	if d.rendered == nil {
		return text
	}
	return d.rendered.Mask(text)
}

func (d *Deployment) masked(err error) error {
	if _, ours := errors.AsType[*api.Error](err); ours {
		return api.Errorf(api.CodeOf(err), "%s", d.mask(err.Error()))
	}
	return err
}

func (d *Deployment) edit(ctx context.Context, draft *ops.Draft, all []*stack.Stack) (summary *Summary, err error) {
	summary = &Summary{Revision: draft.Revision}
	before, old := draft.Root.Clone(), named(all, d.name)
	if old != nil {
		summary.Drift = old.Drift(before)
	}
	state, err := draft.State()
	if err != nil {
		return nil, err
	}
	state.Root = before
	summary.Now = view.At(state, time.Now())
	if d.plan, err = d.change(ctx, draft.Root, all); err != nil {
		return nil, invalid(err)
	}
	summary.Changes, summary.Kept = d.plan.Changes, d.plan.Kept
	final := draft.Root.Clone()
	stack.Forget(final, d.plan.Next)
	if err := cmp.Or(cib.ValidateChange(before, final), cib.ValidateChange(before, draft.Root)); err != nil {
		return nil, invalid(d.plan.Next.Locate(err))
	}
	if summary.Warnings, err = check(ctx, changed(d.plan), define.Open(final).NodeNames(), d.Force); err != nil {
		return nil, err
	}
	then, err := summary.Now.With(draft.Root)
	if err != nil {
		return nil, err
	}
	if summary.Forecast, err = then.Forecast(view.Scenario{}); err != nil {
		return nil, err
	}
	d.expected = summary.Forecast.After

	summary.Before, summary.After = stack.MaskChange(before, final, append(all, d.plan.Next)...)
	if !d.cluster.IsLive() { // nothing runs, so nothing has to stop first
		d.plan.Next = stack.Forget(draft.Root, d.plan.Next)
		return summary, nil
	}
	d.plan.Next.Succeed(old, stack.Version{
		At: time.Now().UTC().Truncate(time.Second), By: actor(ctx), Revision: draft.Revision + 1, Note: d.reason,
	})
	summary.Changed, err = d.store(draft, old, d.plan.Next)
	return summary, err
}

// store adds the stack's record to the commit, if it differs.
func (d *Deployment) store(draft *ops.Draft, old, next *stack.Stack) (differs bool, err error) {
	was, _ := old.Record()
	record, err := next.Record()
	if err != nil || d.name == "" || bytes.Equal(was, record) {
		return false, invalid(err)
	}
	draft.Stacks = []api.Stack{{Name: d.name, Record: record}}
	return true, nil
}

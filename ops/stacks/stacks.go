// Package stacks plans and applies stacks, and single bundles, on a cluster: it
// reads their records, commits a change in one step, and sees it through.
package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/stack"
	"systole/stack/hot"
)

// Read returns the stacks, and the configuration as of the same revision.
func Read(ctx context.Context, c *ops.Cluster) ([]*stack.Stack, *cib.Element, error) {
	for {
		snapshot, err := api.Read.Call(ctx, c, api.ReadRequest{})
		if err != nil {
			return nil, nil, err
		}
		all, revision, err := c.Stacks(ctx)
		if err != nil {
			return nil, nil, err
		}
		if revision == snapshot.Revision {
			root, err := cib.Parse(snapshot.Config)
			return slices.DeleteFunc(all, (*stack.Stack).IsGone), root, err
		}
	}
}

func named(all []*stack.Stack, name string) *stack.Stack {
	if i := slices.IndexFunc(all, func(s *stack.Stack) bool { return s.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// Find picks a stack by its name.
func Find(all []*stack.Stack, name string) (*stack.Stack, error) {
	all = slices.DeleteFunc(slices.Clone(all), (*stack.Stack).IsGone)
	if s := named(all, name); s != nil {
		return s, nil
	}
	var names []string
	for _, s := range all {
		names = append(names, s.Name)
	}
	return nil, ops.NotFound("stack", name, names)
}

// invalid gives a fault in a template, or a stack that does not fit, the kind CodeInvalid.
func invalid(err error) error {
	if err == nil || errors.As(err, new(*api.Error)) {
		return err
	}
	return api.Errorf(api.CodeInvalid, "%v", err)
}

// Render evaluates a template with no cluster. It also returns a document that
// holds only the stack, with its secrets masked.
func Render(options hot.Options) (*stack.Stack, *cib.Element, error) {
	s, err := stack.Render(options)
	if err != nil {
		return nil, nil, invalid(err)
	}
	root, record, err := s.Alone()
	if err != nil {
		return nil, nil, invalid(err)
	}
	_, root = stack.MaskChange(nil, root, record)
	return s, root, nil
}

// LeftOut says what to do about a parameter that the stack was given last time, and is not given now.
type LeftOut uint8

// The choices. By default an apply is refused if such a parameter would change.
const (
	RefuseLeftOut LeftOut = iota
	ReuseLeftOut
	ResetLeftOut
)

// TemplateOptions say how a template is applied.
type TemplateOptions struct {
	hot.Options
	// Adopt takes over what exists under the ids that the template declares.
	Adopt   bool
	LeftOut LeftOut
}

// Template prepares to create or update a stack.
func Template(c *ops.Cluster, options TemplateOptions) *Deployment {
	d := &Deployment{cluster: c, name: options.Name, note: "apply stack " + options.Name, reason: "apply"}
	d.controls = func() stack.Controls {
		if d.rendered == nil { // the cluster could not even be read
			d.rendered, _ = stack.Render(options.Options)
		}
		if d.rendered == nil {
			return stack.Controls{}
		}
		return d.rendered.Controls
	}
	d.change = func(ctx context.Context, root *cib.Element, all []*stack.Stack) (_ *stack.Plan, err error) {
		old := cmp.Or(named(all, options.Name), stack.Empty(options.Name))
		options.Zones, options.Random = stack.Zones(root), old.Random
		if options.LeftOut == ReuseLeftOut {
			options.Earlier = old.GivenParameters()
		}
		if d.rendered, err = stack.Render(options.Options); err != nil {
			return nil, err
		}
		if forgotten := d.rendered.ForgottenParameters(old); len(forgotten) > 0 && options.LeftOut != ResetLeftOut {
			return nil, errForgotten(options, forgotten)
		}
		if len(d.rendered.OpenToDefaults()) > 0 {
			after := root.Clone()
			if _, err := stack.Apply(after, d.rendered, all, options.Adopt); err != nil {
				return nil, err
			}
			fillTimeouts(ctx, d.rendered, root, after)
		}
		return d.apply(ctx, root, d.rendered, all, options.Adopt)
	}
	return d
}

func errForgotten(options TemplateOptions, names []string) error {
	advice := "Give the value again; or add --reuse-parameters for the last value, or --reset-parameters for the default"
	if options.LeftOut == ReuseLeftOut {
		advice = "The stack's record does not have the last value. Give it again, or use --reset-parameters for the default"
	}
	return fmt.Errorf("stack %s was last given a value for %s, which would now change to the template's default.\n%s",
		options.Name, strings.Join(names, ", "), advice)
}

// apply is like [stack.Apply], but leaves alone the attributes that resource agents have written.
func (d *Deployment) apply(
	ctx context.Context, root *cib.Element, want *stack.Stack, all []*stack.Stack, adopt bool,
) (*stack.Plan, error) {
	state, err := d.cluster.AgentState(ctx)
	if err != nil {
		return nil, err
	}
	written := state.In(root)
	want, kept := want.WithoutAgentState(written)
	all = slices.Clone(all)
	for i := range all {
		all[i], _ = all[i].WithoutAgentState(written)
	}
	plan, err := stack.Apply(root, want, all, adopt)
	if err == nil {
		plan.Kept = append(plan.Kept, kept...)
	}
	return plan, err
}

// Deletion prepares to delete a stack. Its snapshots are kept unless purge is set.
func Deletion(c *ops.Cluster, name string, purge bool) *Deployment {
	empty := stack.Empty(name)
	d := &Deployment{cluster: c, name: name, note: "delete stack " + name, reason: "delete"}
	d.controls = func() stack.Controls { return empty.Controls }
	d.change = func(ctx context.Context, root *cib.Element, all []*stack.Stack) (*stack.Plan, error) {
		if _, err := Find(all, name); err != nil {
			return nil, err
		}
		plan, err := d.apply(ctx, root, empty, all, false)
		if err == nil && purge {
			plan.Next.Snapshots = nil
		}
		return plan, err
	}
	return d
}

// Bundle prepares to make one bundle, which belongs to no stack, as a file describes it.
func Bundle(c *ops.Cluster, path string) (*Deployment, error) {
	file, err := stack.ReadBundle(path)
	if err != nil {
		return nil, invalid(err)
	}
	return &Deployment{
		cluster: c, note: "apply bundle " + file.ID, controls: func() stack.Controls { return file.Controls },
		change: func(ctx context.Context, root *cib.Element, all []*stack.Stack) (*stack.Plan, error) {
			fillTimeouts(ctx, file.Stack(), root, root)
			return file.Apply(root, all)
		},
	}, nil
}

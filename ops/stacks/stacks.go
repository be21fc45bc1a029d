// Package stacks plans and applies stacks, and single bundles, on a cluster: it
// reads their records, commits a change in one step, and sees it through.
package stacks

import (
	"context"
	"errors"
	"slices"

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
			return all, root, err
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

// Template prepares to create or update a stack. With adopt, it takes over
// what exists under the ids that it declares.
func Template(c *ops.Cluster, options hot.Options, adopt bool) *Deployment {
	d := &Deployment{cluster: c, name: options.Name, note: "apply stack " + options.Name}
	d.controls = func() stack.Controls {
		if d.rendered == nil { // the cluster could not even be read
			d.rendered, _ = stack.Render(options)
		}
		if d.rendered == nil {
			return stack.Controls{}
		}
		return d.rendered.Controls
	}
	d.change = func(root *cib.Element, all []*stack.Stack) (_ *stack.Plan, err error) {
		options.Zones = stack.Zones(root)
		if old := named(all, options.Name); old != nil {
			options.Random = old.Random
		}
		if d.rendered, err = stack.Render(options); err != nil {
			return nil, err
		}
		return stack.Apply(root, d.rendered, all, adopt)
	}
	return d
}

// Deletion prepares to delete a stack. Its snapshots are kept unless purge is set.
func Deletion(c *ops.Cluster, name string, purge bool) *Deployment {
	empty := stack.Empty(name)
	return &Deployment{
		cluster: c, name: name, note: "delete stack " + name,
		controls: func() stack.Controls { return empty.Controls },
		change: func(root *cib.Element, all []*stack.Stack) (*stack.Plan, error) {
			if _, err := Find(all, name); err != nil {
				return nil, err
			}
			plan, err := stack.Apply(root, empty, all, false)
			if err == nil && purge {
				plan.Next.Snapshots = nil
			}
			return plan, err
		},
	}
}

// Bundle prepares to make one bundle, which belongs to no stack, as a file describes it.
func Bundle(c *ops.Cluster, path string) (*Deployment, error) {
	file, err := stack.ReadBundle(path)
	if err != nil {
		return nil, invalid(err)
	}
	return &Deployment{cluster: c, note: "apply bundle " + file.ID, change: file.Apply, controls: func() stack.Controls { return file.Controls }}, nil
}

package ops

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/scheduler"
)

// UndoPatience is how long a change of several steps may take to clean up after an interruption.
const UndoPatience = 30 * time.Second

// Restart stops a resource, with all that depends on it, and starts it again. A
// node limits the restart of a clone or bundle to the instances there. Any other
// resource comes back on the node where it ran, if it can. The
// configuration ends as it began, also if the context ends first.
func (c *Cluster) Restart(ctx context.Context, id, node string, report func(api.Progress)) error {
	if !c.IsLive() || c.DryRun != nil {
		return api.Errorf(api.CodeInvalid, "a restart needs a running cluster, and has no dry run")
	}
	resource, before, err := c.whereActive(ctx, id, node)
	blocked := slices.IndexFunc(before, func(a activity) bool { return a.blocked })
	switch {
	case err != nil:
		return err
	case len(before) == 0:
		return api.Errorf(api.CodeNotFound, "%s is not running%s, so it cannot be restarted", id, onNode(node))
	case blocked >= 0:
		// The healthy instances would stop for a restart that cannot succeed.
		return api.Errorf(api.CodeInvalid, "%s is blocked on %s, so it cannot be restarted; see systole explain %[1]s",
			id, before[blocked].node)
	case !resource.Managed:
		return api.Errorf(api.CodeInvalid, "%s is not managed, so it cannot be restarted", id)
	}
	hold, home := holdFor(resource, node), preferenceFor(resource, before[0].node)
	if err := c.Edit(ctx, "stop "+id+" to restart it", func(root *cib.Element) error {
		constraints := root.Child("configuration").Ensure("constraints")
		constraints.Children = append(slices.DeleteFunc(constraints.Children, hold.Equal), hold)
		return nil
	}); err != nil {
		return err
	}
	stopped := c.settleAt(ctx, id, node, report, "did not stop", func(active []activity) bool { return len(active) == 0 })

	if stopped != nil {
		return errors.Join(stopped, c.replaceConstraint(ctx, "start "+id+" again", hold, nil))
	}
	if err := c.replaceConstraint(ctx, "start "+id+" again", hold, home); err != nil {
		return err
	}
	started := c.settleAt(ctx, id, node, report, "did not start again", func(active []activity) bool {
		return len(active) >= len(before)
	})
	if home == nil {
		return started
	}
	return errors.Join(started, c.replaceConstraint(ctx, "end the restart of "+id, home, nil))
}

// replaceConstraint removes one of a restart's constraints, and adds next
// unless that is nil. It does so even if the context has been cancelled.
func (c *Cluster) replaceConstraint(ctx context.Context, note string, old, next *cib.Element) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), UndoPatience)
	defer cancel()
	err := c.Edit(ctx, note, func(root *cib.Element) error {
		constraints := Section(root, "constraints")
		constraints.Children = slices.DeleteFunc(constraints.Children, func(e *cib.Element) bool {
			return e.ID() == old.ID() || next != nil && e.ID() == next.ID()
		})
		if next != nil {
			constraints.Append(next)
		}
		return nil
	})
	if err != nil {
		return api.Errorf(api.CodeOf(err), "the constraint %s holds %s until it is deleted: %v", old.ID(), old.Get("rsc"), err)
	}
	return nil
}

// preferenceFor returns a constraint that brings a restarted resource back to its node, since
// a stopped resource has no stickiness. It returns nil for a part of a clone or bundle.
func preferenceFor(resource *scheduler.Resource, node string) *cib.Element {
	top := Top(resource)
	if top.Kind == cib.KindClone || top.Kind == cib.KindBundle {
		return nil
	}
	return cib.NewElement("rsc_location", "id", preferPrefix+top.ID+"-for-restart", "rsc", top.ID, "node", node, "score", "INFINITY")
}

// holdFor returns the constraint that keeps a resource stopped for a restart.
func holdFor(resource *scheduler.Resource, node string) *cib.Element {
	switch top := Top(resource); {
	case top.Kind != cib.KindClone && top.Kind != cib.KindBundle:
		return Hold(resource.Config.ID, "restart")
	case node == "":
		return Hold(top.ID, "restart")
	default:
		return cib.NewElement("rsc_location", "id", banPrefix+top.ID+"-for-restart-on-"+node,
			"rsc", top.ID, "node", node, "score", "-INFINITY")
	}
}

func (c *Cluster) settleAt(
	ctx context.Context, id, node string, report func(api.Progress), otherwise string, reached func([]activity) bool,
) error {
	if err := c.Settle(ctx, report); err != nil {
		return err
	}
	_, active, err := c.whereActive(ctx, id, node)
	if err == nil && !reached(active) {
		err = api.Errorf(api.CodeFailed, "%s %s%s; see systole status", id, otherwise, onNode(node))
	}
	return err
}

// activity is one node on which a primitive is active.
type activity struct {
	node    string
	blocked bool
}

// whereActive returns a resource, and where each of its primitives is active,
// on one node or on all for "".
func (c *Cluster) whereActive(ctx context.Context, id, node string) (*scheduler.Resource, []activity, error) {
	state, err := c.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	instances, err := Instances(state.Inspect(), id)
	if err != nil {
		return nil, nil, err
	}
	var active []activity
	for _, instance := range instances {
		for _, primitive := range instance.Primitives() {
			for _, name := range primitive.Nodes {
				if node == "" || strings.EqualFold(name, node) {
					active = append(active, activity{name, primitive.Blocked})
				}
			}
		}
	}
	return instances[0], active, nil
}

func onNode(node string) string {
	if node == "" {
		return ""
	}
	return " on " + node
}

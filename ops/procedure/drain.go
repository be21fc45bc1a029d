package procedure

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
	"systole/scheduler"
)

// drainedAttribute marks a node that is in standby because it is about to go down. Unlike one that
// is only in standby, it is not counted on for quorum.
const drainedAttribute = "drained"

func markDrained(node string, drained bool) func(*cib.Element) error {
	pairs := cib.Pairs{
		{Name: "standby", Value: phrase.Either(drained, "on", "")}, {Name: drainedAttribute, Value: phrase.Either(drained, "true", "")},
	}
	return func(root *cib.Element) error {
		return define.Open(root).SetNodePairs(node, cib.InstanceAttributes, pairs)
	}
}

// Drain moves all resources off a node, and returns once the node may be shut down. Unless forced, it refuses
// if the other nodes could not run all services, or would have no quorum without it.
func Drain(ctx context.Context, c *ops.Cluster, node string, force bool, wait Waiter) error {
	if err := needsLive(c, "a drain"); err != nil {
		return err
	}
	// The checks are made on the revision that is changed, so two drains at once cannot both pass them.
	witness := false
	_, err := c.Apply(ctx, ops.Editor{Note: "drain " + node, WithStatus: true, Change: func(draft *ops.Draft) error {
		now, err := viewOf(draft)
		if err != nil {
			return err
		}
		node = now.SpellNode(node)
		if err := now.CheckNode(node); err != nil {
			return err
		}
		if why, err := obstacleToDrain(now, node); err != nil {
			return err
		} else if why != "" && !force {
			return api.Errorf(api.CodeInvalid, "%s. Nothing was changed; --force drains %s anyway", why, node)
		}
		witness = now.Live.Node(node) == nil
		if witness {
			return nil
		}
		return markDrained(node, true)(draft.Root)
	}})
	if err != nil || c.DryRun != nil || witness {
		return err
	}
	return awaitDrained(ctx, c, node, wait)
}

func awaitDrained(ctx context.Context, c *ops.Cluster, node string, wait Waiter) error {
	if err := wait.Settle(ctx); err != nil {
		return err
	}
	now, err := view.Read(ctx, c)
	if err != nil {
		return err
	}
	if left := heldBy(now, node); len(left) > 0 {
		return fmt.Errorf("%s is in standby, but still runs %s; see systole status", node, view.Names(left))
	}
	return nil
}

// Undrain lets a node run resources again.
func Undrain(ctx context.Context, c *ops.Cluster, node string) error {
	return c.Edit(ctx, "undrain "+node, markDrained(node, false))
}

// heldBy lists the services that are active on a node.
func heldBy(now *view.Cluster, name string) (ids []string) {
	if node := now.Live.Node(name); node != nil {
		for _, r := range node.Running {
			if r.Agent.Class != agents.ClassFence {
				ids = append(ids, r.ID)
			}
		}
	}
	return ids
}

func isDrained(n scheduler.Node) bool {
	return n.Standby && cib.BoolOr(n.Attributes.Get(drainedAttribute), false)
}

// obstacleToDrain simulates a drain, and says why the node should not go down, or returns "".
func obstacleToDrain(now *view.Cluster, node string) (string, error) {
	going := []string{node}
	for _, other := range now.Live.Nodes {
		if other.Name != node && other.Online && isDrained(other) {
			going = append(going, other.Name)
		}
	}
	if !now.HasMajorityWithout(going) {
		return "without " + view.Names(going) + " the cluster would have no quorum", nil
	}
	if now.Live.Node(node) == nil {
		return "", nil // A witness runs nothing.
	}
	drained := now.Root.Clone()
	if err := markDrained(node, true)(drained); err != nil {
		return "", err
	}
	after, err := settled(now, drained)
	if err != nil {
		return "", err
	}
	if left := heldBy(after, node); len(left) > 0 {
		return fmt.Sprintf("the cluster may not move %s off %s; see systole status", view.Names(left), node), nil
	}
	if lost := now.LostIn(after); len(lost) > 0 {
		explanation, _ := after.Explain(lost[0])
		lines := slices.Insert(explanation.Lines, 0, "without "+node+" these would be down: "+view.Names(lost)+".")
		return strings.TrimSuffix(strings.Join(lines, "\n"), "."), nil
	}
	return "", nil
}

// viewOf returns the view of a draft that has not been changed yet.
func viewOf(draft *ops.Draft) (*view.Cluster, error) {
	state, err := draft.State()
	if err != nil {
		return nil, err
	}
	return view.At(state, time.Now()), nil
}

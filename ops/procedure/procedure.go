// Package procedure holds the changes that take several commits, with a wait for
// the cluster between them.
package procedure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
)

// Waiter waits for a cluster to settle.
type Waiter struct {
	// Timeout is the longest that Settle takes.
	Timeout time.Duration
	Settle  func(context.Context) error
	// Doing, if set, is told of whatever else is waited for.
	Doing func(what string)
}

// Delete stops resources, and removes them once they have stopped. A resource that was removed
// while running would be stopped without its ordering constraints and its own timeouts.
func Delete(ctx context.Context, c *ops.Cluster, ids []string, force bool, wait Waiter) error {
	if c.IsLive() && c.DryRun == nil && !force {
		if err := c.Edit(ctx, "stop, so as to delete, "+view.Names(ids), func(root *cib.Element) (err error) {
			d := define.Open(root)
			for i := 0; i < len(ids) && err == nil; i++ {
				err = d.Switch(ids[i], "target-role", cib.RoleStopped.String())
			}
			return err
		}); err != nil {
			return err
		}
		if err := awaitStop(ctx, c, ids, wait); err != nil {
			return fmt.Errorf("%w\nNothing was deleted, and %s stays disabled; --force deletes it as it is", err, view.Names(ids))
		}
	}
	return c.Edit(ctx, "delete "+view.Names(ids), func(root *cib.Element) error { return define.Open(root).RemoveResources(ids) })
}

// DeleteElement deletes a resource as Pacemaker's tools do: it removes the element at once, if that is of the
// given kind. Unlike [Delete], it stops nothing first, and fails if a constraint still names the resource.
func DeleteElement(ctx context.Context, c *ops.Cluster, id, kind string) error {
	return c.Edit(ctx, "delete "+id, func(root *cib.Element) error {
		if resource, parent, err := ops.FindResource(root, id); err == nil && resource.Name == kind {
			parent.Remove(resource)
		}
		return nil
	})
}

func awaitStop(ctx context.Context, c *ops.Cluster, ids []string, wait Waiter) error {
	if err := wait.Settle(ctx); err != nil {
		return err
	}
	cluster, err := view.Read(ctx, c)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if r, _ := cluster.Resource(id); len(r.Instances) > 0 {
			return errors.New(cluster.Shortfall(id))
		}
	}
	return nil
}

// move describes the move of one resource to another node.
type move struct {
	id, to string
	// role is RolePromoted if that is what moves.
	role cib.Role
	from []string
	// fromNode and toNode are the names that the constraint uses for those hosts.
	fromNode, toNode string
}

// Move moves a resource to a node, or for "" to the best other one, and returns where
// it is then. The constraint that does it is removed again, and ends by itself if this
// process dies. A move that would fail or be undone is refused before anything stops.
func Move(ctx context.Context, c *ops.Cluster, id, node string, wait Waiter) (string, error) {
	if !c.IsLive() && c.DryRun == nil {
		return "", api.Errorf(api.CodeInvalid, "a move needs a running cluster; in a file, use a location constraint")
	}
	now, err := view.Read(ctx, c)
	if err != nil {
		return "", err
	}
	m, err := prepare(now, id, node)
	if err != nil || slices.Contains(m.from, node) {
		return node, err
	}
	push := func(root *cib.Element) error { return m.push(root, now.Now.Add(wait.Timeout+ops.UndoPatience)) }
	if err := m.rehearse(now, push); err != nil {
		return "", err
	}
	err = c.Edit(ctx, view.MoveNote+m.id+phrase.Labelled(" to ", m.to), push)
	if c.DryRun != nil {
		return "", err
	}
	if err == nil {
		err = wait.Settle(ctx)
	}
	undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), ops.UndoPatience)
	defer cancel()
	if left := c.Edit(undo, "end the move of "+m.id, m.release); left != nil {
		return "", errors.Join(err, fmt.Errorf("%w; to remove the move's constraint, run: systole resource clear %s", left, m.id))
	}
	if err == nil {
		err = wait.Settle(ctx)
	}
	if err == nil {
		now, err = view.Read(ctx, c)
	}
	if err != nil {
		return "", err
	}
	if !m.arrived(now) {
		return "", fmt.Errorf("%s did not move.\n%s", m.id, m.why(now))
	}
	return view.Names(m.hosts(now)), nil
}

func prepare(now *view.Cluster, id, node string) (*move, error) {
	r, known := now.Resource(id)
	if !known {
		return nil, now.NoResource(id)
	}
	if node != "" {
		if err := now.CheckNode(node); err != nil {
			return nil, err
		}
	}
	for r.Parent != "" {
		r, _ = now.Resource(r.Parent)
	}
	m := &move{id: r.ID, to: node}
	if r.Promotable {
		m.role = cib.RolePromoted
	}
	m.from = m.hosts(now)
	switch len(m.from) {
	case 0:
		return nil, api.Errorf(api.CodeInvalid, "there is nothing to move.\n%s", m.why(now))
	case 1:
		m.fromNode, m.toNode = m.place(r, m.from[0]), m.place(r, node)
		return m, nil
	}
	return nil, api.Errorf(api.CodeInvalid,
		"%s runs on several nodes; to take it off one, run: systole resource ban %[1]s NODE", m.id)
}

// place returns the node name that the move's constraint must use for a
// host. For a bundle's promoted role, that is the guest on the host.
func (m *move) place(r view.Resource, host string) string {
	if places := promotedPlaces(r, []string{host}); m.role == cib.RolePromoted && len(places) > 0 {
		return places[0]
	}
	return host
}

func (m *move) hosts(cluster *view.Cluster) []string {
	r, _ := cluster.Resource(m.id)
	return r.Hosts(m.role)
}

func (m *move) arrived(cluster *view.Cluster) bool {
	hosts := m.hosts(cluster)
	return len(hosts) > 0 && !slices.Contains(hosts, m.from[0]) && (m.to == "" || slices.Contains(hosts, m.to))
}

// why explains a resource, with the scores of the nodes that the move is about.
func (m *move) why(cluster *view.Cluster) string {
	explanation, _ := cluster.Explain(m.id)
	return strings.TrimSpace(strings.Join(explanation.Lines, "\n") + "\n" + m.scores(cluster, m.hosts(cluster)))
}

// scores words the resource's scores on the nodes of the move, and on the nodes in more.
func (m *move) scores(cluster *view.Cluster, more []string) string {
	explanation, _ := cluster.Explain(m.id)
	var lines []string
	for _, score := range explanation.Scores {
		for _, node := range score.Nodes {
			if m.role != cib.RolePromoted && (node == m.to || slices.Contains(m.from, node) || slices.Contains(more, node)) {
				lines = append(lines, fmt.Sprintf("  %s: %s", node, strings.Join(score.Causes, "; ")))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// constraintID has the prefix of a move's constraint, so that "resource clear" removes it.
func (m *move) constraintID() string { return "cli-prefer-" + m.id + "-move" }

func (m *move) release(root *cib.Element) error {
	if err := define.Open(root).Remove("constraint", m.constraintID(), "rsc_location"); api.CodeOf(err) != api.CodeNotFound {
		return err
	}
	return nil
}

func (m *move) push(root *cib.Element, until time.Time) error {
	if err := m.release(root); err != nil {
		return err
	}
	elsewhere := fmt.Sprintf("#uname eq %q", m.fromNode)
	if m.to != "" {
		elsewhere = fmt.Sprintf("#uname ne %q", m.toNode)
	}
	options := cib.Pairs{{Name: "id", Value: m.constraintID()}, {Name: "score", Value: "-INFINITY"}}
	if m.role == cib.RolePromoted {
		options = append(options, cib.Pair{Name: "role", Value: m.role.String()})
	}
	_, err := define.Open(root).AddConstraint(define.Constraint{
		Kind: "rsc_location", Subject: cib.Pairs{{Name: "rsc", Value: m.id}}, Options: options,
		Rule: fmt.Sprintf("%s and date lt %q", elsewhere, until.UTC().Format(ops.PinTime)),
	})
	return err
}

// rehearse simulates the move: first with its constraint, and then after the constraint has been removed.
func (m *move) rehearse(now *view.Cluster, push func(*cib.Element) error) error {
	pushed := now.Root.Clone()
	if err := push(pushed); err != nil {
		return err
	}
	moved, err := settled(now, pushed)
	if err != nil {
		return err
	}
	cleanup := m.cleanupAdvice(now)
	if !m.arrived(moved) {
		return api.Errorf(api.CodeInvalid, "%s cannot move, so nothing was changed. If it were tried:\n%s%s",
			m.id, m.why(moved), phrase.Labelled("\n", cleanup))
	}
	// A promoted role is not checked for moving back. Agents change their promotion scores on promotion,
	// which no simulation can know. If constraints pull the role back, the real move finds that out.
	released, err := settled(moved, now.Root)
	if err != nil || m.role == cib.RolePromoted || m.arrived(released) {
		return err
	}
	torn, err := moved.With(now.Root)
	if err != nil {
		return err
	}
	advice := cmp.Or(cleanup,
		"Give it more stickiness (systole resource meta "+m.id+" resource-stickiness=SCORE), or change its constraints")
	return api.Errorf(api.CodeInvalid, "%s would move back, so nothing was changed. The scores:\n%s\n%s",
		m.id, m.scores(torn, m.hosts(moved)), advice)
}

// cleanupAdvice names the failures that rule out the move's target, or all other nodes if it has no
// target. They may be failures of the resource itself, or of one that it is colocated with.
func (m *move) cleanupAdvice(now *view.Cluster) string {
	inside, _ := ops.HistoryIDs(now.Live, m.id, false)
	explanation, _ := now.Explain(m.id)
	var lines []string
	for _, f := range now.Live.FailCounts {
		ruledOut := f.Threshold > 0 && f.Count >= f.Threshold && cmp.Or(m.to, f.Node) == f.Node
		id := now.ConfiguredID(f.Resource)
		tied := slices.ContainsFunc(explanation.Scores, func(s view.Score) bool {
			return slices.Contains(s.Nodes, f.Node) && strings.Contains(strings.Join(s.Causes, " "), id)
		})
		if ruledOut && (tied || slices.Contains(inside, f.Resource)) {
			lines = append(lines,
				fmt.Sprintf("%s has failed too often on %s. Once that is mended: systole resource cleanup %[1]s --node %[2]s", id, f.Node))
		}
	}
	return strings.Join(lines, "\n")
}

func settled(cluster *view.Cluster, root *cib.Element) (*view.Cluster, error) {
	cluster, err := cluster.With(root)
	if err != nil {
		return nil, err
	}
	forecast, err := cluster.Forecast(view.Scenario{})
	return forecast.After, err
}

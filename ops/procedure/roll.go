package procedure

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/view"
)

// Roll takes nodes out of service one at a time, for a command, a reboot or both.
type Roll struct {
	// Nodes are all but the guests if empty.
	Nodes []string
	// Command runs on each node, as root. It is not stored, so a roll that is resumed needs it again.
	Command []string
	Reboot  bool
	// Resume goes on with the roll that was cut short.
	Resume bool
	// Done, if set, is told of each step that has ended.
	Done func(text string)
}

// roller carries a roll out.
type roller struct {
	Roll
	cluster *ops.Cluster
	wait    Waiter
	state   rollState
	// successor is the controller that has taken the roll over, if one has.
	successor string
}

// Run carries the roll out. It stops at the first problem, and leaves the current node as it is. The waiter's timeout applies
// to each wait. Before this node reboots, Run hands the rest to another controller, and returns that controller's name.
func (r Roll) Run(ctx context.Context, c *ops.Cluster, wait Waiter) (successor string, err error) {
	if err := c.NeedLive(); err != nil {
		return "", err
	}
	roller := &roller{Roll: r, cluster: c, wait: wait}
	if err := roller.begin(ctx); err != nil {
		return "", err
	}
	for !roller.state.complete() && roller.successor == "" {
		if err := roller.advance(ctx); err != nil {
			roller.noteStop(ctx, err)
			return "", fmt.Errorf("%w\nThe roll has stopped%s. To go on, run the same command with --resume, on any controller",
				err, phrase.Labelled(" at ", roller.state.node))
		}
	}
	return roller.successor, nil
}

// noteStop leaves the cause for status to show, without the command's output, which may hold secrets.
func (r *roller) noteStop(ctx context.Context, cause error) {
	stopped := r.state
	stopped.stopped, _, _ = strings.Cut(cause.Error(), "\n")
	stopped.stopped = strings.TrimSuffix(stopped.stopped, ":")
	// An error is ignored, since the user who ran the command is told the cause anyway.
	_ = commitCleanup(ctx, r.cluster, "roll: it has stopped", func(root *cib.Element) error {
		if readRoll(root).position() == r.state.position() {
			stopped.write(root)
		}
		return nil
	})
}

// Order returns the nodes in the order in which the roll would take them, if it may begin.
func (r Roll) Order(now *view.Cluster) ([]string, error) {
	if state := readRoll(now.Root); state.id != "" {
		return nil, api.Errorf(api.CodeInvalid, "a roll has not ended; go on with it by --resume, or give it up by --abandon")
	}
	if why := obstacleToRoll(now); why != "" {
		return nil, api.Errorf(api.CodeInvalid, "the cluster is not healthy, so no roll begins: %s", why)
	}
	var nodes []string
	for _, name := range r.Nodes {
		if err := now.CheckNode(now.SpellNode(name)); err != nil {
			return nil, err
		}
	}
	for _, node := range now.Nodes() {
		named := slices.ContainsFunc(r.Nodes, func(name string) bool { return strings.EqualFold(name, node.Name) })
		switch {
		case len(r.Nodes) > 0 && !named, len(r.Nodes) == 0 && node.Kind == "guest":
		case node.State != view.Online && node.State != view.Standby:
			return nil, api.Errorf(api.CodeInvalid, "%s is %s; mend that, or name the other nodes with --node", node.Name, node.State)
		default:
			nodes = append(nodes, node.Name)
		}
	}
	// Check every node first, so that the roll does not stop halfway at one that can never be drained.
	for _, node := range nodes {
		if why, err := obstacleToDrain(now, node); err != nil || why != "" {
			return nil, cmp.Or(err, api.Errorf(api.CodeInvalid, "no roll begins, since %s", why))
		}
	}
	return inRollOrder(now, nodes), nil
}

// inRollOrder sorts the nodes with promoted resources last, so that those move only once. Among equals,
// the node that runs this command is last, since it must hand the roll over before it reboots.
func inRollOrder(now *view.Cluster, nodes []string) []string {
	weight := func(node string) int {
		if node == now.Cluster.Node {
			return 2*len(primariesOn(now, node)) + 1
		}
		return 2 * len(primariesOn(now, node))
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b string) int { return weight(a) - weight(b) })
}

// primariesOn lists the top-level resources that are promoted on a node.
func primariesOn(now *view.Cluster, node string) (ids []string) {
	for _, config := range now.Config.Resources {
		if r, _ := now.Resource(config.ID); r.Promotable && slices.Contains(r.Hosts(cib.RolePromoted), node) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// obstacleToRoll says why no node should be taken out of the cluster now, or returns "".
func obstacleToRoll(now *view.Cluster) string {
	problems := now.Problems()
	switch {
	case now.Live.Options.Maintenance:
		return "it is in maintenance"
	case view.CountErrors(problems) > 0:
		return problems[0].Text
	}
	return ""
}

func (r *roller) begin(ctx context.Context) error {
	now, err := view.Read(ctx, r.cluster)
	if err != nil {
		return err
	}
	if r.Resume {
		r.state = readRoll(now.Root)
		if r.state.id == "" {
			return api.Errorf(api.CodeNotFound, "there is no roll to resume")
		}
		return r.save(ctx, "roll: resume", r.state)
	}
	order, err := r.Order(now)
	if err != nil {
		return err
	}
	return r.save(ctx, "begin to roll "+view.Names(order), rollState{id: strings.ToLower(rand.Text()), waiting: order})
}

// save commits the next state, unless someone else has changed the roll meanwhile.
func (r *roller) save(ctx context.Context, note string, next rollState) error {
	err := r.wait.until(ctx, func(ctx context.Context) (string, error) {
		return "", r.cluster.Edit(ctx, note, func(root *cib.Element) error {
			// The next state is there already if the reply to an earlier try was lost.
			if stored := readRoll(root).position(); stored != r.state.position() && stored != next.position() {
				return api.Errorf(api.CodeInvalid, "someone else has changed or given up this roll")
			}
			next.write(root)
			return nil
		})
	})
	if err == nil {
		r.state = next
	}
	return err
}

// enter saves the present node's next step.
func (r *roller) enter(ctx context.Context, step rollStep, boot uint64) error {
	next := r.state
	next.step, next.boot = step, boot
	return r.save(ctx, "roll: "+next.node+" is "+string(step), next)
}

func (r *roller) say(format string, args ...any) {
	if r.Done != nil {
		r.Done(fmt.Sprintf(format, args...))
	}
}

// Package steps is the scheduler's fourth stage. It lists every action that a plan may include: each
// primitive's changes of role, and the probes, monitors, migrations and fencings. It marks the steps that are
// needed, or impossible, for reasons of their own. The next stage works out how the steps affect each other.
package steps

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"systole/cib"
	"systole/scheduler/internal/place"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

// Purpose says what a step is for, and so how it is ordered.
type Purpose uint8

// The purposes. The first four are the changes of role.
const (
	Start Purpose = iota
	Stop
	Promote
	Demote

	// CleanUp stops what a migration, or a container's contents, may have left on a node.
	CleanUp
	Reload
	MigrateTo
	MigrateFrom
	Probe
	// SkippedProbe is no action. It stands for a probe in a guest whose container is down, or is to stop.
	SkippedProbe
	Monitor
	// MonitorStopped checks that a resource stays stopped on a node.
	MonitorStopped
	// CancelForRole ends a monitor before a promotion or a demotion, and CancelForStart before a start.
	CancelForRole
	CancelForStart
	// CancelRemoved ends a monitor that is no longer configured.
	CancelRemoved
	CancelForMaintenance
	Notify
	Forget
	ClearFailures

	Fence
	Unfence
	Depart
	// Milestone is for the next stage, which adds steps that only carry order.
	Milestone
)

// RoleChanges is the number of purposes that are changes of role.
const RoleChanges = Demote + 1

// Task returns the task of a change of role.
func (p Purpose) Task() cib.Task {
	return [RoleChanges]cib.Task{cib.TaskStart, cib.TaskStop, cib.TaskPromote, cib.TaskDemote}[p]
}

// Opposite returns the change of role that undoes another.
func (p Purpose) Opposite() Purpose { return [RoleChanges]Purpose{Stop, Start, Demote, Promote}[p] }

// Raises reports whether a step takes a resource further from stopped.
func (p Purpose) Raises() bool { return p == Start || p == Promote }

// RoleChange returns the change of role that a task makes, if it makes one.
func RoleChange(task cib.Task) (Purpose, bool) {
	for p := range RoleChanges {
		if p.Task() == task {
			return p, true
		}
	}
	return 0, false
}

// Step is an action that the plan may include. For example, every active resource
// has a stop and a start, which are planned only if something makes them needed.
type Step struct {
	Purpose Purpose
	// A step is planned if it is Needed and not Impossible.
	Needed, Impossible bool
	// Implied is true for a step that takes effect without an agent being run, such as a stop on a fenced node.
	Implied bool
	// UnderWay is true for a start that is running already, so that others must still wait for it.
	UnderWay bool
	// AfterUnfencing is true if the step waits for its node's unfencing, and
	// BeforeDeparture if its node's departure waits for the step.
	AfterUnfencing, BeforeDeparture bool

	Kind     cib.ActionKind
	Task     cib.Task
	Interval time.Duration
	// Resource is nil for a step of a node. Node is nil for the start of a resource that has no node.
	Resource *state.Resource
	Node     *state.Node
	Expect   cib.ExitCode
	// Meta is what the action's meta attributes hold beyond those of its operation.
	Meta cib.Pairs
	// Reason says why the step is needed or impossible, if the resource's own reason does not.
	Reason string
}

// List is the result of the stage. It hands its steps out by value.
type List struct {
	cluster   *state.Cluster
	scores    *score.Scores
	placement *place.Placement
	options   cib.Options

	// resources and nodes are held by index.
	resources []resource
	nodes     []node
	// own has the steps of one primitive after another.
	own, chores, ofNodes []Step
	probes               []probe
	// choreSet holds the chores that are listed.
	choreSet map[state.Chore]bool
}

// resource is what the stage finds for one primitive.
type resource struct {
	// from and to bound the primitive's steps in List.own.
	from, to int
	// restart is true if it has to stop and start again though it has not failed.
	restart  bool
	reason   string
	reloadOn []*state.Node
	// outdated are the recurring operations whose parameters have changed.
	outdated []*cib.Operation
}

// node is what the stage finds for one node.
type node struct {
	liveness state.Liveness
	fenced   bool
	// unfence is nil unless some step is ordered with the node's unfencing.
	unfence *Step
}

// Make lists the steps that carry a placement out.
func Make(c *state.Cluster, scores *score.Scores, placement *place.Placement) *List {
	l := &List{
		cluster: c, scores: scores, placement: placement, options: c.Options(), choreSet: map[state.Chore]bool{},
		resources: make([]resource, len(c.Resources())), nodes: make([]node, len(c.Nodes())),
		own: make([]Step, 0, likelySteps(c)),
	}
	for i, n := range c.Nodes() {
		l.nodes[i].liveness = placement.Liveness(n)
	}
	for _, chore := range c.Chores() {
		l.addChore(chore)
	}
	l.findChanges()
	for r := range c.Primitives() {
		l.of(r).from = len(l.own)
		l.listPrimitive(r)
		l.of(r).to = len(l.own)
	}
	l.listProbes()
	l.listFencing()
	l.listUnfencing()
	return l
}

// likelySteps estimates the length of List.own: a start, the stops and a monitor for each primitive.
func likelySteps(c *state.Cluster) (count int) {
	for r := range c.Primitives() {
		count += 2 + len(r.ActiveNodes())
		if r.Promotable() {
			count++
		}
	}
	return count
}

func (l *List) of(r *state.Resource) *resource { return &l.resources[r.Index()] }

func (l *List) node(n *state.Node) *node { return &l.nodes[n.Index()] }

func (l *List) stepsOf(r *state.Resource) []Step { return l.own[l.of(r).from:l.of(r).to] }

// Of yields a primitive's steps, apart from its probes and its chores.
func (l *List) Of(r *state.Resource) iter.Seq[Step] { return slices.Values(l.stepsOf(r)) }

// Chores yields the steps that erase a history, or the failures in it.
func (l *List) Chores() iter.Seq[Step] { return slices.Values(l.chores) }

// Probes yields the probes, and the skipped ones.
func (l *List) Probes() iter.Seq[Step] {
	return func(yield func(Step) bool) {
		for _, p := range l.probes {
			if !yield(l.probeStep(p)) {
				return
			}
		}
	}
}

// OfNodes yields the steps that fence a node, unfence it, or let it leave.
func (l *List) OfNodes() iter.Seq[Step] { return slices.Values(l.ofNodes) }

// Len returns the number of steps.
func (l *List) Len() int { return len(l.own) + len(l.chores) + len(l.probes) + len(l.ofNodes) }

// Liveness returns a node's liveness, with the fencing that the steps on it have called for.
func (l *List) Liveness(n *state.Node) state.Liveness { return l.node(n).liveness }

// Reason says in a phrase why a primitive cannot be left as it is, whatever its node. It may be empty.
func (l *List) Reason(r *state.Resource) string { return cmp.Or(l.placement.Reason(r), l.of(r).reason) }

// because records a reason for acting on a primitive. The first is kept.
func (r *resource) because(reason string) { r.reason = cmp.Or(r.reason, reason) }

// Call returns a step that runs a primitive's agent on a node, which may be nil.
// Only a monitor can be needed for a resource that is not managed.
func (l *List) Call(purpose Purpose, task cib.Task, r *state.Resource, n *state.Node, needed bool) Step {
	s := Step{Purpose: purpose, Kind: cib.ActionRun, Task: task, Resource: r, Node: n}
	s.Needed = needed && n != nil && (r.Managed() || task == cib.TaskMonitor)
	switch {
	case n == nil:
		s.Impossible = true
	case l.isDown(n):
		s.ruleOut(n.Name() + " is offline")
	case n.Mode().Joining:
		s.ruleOut(n.Name() + " is still joining")
	case purpose.Raises() && !l.quorumAllowsStart(r):
		s.ruleOut("the cluster has no quorum")
	}
	return s
}

func (s *Step) ruleOut(reason string) { s.Impossible, s.Reason = true, reason }

// quorumAllowsStart reports whether no-quorum-policy lets a primitive be started or promoted.
// See "Requirements and quorum" in docs/scheduler-rules.md.
func (l *List) quorumAllowsStart(r *state.Resource) bool {
	policy := l.cluster.QuorumPolicy()
	unrestricted := policy == cib.QuorumIgnore || r.Requires() == state.RequiresNothing
	keepsFrozenRole := policy == cib.QuorumFreeze && r.Active() && l.placement.NextRole(r) <= r.Role()
	staysAsInstance := policy == cib.QuorumDemote && r.Role() >= cib.RoleUnpromoted
	return unrestricted || keepsFrozenRole || staysAsInstance
}

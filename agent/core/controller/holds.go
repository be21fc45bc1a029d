package controller

import (
	"cmp"
	"fmt"

	"systole/cib"
)

// rule is one reason for which the controller holds back an action that its plan would
// begin now. This file has all of them. Status and explain show a rule's reason.
type rule struct {
	// name identifies the rule for programs.
	name string
	// reason is a format string. Its argument is the hold's subject, which is a node or a resource.
	reason string
	// needsAdmin is true if the hold may last until an admin acts. Status lists it as a problem.
	needsAdmin bool
}

var (
	ruleBusyGroup = &rule{name: "busy-group",
		reason: "an action from an earlier plan is still running on %s, or on a resource that is tied to it"}
	ruleBusyNode = &rule{name: "busy-node",
		reason: "an action from an earlier plan is still running on %s"}
	ruleProbes = &rule{name: "probes",
		reason: "the probes of %s and of the resources tied to it have not answered yet"}
	ruleHandover = &rule{name: "handover",
		reason: "%s is new or has changed, and may take over what an old definition with the same agent has yet to stop"}
	ruleAbsentTarget = &rule{name: "absent-target",
		reason: "it makes way for a start on %s, which is not connected yet"}
	ruleNoQuorum = &rule{name: "no-quorum",
		reason: "%s has no quorum, so it fences nobody and takes on nothing new"}
	ruleShutdownLocks = &rule{name: "shutdown-locks",
		reason: "the shutdown locks of %s are not committed yet"}
	ruleNoSession = &rule{name: "no-session",
		reason: "%s is not taking orders"}
	ruleAttributes = &rule{name: "attributes",
		reason: "the attributes that %s has written have not reached every controller yet"}
	ruleUnanswered = &rule{name: "unanswered-node", needsAdmin: true,
		reason: "nothing starts until %s has answered or been fenced, since it may hold resources"}
	ruleLeftRunning = &rule{name: "left-running", needsAdmin: true,
		reason: "%s left with %s still running; start Systole there, or power it off and run: systole fence confirm %[1]s"}
	ruleMigration = &rule{name: "stray-migration",
		reason: "%s must first be checked for a resource that a live migration may have left there"}
	ruleMigrationSource = &rule{name: "migration-source",
		reason: "a live migration may still bring the resource here, until %s has answered or been fenced"}
	ruleRemoteWindow = &rule{name: "remote-window",
		reason: "%s is a remote node, and the most orders that remote nodes get at once are in flight"}
	ruleBatchLimit = &rule{name: "batch-limit",
		reason: "the cluster is running as many actions as %s allows"}
	ruleNodeLimit = &rule{name: "node-action-limit",
		reason: "%s is running as many actions as node-action-limit allows"}
	ruleMigrationLimit = &rule{name: "migration-limit",
		reason: "%s takes part in as many migrations as migration-limit allows"}
	ruleRelapses = &rule{name: "failing-at-once", needsAdmin: true,
		reason: "%s; mend it, then run: systole resource cleanup"}
	ruleRepeats = &rule{name: "repeats",
		reason: "this action of %s has been repeated so often that it now runs once a second"}
)

// hold is a rule that applies to a step, and its subject. The zero value holds nothing back.
type hold struct {
	rule    *rule
	subject string
}

func (h hold) applies() bool { return h.rule != nil }

func (h hold) reason(s *step) string {
	if h.rule == ruleLeftRunning {
		return fmt.Sprintf(h.rule.reason, h.subject, s.Resource)
	}
	return fmt.Sprintf(h.rule.reason, h.subject)
}

// milestoneRules are the rules that hold a step back by putting a milestone before it in the plan.
var milestoneRules = map[cib.Task]*rule{taskProbed: ruleProbes, taskHandedOver: ruleHandover}

// currentHold returns the rule that keeps a waiting step from beginning, if one does.
func (s *step) currentHold() hold {
	if s.waits == 0 || s.Kind == cib.ActionMilestone {
		return s.hold
	}
	for _, id := range s.After {
		if first := &s.transition.steps[id]; !first.ended() && milestoneRules[first.Task] != nil {
			return hold{milestoneRules[first.Task], cmp.Or(s.Resource, s.Node)}
		}
	}
	return hold{}
}

// check applies one or two rules to a step.
type check func(*dispatcher, *step) hold

// The checks, in the order in which they are made.
var (
	// beforeAnyStep also hold back the steps that need no order.
	beforeAnyStep = []check{
		(*dispatcher).holdForRemoteWindow, (*dispatcher).holdForEarlierPlan,
		(*dispatcher).holdForAbsentTarget, (*dispatcher).holdForPolicy,
	}
	// forSafety keep an order from being sent until that is safe.
	forSafety = []check{
		(*dispatcher).holdForSession, (*dispatcher).holdForAttributes,
		(*dispatcher).holdForUnansweredNode, (*dispatcher).holdForLeftRunning, (*dispatcher).holdForMigrationSource,
	}
	// beforeSending come last, since the check for migrations sends probes.
	beforeSending = []check{
		(*dispatcher).holdForRelapses,
		(*dispatcher).holdForLimits, (*dispatcher).holdForMigrationLimit,
		(*dispatcher).holdForStrayMigration, (*dispatcher).holdForRepeats,
	}
)

// held reports whether one of some checks holds a step back, and notes the reason in the step.
func (d *dispatcher) held(s *step, checks ...check) bool {
	for _, check := range checks {
		s.hold = check(d, s)
		if s.hold.applies() {
			return true
		}
	}
	return false
}

func (d *dispatcher) holdForRemoteWindow(s *step) hold {
	if s.node.remote && s.Kind == cib.ActionRun && d.window.full() {
		return hold{ruleRemoteWindow, s.Node}
	}
	return hold{}
}

// holdForEarlierPlan waits for an action in flight that the current plan does not know of: one in
// the step's group, or one on a node that the step would disconnect or let depart.
func (d *dispatcher) holdForEarlierPlan(s *step) hold {
	switch t := s.transition; {
	case t != d.current, s.Kind == cib.ActionFence:
	case s.Kind == cib.ActionDepart:
		// A broken session leaves its actions running, and the node's next boot would know nothing of them.
		if t.busyNodes[s.Node] || len(s.node.flights) > 0 {
			return hold{ruleBusyNode, s.Node}
		}
	case t.busyGroups[s.Group]:
		return hold{ruleBusyGroup, s.Resource}
	case s.Task == cib.TaskStop && s.Agent.IsConnection() && t.busyNodes[s.Resource]:
		return hold{ruleBusyNode, s.Resource}
	}
	return hold{}
}

// holdForAbsentTarget keeps a service where it is until the remote that it moves to has proved to be alive.
func (d *dispatcher) holdForAbsentTarget(s *step) hold {
	for _, target := range s.makesWayFor {
		if s.transition == d.current && target.presence == down {
			return hold{ruleAbsentTarget, target.name}
		}
	}
	return hold{}
}

func (d *dispatcher) holdForPolicy(s *step) hold { return d.policy.hold(s) }

func (d *dispatcher) holdForSession(s *step) hold {
	if !s.node.ready() {
		return hold{ruleNoSession, s.Node}
	}
	return hold{}
}

// holdForAttributes waits until a node's attributes have reached the other controllers, after an
// election or a broken session. An action must see the attributes that earlier actions wrote.
func (d *dispatcher) holdForAttributes(*step) hold {
	if d.gate.unflushed != nil {
		return hold{ruleAttributes, d.gate.unflushed.name}
	}
	return hold{}
}

func (d *dispatcher) holdForUnansweredNode(s *step) hold {
	if d.gate.bars(s) {
		return hold{ruleUnanswered, d.gate.unanswered[0].name}
	}
	return hold{}
}

func (d *dispatcher) holdForLeftRunning(s *step) hold {
	if node := d.gate.leftRunningOn(s); node != "" {
		return hold{ruleLeftRunning, node}
	}
	return hold{}
}

// holdForMigrationSource keeps a migration's target from stopping or forgetting the resource until the
// migration is over. The target would find nothing yet, and would no longer know what is on its way.
func (d *dispatcher) holdForMigrationSource(s *step) hold {
	stops := s.Kind == cib.ActionRun && s.Task == cib.TaskStop && !s.Agent.IsConnection()
	if !stops && s.Kind != cib.ActionForget {
		return hold{}
	}
	for _, f := range d.gate.silentMigrations {
		if f.Action.Resource == s.Resource && f.migratesTo(s.node) {
			return hold{ruleMigrationSource, f.node.name}
		}
	}
	return hold{}
}

func (d *dispatcher) holdForLimits(s *step) hold {
	switch options := &d.world.Options; {
	case options.BatchLimit > 0 && d.inFlight >= options.BatchLimit:
		return hold{ruleBatchLimit, "batch-limit"}
	case options.NodeActionLimit > 0 && len(s.node.flights) >= options.NodeActionLimit:
		return hold{ruleNodeLimit, s.Node}
	}
	return hold{}
}

func (d *dispatcher) holdForMigrationLimit(s *step) hold {
	limit := d.world.Options.MigrationLimit
	if limit == 0 || s.Task != cib.TaskMigrateTo {
		return hold{}
	}
	migrations := d.migrationsByNode()
	for _, node := range []string{s.Node, s.Meta.Get("migrate_target")} {
		if migrations[node] >= limit {
			return hold{ruleMigrationLimit, node}
		}
	}
	return hold{}
}

func (d *dispatcher) holdForStrayMigration(s *step) hold {
	if n := d.uncheckedForMigration(s); n != nil {
		return hold{ruleMigration, n.name}
	}
	return hold{}
}

func (d *dispatcher) holdForRepeats(s *step) hold {
	if d.throttle.exhausted(d.world.Now, s.Action) {
		return hold{ruleRepeats, s.Resource}
	}
	return hold{}
}

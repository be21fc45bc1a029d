package state

import (
	"slices"

	"systole/cib"
)

// replay follows the operations of one primitive on one node, from the oldest to the newest.
type replay struct {
	cluster  *Cluster
	resource *Resource
	record   *Record
	node     *Node
	// role is RoleUnknown until an operation says otherwise.
	role cib.Role
	// response is the strongest response among the failures that no later operation has recovered from.
	response    response
	lastFailure *cib.Operation
}

func (c *Cluster) replay(r *Resource, rec *Record) {
	p := &replay{cluster: c, resource: r, record: rec, node: rec.node}
	for _, op := range rec.operations {
		p.apply(op)
	}
	p.conclude()
}

// conclude gives the resource and the node what the replay has found.
func (p *replay) conclude() {
	r, rec, n := p.resource, p.record, p.node
	if p.role == cib.RoleStarted && r.Promotable() {
		p.role = cib.RoleUnpromoted
	}
	rec.role = p.role
	rec.expired = slices.DeleteFunc(rec.expired, func(op *cib.Operation) bool { return !slices.Contains(rec.SinceStart(), op) })
	if p.role != cib.RoleUnknown {
		r.markKnown(n)
	}
	if p.isActive() || n.kind == Controller && slices.Contains(r.leftovers, n) {
		p.fenceNodeIfGone()
	}
	// Fencing a node settles whatever went wrong on it.
	if p.response != respondIgnore && !n.liveness.Unclean {
		p.respond()
	}
	if p.isActive() {
		r.mayBePromoted = r.mayBePromoted || p.mayBePromoted()
		r.markActive(n)
	}
	r.role = max(r.role, p.role)
	if r.targetRole != cib.RoleUnknown && (r.roleCeiling == cib.RoleUnknown || r.targetRole < r.roleCeiling) {
		r.roleCeiling = r.targetRole
	}
}

func (p *replay) isActive() bool { return p.role > cib.RoleStopped }

// mayBePromoted reports whether the resource may still be promoted on the node, even if its recovery starts from
// a lower role. A failed stop overwrites a failed demotion in the history, so the fail counts are consulted too.
func (p *replay) mayBePromoted() bool {
	if !p.resource.Promotable() {
		return false
	}
	stopFailed := p.lastFailure != nil && p.lastFailure.Task == cib.TaskStop && p.response != respondIgnore
	return p.record.history.Presence() == cib.Promoted || stopFailed && p.resource.demotionFailedOn(p.node)
}

// activate notes that the resource is at least started.
func (p *replay) activate() { p.role = max(p.role, cib.RoleStarted) }

func (p *replay) apply(op *cib.Operation) {
	if op.Outcome == cib.OutcomeCancelled || op.Task == cib.TaskNotify {
		return
	}
	if p.record.isLastFailure(op) && (op.Task == cib.TaskStart || op.Task == cib.TaskMonitor) {
		p.cluster.lastFailures = append(p.cluster.lastFailures, p.failure(op))
	}
	outcome, expired := p.resource.resultOf(op), p.cluster.expire(p.failure(op))
	switch {
	case outcome == underWay:
		p.applyPending(op)
	case outcome == succeeded:
		p.applySuccess(op, op.Code.Plain())
	case expired:
		if op.Interval > 0 {
			p.record.expired = append(p.record.expired, op)
		}
	case outcome == cannotProbe:
		p.role = cib.RoleStopped
		p.record.failures = append(p.record.failures, op)
		p.recovered()
		p.ban(p.node, op)
	default:
		p.applyFailure(op, outcome)
	}
}

func (p *replay) failure(op *cib.Operation) Failure { return Failure{p.resource, op, p.record} }

func (p *replay) applyPending(op *cib.Operation) {
	r := p.resource
	switch op.Task {
	case cib.TaskStart:
		r.startPending = true
		p.activate()
	case cib.TaskPromote, cib.TaskDemote:
		p.role = cib.RolePromoted
	case cib.TaskMigrateTo:
		p.applyPendingMigration(op)
	default:
	}
	// A pending operation may have overwritten the start in the history. Its task then shows that the resource was active.
	if p.role == cib.RoleUnknown && op.Leaves(cib.Absent) >= cib.Active {
		p.activate()
	}
	if r.pending == nil && !op.IsProbe() {
		r.pending = op
	}
}

// roleAfter gives the role that a task leaves a resource in, if the task succeeds.
var roleAfter = map[cib.Task]cib.Role{
	cib.TaskStop: cib.RoleStopped, cib.TaskStart: cib.RoleStarted, cib.TaskMigrateFrom: cib.RoleStarted,
	cib.TaskPromote: cib.RolePromoted, cib.TaskDemote: cib.RoleUnpromoted,
}

func (p *replay) applySuccess(op *cib.Operation, code cib.ExitCode) {
	role, setsRole := roleAfter[op.Task]
	if code == cib.ExitNotRunning {
		role, setsRole = cib.RoleStopped, true
	}
	switch {
	case setsRole:
		p.role = role
		// A demotion recovers from a failure only under on-fail=demote.
		if role != cib.RoleUnpromoted || p.response == respondDemote {
			p.recovered()
		}
	case op.Task == cib.TaskMigrateTo:
		p.applyMigration(op)
	default:
		if code == cib.ExitPromoted {
			p.role = cib.RolePromoted
		}
		p.activate()
		if p.lastFailure != nil && SameOperation(p.lastFailure, op) {
			p.recovered()
		}
	}
}

// recovered drops the response to a failure, because a later operation has succeeded.
func (p *replay) recovered() {
	if p.response.outlastsRecovery(p.resource) {
		return
	}
	p.response = respondIgnore
	if p.lastFailure != nil {
		p.resource.roleCeiling = cib.RoleUnknown
	}
}

func (p *replay) applyFailure(op *cib.Operation, outcome result) {
	c, r, n := p.cluster, p.resource, p.node
	answer := c.responseTo(r, op, n)
	p.record.failures = append(p.record.failures, op)
	// A missing agent and a lost connection have their effects whatever on-fail says.
	if op.Outcome == cib.OutcomeNotInstalled {
		p.response = max(p.response, respondBan)
		p.ban(n, op)
		r.because(describeFailure(op, n))
	}
	if op.Outcome == cib.OutcomeNotConnected && n.connection != nil && n.connection.managed {
		n.connection.requireRecovery()
		n.connection.because(n.name + " could not be reached for the " + string(op.Task) + " of " + r.id)
	}
	if answer.countsAsSuccess(op) {
		p.applySuccess(op, op.Expect.Plain())
		if answer == respondRestartContainer {
			c.containerFailures = append(c.containerFailures, p.failure(op))
		}
		return
	}
	p.lastFailure, p.response = op, max(p.response, answer)
	p.assumeRoleAfterFailure(op, answer)
	p.limitAfterFailure(op, answer, outcome)
}

// assumeRoleAfterFailure gives the resource the role that its recovery has to start from.
func (p *replay) assumeRoleAfterFailure(op *cib.Operation, answer response) {
	if op.Task.IsMigration() {
		p.applyFailedMigration(op)
		return
	}
	p.role = max(cib.RoleStarted, roleLeftBy(op, p.role))
	if op.Task == cib.TaskDemote && answer == respondBlock {
		p.role, p.resource.roleCeiling = cib.RolePromoted, cib.RoleStopped
	}
}

// roleLeftBy gives the role that a failed operation may have left a resource in, given the role that it had before.
func roleLeftBy(op *cib.Operation, before cib.Role) cib.Role {
	// Demoting it again would only fail again, so a failed demotion is followed by a stop.
	byTask := map[cib.Task]cib.Role{cib.TaskStop: before, cib.TaskPromote: cib.RolePromoted, cib.TaskDemote: cib.RoleUnpromoted}
	if role, settled := byTask[op.Task]; settled {
		return role
	}
	if code := op.Code.Plain(); code == cib.ExitPromoted || code == cib.ExitFailedPromoted {
		return cib.RolePromoted
	}
	return before
}

// limitAfterFailure rules out the roles and the nodes that a failure shows to be unusable.
func (p *replay) limitAfterFailure(op *cib.Operation, answer response, outcome result) {
	r, n := p.resource, p.node
	if op.Task == cib.TaskStop {
		r.addBan(n, ByFailure(describeFailure(op, n)))
	}
	if answer == respondStop || answer == respondReconnect && r.reconnectInterval > 0 {
		r.roleCeiling = cib.RoleStopped
		p.ban(nil, op)
	} else if op.Task == cib.TaskPromote {
		r.roleCeiling = max(r.roleCeiling, cib.RoleUnpromoted)
	}
	switch outcome {
	case failedHere:
		if op.Task == cib.TaskStop && !p.cluster.CanFence(n, n.liveness.Online) {
			r.block(describeFailure(op, n))
		}
		p.ban(n, op)
	case failedEverywhere:
		p.ban(nil, op)
	default:
	}
}

// ban rules a node out, or every node if n is nil. A ban for an anonymous instance applies to its whole clone.
func (p *replay) ban(n *Node, op *cib.Operation) {
	whole := p.resource
	if whole.Anonymous() {
		whole = whole.Clone()
	}
	whole.addBan(n, ByFailure(describeFailure(op, p.node)))
}

// fenceNodeIfGone fences a node that is offline although the resource may be active on it.
func (p *replay) fenceNodeIfGone() {
	n, r := p.node, p.resource
	if n.liveness.Online || n.liveness.Unclean || n.mode.Maintenance || !r.managed {
		return
	}
	if n.kind == Guest {
		r.requireRecovery()
	} else if !p.cluster.options.Fencing {
		return
	}
	if n.kind == Remote && n.connection != nil && !n.connection.failed {
		n.liveness.AwaitsConnection = true
	}
	n.requireFencing(r.id + " may still be active there")
}

// respond carries out the response to a failure that still stands.
func (p *replay) respond() {
	r, n := p.resource, p.node
	if p.lastFailure != nil {
		r.because(describeFailure(p.lastFailure, n))
	}
	switch p.response {
	case respondDemote:
		r.failed = true
	case respondReconnect:
		p.reconnect()
	case respondRestartContainer:
		r.requireRecovery()
		p.cluster.containerFailures = append(p.cluster.containerFailures, p.failure(p.lastFailure))
	case respondBlock:
		r.block(r.reason)
	case respondStop:
		r.roleCeiling = cib.RoleStopped
	case respondStandby:
		n.mode.Standby, n.mode.StandbyOnFail = true, true
	case respondFence:
		n.requireFencing(r.id + " failed there")
	default:
	}
	if p.isActive() && p.response != respondDemote {
		r.requireRecovery()
	}
	if r.failed && r.IsConnection() {
		r.connectedNode.liveness.AwaitsConnection = false
	}
}

// reconnect recovers a connection that was lost. Its node is fenced first, unless that has been done.
func (p *replay) reconnect() {
	connection, remote := p.resource, p.resource.connectedNode
	connection.requireRecovery()
	if p.cluster.options.Fencing && !remote.fencedEarlier {
		remote.requireFencing("its connection was lost")
	}
	if connection.reconnectInterval > 0 {
		connection.roleCeiling = cib.RoleStopped
	}
}

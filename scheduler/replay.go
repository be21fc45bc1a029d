package scheduler

import (
	"fmt"
	"slices"

	"systole/cib"
)

// replay follows the operations of one resource on one node.
type replay struct {
	*cluster
	r    *resource
	rec  *record
	node *node
	// role is RoleUnknown until an operation says otherwise.
	role cib.Role
	// response answers the gravest failure that nothing has since made good.
	response response
	// failure is the operation that last failed.
	failure *cib.Operation
	// mayBePromoted is true from a failed demotion until an operation sets the role.
	mayBePromoted bool
}

func (c *cluster) replay(r *resource, rec *record) {
	p := &replay{cluster: c, r: r, rec: rec, node: rec.node}
	for _, op := range rec.operations {
		p.apply(op)
	}
	if p.role == cib.RoleStarted && r.promotable {
		p.role = cib.RoleUnpromoted
	}
	rec.role = p.role
	rec.stale = slices.DeleteFunc(rec.stale, func(op *cib.Operation) bool { return !slices.Contains(rec.current(), op) })
	if p.role != cib.RoleUnknown {
		r.markKnown(p.node)
	}
	// A migration that has yet to clean up its source may have left something there.
	if p.isActive() || p.node.kind == Controller && slices.Contains(r.dangling, p.node) {
		p.checkNode()
	}
	if p.node.unclean {
		// Fencing the node settles whatever went wrong on it.
		p.response = respondIgnore
	}
	p.respond()
	if p.isActive() {
		r.failed = r.failed || p.response != respondIgnore
		r.mayBePromoted = r.mayBePromoted || p.mayBePromoted
		c.markActive(r, p.node)
	}
	r.role = max(r.role, p.role)
	if r.roleLimit != cib.RoleUnknown && (r.next == cib.RoleUnknown || r.roleLimit < r.next) {
		r.next = r.roleLimit
	}
}

func (p *replay) isActive() bool { return p.role > cib.RoleStopped }

func (p *replay) activate() { p.role = max(p.role, cib.RoleStarted) }

func (p *replay) apply(op *cib.Operation) {
	if op.Outcome == cib.OutcomeCancelled || op.Task == cib.TaskNotify {
		return
	}
	verdict := p.judge(op)
	if p.expired(op, verdict) {
		if op.Interval > 0 {
			p.rec.stale = append(p.rec.stale, op)
		}
		return
	}
	switch verdict {
	case underWay:
		p.applyPending(op)
	case succeeded:
		p.applySuccess(op)
	case unavailable:
		p.role = cib.RoleStopped
		p.rec.failures = append(p.rec.failures, op)
		p.forgive()
		p.ban(p.node, op)
	case failedSoftly, failedHere, failedEverywhere:
		p.applyFailure(op, verdict)
	}
}

// verdict is what an operation's result amounts to.
type verdict uint8

const (
	succeeded verdict = iota
	underWay
	// unavailable is a probe that cannot run here, so the resource is not running.
	unavailable
	// failedSoftly may work if tried again; the others will not.
	failedSoftly
	failedHere
	failedEverywhere
)

func (p *replay) judge(op *cib.Operation) verdict {
	code := op.Code
	if op.Task == cib.TaskMonitor {
		code = code.Plain() // Only a monitor can find a resource degraded.
	}
	answered := op.Outcome == cib.OutcomeDone || op.Outcome == cib.OutcomeError
	if op.IsProbe() && (op.Outcome == cib.OutcomeNotInstalled || answered && (code == cib.ExitNotInstalled || code == cib.ExitInvalidParameter)) {
		return unavailable
	}
	switch op.Outcome {
	case cib.OutcomePending:
		return underWay
	case cib.OutcomeDone, cib.OutcomeError:
		return p.judgeCode(op, code)
	case cib.OutcomeNotInstalled, cib.OutcomeErrorHard, cib.OutcomeNoDevice, cib.OutcomeNoSecrets:
		return failedHere
	case cib.OutcomeErrorFatal:
		return failedEverywhere
	default:
		return failedSoftly
	}
}

func (p *replay) judgeCode(op *cib.Operation, code cib.ExitCode) verdict {
	switch code {
	case cib.ExitOK, cib.ExitPromoted:
		if code == op.Expect || op.IsProbe() {
			return succeeded
		}
	case cib.ExitNotRunning:
		if code == op.Expect || op.IsProbe() || !p.r.managed {
			return succeeded
		}
	case cib.ExitNotConfigured:
		return failedEverywhere
	case cib.ExitUnimplemented:
		if op.Interval == 0 {
			return failedHere
		}
	case cib.ExitInvalidParameter, cib.ExitNoPermission, cib.ExitNotInstalled:
		return failedHere
	default:
	}
	return failedSoftly
}

func (p *replay) applyPending(op *cib.Operation) {
	switch op.Task {
	case cib.TaskStart:
		p.r.startPending = true
		p.activate()
	case cib.TaskPromote:
		p.role = cib.RolePromoted
	case cib.TaskMigrateTo:
		// The source may have got as far as the target before it was lost.
		if target := p.cluster.node(op.MigrateTarget); p.node.unclean && target != nil {
			p.r.dangling = append(p.r.dangling, target)
		}
	default:
	}
	if p.r.pending == nil && !op.IsProbe() {
		p.r.pending = op
	}
}

func (p *replay) applySuccess(op *cib.Operation) {
	code := op.Code.Plain()
	p.mayBePromoted = p.mayBePromoted && op.Task == cib.TaskMonitor && code != cib.ExitNotRunning
	switch {
	case code == cib.ExitNotRunning || op.Task == cib.TaskStop:
		p.role = cib.RoleStopped
		p.forgive()
	case op.Task == cib.TaskStart || op.Task == cib.TaskMigrateFrom:
		p.role = cib.RoleStarted
		p.forgive()
	case op.Task == cib.TaskPromote:
		p.role = cib.RolePromoted
		p.forgive()
	case op.Task == cib.TaskDemote:
		p.role = cib.RoleUnpromoted
		if p.response == respondDemote {
			p.forgive()
		}
	case op.Task == cib.TaskMigrateTo:
		p.applyMigration(op)
	default:
		if code == cib.ExitPromoted {
			p.role = cib.RolePromoted
		}
		p.activate()
		if f := p.failure; f != nil && f.Task == op.Task && f.Interval == op.Interval {
			p.forgive()
		}
	}
}

// forgive drops a failure that a later operation has made good. The responses
// that reach beyond one restart stand until the failure is cleared.
func (p *replay) forgive() {
	switch p.response {
	case respondStop, respondFence, respondBan, respondStandby:
	case respondResetRemote:
		if p.r.reconnect == 0 {
			p.response, p.r.next = respondIgnore, cib.RoleUnknown
		}
	default:
		if p.failure != nil {
			p.r.next = cib.RoleUnknown
		}
		p.response = respondIgnore
	}
}

func (p *replay) applyFailure(op *cib.Operation, verdict verdict) {
	r := p.r
	response := p.responseTo(r, op, p.node)
	p.rec.failures = append(p.rec.failures, op)
	switch {
	case op.Outcome == cib.OutcomeNotInstalled:
		p.response = max(p.response, respondBan)
		p.ban(p.node, op)
	case op.Outcome == cib.OutcomeNotConnected && p.node.connection != nil && p.node.connection.managed:
		p.node.connection.failed, p.node.connection.mustStop = true, true
	}
	if response.passesOver(op) {
		pretended := *op
		pretended.Code = op.Expect
		p.applySuccess(&pretended)
		if response == respondRestartContainer {
			p.restarts = append(p.restarts, suspect{r, p.rec, op})
		}
		return
	}
	p.failure, p.response = op, max(p.response, response)
	p.roleAfterFailure(op, response)
	switch {
	case verdict == failedHere && op.Task == cib.TaskStop && !p.canFence(p.node):
		r.block(describeFailure(op, p.node))
		fallthrough
	case verdict == failedHere:
		p.ban(p.node, op)
	case verdict == failedEverywhere:
		p.ban(nil, op)
	}
}

func (p *replay) roleAfterFailure(op *cib.Operation, response response) {
	r, code := p.r, op.Code.Plain()
	switch {
	case op.Task == cib.TaskStop:
		// A failed stop takes the place of a failed demotion in the history, but not in the fail counts.
		p.mayBePromoted = p.mayBePromoted || op.WasPromoted || r.demotionFailed(p.node)
		r.bans = append(r.bans, ban{p.node, Cause{CauseFailure, describeFailure(op, p.node)}})
	case op.Task == cib.TaskMigrateTo || op.Task == cib.TaskMigrateFrom:
		p.applyFailedMigration(op)
	case op.Task == cib.TaskDemote && response == respondBlock:
		p.role, r.next = cib.RolePromoted, cib.RoleStopped
	case op.Task == cib.TaskDemote:
		// Trying to demote it again would only fail again; a stop comes next.
		p.role, p.mayBePromoted = cib.RoleUnpromoted, code != cib.ExitNotRunning
	case op.Task == cib.TaskPromote || code == cib.ExitPromoted || code == cib.ExitFailedPromoted:
		p.role = cib.RolePromoted
	}
	p.activate()
	switch {
	case response == respondStop || response == respondResetRemote && r.reconnect > 0:
		r.next = cib.RoleStopped
		p.ban(nil, op)
	case op.Task == cib.TaskPromote:
		r.next = max(r.next, cib.RoleUnpromoted)
	}
}

// ban rules a node out, or all of them if n is nil. What is true of one
// anonymous instance is true of the others.
func (p *replay) ban(n *node, op *cib.Operation) {
	whole := p.r
	if whole.anonymous() {
		whole = whole.clone()
	}
	whole.bans = append(whole.bans, ban{n, Cause{CauseFailure, describeFailure(op, p.node)}})
}

func describeFailure(op *cib.Operation, n *node) string {
	result := op.Code.String()
	if op.Outcome != cib.OutcomeDone && op.Outcome != cib.OutcomeError {
		result = op.Outcome.String()
	}
	task := string(op.Task)
	if op.IsProbe() {
		task = "probe"
	}
	return fmt.Sprintf("its %s failed on %s (%s)", task, n.name, result)
}

// checkNode fences a node that is gone although a resource is active on it.
func (p *replay) checkNode() {
	n, r := p.node, p.r
	if n.online || n.maintenance || !r.managed || n.unclean {
		return
	}
	if n.kind == Guest {
		r.failed, r.mustStop = true, true
	} else if !p.options.Fencing {
		return
	}
	if n.kind == Remote && n.connection != nil && !n.connection.failed {
		// The connection may yet come back elsewhere; if it does, all is well.
		n.unseen = true
	}
	p.condemn(n, r.id+" may still be active there")
}

// respond carries out the response to a failure that still stands.
func (p *replay) respond() {
	r, n := p.r, p.node
	if p.response == respondIgnore {
		return
	}
	if p.failure != nil {
		r.because(describeFailure(p.failure, n))
	}
	switch p.response {
	case respondDemote:
		r.failed = true
	case respondFence:
		p.condemn(n, r.id+" failed there")
	case respondStandby:
		n.standby, n.standbyOnFail = true, true
	case respondBlock:
		r.block(r.reason)
	case respondStop:
		r.next = cib.RoleStopped
	case respondRestartContainer:
		r.failed, r.mustStop = true, true
		if r.container != nil {
			p.restarts = append(p.restarts, suspect{r, p.rec, p.failure})
		}
	case respondResetRemote:
		r.failed, r.mustStop = true, true
		if r.guest != nil && p.options.Fencing && !r.guest.wasFenced {
			p.condemn(r.guest, "its connection cannot be recovered")
		}
		if r.reconnect > 0 {
			r.next = cib.RoleStopped
		}
	default:
	}
	if p.isActive() && p.response != respondDemote {
		r.failed, r.mustStop = true, true
	}
	if r.failed && r.guest != nil {
		r.guest.unseen = false
	}
}

// recoverContainers restarts the containers of resources that failed in them.
func (c *cluster) recoverContainers() {
	for _, s := range c.restarts {
		r := s.r
		if s.op.Task == cib.TaskStop && (r.container.stoppedSince(s) || movedOn(s.rec.operations, s.op, true)) {
			continue // That stop has since been made good.
		}
		if n := s.rec.node; r.guest != nil && len(r.container.active) == 0 && !r.container.knownOn(n) {
			// Its history was cleared, but it ran where the guest was reached, and only its stop fences that.
			r.container.role = cib.RoleStarted
			c.markActive(r.container, n)
		} else if !n.isRemote() && r.replica == nil && !slices.Contains(r.container.dangling, n) {
			r.container.dangling = append(r.container.dangling, n)
		}
		r.failed, r.mustStop, r.container.restart = true, true, true
		r.container.because(r.id + " failed in it")
	}
}

// stoppedSince reports whether a container has stopped or started since a failure in it.
func (r *resource) stoppedSince(failure suspect) bool {
	for _, rec := range r.records {
		for _, op := range rec.operations {
			later := op.Changed >= failure.op.Changed
			if rec.node == failure.rec.node {
				later = op.Call > failure.op.Call
			} else if slices.Contains(r.active, failure.rec.node) && op.Changed == failure.op.Changed {
				continue
			}
			if later && op.AsExpected() && (op.Task == cib.TaskStop || op.Task == cib.TaskStart) {
				return true
			}
		}
	}
	return false
}

// operationsOn returns the history of the same resource on another node.
func (p *replay) operationsOn(n *node) []*cib.Operation {
	if n == nil || n.state == nil {
		return nil
	}
	i := slices.IndexFunc(n.state.Resources, func(h cib.History) bool { return h.ID == p.rec.history.ID })
	if i < 0 {
		return nil
	}
	return inOrder(n.state.Resources[i].Operations)
}

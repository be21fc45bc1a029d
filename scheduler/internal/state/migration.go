package state

import (
	"slices"

	"systole/cib"
)

// A migration has two halves: migrate_to on the source, and then migrate_from on
// the target. A stop on the source cleans up. Each node's history keeps only its
// own half, and only until the next operation there.

// Route is the way of a migration.
type Route struct{ Source, Target *Node }

// UnfinishedMigration returns the migration of which only migrate_to has run, if there is one.
func (c *condition) UnfinishedMigration() (Route, bool) {
	if c.unfinishedMigration == nil {
		return Route{}, false
	}
	return *c.unfinishedMigration, true
}

// MigrationFailed reports whether a migration broke off, so that only a restart is safe.
func (c *condition) MigrationFailed() bool { return c.migrationFailed }

// Leftovers lists the nodes that need a stop although the resource does not
// count as active there, such as the source of a migration that has arrived.
func (c *condition) Leftovers() []*Node { return c.leftovers }

func (c *condition) addLeftover(n *Node) {
	if !slices.Contains(c.leftovers, n) {
		c.leftovers = append(c.leftovers, n)
	}
}

// farEnd is what the history of a migration's other node says about that migration.
type farEnd struct {
	// node is nil if the cluster no longer has it.
	node *Node
	// hasHistory is false if the node has no record of the resource at all.
	hasHistory bool
	// half is the node's own half of the migration, or nil.
	half *cib.Operation
	// superseded is true if a later operation on that node has settled whether the resource is active there.
	superseded bool
}

// farEndOf looks one half of a migration up in the history of the node that runs the other half.
func (p *replay) farEndOf(op *cib.Operation) farEnd {
	end, task := farEnd{node: p.cluster.Node(op.MigrateTarget)}, cib.TaskMigrateFrom
	if op.Task == cib.TaskMigrateFrom {
		end.node, task = p.cluster.Node(op.MigrateSource), cib.TaskMigrateTo
	}
	operations := end.node.operationsOf(p.record.history.ID)
	end.hasHistory = len(operations) > 0
	for _, other := range slices.Backward(operations) {
		if other.Task == task && other.MigrateSource == op.MigrateSource && other.MigrateTarget == op.MigrateTarget {
			end.half, end.superseded = other, superseded(operations, other, true)
			return end
		}
	}
	// A probe that finds the resource running on the target says no more than the migrate_to did.
	end.superseded = superseded(slices.DeleteFunc(operations, (*cib.Operation).FoundHealthy), op, false)
	return end
}

// mayHoldResource reports whether the resource can still be active at the far end, and be stopped there.
func (e farEnd) mayHoldResource() bool { return !e.superseded && e.node != nil && e.node.seemsOnline() }

// progress is how far a migration got after its migrate_to had succeeded.
type progress uint8

const (
	// migrationOver is a migration that later operations have made irrelevant.
	migrationOver progress = iota
	// migrationArrived has succeeded on the target, and awaits the stop on the source.
	migrationArrived
	// migrationUnknown has a target whose history was erased, and which a probe has to ask first.
	migrationUnknown
	// migrationInFlight awaits its migrate_from.
	migrationInFlight
	// migrationBroken has failed on the target, or has lost the target.
	migrationBroken
)

func (target farEnd) progress(sourceSuperseded, probes bool) progress {
	reported := target.half != nil && target.half.Outcome != cib.OutcomePending
	switch {
	case sourceSuperseded && (target.half != nil || target.superseded):
		return migrationOver
	case reported && target.half.Outcome == cib.OutcomeDone && target.half.Code == cib.ExitOK:
		return migrationArrived
	case !target.hasHistory && target.mayHoldResource() && probes:
		return migrationUnknown
	case !reported && target.mayHoldResource():
		return migrationInFlight
	}
	return migrationBroken
}

// applyMigration reads a migrate_to that succeeded.
func (p *replay) applyMigration(op *cib.Operation) {
	r, target := p.resource, p.farEndOf(op)
	sourceSuperseded := p.record.supersedes(op)
	stage := target.progress(sourceSuperseded, p.cluster.options.Probes)
	if stage == migrationOver {
		return
	}
	if stage == migrationArrived {
		p.role = cib.RoleStopped
		r.addLeftover(p.node)
		return
	}
	p.role = cib.RoleStarted
	if stage == migrationUnknown {
		return
	}
	if target.mayHoldResource() {
		r.markActive(target.node)
	}
	switch {
	case sourceSuperseded: // The source's later operations say what is to be done.
	case stage == migrationBroken:
		r.requireRecovery()
		r.migrationFailed = true
		r.because("its migration did not finish")
	case p.node.liveness.Online:
		r.unfinishedMigration = &Route{p.node, target.node}
	}
}

// applyFailedMigration reads a half of a migration that failed: the resource may be active at either end.
func (p *replay) applyFailedMigration(op *cib.Operation) {
	r, other := p.resource, p.farEndOf(op)
	p.role = cib.RoleStarted
	if other.hasHistory && other.mayHoldResource() {
		r.markActive(other.node)
	}
	otherIsClear := !other.hasHistory || other.superseded
	if otherIsClear && op.Task == cib.TaskMigrateTo && !p.record.supersedes(op) {
		r.addLeftover(p.node)
	}
}

// applyPendingMigration reads a migrate_to that has no result. If the source was
// lost meanwhile, the resource may have got as far as the target.
func (p *replay) applyPendingMigration(op *cib.Operation) {
	if target := p.cluster.Node(op.MigrateTarget); p.node.liveness.Unclean && target != nil {
		p.resource.addLeftover(target)
	}
}

// seemsOnline is like Online, for use while the histories are read. Whether a remote node is online follows
// from the history of its connection, which may not have been read yet, so the node's own status is used.
func (n *Node) seemsOnline() bool {
	if n.liveness.Online || n.kind == Controller || n.status == nil {
		return n.liveness.Online
	}
	return n.status.InCluster && !n.fencedEarlier && !n.liveness.Unclean
}

// operationsOf returns a node's history of a resource, in order. n may be nil.
func (n *Node) operationsOf(historyID string) []*cib.Operation {
	if n == nil || n.status == nil {
		return nil
	}
	i := slices.IndexFunc(n.status.Resources, func(h cib.History) bool { return h.ID == historyID })
	if i < 0 {
		return nil
	}
	return n.status.Resources[i].InOrder()
}

// tellsWhetherActive reports whether an operation settles if a resource is active on its node.
func tellsWhetherActive(op *cib.Operation) bool {
	switch op.Task {
	case cib.TaskStart, cib.TaskStop, cib.TaskMigrateTo, cib.TaskMigrateFrom:
		return true
	default:
		return op.IsProbe() && op.Outcome == cib.OutcomeDone
	}
}

// superseded reports whether one of the operations ran after since, and settles whether the
// resource is active. sameNode says whether since ran on the same node as the operations.
func superseded(operations []*cib.Operation, since *cib.Operation, sameNode bool) bool {
	return slices.ContainsFunc(operations, func(op *cib.Operation) bool {
		return tellsWhetherActive(op) && op.RanAfter(since, sameNode)
	})
}

// supersedes reports whether a later operation in the record than op settles whether the resource is active.
func (rec *Record) supersedes(op *cib.Operation) bool { return superseded(rec.operations, op, true) }

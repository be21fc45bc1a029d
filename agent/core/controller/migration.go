package controller

import (
	"maps"
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
)

// A live migration brings a resource to its target before the target has run any action. Until then only the source's
// history records it, and that is lost if the source is. So for a resource that can migrate, a history that says
// "stopped" is no proof. The resource is probed again before it is started, and before a node departs.

// place is a resource on a node.
type place struct{ node, resource string }

// allowsMigration reports whether any resource could have allow-migrate set. In
// most clusters none has, and the checks in this file are skipped.
func allowsMigration(config *cib.Config) bool {
	return setsAllowMigrate(config.ResourceDefaults) || slices.ContainsFunc(config.Resources, treeAllowsMigration)
}

func treeAllowsMigration(r *cib.Resource) bool {
	return setsAllowMigrate(r.Meta) || slices.ContainsFunc(r.Children, treeAllowsMigration)
}

func setsAllowMigrate(blocks cib.Blocks) bool {
	return slices.ContainsFunc(blocks, func(block cib.Block) bool { return cib.BoolOr(block.Pairs.Get("allow-migrate"), false) })
}

// migratable reports whether a resource can arrive on a node without an action there. That includes an unmanaged
// resource, whose migration may have begun earlier. It does not include a remote node's connection.
func (t *transition) migratable(id string) bool {
	r := t.inspect().Resource(id)
	return r != nil && cib.BoolOr(r.Meta.Get("allow-migrate"), false) && !r.Agent.IsConnection()
}

// holdsItself reports whether a history says that the resource may be active on its own node,
// and has not been handed to another.
func holdsItself(history cib.History) bool {
	return history.MayBeActive() && history.Latest().Task != cib.TaskMigrateTo
}

func (f *flight) migratesTo(target *node) bool {
	return f.Action.Task == cib.TaskMigrateTo && f.Action.Meta.Get("migrate_target") == target.name
}

// isArriving reports whether a migration of a resource to a node is in flight.
func (c *Controller) isArriving(target *node, id string) bool {
	brings := func(f *flight) bool { return f.Action.Resource == id && f.migratesTo(target) }
	return slices.ContainsFunc(c.nodes, func(source *node) bool { return slices.ContainsFunc(source.flights, brings) })
}

// silentMigrations returns the migrations that a node without a session may still be carrying out.
func (n *node) silentMigrations() (migrations []*flight) {
	if n.attached {
		return nil
	}
	for _, f := range n.flights {
		if f.Action.Task == cib.TaskMigrateTo {
			migrations = append(migrations, f)
		}
	}
	return migrations
}

// migrationsByNode counts the migrations in flight that each node is the source or the target of.
func (c *Controller) migrationsByNode() map[string]int {
	migrations := map[string]int{}
	for _, n := range c.nodes {
		for _, f := range n.flights {
			if f.Action.Task.IsMigration() {
				migrations[f.Action.Meta.Get("migrate_source")]++
				migrations[f.Action.Meta.Get("migrate_target")]++
			}
		}
	}
	return migrations
}

// uncheckedForMigration returns a node that must be checked for a stray resource before a step
// may begin, or nil. It sends the probes that are needed.
func (c *Controller) uncheckedForMigration(s *step) *node {
	if !c.current.allowsMigration {
		return nil
	}
	if n := c.nodeLetGoBy(s); n != nil {
		if c.checkBeforeDeparture(s.transition, n) {
			return nil
		}
		return n
	}
	if s.Kind != cib.ActionRun || s.Task != cib.TaskStart || !s.transition.migratable(s.Resource) {
		return nil
	}
	var unchecked *node
	for _, n := range c.nodes {
		cannotBeAskedYet := !n.attached && s.precedesConnectionTo(n)
		if n != s.node && !cannotBeAskedYet && !c.checkAbsence(s.transition, n, s.Resource) {
			unchecked = n
		}
	}
	return unchecked
}

// nodeLetGoBy returns the node that departs in a step, or the remote whose connection the step stops, or nil.
func (c *Controller) nodeLetGoBy(s *step) *node {
	if s.Kind == cib.ActionDepart {
		return s.node
	}
	remote := c.byName[s.Resource]
	if s.Kind != cib.ActionRun || s.Task != cib.TaskStop || remote == nil {
		return nil
	}
	if remote.ready() && remote.host == s.node {
		return remote
	}
	return nil
}

// precedesConnectionTo reports whether an action on a remote's connection waits for the step.
func (s *step) precedesConnectionTo(remote *node) bool {
	before := map[*step]bool{}
	for i := range s.transition.steps {
		if other := &s.transition.steps[i]; other.Agent.IsConnection() && other.Resource == remote.name {
			other.ancestors(before, func(*step) {})
		}
	}
	return before[s]
}

// checkBeforeDeparture reports whether no migration is on its way to a node, and the node has been found
// to hold none of the migratable resources that are active nowhere else.
func (c *Controller) checkBeforeDeparture(t *transition, n *node) (checked bool) {
	arriving := func(f *flight) bool { return f.migratesTo(n) }
	if slices.ContainsFunc(c.nodes, func(source *node) bool { return slices.ContainsFunc(source.flights, arriving) }) {
		return false
	}
	checked = true
	for _, id := range slices.Sorted(maps.Keys(n.records)) {
		runsOn := func(other *node) bool { return other.presence == online && holdsItself(other.records[id].History) }
		if t.migratable(id) && !slices.ContainsFunc(c.nodes, runsOn) && !c.checkAbsence(t, n, id) {
			checked = false
		}
	}
	return checked
}

// checkAbsence probes a node on which a resource is recorded as stopped, unless the node has just been
// asked, and reports whether that check is over. A probe that finds the resource invalidates the plan.
func (c *Controller) checkAbsence(t *transition, n *node, id string) (checked bool) {
	if record, known := n.records[id]; !known || record.History.MayBeActive() {
		return true
	}
	if n.presence != online {
		// A plan may place resources on a remote node that is being fenced, but
		// the node cannot be probed until the attempt is over.
		return !n.remote || n.member.Standing != ledger.Condemned || c.isGuest(n)
	}
	at := place{n.name, id}
	if c.checked[at] == nil && n.ready() {
		c.probe(t, n, id, "a migration may have left it there").recheck = true
	}
	return c.checked[at] != nil && !slices.Contains(n.flights, c.checked[at])
}

// noteCheck remembers an order whose success proves that a resource is absent from its node.
func (c *Controller) noteCheck(f *flight) {
	stops := f.Action.Kind == cib.ActionRun && f.Action.Task == cib.TaskStop
	if (f.Action.IsProbe() || stops) && c.current.allowsMigration {
		c.checked[place{f.node.name, f.Action.Resource}] = f
	}
}

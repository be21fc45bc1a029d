package controller

import (
	"bytes"
	"maps"
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
)

// A live migration brings a resource to its target before the target has run
// anything. Until then only the source's history tells of it, and that ends with
// the source. So "stopped" proves nothing of a resource that can migrate: it is
// looked for again before it is started afresh, and before a node departs.

type whereabouts struct{ node, resource string }

// migratable reports whether a resource can arrive on a node unasked, as an unmanaged one
// still may by a migration that was under way. A connection cannot.
func (t *transition) migratable(id string) bool {
	r := t.inspect().Resource(id)
	return r != nil && cib.BoolOr(r.Meta.Get("allow-migrate"), false) && !r.Agent.IsConnection()
}

// accountedFor reports whether a step may go ahead, as far as migrations go.
func (c *Controller) accountedFor(s *step) bool {
	if s.Kind != cib.ActionRun || !c.migrates() {
		return true
	}
	if remote := c.byName[s.Resource]; s.Task == cib.TaskStop && remote != nil && remote.ready() && remote.host == c.node(s.Node) {
		return c.harboursNothing(s.transition, remote)
	}
	if s.Task != cib.TaskStart || !s.transition.migratable(s.Resource) {
		return true
	}
	absent := true
	for _, n := range c.nodes {
		absent = (n.name == s.Node || !n.attached && s.connects(n) || c.absent(s.transition, n, s.Resource)) && absent
	}
	return absent
}

// connects reports whether a remote's connection waits for the step.
func (s *step) connects(remote *node) bool {
	before := map[*step]bool{}
	for i := range s.transition.steps {
		if other := &s.transition.steps[i]; other.Agent.IsConnection() && other.Resource == remote.name {
			other.ancestors(before, func(*step) {})
		}
	}
	return before[s]
}

// harboursNothing reports whether a node that is about to depart has been found
// to hold none of the migratable resources that are active nowhere else, and
// none is on its way there.
func (c *Controller) harboursNothing(t *transition, n *node) bool {
	if !c.migrates() {
		return true
	}
	arriving := func(f *flight) bool {
		return f.Action.Task == cib.TaskMigrateTo && f.Action.Meta.Get("migrate_target") == n.name
	}
	if slices.ContainsFunc(c.nodes, func(source *node) bool { return slices.ContainsFunc(source.flights, arriving) }) {
		return false
	}
	absent := true
	for _, id := range slices.Sorted(maps.Keys(n.records)) {
		runs := func(other *node) bool {
			record := other.records[id]
			return other.presence == online && MayBeActive(record) && latest(record.History).Task != cib.TaskMigrateTo
		}
		absent = (!t.migratable(id) || slices.ContainsFunc(c.nodes, runs) || c.absent(t, n, id)) && absent
	}
	return absent
}

// absent probes a node that has a resource down as stopped, unless it has just
// been asked, and reports whether that is over. A probe that finds anything ends the plan.
func (c *Controller) absent(t *transition, n *node, id string) bool {
	if record, known := n.records[id]; !known || MayBeActive(record) {
		return true
	}
	if n.presence != online {
		// A plan may count on a condemned remote again, but it cannot be asked until the attempt is over.
		return !n.remote || n.member.Standing != ledger.Condemned || c.isGuest(n)
	}
	place := whereabouts{n.name, id}
	if c.checked[place] == nil && n.ready() {
		c.probe(t, n, id, "a migration may have left it there").recheck = true
	}
	return c.checked[place] != nil && !slices.Contains(n.flights, c.checked[place])
}

// migrates reports whether the configuration mentions migration at all, which
// spares most clusters the rest.
func (c *Controller) migrates() bool {
	if revision := c.world.Ledger.Config(); revision.Number != c.searched {
		c.searched, c.mentionsMigration = revision.Number, bytes.Contains(revision.Config, []byte("allow-migrate"))
	}
	return c.mentionsMigration
}

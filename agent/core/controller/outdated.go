package controller

import "systole/cib"

// dropOutdatedCopies forgets that a resource ran on nodes that have not
// answered, once a node that has says that it runs there. The ledger's copy then
// dates from before a move, and a plan would restart the resource as active twice.
func (c *Controller) dropOutdatedCopies(live cib.Record) {
	id := live.History.ID
	if !plainlyRunning(live) || c.hasInstances(id) {
		return
	}
	for _, n := range c.nodes {
		if copied := n.records[id]; !n.answered && MayBeActive(copied) && !migrating(latest(copied.History)) {
			c.setRecord(n, cib.Record{History: cib.History{ID: id, Agent: copied.History.Agent}})
		}
	}
}

func plainlyRunning(record cib.Record) bool {
	op := latest(record.History)
	return MayBeActive(record) && op.Outcome == cib.OutcomeDone && op.Code == cib.ExitOK && op.Task != cib.TaskMigrateTo
}

func migrating(op *cib.Operation) bool {
	return op.Task == cib.TaskMigrateTo || op.Task == cib.TaskMigrateFrom
}

// hasInstances reports whether several nodes may run a resource under one name.
func (c *Controller) hasInstances(id string) bool {
	for r := c.world.Config.Resource(id); r != nil; r = r.Parent {
		if r.Kind == cib.KindClone || r.Kind == cib.KindBundle {
			return true
		}
	}
	return false
}

package steps

import (
	"systole/cib"
	"systole/scheduler/internal/state"
)

// mayMigrate reports whether an active primitive can move to its target without stopping.
func (l *List) mayMigrate(r *state.Resource) bool {
	source, target := r.CurrentNode(), l.placement.Target(r)
	if !r.AllowsMigration() || !r.Managed() || target == nil {
		return false
	}
	reachable := !l.Liveness(source).Unclean && !l.Liveness(target).Unclean && !l.losesConnection(source)
	return reachable && runsUndisturbed(r) && !l.mustRestart(r)
}

// runsUndisturbed reports whether a primitive is started, with nothing failed, pending or left over.
func runsUndisturbed(r *state.Resource) bool {
	failed := r.Failed() || r.MigrationFailed()
	return r.Role() == cib.RoleStarted && !failed && !r.StartPending() && len(r.Leftovers()) == 0
}

// resumesMigration reports whether a migration that is half done leads to the primitive's target, and can go on.
func (l *List) resumesMigration(r *state.Resource) bool {
	route, unfinished := r.UnfinishedMigration()
	return unfinished && route.Target == l.placement.Target(r) && len(r.ActiveNodes()) == 2 && l.mayMigrate(r)
}

// listMigration lists the halves of a migration that are still to run. The primitive's
// stop then only cleans up the source, and its start only marks the arrival.
func (l *List) listMigration(c course) {
	r := c.Resource
	_, unfinished := r.UnfinishedMigration()
	begins := c.moves && !c.duplicated && !unfinished && l.mayMigrate(r)
	if !begins && !c.resumesMigration {
		return
	}
	source, target := r.CurrentNode(), l.placement.Target(r)
	route := state.NonEmpty("migrate_source", source.Name(), "migrate_target", target.Name())
	l.add(l.Call(MigrateFrom, cib.TaskMigrateFrom, r, target, true)).Meta = route
	if !begins {
		return
	}
	if !r.IsConnection() {
		// Should the source be lost meanwhile, its history tells where else to look.
		route = route.Fill(state.NonEmpty("record_pending", "true"))
	}
	l.add(l.Call(MigrateTo, cib.TaskMigrateTo, r, source, true)).Meta = route
}

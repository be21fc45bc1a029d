package scheduler

import (
	"slices"
	"strings"
	"time"

	"systole/cib"
)

// difference is how an operation's parameters differ from those that it ran with.
type difference uint8

const (
	unchanged difference = iota
	// reloadable differences are all in parameters that the agent can take up while it runs.
	reloadable
	changed
)

// noteChanges finds the resources whose definitions have changed since they started.
func (c *cluster) noteChanges() {
	for r := range c.primitives() {
		for _, rec := range r.records {
			if rec.node.usable() {
				c.noteChange(r, rec)
			} else if r.migratable && c.status.Succession && c.needsRestart(r, rec) {
				// It leaves this node anyway, but a live migration would keep its old definition.
				// Pacemaker does migrate it, and so do plans for a status that Pacemaker wrote.
				r.restart = true
			}
		}
	}
	c.acquit(true)
}

// acquit clears the failures that a change of parameters may have cured. The
// parameters of a bundle's connection are known only once its container is placed.
func (c *cluster) acquit(placed bool) {
	for _, s := range c.suspects {
		r, n := s.r, s.rec.node
		if (!r.orphan || r.parent != nil) && placed == (r.guest != nil && r.replica != nil) && s.op.Digests.All != "" && c.compare(r, s.op, n, false) != unchanged {
			c.clearFailures(r, n, "its parameters have changed since it failed")
		}
	}
}

func (c *cluster) noteChange(r *resource, rec *record) {
	n := rec.node
	active := slices.Contains(r.active, n)
	switch {
	case r.orphan && rec.history.Agent == r.Agent:
		if !r.anonymous() && r.managed && !r.failed {
			c.housekeeping(cib.ActionForget, r, n, "it is no longer configured")
		}
		return
	case rec.history.Agent != r.Agent:
		r.restart = r.restart || active
		r.because("its agent has changed")
		c.reunfence(r, n)
		// A spare instance only holds the history of the first, where that is idle.
		if !r.failed && (!r.anonymous() || !r.orphan || !r.clone().children[0].any(hasFailed)) {
			c.housekeeping(cib.ActionForget, r, n, "its agent has changed")
		}
		return
	case !active:
		return
	}
	for _, op := range rec.current() {
		if !defines(op) || op.Interval > 0 && r.maintenance {
			continue
		}
		difference := changed
		if op.Interval == 0 || r.operation(op.Task, op.Interval) != nil {
			difference = c.compare(r, op, n, c.status.Blanked)
		}
		switch {
		case difference == unchanged:
			continue
		case op.Interval > 0:
			rec.stale = append(rec.stale, op)
		case difference == reloadable && !r.startPending:
			c.reunfence(r, n)
			if r.managed && !r.failed && !slices.Contains(r.reloadOn, n) {
				r.reloadOn = append(r.reloadOn, n)
			}
		default:
			c.reunfence(r, n)
			r.restart = true
			r.because("its parameters have changed")
		}
		if c.failures(r, n) > 0 {
			c.clearFailures(r, n, "its parameters have changed since it failed")
		}
	}
}

// needsRestart reports whether a resource runs with a definition that no reload can bring up to date.
func (c *cluster) needsRestart(r *resource, rec *record) bool {
	if rec.role <= cib.RoleStopped {
		return false
	}
	return rec.history.Agent != r.Agent || slices.ContainsFunc(rec.current(), func(op *cib.Operation) bool {
		return op.Interval == 0 && defines(op) && c.compare(r, op, rec.node, c.status.Blanked) == changed
	})
}

// defines reports whether a running resource still has the parameters of an operation.
func defines(op *cib.Operation) bool {
	switch op.Task {
	case cib.TaskStart, cib.TaskMigrateFrom, cib.TaskPromote:
		return true
	case cib.TaskDemote:
		// It has taken the start's place in the history, so nothing else would show a change.
		return op.AsExpected()
	default:
		return op.Interval > 0 || op.IsProbe() && op.Code != cib.ExitNotRunning
	}
}

// compare holds the digests of an operation against its present definition.
func (c *cluster) compare(r *resource, op *cib.Operation, n *node, blanked bool) difference {
	call := c.call(r.definition, op.Task, op.Interval, n)
	params := c.callParams(r, call, n)
	if call.digest == "" || !call.resolved {
		call.digest = cib.Digest(cib.Digested(params, op.Interval, call.meta))
	}
	digests := op.Digests
	restartHolds := digests.Restart == "" || digests.Restart == cib.Digest(among(params, digests.RestartNames, true))
	switch {
	case digests.All == call.digest && restartHolds:
		return unchanged
	case blanked && digests.Secure != "" && digests.Secure == c.secureDigest(r, op, n, cib.Digested(params, op.Interval, call.meta)):
		return unchanged
	case digests.Restart == "" || !restartHolds || call.hasOwnParams():
		// A reload is not given the parameters of a start, so it cannot put them in force.
		return changed
	case digests.All == c.reloadDigest(r, n):
		return unchanged
	}
	return reloadable
}

// reloadDigest is the digest that a reload leaves in the history, in place of the start's.
func (c *cluster) reloadDigest(r *resource, n *node) string {
	return cib.Digest(c.callParams(r, c.call(r.definition, cib.TaskReloadAgent, 0, n), n))
}

// secureDigest leaves out the secrets, which a shared copy of a CIB has blanked.
func (c *cluster) secureDigest(r *resource, op *cib.Operation, n *node, params cib.Pairs) string {
	if CompareNames(op.FeatureSet, "3.16.0") < 0 {
		if params = c.params(r.definition, n); r.isFenceDevice() {
			params = withoutFencerOptions(params)
		}
	}
	names := op.Digests.SecureNames
	if names == "" {
		names = " passwd password "
	}
	return cib.Digest(among(params, names, false))
}

// among keeps the parameters that are in a list of names, or those that are not.
func among(params cib.Pairs, names string, listed bool) cib.Pairs {
	list := strings.Fields(names)
	return slices.DeleteFunc(slices.Clone(params), func(p cib.Pair) bool { return slices.Contains(list, p.Name) != listed })
}

// operation returns the enabled <op> for a task and an interval, or nil.
func (d *definition) operation(task cib.Task, interval time.Duration) *cib.OperationConfig {
	for i := range d.Operations {
		if op := &d.Operations[i]; op.Enabled && op.Task == task && op.Interval == interval {
			return op
		}
	}
	return nil
}

// withoutFencerOptions drops the parameters of a fence device that its agent never sees.
func withoutFencerOptions(params cib.Pairs) cib.Pairs {
	return slices.DeleteFunc(slices.Clone(params), func(p cib.Pair) bool {
		return strings.HasPrefix(p.Name, "pcmk_") || p.Name == "provides" || p.Name == "stonith-timeout"
	})
}

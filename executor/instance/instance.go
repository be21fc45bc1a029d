// Package instance says what runs on a node, and so which agent and parameters each
// action must get. It has no I/O and no clock, so that a simulation can run the same rules.
package instance

import (
	"slices"
	"time"

	"systole/cib"
)

// Instance is the definition that a resource runs with on this node: the one that
// it was started or last reloaded with, or that a probe found it with. It outlasts
// changes to the configuration and cleanups of the history, and ends only when the
// resource is known to have stopped. A nil instance means that nothing is known to run.
//
// An instance is never changed, only replaced. It is written to the journal and
// sent nowhere, and a secret that is kept on the node appears in it as its placeholder.
type Instance struct {
	Agent cib.Agent
	// Params, OperationParams and Meta are those of the action that gave the definition.
	Params, OperationParams, Meta cib.Pairs
	// SecretParams is as in [cib.Action].
	SecretParams               []string
	StopTimeout, DemoteTimeout time.Duration
	// Confirmed is true once the agent has said that the instance runs. Until then
	// it only stands for what a failed start or probe may have left.
	Confirmed bool
	// Awaited is true from the announcement of a live migration to this node until its end.
	Awaited bool
	// Promoted is true while it may be promoted. The history forgets that in a cleanup.
	Promoted bool
}

// lastingMeta names the meta attributes that describe a resource rather than one of
// its actions. Agents read them to learn that they are part of a clone or a bundle.
var lastingMeta = []string{
	"clone", "clone_max", "clone_node_max", "globally_unique", "notify", "promoted_max", "promoted_node_max",
	"master_max", "master_node_max", "container", "container_attribute_target", "physical_host", "remote_node",
}

func definedBy(a *cib.Action, confirmed bool) *Instance {
	meta := slices.DeleteFunc(slices.Clone(a.Meta), func(p cib.Pair) bool { return !slices.Contains(lastingMeta, p.Name) })
	return &Instance{
		Agent: a.Agent, Params: a.Params, OperationParams: a.OperationParams, Meta: meta, SecretParams: a.SecretParams,
		StopTimeout: a.StopTimeout, DemoteTimeout: a.DemoteTimeout, Confirmed: confirmed,
	}
}

// IsConfirmed reports whether there is an instance, and its agent has said that it runs.
func (i *Instance) IsConfirmed() bool { return i != nil && i.Confirmed }

// OutdatedBy reports whether an action defines the resource otherwise than it runs.
// Parameters that are set on an operation differ from one action to the next, and do not count.
func (i *Instance) OutdatedBy(a *cib.Action) bool {
	if i == nil {
		return false
	}
	within := func(some, others cib.Pairs) bool {
		return !slices.ContainsFunc(some, func(p cib.Pair) bool {
			_, ofInstance := i.OperationParams.Lookup(p.Name)
			_, ofAction := a.OperationParams.Lookup(p.Name)
			return !ofInstance && !ofAction && !slices.Contains(others, p)
		})
	}
	sameParams := slices.Equal(i.Params, a.Params) || within(i.Params, a.Params) && within(a.Params, i.Params)
	return a.Removed || a.Agent != i.Agent || !sameParams
}

// redefines reports whether a task gives a resource the definition in its action.
// Every other task is about the instance that already runs.
func redefines(task cib.Task) bool {
	return task == cib.TaskStart || task.IsReload()
}

// Address returns an action as the running instance's agent must get it.
func (i *Instance) Address(a *cib.Action) *cib.Action {
	if i == nil || redefines(a.Task) || a.Task != cib.TaskStop && !i.OutdatedBy(a) {
		return a
	}
	told := *a
	told.Agent, told.Params = i.Agent, a.OperationParams.Fill(i.Params)
	told.SecretParams = slices.Concat(a.SecretParams, i.SecretParams)
	if !a.Removed && a.Agent == i.Agent {
		return &told
	}
	// The configuration no longer says how long this agent needs, nor what it is part of.
	switch a.Task {
	case cib.TaskStop:
		told.Timeout = max(a.Timeout, i.StopTimeout)
	case cib.TaskDemote:
		told.Timeout = max(a.Timeout, i.DemoteTimeout)
	}
	told.Meta = slices.DeleteFunc(slices.Clone(a.Meta), func(p cib.Pair) bool { return p.Name == "timeout" }).Fill(i.Meta)
	return &told
}

// StopBefore returns the stop that clears the instance away for a start with another definition.
func (i *Instance) StopBefore(start *cib.Action) *cib.Action {
	return i.Address(&cib.Action{Kind: cib.ActionRun, Task: cib.TaskStop, Resource: start.Resource, Node: start.Node, Removed: true})
}

// RecallAfter is how long an instance may go without a history before its node probes it unasked.
const RecallAfter = 2 * time.Second

// Probe returns an action that asks whether the instance still runs.
func (i *Instance) Probe(resource, node string) *cib.Action {
	return &cib.Action{
		Kind: cib.ActionRun, Task: cib.TaskMonitor, Resource: resource, Node: node, Expect: cib.ExitNotRunning,
		Agent: i.Agent, Params: i.Params, OperationParams: i.OperationParams, Meta: i.Meta, Timeout: i.StopTimeout,
		SecretParams: i.SecretParams,
	}
}

// AfterOrder returns what runs after an order that runs no agent.
func (i *Instance) AfterOrder(a *cib.Action) *Instance {
	switch {
	case a.Kind == cib.ActionForget && a.Removed:
		return nil // An admin has told the cluster to let go of it.
	case a.IsArrival() && !i.IsConfirmed():
		awaited := definedBy(a, false)
		awaited.Awaited = true
		return awaited
	default:
		return i
	}
}

// After returns what runs once an agent has answered an action, as it was told it.
func (i *Instance) After(told *cib.Action, result *cib.Operation) *Instance {
	before := cib.Stopped
	if i != nil && i.Promoted {
		before = cib.Promoted
	}
	presence := result.Leaves(before)
	running := result.AnswersRunning()
	next := i
	switch {
	case told.Agent.Class == "stonith":
		return nil // A fence device holds nothing on the node that monitors it.
	case told.Task == cib.TaskNotify, result.Outcome == cib.OutcomeNotInstalled && !result.IsProbe():
		return i
	case presence < cib.Active && told.Task == cib.TaskMonitor && i != nil && i.Awaited:
		return i // It may not have arrived yet.
	case presence < cib.Active:
		return nil
	case told.Task.IsReload() && !running:
	case redefines(told.Task), told.Task == cib.TaskMigrateFrom:
		next = definedBy(told, running)
	case told.Task == cib.TaskMonitor && running && i.OutdatedBy(told):
		next = definedBy(told, true)
	case i == nil && told.Task == cib.TaskMonitor && told.Expect == cib.ExitNotRunning:
		next = definedBy(told, running)
	}
	return next.noting(told, running && told.Task == cib.TaskMonitor, presence == cib.Promoted)
}

// noting brings up to date what may change while the definition stays. It returns
// the instance itself if nothing has, so that a monitor's repeats cost no write.
func (i *Instance) noting(told *cib.Action, seenRunning, promoted bool) *Instance {
	if i == nil {
		return nil
	}
	confirmed := i.Confirmed || seenRunning
	stop, demote := max(i.StopTimeout, told.StopTimeout), max(i.DemoteTimeout, told.DemoteTimeout)
	if confirmed == i.Confirmed && promoted == i.Promoted && stop == i.StopTimeout && demote == i.DemoteTimeout {
		return i
	}
	next := *i
	next.Confirmed, next.Promoted, next.StopTimeout, next.DemoteTimeout = confirmed, promoted, stop, demote
	return &next
}

// Infer works out what runs from a note that does not say, as those of
// the first release do not. The history has the digest of the parameters, and
// candidates are actions that may have them, or have one more of their operation's.
func Infer(history cib.History, candidates []cib.Action) *Instance {
	last := history.Slot(cib.LastSlot(history.ID))
	if last == nil || !history.MayBeActive() || last.Outcome == cib.OutcomeNotInstalled || history.Agent.Class == "stonith" {
		return nil
	}
	for _, a := range append(slices.Clip(candidates), cib.Action{}) {
		for left := len(a.Params); left >= 0; left-- {
			params := slices.Delete(slices.Clone(a.Params), left, min(left+1, len(a.Params)))
			if cib.Digest(cib.Digested(params, 0, nil)) == last.Digests.All {
				a.Agent, a.Params, a.OperationParams = history.Agent, params, nil
				return definedBy(&a, last.AnswersRunning()).noting(&a, false, history.Presence() == cib.Promoted)
			}
		}
	}
	return nil
}

// Digest returns the digest to record of an action that was ordered as asked, and run as told.
func Digest(asked, told *cib.Action) string {
	switch {
	case asked.Interval > 0:
		// This digest only tells the scheduler which monitor is scheduled.
		return cib.Digest(cib.Digested(asked.Params, asked.Interval, asked.Meta))
	case told.Agent != asked.Agent:
		// A history names one agent, so only its digest can tell that another one runs.
		return cib.Digest(cib.Pairs{{Name: "CRM_agent", Value: told.Agent.String()}}.Fill(told.Params))
	default:
		return cib.Digest(cib.Digested(told.Params, 0, nil))
	}
}

// RecordedAs returns the action under which a result goes into the history. A
// monitor names the configured agent: the scheduler erases the history of any other,
// and would do so after every probe of an unmanaged resource.
func RecordedAs(asked, told *cib.Action) *cib.Action {
	if asked.Task == cib.TaskMonitor || told.Task != asked.Task {
		return asked
	}
	return told
}

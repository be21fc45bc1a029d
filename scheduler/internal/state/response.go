package state

import (
	"strings"

	"systole/cib"
)

// response is what is done about a failed operation.
type response uint8

// The responses, from the weakest to the strongest.
const (
	respondIgnore response = iota
	respondDemote
	respondRestart
	// respondReconnect fences a remote node, and then makes its connection again.
	respondReconnect
	respondRestartContainer
	respondBan
	respondBlock
	respondStop
	respondStandby
	respondFence
)

// responseNamed holds the values of on-fail.
var responseNamed = map[string]response{
	"ignore": respondIgnore, "nothing": respondIgnore, "demote": respondDemote, "restart": respondRestart,
	"restart-container": respondRestartContainer, "migrate": respondBan, "block": respondBlock, "stop": respondStop,
	"standby": respondStandby, "fence": respondFence,
}

// countsAsSuccess reports whether a failure is treated as a success. That is so under on-fail=ignore,
// and for a failed stop whose container is restarted, since that stops the resource too.
func (a response) countsAsSuccess(op *cib.Operation) bool {
	return a == respondIgnore || a == respondRestartContainer && op.Task == cib.TaskStop
}

// outlastsRecovery reports whether a response stands until the failure is
// cleared, even if the resource has been stopped or started since.
func (a response) outlastsRecovery(r *Resource) bool {
	switch a {
	case respondBan, respondStop, respondStandby, respondFence:
		return true
	default:
		return a == respondReconnect && r.reconnectInterval > 0
	}
}

// responseTo gives the response to a failed operation: its on-fail if that can be obeyed, or else the default.
func (c *Cluster) responseTo(r *Resource, op *cib.Operation, n *Node) response {
	configured, known := responseNamed[strings.ToLower(r.onFail(c.Call(r, op.Task, op.Interval, n)))]
	switch {
	case !known, configured == respondRestartContainer && r.container == nil:
		return c.responseWithoutOnFail(r, op)
	case configured == respondFence && !c.options.Fencing:
		return respondStop
	}
	return configured
}

// defaultResponses holds the responses to the failures of one kind of resource that has no on-fail.
type defaultResponses struct{ startOrProbe, stop, other response }

// The rows of the table under "Results" in docs/scheduler-rules.md. If the start or
// the probe of a connection fails, nothing was running behind it, so no node is fenced.
var (
	defaultsOfOrdinary            = defaultResponses{respondRestart, respondFence, respondRestart}
	defaultsInContainer           = defaultResponses{respondRestartContainer, respondRestartContainer, respondRestartContainer}
	defaultsOfConnection          = defaultResponses{respondRestart, respondReconnect, respondReconnect}
	defaultsOfUnmanagedConnection = defaultResponses{respondRestart, respondStop, respondStop}
)

func (r *Resource) defaultResponses() defaultResponses {
	switch {
	case !r.IsConnection() && r.container == nil:
		return defaultsOfOrdinary
	case r.container != nil:
		return defaultsInContainer
	case r.managed:
		return defaultsOfConnection
	}
	return defaultsOfUnmanagedConnection
}

// to picks the response to a failed operation.
func (row defaultResponses) to(op *cib.Operation) response {
	switch {
	case op.Task == cib.TaskStart || op.IsProbe():
		return row.startOrProbe
	case op.Task == cib.TaskStop:
		return row.stop
	}
	return row.other
}

// responseWithoutOnFail gives the response to a failed operation that has no usable on-fail.
func (c *Cluster) responseWithoutOnFail(r *Resource, op *cib.Operation) response {
	answer := r.defaultResponses().to(op)
	if answer == respondFence && (!c.options.Fencing || op.CouldNotRun()) {
		return respondBlock
	}
	return answer
}

// onFail gives the on-fail of a call, or "" if it has none. A disabled operation
// still says what to do about the failures that it found.
func (d *definition) onFail(k *Call) string {
	if value := k.meta.Get("on_fail"); value != "" {
		return value
	}
	for i := range d.config.Operations {
		if op := &d.config.Operations[i]; !op.Enabled && op.Task == k.task && op.Interval == k.interval {
			return op.Attributes.Get("on-fail")
		}
	}
	if k.task == cib.TaskDemote {
		return d.promotedOnFail()
	}
	return ""
}

// promotedOnFail gives the on-fail of the promoted role's monitor, which a demotion shares.
func (d *definition) promotedOnFail() string {
	for i := range d.config.Operations {
		op := &d.config.Operations[i]
		if value := op.Attributes.Get("on-fail"); op.Enabled && monitorsPromoted(op) && value != "demote" {
			return value
		}
	}
	return ""
}

func monitorsPromoted(op *cib.OperationConfig) bool {
	return op != nil && op.Task == cib.TaskMonitor && op.Interval > 0 && op.Role == cib.RolePromoted
}

// canObey reports whether a value of on-fail can answer the failure of a call.
func (k *Call) canObey(onFail string) bool {
	if onFail == "demote" {
		return k.task == cib.TaskPromote || monitorsPromoted(k.config)
	}
	return onFail != "stop" || k.task != cib.TaskStop
}

// IgnoresAFailure reports whether a primitive has a failure that counts as a success.
func (c *Cluster) IgnoresAFailure(r *Resource) bool {
	for _, rec := range r.records {
		for _, op := range rec.failures {
			if c.responseTo(r, op, rec.node).countsAsSuccess(op) {
				return true
			}
		}
	}
	return false
}

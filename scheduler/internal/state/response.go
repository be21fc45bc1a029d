package state

import (
	"strings"

	"systole/cib"
)

// response is what is done about a failed operation.
type response uint8

// The responses, from the mildest to the gravest.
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

// countsAsSuccess reports whether a failure is passed over. A failed stop is if
// the resource's container is restarted, which stops the resource for certain.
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
		return c.defaultResponse(r, op)
	case configured == respondFence && !c.options.Fencing:
		return respondStop
	}
	return configured
}

func (c *Cluster) defaultResponse(r *Resource, op *cib.Operation) response {
	// If a start or a probe of a connection fails, nothing was running behind it.
	lostConnection := r.IsConnection() && op.Task != cib.TaskStart && !op.IsProbe()
	switch {
	case r.container != nil:
		return respondRestartContainer
	case lostConnection && r.managed:
		return respondReconnect
	case lostConnection:
		return respondStop
	case op.Task != cib.TaskStop:
		return respondRestart
	case c.options.Fencing && !op.CouldNotRun():
		return respondFence
	}
	return respondBlock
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

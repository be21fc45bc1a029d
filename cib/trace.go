package cib

import (
	"slices"
	"strings"
)

// The settings that have a shell agent traced.
const (
	// TraceMeta is a resource's meta attribute. It lists actions, with commas between them, or is TraceAll.
	TraceMeta = "trace"
	TraceAll  = "all"
	// TraceParameter is an operation's parameter. A recurring operation needs it, since only a
	// change of its parameters has it scheduled anew.
	TraceParameter = "trace_log"
	// AgentTraceParameter has an agent that is built on ocf-shellfuncs write a trace to a file of its own.
	AgentTraceParameter = "trace_ra"
)

// Trace has an action that runs once traced.
func (a *Action) Trace() { a.Meta = Pairs{{Name: TraceMeta, Value: TraceAll}}.Fill(a.Meta) }

// Traced reports whether the action's agent is to be run with a shell trace.
func (a *Action) Traced() bool {
	if BoolOr(a.Params.Get(TraceParameter), false) || BoolOr(a.Params.Get(AgentTraceParameter), false) {
		return true
	}
	listed := a.Meta.Get(TraceMeta)
	if listed == "" || a.Interval > 0 {
		return false
	}
	return listed == TraceAll || slices.Contains(strings.Split(listed, ","), string(a.Task))
}

// IsOperationParameter reports whether an operation's option is one that its agent is given, and not one of the cluster's.
func IsOperationParameter(name string) bool {
	return name == "OCF_CHECK_LEVEL" || name == TraceParameter || name == AgentTraceParameter
}

package stacks

import (
	"context"
	"slices"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/fence"
	"systole/ops"
	"systole/ops/define"
	"systole/stack"
)

// timeoutFiller gives a stack's operations the timeouts that their agents suggest. Without them a stop
// would get 20 s where it may need minutes, and a stop that times out fences its node.
type timeoutFiller struct {
	ids *cib.Builder
	// defaults are the operation defaults that will hold once the stack is applied.
	defaults cib.Blocks
	// present has the primitives that the cluster has now, by id.
	present map[string]*cib.Element
}

// fillTimeouts completes a stack that has just been rendered. now and after are the configuration before and after it is applied.
func fillTimeouts(ctx context.Context, s *stack.Stack, now, after *cib.Element) {
	f := timeoutFiller{ids: cib.NewBuilder(s.Definitions()), present: map[string]*cib.Element{}}
	f.defaults = cib.Sets{Root: after, Owner: ops.Section(after, "op_defaults"), Kind: cib.MetaAttributes}.Blocks()
	for e := range ops.Section(now, "resources").Walk() {
		if e.Name == "primitive" {
			f.present[e.ID()] = e
		}
	}
	var cache agents.Cache
	for _, e := range s.OpenToDefaults() {
		cache.Start(ops.AgentOf(e)) // All the agents are asked at once.
	}
	for _, e := range s.OpenToDefaults() {
		if metadata, err := cache.Start(ops.AgentOf(e)).Wait(ctx); err == nil {
			f.fill(e, define.SuggestedOperations(metadata))
			// The cluster would add this itself, which would then look like drift.
			if metadata.Agent.Class == agents.ClassFence && fence.NeedsUnfencing(metadata) {
				f.ids.SetPairs(e, cib.MetaAttributes, cib.Pairs{{Name: "provides", Value: "unfencing"}})
			}
		} else if present := f.present[e.ID()]; ops.AgentOf(present) == ops.AgentOf(e) {
			// This node lacks the agent. Keep the timeouts that were filled in on a node that has it.
			f.fill(e, operationsOf(present))
		}
	}
}

func operationsOf(primitive *cib.Element) (operations []cib.OperationSpec) {
	for op := range primitive.Child("operations").Named("op") {
		options := cib.Pairs{{Name: "timeout", Value: op.Get("timeout")}, {Name: "role", Value: op.Get("role")}}
		operations = append(operations, cib.OperationSpec{Task: cib.Task(op.Get("name")), Options: options})
	}
	return operations
}

// fill gives each operation without a timeout the suggested one, and adds the suggested operations that are
// missing. It adds no monitor, since the stack has its own rule for those.
func (f timeoutFiller) fill(e *cib.Element, suggested []cib.OperationSpec) {
	declared := map[cib.Task]bool{cib.TaskMonitor: true}
	for op := range e.Child("operations").Named("op") {
		task := cib.Task(op.Get("name"))
		declared[task] = true
		hasTimeout := op.Get("timeout") != "" || f.ids.Values(op, cib.MetaAttributes).Get("timeout") != ""
		if timeout := timeoutFor(suggested, task, op.Get("role")); !hasTimeout && f.needs(e, task, op.Get("interval"), timeout) {
			op.Set("timeout", timeout)
		}
	}
	for _, spec := range suggested {
		if timeout := spec.Options.Get("timeout"); !declared[spec.Task] && f.needs(e, spec.Task, "", timeout) {
			declared[spec.Task], spec.Options = true, cib.Pairs{{Name: "timeout", Value: timeout}}
			e.Ensure("operations").Append(f.ids.Operation(e.ID(), spec))
		}
	}
}

// timeoutFor prefers the suggestion for the operation's own role.
func timeoutFor(suggested []cib.OperationSpec, task cib.Task, role string) string {
	isPromoted := func(text string) bool { parsed, _ := cib.ParseRole(text); return parsed == cib.RolePromoted }
	forTask := slices.DeleteFunc(slices.Clone(suggested), func(spec cib.OperationSpec) bool { return spec.Task != task })
	if len(forTask) == 0 {
		return ""
	}
	at := slices.IndexFunc(forTask, func(spec cib.OperationSpec) bool {
		return isPromoted(spec.Options.Get("role")) == isPromoted(role)
	})
	return forTask[max(at, 0)].Options.Get("timeout")
}

// needs reports whether a suggested timeout is longer than what the operation defaults give, if they give any.
func (f timeoutFiller) needs(e *cib.Element, task cib.Task, interval, suggested string) bool {
	in := &cib.RuleInput{Agent: ops.AgentOf(e), Task: task, Interval: cib.DurationOr(interval, 0), Now: time.Now()}
	// A default that depends on the node or the time may not hold when it is needed.
	byDefault := f.defaults.Fill(nil, func(rule *cib.Rule) bool {
		return !rule.ReadsNode() && !rule.ReadsTime() && rule.Holds(in)
	})
	return cib.DurationOr(suggested, 0) > cib.DurationOr(byDefault.Get("timeout"), 0)
}

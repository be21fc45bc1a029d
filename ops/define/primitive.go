package define

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/executor"
	"systole/executor/agents"
	"systole/executor/container"
	"systole/executor/fence"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/ops"
)

// Resource describes a new primitive, and where it goes.
type Resource struct {
	cib.PrimitiveSpec
	// AgentName is the agent as the user typed it. It replaces the spec's Agent.
	AgentName string
	// NoDefaultOperations leaves out the operations that the agent suggests.
	NoDefaultOperations bool
	// Group is a group to join, or to make, at Position.
	Group    string
	Position Position
	// Bundle is a bundle to run in.
	Bundle string
	// Clone, if not nil, has the resource cloned.
	Clone *Clone
}

// CreateResource adds a primitive, after checking it against its agent's
// metadata: a resource with a mistyped parameter may fail its stop, which fences a node.
func (d *Document) CreateResource(ctx context.Context, r Resource) (*cib.Element, error) {
	if err := d.claim(r.ID); err != nil {
		return nil, err
	}
	metadata, err := d.describe(ctx, r.AgentName)
	if err != nil {
		return nil, err
	}
	r.Agent = metadata.Agent
	r.Params = slices.DeleteFunc(slices.Clone(r.Params), func(p cib.Pair) bool { return p.Value == "" })
	if err := cmp.Or(d.checkParams(r.ID, metadata, r.Params), d.checkOptions(cib.ResourceOptions, false, r.Meta)); err != nil {
		return nil, err
	}
	// An agent that is not installed here has no metadata to check against.
	if r.Agent.Class == agents.ClassFence && metadata.XML != "" {
		if err := fence.CheckTargets(r.Params, metadata); err != nil {
			return nil, invalid("%s: %v", r.ID, err)
		}
	}
	operations := r.Operations
	r.Operations = nil
	if !r.NoDefaultOperations {
		r.Operations = defaultOperations(metadata, operations)
	}
	e := d.Primitive(r.PrimitiveSpec)
	for _, op := range operations {
		if err := d.addOperation(e, metadata, op); err != nil {
			return nil, err
		}
	}
	d.EnsureSection("resources").Append(e)

	switch {
	case r.Group != "" && (r.Bundle != "" || r.Clone != nil), r.Bundle != "" && r.Clone != nil:
		err = invalid("a new resource goes into only one of a group, a bundle and a clone")
	case r.Group != "":
		err = d.AddToGroup(r.Group, []string{r.ID}, r.Position)
	case r.Position != Position{}:
		err = invalid("--before and --after need --group")
	case r.Bundle != "":
		err = d.putInBundle(r.Bundle, e)
	case r.Clone != nil:
		err = d.CloneResource(ctx, r.ID, *r.Clone)
	}
	return e, err
}

// metadata returns an agent's metadata. Each agent is run only once, however many resources use it.
func (d *Document) metadata(ctx context.Context, agent cib.Agent) (*agents.Metadata, error) {
	return d.described.Start(agent).Wait(ctx)
}

// describe finds an agent and its metadata. If the edit is forced, the full name
// of an agent that is not installed here will do; its metadata is then empty.
func (d *Document) describe(ctx context.Context, name string) (*agents.Metadata, error) {
	agent, err := agents.Resolve(name)
	if err == nil {
		var metadata *agents.Metadata
		if metadata, err = d.metadata(ctx, agent); err == nil {
			return metadata, nil
		}
	} else {
		agent, _ = agents.Parse(name)
		if agent.Type == "" {
			return nil, invalid("%v", err)
		}
	}
	return &agents.Metadata{Agent: agent}, d.doubt(err)
}

// CheckParameters checks a primitive's parameters against its agent's
// metadata. For a container, it also checks that the options are supported.
func CheckParameters(metadata *agents.Metadata, params cib.Pairs) error {
	err := metadata.Check(params)
	if err == nil && agents.IsContainer(metadata.Agent) {
		return errors.Join(container.CheckOptions(params.Get("run_opts")))
	}
	return err
}

func (d *Document) checkParams(id string, metadata *agents.Metadata, params cib.Pairs) error {
	if err := CheckParameters(metadata, params); err != nil {
		return d.doubt(fmt.Errorf("%s: %w", id, err))
	}
	return nil
}

// AskAgent runs the validate-all action of a new primitive's agent on this node.
func AskAgent(ctx context.Context, e *cib.Element) error {
	const timeout = 30 * time.Second
	result := executor.Once(ctx, executor.Config{Root: paths.FromEnvironment()}, &cib.Action{
		Kind: cib.ActionRun, Task: "validate-all", Resource: e.ID(), Instance: e.ID(), Agent: ops.AgentOf(e),
		Params: cib.Sets{Root: e, Owner: e, Kind: cib.InstanceAttributes}.Values(), Timeout: timeout,
	})
	if result.Outcome == cib.OutcomeDone && (result.Code == cib.ExitOK || result.Code == cib.ExitUnimplemented) {
		return nil
	}
	return invalid("%s: %s refuses it (%s): %s", e.ID(), ops.AgentOf(e),
		result.Code, cmp.Or(result.Reason, strings.TrimSpace(result.Stderr)))
}

// SuggestedOperations returns the operations that an agent suggests, with their timeouts.
func SuggestedOperations(metadata *agents.Metadata) []cib.OperationSpec {
	return defaultOperations(metadata, nil)
}

// defaultOperations returns the operations that an agent suggests, apart from those
// that the user has given. The promoted role has a monitor of its own.
func defaultOperations(metadata *agents.Metadata, given []cib.OperationSpec) []cib.OperationSpec {
	type slot struct {
		task     cib.Task
		promoted bool
	}
	filled, intervals := map[slot]bool{}, map[time.Duration]bool{0: true}
	for _, op := range given {
		role, _ := cib.ParseRole(op.Options.Get("role"))
		filled[slot{op.Task, role == cib.RolePromoted}] = true
		intervals[cib.DurationOr(op.Options.Get("interval"), 0)] = true
	}
	suggested := append(slices.Clone(metadata.Actions), agents.Action{Name: string(cib.TaskMonitor)})
	var operations []cib.OperationSpec
	for _, action := range suggested {
		role, _ := cib.ParseRole(action.Role)
		task, promoted := cib.Task(action.Name), role == cib.RolePromoted
		planned := slices.Contains(plannedTasks(), task) && (metadata.Agent.Class != agents.ClassFence || task == cib.TaskMonitor)
		if !planned || filled[slot{task, promoted}] || cmp.Or(action.Depth, "0") != "0" {
			continue
		}
		filled[slot{task, promoted}] = true
		op := cib.OperationSpec{Task: task}
		if timeout := cib.DurationOr(action.Timeout, 0); timeout > 0 {
			op.Options = cib.Pairs{{Name: "timeout", Value: seconds(timeout)}}
		}
		if task == cib.TaskMonitor {
			// History tells monitors apart by their interval alone.
			interval := cmp.Or(cib.DurationOr(action.Interval, 0), time.Minute)
			for intervals[interval] {
				interval += time.Second
			}
			intervals[interval] = true
			op.Options = append(op.Options, cib.Pair{Name: "interval", Value: seconds(interval)})
			if promoted {
				op.Options = append(op.Options, cib.Pair{Name: "role", Value: role.String()})
			}
		}
		operations = append(operations, op)
	}
	return operations
}

func seconds(d time.Duration) string {
	return fmt.Sprintf("%ds", (d+time.Second-1)/time.Second)
}

func plannedTasks() []cib.Task {
	return []cib.Task{
		cib.TaskStart, cib.TaskStop, cib.TaskMonitor, cib.TaskPromote, cib.TaskDemote, cib.TaskNotify,
		cib.TaskMigrateTo, cib.TaskMigrateFrom, cib.TaskReload, cib.TaskReloadAgent,
	}
}

const operationOptions = "id interval timeout role on-fail enabled start-delay interval-origin record-pending description " +
	"OCF_CHECK_LEVEL " + cib.AgentTraceParameter + " " + cib.TraceParameter

func (d *Document) checkOperation(metadata *agents.Metadata, op cib.OperationSpec) error {
	if err := only("an operation", op.Options, operationOptions); err != nil {
		return err
	}
	if !slices.Contains(plannedTasks(), op.Task) && !metadata.Supports(string(op.Task)) {
		return d.doubt(fmt.Errorf("%s has no action %q", metadata.Agent, op.Task))
	}
	return nil
}

func (d *Document) addOperation(e *cib.Element, metadata *agents.Metadata, op cib.OperationSpec) error {
	if err := d.checkOperation(metadata, op); err != nil {
		return err
	}
	op.Options = spellRoles(op.Options)
	if op.Task == cib.TaskMonitor {
		op.Options = op.Options.Fill(cib.Pairs{{Name: "interval", Value: "60s"}})
	}
	if action, ok := metadata.Action(string(op.Task)); ok && cib.DurationOr(action.Timeout, 0) > 0 {
		op.Options = op.Options.Fill(cib.Pairs{{Name: "timeout", Value: seconds(cib.DurationOr(action.Timeout, 0))}})
	}
	interval := cmp.Or(op.Options.Get("interval"), "0s")
	twin := cib.OperationSpec{Task: op.Task, Options: cib.Pairs{{Name: "interval", Value: interval}}}
	if len(matchOperations(e, twin)) > 0 {
		return invalid("%s has a %s with the interval %s already", e.ID(), op.Task, interval)
	}
	e.Ensure("operations").Append(d.Operation(e.ID(), op))
	return nil
}

// matchOperations returns the operations with the spec's task, and its interval and role if it has them.
func matchOperations(e *cib.Element, spec cib.OperationSpec) []*cib.Element {
	interval, role := spec.Options.Get("interval"), spec.Options.Get("role")
	wanted, _ := cib.ParseRole(role)
	return slices.DeleteFunc(slices.Collect(e.Child("operations").Named("op")), func(op *cib.Element) bool {
		has, _ := cib.ParseRole(op.Get("role"))
		otherRole := role != "" && has != wanted
		otherInterval := interval != "" && cib.DurationOr(op.Get("interval"), 0) != cib.DurationOr(interval, -1)
		return op.Get("name") != string(spec.Task) || otherRole || otherInterval
	})
}

// primitive returns a primitive with its agent's metadata, and the parameters that its template gives.
func (d *Document) primitive(ctx context.Context, id string) (*cib.Element, *agents.Metadata, cib.Pairs, error) {
	e, _, err := d.Resource(id)
	if err != nil {
		return nil, nil, nil, err
	}
	if e.Name != "primitive" {
		return nil, nil, nil, invalid("%s is a %s, which has no parameters or operations; name a resource in it, or use meta",
			id, e.Name)
	}
	template, _, _ := d.Find("template", e.Get("template"), "template")
	metadata, err := d.describe(ctx, ops.AgentOf(cmp.Or(template, e)).String())
	return e, metadata, d.Values(template, cib.InstanceAttributes), err
}

// UpdateResource changes a resource's parameters, operations and meta attributes.
// An empty value removes a name. An operation replaces the options of the one it matches.
func (d *Document) UpdateResource(ctx context.Context, change cib.PrimitiveSpec) error {
	err := d.SetResourcePairs(change.ID, cib.MetaAttributes, change.Meta)
	if err != nil || len(change.Params)+len(change.Operations) == 0 {
		return err
	}
	e, metadata, inherited, err := d.primitive(ctx, change.ID)
	if err != nil {
		return err
	}
	before := CheckParameters(metadata, d.Values(e, cib.InstanceAttributes).Fill(inherited))
	d.SetPairs(e, cib.InstanceAttributes, change.Params)
	after := CheckParameters(metadata, d.Values(e, cib.InstanceAttributes).Fill(inherited))
	if err := newFaults(before, after); err != nil && !d.Force {
		return d.doubt(fmt.Errorf("%s: %w", change.ID, err))
	}
	for _, op := range change.Operations {
		if err := d.updateOperation(e, metadata, op); err != nil {
			return err
		}
	}
	return nil
}

// newFaults returns those of the joined errors in after that are not in before.
// So a mistake that was once forced does not block every later change.
func newFaults(before, after error) error {
	list := func(err error) []error {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			return slices.Clone(joined.Unwrap())
		}
		return nil
	}
	return errors.Join(slices.DeleteFunc(list(after), func(fault error) bool {
		return slices.ContainsFunc(list(before), func(old error) bool { return old.Error() == fault.Error() })
	})...)
}

func (d *Document) updateOperation(e *cib.Element, metadata *agents.Metadata, op cib.OperationSpec) error {
	matches := matchOperations(e, op)
	if len(matches) == 0 {
		// The interval is what changes: take the operation for the same role.
		role, _ := cib.ParseRole(op.Options.Get("role"))
		matches = slices.DeleteFunc(matchOperations(e, cib.OperationSpec{Task: op.Task}), func(other *cib.Element) bool {
			has, _ := cib.ParseRole(other.Get("role"))
			return (has == cib.RolePromoted) != (role == cib.RolePromoted)
		})
	}
	if len(matches) == 0 {
		return d.addOperation(e, metadata, op)
	}
	if err := d.checkOperation(metadata, op); err != nil {
		return err
	}
	if len(matches) > 1 {
		return invalid("%s has several %s operations; give the interval of one, or use: systole resource op remove",
			e.ID(), op.Task)
	}
	for _, option := range spellRoles(op.Options) {
		if cib.IsOperationParameter(option.Name) {
			d.SetPairs(matches[0], cib.InstanceAttributes, cib.Pairs{option})
		} else {
			setAttributes(matches[0], cib.Pairs{option})
		}
	}
	return nil
}

// AddOperation gives a primitive one more operation.
func (d *Document) AddOperation(ctx context.Context, id string, op cib.OperationSpec) error {
	e, metadata, _, err := d.primitive(ctx, id)
	if err != nil {
		return err
	}
	return d.addOperation(e, metadata, op)
}

// RemoveOperations removes those of a primitive's operations that match.
func (d *Document) RemoveOperations(id string, match cib.OperationSpec) error {
	e, _, err := d.Resource(id)
	if err = cmp.Or(err, only("the choice of an operation", match.Options, "interval role")); err != nil {
		return err
	}
	matches := matchOperations(e, match)
	if len(matches) == 0 {
		wanted := strings.Join(append([]string{string(match.Task)}, spellAll(match.Options)...), " ")
		return api.Errorf(api.CodeNotFound, "%s has no operation %q; see systole resource config %[1]s", id, wanted)
	}
	for _, op := range matches {
		e.Child("operations").Remove(op)
	}
	return nil
}

// Members returns the resources that a name stands for: those of a tag, or else itself.
func (d *Document) Members(name string) []string {
	tag, _, err := d.Find("tag", name, "tag")
	if err != nil {
		return []string{name}
	}
	var ids []string
	for ref := range tag.Named("obj_ref") {
		ids = append(ids, ref.ID())
	}
	return ids
}

// Switch sets an inherited meta attribute, such as target-role, on a resource. It removes the attribute from everything inside
// the resource, where it would take precedence. An empty value removes it, also from a clone or bundle around the resource.
func (d *Document) Switch(id, name, value string) error {
	e, parent, err := d.Resource(id)
	if err != nil {
		return err
	}
	unset := cib.Pairs{{Name: name}}
	for inner := range e.Walk() {
		if inner.IsResource() {
			d.SetPairs(inner, cib.MetaAttributes, unset)
		}
	}
	if value == "" && isWrapper(parent) {
		d.SetPairs(parent, cib.MetaAttributes, unset)
	}
	d.SetPairs(e, cib.MetaAttributes, cib.Pairs{{Name: name, Value: value}})
	return nil
}

// Inherited returns the group, clone or bundle around a resource that has a meta attribute, with its value.
func (d *Document) Inherited(id, name string) (holder *cib.Element, value string) {
	for _, holder, _ = d.Resource(id); holder != nil && holder.IsResource(); _, holder, _ = d.Resource(holder.ID()) {
		if value := d.Values(holder, cib.MetaAttributes).Get(name); value != "" {
			return holder, value
		}
	}
	return nil, ""
}

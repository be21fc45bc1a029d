package scheduler

import (
	"strconv"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// identify fills in which action this is, from its step: the task, the resource, the node and the reason.
func identify(action *cib.Action, s *steps.Step) {
	action.Kind, action.Task, action.Interval, action.Expect, action.Reason = s.Kind, s.Task, s.Interval, s.Expect, s.Reason
	if s.Node != nil {
		action.Node = s.Node.Name()
	}
	if r := s.Resource; r != nil {
		action.Resource, action.Instance, action.Agent, action.Group = r.HistoryID(), r.ID(), r.Agent(), r.Component()
	}
}

// actionDetails works out the timeouts, the parameters and the meta attributes that an agent is given.
type actionDetails struct {
	cluster *state.Cluster
	// target gives the node that a primitive is placed on, or nil.
	target func(*state.Resource) *state.Node
}

// describe gives an action the timeouts, the parameters and the meta attributes of its step.
func (c actionDetails) describe(action *cib.Action, s *steps.Step) {
	r, n := s.Resource, s.Node
	call := c.cluster.Call(r, s.Task, s.Interval, n)
	action.Timeout, action.StopTimeout = call.Timeout(), c.cluster.Call(r, cib.TaskStop, 0, n).Timeout()
	if r.Promotable() {
		action.DemoteTimeout = c.cluster.Call(r, cib.TaskDemote, 0, n).Timeout()
	}
	action.Params, action.OperationParams = c.params(r, call, n), c.cluster.OperationParams(call, n)
	action.Meta = c.meta(s, call)
	action.Removed = r.Removed() && s.Kind == cib.ActionRun
	if s.Task == cib.TaskStop {
		action.HostScore = r.HostScoreAttribute(n)
		if r.Lock() == n {
			action.Lock = n.ShutdownTime()
		}
	}
}

func (c actionDetails) params(r *state.Resource, call *state.Call, n *state.Node) cib.Pairs {
	var host *state.Node
	if r.Container() != nil {
		host = c.target(r.Container())
	}
	params := c.cluster.CallParams(r, call, n, host)
	if r.IsBundlePrimitive() && r.Replica().Address() != nil {
		return params.Fill(state.NonEmpty(cib.ExternalAddress, c.cluster.Params(r.Replica().Address(), nil).Get("ip")))
	}
	return params
}

func (c actionDetails) meta(s *steps.Step, call *state.Call) cib.Pairs {
	r, n := s.Resource, s.Node
	own := 2 // on_node and on_node_uuid
	if r.InInstance() {
		own++
	}
	meta := append(make(cib.Pairs, 0, len(s.Meta)+len(call.Meta())+own), s.Meta...)
	if s.Task == cib.TaskMigrateTo {
		meta = meta.Fill(call.Meta()) // Its record_pending prevails over the configured one.
	} else {
		meta = append(meta, call.Meta()...)
	}
	meta = append(meta, cib.Pair{Name: "on_node", Value: n.Name()}, cib.Pair{Name: "on_node_uuid", Value: n.ID()})
	if r.Container() != nil {
		meta = append(meta, cib.Pair{Name: "container", Value: r.Container().ID()})
	}
	if r.InInstance() {
		meta = append(meta, cib.Pair{Name: "clone", Value: strconv.Itoa(r.InstanceNumber())})
	}
	if host := c.physicalHost(s); host != nil {
		target := r.Meta().Get("container-attribute-target")
		meta = append(meta, state.NonEmpty("container_attribute_target", target, "physical_host", host.Name())...)
	}
	return meta
}

// physicalHost returns the host that an agent in a guest is told of, or nil. For a stop, a demotion
// and their notifications it is the present host. For any other action it is the planned one.
func (c actionDetails) physicalHost(s *steps.Step) *state.Node {
	container := s.Node.Container()
	if container == nil || s.Kind != cib.ActionRun || s.Task == cib.TaskReloadAgent || s.Task.IsMigration() {
		return nil
	}
	about := s.Task
	if about == cib.TaskNotify {
		about = cib.Task(s.Meta.Get("notify_operation"))
	}
	if about == cib.TaskStop || about == cib.TaskDemote {
		return container.CurrentNode()
	}
	return c.target(container)
}

package web

import (
	"context"
	"net/http"

	"systole/cib"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/procedure"
)

// Debugging names one action to run by hand.
type Debugging struct {
	Task cib.Task `json:"action" enum:"monitor,validate-all,start,stop,promote,demote"`
	Node string   `json:"node,omitempty" doc:"By default the node where the resource runs or has last failed"`
}

// Tracing names the actions to trace.
type Tracing struct {
	Tasks []cib.Task `json:"actions,omitempty" doc:"By default all"`
}

// upkeepRoutes are those for patching nodes, for stopping the cluster, and for debugging an agent.
func upkeepRoutes() []route {
	return []route{
		changing(steer("/nodes/{node}/drain", "drain-node", "Move all resources off a node, unless services or quorum would be lost"),
			func(r *request, in nodePath) (change.Outcome, error) {
				return change.Done(procedure.Drain(r.ctx, r.cluster, in.Node, r.options.Force, r.waiter()), "%s is drained", in.Node)
			}),
		changing(steer("/nodes/{node}/undrain", "undrain-node", "Let a drained node run resources again"),
			func(r *request, in nodePath) (change.Outcome, error) {
				return change.Done(procedure.Undrain(r.ctx, r.cluster, in.Node), "%s may run resources again", in.Node)
			}),
		changing(own(http.MethodPost, "/stop", "stop-cluster", "Stop all services in order, with no failover and then no fencing"),
			func(r *request, _ none) (change.Outcome, error) {
				return change.Done(procedure.Stop(r.ctx, r.cluster, r.waiter()), "All services have stopped")
			}),
		changing(
			own(http.MethodPost, "/start", "start-cluster", "Wait for the nodes of a stopped cluster, and bring each service back"),
			func(r *request, _ none) (change.Outcome, error) {
				differences, err := procedure.Start(r.ctx, r.cluster, r.options.Force, r.waiter())
				return change.Outcome{Message: "The cluster is running", Warnings: differences}, err
			},
		),
		answering(own(http.MethodPost, "/resources/{id}/debug", "debug-resource", "Run one action of an agent now, with a shell trace"),
			debug).costing(waiting),
		updating(
			alter(http.MethodPost, "/resources/{id}/trace", "trace-resource", "Log a shell trace of the actions that the cluster runs"),
			func(_ context.Context, d *define.Document, id string, body Tracing) error {
				return d.Trace(id, body.Tasks)
			},
		),
		updating(alter(http.MethodPost, "/resources/{id}/untrace", "untrace-resource", "End the tracing of a resource"),
			func(_ context.Context, d *define.Document, id string, _ none) error { return d.Untrace(id) }),
	}
}

func debug(r *request, in withID[Debugging]) (procedure.Debugged, error) {
	end, err := r.beginChange()
	if err != nil {
		return procedure.Debugged{}, err
	}
	defer end()
	return procedure.Debug(r.ctx, r.cluster, in.ID, in.Body.Task, in.Body.Node, r.waiter())
}

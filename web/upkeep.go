package web

import (
	"context"
	"net/http"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/procedure"
	"systole/ops/view"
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
		changing(
			own(http.MethodPost, "/roll", "roll-cluster", "Drain each node in turn, run a command or reboot there, and wait"),
			roll,
		),
		changing(own(http.MethodDelete, "/roll", "abandon-roll", "Give up the roll that has stopped"), abandonRoll),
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

// Rolling says what is done on each node in turn, once it is drained.
type Rolling struct {
	Command []string `json:"command,omitempty" doc:"A program and its arguments, which run as root"`
	Reboot  bool     `json:"reboot,omitempty"`
	Nodes   []string `json:"nodes,omitempty" doc:"By default all but the guests"`
	Resume  bool     `json:"resume,omitempty" doc:"Go on with the roll that has stopped"`
}

func roll(r *request, in struct{ Body Rolling }) (change.Outcome, error) {
	roll := procedure.Roll{Command: in.Body.Command, Reboot: in.Body.Reboot, Nodes: in.Body.Nodes, Resume: in.Body.Resume}
	if len(roll.Command) == 0 && !roll.Reboot {
		return change.Outcome{}, badField("body.command", "it is required, unless reboot is true")
	}
	if !r.options.DryRun {
		ctx, cancel := r.unhurried()
		defer cancel()
		successor, err := roll.Run(ctx, r.cluster, r.waiter())
		if successor != "" {
			return change.Done(err, "The answering node reboots now, and %s takes the roll over", successor)
		}
		return change.Done(err, "The roll is complete")
	}
	now, err := view.Read(r.ctx, r.cluster)
	if err != nil {
		return change.Outcome{}, err
	}
	order, err := roll.Order(now)
	return change.Outcome{IDs: order}, err
}

func abandonRoll(r *request, _ none) (change.Outcome, error) {
	node, err := procedure.AbandonRoll(r.ctx, r.cluster)
	return change.Done(err, "The roll is given up%s", phrase.Labelled("; once it is well, undrain ", node))
}

package web

import (
	"context"
	"net/http"

	"systole/cib"
	"systole/internal/api"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/fencing"
	"systole/ops/view"
)

// Fencing says what is done to a node.
type Fencing struct {
	Action cib.Task `json:"action,omitempty" enum:"reboot,off,on" doc:"By default the cluster's fencing-action; on unfences"`
}

// Level is the devices of one fencing level, all of which must succeed.
type Level struct {
	Devices []string `json:"devices"`
}

type levelPath struct {
	Target string `path:"target" doc:"NODE, regexp%PATTERN or attrib%NAME=VALUE"`
	Level  string `path:"level" enum:"1,2,3,4,5,6,7,8,9"`
}

func fencingRoutes() []route {
	type fenced struct {
		nodePath
		Body Fencing
	}
	type leveled struct {
		levelPath
		Body Level
	}
	const level = "/fencing/levels/{target}/{level}"
	return []route{
		changing(
			own(http.MethodPost, "/nodes/{node}/fence-test", "test-fencing", "Fence a node as a drill, and prove that it went down"),
			drill,
		),
		changing(steer("/nodes/{node}/fence", "fence-node", "Fence a node now"), func(r *request, in fenced) (change.Outcome, error) {
			return change.Fence(r.ctx, r.cluster, api.FenceRequest{Target: in.Node, Action: in.Body.Action})
		}),
		changing(steer("/nodes/{node}/confirm", "confirm-node", "Vouch that a node is off. If it is not, its services will run twice"),
			func(r *request, in nodePath) (change.Outcome, error) {
				return change.Fence(r.ctx, r.cluster, api.FenceRequest{Target: in.Node, Confirm: true})
			}),
		viewing(get("/fencing/devices", "list-fence-devices", "List the fence devices"),
			func(now *view.Cluster, _ none) ([]view.Resource, error) { return now.FenceDevices(), nil }),
		answering(get("/fencing/check", "check-fencing", "Try each device harmlessly, from each peer of each node"),
			func(r *request, _ none) ([]view.FenceCheck, error) { return view.CheckFencing(r.ctx, r.cluster) }).costing(examining),
		answering(get("/fencing/history", "list-fencings", "Show who fenced whom, oldest first"),
			func(r *request, _ none) ([]view.Fence, error) {
				history, err := r.cluster.FenceHistory(r.ctx, "")
				return view.Fences(history), err
			}),
		changing(steer("/fencing/history/cleanup", "forget-fencings", "Forget the attempts that have ended"),
			func(r *request, in struct{ Body Place }) (change.Outcome, error) {
				if r.options.DryRun {
					return change.Outcome{}, nil
				}
				return change.Done(r.cluster.ForgetFences(r.ctx, in.Body.Node), "Forgot the fencing history")
			}),
		editing(alter(http.MethodPut, level, "set-fencing-level", "Set the devices of a level"),
			func(_ context.Context, d *define.Document, in leveled) (change.Outcome, error) {
				return change.Done(d.AddLevel(in.Level, in.Target, in.Body.Devices), "Set level %s of %s", in.Level, in.Target)
			}),
		editing(alter(http.MethodDelete, level, "delete-fencing-level", "Remove a level"),
			func(_ context.Context, d *define.Document, in levelPath) (change.Outcome, error) {
				return change.Done(d.RemoveLevels(in.Level, in.Target), "Removed level %s of %s", in.Level, in.Target)
			}),
	}
}

func drill(r *request, in nodePath) (outcome change.Outcome, err error) {
	drill := fencing.Drill{
		Cluster:  r.cluster,
		Node:     in.Node,
		Patience: r.patience(),
		Doing:    func(string) {},
		Done:     func(api.Drill) {},
	}
	if _, err := drill.Prepare(r.ctx); err != nil || r.options.DryRun {
		return change.Outcome{Scenario: view.Scenario{Down: []string{drill.Node}}}, err
	}
	ctx, cancel := r.unhurried()
	defer cancel()
	return change.Done(drill.Run(ctx), "%s is back, and has passed its drill", drill.Node)
}

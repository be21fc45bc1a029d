package procedure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
	"systole/scheduler"
)

// Debugged is the result of an action that was run by [Debug].
type Debugged struct {
	Resource string   `json:"resource"`
	Action   cib.Task `json:"action"`
	Node     string   `json:"node"`
	// Code is the agent's exit code. Answer gives its meaning, or says why the agent gave none.
	Code      int     `json:"code"`
	Answer    string  `json:"answer"`
	Succeeded bool    `json:"succeeded"`
	Reason    string  `json:"reason,omitempty"`
	Seconds   float64 `json:"seconds"`
	// Output has the shell trace too. It holds no secret.
	Output string `json:"output"`
}

// DebugTasks lists the actions that [Debug] runs. The first two change nothing.
func DebugTasks() []cib.Task {
	return []cib.Task{cib.TaskMonitor, "validate-all", cib.TaskStart, cib.TaskStop, cib.TaskPromote, cib.TaskDemote}
}

// Debug runs one action of a primitive's agent on a node, with a shell trace. If no node is
// named, it takes the one where the resource runs or has last failed, or else this one.
//
// For an action that changes the resource, the resource is first made unmanaged. A start or a promotion is refused if
// the resource could then run twice. Afterwards the cluster probes the resource on that node, and manages it again.
func Debug(ctx context.Context, c *ops.Cluster, id string, task cib.Task, node string, wait Waiter) (Debugged, error) {
	if err := c.NeedLive(); err != nil {
		return Debugged{}, err
	}
	now, err := view.Read(ctx, c)
	if err != nil {
		return Debugged{}, err
	}
	resource, action, err := debugAction(now, id, task, node)
	if err != nil {
		return Debugged{}, err
	}
	var result api.ActionResult
	if slices.Index(DebugTasks(), task) < 2 {
		result, err = api.RunAction.Call(ctx, api.On(c, action.Node), action)
	} else if err = checkSafe(now, resource.Config.ID, &action); err == nil {
		result, err = debugUnmanaged(ctx, c, resource.Config.ID, action, wait)
	}
	if err != nil {
		return Debugged{}, err
	}
	scrub, err := view.Scrubber(ctx, c)
	if err != nil {
		return Debugged{}, err
	}
	answer, ran := result.Code.String(), result.Outcome == cib.OutcomeDone
	if !ran {
		answer = strings.ToLower(result.Outcome.String())
	}
	healthy := result.Code.Plain() == cib.ExitOK || task == cib.TaskMonitor && result.Code.Plain() == cib.ExitPromoted
	return Debugged{
		Resource: id, Action: task, Node: action.Node, Code: int(result.Code), Answer: answer, Succeeded: ran && healthy,
		Reason: scrub(result.Reason), Seconds: result.Took.Seconds(), Output: scrub(result.Output),
	}, nil
}

func debugAction(now *view.Cluster, id string, task cib.Task, node string) (*scheduler.Resource, cib.Action, error) {
	instances, err := ops.Instances(now.Live, id)
	if err != nil {
		return nil, cib.Action{}, err
	}
	var primitives []*scheduler.Resource
	for _, instance := range instances {
		primitives = append(primitives, instance.Primitives()...)
	}
	several := slices.ContainsFunc(primitives, func(r *scheduler.Resource) bool { return r.Config.ID != primitives[0].Config.ID })
	switch {
	case !slices.Contains(DebugTasks(), task):
		return nil, cib.Action{}, api.Errorf(api.CodeInvalid, "the action must be one of %v, not %q", DebugTasks(), task)
	case len(primitives) == 0 || several:
		return nil, cib.Action{}, api.Errorf(api.CodeInvalid, "%s is a %s; name a primitive in it", id, instances[0].Kind)
	case primitives[0].Agent.IsConnection() || now.Config.Resource(primitives[0].Config.ID) == nil:
		return nil, cib.Action{}, api.Errorf(api.CodeInvalid, "%s has no agent that could be run by hand; see systole logs %[1]s", id)
	}
	node = now.SpellNode(cmp.Or(node, likeliestNode(now, primitives)))
	if err := now.CheckNode(node); err != nil {
		return nil, cib.Action{}, err
	}
	if now.Live.Node(node) == nil {
		return nil, cib.Action{}, api.Errorf(api.CodeInvalid, "%s is a witness, which runs nothing", node)
	}
	// Take the instance that is already on the node, or else one that is stopped.
	at := slices.IndexFunc(primitives, func(r *scheduler.Resource) bool { return slices.Contains(r.Nodes, node) })
	if at < 0 {
		at = max(0, slices.IndexFunc(primitives, func(r *scheduler.Resource) bool { return len(r.Nodes) == 0 }))
	}
	return primitives[at], now.Live.Action(primitives[at], task, 0, node), nil
}

func likeliestNode(now *view.Cluster, primitives []*scheduler.Resource) string {
	var active []string
	for _, r := range primitives {
		active = append(active, r.Nodes...)
	}
	if len(active) > 0 && !slices.Contains(active, now.Cluster.Node) {
		return active[0]
	}
	node, latest := now.Cluster.Node, int64(0)
	for _, f := range now.Live.Failures {
		if len(active) == 0 && f.Resource == primitives[0].HistoryID && f.Operation.Changed > latest {
			node, latest = f.Node, f.Operation.Changed
		}
	}
	return node
}

// checkSafe refuses an action after which the cluster could not be sure that a resource runs only where it may.
func checkSafe(now *view.Cluster, id string, a *cib.Action) error {
	refuse := func(format string, args ...any) error {
		return api.Errorf(api.CodeInvalid, "no %s of %s is run by hand: %s", a.Task, id, fmt.Sprintf(format, args...))
	}
	if !now.Live.Quorate {
		return refuse("this node has no quorum, so it cannot tell where the resource runs")
	}
	if a.Task != cib.TaskStart && a.Task != cib.TaskPromote {
		return nil
	}
	if lost := slices.IndexFunc(now.Live.Nodes, func(n scheduler.Node) bool { return n.Unclean || n.Pending }); lost >= 0 {
		return refuse("it could run twice, since %s has not said what it runs", now.Live.Nodes[lost].Name)
	}
	if !now.Live.Options.Probes || !hasHistory(now, a.Node, a.Resource) {
		return refuse("the cluster does not probe for it on %s, so it would not find it there", a.Node)
	}
	instances, err := ops.Instances(now.Live, id)
	if err != nil {
		return err
	}
	var elsewhere []string
	for _, r := range instances {
		others := slices.DeleteFunc(slices.Clone(r.Nodes), func(node string) bool { return node == a.Node })
		switch {
		case r.Pending != "" && r.Pending != cib.TaskMonitor:
			return refuse("its %s is under way", r.Pending)
		case len(others) > 0 && r.ID == a.Instance:
			return refuse("it is active on %s, so it would run twice; first run: systole resource disable %s", view.Names(others), id)
		case a.Task == cib.TaskPromote && (r.Role == cib.RolePromoted || r.Failed):
			elsewhere = append(elsewhere, others...)
		}
	}
	if allowed, _ := strconv.Atoi(a.Meta.Get("promoted_max")); len(elsewhere) >= max(allowed, 1) {
		return refuse("it may be promoted on %s, so it would be promoted twice", view.Names(elsewhere))
	}
	return nil
}

func hasHistory(now *view.Cluster, node, resource string) bool {
	return slices.ContainsFunc(now.Status.Nodes, func(n cib.NodeState) bool {
		return n.Name == node && slices.ContainsFunc(n.Resources, func(h cib.History) bool { return h.ID == resource })
	})
}

// debugUnmanaged runs an action while the resource is unmanaged. It adds a set of meta attributes
// for that, whose presence also keeps a second admin from debugging the resource on another node.
func debugUnmanaged(
	ctx context.Context, c *ops.Cluster, id string, action cib.Action, wait Waiter,
) (result api.ActionResult, err error) {
	setID := id + "-being-debugged"
	err = c.Edit(ctx, "unmanage "+id+" to debug it", func(root *cib.Element) error {
		d := define.Open(root)
		e, _, err := d.Resource(id)
		if err != nil {
			return err
		}
		if len((cib.Sets{Owner: e, Kind: cib.MetaAttributes, SetID: setID}).Find("is-managed")) > 0 {
			return api.Errorf(api.CodeInvalid, "%s is being debugged already; if that was cut short, run: "+
				"systole resource refresh %[1]s --wait && systole resource manage %[1]s", id)
		}
		dropChildren(e, func(id string) bool { return id == setID })
		e.Add(string(cib.MetaAttributes), "id", setID, "score", "INFINITY").Add("nvpair", "id",
			setID+"-managed", "name", "is-managed", "value", "false")
		return nil
	})
	if err != nil {
		return result, err
	}
	handBack := func() error {
		return commitCleanup(ctx, c, "manage "+id+" again after debugging it", func(root *cib.Element) error {
			e, _, _ := ops.FindResource(root, id)
			dropChildren(e, func(id string) bool { return id == setID })
			return nil
		})
	}
	// Actions that began while the resource was still managed must finish first, and may make this action unsafe.
	var now *view.Cluster
	if err = wait.Settle(ctx); err == nil {
		now, err = view.Read(ctx, c)
	}
	if err == nil {
		err = checkSafe(now, id, &action)
	}
	if err != nil {
		return result, errors.Join(err, handBack())
	}
	wait.Tell(fmt.Sprintf("%s of %s on %s, for at most %s", action.Task, id, action.Node, action.Timeout.Round(time.Second)))
	result, err = api.DebugAction.Call(ctx, c, action)
	if api.CodeOf(err) == api.CodeInvalid {
		return result, errors.Join(err, handBack())
	}
	if err == nil {
		err = wait.Settle(ctx)
	}
	if err != nil {
		return result, fmt.Errorf("%w\n%s stays unmanaged, since the action may still run. Once it has ended, run: "+
			"systole resource refresh %[2]s --wait && systole resource manage %[2]s", err, id)
	}
	return result, handBack()
}

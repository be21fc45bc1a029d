package scheduler_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"systole/cib"
	"systole/scheduler"
)

var seeds = flag.Int("seeds", 200, "how many clusters TestProperties generates")

// TestProperties takes generated clusters through random events. It carries each
// plan out in a random order, and often plans again before the end.
func TestProperties(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			w := newWorld(t, uint64(seed))
			defer func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(w.log, "\n"))
				}
			}()
			for range 6 {
				w.converge()
				w.disturb()
			}
			w.converge()
		})
	}
}

// world is a generated cluster, with the truth about what runs where.
type world struct {
	*bench
	random *rand.Rand
	nodes  []string
	// copies holds the role of each resource on each node where it really runs.
	copies map[placed]cib.Role
	// rejoining holds the remote and guest nodes that were fenced, or whose connections'
	// failures were cleared, since the cluster last settled.
	rejoining map[string]bool
	log       []string
}

type placed struct{ resource, node string }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), copies: map[placed]cib.Role{}}
	w.nodes = []string{"a", "b", "c", "d"}[:2+w.random.IntN(3)]
	config := generate(w.random, w.nodes)
	w.bench, w.log = newBench(t, w.nodes, config), slices.Concat([]string{"> cluster " + strings.Join(w.nodes, " ")}, config)
	return w
}

// generate writes a configuration. Each constraint points at an earlier resource,
// so that the constraints themselves hold no loop.
func generate(random *rand.Rand, nodes []string) (lines []string) {
	write := func(format string, args ...any) {
		lines = append(lines, strings.Split(fmt.Sprintf(format, args...), "\n")...)
	}
	primitive := func(indent, name string) {
		write("%[1]sprimitive %[2]s\n%[1]s  op name=monitor interval=10s", indent, name)
	}
	write("defaults resource-stickiness=%d migration-threshold=%d", pick(random, 1, 100), pick(random, 1, 3))
	places, promotable := slices.Clone(nodes), map[int]bool{}
	if random.IntN(3) == 0 {
		write("primitive far type=remote\n  op name=monitor interval=10s")
		places = append(places, "far")
	}
	for i := range 2 + random.IntN(5) {
		name := "r" + strconv.Itoa(i)
		switch random.IntN(7) {
		case 0:
			write("group %s", name)
			primitive("  ", name+"a")
			primitive("  ", name+"b")
		case 1:
			write("clone %s\n  meta interleave=%t notify=%t", name, pick(random, true, false), pick(random, true, false))
			primitive("  ", name+"c")
		case 2:
			write("clone %s\n  meta promotable=true notify=%t", name, pick(random, true, false))
			primitive("  ", name+"p")
			promotable[i] = true
		case 3:
			write("bundle %s\n  podman image=x replicas=2 promoted-max=%d\n  network control-port=%d", name, random.IntN(2),
				4000+i)
			primitive("  ", name+"p")
		default:
			primitive("", name)
			write("  meta allow-migrate=%t", random.IntN(3) == 0)
		}
		if random.IntN(3) == 0 {
			write("rsc_location rsc=%s node=%s score=%s", name, pick(random, places...), pick(random, "50", "500", "-INFINITY"))
		}
		if i == 0 || random.IntN(2) == 0 {
			continue
		}
		other, role, task := random.IntN(i), "Started", "start"
		if promotable[other] {
			role, task = "Promoted", "promote"
		}
		if random.IntN(3) > 0 {
			write("rsc_colocation rsc=%s with-rsc=r%d with-rsc-role=%s score=%s", name, other, role,
				pick(random, "INFINITY", "INFINITY", "-INFINITY", "200"))
		}
		if random.IntN(3) > 0 {
			write("rsc_order first=r%d first-action=%s then=%s then-action=start kind=%s", other, task, name,
				pick(random, "Mandatory", "Mandatory", "Optional"))
		}
	}
	return lines
}

func (w *world) command(words ...string) {
	w.log = append(w.log, "> "+strings.Join(words, " "))
	w.do(words)
}

// disturb makes one thing happen. The first node is never lost, so one can always fence.
func (w *world) disturb() {
	state := w.Inspect()
	n := pick(w.random, state.Nodes...)
	switch event := w.random.IntN(6); {
	case n.Kind == scheduler.Controller && !n.Online:
		w.command("join", n.Name)
	case event == 0 && n.Online && n.Name != w.nodes[0]:
		w.command("lose", n.Name)
	case event == 1 && n.Kind == scheduler.Controller:
		w.command("attribute", n.Name, "standby="+strconv.FormatBool(!n.Standby))
	case event == 2 && len(n.Running) > 0:
		r := pick(w.random, n.Running...)
		task, interval := "stop", "0"
		if ops := r.Config.Operations; w.random.IntN(4) > 0 && len(ops) > 0 || n.Name == w.nodes[0] {
			task, interval = "monitor", ops[0].Interval.String()
		}
		w.command("result", r.ID, task, interval, n.Name, "1")
	case event == 3:
		r := pick(w.random, w.Config.Resources[1:]...)
		w.command("set", r.ID, "meta", "target-role="+pick(w.random, "Stopped", "Started"))
	default:
		for _, r := range n.Running {
			if r.Promotable {
				w.command("attribute", n.Name, "master-"+r.HistoryID+"="+strconv.Itoa(1+w.random.IntN(100)))
			}
		}
	}
}

// converge plans and acts until nothing is left to do.
func (w *world) converge() {
	w.t.Helper()
	w.rejoining = map[string]bool{}
	for whole := 0; whole < 6; {
		plan := w.checkedPlan()
		if !slices.ContainsFunc(plan.Actions, func(a cib.Action) bool { return a.Kind != cib.ActionMilestone }) {
			return
		}
		part := len(plan.Actions)
		if w.random.IntN(2) == 0 {
			part = 1 + w.random.IntN(part)
		} else {
			whole++
		}
		w.checkNoReversal(w.carryOut(plan, part))
	}
	w.t.Fatal("the cluster does not settle")
}

func (w *world) checkedPlan() *scheduler.Plan {
	plan := w.Plan()
	w.log = append(append(w.log, "> plan"), describePlan(plan, false)...)
	if !reflect.DeepEqual(plan.Actions, w.Plan().Actions) {
		w.t.Fatal("the same input gave two plans")
	}
	for i, a := range plan.Actions {
		if a.ID != i || slices.ContainsFunc(a.After, func(first int) bool { return first >= i }) {
			w.t.Fatalf("%s waits for a later action", scheduler.Label(&a))
		}
		if a.Kind != cib.ActionMilestone && a.Reason == "" {
			w.t.Fatalf("%s has no reason", scheduler.Label(&a))
		}
	}
	if len(plan.Problems) > 0 {
		w.t.Fatalf("problems: %q", plan.Problems)
	}
	return plan
}

// carryOut finishes some of a plan's actions, in any order that the plan allows.
func (w *world) carryOut(plan *scheduler.Plan, count int) (finished []*cib.Action) {
	done := make([]bool, len(plan.Actions))
	for range count {
		var ready []*cib.Action
		for i := range plan.Actions {
			if a := &plan.Actions[i]; !done[i] && !slices.ContainsFunc(a.After, func(id int) bool { return !done[id] }) {
				ready = append(ready, a)
			}
		}
		a := pick(w.random, ready...)
		if a.Kind != cib.ActionMilestone && a.Task != cib.TaskMonitor && count < len(plan.Actions) {
			w.log = append(w.log, "# done: "+scheduler.Label(a))
		}
		w.observe(a)
		w.Finish(a, a.Expect)
		done[a.ID], finished = true, append(finished, a)
	}
	return finished
}

// observe keeps the truth, and checks that nothing runs or is promoted twice. What
// was on a lost node counts as running until that node is fenced.
func (w *world) observe(a *cib.Action) {
	here := placed{a.Resource, a.Node}
	switch {
	case a.Kind == cib.ActionFence || a.Task == scheduler.TaskGuestFenced:
		w.powerOff(a.Node)
		w.rejoining[a.Node] = !slices.Contains(w.nodes, a.Node)
	case a.Kind == cib.ActionClearFailures && a.Agent.IsConnection():
		w.rejoining[a.Resource] = true
	case a.Kind != cib.ActionRun:
	case a.Task == cib.TaskStop:
		delete(w.copies, here)
		if bundle, index, isContainer := strings.Cut(a.Resource, "-podman"); isContainer {
			w.powerOff(bundle + index)
		}
	case a.Task == cib.TaskMigrateFrom:
		delete(w.copies, placed{a.Resource, a.Meta.Get("migrate_source")})
		w.occupy(a, cib.RoleStarted)
	case a.Task == cib.TaskStart || a.Task == cib.TaskDemote:
		w.occupy(a, cib.RoleStarted)
	case a.Task == cib.TaskPromote:
		w.occupy(a, cib.RolePromoted)
	}
}

func (w *world) powerOff(node string) {
	for other := range w.copies {
		if other.node == node {
			w.observe(&cib.Action{Kind: cib.ActionRun, Task: cib.TaskStop, Resource: other.resource, Node: node})
		}
	}
}

func (w *world) occupy(a *cib.Action, role cib.Role) {
	// Two connections to one node do no harm, which is why they need no fencing.
	single := a.Meta.Get("clone") == "" && !a.Agent.IsConnection()
	for other, otherRole := range w.copies {
		elsewhere, bothPromoted := other.resource == a.Resource && other.node != a.Node,
			role == cib.RolePromoted && otherRole == role
		if elsewhere && (single || bothPromoted) {
			w.t.Fatalf("%s, while it is %v on %s", scheduler.Label(a), otherRole, other.node)
		}
	}
	w.copies[placed{a.Resource, a.Node}] = role
}

// checkNoReversal checks that the next plan takes nothing off a node that the last
// has just put there, and demotes nothing that it has just promoted.
func (w *world) checkNoReversal(finished []*cib.Action) {
	next := w.Plan()
	// A rejoining node is news: it comes back empty, without its scores or its failures.
	// That excuses what is tied to it, or to a change on it.
	excused := map[int]bool{}
	for name, rejoining := range w.rejoining {
		excused[next.Group(name)] = excused[next.Group(name)] || rejoining
	}
	for _, change := range next.Changes() {
		if w.rejoining[change.From] || w.rejoining[change.To] {
			excused[next.Group(change.Resource)] = true
		}
	}
	for _, change := range next.Changes() {
		if excused[next.Group(change.Resource)] {
			continue
		}
		for _, a := range finished {
			arrived := a.Task == cib.TaskStart || a.Task == cib.TaskMigrateFrom
			left := change.To != change.From
			same := a.Kind == cib.ActionRun && a.Node == change.From && cib.BaseName(change.Resource) == a.Resource
			demoted := a.Task == cib.TaskPromote && change.ToRole != cib.RolePromoted
			if same && (arrived && left || demoted) {
				w.t.Fatalf("after %s, the next plan is:\n%s", scheduler.Label(a), strings.Join(describePlan(next, false), "\n"))
			}
		}
	}
}

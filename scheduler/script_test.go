package scheduler_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/scheduler"
)

var update = flag.Bool("update", false, "write the present output into the scripts in testdata")

// TestScripts runs the scenarios in testdata. In a script, a line that begins
// with ">" is a command, and the lines after it are its input or its expected
// output. "> cluster" begins a new scenario. [bench.do] lists the commands.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { runScript(t, path) })
	}
}

func runScript(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	var b *bench
	var rewritten []string
	for i := 0; i < len(lines); i++ {
		rewritten = append(rewritten, lines[i])
		command, ok := strings.CutPrefix(lines[i], "> ")
		if !ok {
			continue
		}
		at, end := i+1, i+1
		for end < len(lines) && lines[end] != "" && lines[end][0] != '>' && lines[end][0] != '#' {
			end++
		}
		body, words := lines[at:end], strings.Fields(command)
		got := body
		switch i = end - 1; words[0] {
		case "cluster":
			b = newBench(t, words[1:], body)
		case "add":
			b.add(body)
		default:
			got = b.do(words)
		}
		if rewritten = append(rewritten, got...); !*update && !slices.Equal(got, body) {
			t.Errorf("%s:%d: %s\ngot:\n%s\nwant:\n%s", path, at, command, strings.Join(got, "\n"), strings.Join(body, "\n"))
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(rewritten, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// bench is a simulated cluster whose configuration a test can edit.
type bench struct {
	*scheduler.Simulation
	t    testing.TB
	root *cib.Element
	ids  int
}

// newBench starts a cluster whose nodes are up, with a fence device.
func newBench(t testing.TB, nodes, config []string) *bench {
	b := &bench{t: t, root: cib.NewElement("cib")}
	status := &cib.Status{Quorate: true, ElectedID: nodes[0]}
	b.Simulation = &scheduler.Simulation{Status: status, Now: time.Date(2030, time.January, 7, 8, 0, 0, 0, time.UTC)}
	for _, name := range nodes {
		b.section("nodes").Add("node", "id", name, "uname", name)
	}
	b.add(append([]string{"primitive power class=stonith type=fence_test", "  meta target-role=Stopped"}, config...))
	for _, name := range nodes {
		b.must(b.NodeUp(name))
	}
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) section(name string) *cib.Element { return b.root.Ensure("configuration").Ensure(name) }

func (b *bench) newID() string {
	b.ids++
	return "id" + strconv.Itoa(b.ids)
}

// add extends the configuration. Each line is an element: its name, its id if it
// needs one, and its attributes. Indentation nests elements.
func (b *bench) add(lines []string) {
	var open []*cib.Element
	for _, line := range lines {
		depth, words := (len(line)-len(strings.TrimLeft(line, " ")))/2, strings.Fields(line)
		var parent *cib.Element
		switch {
		case depth > 0:
			parent = open[depth-1]
		case words[0] == "property":
			parent = b.section("crm_config")
		case words[0] == "defaults":
			parent = b.section("rsc_defaults")
		case words[0] == "tag":
			parent = b.section("tags")
		case strings.HasPrefix(words[0], "rsc_"):
			parent = b.section("constraints")
		default:
			parent = b.section("resources")
		}
		open = append(open[:depth], b.element(parent, words))
	}
	var err error
	b.Config, err = cib.ReadConfig(b.root)
	b.must(err)
}

func (b *bench) element(parent *cib.Element, words []string) *cib.Element {
	sets := map[string]string{
		"property": "cluster_property_set", "defaults": "meta_attributes", "meta": "meta_attributes",
		"params": "instance_attributes", "utilization": "utilization",
	}
	if words[0] == "op" {
		parent = parent.Ensure("operations")
	}
	e := parent.Add(cmp.Or(sets[words[0]], words[0]), "id", b.newID())
	for _, word := range words[1:] {
		switch name, value, isPair := strings.Cut(word, "="); {
		case !isPair:
			e.Set("id", word)
		case sets[words[0]] != "":
			e.Add("nvpair", "id", b.newID(), "name", name, "value", value)
		default:
			e.Set(name, value)
		}
	}
	if e.Name == "primitive" && e.Get("class") == "" && e.Get("template") == "" {
		e.Set("class", "ocf").Set("provider", "pacemaker").Set("type", cmp.Or(e.Get("type"), "Dummy"))
	}
	return e
}

func (b *bench) find(id string) (e, parent *cib.Element) {
	for e, parent := range b.root.Walk() {
		if e.ID() == id && e.Name != "resource_ref" && e.Name != "obj_ref" {
			return e, parent
		}
	}
	b.t.Fatalf("there is no element %s", id)
	return nil, nil
}

// do runs one command, and returns its output.
func (b *bench) do(words []string) (output []string) {
	switch args := words[1:]; words[0] {
	case "set": // set ID meta|params|utilization NAME=VALUE...
		e, _ := b.find(args[0])
		b.element(e, args[1:])
		b.add(nil)
	case "change": // change ID NAME=VALUE: an attribute of the element itself.
		e, _ := b.find(args[0])
		name, value, _ := strings.Cut(args[1], "=")
		e.Set(name, value)
		b.add(nil)
	case "remove": // remove ID
		e, parent := b.find(args[0])
		parent.Remove(e)
		b.add(nil)
	case "attribute": // attribute NODE NAME=VALUE
		name, value, _ := strings.Cut(args[1], "=")
		b.SetAttribute(args[0], name, value)
	case "lose":
		b.must(b.NodeFail(args[0]))
	case "join":
		b.must(b.NodeUp(args[0]))
	case "appear": // appear NODE: it is reachable from now on, but does not join.
		b.must(b.NodeDown(args[0]))
		state := &b.Status.Nodes[slices.IndexFunc(b.Status.Nodes, func(n cib.NodeState) bool { return n.Name == args[0] })]
		state.InCluster, state.Since = true, b.Now.Unix()
	case "quorum":
		b.Status.Quorate = args[0] == "on"
	case "ticket":
		b.Ticket(args[0]).Granted = args[1] == "granted"
	case "wait":
		b.Now = b.Now.Add(cib.DurationOr(args[0], 0))
	case "result": // result RESOURCE TASK INTERVAL NODE CODE
		code, err := strconv.Atoi(args[4])
		b.must(err)
		b.must(b.Inject(args[0], cib.Task(args[1]), cib.DurationOr(args[2], 0), args[3], cib.ExitCode(code)))
	case "finish": // finish TASK: only the first such action of the plan is carried out.
		a := b.firstAction(args[0])
		b.Finish(a, a.Expect)
	case "forget": // forget RESOURCE NODE
		b.Finish(&cib.Action{Kind: cib.ActionForget, Resource: args[0], Instance: args[0], Node: args[1]}, cib.ExitOK)
	case "reloads": // reloads RESOURCE NAME...: its agent can reload all parameters but these.
		b.allowReload(args[0], args[1:])
	case "settle":
		b.settle()
	case "where":
		return b.where()
	case "plan": // plan [all]: without "all", probes and monitors are left out.
		return describePlan(b.Plan(), len(args) > 0)
	case "recheck":
		return []string{"in " + b.Plan().RecheckAt.Sub(b.Now).String()}
	case "explain":
		for _, e := range b.Plan().Explain(args[0]) {
			output = append(output, e.Chain...)
		}
	case "variables": // variables TASK NAME...: the meta attributes of the first such action.
		for _, name := range args[1:] {
			output = append(output, name+"="+strconv.Quote(b.firstAction(args[0]).Meta.Get(name)))
		}
	default:
		b.t.Fatalf("unknown command %q", words[0])
	}
	return output
}

// allowReload adds to a running resource's history what an executor records of an agent that can reload.
func (b *bench) allowReload(id string, fixed []string) {
	state := b.Inspect()
	for _, n := range b.Status.Nodes {
		params := slices.DeleteFunc(slices.Clone(state.Params(state.Resource(id), n.Name)), func(p cib.Pair) bool {
			return !slices.Contains(fixed, p.Name)
		})
		for _, history := range n.Resources {
			for i := 0; history.ID == id && i < len(history.Operations); i++ {
				digests := &history.Operations[i].Digests
				digests.Restart, digests.RestartNames = cib.Digest(params), strings.Join(fixed, " ")
			}
		}
	}
}

func (b *bench) firstAction(task string) *cib.Action {
	actions := b.Plan().Actions
	i := slices.IndexFunc(actions, func(a cib.Action) bool { return a.Kind == cib.ActionRun && string(a.Task) == task })
	if i < 0 {
		b.t.Fatalf("the plan has no %s", task)
	}
	return &actions[i]
}

// settle carries out plans until there is nothing left to do.
func (b *bench) settle() {
	b.t.Helper()
	var plan *scheduler.Plan
	for range 8 {
		if plan = b.Plan(); !slices.ContainsFunc(plan.Actions, func(a cib.Action) bool { return a.Kind != cib.ActionMilestone }) {
			return
		}
		b.Run(plan, nil)
	}
	b.t.Fatalf("the cluster does not settle:\n%s", strings.Join(describePlan(b.Plan(), true), "\n"))
}

// where lists what runs on each node. A star marks what is promoted.
func (b *bench) where() (lines []string) {
	for _, n := range b.Inspect().Nodes {
		var names []string
		for _, r := range n.Running {
			if names = append(names, r.HistoryID); r.Role == cib.RolePromoted {
				names[len(names)-1] += "*"
			}
		}
		if slices.Sort(names); names != nil {
			lines = append(lines, n.Name+": "+strings.Join(names, " "))
		}
	}
	return lines
}

// describePlan numbers the actions in rounds: each is in the round after the last
// that it waits for. The problems follow.
func describePlan(plan *scheduler.Plan, all bool) (lines []string) {
	round, byRound := make([]int, len(plan.Actions)), map[int][]string{}
	for i := range plan.Actions {
		a := &plan.Actions[i]
		for _, first := range a.After {
			round[i] = max(round[i], round[first])
		}
		if a.Kind != cib.ActionMilestone && (all || a.Task != cib.TaskMonitor) {
			round[i]++
			byRound[round[i]] = append(byRound[round[i]], scheduler.Label(a))
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byRound)) {
		slices.Sort(byRound[number])
		lines = append(lines, fmt.Sprintf("%d. %s", number, strings.Join(byRound[number], "; ")))
	}
	if lines == nil {
		lines = []string{"nothing"}
	}
	return append(lines, plan.Problems...)
}

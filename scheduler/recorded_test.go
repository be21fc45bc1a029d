package scheduler_test

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"systole/cib"
	"systole/scheduler"
)

const (
	recordedPath     = "testdata/recorded.sums"
	recordedClusters = 400
)

var transcript = flag.Int("transcript", -1, "print all that TestRecorded digests for this cluster")

// TestRecorded notices a change of behaviour that no scenario was written for. It takes
// generated clusters, with every kind of option, through any events at all, and holds a digest
// of their plans and explanations against the one on record. To see what has changed for
// cluster N, compare the output of -run Recorded -transcript N before and after. If the change
// is meant, give it a scenario, and run -update.
func TestRecorded(t *testing.T) {
	if *transcript >= 0 {
		fmt.Println(strings.Join(playAnything(t, *transcript), "\n"))
		return
	}
	text, err := os.ReadFile(recordedPath)
	if err != nil {
		t.Fatal(err)
	}
	recorded, sums := strings.Fields(string(text)), ""
	for seed := range recordedClusters {
		digest := sha256.Sum256([]byte(strings.Join(playAnything(t, seed), "\n")))
		sum := fmt.Sprintf("%d:%x", seed, digest[:4])
		if !*update && !slices.Contains(recorded, sum) {
			t.Fatalf("cluster %d does not behave as recorded", seed)
		}
		sums += sum + "\n"
	}
	if *update {
		if err := os.WriteFile(recordedPath, []byte(sums), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// improviser makes up a script, and plays it.
type improviser struct {
	*bench
	random *rand.Rand
	// tops and places are the ids of the top-level resources, and the nodes that a constraint can name.
	tops, places []string
	lines        []string
}

func playAnything(t *testing.T, seed int) []string {
	m := &improviser{random: rand.New(rand.NewPCG(uint64(seed), 1))}
	nodes := []string{"a", "b", "c"}[:2+m.random.IntN(2)]
	m.places = slices.Clone(nodes)
	m.configure()
	m.bench = newBench(t, nodes, m.lines)
	m.lines = slices.Insert(m.lines, 0, "> cluster "+strings.Join(nodes, " "))
	for _, n := range nodes {
		m.command("set", n, "utilization", "cpu="+m.oneOf("2 3 9"))
		m.command("attribute", n, "site="+m.oneOf("east west"))
	}
	m.report()
	for range 4 {
		m.command("run")
		m.promoteSome()
		for range m.random.IntN(3) {
			m.command("run")
		}
		for range 1 + m.random.IntN(3) {
			m.disturb()
		}
		m.report()
	}
	return m.lines
}

func (m *improviser) oneOf(words string) string { return pick(m.random, strings.Fields(words)...) }

func (m *improviser) oneIn(n int) bool { return m.random.IntN(n) == 0 }

// some picks each of some words with a chance of one in n.
func (m *improviser) some(n int, words string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(words), func(string) bool { return !m.oneIn(n) }), " ")
}

func (m *improviser) write(format string, args ...any) {
	m.lines = append(m.lines, strings.Split(fmt.Sprintf(format, args...), "\n")...)
}

func (m *improviser) command(words ...string) {
	m.lines = append(append(m.lines, "> "+strings.Join(words, " ")), m.do(words)...)
}

func (m *improviser) configure() {
	m.write("property %s",
		m.some(7, `fencing-enabled=false placement-strategy=balanced placement-strategy=minimal shutdown-lock=true
		no-quorum-policy=freeze no-quorum-policy=demote concurrent-fencing=false priority-fencing-delay=9 shutdown-lock-limit=1m
		start-failure-is-fatal=false`))
	m.write("defaults resource-stickiness=%s %s", m.oneOf("0 1 100"), m.some(3, "migration-threshold=1 failure-timeout=1m"))
	if m.oneIn(8) {
		m.write("primitive san class=stonith type=fence_scsi\n  meta provides=unfencing")
	}
	if m.oneIn(3) {
		m.write("primitive far type=remote\n  params %s\n  op name=monitor interval=10s", m.some(3, "reconnect_interval=1m"))
		m.tops, m.places = append(m.tops, "far"), append(m.places, "far")
	}
	if m.oneIn(4) {
		m.primitive("", "vm", "remote-node=guest")
		m.tops, m.places = append(m.tops, "vm"), append(m.places, "guest")
	}
	if m.oneIn(8) {
		m.primitive("", "box", "")
		m.primitive("", "boxed", "container=box")
		m.tops = append(m.tops, "box", "boxed")
	}
	for i := range 2 + m.random.IntN(3) {
		id := "r" + strconv.Itoa(i)
		m.resource(id)
		m.constrain(id)
		m.tops = append(m.tops, id)
	}
}

func (m *improviser) primitive(indent, id, meta string) {
	m.write("%sprimitive %s\n%[1]s  meta %[3]s %s %s", indent, id, meta, m.some(2, "allow-migrate=true"),
		m.some(10, "priority=5 requires=quorum critical=false multiple-active=stop_unexpected"))
	m.write("%s  utilization cpu=1\n%[1]s  op name=monitor interval=10s %s", indent,
		m.some(12, "on-fail=block on-fail=ignore on-fail=standby on-fail=stop on-fail=fence"))
	if m.oneIn(6) {
		m.write("%s  op name=%s interval=0 on-fail=%s", indent, m.oneOf("stop stop start demote"), m.oneOf("block block ignore"))
	}
	if m.oneIn(2) {
		m.write("%s  op name=monitor interval=11s role=%s", indent, m.oneOf("Promoted Promoted Stopped"))
	}
}

func (m *improviser) resource(id string) {
	cloning := m.some(2, "promotable=true notify=true interleave=true") + " " +
		m.some(6, "ordered=true clone-max=2 clone-min=2 clone-node-max=2 promoted-max=2")
	switch m.oneOf("primitive primitive group clone clone cloned-group bundle") {
	case "primitive":
		m.primitive("", id, "")
	case "group":
		m.write("group %s\n  meta %s", id, m.some(9, "ordered=false collocated=false"))
		for _, member := range []string{"a", "b", "c"} {
			m.primitive("  ", id+member, "")
		}
	case "clone":
		m.write("clone %s\n  meta %s", id, cloning)
		m.primitive("  ", id+"p", "")
	case "cloned-group":
		m.write("clone %s\n  meta %s\n  group %[1]sg\n    meta %[3]s", id, cloning, m.some(5, "ordered=false"))
		m.primitive("    ", id+"a", "")
		m.primitive("    ", id+"b", "")
	case "bundle":
		m.write("bundle %s\n  meta %s", id, m.some(2, "notify=true interleave=true container-attribute-target=host"))
		m.write("  podman image=x replicas=2 promoted-max=%s %s", m.oneOf("0 1"), m.some(6, "replicas-per-host=2"))
		m.write("  network %s", m.oneOf("control-port=4000 ip-range-start=10.0."+id[1:]+".1"))
		m.primitive("  ", id+"p", "")
	}
}

func (m *improviser) constrain(id string) {
	for range m.random.IntN(3) {
		m.write("rsc_location rsc=%s node=%s score=%s %s", id, pick(m.random, m.places...),
			m.oneOf("-5 50 500 INFINITY -INFINITY"),
			m.some(14, "role=Promoted resource-discovery=never resource-discovery=exclusive"))
	}
	for _, other := range m.tops {
		if m.oneIn(3) {
			m.write("rsc_colocation rsc=%s with-rsc=%s score=%s %s", id, other, m.oneOf("INFINITY INFINITY -INFINITY 200 -200"),
				m.some(6, "with-rsc-role=Promoted rsc-role=Promoted rsc-role=Unpromoted node-attribute=site influence=false"))
		}
		if m.oneIn(2) {
			m.write("rsc_order first=%s then=%s then-action=start %s", other, id, m.some(8, `kind=Optional symmetrical=false
				first-action=promote then-action=promote first-action=stop require-all=false`))
		}
	}
}

func (m *improviser) promoteSome() {
	for _, n := range m.Inspect().Nodes {
		for _, r := range n.Running {
			if r.Promotable && !m.oneIn(3) {
				m.command("attribute", pick(m.random, n.Name, n.Name, m.places[0]), "master-"+r.HistoryID+"="+m.oneOf("0 5 10"))
			}
		}
	}
}

func (m *improviser) disturb() {
	n := pick(m.random, m.Inspect().Nodes...)
	switch event := m.oneOf("node node resource resource resource configuration action action time"); {
	case n.Kind == scheduler.Controller && !n.Online:
		m.command("join", n.Name)
	case event == "node" && m.oneIn(2):
		m.command("lose", n.Name)
		m.command("quorum", m.oneOf("on on on off"))
	case event == "node":
		m.command("attribute", n.Name, m.oneOf("standby=on standby=on standby=off maintenance=true shutdown=1894003200"))
	case event == "resource" && len(n.Running) > 0:
		m.disturbResource(pick(m.random, n.Running...), n.Name)
	case event == "configuration" && m.oneIn(4) && len(m.tops) > 2:
		last := len(m.tops) - 1
		m.command("remove", m.tops[last])
		m.tops = m.tops[:last]
	case event == "configuration":
		m.command(append([]string{"set", pick(m.random, m.tops...)}, strings.Split(m.oneOf(`meta,target-role=Stopped
			meta,target-role=Started meta,is-managed=false meta,clone-max=1 params,port=2`), ",")...)...)
	case event == "action":
		m.finishSome()
	default:
		m.command("wait", m.oneOf("1s 60s 61s"))
	}
}

func (m *improviser) disturbResource(r *scheduler.Resource, node string) {
	switch m.oneOf("monitor monitor stop forget elsewhere any change") {
	case "monitor":
		m.command("result", r.ID, "monitor", "10s", node, m.oneOf("1 1 2 6 7 9"))
	case "stop":
		m.command("result", r.ID, "stop", "0", node, m.oneOf("0 1 5"))
	case "any":
		m.command("result", r.ID, m.oneOf("start promote demote monitor"), "0", node, m.oneOf("0 1 5 7 8"),
			m.oneOf("error error pending not-installed not-connected"))
	case "change":
		m.changeDefinition(r)
	case "forget":
		m.command("forget", r.HistoryID, pick(m.random, node, m.places[0]))
	case "elsewhere":
		m.command("result", r.ID, "monitor", "0", m.places[1], m.oneOf("0 1 8"))
	}
}

// changeDefinition gives a configured primitive another agent, or a change that it can reload.
func (m *improviser) changeDefinition(r *scheduler.Resource) {
	switch {
	case r.Orphan || m.Config.Resource(r.Config.ID) == nil || r.Agent.IsConnection():
	case m.oneIn(3):
		m.command("change", r.Config.ID, "type=Other")
	default:
		m.command("reloads", r.ID)
		m.command("set", r.Config.ID, "params", "cache="+m.oneOf("1 2"))
	}
}

// finishSome carries out the beginning of a plan, and may have the last action fail or stay under way.
func (m *improviser) finishSome() {
	actions := m.Plan().Actions
	for i := range actions[:m.random.IntN(len(actions)+1)] {
		a := &actions[i]
		m.write("# done: %s", scheduler.Label(a))
		if a.Kind != cib.ActionRun || a.Task == cib.TaskNotify || !m.oneIn(4) {
			m.Finish(a, a.Expect)
			continue
		}
		m.Finish(a, cib.ExitError)
		m.setOutcome(a.Resource, a.Node, m.oneOf("error timeout pending"))
		return
	}
}

func (m *improviser) report() {
	plan, state := m.Plan(), m.Inspect()
	m.lines = slices.Concat(m.lines, describeNodes(state), describeStatus(state, m.tops), describeWaits(plan),
		describeChanges(plan),
		plan.Problems, []string{plan.RecheckAt.UTC().String()})
	for i := range plan.Actions {
		a := &plan.Actions[i]
		if slices.ContainsFunc(a.After, func(first int) bool { return first >= i }) {
			m.t.Fatalf("%s waits for a later action:\n%s", scheduler.Label(a), strings.Join(m.lines, "\n"))
		}
		if a.Kind != cib.ActionMilestone && !a.IsProbe() {
			m.lines = append(m.lines, describeAction(a)...)
		}
	}
	for _, id := range m.tops {
		explanations := plan.Explain(id)
		m.write("%s is in group %d", id, plan.Group(id))
		m.lines = append(m.lines, describeScores(explanations)...)
		for _, e := range explanations {
			m.lines = append(m.lines, e.Chain...)
		}
	}
}

//go:build long

package oracle

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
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

var themeNames = flag.String("themes", "capacity,groups,ties,standby,guests,migration,reload",
	"the kinds of cluster that TestGenerated makes")

// themes each write a small cluster, and take it to a state that is worth planning for.
var themes = map[string]func(*site){
	"capacity":  (*site).competeForCapacity,
	"groups":    (*site).competeInGroups,
	"ties":      (*site).breakTies,
	"standby":   (*site).evacuateGroups,
	"reload":    (*site).changeParameters,
	"guests":    (*site).loseHost,
	"migration": (*site).interruptMigrations,
}

// TestGenerated compares the two schedulers on clusters of its own making, and so needs no CIBs.
func TestGenerated(t *testing.T) {
	out, names := cmp.Or(*keep, t.TempDir()), strings.Split(*themeNames, ",")
	must(t, os.MkdirAll(out, 0o755))
	c := comparison{T: t, scratch: t.TempDir()}
	for i := range *count {
		theme := names[i%len(names)]
		if themes[theme] == nil {
			t.Fatalf("there is no theme %q", theme)
		}
		s := newSite(t, rand.New(rand.NewPCG(*seed, uint64(i))))
		themes[theme](s)
		cib.WriteStatus(s.root, s.Status)
		name := filepath.Join(out, fmt.Sprintf("%s.%d", theme, i))
		if want, err := c.theirs(s.root, name+".exp"); err == nil {
			must(t, os.WriteFile(name+".xml", s.root.XML(), 0o644))
			c.compare(name+".xml", want)
		}
	}
	c.conclude()
}

// site is a simulated cluster with its CIB.
type site struct {
	*scheduler.Simulation
	mutant
	t     *testing.T
	nodes []string
}

func newSite(t *testing.T, random *rand.Rand) *site {
	now := time.Date(2030, time.January, 7, 8, 0, 0, 0, time.UTC)
	s := &site{
		t: t, nodes: []string{"n1", "n2", "n3", "n4"}[:2+random.IntN(3)],
		Simulation: &scheduler.Simulation{Status: &cib.Status{Quorate: true, ElectedID: "n1", FeatureSet: "3.16.1"}, Now: now},
		mutant: mutant{random: random, root: cib.NewElement("cib", "validate-with", "pacemaker-3.9", "crm_feature_set", "3.16.1",
			"admin_epoch", "0", "epoch", "1", "num_updates", "0", "execution-date", strconv.FormatInt(now.Unix(), 10))},
	}
	for _, name := range []string{"crm_config", "nodes", "resources", "constraints", "rsc_defaults"} {
		s.section(name)
	}
	for _, name := range s.nodes {
		s.section("nodes").Add("node", "id", name, "uname", name)
	}
	s.section("resources").Add("primitive", "id", "power", "class", "stonith", "type", "fence_test")
	setPair(s.section("rsc_defaults"), "meta_attributes", "resource-stickiness", s.oneOf("0", "0", "1", "100", "INFINITY"))
	s.reread()
	for _, name := range s.nodes {
		must(t, s.NodeUp(name))
	}
	return s
}

func (s *site) section(name string) *cib.Element { return s.root.Ensure("configuration").Ensure(name) }

func (s *site) oneOf(choices ...string) string { return pick(s.random, choices) }

func (s *site) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *site) reread() {
	var err error
	s.Config, err = cib.ReadConfig(s.root)
	must(s.t, err)
}

func (s *site) settle() {
	s.reread()
	for range 4 {
		s.Run(s.Plan(), nil)
	}
}

func (s *site) primitive(parent *cib.Element, id string) *cib.Element {
	e := parent.Add("primitive", "id", id, "class", "ocf", "provider", "pacemaker", "type", "Dummy")
	e.Add("operations").Add("op", "id", id+"-monitor", "name", "monitor", "interval", "10s")
	return e
}

func (s *site) constrain(kind string, attributes ...string) *cib.Element {
	constraints := s.section("constraints")
	return constraints.Add(kind, append([]string{"id", "c" + strconv.Itoa(len(constraints.Children))}, attributes...)...)
}

// addServices adds primitives and groups, with some priorities, locations and colocations.
func (s *site) addServices(groupOneIn int) {
	for i := range 2 + s.random.IntN(3) {
		id := "r" + strconv.Itoa(i)
		var e *cib.Element
		if s.oneIn(groupOneIn) {
			e = s.section("resources").Add("group", "id", id)
			s.primitive(e, id+"a")
			s.primitive(e, id+"b")
		} else {
			e = s.primitive(s.section("resources"), id)
		}
		if s.oneIn(3) {
			setPair(e, "meta_attributes", "priority", s.oneOf("1", "5", "10"))
		}
		for _, n := range s.nodes {
			if s.oneIn(3) {
				s.constrain("rsc_location", "rsc", id, "node", n, "score",
					s.oneOf("10", "50", "100", "200", "INFINITY", "-INFINITY"))
			}
		}
		for j := range i {
			if s.oneIn(4) {
				s.constrain("rsc_colocation", "rsc", id, "with-rsc", "r"+strconv.Itoa(j), "score",
					s.oneOf("INFINITY", "-INFINITY", "-INFINITY", "100"))
			}
		}
	}
}

func (s *site) competeForCapacity() {
	s.addServices(5)
	for _, n := range s.all("node") {
		setPair(n, "utilization", "cpu", s.oneOf("2", "4", "6"))
	}
	for _, r := range s.all("primitive")[1:] {
		setPair(r, "utilization", "cpu", s.oneOf("1", "2", "4"))
	}
	if s.oneIn(2) {
		s.settle()
	}
	setPair(s.section("crm_config"), "cluster_property_set", "placement-strategy", s.oneOf("utilization", "minimal", "balanced"))
	if s.oneIn(2) {
		s.settle()
		s.SetAttribute(s.oneOf(s.nodes...), "standby", "on")
	}
}

func (s *site) competeInGroups() {
	s.addServices(1)
	for _, r := range s.all("primitive", "group")[1:] {
		if s.oneIn(4) {
			setPair(r, "meta_attributes", s.oneOf("priority", "resource-stickiness"), s.oneOf("1", "2", "100"))
		}
	}
	if s.oneIn(3) {
		s.constrain("rsc_order", "first", "r0", "then", "r1")
	}
	s.settle()
	s.SetAttribute(s.oneOf(s.nodes...), "standby", "on")
}

// breakTies starts groups of several sizes and priorities on any nodes, with few constraints to tell the nodes apart.
func (s *site) breakTies() {
	for i := range 2 + s.random.IntN(3) {
		id, home := "g"+strconv.Itoa(i), s.oneOf(s.nodes...)
		group := s.section("resources").Add("group", "id", id)
		setPair(group, "meta_attributes", "priority", s.oneOf("0", "1", "2", "-1"))
		for _, n := range s.nodes {
			if s.oneIn(3) {
				s.constrain("rsc_location", "rsc", id, "node", n, "score", s.oneOf("0", "100", "100", "-100", "INFINITY"))
			}
		}
		for j := range 1 + s.random.IntN(4) {
			member := s.primitive(group, id+"-"+strconv.Itoa(j))
			s.reread()
			if !s.oneIn(8) {
				must(s.t, s.Inject(member.ID(), cib.TaskStart, 0, home, cib.ExitOK))
			}
		}
	}
	setPair(s.section("crm_config"), "cluster_property_set", "symmetric-cluster", s.oneOf("true", "true", "false"))
	setPair(s.all("node")[s.random.IntN(len(s.nodes))], "instance_attributes", "standby", "on")
}

// evacuateGroups puts one or more nodes in standby under groups of several priorities, which avoid or follow each other.
func (s *site) evacuateGroups() {
	count := 2 + s.random.IntN(4)
	for i := range count {
		id := "g" + strconv.Itoa(i)
		group := s.section("resources").Add("group", "id", id)
		for j := range 1 + s.random.IntN(4) {
			s.primitive(group, id+"-"+strconv.Itoa(j))
		}
		// The priority is on the group or on a member, and is a meta attribute or, as in old CIBs, a parameter.
		holder := pick(s.random, []*cib.Element{group, group, pick(s.random, group.Children)})
		setPair(holder, s.oneOf("meta_attributes", "meta_attributes", "instance_attributes"), "priority", s.oneOf("1", "2", "10", "-5"))
		s.preferNodesByRule(id)
		if other := "g" + strconv.Itoa(s.random.IntN(count)); other < id && !s.oneIn(3) {
			pair := []string{id, other}
			s.random.Shuffle(2, func(a, b int) { pair[a], pair[b] = pair[b], pair[a] })
			s.constrain("rsc_colocation", "rsc", pair[0], "with-rsc", pair[1], "score", s.oneOf("-INFINITY", "-INFINITY", "-50", "50"))
			if s.oneIn(3) {
				s.constrain("rsc_order", "first", pair[1], "then", pair[0], "kind", s.oneOf("Mandatory", "Optional"))
			}
		}
	}
	setPair(s.section("crm_config"), "cluster_property_set", "symmetric-cluster", s.oneOf("true", "true", "false"))
	s.settle()
	for range 1 + s.random.IntN(len(s.nodes)-1) {
		setPair(pick(s.random, s.all("node")), "instance_attributes", "standby", "on")
	}
}

// preferNodesByRule scores some nodes for a resource, with one constraint for each.
func (s *site) preferNodesByRule(id string) {
	for _, n := range s.nodes {
		if !s.oneIn(3) {
			location := s.constrain("rsc_location", "rsc", id)
			location.Add("rule", "id", location.ID()+"-rule", "score", s.oneOf("0", "10", "100", "1000", "INFINITY")).
				Add("expression", "id", location.ID()+"-node", "attribute", "#uname", "operation", "eq", "value", n)
		}
	}
}

// changeParameters changes a parameter that can be reloaded, or one that cannot, in a primitive, a group or a clone.
func (s *site) changeParameters() {
	parent, top := s.section("resources"), "app"
	if kind := s.oneOf("", "group", "clone"); kind != "" {
		parent, top = parent.Add(kind, "id", "outer"), "outer"
	}
	app := s.primitive(parent, "app")
	setPair(app, "instance_attributes", "soft", "1")
	setPair(app, "instance_attributes", "hard", "1")
	switch parent.Name {
	case "group":
		s.primitive(parent, "member")
	case "resources":
		setPair(app, "meta_attributes", "allow-migrate", s.oneOf("true", "false"))
	}
	other := s.primitive(s.section("resources"), "other")
	pair := pick(s.random, [][2]string{{top, "other"}, {"other", top}})
	s.constrain("rsc_order", "first", pair[0], "then", pair[1], "kind", s.oneOf("Mandatory", "Optional"))
	s.settle()
	s.markReloadable("app", "hard")

	setPair(app, "instance_attributes", s.oneOf("soft", "soft", "soft", "hard", "new"), "2")
	switch s.random.IntN(7) {
	case 0:
		setPair(other, "instance_attributes", "new", "2")
	case 1:
		s.SetAttribute(s.oneOf(s.nodes...), "standby", "on")
	case 2:
		s.constrain("rsc_location", "rsc", top, "node", s.oneOf(s.nodes...), "score", s.oneOf("INFINITY", "-INFINITY"))
	case 3:
		name, value := s.choose("target-role=Stopped is-managed=false maintenance=true")
		setPair(pick(s.random, []*cib.Element{app, other}), "meta_attributes", name, value)
	case 4:
		app.Child("operations").Child("op").Set(s.oneOf("interval", "timeout"), "33s")
	}
}

// markReloadable records that a resource was started by an agent that can reload all parameters but one, whose value was 1.
func (s *site) markReloadable(id, parameter string) {
	for _, node := range s.Status.Nodes {
		for _, history := range node.Resources {
			for i := range history.Operations {
				if op := &history.Operations[i]; history.ID == id && op.Task == cib.TaskStart {
					op.Digests.RestartNames = " " + parameter + " "
					op.Digests.Restart = cib.Digest(cib.Pairs{{Name: parameter, Value: "1"}})
				}
			}
		}
	}
}

func (s *site) loseHost() {
	bundle := s.section("resources").Add("bundle", "id", "db")
	bundle.Add("podman", "image", "db", "replicas", strconv.Itoa(len(s.nodes)), "promoted-max", s.oneOf("0", "1", "2"))
	bundle.Add("network", "control-port", "3121")
	setPair(bundle, "meta_attributes", "notify", s.oneOf("true", "false"))
	s.primitive(bundle, "sql")
	if s.oneIn(2) {
		setPair(s.primitive(s.section("resources"), "vm"), "meta_attributes", "remote-node", "guest")
		s.primitive(s.section("resources"), "app")
		s.constrain("rsc_location", "rsc", "app", "node", "guest", "score", "100")
		s.constrain("rsc_location", "rsc", "db", "node", "guest", "score", "-INFINITY", "resource-discovery", "never")
	}
	s.settle()
	for i := range s.nodes {
		s.SetAttribute("db-"+strconv.Itoa(i), "master-sql", s.oneOf("10", "100"))
	}
	s.settle()
	for _, n := range s.nodes[1+s.random.IntN(len(s.nodes)-1):] {
		must(s.t, s.NodeFail(n))
	}
	s.Status.Quorate = s.oneIn(4)
	setPair(s.section("crm_config"), "cluster_property_set", "no-quorum-policy", s.oneOf("stop", "stop", "freeze", "demote"))
}

// interruptMigrations moves a resource about, leaves the last move half done, and may erase its history on a node.
func (s *site) interruptMigrations() {
	setPair(s.primitive(s.section("resources"), "vm"), "meta_attributes", "allow-migrate", "true")
	home := s.constrain("rsc_location", "rsc", "vm", "node", "n1", "score", "INFINITY")
	setPair(s.section("rsc_defaults"), "meta_attributes", "resource-stickiness", "0")
	s.settle()
	keepsHalves := s.oneIn(2)
	for moves := 1 + s.random.IntN(3); moves > 0; moves-- {
		home.Set("node", s.oneOf(s.nodes...))
		s.reread()
		actions := slices.DeleteFunc(s.Plan().Actions, func(a cib.Action) bool {
			return a.Resource != "vm" || a.Kind != cib.ActionRun
		})
		if moves == 1 || s.oneIn(3) {
			actions = actions[:s.random.IntN(len(actions)+1)]
		}
		for i := range actions {
			s.Now = s.Now.Add(time.Second)
			if i == len(actions)-1 && actions[i].Task.IsMigration() && s.oneIn(3) {
				s.Finish(&actions[i], cib.ExitError)
			} else {
				s.Finish(&actions[i], actions[i].Expect)
			}
			if keepsHalves && actions[i].Task.IsMigration() {
				s.keepHalf(&actions[i])
			}
		}
	}
	n := s.oneOf(s.nodes...)
	s.Finish(&cib.Action{Kind: cib.ActionForget, Resource: "vm", Instance: "vm", Node: n}, cib.ExitOK)
	if s.oneIn(2) {
		s.Now = s.Now.Add(time.Second)
		probe := cib.Action{
			Kind: cib.ActionRun, Task: cib.TaskMonitor, Resource: "vm", Instance: "vm", Node: n, Expect: cib.ExitNotRunning,
		}
		probe.Agent = s.Config.Resource("vm").Agent
		s.Finish(&probe, pick(s.random, []cib.ExitCode{cib.ExitNotRunning, cib.ExitNotRunning, cib.ExitOK}))
	}
}

// keepHalf gives a half of a migration an entry of its own in the history, as older versions of Pacemaker do.
func (s *site) keepHalf(a *cib.Action) {
	node := &s.Status.Nodes[slices.IndexFunc(s.Status.Nodes, func(n cib.NodeState) bool { return n.Name == a.Node })]
	history := &node.Resources[slices.IndexFunc(node.Resources, func(h cib.History) bool { return h.ID == a.Resource })]
	half := *history.Latest()
	half.ID = cib.OperationKey(a.Resource, a.Task, 0)
	history.Operations = append(slices.DeleteFunc(history.Operations,
		func(op cib.Operation) bool { return op.ID == half.ID }), half)
}

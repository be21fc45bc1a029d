//go:build long

package oracle

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
)

// mutant is a CIB that is being changed.
type mutant struct {
	root   *cib.Element
	random *rand.Rand
	// label tells which setting was chosen, if any.
	label string
}

// mutations each change one thing, or report that the CIB has no such thing.
var mutations = map[string]func(*mutant) bool{
	"lose": func(m *mutant) bool {
		up := m.controllersUp()
		return len(up) > 1 && pick(m.random, up).Set("in_ccm", "false").Set("crmd", "offline").Set("join", "down") != nil
	},
	"standby": func(m *mutant) bool {
		n := pick(m.random, m.all("node"))
		return n != nil && setPair(n, "instance_attributes", "standby", "on")
	},
	"fail": (*mutant).fail,
	"drop": func(m *mutant) bool {
		return m.remove("rsc_location", "rsc_colocation", "rsc_order", "rsc_ticket")
	},
	"forget": func(m *mutant) bool { return m.remove("lrm_resource") },
	"result": func(m *mutant) bool {
		history := pick(m.random, m.all("lrm_resource"))
		if history == nil || history.Child("lrm_rsc_op") == nil {
			return false
		}
		last := lastOperation(history)
		changed := m.setAttribute([]*cib.Element{last}, "rc-code=0,1,2,3,5,6,7,8,9,190 op-status=-1,2,3,7")
		last.Set("transition-magic", last.Get("op-status")+":"+last.Get("rc-code")+";"+last.Get("transition-key"))
		return changed
	},
	"remove": func(m *mutant) bool { return m.remove("primitive", "group", "clone", "bundle") },
	"leave": func(m *mutant) bool {
		n := pick(m.random, m.controllersUp())
		return n != nil && setPair(transient(n), "instance_attributes", "shutdown", "1500000000")
	},
	"node": func(m *mutant) bool {
		return m.setPair(m.all("node"), "instance_attributes", "maintenance=true terminate=true")
	},
	"health": func(m *mutant) bool {
		setPair(m.all("node")[0], "instance_attributes", "#health-disk", pick(m.random, []string{"red", "yellow", "-5"}))
		return m.setPair(m.all("crm_config"), "cluster_property_set",
			"node-health-strategy=migrate-on-red,only-green,progressive")
	},
	"quorum": func(m *mutant) bool {
		m.root.Set("have-quorum", "0")
		return m.setPair(m.all("crm_config"), "cluster_property_set", "no-quorum-policy=stop,freeze,demote,suicide")
	},
	"option": func(m *mutant) bool {
		return m.setPair(m.all("crm_config"), "cluster_property_set", `symmetric-cluster=false maintenance-mode=true
			stop-all-resources=true enable-startup-probes=false startup-fencing=false concurrent-fencing=false
			placement-strategy=utilization,minimal,balanced shutdown-lock=true priority-fencing-delay=15`)
	},
	"meta": func(m *mutant) bool {
		return m.setPair(m.all("primitive", "group", "clone", "bundle"), "meta_attributes", `priority=10 maintenance=true
			target-role=Stopped,Unpromoted is-managed=false critical=false resource-stickiness=0,INFINITY,-10
			requires=nothing,quorum migration-threshold=1 multiple-active=block,stop_only
			failure-timeout=10 allow-migrate=true,false`)
	},
	"disable": func(m *mutant) bool {
		return m.setPair(m.all("primitive", "group", "clone", "bundle"), "meta_attributes", "target-role=Stopped")
	},
	"clone": func(m *mutant) bool {
		return m.setPair(m.all("clone"), "meta_attributes",
			"notify=true ordered=true interleave=true,false clone-max=1,2,3 clone-min=1,2 promoted-max=0,2")
	},
	"parameter": func(m *mutant) bool { return m.setPair(m.all("primitive"), "instance_attributes", "changed=1") },
	"operation": func(m *mutant) bool {
		return m.setAttribute(m.all("op"), "interval=33s enabled=false timeout=99s role=Stopped start-delay=5s")
	},
	"on-fail": func(m *mutant) bool {
		name, value := m.choose("on-fail=ignore,block,stop,standby,fence,demote")
		for _, op := range m.all("op") {
			op.Set(name, value)
		}
		return m.fail()
	},
	"locate": func(m *mutant) bool {
		r, n := pick(m.random, slices.Collect(m.all("resources")[0].Elements())), pick(m.random, m.all("node"))
		return r != nil && m.setAttribute([]*cib.Element{
			m.all("constraints")[0].Add("rsc_location", "id", "mutated", "rsc", r.ID(), "node", n.Get("uname")),
		}, "score=INFINITY,50,-5,-INFINITY")
	},
	"order": func(m *mutant) bool {
		return m.setAttribute(m.all("rsc_order"), "kind=Optional,Serialize,Mandatory symmetrical=false")
	},
	"colocation": func(m *mutant) bool {
		return m.setAttribute(m.all("rsc_colocation"), "score=-INFINITY,-100,100,INFINITY influence=false")
	},
	"set": func(m *mutant) bool {
		return m.setAttribute(m.all("resource_set"), "sequential=true,false require-all=true,false")
	},
	"ticket": func(m *mutant) bool {
		return m.setAttribute(m.all("ticket_state"), "granted=true,false standby=true,false")
	},
}

// pick returns one of some choices, or the zero value if there is none.
func pick[T any](random *rand.Rand, choices []T) (chosen T) {
	if len(choices) > 0 {
		chosen = choices[random.IntN(len(choices))]
	}
	return chosen
}

func (m *mutant) all(names ...string) (found []*cib.Element) {
	for e := range m.root.Walk() {
		if slices.Contains(names, e.Name) {
			found = append(found, e)
		}
	}
	return found
}

func (m *mutant) controllersUp() []*cib.Element {
	return slices.DeleteFunc(m.all("node_state"), func(n *cib.Element) bool {
		return n.Get("crmd") != "online" && cib.ScoreOr(n.Get("crmd"), 0) == 0
	})
}

func (m *mutant) remove(names ...string) bool {
	doomed := pick(m.random, m.all(names...))
	for e, parent := range m.root.Walk() {
		if e == doomed {
			parent.Remove(e)
			return true
		}
	}
	return false
}

// choose picks from settings that are written as NAME=VALUE,VALUE NAME=VALUE.
func (m *mutant) choose(settings string) (name, value string) {
	name, values, _ := strings.Cut(pick(m.random, strings.Fields(settings)), "=")
	value = pick(m.random, strings.Split(values, ","))
	m.label = "-" + name + "=" + value
	return name, value
}

func (m *mutant) setAttribute(among []*cib.Element, settings string) bool {
	e := pick(m.random, among)
	name, value := m.choose(settings)
	return e != nil && e.Get(name) != value && e.Set(name, value) != nil
}

func (m *mutant) setPair(among []*cib.Element, set, settings string) bool {
	e := pick(m.random, among)
	name, value := m.choose(settings)
	return e != nil && setPair(e, set, name, value)
}

// setPair gives a name a value in one kind of an element's sets, and reports whether that is a change.
func setPair(e *cib.Element, set, name, value string) (changed bool) {
	found := false
	for block := range e.Named(set) {
		for pair := range block.Named("nvpair") {
			if pair.Get("name") == name {
				found, changed = true, changed || pair.Get("value") != value
				pair.Set("value", value)
			}
		}
	}
	if found {
		return changed
	}
	id := "mutated-" + e.ID() + "-" + strings.NewReplacer("#", ".", ":", ".").Replace(name)
	block := e.Child(set)
	if block == nil || block.Get("id-ref") != "" || block.Child("rule") != nil {
		block = cib.NewElement(set, "id", id+"-set")
		e.Children = slices.Insert(e.Children, 0, block)
	}
	block.Add("nvpair", "id", id, "name", name, "value", value)
	return true
}

func transient(state *cib.Element) *cib.Element {
	return state.Ensure("transient_attributes").Set("id", state.ID())
}

func call(op *cib.Element) int { return int(cib.ScoreOr(op.Get("call-id"), 0)) }

func lastOperation(history *cib.Element) *cib.Element {
	return slices.MaxFunc(slices.Collect(history.Elements()), func(a, b *cib.Element) int {
		return cmp.Compare(call(a), call(b))
	})
}

// fail has the last operation of a healthy resource fail when it is run again, or
// now and then a stop.
func (m *mutant) fail() bool {
	state := pick(m.random, m.all("node_state"))
	if state == nil {
		return false
	}
	history := pick(m.random, slices.Collect(state.Ensure("lrm").Ensure("lrm_resources").Elements()))
	if history == nil || history.Child("lrm_rsc_op") == nil {
		return false
	}
	last, id := lastOperation(history), history.ID()
	task, interval, expect := last.Get("operation"), last.Get("interval"), last.Get("rc-code")
	running, repeatable := expect == "0" || expect == "8", task == "start" || task == "promote" || interval != "0"
	failedBefore := slices.ContainsFunc(history.Children, func(op *cib.Element) bool { return op.ID() == cib.FailureSlot(id) })
	if !running || !repeatable || failedBefore {
		return false
	}
	if m.random.IntN(5) == 0 {
		task, interval, expect = "stop", "0", "0"
	}
	key := "1:999:" + expect + ":00000000-0000-0000-0000-000000000000"
	history.Append(last.Clone().Set("id", cib.FailureSlot(id)).Set("operation", task).Set("interval", interval).
		Set("operation_key", id+"_"+task+"_"+interval).Set("call-id", strconv.Itoa(call(last)+1000)).
		Set("rc-code", "1").Set("op-status", "0").Set("transition-key", key).Set("transition-magic", "0:1;"+key))
	failures := "1"
	if task == "start" || task == "stop" {
		failures = "INFINITY"
	}
	return setPair(transient(state), "instance_attributes", "fail-count-"+id+"#"+task+"_"+interval, failures)
}

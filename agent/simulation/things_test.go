package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"systole/cib"
	"systole/executor/instance"
)

// A resource holds a thing that its agent and its parameter name, as an address or a
// mount. Agents know only what they are told, so a stop with other parameters
// succeeds and releases nothing. The executor's own rules decide what they are told.

// definition is what admins have made of one resource.
type definition struct {
	version            int
	otherAgent, absent bool
}

// thing is what one definition of a resource holds.
type thing struct{ resource, agent, version string }

func thingOf(a *cib.Action) thing { return thing{a.Resource, a.Agent.Type, a.Params.Get("version")} }

func (w *world) wanted(id string) thing {
	d, agent := w.definitions[cib.BaseName(id)], "Service"
	if id == database {
		agent = "Database"
	} else if d.otherAgent {
		agent = "OtherService"
	}
	return thing{id, agent, fmt.Sprint(d.version)}
}

// opening is the start of a primitive's XML.
func (w *world) opening(id string) string {
	t := w.wanted(id)
	return fmt.Sprintf(`<primitive id="%s" class="ocf" provider="test" type="%s"><instance_attributes id="%[1]s-params">
		<nvpair id="%[1]s-version" name="version" value="%[3]s"/></instance_attributes>`, id, t.agent, t.version)
}

func holdsThings(a *cib.Action) bool { return a.Kind == cib.ActionRun && a.Agent.Provider == "test" }

// take has a machine hold a thing. Each node has a database of its own.
func (m *machine) take(t thing) {
	for _, other := range m.machines {
		exclusive := t.resource != database && other != m && !other.cutOff && !m.cutOff
		if exclusive && other.things[t] {
			m.violate("never twice: %s is held on %s while it is on %s", t, m.name, other.name)
		}
	}
	m.things[t] = true
}

func (m *machine) releaseAll(resource string) {
	maps.DeleteFunc(m.things, func(t thing, _ bool) bool { return t.resource == resource })
}

// address returns an order's action as its agent gets it. Before a start it stops
// an instance with another definition, as the executor does.
func (m *machine) address(a *cib.Action) *cib.Action {
	running := m.instances[a.Resource]
	if a.Kind != cib.ActionRun {
		return a
	}
	if holdsThings(a) && a.Task == cib.TaskStart && running.OutdatedBy(a) {
		delete(m.things, thingOf(running.StopBefore(a)))
	}
	return running.Address(a)
}

// remember keeps up with what runs, after an agent's answer or a cleanup.
func (m *machine) remember(told *cib.Action, result *cib.Operation) {
	id := told.Resource
	if told.Kind == cib.ActionRun {
		m.instances[id] = m.instances[id].After(told, result)
		return
	}
	if told.Kind == cib.ActionForget && told.Removed {
		m.lose(id) // An admin who has the cluster let go of a removed resource stops it by hand.
	}
	m.instances[id] = m.instances[id].AfterOrder(told)
	m.planRecall(id)
}

func (m *machine) planRecall(id string) {
	if m.instances[id] != nil {
		m.later(instance.RecallAfter, func() { m.recall(id) })
	}
}

// recall probes a running resource whose history no plan has asked for since a cleanup.
func (m *machine) recall(id string) {
	if m.instances[id] == nil || len(m.records[id].History.Operations) > 0 {
		return
	}
	if m.agent == nil || len(m.queues[id]) > 0 {
		m.later(time.Second, func() { m.recall(id) })
		return
	}
	probe := m.instances[id].Probe(id, m.name)
	if result := m.result(probe, probe); result.Leaves(cib.Stopped) >= cib.Active {
		m.report(probe, cib.Update{Result: result})
	}
}

// leftBehind names a thing that is held though no configured resource holds it there, or is "".
func (w *world) leftBehind() string {
	var left []string
	for _, m := range w.machines {
		for t := range m.things {
			if t != w.wanted(t.resource) || w.definitions[t.resource].absent || m.active[t.resource] == cib.RoleUnknown {
				left = append(left, fmt.Sprintf("%s is left behind on %s", t, m.name))
			}
		}
	}
	if len(left) == 0 {
		return ""
	}
	return slices.Min(left)
}

// redefine has an admin change one of some resources.
func redefine(ids []string, change func(*world, *definition)) func(*world, *machine) {
	return func(w *world, _ *machine) {
		id := ids[w.IntN(len(ids))]
		w.administer(func() {
			d := w.definitions[id]
			change(w, &d)
			w.definitions[id] = d
		})
	}
}

var (
	changeParameter = redefine(append([]string{database, "shard"}, singles...),
		func(w *world, d *definition) { d.version = w.IntN(3) })
	changeAgent = redefine(singles, func(_ *world, d *definition) { d.otherAgent = !d.otherAgent })
	removeOrAdd = redefine([]string{"web", "vm"}, func(_ *world, d *definition) { d.absent = !d.absent })
)

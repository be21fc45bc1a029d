package order

import (
	"cmp"
	"strings"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// instanceList holds instances and their nodes, for a pair of notification variables.
type instanceList struct{ instances, nodes []string }

func (l *instanceList) add(r *state.Resource, n *state.Node) {
	l.instances = append(l.instances, r.ID())
	if n != nil {
		l.nodes = append(l.nodes, n.Name())
	}
}

// variables spells the list as notify_NAME_resource and notify_NAME_uname.
func (l *instanceList) variables(name string) cib.Pairs {
	return state.NonEmpty("notify_"+name+"_resource", spaced(l.instances), "notify_"+name+"_uname", spaced(l.nodes))
}

// spaced joins names. An empty list is one space, which agents rely on.
func spaced(names []string) string { return cmp.Or(strings.Join(names, " "), " ") }

// notifyVariables describes a clone's state and its changes to its agent.
func (g *Graph) notifyVariables(clone *resource) (variables cib.Pairs) {
	var byRole [cib.RolePromoted + 1]instanceList
	var active instanceList
	for r := range clone.Primitives() {
		byRole[r.Role()].add(r, r.CurrentNode())
		if r.Role() > cib.RoleStopped {
			active.add(r, r.CurrentNode())
		}
	}
	for change := range steps.RoleChanges {
		variables = append(variables, g.announced(clone, change).variables(string(change.Task()))...)
	}
	variables = append(variables, active.variables("active")...)
	for _, name := range [...]string{"promoted", "master"} {
		variables = append(variables, byRole[cib.RolePromoted].variables(name)...)
	}
	for _, name := range [...]string{"unpromoted", "slave"} {
		variables = append(variables, byRole[cib.RoleUnpromoted].variables(name)...)
	}
	variables = append(variables, cib.Pair{Name: "notify_inactive_resource", Value: spaced(byRole[cib.RoleStopped].instances)})
	return append(variables, g.nodeVariables(clone)...)
}

// announced lists the instances of a clone that make a change.
func (g *Graph) announced(clone *resource, change steps.Purpose) *instanceList {
	changing := &instanceList{}
	for r := range clone.Primitives() {
		for _, s := range g.of(r).begins(change) {
			if s.isAnnounced() && !s.isStuckInGuest() {
				changing.add(r, s.Node)
			}
		}
	}
	return changing
}

// nodeVariables lists all nodes, the nodes that a clone is scored for, and, if the clone asks for those, all hosts.
func (g *Graph) nodeVariables(clone *resource) cib.Pairs {
	if g.allNames == "" {
		var names, hosts []string
		for _, n := range g.cluster.Nodes() {
			names, hosts = append(names, n.Name()), append(hosts, cmp.Or(n.Host(), n).Name())
		}
		g.allNames, g.allHosts = spaced(names), spaced(hosts)
	}
	var available []string
	for _, n := range g.cluster.Nodes() {
		if g.isAvailable(clone, n) {
			available = append(available, n.Name())
		}
	}
	variables := state.NonEmpty("notify_all_uname", g.allNames, "notify_available_uname", spaced(available))
	if clone.UsesHostAttributes() {
		variables = append(variables, cib.Pair{Name: "notify_all_hosts", Value: g.allHosts})
	}
	return variables
}

// isAvailable reports whether notify_available_uname lists a node. Agents expect every node that is scored, whatever its score.
func (g *Graph) isAvailable(clone *resource, n *state.Node) bool {
	switch {
	case g.scores.Candidates(clone.Resource).Has(n):
		return true
	case !g.options.Symmetric:
		return false
	case clone.Parent().IsBundle():
		return n.Replica() == nil
	}
	return g.list.Liveness(n).Unclean && (n.IsController() || !n.Online())
}

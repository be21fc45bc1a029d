package scheduler

import (
	"cmp"
	"slices"
	"strings"

	"systole/cib"
)

// notice holds the markers around the notifications of one change of a clone.
type notice struct {
	// The instances are told between before and ready, and between after and told.
	before, ready, after, told *step
}

// addNotice wraps a clone's change in its notifications. What waits for the
// change also waits until all instances have been told of it.
func (c *cluster) addNotice(clone *resource, p change) {
	phase := &clone.phases[p]
	begin, end := phase.steps[0], phase.ends[0]
	n := &notice{
		before: c.marker(clone, "pre_notify_"+p.task()), ready: c.marker(clone, "confirmed-pre_notify_"+p.task()),
		after: c.marker(clone, "post_notify_"+p.doneLabel()), told: c.marker(clone, "confirmed-post_notify_"+p.doneLabel()),
	}
	n.told.parts, n.told.least = end.parts, end.least
	c.orderEach(end.parts, []*step{n.told}, sums)
	c.order(n.before, n.ready, plain)
	c.order(n.ready, begin, plain)
	c.order(n.ready, n.after, plain)
	c.order(end, n.after, plain)
	c.order(n.after, n.told, plain)
	phase.notice, phase.ends = n, []*step{n.told}
}

// listNotifications tells the instances of each clone of the changes that are planned.
func (c *cluster) listNotifications() {
	for _, top := range c.tops {
		clone := cmp.Or(top.innerClone(), top)
		if clone != top && top.notify {
			top.tellParts()
		}
		if clone.Kind != cib.KindClone || !clone.notify {
			continue
		}
		var variables cib.Pairs
		for _, p := range clone.changes() {
			if !clone.phases[p].steps[0].planned() {
				continue
			}
			if variables == nil {
				variables = c.notifyVariables(clone)
			}
			c.notify(clone, p, variables)
		}
	}
}

func (c *cluster) notify(clone *resource, p change, variables cib.Pairs) {
	n := clone.phases[p].notice
	n.before.shown, n.ready.shown, n.after.shown, n.told.shown = true, true, true, true
	if !clone.any(func(r *resource) bool { return slices.ContainsFunc(r.phases[p].steps, (*step).announced) }) {
		return
	}
	about := func(when string) cib.Pairs {
		return slices.Concat(variables, nonEmpty("notify_type", when, "notify_operation", string(p.task())))
	}
	pre, post := about("pre"), about("post")
	// Once a node is fenced, that is the one stop that agents are told of, as they are by Pacemaker.
	fenced := clone.fencedStop()
	var heard *step
	abridged := variables
	if fenced != nil {
		if abridged = withStop(variables, fenced); p == stopping {
			post, heard = withStop(post, fenced), c.marker(clone, "post_notify_fenced")
			heard.shown = true
		}
	}
	tell := func(r *resource, on *node, extra cib.Pairs, from, to *step) {
		s := c.run(r, cib.TaskNotify, on, true)
		s.extra, s.reason = extra, clone.id+" is to "+string(p.task())
		// A fenced guest is back by the time that an instance has started in it.
		s.impossible = s.impossible || on.fence != nil && (on.kind != Guest || !p.rising())
		if on.fence != nil && on.kind == Guest && p.rising() {
			s.impossible = p == starting && from == n.before
		}
		c.order(from, s, plain)
		c.order(s, to, plain)
	}
	for r := range clone.primitives() {
		for _, s := range r.phases[p].steps {
			if s.extra = variables; s.wokenBy == nil {
				s.extra = abridged
			}
		}
		for _, monitor := range r.monitors {
			c.orderEach([]*step{n.told, heard}, []*step{monitor}, plain)
		}
		start := r.phases[starting].steps[0]
		if p.rising() {
			if start.node == nil || start.impossible {
				continue
			}
			if p == promoting || !start.needed {
				tell(r, start.node, pre, n.before, n.ready)
			}
			tell(r, start.node, post, n.after, n.told)
			continue
		}
		for _, stop := range r.phases[stopping].steps {
			if !stop.impossible {
				tell(r, stop.node, pre, n.before, n.ready)
			}
			if p == demoting && !stop.impossible || !stop.needed {
				tell(r, stop.node, post, n.after, n.told)
			} else if heard != nil && stop.wokenBy != nil && !stop.impossible {
				// One that stops only for another resource's sake hears of the fencing at once, and of nothing else.
				tell(r, stop.node, withStop(nonEmpty("notify_type", "post", "notify_operation", "stop"), fenced), fenced.node.fence, heard)
			}
		}
	}
}

// fencedStop returns a clone's stop on the first node that is fenced, or nil.
func (r *resource) fencedStop() (first *step) {
	for member := range r.primitives() {
		for _, stop := range member.phases[stopping].steps {
			if stop.implied && stop.node.fence != nil && (first == nil || stop.node.index < first.node.index) {
				first = stop
			}
		}
	}
	return first
}

// tellParts has the parts of a bundle with notifications start knowing where they were fenced.
func (r *resource) tellParts() {
	for _, part := range r.children {
		if stop := part.fencedStop(); stop != nil && part.isPrimitive() && cib.BoolOr(part.meta.Get("notify"), false) {
			part.phases[starting].steps[0].extra = withStop(nil, stop)
		}
	}
}

// withStop has the variables name one stop alone.
func withStop(variables cib.Pairs, stop *step) cib.Pairs {
	return nonEmpty("notify_stop_resource", stop.r.id, "notify_stop_uname", stop.node.name).Fill(variables)
}

// announced reports whether instances are told of a step. They are told of a stop
// that is blocked, too: its node is lost to them.
func (s *step) announced() bool { return s.needed && (!s.impossible || s.task == cib.TaskStop) }

// roster lists instances, and the node of each.
type roster struct{ instances, nodes []string }

func (l *roster) add(r *resource, n *node) {
	l.instances = append(l.instances, r.id)
	if n != nil {
		l.nodes = append(l.nodes, n.name)
	}
}

// spaced joins names. An empty list is one space, which agents rely on.
func spaced(names []string) string { return cmp.Or(strings.Join(names, " "), " ") }

// notifyVariables describes a clone's state and its changes to its agent.
func (c *cluster) notifyVariables(clone *resource) cib.Pairs {
	var byRole [cib.RolePromoted + 1]roster
	var byChange [phaseCount]roster
	var active roster
	for r := range clone.primitives() {
		byRole[r.role].add(r, r.current())
		if r.role > cib.RoleStopped {
			active.add(r, r.current())
		}
		for p := range phaseCount {
			for _, s := range r.phases[p].steps {
				if s.announced() {
					byChange[p].add(r, s.node)
				}
			}
		}
	}
	var variables cib.Pairs
	set := func(name string, names []string) {
		variables = append(variables, cib.Pair{Name: "notify_" + name, Value: spaced(names)})
	}
	both := func(name string, l roster) {
		set(name+"_resource", l.instances)
		set(name+"_uname", l.nodes)
	}
	for p := range phaseCount {
		both(string(p.task()), byChange[p])
	}
	both("active", active)
	both("promoted", byRole[cib.RolePromoted])
	both("master", byRole[cib.RolePromoted])
	both("unpromoted", byRole[cib.RoleUnpromoted])
	both("slave", byRole[cib.RoleUnpromoted])
	set("inactive_resource", byRole[cib.RoleStopped].instances)

	var available []string
	for _, n := range c.nodes {
		if c.listed(clone, n) {
			available = append(available, n.name)
		}
	}
	names, hosts := c.allNodes()
	variables = append(variables, cib.Pair{Name: "notify_all_uname", Value: names})
	set("available_uname", available)
	if clone.hostAttributes {
		variables = append(variables, cib.Pair{Name: "notify_all_hosts", Value: hosts})
	}
	return variables
}

// allNodes spells the names of all nodes, and of their hosts, once for all clones.
func (c *cluster) allNodes() (names, hosts string) {
	if c.spelledNodes == "" {
		var names, hosts []string
		for _, n := range c.nodes {
			names, hosts = append(names, n.name), append(hosts, cmp.Or(n.host(), n).name)
		}
		c.spelledNodes, c.spelledHosts = spaced(names), spaced(hosts)
	}
	return c.spelledNodes, c.spelledHosts
}

// listed reports whether a node is among those that an agent is told are available.
// As in Pacemaker, that is every node that was scored, whatever its score.
func (c *cluster) listed(clone *resource, n *node) bool {
	if clone.parent != nil {
		return clone.scores.has(n) || c.options.Symmetric && n.replica == nil
	}
	return clone.scores.has(n) || c.options.Symmetric && (n.kind == Controller || !n.heard) && n.unclean
}

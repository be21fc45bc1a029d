package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"systole/cib"
)

// State is where a cluster stands, as its history tells. It says nothing of
// where the scheduler would put things.
type State struct {
	Quorate bool
	Options cib.Options
	// Nodes are sorted by name.
	Nodes []Node
	// Resources are the top-level ones, by priority; those no longer configured come last.
	Resources  []*Resource
	Failures   []Failure
	FailCounts []FailCount
	Bans       []Ban
	// Tickets are those that have a state, and those that a constraint names.
	Tickets  []cib.TicketState
	Problems []string

	cluster *cluster
}

// Node is the state of one node.
type Node struct {
	ID, Name string
	Kind     NodeKind
	Elected  bool
	// Container is the resource that holds a guest, and Host the node where that runs.
	Container, Host string
	// Bundle is set on the node inside one of a bundle's containers.
	Bundle string

	Online, Pending, Shutdown, ExpectedUp bool
	Standby, StandbyOnFail, Maintenance   bool
	// Unclean is true if it must be fenced, and FenceReason says why.
	Unclean     bool
	FenceReason string
	// Health is "green", "yellow" or "red": the worst of its #health attributes.
	Health string
	// Attributes are the permanent, the transient and the built-in ones, by name.
	Attributes cib.Pairs
	// Running are the primitives that are active on it.
	Running []*Resource
}

// Resource is the state of a resource, of one instance, or of a part of a bundle.
type Resource struct {
	// ID has the instance's number, if it is in a clone. HistoryID, the name that
	// nodes know it by, has that only if the clone is unique.
	ID, HistoryID string
	// Config is never nil. For an orphan, and for what a bundle or a guest implies,
	// it is made up.
	Config *cib.Resource
	Kind   cib.ResourceKind
	Agent  cib.Agent
	Parent *Resource
	// Children are a group's members, a clone's instances, or all parts of a bundle.
	Children []*Resource
	Replicas []Replica
	// Container is the id of the resource that it runs in, if any.
	Container string

	// Role is a primitive's own, or the highest of those in a collective.
	Role cib.Role
	// Nodes are those where it, or something in it, is active.
	Nodes []string
	// Failed is true if it, or something in it, has a failure that calls for recovery.
	Failed bool
	// FailureIgnored is true if it has a failure with on-fail=ignore.
	FailureIgnored                        bool
	Managed, Maintenance, Blocked, Orphan bool
	Unique, Promotable                    bool
	// TargetRole is as configured or inherited, or RoleUnknown.
	TargetRole cib.Role
	// Pending is the task that is under way, if any.
	Pending cib.Task
	// LockedTo is the node that a shutdown lock keeps it for.
	LockedTo string
	// Meta has the inherited attributes and the defaults too.
	Meta cib.Pairs
	// Threshold is the migration-threshold in force.
	Threshold cib.Score

	r *resource
}

// Replica is one copy of a bundle. All but Container may be nil.
type Replica struct {
	Name                                  string
	Address, Container, Connection, Inner *Resource
}

// Failure is an operation that failed, and has been neither cleared nor outlived.
type Failure struct {
	// Resource is the name that the node knows it by.
	Resource, Node string
	Operation      cib.Operation
}

// FailCount sums the failures of one resource on one node.
type FailCount struct {
	Resource, Node   string
	Count, Threshold cib.Score
	// Last is the time of the last failure (Unix time), or 0.
	Last int64
}

// Ban is a node that a location constraint gives a negative score.
type Ban struct {
	ID, Resource, Node string
	Score              cib.Score
	PromotedOnly       bool
}

// Inspect reads a cluster's state from its status.
func Inspect(config *cib.Config, status *cib.Status, now time.Time) *State {
	c := newCluster(config, status, now)
	c.read()
	state := &State{Quorate: status.Quorate, Options: c.options, Tickets: c.tickets(), cluster: c}
	for _, top := range c.tops {
		state.Resources = append(state.Resources, c.inspectResource(top, nil))
	}
	for _, n := range c.nodes {
		state.Nodes = append(state.Nodes, c.inspectNode(n))
	}
	state.Failures, state.FailCounts = c.inspectFailures()
	for _, l := range c.resolveLocations() {
		for _, e := range l.nodes {
			if e.score < 0 {
				state.Bans = append(state.Bans, Ban{l.ID, l.r.id, c.nodes[e.node].name, e.score, l.Role == cib.RolePromoted})
			}
		}
	}
	c.checkFencing()
	state.Problems = c.problems
	return state
}

// Node returns the node with a name, in any letter case, or nil.
func (s *State) Node(name string) *Node {
	if n := s.cluster.node(name); n != nil {
		return &s.Nodes[n.index]
	}
	return nil
}

// Resource returns the resource with an id, at any depth, or nil. The id of what
// a clone holds gives the first instance.
func (s *State) Resource(id string) *Resource {
	if r := s.cluster.byName[id]; r != nil {
		return r.view
	}
	return nil
}

// Params resolves a resource's parameters for a node, or for none if the name is empty.
func (s *State) Params(r *Resource, node string) cib.Pairs {
	return s.cluster.params(r.r.definition, s.cluster.node(node))
}

// Utilization resolves what a resource needs of a node.
func (s *State) Utilization(r *Resource) cib.Pairs { return s.cluster.utilization(r.r.definition) }

// Action describes how a primitive's agent would be run on a node, outside any plan.
func (s *State) Action(r *Resource, task cib.Task, interval time.Duration, nodeName string) cib.Action {
	n := s.cluster.node(nodeName)
	if n == nil {
		n = &node{id: nodeName, name: nodeName}
	}
	var action cib.Action
	s.cluster.describe(&action, &step{kind: cib.ActionRun, task: task, interval: interval, r: r.r, node: n, reason: "requested"})
	return action
}

// Primitives lists the primitives in a resource, or the resource if it is one.
func (r *Resource) Primitives() []*Resource {
	var all []*Resource
	for primitive := range r.r.primitives() {
		all = append(all, primitive.view)
	}
	return all
}

func (c *cluster) inspectNode(n *node) Node {
	view := Node{
		ID: n.id, Name: n.name, Kind: n.kind, Elected: n == c.elected,
		Online: n.online, Pending: n.pending, Shutdown: n.shutdown, ExpectedUp: n.expectedUp,
		Standby: n.standby, StandbyOnFail: n.standbyOnFail, Maintenance: n.maintenance,
		Unclean: n.unclean, FenceReason: n.fenceReason, Health: healthColour(n.attrs),
	}
	if container := n.container(); container != nil {
		view.Container = container.id
	}
	if host := n.host(); host != nil {
		view.Host = host.name
	}
	if n.replica != nil {
		view.Bundle = n.replica.container.parent.id
	}
	for _, name := range slices.Sorted(maps.Keys(n.attrs)) {
		view.Attributes = append(view.Attributes, cib.Pair{Name: name, Value: n.attrs[name]})
	}
	for _, r := range n.running {
		view.Running = append(view.Running, r.view)
	}
	return view
}

func healthColour(attrs map[string]string) string {
	switch {
	case health(attrs, cib.Health{Red: -cib.Infinity}) < 0:
		return "red"
	case health(attrs, cib.Health{Yellow: -cib.Infinity}) < 0:
		return "yellow"
	}
	return "green"
}

func (c *cluster) inspectResource(r *resource, parent *Resource) *Resource {
	view := &Resource{
		ID: r.id, HistoryID: r.historyID(), Config: r.Resource, Kind: r.Kind, Agent: r.Agent, Parent: parent,
		Role: cmp.Or(r.highestRole(), cib.RoleStopped), Failed: r.any(hasFailed), FailureIgnored: c.ignoresFailures(r),
		Managed: r.managed, Maintenance: r.maintenance, Blocked: r.blocked, Orphan: r.orphan,
		Unique: r.unique, Promotable: r.promotable, Meta: r.meta, Threshold: r.threshold, r: r,
	}
	r.view = view
	view.TargetRole, _ = cib.ParseRole(r.meta.Get("target-role")) // A bad one is among the problems.
	for _, n := range r.active {
		view.Nodes = append(view.Nodes, n.name)
	}
	if r.pending != nil {
		view.Pending = r.pending.Task
	}
	if r.lock != nil {
		view.LockedTo = r.lock.name
	}
	if r.container != nil {
		view.Container = r.container.id
	}
	for _, child := range r.children {
		view.Children = append(view.Children, c.inspectResource(child, view))
	}
	of := func(part *resource) *Resource {
		if part == nil {
			return nil
		}
		return part.view
	}
	for _, rep := range r.replicas {
		view.Replicas = append(view.Replicas, Replica{rep.name, of(rep.address), of(rep.container), of(rep.connection), of(rep.inner)})
	}
	return view
}

func (c *cluster) inspectFailures() (failures []Failure, counts []FailCount) {
	for r := range c.primitives() {
		for _, rec := range r.records {
			for i, op := range rec.failures {
				repeated := slices.ContainsFunc(rec.failures[:i], func(earlier *cib.Operation) bool { return sameOperation(earlier, op) })
				if !repeated && rec.node.online {
					failures = append(failures, Failure{r.historyID(), rec.node.name, *op})
				}
			}
		}
		for _, n := range c.troubled[baseName(r.ID)] {
			if count := c.failures(r, n); count > 0 && (!r.anonymous() || r.instance == 0) {
				_, last := r.recordedFailures(n)
				counts = append(counts, FailCount{r.historyID(), n.name, count, r.threshold, last})
			}
		}
	}
	return failures, counts
}

func (c *cluster) tickets() []cib.TicketState {
	tickets := slices.Clone(c.status.Tickets)
	for _, dependency := range c.config.Tickets {
		if !slices.ContainsFunc(tickets, func(t cib.TicketState) bool { return t.ID == dependency.Ticket }) {
			tickets = append(tickets, cib.TicketState{ID: dependency.Ticket})
		}
	}
	return tickets
}

// FenceDevices lists the fence devices that are enabled. A device can be used
// whether or not it is started.
func FenceDevices(config *cib.Config, status *cib.Status, now time.Time) []cib.FenceDevice {
	c := newCluster(config, status, now)
	c.addNodes()
	c.addResources()
	c.linkNodes()
	locations := c.resolveLocations()
	var devices []cib.FenceDevice
	for _, r := range c.devices {
		if r.instance > 0 || r.roleLimit == cib.RoleStopped {
			continue
		}
		device := cib.FenceDevice{ID: r.ID, Agent: r.Agent, Params: c.params(r.definition, c.elected), Unfences: r.unfences(), Meta: r.meta}
		for _, n := range c.nodes {
			score, allowed := cib.Score(0), c.options.Symmetric
			for _, l := range locations {
				if l.r.contains(r) && l.nodes.has(n) {
					score, allowed = score.Add(l.nodes.of(n)), true
				}
			}
			if n.kind == Controller && (!allowed || score < 0) {
				device.Banned = append(device.Banned, n.name)
			}
		}
		devices = append(devices, device)
	}
	return devices
}

package scheduler

import (
	"cmp"
	"slices"
	"time"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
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

	cluster *state.Cluster
	// views are held by the index of the resource that each shows.
	views []*Resource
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

	read *state.Resource
}

// Replica is one copy of a bundle. All but Container may be nil.
type Replica struct {
	Name                                  string
	Address, Container, Connection, Inner *Resource
}

// Failure is an operation that failed, and has neither been cleared nor expired.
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

// Preference is the score that one location constraint gives a resource on one node.
type Preference struct {
	ID, Resource, Node string
	Score              cib.Score
}

// Inspect reads a cluster's state from its status.
func Inspect(config *cib.Config, status *cib.Status, now time.Time) *State {
	return viewCluster(state.Read(config, status, now))
}

// Inspect returns the state that the plan was made from, without reading the status again.
// Its Problems include the plan's.
func (p *Plan) Inspect() *State { return viewCluster(p.decision.cluster) }

func viewCluster(c *state.Cluster) *State {
	s := &State{
		Quorate: c.Status().Quorate, Options: c.Options(), Tickets: tickets(c.Config(), c.Status()),
		cluster: c, views: make([]*Resource, len(c.Resources())),
	}
	for _, top := range c.TopLevel() {
		s.Resources = append(s.Resources, s.viewResource(top, nil))
	}
	for _, n := range c.Nodes() {
		s.Nodes = append(s.Nodes, s.viewNode(n))
	}
	for r := range c.Primitives() {
		s.addFailures(r)
		s.addFailCounts(r)
	}
	for _, l := range c.Locations() {
		for _, p := range l.Preferences {
			if p.Score < 0 {
				s.Bans = append(s.Bans,
					Ban{l.Config.ID, l.Resource.ID(), p.Node.Name(), p.Score, l.Config.Role == cib.RolePromoted})
			}
		}
	}
	s.Problems = c.Problems()
	return s
}

// Node returns the node with a name, in any letter case, or nil.
func (s *State) Node(name string) *Node {
	if n := s.cluster.Node(name); n != nil {
		return &s.Nodes[n.Index()]
	}
	return nil
}

// Resource returns the resource with an id, at any depth, or nil. The id of what
// a clone holds gives the first instance.
func (s *State) Resource(id string) *Resource { return s.view(s.cluster.Resource(id)) }

func (s *State) view(r *state.Resource) *Resource {
	if r == nil {
		return nil
	}
	return s.views[r.Index()]
}

// Locations resolves the location constraints, with their rules and patterns.
func (s *State) Locations() (preferences []Preference) {
	for _, l := range s.cluster.Locations() {
		for _, p := range l.Preferences {
			preferences = append(preferences, Preference{l.Config.ID, l.Resource.ID(), p.Node.Name(), p.Score})
		}
	}
	return preferences
}

// Params resolves a resource's parameters for a node, or for none if the name is empty. The caller must not write to the result.
func (s *State) Params(r *Resource, node string) cib.Pairs {
	return s.cluster.Params(r.read, s.cluster.Node(node))
}

// Utilization resolves what a resource needs of a node.
func (s *State) Utilization(r *Resource) cib.Pairs { return s.cluster.Utilization(r.read) }

// Action describes how a primitive's agent would be run on a node, outside any plan.
func (s *State) Action(r *Resource, task cib.Task, interval time.Duration, nodeName string) cib.Action {
	n := cmp.Or(s.cluster.Node(nodeName), state.UnknownNode(nodeName))
	step := steps.Step{Kind: cib.ActionRun, Task: task, Interval: interval, Resource: r.read, Node: n, Reason: "requested"}
	var action cib.Action
	identify(&action, &step)
	actionDetails{s.cluster, (*state.Resource).CurrentNode}.describe(&action, &step)
	return action
}

// Primitives lists the primitives in a resource, or the resource if it is one.
func (r *Resource) Primitives() (all []*Resource) {
	if r.Kind == cib.KindPrimitive {
		return []*Resource{r}
	}
	for _, child := range r.Children {
		all = append(all, child.Primitives()...)
	}
	return all
}

func (s *State) viewNode(n *state.Node) Node {
	liveness, mode := n.Liveness(), n.Mode()
	view := Node{
		ID: n.ID(), Name: n.Name(), Kind: n.Kind(), Elected: n == s.cluster.Elected(), Host: nameOf(n.Host()),
		Online: liveness.Online, Pending: mode.Joining, Shutdown: liveness.ShuttingDown, ExpectedUp: n.ExpectedUp(),
		Standby: mode.Standby, StandbyOnFail: mode.StandbyOnFail, Maintenance: mode.Maintenance,
		Unclean: liveness.Unclean, FenceReason: liveness.FenceReason, Health: healthColour(n),
	}
	if container := n.Container(); container != nil {
		view.Container = container.ID()
	}
	if replica := n.Replica(); replica != nil {
		view.Bundle = replica.Container().Parent().ID()
	}
	for name, value := range n.Attributes() {
		view.Attributes = append(view.Attributes, cib.Pair{Name: name, Value: value})
	}
	slices.SortFunc(view.Attributes, func(a, b cib.Pair) int { return cmp.Compare(a.Name, b.Name) })
	for _, r := range n.Running() {
		view.Running = append(view.Running, s.view(r))
	}
	return view
}

func healthColour(n *state.Node) string {
	switch {
	case n.HealthUnder(cib.Health{Red: -cib.Infinity}) < 0:
		return "red"
	case n.HealthUnder(cib.Health{Yellow: -cib.Infinity}) < 0:
		return "yellow"
	}
	return "green"
}

func (s *State) viewResource(r *state.Resource, parent *Resource) *Resource {
	view := &Resource{
		ID: r.ID(), HistoryID: r.HistoryID(), Config: r.Config(), Kind: r.Config().Kind, Agent: r.Agent(), Parent: parent,
		Role: cmp.Or(r.HighestRole(), cib.RoleStopped), Nodes: namesOf(r.ActiveNodes()),
		Failed: r.Any(awaitsRecovery), FailureIgnored: s.cluster.IgnoresAFailure(r),
		Managed: r.Managed() || r.AwaitsFenceDevice(), Maintenance: r.InMaintenance(), Blocked: r.Blocked(), Orphan: r.Orphan(),
		Unique: r.Cloning().Unique, Promotable: r.Promotable(), LockedTo: nameOf(r.RecordedLock()),
		Meta: r.Meta(), Threshold: r.MigrationThreshold(), read: r,
	}
	s.views[r.Index()] = view
	view.TargetRole, _ = cib.ParseRole(r.Meta().Get("target-role")) // A bad one is among the problems.
	if r.Pending() != nil {
		view.Pending = r.Pending().Task
	}
	if r.Container() != nil {
		view.Container = r.Container().ID()
	}
	for _, child := range r.Children() {
		view.Children = append(view.Children, s.viewResource(child, view))
	}
	for _, p := range r.Replicas() {
		view.Replicas = append(view.Replicas,
			Replica{p.Name(), s.view(p.Address()), s.view(p.Container()), s.view(p.Connection()), s.view(p.Inner())})
	}
	return view
}

// awaitsRecovery reports whether a primitive has failed. That includes a migration that broke off, which leaves the
// primitive stopped on the source and in an unknown state on the target, although no operation has failed there.
func awaitsRecovery(r *state.Resource) bool {
	strandedByMigration := r.Role() == cib.RoleStopped && r.Active() && r.Pending() == nil
	return r.Failed() || strandedByMigration
}

// addFailures lists a primitive's failures on the nodes that are online, each operation once.
func (s *State) addFailures(r *state.Resource) {
	for _, rec := range r.Records() {
		for i, op := range rec.Failures() {
			repeated := slices.ContainsFunc(rec.Failures()[:i], func(earlier *cib.Operation) bool {
				return state.SameOperation(earlier, op)
			})
			if !repeated && rec.Node().Online() {
				s.Failures = append(s.Failures, Failure{r.HistoryID(), rec.Node().Name(), *op})
			}
		}
	}
}

func (s *State) addFailCounts(r *state.Resource) {
	if r.Anonymous() && r.InstanceNumber() > 0 {
		return // All instances share the counts of the first.
	}
	for _, n := range s.cluster.NodesWithFailCounts(r) {
		if count := s.cluster.FailCount(r, n); count > 0 {
			_, last := r.RecordedFailures(n)
			s.FailCounts = append(s.FailCounts, FailCount{r.HistoryID(), n.Name(), count, r.MigrationThreshold(), last})
		}
	}
}

func tickets(config *cib.Config, status *cib.Status) []cib.TicketState {
	all := slices.Clone(status.Tickets)
	for _, dependency := range config.Tickets {
		if !slices.ContainsFunc(all, func(t cib.TicketState) bool { return t.ID == dependency.Ticket }) {
			all = append(all, cib.TicketState{ID: dependency.Ticket})
		}
	}
	return all
}

package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
)

// Simulation is a cluster without nodes: a status that events and plans change as the real nodes would.
type Simulation struct {
	Config *cib.Config
	// Status is changed in place. [Simulate] makes a copy for that.
	Status *cib.Status
	Now    time.Time

	// nodes has each node's place in the status, and histories those within each node.
	nodes     map[string]int
	histories map[string]map[historyName]int
	calls     int
}

// Simulate starts from a copy of a status.
func Simulate(config *cib.Config, status *cib.Status, now time.Time) *Simulation {
	own := *status
	own.Nodes, own.Tickets = slices.Clone(own.Nodes), slices.Clone(own.Tickets)
	for i := range own.Nodes {
		n := &own.Nodes[i]
		n.Attributes, n.Resources = slices.Clone(n.Attributes), slices.Clone(n.Resources)
		for j := range n.Resources {
			n.Resources[j].Operations = slices.Clone(n.Resources[j].Operations)
		}
	}
	return &Simulation{Config: config, Status: &own, Now: now}
}

// index finds the nodes, and the last call number, before the first change.
func (s *Simulation) index() {
	if s.nodes != nil {
		return
	}
	s.nodes, s.histories = map[string]int{}, map[string]map[historyName]int{}
	for i, n := range s.Status.Nodes {
		s.nodes[n.Name] = i
		for _, history := range n.Resources {
			for j := range history.Operations {
				s.calls = max(s.calls, history.Operations[j].Call)
			}
		}
	}
}

// Plan schedules the simulated cluster as it now stands. Once the simulation changes, only the plan's Actions remain valid.
func (s *Simulation) Plan() *Plan { return Schedule(s.Config, s.Status, s.Now) }

// Inspect reads the simulated cluster's state.
func (s *Simulation) Inspect() *State { return Inspect(s.Config, s.Status, s.Now) }

// state returns a node's state, adding one if it has none.
func (s *Simulation) state(name string) *cib.NodeState {
	s.index()
	i, known := s.nodes[name]
	if !known {
		state := cib.NodeState{ID: name, Name: name, Remote: true}
		if j := slices.IndexFunc(s.Config.Nodes, func(n cib.Node) bool { return n.Name == name }); j >= 0 {
			state.ID, state.Remote = s.Config.Nodes[j].ID, s.Config.Nodes[j].Remote
		}
		i, s.nodes[name] = len(s.Status.Nodes), len(s.Status.Nodes)
		s.Status.Nodes = append(s.Status.Nodes, state)
	}
	return &s.Status.Nodes[i]
}

func (s *Simulation) knownNode(name string) (*Node, error) {
	if n := s.Inspect().Node(name); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("there is no node %q", name)
}

// NodeUp brings a controller into the cluster.
func (s *Simulation) NodeUp(name string) error {
	n, err := s.knownNode(name)
	if err == nil {
		state := s.state(n.Name)
		state.InCluster, state.Online, state.Unseen = true, true, false
		state.Join, state.Expected = cib.JoinMember, cib.JoinMember
	}
	return err
}

// NodeDown takes a node out of the cluster, with nothing left running on it.
func (s *Simulation) NodeDown(name string) error {
	n, err := s.knownNode(name)
	if err == nil {
		s.wipe(n.Name)
	}
	return err
}

// NodeFail makes a node fall silent. For a remote or guest node, that is a failure of its connection.
func (s *Simulation) NodeFail(name string) error {
	n, err := s.knownNode(name)
	if err != nil {
		return err
	}
	if connection := s.Inspect().Resource(n.Name); n.Kind != Controller && connection != nil && len(connection.Nodes) > 0 {
		interval := 30 * time.Second
		recurs := func(op cib.OperationConfig) bool { return op.Interval > 0 }
		if i := slices.IndexFunc(connection.Config.Operations, recurs); i >= 0 {
			interval = connection.Config.Operations[i].Interval
		}
		return s.Inject(n.Name, cib.TaskMonitor, interval, connection.Nodes[0], cib.ExitError)
	}
	state := s.state(n.Name)
	state.InCluster, state.Online, state.Join = false, false, cib.JoinDown
	return nil
}

func (s *Simulation) wipe(name string) {
	state := s.state(name)
	*state = cib.NodeState{ID: state.ID, Name: name, Remote: state.Remote, Join: cib.JoinDown, Expected: cib.JoinDown}
	delete(s.histories, name)
}

// SetAttribute gives a node a transient attribute, or takes it away if the value is empty.
func (s *Simulation) SetAttribute(node, name, value string) {
	state := s.state(node)
	state.Attributes = slices.DeleteFunc(state.Attributes, func(p cib.Pair) bool { return p.Name == name })
	if value != "" {
		state.Attributes = append(state.Attributes, cib.Pair{Name: name, Value: value})
	}
}

// Ticket returns the state of a ticket, for the caller to change.
func (s *Simulation) Ticket(id string) *cib.TicketState {
	i := slices.IndexFunc(s.Status.Tickets, func(t cib.TicketState) bool { return t.ID == id })
	if i < 0 {
		i = len(s.Status.Tickets)
		s.Status.Tickets = append(s.Status.Tickets, cib.TicketState{ID: id})
	}
	return &s.Status.Tickets[i]
}

// Inject has an operation report a result that no plan asked for.
func (s *Simulation) Inject(resource string, task cib.Task, interval time.Duration, node string, code cib.ExitCode) error {
	state := s.Inspect()
	r, n := state.Resource(resource), state.Node(node)
	switch {
	case r == nil || r.Kind != cib.KindPrimitive:
		return fmt.Errorf("there is no primitive resource %q", resource)
	case n == nil:
		return fmt.Errorf("there is no node %q", node)
	}
	action := state.Action(r, task, interval, n.Name)
	if config := r.read.Operation(task, interval); config != nil && config.Role == cib.RolePromoted {
		action.Expect = cib.ExitPromoted
	}
	s.Finish(&action, code)
	return nil
}

// Run carries out a plan, and returns the actions that it did, in order. If
// result is not nil it gives each agent's answer; what waits for an action with
// an unexpected answer is left undone.
func (s *Simulation) Run(plan *Plan, result func(*cib.Action) cib.ExitCode) (done []*cib.Action) {
	succeeded := make([]bool, len(plan.Actions))
	for i := range plan.Actions {
		action := &plan.Actions[i]
		if slices.ContainsFunc(action.After, func(id int) bool { return !succeeded[id] }) {
			continue
		}
		code := action.Expect
		if result != nil && action.Kind == cib.ActionRun {
			code = result(action)
		}
		s.Finish(action, code)
		done, succeeded[i] = append(done, action), code == action.Expect
	}
	return done
}

// Finish records that one action has ended. The code matters only if it ran an agent.
func (s *Simulation) Finish(action *cib.Action, code cib.ExitCode) {
	switch action.Kind {
	case cib.ActionRun:
		s.record(action, code)
	case cib.ActionCancel:
		s.apply(action, cib.Operation{})
	case cib.ActionForget, cib.ActionClearFailures:
		s.apply(action, cib.Operation{})
		s.clearCounts(action)
	case cib.ActionFence:
		s.fence(action)
	case cib.ActionDepart:
		state := s.state(action.Node)
		state.InCluster, state.Online, state.Attributes = false, false, nil
		state.Join, state.Expected = cib.JoinDown, cib.JoinDown
	case cib.ActionMilestone:
		if action.Task == TaskGuestFenced {
			s.wipe(action.Node)
		}
	}
}

func (s *Simulation) fence(action *cib.Action) {
	if action.Task != cib.TaskOn {
		s.wipe(action.Node)
		state := s.state(action.Node)
		state.Fenced = state.Remote
		return
	}
	s.SetAttribute(action.Node, UnfencedAttribute, strconv.FormatInt(s.Now.Unix(), 10))
	s.SetAttribute(action.Node, DigestsAttribute, action.Meta.Get("digests_all"))
	s.SetAttribute(action.Node, SecureDigestsAttribute, action.Meta.Get("digests_secure"))
}

func (s *Simulation) history(action *cib.Action) *cib.History {
	state := s.state(action.Node)
	places := s.histories[action.Node]
	if places == nil {
		places = map[historyName]int{}
		for i, h := range slices.Backward(state.Resources) {
			places[historyName{h.ID, true}], places[historyName{cib.BaseName(h.ID), false}] = i, i
		}
		s.histories[action.Node] = places
	}
	i, found := places[historyName{action.Resource, true}]
	if !found && action.Resource != action.Instance {
		// Old histories number the instances of anonymous clones.
		i, found = places[historyName{action.Resource, false}]
	}
	if !found {
		i = len(state.Resources)
		state.Resources, places[historyName{action.Resource, true}] = append(state.Resources, cib.History{ID: action.Resource}), i
	}
	return &state.Resources[i]
}

// historyName is a history's id: exact, or else without its instance number.
type historyName struct {
	id    string
	exact bool
}

func (s *Simulation) clearCounts(action *cib.Action) {
	state := s.state(action.Node)
	state.Attributes = slices.DeleteFunc(state.Attributes, func(p cib.Pair) bool {
		name, _, _ := strings.Cut(p.Name, "#")
		return slices.ContainsFunc([]string{name, cib.BaseName(name)}, func(name string) bool {
			return name == "fail-count-"+action.Resource || name == "last-failure-"+action.Resource
		})
	})
}

// apply records an action in its node's history, as an executor would.
func (s *Simulation) apply(action *cib.Action, result cib.Operation) {
	history := s.history(action)
	*history = history.Apply(action, result)
}

func (s *Simulation) record(action *cib.Action, code cib.ExitCode) {
	if action.Task == cib.TaskNotify {
		return
	}
	s.index()
	s.calls++
	result := action.Operation()
	result.Call, result.Code, result.Changed = s.calls, code, s.Now.Unix()
	result.Digests.All = cib.Digest(cib.Digested(action.Params, action.Interval, action.Meta))
	s.apply(action, result)
	if !result.AsExpected() {
		s.count(action, result.FailureCount(s.Config.Options(s.Now).StartFailureIsFatal))
	} else if action.Agent.IsConnection() && action.Task == cib.TaskStart {
		state := s.state(action.Resource)
		state.InCluster, state.Fenced = true, false
	}
}

// count adds to the fail count of an action's operation.
func (s *Simulation) count(action *cib.Action, more int) {
	if more == 0 {
		return
	}
	failures := cib.FailCount{Task: action.Task, Interval: action.Interval, Last: s.Now.Unix()}
	count, _ := failures.Attributes(action.Resource)
	failures.Count = int(cib.ScoreOr(s.state(action.Node).Attributes.Get(count.Name), 0).Add(cib.Score(more)))
	count, last := failures.Attributes(action.Resource)
	s.SetAttribute(action.Node, count.Name, count.Value)
	s.SetAttribute(action.Node, last.Name, last.Value)
}

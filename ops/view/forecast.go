package view

import (
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/scheduler"
)

// Scenario lists the events to simulate. The zero value has none.
type Scenario struct {
	// Fail lists nodes that vanish, Down those that are gone cleanly, and Up those that join.
	Fail, Down, Up []string
	Faults         []Fault
	// Restart names a resource to restart: all of it, or only its instances on RestartOn.
	Restart, RestartOn string
	// Change, if not nil, does anything else to the status.
	Change func(*scheduler.Simulation)
}

// Fault is an operation that fails. A monitor fails at once; any other fails when it is tried.
type Fault struct {
	Resource string
	Task     cib.Task
	// Node is any node if empty.
	Node string
}

// Forecast is what a cluster would do.
type Forecast struct {
	// Changes sums the plans up. A failure on the way leads to a further plan.
	Changes []scheduler.Change `json:"changes"`
	Steps   []Step             `json:"steps"`
	// Settles is false if the cluster would still be at work after maxRounds plans.
	Settles bool `json:"settles"`
	// After is the cluster when it has done.
	After *Cluster `json:"-"`
}

const maxRounds = 20

// Forecast simulates a scenario on a copy of the cluster, until nothing is left to do.
func (c *Cluster) Forecast(scenario Scenario) (Forecast, error) {
	simulation := scheduler.Simulate(c.Config, c.Status, c.Now)
	if err := c.stage(simulation, scenario); err != nil {
		return Forecast{}, err
	}
	forecast := Forecast{Changes: []scheduler.Change{}}
	restarted, _ := ops.HistoryIDs(c.Live, scenario.Restart, true)
	var steps []api.Step
	fencing := c.fencing()
	for range maxRounds {
		plan, obstacles := fencing.blockImpossibleFencing(simulation.Plan(), slices.Concat(scenario.Fail, scenario.Down))
		known := len(forecast.Changes)
		for _, change := range plan.Changes() {
			if id := cib.BaseName(change.Resource); change.Verb == scheduler.Restart && slices.Contains(restarted, id) {
				change.Reason = "it was asked for"
			}
			if !change.Blocked || !slices.Contains(forecast.Changes, change) {
				forecast.Changes = append(forecast.Changes, change)
			}
		}
		forecast.Settles = !slices.ContainsFunc(plan.Actions, func(a cib.Action) bool { return a.Kind != cib.ActionMilestone })
		if forecast.Settles {
			break
		}
		done := simulation.Run(plan, scenario.result)
		steps = scenario.appendSteps(steps, done)
		if len(obstacles) > 0 {
			blockChanges(forecast.Changes[known:], plan, done, obstacles)
			forecast.Settles = true
			break
		}
	}
	forecast.Steps = Steps(steps)
	forecast.After = At(&ops.State{Root: c.Root, Config: c.Config, Status: simulation.Status}, c.Now)
	forecast.After.Cluster.Fencing = c.Cluster.Fencing
	return forecast, nil
}

// appendSteps adds the actions of one plan, renumbered, to the steps of the plans before it.
func (s Scenario) appendSteps(steps []api.Step, done []*cib.Action) []api.Step {
	// Each plan follows all of the one before it.
	barrier := cib.Action{ID: len(steps)}
	for _, step := range steps {
		barrier.After = append(barrier.After, step.Action.ID)
	}
	steps = append(steps, api.Step{Action: barrier})
	renumbered := map[int]int{}
	for _, action := range done {
		step := api.Step{Action: *action, State: api.StepDone}
		if action.Kind == cib.ActionRun && s.result(action) != action.Expect {
			step.State = api.StepFailed
		}
		step.Action.ID, step.Action.After, renumbered[action.ID] = len(steps), []int{barrier.ID}, len(steps)
		for _, id := range action.After {
			step.Action.After = append(step.Action.After, renumbered[id])
		}
		steps = append(steps, step)
	}
	return steps
}

func (s Scenario) result(a *cib.Action) cib.ExitCode {
	id := cib.BaseName(a.Resource)
	if slices.ContainsFunc(s.Faults, func(f Fault) bool {
		isThere := f.Resource == id && (f.Node == "" || f.Node == a.Node)
		return isThere && f.Task == a.Task && f.Task != cib.TaskMonitor
	}) {
		return cib.ExitError
	}
	return a.Expect
}

// SpellNode gives a node's name the letter case that the cluster uses.
func (c *Cluster) SpellNode(name string) string {
	for _, node := range c.Nodes() {
		if strings.EqualFold(node.Name, name) {
			return node.Name
		}
	}
	return name
}

// CheckNode returns an error unless there is such a node.
func (c *Cluster) CheckNode(name string) error {
	var known []string
	for _, node := range c.Nodes() {
		known = append(known, node.Name)
	}
	if !slices.Contains(known, name) {
		return ops.NotFound("node", name, known)
	}
	return nil
}

func (c *Cluster) stage(simulation *scheduler.Simulation, scenario Scenario) error {
	for _, event := range []struct {
		nodes  []string
		happen func(string) error
	}{{scenario.Up, simulation.NodeUp}, {scenario.Down, simulation.NodeDown}, {scenario.Fail, simulation.NodeFail}} {
		for _, name := range event.nodes {
			if err := c.CheckNode(name); err != nil {
				return err
			}
			if c.Live.Node(name) == nil {
				continue // A witness has only its vote to lose.
			}
			if err := event.happen(name); err != nil {
				return err
			}
		}
	}
	if len(scenario.Fail)+len(scenario.Down)+len(scenario.Up) > 0 {
		simulation.Status.Quorate = c.hasMajority(scenario)
	}
	if scenario.Change != nil {
		scenario.Change(simulation)
	}
	if scenario.Restart != "" {
		if err := c.markChanged(simulation, scenario.Restart, scenario.RestartOn); err != nil {
			return err
		}
	}
	for _, fault := range scenario.Faults {
		if err := c.inject(simulation, fault); err != nil {
			return err
		}
	}
	return nil
}

// hasMajority reports whether the cluster has quorum in a scenario. One node of a pair does, since it can fence the other.
func (c *Cluster) hasMajority(scenario Scenario) bool {
	var voters, present int
	for _, node := range c.Nodes() {
		if node.Kind != "controller" && node.Kind != "witness" {
			continue
		}
		voters++
		up := node.State != Offline && node.State != Unclean || slices.Contains(scenario.Up, node.Name)
		if up && !slices.Contains(slices.Concat(scenario.Fail, scenario.Down), node.Name) {
			present++
		}
	}
	return 2*present > voters || voters == 2 && present == 1
}

func (c *Cluster) inject(simulation *scheduler.Simulation, fault Fault) error {
	r, known := c.Resource(fault.Resource)
	switch {
	case !known:
		return c.NoResource(fault.Resource)
	case r.Kind != cib.KindPrimitive.String():
		return api.Errorf(api.CodeInvalid, "%s is a %s; name a primitive in it", r.ID, r.Kind)
	case fault.Node != "" && c.CheckNode(fault.Node) != nil:
		return c.CheckNode(fault.Node)
	case fault.Task != cib.TaskMonitor:
		return nil
	}
	i := slices.IndexFunc(r.Instances, func(i Instance) bool {
		return fault.Node == "" || i.Node == fault.Node || i.Host == fault.Node
	})
	if i < 0 {
		return api.Errorf(api.CodeInvalid, "%s is not running%s, so its monitor cannot fail",
			r.ID, strings.TrimSuffix(" on "+fault.Node, " on "))
	}
	interval := time.Minute
	for _, op := range c.Config.Resource(r.ID).Operations {
		if op.Task == cib.TaskMonitor && op.Interval > 0 &&
			(op.Role == cib.RolePromoted) == (r.Instances[i].Role == cib.RolePromoted.String()) {
			interval = op.Interval
		}
	}
	return simulation.Inject(r.ID, cib.TaskMonitor, interval, r.Instances[i].Node, cib.ExitError)
}

// markChanged spoils the digests in a resource's history, so that the scheduler restarts it as if its parameters had changed.
func (c *Cluster) markChanged(simulation *scheduler.Simulation, id, node string) error {
	ids, err := ops.HistoryIDs(c.Live, id, true)
	if err != nil {
		return c.NoResource(id)
	}
	for _, state := range simulation.Status.Nodes {
		for _, history := range state.Resources {
			for i, op := range history.Operations {
				if op.Interval == 0 && slices.Contains(ids, history.ID) && (node == "" || node == state.Name) {
					history.Operations[i].Digests = cib.Digests{All: "outdated"}
				}
			}
		}
	}
	return nil
}

// With returns the same cluster under another configuration.
func (c *Cluster) With(root *cib.Element) (*Cluster, error) {
	config, err := cib.ReadConfig(root)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "%v", err)
	}
	state := *c.State
	state.Root, state.Config = root, config
	return At(&state, c.Now), nil
}

package view

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/wake"
	"systole/ops"
	"systole/scheduler"
)

// Read returns the view of a cluster now. A file with an execution-date is viewed as of that time.
func Read(ctx context.Context, c *ops.Cluster) (*Cluster, error) {
	state, err := c.Read(ctx)
	if err != nil {
		return nil, err
	}
	if made, err := strconv.ParseInt(state.Root.Get("execution-date"), 10, 64); err == nil {
		return At(state, time.Unix(made, 0)), nil
	}
	now := At(state, time.Now())
	now.Stamps = wantsStamps(ctx)
	return now, nil
}

// Within returns a resource and all that is in it, or every resource for "".
func (c *Cluster) Within(id string) ([]Resource, error) {
	if _, known := c.Resource(id); !known && id != "" {
		return nil, c.NoResource(id)
	}
	inside := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(c.resources()), func(r Resource) bool {
		inside[r.ID] = id == "" || r.ID == id || inside[r.Parent]
		return !inside[r.ID]
	}), nil
}

// Tickets lists the tickets that have a state or that a constraint names.
func (c *Cluster) Tickets() []Ticket {
	tickets := []Ticket{}
	for _, ticket := range c.Live.Tickets {
		tickets = append(tickets, Ticket{ticket.ID, ticket.Granted, ticket.Standby})
	}
	return tickets
}

// Shortfall says why a resource does not run as configured, or is empty if it
// does. A resource that the admin has made unmanaged may be in any state.
func (c *Cluster) Shortfall(id string) string {
	r, known := c.Resource(id)
	live := c.Live.Resource(id)
	if !known || live == nil {
		return ""
	}
	lingers := ops.IsDisabled(live) && len(r.Instances) > 0
	asChosen := r.State == Started || r.State == Disabled || r.State == Unmanaged && !c.lacksFenceDevice()
	if asChosen && !lingers {
		return ""
	}
	explanation, _ := c.Explain(id)
	return id + " is " + string(r.State) + ".\n" + strings.Join(explanation.Lines, "\n")
}

func (c *Cluster) lacksFenceDevice() bool {
	return c.Live.Options.Fencing && c.Live.Options.WatchdogTimeout == 0 && len(c.FenceDevices()) == 0
}

// NewErrors returns the errors of a later state, apart from those that the earlier one has too.
func NewErrors(earlier, later *Cluster) []Problem {
	known := earlier.Problems()
	problems := slices.DeleteFunc(later.Problems(), func(p Problem) bool { return p.Severity != Error || slices.Contains(known, p) })
	for i := range problems {
		problems[i].Next = "" // It would be advice on a state that does not hold.
	}
	return problems
}

// ClearFailures has a simulation forget the failures of a resource on a node. An empty name matches all.
func ClearFailures(s *scheduler.Simulation, id, node string) {
	state := s.Inspect()
	ids, _ := ops.HistoryIDs(state, id, false)
	for _, f := range state.FailCounts {
		if (id == "" || slices.Contains(ids, f.Resource)) && (node == "" || node == f.Node) {
			action := &cib.Action{Kind: cib.ActionClearFailures, Resource: f.Resource, Instance: f.Resource, Node: f.Node}
			if r := state.Resource(f.Resource); r != nil && len(r.Nodes) == 0 {
				action.Kind = cib.ActionForget
			}
			s.Finish(action, cib.ExitOK)
		}
	}
}

// Follower reads a cluster's timeline from where it last left off.
type Follower struct {
	cluster api.Transport
	after   uint64
}

// Follow begins at the oldest event that is kept.
func Follow(cluster api.Transport) *Follower { return &Follower{cluster: cluster} }

// Next returns the new events. If there are none, it waits for up to patience. A waiting
// call that fails takes at least a second, so that a loop around it cannot spin.
func (f *Follower) Next(ctx context.Context, patience time.Duration) ([]Event, error) {
	events, err := api.Events.Call(ctx, f.cluster, api.EventsRequest{After: f.after, Patience: patience})
	if err != nil {
		wake.After(ctx, min(patience, time.Second))
	}
	if len(events) > 0 {
		f.after = events[len(events)-1].Sequence
	}
	return Events(events), err
}

// FenceCheck is one answer of a device about a node, and the controllers that got it.
type FenceCheck struct {
	Target string   `json:"target"`
	Device string   `json:"device"`
	From   []string `json:"from"`
	// Power is on or off, or empty if the device cannot tell.
	Power string `json:"power,omitempty"`
	Error string `json:"error,omitempty"`
}

// CheckFencing asks each device for the nodes' power status, and fences
// nothing. A device that reports a running node as off has failed the check.
func CheckFencing(ctx context.Context, c *ops.Cluster) ([]FenceCheck, error) {
	answers, err := api.CheckFencing.Call(ctx, c, api.None{})
	if err != nil {
		return nil, err
	}
	identity, err := api.Identify.Call(ctx, c, api.None{})
	checks := []FenceCheck{}
	for _, answer := range answers {
		check := FenceCheck{Target: answer.Target, Device: answer.Device, Power: answer.Power, Error: answer.Error}
		running := slices.ContainsFunc(identity.Nodes, func(n api.Node) bool { return n.Name == check.Target && n.Online })
		if check.Power == "off" && running {
			check.Error = "it says that the node is off, but the node is running; is it the right plug?"
		}
		i := slices.IndexFunc(checks, func(o FenceCheck) bool {
			return o.Target == check.Target && o.Device == check.Device && o.Power == check.Power && o.Error == check.Error
		})
		if i < 0 {
			i, checks = len(checks), append(checks, check)
		}
		checks[i].From = append(checks[i].From, answer.From)
	}
	slices.SortStableFunc(checks, func(a, b FenceCheck) int { return scheduler.CompareNames(a.Target, b.Target) })
	return checks, err
}

// CheckNames returns an error for a resource or a node that the cluster does not have. An empty name passes.
func CheckNames(ctx context.Context, c *ops.Cluster, resource, node string) error {
	if resource+node == "" {
		return nil
	}
	cluster, err := Read(ctx, c)
	if err != nil {
		return err
	}
	if _, err = cluster.Within(resource); err == nil && node != "" {
		err = cluster.CheckNode(cluster.SpellNode(node))
	}
	return err
}

// EventsAbout returns a function that reports whether an event is about
// a resource or something in it. Every event passes if id is "".
func EventsAbout(ctx context.Context, c *ops.Cluster, id string) (func(Event) bool, error) {
	if id == "" {
		return func(Event) bool { return true }, nil
	}
	cluster, err := Read(ctx, c)
	if err != nil {
		return nil, err
	}
	// A resource that has been deleted still has its events.
	within, _ := cluster.Within(id)
	return func(e Event) bool {
		return e.Resource == id || slices.ContainsFunc(within, func(r Resource) bool {
			return r.ID == cluster.ConfiguredID(e.Resource)
		})
	}, nil
}

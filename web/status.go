package web

import (
	"net/http"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
	"systole/ops/access"
	"systole/ops/view"
)

// Session describes the client's token, and the node that answers.
type Session struct {
	Token access.Token `json:"token"`
	Node  string       `json:"node" doc:"The controller that answers"`
}

// Supposition lists the events that a simulation assumes.
type Supposition struct {
	Fail   []string `json:"fail,omitempty" doc:"Nodes that vanish, and must be fenced"`
	Down   []string `json:"down,omitempty" doc:"Nodes that are gone, with nothing left running on them"`
	Up     []string `json:"up,omitempty" doc:"Nodes that join"`
	Faults []Fault  `json:"faults,omitempty"`
}

// Fault is an operation that fails: a monitor at once, any other whenever it is tried.
type Fault struct {
	Resource string   `json:"resource"`
	Task     cib.Task `json:"action" enum:"monitor,start,stop,promote,demote,migrate_to,migrate_from,reload,reload-agent"`
	Node     string   `json:"node,omitempty"`
}

// Simulation is what the cluster would do.
type Simulation struct {
	view.Forecast
	Problems []view.Problem `json:"problems" doc:"The errors that are not there already"`
	After    view.Overview  `json:"after"`
}

type eventQuery struct {
	After    uint64 `query:"after" doc:"Only the events whose sequence is above this"`
	Resource string `query:"resource"`
	Node     string `query:"node"`
}

func statusRoutes() []route {
	simulate := operation{
		http.MethodPost,
		"/simulations",
		"simulate",
		access.Watch,
		"Say what would happen if nodes or operations failed",
	}
	return []route{
		answering(get("/session", "show-session", "Show the request's token, and the node that answers"),
			func(r *request, _ none) (Session, error) { return Session{r.token, r.server.config.Node}, nil }).costing(waiting),
		viewing(get("/status", "show-status", "Show what runs where, and what is wrong"),
			func(now *view.Cluster, _ none) (view.Overview, error) { return now.Overview(), nil }),
		answering(get("/usage", "show-usage", "Ask each node what memory and processor time its OCF and LSB resources use"),
			func(r *request, _ none) (view.Usage, error) { return view.ReadUsage(r.ctx, r.cluster) }).costing(gathering),
		answering(get("/events", "list-events", "List the timeline, oldest first"), listEvents),
		answering(get("/plan", "show-plan", "Show the plan being carried out, or the last one that had actions"),
			func(r *request, _ none) ([]view.Step, error) {
				plan, err := api.CurrentPlan.Call(r.ctx, r.cluster, api.None{})
				return view.Steps(plan), err
			}).costing(waiting),
		answering(get("/doctor", "examine-cluster", "Look for what is wrong, and for what would go wrong in a failure"),
			func(r *request, _ none) ([]view.Check, error) { return view.Doctor(r.ctx, r.cluster, func(string) {}) },
		).costing(examining),
		viewing(simulate, playOut),
	}
}

func listEvents(r *request, in eventQuery) ([]view.Event, error) {
	events, err := api.Events.Call(r.ctx, r.cluster, api.EventsRequest{After: in.After})
	if err != nil {
		return nil, err
	}
	about, err := view.EventsAbout(r.ctx, r.cluster, in.Resource)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(view.Events(events), func(e view.Event) bool {
		return !about(e) || in.Node != "" && !strings.EqualFold(e.Node, in.Node)
	}), nil
}

func playOut(now *view.Cluster, in struct{ Body Supposition }) (Simulation, error) {
	scenario := view.Scenario{Fail: in.Body.Fail, Down: in.Body.Down, Up: in.Body.Up}
	for _, fault := range in.Body.Faults {
		scenario.Faults = append(scenario.Faults, view.Fault(fault))
	}
	forecast, err := now.Forecast(scenario)
	if err != nil {
		return Simulation{}, err
	}
	return Simulation{forecast, list(view.NewErrors(now, forecast.After)), forecast.After.Overview()}, nil
}

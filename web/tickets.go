package web

import (
	"systole/ops/change"
	"systole/ops/view"
)

func ticketRoutes() []route {
	ticket := func(toggle change.Switch, summary string) route {
		return changing(steer("/tickets/{id}/"+toggle.Verb, toggle.Verb+"-ticket", summary),
			func(r *request, in idPath) (change.Outcome, error) { return toggle.Ticket(r.ctx, r.cluster, in.ID) })
	}
	return []route{
		viewing(get("/tickets", "list-tickets", "List the tickets"),
			func(now *view.Cluster, _ none) ([]view.Ticket, error) { return now.Tickets(), nil }),
		ticket(change.Grant, "Grant a ticket; be sure that no other site holds it"),
		ticket(change.Revoke, "Revoke a ticket, which invokes each constraint's loss-policy"),
		ticket(change.TicketStandby, "Stop what depends on a ticket, without invoking a loss-policy"),
		ticket(change.TicketUnstandby, "End a ticket's standby"),
	}
}

package change

import (
	"context"
	"slices"

	"systole/cib"
	"systole/ops"
	"systole/ops/view"
	"systole/scheduler"
)

// The switches of tickets.
var (
	Grant           = Switch{"grant", "granted", "true"}
	Revoke          = Switch{"revoke", "granted", "false"}
	TicketStandby   = Switch{"standby", "standby", "true"}
	TicketUnstandby = Switch{"unstandby", "standby", "false"}
)

// Ticket applies the switch to a ticket. An unknown name is refused: an admin who has revoked a mistyped ticket might then
// grant the real one at a second site. Granting an unknown ticket only gives a warning, since its constraints may come later.
func (s Switch) Ticket(ctx context.Context, c *ops.Cluster, id string) (Outcome, error) {
	cluster, err := view.Read(ctx, c)
	if err != nil {
		return Outcome{}, err
	}
	var known []string
	for _, ticket := range cluster.Tickets() {
		known = append(known, ticket.ID)
	}
	result := Outcome{Message: "Updated the ticket " + id}
	switch {
	case slices.Contains(known, id):
	case s == Grant:
		result.Warnings = []string{"no constraint names the ticket " + id}
	default:
		return Outcome{}, ops.NotFound("ticket", id, known)
	}
	if c.DryRun == nil {
		return result, c.SetTicket(ctx, id, cib.Pairs{{Name: s.Attribute, Value: s.Value}})
	}
	result.Scenario.Change = func(simulation *scheduler.Simulation) {
		if s.Attribute == Grant.Attribute {
			simulation.Ticket(id).Granted = s == Grant
		} else {
			simulation.Ticket(id).Standby = s == TicketStandby
		}
	}
	return result, nil
}

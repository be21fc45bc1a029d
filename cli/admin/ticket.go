package admin

import (
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/view"
	"systole/scheduler"
)

func (a *app) ticketCommand() *cobra.Command {
	show := func(cluster *view.Cluster, _ []string) error {
		tickets := cluster.Tickets()
		return a.show(tickets, func(p *printer) { p.list("tickets", ticketRows(tickets), "TICKET", "STATE") })
	}
	change := func(name, short, attribute string, value bool) *cobra.Command {
		cmd := verb(name+" TICKET", short, cobra.ExactArgs(1), "systole ticket "+name+" site-a --wait")
		return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
			if err := a.checkTicket(ctx, args[0], name == "grant"); err != nil {
				return outcome{}, err
			}
			if c.DryRun != nil {
				return supposing(func(s *scheduler.Simulation) {
					if ticket := s.Ticket(args[0]); attribute == "granted" {
						ticket.Granted = value
					} else {
						ticket.Standby = value
					}
				})
			}
			return done(c.SetTicket(ctx, args[0], pairsOf(attribute, strconv.FormatBool(value))), "Updated the ticket %s", args[0])
		})
	}
	return a.viewing(group("ticket", "Grant and revoke the tickets that resources depend on", "systole ticket\nsystole ticket grant site-a",
		a.viewing(verb("list", "Show the tickets", cobra.NoArgs, "systole ticket list"), show),
		change("grant", "Grant a ticket; be sure that no other site holds it", "granted", true),
		change("revoke", "Revoke a ticket, which invokes each constraint's loss-policy", "granted", false),
		change("standby", "Stop what depends on a ticket, without invoking a loss-policy", "standby", true),
		change("unstandby", "End a ticket's standby", "standby", false),
	), show)
}

// checkTicket refuses an unknown name: who believes a mistyped ticket revoked may grant
// the real one at a second site. A grant may come before its constraints, and is only warned of.
func (a *app) checkTicket(ctx context.Context, id string, granting bool) error {
	cluster, err := a.view(ctx)
	if err != nil {
		return err
	}
	var known []string
	for _, ticket := range cluster.Tickets() {
		known = append(known, ticket.ID)
	}
	switch {
	case slices.Contains(known, id):
	case granting:
		a.warn("no constraint names the ticket %s", id)
	default:
		return ops.NotFound("ticket", id, known)
	}
	return nil
}

func ticketRows(tickets []view.Ticket) (rows [][]string) {
	for _, ticket := range tickets {
		rows = append(rows, []string{ticket.ID, phrase.Either(ticket.Granted, "granted", "revoked") + phrase.Either(ticket.Standby, ", standby", "")})
	}
	return rows
}

package admin

import (
	"context"

	"github.com/spf13/cobra"

	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/view"
)

func (a *app) ticketCommand() *cobra.Command {
	show := func(cluster *view.Cluster, _ []string) error {
		tickets := cluster.Tickets()
		return a.show(tickets, func(p *printer) { p.list("tickets", ticketRows(tickets), "TICKET", "STATE") })
	}
	switching := func(toggle change.Switch, short string) *cobra.Command {
		cmd := verb(toggle.Verb+" TICKET", short, cobra.ExactArgs(1), "systole ticket "+toggle.Verb+" site-a --wait")
		return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
			return shared(toggle.Ticket(ctx, c, args[0]))
		})
	}
	return a.viewing(group("ticket", "Grant and revoke the tickets that resources depend on",
		"systole ticket\nsystole ticket grant site-a",
		a.viewing(verb("list", "Show the tickets", cobra.NoArgs, "systole ticket list"), show),
		switching(change.Grant, "Grant a ticket; be sure that no other site holds it"),
		switching(change.Revoke, "Revoke a ticket, which invokes each constraint's loss-policy"),
		switching(change.TicketStandby, "Stop what depends on a ticket, without invoking a loss-policy"),
		switching(change.TicketUnstandby, "End a ticket's standby"),
	), show)
}

func ticketRows(tickets []view.Ticket) (rows [][]string) {
	for _, ticket := range tickets {
		rows = append(rows,
			[]string{ticket.ID, phrase.Either(ticket.Granted, "granted", "revoked") + phrase.Either(ticket.Standby, ", standby", "")})
	}
	return rows
}

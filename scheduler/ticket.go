package scheduler

import (
	"systole/cib"
)

// applyTickets holds back the resources whose tickets are not granted.
func (c *cluster) applyTickets() {
	for _, dependency := range c.config.Tickets {
		r := c.subject(dependency.ID, dependency.Resource)
		if r == nil {
			continue
		}
		ticket := c.status.Ticket(dependency.Ticket)
		if ticket.Granted && !ticket.Standby {
			continue
		}
		if dependency.Loss == cib.LossFence && !c.options.Fencing {
			dependency.Loss = cib.LossStop
		}
		for member := range r.primitives() {
			c.withholdTicket(member, dependency, ticket.Granted)
		}
	}
}

func (c *cluster) withholdTicket(r *resource, d cib.TicketDependency, standby bool) {
	cause := Cause{CauseTicket, d.Ticket}
	promotion := d.Role == cib.RolePromoted
	if promotion {
		r.promotionBan = &cause
	}
	switch {
	case standby || len(r.active) == 0 || d.Loss == cib.LossDemote:
		if !promotion || d.Loss == cib.LossStop {
			r.bans = append(r.bans, ban{cause: cause})
		}
	case d.Loss == cib.LossStop:
		r.bans = append(r.bans, ban{cause: cause})
	case promotion && r.role != cib.RolePromoted:
	case d.Loss == cib.LossFence:
		r.bans = append(r.bans, ban{cause: cause})
		for _, n := range r.active {
			c.condemn(n, "ticket "+d.Ticket+" was revoked")
		}
	default:
		r.block("ticket " + d.Ticket + " was revoked, and loss-policy is freeze")
	}
}

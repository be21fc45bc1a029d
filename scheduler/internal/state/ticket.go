package state

import "systole/cib"

// applyTickets holds back the resources whose tickets are not granted.
func (c *Cluster) applyTickets() {
	for _, dependency := range c.config.Tickets {
		r := c.Subject(dependency.ID, dependency.Resource)
		ticket := c.status.Ticket(dependency.Ticket)
		if r == nil || ticket.Granted && !ticket.Standby {
			continue
		}
		for member := range r.Primitives() {
			member.withholdTicket(dependency, c.lossPolicy(member, dependency.Loss, ticket))
		}
	}
}

// lossPolicy gives the loss-policy that applies. Fencing and freezing answer
// only the revocation of a ticket under an active resource.
func (c *Cluster) lossPolicy(r *Resource, configured cib.LossPolicy, ticket cib.TicketState) cib.LossPolicy {
	switch {
	case configured == cib.LossStop, configured == cib.LossFence && !c.options.Fencing:
		return cib.LossStop
	case ticket.Granted || len(r.active) == 0:
		return cib.LossDemote
	}
	return configured
}

func (r *Resource) withholdTicket(d cib.TicketDependency, policy cib.LossPolicy) {
	cause := Cause{Kind: CauseTicket, Detail: d.Ticket}
	if d.Role == cib.RolePromoted {
		r.promotionBan = &cause
		if policy == cib.LossDemote || policy != cib.LossStop && r.role != cib.RolePromoted {
			return
		}
	}
	if policy == cib.LossFreeze {
		r.block("ticket " + d.Ticket + " was revoked, and loss-policy is freeze")
		return
	}
	r.addBan(nil, cause)
	if policy == cib.LossFence {
		for _, n := range r.active {
			n.requireFencing("ticket " + d.Ticket + " was revoked")
		}
	}
}

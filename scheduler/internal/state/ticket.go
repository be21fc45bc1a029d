package state

import "systole/cib"

// This file follows "Tickets" in docs/scheduler-rules.md.

// applyTickets holds back the resources whose tickets are revoked or in standby.
func (c *Cluster) applyTickets() {
	for _, dependency := range c.config.Tickets {
		r := c.Subject(dependency.ID, dependency.Resource)
		ticket := c.status.Ticket(dependency.Ticket)
		if r == nil || ticket.Granted && !ticket.Standby {
			continue
		}
		loss := ticketLoss{
			cause: Cause{Kind: CauseTicket, Detail: dependency.Ticket}, policy: dependency.Loss,
			revoked: !ticket.Granted, onlyPromoted: dependency.Role == cib.RolePromoted,
		}
		if loss.policy == cib.LossFence && !c.options.Fencing {
			loss.policy = cib.LossStop
		}
		for member := range r.Primitives() {
			loss.applyTo(member)
		}
	}
}

// ticketLoss is a ticket constraint whose ticket is revoked or in standby.
type ticketLoss struct {
	cause  Cause
	policy cib.LossPolicy
	// revoked is false for a ticket in standby.
	revoked bool
	// onlyPromoted is true if only the promoted role needs the ticket.
	onlyPromoted bool
}

func (l ticketLoss) applyTo(r *Resource) {
	if l.onlyPromoted {
		r.promotionBan = &l.cause
	}
	// Freezing and fencing answer only the revocation of a ticket that is in use.
	revokedInUse := l.revoked && r.Active() && (!l.onlyPromoted || r.role == cib.RolePromoted)
	switch {
	case revokedInUse && l.policy == cib.LossFreeze:
		r.block("ticket " + l.cause.Detail + " was revoked, and loss-policy is freeze")
	case revokedInUse && l.policy == cib.LossFence:
		r.addBan(nil, l.cause)
		for _, n := range r.active {
			n.requireFencing("ticket " + l.cause.Detail + " was revoked")
		}
	case l.policy == cib.LossStop || !l.onlyPromoted:
		r.addBan(nil, l.cause)
	}
}

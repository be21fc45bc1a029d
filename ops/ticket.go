package ops

import (
	"context"
	"strconv"
	"time"

	"systole/cib"
	"systole/internal/api"
)

// TicketElement returns a ticket's <ticket_state> in a CIB, or nil.
func TicketElement(root *cib.Element, id string) *cib.Element {
	for e := range root.Child("status").Child("tickets").Named("ticket_state") {
		if e.ID() == id {
			return e
		}
	}
	return nil
}

// SetTicket changes attributes of a ticket, such as "granted" and "standby". An
// empty value deletes one. A new grant is dated.
func (c *Cluster) SetTicket(ctx context.Context, id string, attributes cib.Pairs) error {
	return c.editTicket(ctx, id, func(root *cib.Element) error {
		ticket := TicketElement(root, id)
		if ticket == nil {
			ticket = root.Ensure("status").Ensure("tickets").Add("ticket_state", "id", id)
		}
		wasGranted := cib.BoolOr(ticket.Get("granted"), false)
		for _, pair := range attributes {
			if pair.Name == "id" || cib.NewBuilder(nil).Claim(pair.Name) != nil {
				return api.Errorf(api.CodeInvalid, "%q cannot be the name of a ticket's attribute", pair.Name)
			}
			ticket.SetNonEmpty(pair.Name, pair.Value)
			if pair.Value == "" {
				ticket.Unset(pair.Name)
			}
		}
		if !wasGranted && cib.BoolOr(ticket.Get("granted"), false) {
			ticket.Set("last-granted", strconv.FormatInt(time.Now().Unix(), 10))
		}
		return nil
	})
}

// ForgetTicket deletes all state of a ticket, which revokes it.
func (c *Cluster) ForgetTicket(ctx context.Context, id string) error {
	return c.editTicket(ctx, id, func(root *cib.Element) error {
		if ticket := TicketElement(root, id); ticket != nil {
			root.Child("status").Child("tickets").Remove(ticket)
		}
		return nil
	})
}

// editTicket changes a ticket in the form that a CIB gives it.
func (c *Cluster) editTicket(ctx context.Context, id string, change func(root *cib.Element) error) error {
	if !c.IsLive() {
		return c.Edit(ctx, "change ticket "+id, change)
	}
	return retryOnConflict(ctx, func() error {
		root, snapshot, err := c.fetch(ctx, briefly)
		if err != nil {
			return err
		}
		cib.WriteStatus(root, &snapshot.Status)
		if err := change(root); err != nil {
			return err
		}
		request := api.TicketRequest{State: cib.TicketState{ID: id}, Delete: true, Base: new(snapshot.Status.Ticket(id))}
		if ticket := TicketElement(root, id); ticket != nil {
			request.State, request.Delete = cib.ReadTicketState(ticket), false
		}
		_, err = act(ctx, c, api.SetTicket, request)
		return err
	})
}

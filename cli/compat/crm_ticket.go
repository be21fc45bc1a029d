package compat

import (
	"slices"
	"strings"

	"systole/cib"
	"systole/cli/compat/monitor"
	"systole/internal/phrase"
	"systole/ops"
)

func crmTicket() tool {
	return tool{
		summary: "Show and change tickets, which let resources run at this site.",
		flags: []flag{
			{"-t --ticket=ID", "The ticket"},
			{"-l --info", "Show the state"},
			{"-L --details", "Show the state and all attributes"},
			{"-w --raw", "List the ids"},
			{"-q --query-xml", "Show the state as XML"},
			{"-c --constraints", "Show the constraints that depend on it"},
			{"-g --grant", "Grant it; needs --force"},
			{"-r --revoke", "Revoke it; needs --force"},
			{"-s --standby", "Stop what depends on it, without applying the loss policy"},
			{"-a --activate", "Undo --standby"},
			{"-G --get-attr=NAME", "Show an attribute"},
			{"-S --set-attr=NAME", "Set an attribute to --attr-value"},
			{"-D --delete-attr=NAME", "Delete an attribute"},
			{"-C --cleanup", "Delete all of its state"},
			{"-v --attr-value=VALUE", "The value for --set-attr"},
			{"-d --default=VALUE", "Show this if --get-attr finds no value"},
			{"-f --force", "Confirm a grant or a revocation"},
			{"-Q --quiet", ""},
			{"-n --set-name=ID", unsupported("a ticket's attributes are kept in no set")},
			{"-i --nvpair=ID", unsupported("a ticket's attributes are kept in no set")},
		},
		run: func(c *call) error {
			verb := c.last("info", "details", "raw", "query-xml", "constraints", "get-attr", "cleanup",
				"grant", "revoke", "standby", "activate", "set-attr", "delete-attr")
			id := c.value("ticket")
			switch {
			case verb.key == "":
				return usagef("Must supply a command")
			case id == "" && !slices.Contains([]string{"info", "details", "raw", "query-xml", "constraints"}, verb.key):
				return usagef("Must supply ticket ID with -t")
			}
			state, err := c.cluster().Glance(c.ctx)
			if err != nil {
				return err
			}
			tickets := slices.DeleteFunc(state.Inspect().Tickets, func(t cib.TicketState) bool { return id != "" && t.ID != id })
			slices.SortFunc(tickets, func(a, b cib.TicketState) int { return strings.Compare(a.ID, b.ID) })
			switch verb.key {
			case "query-xml", "constraints":
				return c.showTicketXML(state, verb.key == "constraints", id)
			case "get-attr":
				return c.showTicketAttribute(state, id, verb.value)
			case "info", "details", "raw", "cleanup":
				if id != "" && len(tickets) == 0 {
					return exitf(exitNoSuch, "No such ticket '%s'", id)
				}
				if verb.key == "cleanup" {
					return c.forgetTicket(state, id)
				}
				for i := range tickets {
					c.showTicket(state, &tickets[i], verb.key)
				}
				return nil
			}
			return c.changeTicket(id)
		},
	}
}

// ticketElement returns a ticket's state, or nil if it has none.
func ticketElement(state *ops.State, id string) *cib.Element {
	if e := ops.TicketElement(state.Root, id); e != nil {
		return e
	}
	if i := slices.IndexFunc(state.Status.Tickets, func(t cib.TicketState) bool { return t.ID == id }); i >= 0 {
		return state.Status.Tickets[i].Element()
	}
	return nil
}

func (c *call) showTicket(state *ops.State, t *cib.TicketState, style string) {
	if style == "raw" {
		c.printf("%s\n", t.ID)
		return
	}
	granted := "last-granted='" + monitor.Clock(t.LastGranted) + "'"
	more := phrase.Either(t.LastGranted > 0, " "+granted, "")
	if e := ticketElement(state, t.ID); style == "details" && e != nil && len(e.Attrs) > 1 {
		var attributes []string
		for _, a := range e.Attrs {
			if a.Name != "id" {
				attributes = append(attributes, phrase.Either(a.Name == "last-granted", granted, a.Name+"="+a.Value))
			}
		}
		more = " (" + strings.Join(attributes, ", ") + ")"
	}
	c.printf("%s\t%s %-9s%s\n", t.ID, monitor.TicketStatus(t), phrase.Either(t.Standby, "[standby]", ""), more)
}

func (c *call) showTicketXML(state *ops.State, constraints bool, id string) error {
	found := cib.NewElement(phrase.Either(constraints, "xpath-query", "tickets"))
	for e := range ops.Section(state.Root, "constraints").Named("rsc_ticket") {
		if constraints && (id == "" || e.Get("ticket") == id) {
			found.Append(e)
		}
	}
	for _, t := range state.Status.Tickets {
		if !constraints && (id == "" || t.ID == id) {
			found.Append(ticketElement(state, t.ID))
		}
	}
	switch {
	case len(found.Children) == 0:
		return exitf(exitNoSuch, "Could not %s: No such device or address", phrase.Either(constraints, "show ticket constraints", "query ticket XML"))
	case len(found.Children) == 1 && (constraints || id != ""):
		found = found.Children[0]
	}
	c.printf("%s XML:\n\n", phrase.Either(constraints, "Constraints", "State"))
	c.printXML(found)
	return nil
}

func (c *call) showTicketAttribute(state *ops.State, id, name string) error {
	value, set := ticketElement(state, id).Lookup(name)
	if !set && !c.has("default") {
		return exitNoSuch
	}
	c.printf("%s\n", phrase.Either(set, value, c.value("default")))
	return nil
}

// confirmTicket refuses a grant or a revocation without --force.
func (c *call) confirmTicket(id string, grants bool) error {
	switch {
	case c.has("force"):
		return nil
	case grants:
		return exitf(exitNoPrivilege, "Systole cannot tell whether another site holds %s; if none does, grant it with --force", id)
	}
	return exitf(exitNoPrivilege, "revoking %s applies the loss policy of its constraints; use --standby first, or confirm with --force", id)
}

func (c *call) forgetTicket(state *ops.State, id string) error {
	e := ticketElement(state, id)
	if e == nil {
		return nil
	}
	if cib.BoolOr(e.Get("granted"), false) {
		if err := c.confirmTicket(id, false); err != nil {
			return err
		}
	}
	if err := c.cluster().ForgetTicket(c.ctx, id); err != nil {
		return err
	}
	c.printf("Cleaned up %s\n", id)
	return nil
}

// changeTicket applies all the changes on the command line, each --set-attr with its own --attr-value.
func (c *call) changeTicket(id string) error {
	var changes cib.Pairs
	values := c.values("attr-value")
	for _, s := range c.given {
		switch s.key {
		case "grant", "revoke":
			changes = append(changes, cib.Pair{Name: "granted", Value: phrase.Either(s.key == "grant", "true", "false")})
		case "standby", "activate":
			changes = append(changes, cib.Pair{Name: "standby", Value: phrase.Either(s.key == "standby", "true", "false")})
		case "delete-attr":
			changes = append(changes, cib.Pair{Name: s.value})
		case "set-attr":
			if len(values) == 0 || values[0] == "" {
				return usagef("Must supply value with -v for -S %s", s.value)
			}
			changes, values = append(changes, cib.Pair{Name: s.value, Value: values[0]}), values[1:]
		}
	}
	if granted, changed := changes.Lookup("granted"); changed {
		if err := c.confirmTicket(id, cib.BoolOr(granted, false)); err != nil {
			return err
		}
	}
	return c.cluster().SetTicket(c.ctx, id, changes)
}

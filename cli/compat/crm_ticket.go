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
		formats: []string{"xml"},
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
			{"-n --set-name=ID", ""},
			{"-i --nvpair=ID", ""},
		},
		run: runTicket,
	}
}

func runTicket(c *call) error {
	listings := []string{"info", "details", "raw", "query-xml", "constraints"}
	verb := c.last(append(listings, "get-attr", "cleanup", "grant", "revoke", "standby", "activate", "set-attr",
		"delete-attr")...)
	id := c.value("ticket")
	switch {
	case verb.key == "":
		return usagef("give a command, such as --info; see --help")
	case id == "" && !slices.Contains(listings, verb.key):
		return usagef("--%s needs --ticket", verb.key)
	}
	state, err := c.cluster().ReadWithoutHistory(c.ctx)
	if err != nil {
		return err
	}
	switch verb.key {
	case "query-xml":
		return c.showTicketStates(state, id)
	case "constraints":
		return c.showTicketConstraints(state, id)
	case "get-attr":
		return c.showTicketAttribute(state, id, verb.value)
	case "info", "details", "raw", "cleanup":
	case "delete-attr":
		if onlyDeletes := c.last("grant", "revoke", "standby", "activate", "set-attr").key == ""; onlyDeletes &&
			ticketElement(state, id) == nil && !c.dialect().Pacemaker2 {
			return exitf(exitNoSuch, "the ticket %q has no state", id)
		}
		return c.changeTicket(id)
	default:
		return c.changeTicket(id)
	}
	tickets := slices.DeleteFunc(state.Inspect().Tickets, func(t cib.TicketState) bool { return id != "" && t.ID != id })
	switch {
	case id != "" && len(tickets) == 0:
		return exitf(exitNoSuch, "there is no ticket %q", id)
	case verb.key == "cleanup":
		return c.forgetTicket(state, id)
	}
	slices.SortFunc(tickets, func(a, b cib.TicketState) int { return strings.Compare(a.ID, b.ID) })
	list := cib.NewElement("tickets")
	for i := range tickets {
		c.showTicket(state, &tickets[i], verb.key)
		list.Append(monitor.TicketElement(&tickets[i], ticketElement(state, tickets[i].ID)))
	}
	if len(tickets) > 0 {
		c.emit(list)
	}
	return nil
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
	quote := phrase.Either(c.dialect().Pacemaker2, "'", phrase.Either(style == "details", "", `"`))
	granted := "last-granted=" + quote + monitor.Clock(t.LastGranted) + quote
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

func (c *call) showTicketStates(state *ops.State, id string) error {
	found, list := cib.NewElement("tickets"), cib.NewElement("tickets")
	for _, t := range state.Status.Tickets {
		if e := ticketElement(state, t.ID); id == "" || t.ID == id {
			found.Append(e)
			list.Append(&cib.Element{Name: "ticket", Attrs: e.Attrs})
		}
	}
	switch {
	case len(found.Children) == 0:
		return exitf(exitNoSuch, "no such ticket has a state")
	case id != "":
		found = found.Children[0]
	}
	c.printf("State XML:\n\n")
	c.printXML(found)
	c.emit(list)
	return nil
}

func (c *call) showTicketConstraints(state *ops.State, id string) error {
	found, tickets, resources := cib.NewElement("xpath-query"), cib.NewElement("tickets"), cib.NewElement("resources")
	for e := range ops.Section(state.Root, "constraints").Named("rsc_ticket") {
		if id != "" && e.Get("ticket") != id {
			continue
		}
		found.Append(e)
		tickets.Add("ticket", "id", e.Get("ticket")).Add("constraints").Append(e)
		if resource := e.Get("rsc"); resource != "" {
			resources.Add("resource", "id", resource)
		}
	}
	switch len(found.Children) {
	case 0:
		return exitf(exitNoSuch, "no constraint depends on such a ticket")
	case 1:
		found = found.Children[0]
	}
	c.printf("Constraints XML:\n\n")
	c.printXML(found)
	c.emit(tickets, resources)
	return nil
}

func (c *call) showTicketAttribute(state *ops.State, id, name string) error {
	value, set := ticketElement(state, id).Lookup(name)
	if !set && !c.has("default") {
		return exitNoSuch
	}
	value = phrase.Either(set, value, c.value("default"))
	list := cib.NewElement("tickets")
	list.Add("ticket", "id", id).Add("attribute", "name", name, "value", value)
	c.printf("%s\n", value)
	c.emit(list)
	return nil
}

// confirmTicket refuses a grant or a revocation without --force.
func (c *call) confirmTicket(id string, grants bool) error {
	code := c.either(exitNoPrivilege, exitUnsafe)
	switch {
	case c.has("force"):
		return nil
	case grants:
		return exitf(code, "Systole cannot tell whether another site holds %s; if none does, grant it with --force", id)
	}
	return exitf(code, "revoking %s applies its constraints' loss policy; use --standby first, or confirm with --force", id)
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
				return usagef("--set-attr %s needs --attr-value", s.value)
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

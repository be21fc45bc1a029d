package cib

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Discovery says where a resource is probed.
type Discovery string

// The values of resource-discovery.
const (
	DiscoverAlways    Discovery = "always"
	DiscoverNever     Discovery = "never"
	DiscoverExclusive Discovery = "exclusive"
)

// Location gives resources a score on one node, or on the nodes where a rule holds.
type Location struct {
	ID string
	// Resource is empty if Pattern selects the resources. With Inverted, it selects those that it does not match.
	Resource string
	Pattern  *regexp.Regexp
	Inverted bool
	// Role is RolePromoted for a preference that bears on promotion only.
	Role      Role
	Discovery Discovery
	// Node is empty if there is a Rule.
	Node  string
	Rule  *Rule
	Score Score
	// ScoreAttribute, if set, names the node attribute that holds the score.
	ScoreAttribute string
}

// Colocation places Dependent with Primary, or apart if Score is negative.
type Colocation struct {
	ID                 string
	Dependent, Primary string
	// A role is RoleUnknown if any will do.
	DependentRole, PrimaryRole Role
	Score                      Score
	// Attribute is the node attribute to compare; empty means the node itself.
	Attribute string
	// Influence is as written; if empty, the dependent's "critical" decides.
	Influence string
}

// OrderKind says how strictly an ordering binds.
type OrderKind string

// The kinds of ordering.
const (
	OrderMandatory OrderKind = "Mandatory"
	OrderOptional  OrderKind = "Optional"
	OrderSerialize OrderKind = "Serialize"
)

// Ordering has ThenTask of Then wait for FirstTask of First.
type Ordering struct {
	ID          string
	First, Then string
	// AnyOf is set in place of First if one of several resources will do.
	AnyOf               []string
	FirstTask, ThenTask Task
	Kind                OrderKind
	// Symmetrical adds the opposite order for the opposite tasks.
	Symmetrical bool
	// AnyInstance is true if one instance of a clone First will do.
	AnyInstance bool
}

// LossPolicy says what happens to a resource when its ticket is revoked.
type LossPolicy string

// The values of loss-policy.
const (
	LossStop   LossPolicy = "stop"
	LossDemote LossPolicy = "demote"
	LossFence  LossPolicy = "fence"
	LossFreeze LossPolicy = "freeze"
)

// TicketDependency lets a resource run, or be promoted, only while a ticket is granted.
type TicketDependency struct {
	ID, Ticket, Resource string
	Role                 Role
	Loss                 LossPolicy
}

// resourceSet is a <resource_set>, or one side of a constraint that has none.
type resourceSet struct {
	members                []string
	role                   Role
	task                   Task
	sequential, requireAll bool
	// element is nil for a side of a plain constraint.
	element *Element
}

func (r *configReader) readConstraints(section *Element) {
	for e := range section.Elements() {
		switch e.Name {
		case "rsc_location":
			r.readLocation(e)
		case "rsc_colocation":
			r.readColocation(e)
		case "rsc_order":
			r.readOrdering(e)
		case "rsc_ticket":
			r.readTicket(e)
		}
	}
}

// expand gives the resources that an id in a constraint stands for.
func (r *configReader) expand(constraint *Element, id string) []string {
	if members, ok := r.aliases[id]; ok && r.resources[id] == nil {
		return slices.DeleteFunc(slices.Clone(members), func(id string) bool { return r.resources[id] == nil })
	}
	if id == "" {
		r.problem(constraint, "the constraint names no resource")
		return nil
	}
	return []string{id}
}

// role reads the role of a constraint, in which Started means any.
func (r *configReader) role(e *Element, name string) Role {
	role, err := ParseRole(e.Get(name))
	if err != nil {
		r.problem(e, "%v", err)
	}
	if role == RoleStarted {
		return RoleUnknown
	}
	return role
}

// side reads one side of a constraint that has no sets.
func (r *configReader) side(e *Element, resource, role string) resourceSet {
	return resourceSet{members: r.expand(e, e.Get(resource)), role: r.role(e, role), requireAll: true}
}

func (r *configReader) sets(constraint *Element) []resourceSet {
	var sets []resourceSet
	for e := range constraint.Named("resource_set") {
		e = r.follow(e)
		if e == nil {
			continue
		}
		set := resourceSet{
			element: e, role: r.role(e, "role"), task: Task(strings.ToLower(cmp.Or(e.Get("action"), "start"))),
			sequential: BoolOr(e.Get("sequential"), true), requireAll: BoolOr(e.Get("require-all"), true),
		}
		for ref := range e.Named("resource_ref") {
			set.members = append(set.members, r.expand(constraint, ref.ID())...)
		}
		sets = append(sets, set)
	}
	return sets
}

func (r *configReader) readLocation(e *Element) {
	base := Location{
		ID:        e.ID(),
		Discovery: oneOf(e.Get("resource-discovery"), DiscoverAlways, DiscoverNever, DiscoverExclusive),
	}
	sets := r.sets(e)
	if pattern := e.Get("rsc-pattern"); pattern != "" {
		var err error
		pattern, base.Inverted = strings.CutPrefix(pattern, "!")
		if base.Pattern, err = regexp.CompilePOSIX(pattern); err != nil {
			r.problem(e, "rsc-pattern: %v", err)
			return
		}
		sets = []resourceSet{{members: []string{""}, role: r.role(e, "role")}}
	} else if len(sets) == 0 {
		sets = append(sets, r.side(e, "rsc", "role"))
	}
	preferences := r.preferences(e, base)
	for _, set := range sets {
		for _, member := range set.members {
			for _, location := range preferences {
				location.Resource = member
				if location.Rule == nil || location.Role == RoleUnknown {
					location.Role = set.role
				}
				r.Locations = append(r.Locations, location)
			}
		}
	}
}

// preferences gives a location constraint's node and score, or one entry for each rule.
func (r *configReader) preferences(e *Element, base Location) []Location {
	base.Node = e.Get("node")
	if base.Node != "" {
		base.Score = r.score(e, "score")
		return []Location{base}
	}
	var all []Location
	for rule := range e.Named("rule") {
		rule = r.follow(rule)
		if rule == nil {
			continue
		}
		base.Rule = r.rule(rule)
		if base.Rule != nil {
			base.Role, base.Score, base.ScoreAttribute = r.role(rule, "role"), r.score(rule, "score"), rule.Get("score-attribute")
			all = append(all, base)
		}
	}
	return all
}

func (r *configReader) readColocation(e *Element) {
	base := Colocation{ID: e.ID(), Score: r.score(e, "score"), Attribute: e.Get("node-attribute"), Influence: e.Get("influence")}
	if base.Attribute == "#uname" {
		base.Attribute = ""
	}
	sets := r.sets(e)
	if len(sets) == 0 {
		if r.aliases[e.Get("rsc")] != nil && r.aliases[e.Get("with-rsc")] != nil {
			r.problem(e, "only one side of a colocation can be a tag or a template")
			return
		}
		r.colocate(base, r.side(e, "rsc", "rsc-role"), r.side(e, "with-rsc", "with-rsc-role"))
	}
	for i, set := range sets {
		r.colocateWithin(base, set)
		if i > 0 {
			r.colocate(base, sets[i-1].head(), set.tail())
		}
	}
}

// colocate adds a colocation of each dependent with each primary.
func (r *configReader) colocate(c Colocation, dependents, primaries resourceSet) {
	if c.Score == 0 {
		return
	}
	c.DependentRole, c.PrimaryRole = dependents.role, primaries.role
	for _, c.Dependent = range dependents.members {
		for _, c.Primary = range primaries.members {
			r.Colocations = append(r.Colocations, c)
		}
	}
}

// colocateWithin adds the colocations among the members of a sequential set.
func (r *configReader) colocateWithin(c Colocation, set resourceSet) {
	if set.element.Get("score") != "" {
		c.Score = r.score(set.element, "score")
	}
	for j := 1; j < len(set.members) && set.sequential; j++ {
		this, before := set.slice(j, j+1), set.slice(j-1, j)
		switch {
		case c.Score < 0: // Apart means apart from all the others.
			r.colocate(c, this, set.slice(0, j))
		case set.element.Get("ordering") == "listed":
			r.colocate(c, before, this)
		default:
			r.colocate(c, this, before)
		}
	}
}

func (s resourceSet) slice(from, to int) resourceSet {
	s.members = s.members[from:to]
	return s
}

// head gives the members that the rest of the set follows.
func (s resourceSet) head() resourceSet {
	if s.sequential && len(s.members) > 0 {
		return s.slice(0, 1)
	}
	return s
}

// tail gives the members that no other in the set follows.
func (s resourceSet) tail() resourceSet {
	if s.sequential && len(s.members) > 0 {
		return s.slice(len(s.members)-1, len(s.members))
	}
	return s
}

func (r *configReader) orderKind(e *Element, otherwise OrderKind) OrderKind {
	switch {
	case e.Get("kind") != "":
		return oneOf(e.Get("kind"), OrderMandatory, OrderOptional, OrderSerialize)
	case e.Get("score") != "" && r.score(e, "score") == 0:
		return OrderOptional
	}
	return otherwise
}

func (r *configReader) readOrdering(e *Element) {
	base := Ordering{ID: e.ID(), Kind: r.orderKind(e, OrderMandatory), Symmetrical: BoolOr(e.Get("symmetrical"), true)}
	sets := r.sets(e)
	if len(sets) == 0 {
		first, then := r.side(e, "first", ""), r.side(e, "then", "")
		first.task = Task(strings.ToLower(cmp.Or(e.Get("first-action"), "start")))
		then.task = Task(strings.ToLower(cmp.Or(e.Get("then-action"), string(first.task))))
		base.AnyInstance = !BoolOr(e.Get("require-all"), true)
		r.chain(base, first, then)
	}
	for i, set := range sets {
		inner := base
		inner.Kind = r.orderKind(set.element, base.Kind)
		inner.Symmetrical = BoolOr(set.element.Get("symmetrical"), base.Symmetrical)
		for j := 1; j < len(set.members); j++ {
			if inner.Kind == OrderSerialize {
				r.chain(inner, set.slice(0, j), set.slice(j, j+1))
			} else if set.sequential {
				r.chain(inner, set.slice(j-1, j), set.slice(j, j+1))
			}
		}
		if i == 0 {
			continue
		}
		if previous := sets[i-1]; previous.requireAll {
			r.chain(base, previous.tail(), set.head())
		} else {
			either := base
			either.AnyOf, previous.members = previous.members, []string{""}
			r.chain(either, previous, set)
		}
	}
}

// chain orders each member of one set before each of another.
func (r *configReader) chain(o Ordering, firsts, thens resourceSet) {
	o.FirstTask, o.ThenTask = firsts.task, thens.task
	o.Symmetrical = o.Symmetrical && o.Kind != OrderSerialize
	for _, o.First = range firsts.members {
		for _, o.Then = range thens.members {
			r.Orderings = append(r.Orderings, o)
		}
	}
}

func (r *configReader) readTicket(e *Element) {
	sets := r.sets(e)
	if len(sets) == 0 {
		sets = append(sets, r.side(e, "rsc", "rsc-role"))
	}
	loss := oneOf(e.Get("loss-policy"), LossStop, LossDemote, LossFence, LossFreeze)
	for _, set := range sets {
		for _, member := range set.members {
			r.Tickets = append(r.Tickets, TicketDependency{
				ID: e.ID(), Ticket: e.Get("ticket"), Resource: member, Role: set.role, Loss: loss,
			})
		}
	}
}

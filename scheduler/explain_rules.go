package scheduler

import (
	"slices"
	"strings"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// rulesOf lists the location constraints with rules that bear on where a primitive runs, or else on where it is promoted.
func (x *explainer) rulesOf(r *state.Resource, promotion bool) (rules []state.Location) {
	if x.rules == nil {
		x.rules = map[*state.Resource][]state.Location{}
		for _, l := range x.scores.Locations() {
			if l.Config.Rule != nil {
				x.rules[l.Resource] = append(x.rules[l.Resource], l)
			}
		}
	}
	for ; r != nil; r = r.Parent() {
		for _, l := range x.rules[r] {
			if promotion == (l.Config.Role == cib.RolePromoted) {
				rules = append(rules, l)
			}
		}
	}
	return rules
}

// withRules adds, to each term that comes from a location rule, why the rule holds on the node. If a rule does
// not hold and reads an attribute that no node has, it gets a term of 0, since the attribute may be mistyped.
func (x *explainer) withRules(terms []Term, r *state.Resource, n *state.Node, promotion bool) []Term {
	for _, l := range x.rulesOf(r, promotion) {
		findings := x.cluster.Findings(l, n)
		cause := Cause{Kind: CauseLocation, Detail: l.Config.ID}
		_, holds := l.ScoreOn(n)
		i := slices.IndexFunc(terms, func(term Term) bool { return term.Cause == cause })
		cause.Rule = x.describeFindings(findings, holds)
		if holds && i >= 0 {
			terms[i].Cause = cause
		} else if !holds && slices.ContainsFunc(findings, x.readsUnknownAttribute) {
			terms = append(terms, Term{Cause: cause})
		}
	}
	return terms
}

// unmetRules says, in parentheses, why the rules that could give a primitive a node hold on none. It may be empty.
func (x *explainer) unmetRules(r *state.Resource) string {
	var phrases []string
	for _, l := range x.rulesOf(r, false) {
		if nodes := x.cluster.Nodes(); len(nodes) > 0 {
			phrases = append(phrases, nodes[0].Name()+": "+l.Config.ID+", "+
				x.describeFindings(x.cluster.Findings(l, nodes[0]), false))
		}
	}
	if len(phrases) == 0 {
		return ""
	}
	return " (" + strings.Join(phrases, "; ") + ")"
}

// describeFindings words the expressions that decide a rule: whose "site eq east" holds, as site is "east".
func (x *explainer) describeFindings(findings []cib.Finding, holds bool) string {
	verb := " does not hold"
	if holds {
		verb = " holds"
	}
	var phrases []string
	for _, f := range findings {
		phrase := `whose "` + f.Expression + `"` + verb
		switch {
		case f.Attribute == "" || strings.HasPrefix(f.Attribute, "#") && f.Defined:
		case f.Defined:
			phrase += ", as " + f.Attribute + " is " + f.Value
		case x.readsUnknownAttribute(f):
			phrase += ", as no node has the attribute " + f.Attribute
		default:
			phrase += ", as " + f.Attribute + " is not set"
		}
		phrases = append(phrases, phrase)
	}
	return strings.Join(phrases, ", and ")
}

func (x *explainer) readsUnknownAttribute(f cib.Finding) bool {
	return f.Attribute != "" && !slices.ContainsFunc(x.cluster.Nodes(), func(n *state.Node) bool {
		_, set := n.LookupAttribute(f.Attribute)
		return set
	})
}

package compat

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"systole/cib"
	"systole/cli/compat/monitor"
	"systole/scheduler"
)

// showList prints a heading with its lines, unless there is none or --quiet was given.
func (s *simulation) showList(heading string, lines []string) {
	if !s.has("quiet") {
		s.printItems(heading, lines)
	}
}

func (s *simulation) printItems(heading string, lines []string) {
	if len(lines) > 0 {
		s.printf("\n%s:\n  * %s\n", heading, strings.Join(lines, "\n  * "))
	}
}

func (s *simulation) showStatus(heading, element string) {
	if s.has("quiet") {
		return
	}
	report := monitor.Report{
		State: s.Inspect(), Status: s.Status, Dialect: s.dialect(), Sections: monitor.Nodes | monitor.Resources, Inactive: true,
	}
	if s.has("show-attrs") {
		report.Sections |= monitor.Attributes
	}
	if s.has("show-failcounts") {
		report.Sections |= monitor.FailCounts | monitor.Failures
	}
	if s.xml() {
		s.emit(cib.NewElement(element).Append(report.XML()...))
		return
	}
	if s.changed {
		s.printf("\n")
	}
	s.printf("%s:\n%s", heading, report.Outline().Nested(1))
}

func (s *simulation) showPlan(plan *scheduler.Plan) {
	if s.has("show-scores") {
		s.showScores(plan)
	}
	if s.has("show-utilization") {
		s.showUtilization(plan)
	}
	if s.has("quiet") {
		return
	}
	for _, problem := range plan.Problems {
		s.warnf("warning: %s", problem)
	}
	changes := plan.Changes()
	if s.xml() {
		s.emit(s.changeElements(changes))
		return
	}
	s.printf("\nTransition Summary:\n")
	nameWidth, placeWidth := 0, 0
	for _, change := range changes {
		if change.Resource != "" {
			nameWidth, placeWidth = max(nameWidth, len(change.Resource)), max(placeWidth, len(changePlaces(change)))
		}
	}
	for _, change := range changes {
		if change.Resource == "" {
			s.printf("  * %s %s", s.nodeTask(change), change.From)
			if change.Reason != "" {
				s.printf(" '%s'", change.Reason)
			}
			s.printf("\n")
			continue
		}
		s.printf("  * %-8s   %-*s   ( %*s )", change.Verb, nameWidth, change.Resource, placeWidth, changePlaces(change))
		if change.Blocked {
			s.printf("  because %s (blocked)", change.Reason)
		} else if change.Verb == scheduler.Stop || change.Verb == scheduler.Restart {
			s.printf("  because %s", change.Reason)
		}
		s.printf("\n")
	}
}

func (s *simulation) nodeTask(change scheduler.Change) string {
	switch change.Verb {
	case scheduler.Fence:
		return "Fence (" + string(s.Config.Options(s.Now).FenceAction) + ")"
	case scheduler.Unfence:
		return "Fence (on)"
	default:
		return string(change.Verb)
	}
}

// changePlaces words where a resource is and where it goes. Roles are named only
// for resources that have more than one.
func changePlaces(c scheduler.Change) string {
	from, to := c.FromRole.String()+" ", c.ToRole.String()+" "
	if c.Verb == scheduler.Start || max(c.FromRole, c.ToRole) <= cib.RoleStarted {
		from, to = "", ""
	}
	switch {
	case c.Verb == scheduler.Stop:
		return from + c.From
	case c.From != "" && c.From != c.To && from == to:
		return c.From + " -> " + c.To + strings.TrimRight(" "+to, " ")
	case c.From != "" && c.From != c.To:
		return from + c.From + " -> " + to + c.To
	case from == to:
		return to + c.To
	}
	return from + "-> " + to + c.To
}

func (s *simulation) changeElements(changes []scheduler.Change) *cib.Element {
	actions := cib.NewElement("actions")
	for _, c := range changes {
		if c.Resource == "" {
			actions.Add("node_action", "task", s.nodeTask(c), "node", c.From).SetNonEmpty("reason", c.Reason)
			continue
		}
		e := actions.Add("rsc_action", "action", strings.ToLower(string(c.Verb)), "resource", c.Resource)
		if c.Verb == scheduler.Start || c.Verb == scheduler.Stop {
			e.Set("node", cmp.Or(c.To, c.From))
		} else {
			e.Set("role", c.FromRole.String()).Set("next-role", c.ToRole.String()).SetNonEmpty("source", c.From).
				SetNonEmpty("dest", c.To)
		}
		e.SetNonEmpty("reason", c.Reason)
		if c.Blocked {
			e.Set("blocked", "true")
		}
	}
	return actions
}

// explanations covers every primitive in the cluster.
func (s *simulation) explanations(plan *scheduler.Plan, state *scheduler.State) (all []scheduler.Explanation) {
	for _, r := range state.Resources {
		all = append(all, plan.Explain(r.ID)...)
	}
	return all
}

// showScores keeps the wording that scripts grep for.
func (s *simulation) showScores(plan *scheduler.Plan) {
	const function = "pcmk__primitive_assign"
	var lines []string
	allocations := cib.NewElement("allocations")
	for _, e := range s.explanations(plan, s.Inspect()) {
		for _, n := range e.Nodes {
			lines = append(lines, fmt.Sprintf("%s: %s allocation score on %s: %v", function, e.Resource, n.Node, n.Score))
			allocations.Add("node_weight", "function", function, "node", n.Node, "score", n.Score.String(), "id", e.Resource)
		}
		if p := e.Promotion; p != nil {
			lines = append(lines, fmt.Sprintf("%s promotion score on %s: %v", e.Resource, p.Node, p.Score))
			allocations.Add("promotion_score", "id", e.Resource, "score", p.Score.String(), "node", p.Node)
		}
	}
	s.emit(allocations)
	s.printItems("Allocation Scores", lines)
}

func (s *simulation) showUtilization(plan *scheduler.Plan) {
	var lines []string
	all := cib.NewElement("utilizations")
	spell := func(e *cib.Element, amounts cib.Pairs) (text string) {
		for _, amount := range amounts {
			text += " " + amount.Name + "=" + amount.Value
			if isAttributeName(amount.Name) {
				e.Set(amount.Name, amount.Value)
			}
		}
		return text
	}
	state, capacities := s.Inspect(), plan.Capacities()
	for _, c := range capacities {
		lines = append(lines,
			"Original: "+c.Node+" capacity:"+spell(all.Add("capacity", "node", c.Node, "comment", "Original"), c.Total))
	}
	for _, e := range s.explanations(plan, state) {
		if demand := state.Utilization(state.Resource(e.Resource)); e.Target != "" && len(demand) > 0 {
			used := all.Add("utilization", "resource", e.Resource, "node", e.Target)
			lines = append(lines, e.Resource+" utilization on "+e.Target+":"+spell(used, demand))
		}
	}
	for _, c := range capacities {
		lines = append(lines,
			"Remaining: "+c.Node+" capacity:"+spell(all.Add("capacity", "node", c.Node, "comment", "Remaining"), c.Free))
	}
	s.emit(all)
	s.printItems("Utilization Information", lines)
}

func (s *simulation) showActions(done []*cib.Action) {
	if s.has("quiet") {
		return
	}
	transition := cib.NewElement("transition")
	s.printf("\nExecuting Cluster Transition:\n")
	for _, a := range done {
		switch tag, operation := graphOperation(a); {
		case a.Kind == cib.ActionFence:
			transition.Add("fencing_action", "target", a.Node, "op", string(a.Task))
			s.printf("  * Fencing %s (%s)\n", a.Node, a.Task)
		case tag == "rsc_op":
			e := transition.Add("rsc_action", "resource", a.Resource, "op", operation, "node", a.Node)
			if a.Interval > 0 {
				interval := strconv.FormatInt(a.Interval.Milliseconds(), 10)
				operation += "=" + e.Set("interval", interval).Get("interval")
			}
			s.printf("  * Resource action: %-15s %s on %s\n", a.Resource, operation, a.Node)
		case tag == "crm_event":
			transition.Add("cluster_action", "task", operation, "node", a.Node).SetNonEmpty("id", a.Resource)
			if a.Resource != "" {
				operation += " for " + a.Resource
			}
			s.printf("  * Cluster action:  %s on %s\n", operation, a.Node)
		default:
			transition.Add("pseudo_action", "task", graphKey(a))
			s.printf("  * Pseudo action:   %s\n", graphKey(a))
		}
	}
	s.emit(transition)
}

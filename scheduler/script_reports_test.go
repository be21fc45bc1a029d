package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/scheduler"
)

// reports are the commands whose output a script checks.
var reports = map[string]func(b *bench, args []string) []string{
	"where": func(b *bench, _ []string) []string { return b.where() },
	// plan [all] gives the actions in rounds. Without "all", probes and monitors are left out.
	"plan": func(b *bench, args []string) []string { return describePlan(b.Plan(), len(args) > 0) },
	// waits gives each action with those that it directly waits for.
	"waits": func(b *bench, _ []string) []string { return describeWaits(b.Plan()) },
	// changes gives the plan's summary, with its reasons.
	"changes": func(b *bench, _ []string) []string { return describeChanges(b.Plan()) },
	"recheck": func(b *bench, _ []string) []string {
		if at := b.Plan().RecheckAt; !at.IsZero() {
			return []string{"in " + at.Sub(b.Now).String()}
		}
		return nil
	},
	// explain RESOURCE says what holds it back.
	"explain": func(b *bench, args []string) (lines []string) {
		for _, e := range b.Plan().Explain(args[0]) {
			lines = append(lines, e.Chain...)
		}
		return lines
	},
	// scores RESOURCE gives its outcome, and its score on each node with the terms.
	"scores": func(b *bench, args []string) []string { return describeScores(b.Plan().Explain(args[0])) },
	// variables ACTION NAME... gives some meta attributes of the first such action.
	"variables": func(b *bench, args []string) (lines []string) {
		for _, name := range args[1:] {
			lines = append(lines, name+"="+strconv.Quote(b.firstAction(args[0]).Meta.Get(name)))
		}
		return lines
	},
	// action ACTION gives all that the first such action carries.
	"action": func(b *bench, args []string) []string { return describeAction(b.firstAction(args[0])) },
	"nodes":  func(b *bench, _ []string) []string { return describeNodes(b.Inspect()) },
	// status RESOURCE... gives the state of each, and then all failures and bans.
	"status": func(b *bench, args []string) []string { return describeStatus(b.Inspect(), args) },
	"devices": func(b *bench, _ []string) (lines []string) {
		for _, d := range scheduler.FenceDevices(b.Config, b.Status, b.Now) {
			lines = append(lines, d.ID+flags("unfences", d.Unfences)+labelled("params", pairs(d.Params))+
				labelled("not on", d.Banned...))
		}
		return lines
	},
	"capacity": func(b *bench, _ []string) (lines []string) {
		for _, c := range b.Plan().Capacities() {
			lines = append(lines, fmt.Sprintf("%s: %s free of %s", c.Node, pairs(c.Free), pairs(c.Total)))
		}
		return lines
	},
	"graph": func(b *bench, _ []string) []string {
		return strings.Split(strings.TrimSpace(b.Plan().Graphviz()), "\n")
	},
}

// flags takes alternating names and conditions, and spells the names whose conditions hold.
func flags(namesAndConditions ...any) (text string) {
	for pair := range slices.Chunk(namesAndConditions, 2) {
		if pair[1] == true {
			text += fmt.Sprint(" ", pair[0])
		}
	}
	return text
}

// labelled spells some values after a label, or nothing if they are empty.
func labelled(label string, values ...string) string {
	if text := strings.Join(values, " "); text != "" {
		return " " + label + " " + text
	}
	return ""
}

func pairs(all cib.Pairs) string {
	var words []string
	for _, p := range all {
		words = append(words, p.Name+"="+p.Value)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

// where lists what runs on each node. A star marks what is promoted.
func (b *bench) where() (lines []string) {
	for _, n := range b.Inspect().Nodes {
		var names []string
		for _, r := range n.Running {
			names = append(names, r.HistoryID)
			if r.Role == cib.RolePromoted {
				names[len(names)-1] += "*"
			}
		}
		slices.Sort(names)
		if names != nil {
			lines = append(lines, n.Name+": "+strings.Join(names, " "))
		}
	}
	return lines
}

// describePlan numbers the actions in rounds: each is in the round after the last
// that it waits for. The problems follow.
func describePlan(plan *scheduler.Plan, all bool) (lines []string) {
	round, byRound := make([]int, len(plan.Actions)), map[int][]string{}
	for i := range plan.Actions {
		a := &plan.Actions[i]
		for _, first := range a.After {
			round[i] = max(round[i], round[first])
		}
		if a.Kind != cib.ActionMilestone && (all || a.Task != cib.TaskMonitor) {
			round[i]++
			byRound[round[i]] = append(byRound[round[i]], scheduler.Label(a))
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byRound)) {
		slices.Sort(byRound[number])
		lines = append(lines, fmt.Sprintf("%d. %s", number, strings.Join(byRound[number], "; ")))
	}
	if lines == nil {
		lines = []string{"nothing"}
	}
	return append(lines, plan.Problems...)
}

func describeWaits(plan *scheduler.Plan) (lines []string) {
	// before holds the real actions that each action waits for, and indirect those that it waits for by way of another.
	before := make([]map[int]bool, len(plan.Actions))
	for i := range plan.Actions {
		before[i] = map[int]bool{}
		indirect := map[int]bool{}
		for _, first := range plan.Actions[i].After {
			maps.Copy(before[i], before[first])
			if plan.Actions[first].Kind != cib.ActionMilestone {
				before[i][first] = true
			}
		}
		for first := range before[i] {
			maps.Copy(indirect, before[first])
		}
		var direct []string
		for first := range before[i] {
			if !indirect[first] {
				direct = append(direct, scheduler.Label(&plan.Actions[first]))
			}
		}
		slices.Sort(direct)
		if a := &plan.Actions[i]; a.Kind != cib.ActionMilestone {
			lines = append(lines, scheduler.Label(a)+labelled("<-", strings.Join(direct, "; ")))
		}
	}
	slices.Sort(lines)
	return lines
}

func describeChanges(plan *scheduler.Plan) (lines []string) {
	for _, c := range plan.Changes() {
		line := strings.TrimSpace(string(c.Verb)+" "+c.Resource) + labelled("from", c.From) + labelled("to", c.To)
		if c.Resource != "" {
			line += fmt.Sprintf(" (%s -> %s)", c.FromRole, c.ToRole)
		}
		lines = append(lines, line+flags("[blocked]", c.Blocked)+labelled("because", c.Reason))
	}
	return lines
}

func describeScores(explanations []scheduler.Explanation) (lines []string) {
	describe := func(label string, n scheduler.NodeScore) {
		var terms []string
		for _, term := range n.Terms {
			terms = append(terms, fmt.Sprintf("%s %s", term.Score, term.Cause))
		}
		lines = append(lines, fmt.Sprintf("  %s %s", label, n.Score)+labelled("=", strings.Join(terms, "; "))+
			labelled("but", n.Obstacle))
	}
	for _, e := range explanations {
		lines = append(lines, e.Resource+": "+e.Role+labelled("on", e.Active...)+" -> "+e.NextRole+labelled("on", e.Target))
		for _, n := range e.Nodes {
			describe(n.Node, n)
		}
		if e.Promotion != nil {
			describe("promotion on "+e.Promotion.Node, *e.Promotion)
		}
	}
	return lines
}

func describeAction(a *cib.Action) []string {
	head := fmt.Sprintf("%s (%s), timeout %v", scheduler.Label(a), a.Reason, a.Timeout)
	if a.Kind == cib.ActionRun {
		head += fmt.Sprintf(", expects %s, %s of %s, stops within %v", a.Expect, a.Resource, a.Agent, a.StopTimeout+
			a.DemoteTimeout)
	}
	lines := []string{head + flags("removed", a.Removed, "locked", a.Lock != 0) + labelled("clears", a.HostScore)}
	for _, part := range []string{labelled("params", pairs(a.Params)), labelled("own", pairs(a.OperationParams)),
		labelled("meta", pairs(a.Meta))} {
		if part != "" {
			lines = append(lines, " "+strings.TrimRight(part, " "))
		}
	}
	return lines
}

func describeNodes(state *scheduler.State) (lines []string) {
	for _, n := range state.Nodes {
		lines = append(lines, n.Name+":"+flags(
			"online", n.Online, "offline", !n.Online, "elected", n.Elected, "expected", n.ExpectedUp, "joining", n.Pending,
			"shutting-down", n.Shutdown, "standby", n.Standby, "on-fail", n.StandbyOnFail, "maintenance", n.Maintenance,
			"unclean", n.Unclean, n.Health, n.Health != "green", n.Kind, n.Kind != scheduler.Controller,
		)+labelled("in", n.Container)+labelled("on", n.Host)+labelled("of", n.Bundle)+labelled("because", n.FenceReason))
	}
	return lines
}

func describeStatus(state *scheduler.State, ids []string) (lines []string) {
	for _, id := range ids {
		for _, r := range state.Resource(id).Primitives() {
			lines = append(lines, r.ID+": "+r.Role.String()+labelled("on", r.Nodes...)+flags(
				"failed", r.Failed, "failure-ignored", r.FailureIgnored, "unmanaged", !r.Managed, "maintenance", r.Maintenance,
				"blocked", r.Blocked, "orphan", r.Orphan, "target="+r.TargetRole.String(), r.TargetRole != cib.RoleUnknown,
			)+labelled("pending", string(r.Pending))+labelled("locked to", r.LockedTo)+labelled("in", r.Container))
		}
	}
	for _, f := range state.Failures {
		lines = append(lines, fmt.Sprintf("failure: %s of %s on %s", f.Operation.Task, f.Resource, f.Node))
	}
	for _, c := range state.FailCounts {
		lines = append(lines, fmt.Sprintf("count: %s on %s, %s of %s", c.Resource, c.Node, c.Count, c.Threshold))
	}
	for _, ban := range state.Bans {
		lines = append(lines, fmt.Sprintf("ban: %s on %s, %s", ban.Resource, ban.Node, ban.Score)+
			flags("promoted", ban.PromotedOnly))
	}
	return lines
}

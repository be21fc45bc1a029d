package twin

import (
	"maps"
	"slices"
	"strings"

	"systole/cib"
)

// The differences that are meant. docs/pacemaker.md says why each is.
const (
	runningDefinition      = "the agent gets the definition that is running, not the one that is configured"
	removedKeepsMeta       = "a removed resource keeps its timeouts and its place in a clone"
	extraProbe             = "a node is probed once more, and nothing is found"
	probeInMaintenance     = "a node in maintenance is probed when that ends"
	plansAgainAtOnce       = "what only the next plan finds is done at once"
	listsOfLaterPlan       = "the lists of a notification are those of an earlier or later plan"
	recoveryInOtherPlans   = "a recovery is divided into other plans, and so into other notifications"
	blockedRestartRefused  = "the restart of a blocked resource is refused"
	changeAfterDemotion    = "a change reaches an instance that has been demoted"
	noSwap                 = "a healthy instance is not restarted because another starts"
	noDemotionAfterStart   = "an instance that has stopped and failed to start is not demoted"
	oldMigrationIsOver     = "a failed migration that has been recovered from has no say in a later change"
	noReloadBeforeMove     = "a resource that is about to move is not reloaded first"
	demotionCounts         = "an instance that was demoted, and then failed to stop, holds no promotion back"
	secondProbe            = "a probe that fails for the running definition is repeated for the configured one"
	newAgentPlacedAfresh   = "a resource with a new agent is placed once that agent has probed every node"
	owedNotice             = "a post-start that a replaced plan still owed has the timeout of the start"
	noRepeatedNotice       = "a notification is neither repeated nor abandoned by the next plan"
	reloadKeepsRole        = "an instance is still known to be promoted after a reload"
	changeOutlastsRefresh  = "a change that was made while unmanaged takes effect, even after a refresh"
	newAgentStartsAfresh   = "a change of agent clears the fail counts"
	blockOutlastsAgent     = "a change of agent lifts no block"
	reloadAfterProbe       = "a resource that a probe has found running can be reloaded"
	reloadInPlace          = "a failed reload is a restart in place, not a failed start"
	reportCountsOnce       = "a reported failure counts once"
	startParameterCounts   = "a parameter that the start operation overrides takes effect at once"
	failureOutlastsRefresh = "an ignored failure that a refresh finds again is counted again"
	demotedIsNotListed     = "an instance that was demoted, and then failed to stop, is not listed as promoted"
)

// partingReason names the difference, if one is meant, after which the sides cannot be compared any further.
func (v *verdict) partingReason(systole, pacemaker observation) string {
	if v.step.refusedAsBlocked && systole.without("monitor").count() == 0 {
		// How far Pacemaker gets with the healthy instances depends on how soon its tool takes target-role back.
		return blockedRestartRefused
	}
	if v.step.verb == "agent" && v.blockLifted(systole, pacemaker) {
		return blockOutlastsAgent
	}
	for _, place := range slices.Sorted(maps.Keys(systole.calls)) {
		if reason := v.partingReasonAt(place, systole.calls[place], pacemaker.calls[place]); reason != "" {
			return reason
		}
	}
	sameNumberElsewhere := len(systole.roles) == len(pacemaker.roles) && !maps.Equal(systole.roles, pacemaker.roles)
	if v.newAgent && v.journey.inForce("stickiness") && sameNumberElsewhere {
		return newAgentPlacedAfresh
	}
	if v.newAgent && len(pacemaker.failCounts) > len(systole.failCounts) && sameNumberElsewhere {
		return newAgentStartsAfresh
	}
	if v.step.verb == "reported-failure" && len(pacemaker.failCounts) < len(systole.failCounts) && pacemaker.count() > 0 {
		return reportCountsOnce
	}
	if promotedPastFailedStop(systole, pacemaker) {
		return demotionCounts
	}
	if v.journey.isClone() && v.swapped(systole, pacemaker) {
		return noSwap
	}
	return ""
}

func (v *verdict) partingReasonAt(place string, ours, theirs []call) string {
	theyReload := slices.ContainsFunc(theirs, call.isReload)
	onlyWeChange := v.takesUpChange(place, ours) && !has(theirs, "start") && !theyReload
	wasPromoted := v.watches[0][place].code == "8"
	theySkipDemotion := wasPromoted && !has(theirs, "demote") && (has(theirs, "stop") || has(ours, "demote") && len(theirs) > 0)
	// Pacemaker loses the restart if it plans again between the demotion and the stop.
	theyEndAtDemotion := slices.Equal(tasks(withoutTasks(theirs, "monitor")),
		[]string{"pre-demote", "demote", "post-demote", "pre-promote", "promote", "post-promote"})
	theirFailedStart := slices.IndexFunc(theirs, func(c call) bool { return c.task == "start" && c.code != "0" })
	switch {
	case slices.ContainsFunc(ours, func(c call) bool { return c.isReload() && c.code != "0" }):
		return reloadInPlace
	case theirFailedStart >= 0 && has(theirs[theirFailedStart:], "demote"):
		return noDemotionAfterStart
	case (theyReload || v.last[place].isReload()) && theySkipDemotion:
		return reloadKeepsRole
	case theyReload && !slices.ContainsFunc(ours, call.isReload) && has(ours, "stop") && has(theirs, "stop"):
		return noReloadBeforeMove
	case v.reloadsWhatProbeFound(place, ours) && !theyReload && has(theirs, "stop") && has(theirs, "start"):
		return reloadAfterProbe
	case onlyWeChange && (v.last[place].task == "demote" || theyEndAtDemotion):
		return changeAfterDemotion
	case onlyWeChange && v.journey.changedUnmanaged && v.journey.forgot:
		return changeOutlastsRefresh
	case onlyWeChange && v.overridesAtStart(place):
		return startParameterCounts
	}
	return ""
}

// overridesAtStart reports whether the step gives the start operation a parameter that a running instance has too.
func (v *verdict) overridesAtStart(place string) bool {
	_, id, _ := strings.Cut(place, ".")
	return v.step.verb == "operation-parameter" && v.journey.own[cib.BaseName(id)+"-start"] != "" && v.running[place]["mode"] != ""
}

// placeOfFailCount returns the NODE.RESOURCE that a fail count is about.
func placeOfFailCount(name string) string {
	place, _, _ := strings.Cut(strings.Replace(name, " fail-count-", ".", 1), "#")
	return place
}

// failedAgainAfterRefresh reports whether a recurring monitor's fail count is that of an instance whose probe has just failed.
func (v *verdict) failedAgainAfterRefresh(name string) bool {
	last := v.last[placeOfFailCount(name)]
	probeFailed := last.task == "probe" && !last.foundRunning() && last.code != "7"
	return v.step.verb == "refresh" && probeFailed && !strings.HasSuffix(name, "_0")
}

// withoutBlocked leaves out of a list of nodes those on which the last stop of a resource failed.
func (v *verdict) withoutBlocked(nodes, place string) string {
	_, id, _ := strings.Cut(place, ".")
	return strings.Join(slices.DeleteFunc(strings.Fields(nodes), func(node string) bool {
		last := v.last[node+"."+id]
		return last.task == "stop" && last.code != "0"
	}), " ")
}

// takesUpChange reports whether a running instance is started or reloaded with another definition.
func (v *verdict) takesUpChange(place string, calls []call) bool {
	return v.running[place] != nil && slices.ContainsFunc(calls, func(c call) bool {
		return (c.task == "start" || c.isReload()) && !maps.Equal(c.definition, v.running[place])
	})
}

// clearedByLateChange lists the fail counts that Systole alone has cleared, as it put in force a change that
// was made while unmanaged. Pacemaker has taken that change to be in force since it probed the resource.
func (v *verdict) clearedByLateChange(systole, pacemaker observation) (names []string) {
	if !v.journey.changedUnmanaged || !v.journey.forgot {
		return nil
	}
	for name, before := range v.journey.failCounts {
		place := placeOfFailCount(name)
		if systole.failCounts[name] == "" && pacemaker.failCounts[name] == before && v.takesUpChange(place, systole.calls[place]) {
			names = append(names, name)
		}
	}
	return names
}

// reloadsWhatProbeFound reports whether Systole reloads an instance that it knows from a probe, for a change that allows that.
func (v *verdict) reloadsWhatProbeFound(place string, ours []call) bool {
	reload := slices.IndexFunc(ours, call.isReload)
	if last := v.last[place]; reload < 0 || last.task != "probe" || !last.foundRunning() {
		return false
	}
	return !slices.ContainsFunc([]string{"agent", "thing", "size"}, func(name string) bool {
		return ours[reload].definition[name] != v.running[place][name]
	})
}

func (v *verdict) startsNewAgent(systole observation) bool {
	for place, calls := range systole.calls {
		was := v.running[place]["agent"]
		if was != "" && slices.ContainsFunc(calls, func(c call) bool { return c.task == "start" && c.definition["agent"] != was }) {
			return true
		}
	}
	return false
}

// blockLifted reports whether Pacemaker alone has probed and stopped an instance whose last stop had failed.
func (v *verdict) blockLifted(systole, pacemaker observation) bool {
	for place, theirs := range pacemaker.calls {
		blocked := v.last[place].task == "stop" && v.last[place].code != "0"
		if blocked && len(systole.calls[place]) == 0 && has(theirs, "probe") && has(theirs, "stop") {
			return true
		}
	}
	return false
}

// promotedPastFailedStop reports whether Systole alone has a primary, after the last one was demoted and failed to stop.
func promotedPastFailedStop(systole, pacemaker observation) bool {
	hasPrimary := func(o observation) bool { return slices.Contains(slices.Collect(maps.Values(o.roles)), "promoted") }
	for _, calls := range systole.calls {
		if done := tasks(calls); slices.Contains(done, "demote") && slices.Contains(done, "stop=1") {
			return hasPrimary(systole) && !hasPrimary(pacemaker)
		}
	}
	return false
}

// swapped reports whether, as an instance starts, Pacemaker alone stops another that has neither failed nor changed.
func (v *verdict) swapped(systole, pacemaker observation) bool {
	var started, stopped bool
	for place, theirs := range pacemaker.calls {
		ours := systole.calls[place]
		started = started || v.running[place] == nil && has(ours, "start")
		unchanged := slices.ContainsFunc(theirs, func(c call) bool {
			return c.task == "start" && maps.Equal(c.definition, v.running[place])
		})
		stopped = stopped || unchanged && has(theirs, "stop") && !has(ours, "stop") && systole.roles[place] != ""
	}
	return started && stopped
}

// promotedAgain reports whether Pacemaker alone has followed a reload with a promotion, having recorded it as a start.
func (v *verdict) promotedAgain(systole, pacemaker observation) bool {
	for place, calls := range pacemaker.calls {
		reloaded := slices.ContainsFunc(calls, call.isReload) || v.last[place].isReload()
		onlyTheirs := has(calls, "promote") && !has(systole.calls[place], "promote")
		if reloaded && onlyTheirs && systole.roles[place] == "promoted" {
			return true
		}
	}
	return false
}

func (o observation) without(tasks ...string) observation {
	all := o.calls
	o.calls = map[string][]call{}
	for place, calls := range all {
		o.calls[place] = withoutTasks(calls, tasks...)
	}
	return o
}

// withoutAbandonedNotices leaves out each "pre" notification that is repeated, or that nothing follows.
func withoutAbandonedNotices(calls []call) (kept []call) {
	for i, c := range calls {
		change := strings.TrimPrefix(c.task, "pre-")
		next := slices.IndexFunc(calls[i+1:], func(later call) bool { return later.task == c.task || later.task == "post-"+change })
		repeated := next >= 0 && calls[i+1+next].task == c.task && !has(calls[i:i+1+next], "stop")
		if !strings.HasPrefix(c.task, "pre-") || !repeated && isFollowed(calls[i:]) {
			kept = append(kept, c)
		}
	}
	return kept
}

// changes leaves out the notifications, and each promotion that a later plan took back.
func changes(calls []call) (kept []call) {
	for _, c := range calls {
		if last := len(kept) - 1; last >= 0 && slices.Equal(tasks([]call{kept[last], c}), []string{"promote", "demote"}) {
			kept = kept[:last]
		} else if c.meta["notify_type"] == "" {
			kept = append(kept, c)
		}
	}
	return kept
}

// paired reports whether each "pre" notification is followed.
func paired(calls []call) bool {
	for i, c := range calls {
		if strings.HasPrefix(c.task, "pre-") && !isFollowed(calls[i:]) {
			return false
		}
	}
	return true
}

// isFollowed reports whether the first call, a "pre" notification, is followed by its "post" or by the instance's own stop.
func isFollowed(calls []call) bool {
	return has(calls, "post-"+strings.TrimPrefix(calls[0].task, "pre-")) || has(calls, "stop")
}

func (v *verdict) withoutSecondProbes(calls []call) []call {
	return slices.CompactFunc(calls, func(a, b call) bool {
		second := a.task == "probe" && b.task == "probe" && a.code == b.code && !maps.Equal(a.definition, b.definition)
		if second {
			v.explained[secondProbe] = true
		}
		return second
	})
}

func (v *verdict) withoutExtraProbes(ours, theirs []call, reason string) (kept []call) {
	for _, c := range ours {
		matched := len(kept) < len(theirs) && theirs[len(kept)].task == c.task
		if c.task == "probe" && c.code == "7" && !matched {
			v.explained[reason] = true
		} else {
			kept = append(kept, c)
		}
	}
	return kept
}

// withOutcome replaces a notification's lists by what does not depend on the moment at which
// a side last planned: the nodes that it is about, and where the lists leave the clone in the end.
func (v *verdict) withOutcome(c call, meta map[string]string) map[string]string {
	nodes := func(list string) []string { return strings.Fields(meta["notify_"+list+"_uname"]) }
	outcome := func(before, leaving, joining string) string {
		staying := slices.DeleteFunc(nodes(before), func(node string) bool { return slices.Contains(nodes(leaving), node) })
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(append(staying, nodes(joining)...)))), " ")
	}
	reduced := maps.Clone(meta)
	maps.DeleteFunc(reduced, func(name, _ string) bool {
		return strings.HasSuffix(name, "_uname") || strings.HasSuffix(name, "_resource")
	})
	if !v.plansDiffer {
		reduced["about"] = strings.Join(nodes(c.meta["notify_operation"]), " ")
		reduced["active in the end"] = outcome("active", "stop", "start")
		reduced["promoted in the end"] = outcome("promoted", "demote", "promote")
	}
	return reduced
}

package twin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"systole/cib"
)

// The differences that are meant. docs/pacemaker.md says why each is.
const (
	runningDefinition     = "the agent gets the definition that is running, not the one that is configured"
	removedKeepsMeta      = "a removed resource keeps its timeouts and its place in a clone"
	extraProbe            = "a node is probed once more, and nothing is found"
	probeInMaintenance    = "a node in maintenance is probed when that ends"
	plansAgainAtOnce      = "what only the next plan finds is done at once"
	listsOfLaterPlan      = "the lists of a notification are those of an earlier or later plan"
	recoveryInOtherPlans  = "a recovery is divided into other plans, and so into other notifications"
	blockedRestartRefused = "the restart of a blocked resource is refused"
	changeAfterDemotion   = "a change reaches an instance that has been demoted"
	noSwap                = "a healthy instance is not restarted because another starts"
	noDemotionAfterStart  = "an instance that has stopped and failed to start is not demoted"
	oldMigrationIsOver    = "a failed migration that has been recovered from has no say in a later change"
	owedNotice            = "a post-start that a replaced plan still owed has the timeout of the start"
	noRepeatedNotice      = "a notification is neither repeated nor abandoned by the next plan"
	reloadKeepsRole       = "an instance is still known to be promoted after a reload"
	changeOutlastsRefresh = "a change that was made while unmanaged takes effect, even after a refresh"
	newAgentStartsAfresh  = "a change of agent clears the fail counts"
	reloadInPlace         = "a failed reload is a restart in place, not a failed start"
	reportCountsOnce      = "a reported failure counts once, not twice"
)

// memory is what the calls of a journey have shown so far, by NODE.RESOURCE.
type memory struct {
	// running has the definition that Systole last started, reloaded or found.
	running map[string]map[string]string
	// last has Systole's last call, other than a notification or a healthy monitor.
	last map[string]call
	// watches has each side's recurring monitor, while it finds the resource running.
	watches [2]map[string]call
	// failCounts are Systole's.
	failCounts      map[string]string
	migrationFailed bool
}

func (m memory) clone() memory {
	own := memory{map[string]map[string]string{}, map[string]call{}, [2]map[string]call{{}, {}}, m.failCounts, m.migrationFailed}
	maps.Copy(own.running, m.running)
	maps.Copy(own.last, m.last)
	maps.Copy(own.watches[0], m.watches[0])
	maps.Copy(own.watches[1], m.watches[1])
	return own
}

// verdict is how the two sides compare after a step.
type verdict struct {
	memory
	journey     *journey
	step        step
	differences []string
	explained   map[string]bool
	// plansDiffer is true if the step takes several plans with different ends, as when it erases a history.
	plansDiffer bool
	// parted is true if a difference that is meant leaves the sides in different states.
	parted bool
}

func (v *verdict) differ(format string, args ...any) {
	v.differences = append(v.differences, fmt.Sprintf(format, args...))
}

func (j *journey) compare(s step, systole, pacemaker observation) *verdict {
	v := &verdict{memory: j.clone(), journey: j, step: s, explained: map[string]bool{}}
	v.plansDiffer, v.failCounts = s.verb == "agent" || len(systole.failCounts) < len(v.failCounts), systole.failCounts
	if reason := v.partingReason(systole, pacemaker); reason != "" {
		v.explained[reason], v.parted = true, true
		return v
	}
	if v.promotedAgain(systole, pacemaker) {
		v.explained[reloadKeepsRole] = true
		pacemaker = pacemaker.without("pre-promote", "promote", "post-promote")
	}
	places := slices.Concat(slices.Collect(maps.Keys(systole.calls)), slices.Collect(maps.Keys(pacemaker.calls)))
	slices.Sort(places)
	for _, place := range slices.Compact(places) {
		v.compareCalls(place, systole.calls[place], pacemaker.calls[place])
	}
	v.differences = append(v.differences, differences(systole.roles, pacemaker.roles)...)
	theirCounts := maps.Clone(pacemaker.failCounts)
	for name, count := range theirCounts {
		if s.verb == "agent" && systole.failCounts[name] == "" {
			delete(theirCounts, name)
			v.explained[newAgentStartsAfresh], v.parted = true, true
		}
		if strings.HasSuffix(name, "#asyncmon_0") && count == "2" {
			theirCounts[name], v.explained[reportCountsOnce], v.parted = "1", true, true
		}
	}
	v.differences = append(v.differences, differences(systole.failCounts, theirCounts)...)
	if len(v.differences) > 0 && v.migrationFailed && s.redefines() && pacemaker.count() > 0 {
		v.differences, v.explained[oldMigrationIsOver], v.parted = nil, true, true
	}
	return v
}

// partingReason names the difference, if one is meant, after which the sides cannot be compared any further.
func (v *verdict) partingReason(systole, pacemaker observation) string {
	for _, place := range slices.Sorted(maps.Keys(systole.calls)) {
		if reason := v.partingReasonAt(place, systole.calls[place], pacemaker.calls[place]); reason != "" {
			return reason
		}
	}
	if v.journey.isClone() && v.swapped(systole, pacemaker) {
		return noSwap
	}
	return ""
}

func (v *verdict) partingReasonAt(place string, ours, theirs []call) string {
	takesUpChange := func(c call) bool {
		return (c.task == "start" || c.isReload()) && v.running[place] != nil && !maps.Equal(c.definition, v.running[place])
	}
	theyReload := slices.ContainsFunc(theirs, call.isReload)
	onlyWeChange := slices.ContainsFunc(ours, takesUpChange) && !has(theirs, "start") && !theyReload
	onlyWeDemote := has(ours, "demote") && len(theirs) > 0 && !has(theirs, "demote")
	theirFailedStart := slices.IndexFunc(theirs, func(c call) bool { return c.task == "start" && c.code != "0" })
	switch {
	case slices.ContainsFunc(ours, func(c call) bool { return c.isReload() && c.code != "0" }):
		return reloadInPlace
	case theirFailedStart >= 0 && has(theirs[theirFailedStart:], "demote"):
		return noDemotionAfterStart
	case (theyReload || v.last[place].isReload()) && onlyWeDemote:
		return reloadKeepsRole
	case onlyWeChange && v.last[place].task == "demote":
		return changeAfterDemotion
	case onlyWeChange && v.journey.changedUnmanaged && v.journey.forgot:
		return changeOutlastsRefresh
	}
	return ""
}

func has(calls []call, task string) bool {
	return slices.ContainsFunc(calls, func(c call) bool { return c.task == task })
}

// swapped reports whether, as an instance starts, Pacemaker alone stops another that has neither failed nor changed.
func (v *verdict) swapped(systole, pacemaker observation) bool {
	var started, stopped bool
	for place, theirs := range pacemaker.calls {
		ours := systole.calls[place]
		started = started || v.running[place] == nil && has(ours, "start")
		unchanged := slices.ContainsFunc(theirs, func(c call) bool { return c.task == "start" && maps.Equal(c.definition, v.running[place]) })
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

func withoutTasks(calls []call, tasks ...string) []call {
	return slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return slices.Contains(tasks, c.task) })
}

// withoutAbandonedNotices leaves out each "pre" notification that is repeated, or that nothing follows.
func withoutAbandonedNotices(calls []call) (kept []call) {
	for i, c := range calls {
		repeated := i+1 < len(calls) && calls[i+1].task == c.task
		if !strings.HasPrefix(c.task, "pre-") || !repeated && isFollowed(calls[i:]) {
			kept = append(kept, c)
		}
	}
	return kept
}

func (v *verdict) compareCalls(place string, ours, theirs []call) {
	ours, theirs = v.withoutWatches(0, place, ours), v.withoutWatches(1, place, theirs)
	if sound := withoutAbandonedNotices(theirs); len(sound) < len(theirs) && !sameTasks(ours, theirs) {
		theirs, v.explained[noRepeatedNotice] = sound, true
	}
	ours = v.withoutExtraProbes(ours, theirs, extraProbe)
	if v.step.verb == "agent" && v.journey.isClone() {
		// Each side probes for a new agent where it plans again before that instance has started.
		ours, theirs = withoutTasks(ours, "probe"), withoutTasks(theirs, "probe")
	} else if v.journey.inForce("maintenance of a node") {
		theirs = v.withoutExtraProbes(theirs, ours, probeInMaintenance)
	}
	recovers := len(v.failCounts) > 0 || v.step.verb == "agent"
	if recovers && !sameTasks(ours, theirs) && paired(ours) && sameTasks(changes(ours), changes(theirs)) {
		// A recovery takes several plans, and the moment at which each is made decides who hears of what.
		ours, theirs, v.explained[recoveryInOtherPlans] = changes(ours), changes(theirs), true
		v.plansDiffer = true
	}
	if !sameTasks(ours, theirs) {
		v.differ("%s got %v\n   and from Pacemaker %v", place, tasks(ours), tasks(theirs))
		return
	}
	for i, c := range ours {
		v.compareDefinitions(place, c, theirs[i])
		v.compareMeta(place, c, theirs[i])
		v.follow(place, c)
	}
	ourWatch, watched := v.watches[0][place]
	switch theirWatch, watchedToo := v.watches[1][place]; {
	case watched != watchedToo || ourWatch.code != theirWatch.code:
		v.differ("%s is watched by %v, and in Pacemaker by %v", place, ourWatch, theirWatch)
	case watched:
		v.compareDefinitions(place, ourWatch, theirWatch)
		if maps.Equal(ourWatch.definition, theirWatch.definition) && len(ours) > 0 {
			v.compareMeta(place, ourWatch, theirWatch)
		}
	}
}

func sameTasks(ours, theirs []call) bool { return slices.Equal(tasks(ours), tasks(theirs)) }

// changes leaves the notifications out.
func changes(calls []call) []call {
	return slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.meta["notify_type"] != "" })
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

func tasks(calls []call) (words []string) {
	for _, c := range calls {
		words = append(words, strings.TrimSuffix(c.task+"="+c.code, "=0"))
	}
	return words
}

// withoutWatches moves the recurring monitors that found nothing wrong from a side's calls to
// its memory. When one runs, among the other calls, is up to its timer.
func (v *verdict) withoutWatches(side int, place string, calls []call) (others []call) {
	for _, c := range calls {
		if c.task == "monitor" && c.foundRunning() {
			v.watches[side][place] = c
			continue
		}
		if slices.Contains([]string{"monitor", "stop", "promote", "demote", "migrate_to"}, c.task) {
			delete(v.watches[side], place)
		}
		others = append(others, c)
	}
	return others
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

// compareDefinitions holds a stop to the running definition whatever Pacemaker does, and allows that to other calls.
func (v *verdict) compareDefinitions(place string, ours, theirs call) {
	running := maps.Clone(v.running[place])
	_, id, _ := strings.Cut(place, ".")
	if own := v.journey.own[cib.BaseName(id)+"-"+ours.task]; running != nil && own != "" && !v.step.removes {
		running["mode"] = own
	}
	got := maps.Clone(ours.definition)
	if v.journey.own[cib.BaseName(id)+"-start"] != "" && ours.task != "stop" {
		// A parameter of the start is part of the running definition, but only the stop is sure to get it.
		delete(running, "mode")
		delete(got, "mode")
	}
	addressed := running != nil && ours.task != "start" && !ours.isReload() && maps.Equal(got, running)
	switch {
	case ours.task == "stop" && running != nil && !addressed:
		v.differ("%s was stopped as %s, and runs as %s", place, spell(ours.definition), spell(running))
	case maps.Equal(ours.definition, theirs.definition):
	case addressed:
		v.explained[runningDefinition] = true
	default:
		v.differ("%s got %v\n   and from Pacemaker %v", place, ours, theirs)
	}
}

func (v *verdict) compareMeta(place string, ours, theirs call) {
	ourMeta, theirMeta := plainMeta(ours), plainMeta(theirs)
	if ours.task == "post-start" && ourMeta["timeout"] != theirMeta["timeout"] {
		v.explained[owedNotice], ourMeta["timeout"] = true, theirMeta["timeout"]
	}
	if v.step.removes && (ours.task == "stop" || ours.task == "demote") && !maps.Equal(ourMeta, theirMeta) {
		v.explained[removedKeepsMeta] = true
		maps.DeleteFunc(ourMeta, func(name, _ string) bool { return theirMeta[name] == "" })
		ourMeta["timeout"] = theirMeta["timeout"]
	}
	if !maps.Equal(ourMeta, theirMeta) && ourMeta["notify"] == "true" {
		ourMeta, theirMeta = v.withOutcome(ours, ourMeta), v.withOutcome(theirs, theirMeta)
		if maps.Equal(ourMeta, theirMeta) {
			v.explained[listsOfLaterPlan] = true
		}
	}
	if found := differences(ourMeta, theirMeta); len(found) > 0 {
		v.differ("%s, in %s: of CRM_meta_, %s", place, ours.task, strings.Join(found, "; "))
	}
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

func (v *verdict) follow(place string, c call) {
	v.migrationFailed = v.migrationFailed || strings.HasPrefix(c.task, "migrate_") && c.code != "0"
	if c.meta["notify_type"] == "" {
		v.last[place] = c
	}
	switch {
	case c.task == "stop" && c.code == "0", c.task == "probe" && c.code == "7":
		delete(v.running, place)
	case c.task == "start", c.task == "migrate_from", c.isReload(), c.task == "probe" && v.running[place] == nil:
		v.running[place] = c.definition
	}
}

// plainMeta returns a call's meta attributes with their lists sorted.
func plainMeta(c call) map[string]string {
	meta := map[string]string{}
	for name, value := range c.meta {
		words := strings.Fields(value)
		for i := range words {
			words[i] = cib.BaseName(words[i]) // Only anonymous clones have lists here, and their numbers mean nothing.
		}
		slices.Sort(words)
		meta[name] = strings.Join(words, " ")
	}
	if meta["globally_unique"] == "false" {
		delete(meta, "clone")
	}
	// Pacemaker leaves out an interval of 0, and adds two names for its own records.
	if meta["interval"] == "0" {
		delete(meta, "interval")
	}
	delete(meta, "notify_key_type")
	delete(meta, "notify_key_operation")
	return meta
}

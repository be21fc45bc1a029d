package twin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"systole/cib"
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
	// newAgent is true if a change of agent takes effect in the step.
	newAgent bool
	// parted is true if a difference that is meant leaves the sides in different states.
	parted bool
}

func (v *verdict) differ(format string, args ...any) {
	v.differences = append(v.differences, fmt.Sprintf(format, args...))
}

func (j *journey) compare(s step, systole, pacemaker observation) *verdict {
	v := &verdict{memory: j.clone(), journey: j, step: s, explained: map[string]bool{}}
	v.newAgent = s.verb == "agent" || v.startsNewAgent(systole)
	v.plansDiffer, v.failCounts = v.newAgent || len(systole.failCounts) < len(v.failCounts), systole.failCounts
	if reason := v.partingReason(systole, pacemaker); reason != "" {
		v.explained[reason], v.parted = true, true
		return v
	}
	if v.promotedAgain(systole, pacemaker) {
		v.explained[reloadKeepsRole] = true
		pacemaker = pacemaker.without("pre-promote", "promote", "post-promote")
	}
	theirCounts := maps.Clone(pacemaker.failCounts)
	for _, name := range v.clearedByLateChange(systole, pacemaker) {
		delete(theirCounts, name)
		v.explained[changeOutlastsRefresh], v.parted = true, true
	}
	places := slices.Concat(slices.Collect(maps.Keys(systole.calls)), slices.Collect(maps.Keys(pacemaker.calls)))
	slices.Sort(places)
	for _, place := range slices.Compact(places) {
		v.compareCalls(place, systole.calls[place], pacemaker.calls[place])
	}
	v.differences = append(v.differences, differences(systole.roles, pacemaker.roles)...)
	v.compareFailCounts(systole.failCounts, theirCounts)
	if len(v.differences) > 0 && v.migrationFailed && s.redefines() && pacemaker.count() > 0 {
		v.differences, v.explained[oldMigrationIsOver], v.parted = nil, true, true
	}
	return v
}

func (v *verdict) compareFailCounts(ourCounts, theirCounts map[string]string) {
	for name := range theirCounts {
		if v.newAgent && ourCounts[name] == "" {
			delete(theirCounts, name)
			v.explained[newAgentStartsAfresh], v.parted = true, true
		}
	}
	for name, count := range ourCounts {
		if strings.HasSuffix(name, "#asyncmon_0") && count == "1" && theirCounts[name] != count {
			theirCounts[name], v.explained[reportCountsOnce], v.parted = count, true, true
		}
		if count == "1" && theirCounts[name] == "" && v.failedAgainAfterRefresh(name) {
			theirCounts[name], v.explained[failureOutlastsRefresh], v.parted = count, true, true
		}
	}
	v.differences = append(v.differences, differences(ourCounts, theirCounts)...)
}

func (v *verdict) compareCalls(place string, ours, theirs []call) {
	ours, theirs = v.withoutWatches(0, place, ours), v.withoutWatches(1, place, theirs)
	if sound := withoutAbandonedNotices(theirs); len(sound) < len(theirs) && !sameTasks(ours, theirs) {
		theirs, v.explained[noRepeatedNotice] = sound, true
	}
	ours = v.withoutExtraProbes(v.withoutSecondProbes(ours), theirs, extraProbe)
	if v.newAgent && v.journey.isClone() {
		// Each side probes for a new agent where it plans again before that instance has started.
		ours, theirs = withoutTasks(ours, "probe"), withoutTasks(theirs, "probe")
	} else if v.journey.inForce("maintenance of a node") {
		theirs = v.withoutExtraProbes(theirs, ours, probeInMaintenance)
	}
	recovers := len(v.failCounts) > 0 || v.newAgent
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

// compareDefinitions holds a stop to the running definition whatever Pacemaker does, and allows that to other calls.
func (v *verdict) compareDefinitions(place string, ours, theirs call) {
	running := maps.Clone(v.running[place])
	_, id, _ := strings.Cut(place, ".")
	operation := cib.BaseName(id) + "-" + ours.task
	if ours.meta["role"] == "Promoted" {
		operation = cib.BaseName(id) + "-primary"
	}
	if own := v.journey.own[operation]; running != nil && own != "" && !v.step.removes {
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
		v.differ("%s got %v while it runs as %s\n   and from Pacemaker %v", place, ours, spell(running), theirs)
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
		const promoted = "promoted in the end"
		if ourMeta[promoted] != theirMeta[promoted] && ourMeta[promoted] == v.withoutBlocked(theirMeta[promoted], place) {
			theirMeta[promoted], v.explained[demotedIsNotListed] = ourMeta[promoted], true
		}
	}
	if found := differences(ourMeta, theirMeta); len(found) > 0 {
		v.differ("%s, in %s: of CRM_meta_, %s", place, ours.task, strings.Join(found, "; "))
	}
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

package procedure

import (
	"fmt"
	"strconv"
	"strings"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops/view"
)

// rollStep is how far a roll has come with its present node.
type rollStep string

const (
	stepDraining  rollStep = "draining"
	stepWorking   rollStep = "running the command"
	stepRebooting rollStep = "rebooting"
	stepReturning rollStep = "returning"
)

// rollState is the progress of a roll. It is kept in the configuration, so that any controller can resume it.
type rollState struct {
	id string
	// waiting are the nodes still to be rolled. node is the current one, or empty between two nodes.
	waiting []string
	node    string
	step    rollStep
	// boot is the node's boot when its current step began. began is when the roll came to the node (Unix time).
	boot  uint64
	began int64
	// wasInStandby is true if the node was in standby before the roll, and so stays in standby afterwards.
	wasInStandby bool
	// instances holds the number of each clone's instances before the node was
	// drained. scored lists the resources that had a promotion score on the node.
	instances cib.Pairs
	scored    []string
	// stopped says why the roll has stopped. Any progress clears it.
	stopped string
}

const rollSet = cib.ReservedPrefix + "cluster-roll"

func readRoll(root *cib.Element) (s rollState) {
	pairs := readNotes(root, rollSet)
	get := func(name string) string { return pairs.Get(view.RollProperty + name) }
	s = rollState{
		id: get("id"), waiting: strings.Fields(get("waiting")), node: get("node"), step: rollStep(get("step")),
		wasInStandby: get("standby") != "", scored: strings.Fields(get("scored")),
	}
	s.boot, _ = strconv.ParseUint(get("boot"), 10, 64)
	s.began, _ = strconv.ParseInt(get("began"), 10, 64)
	for word := range strings.FieldsSeq(get("instances")) {
		id, count, _ := strings.Cut(word, "=")
		s.instances = append(s.instances, cib.Pair{Name: id, Value: count})
	}
	return s
}

func (s rollState) complete() bool { return s.node == "" && len(s.waiting) == 0 }

// position identifies the roll and its current step. It is empty once the roll is complete.
func (s rollState) position() string {
	if s.complete() {
		return ""
	}
	return fmt.Sprint(s.id, s.waiting, s.node, s.step)
}

func (s rollState) write(root *cib.Element) {
	dropNotes(root, rollSet)
	if s.complete() {
		return
	}
	var instances []string
	for _, pair := range s.instances {
		instances = append(instances, pair.Name+"="+pair.Value)
	}
	sets := notes(root, rollSet)
	for _, pair := range []cib.Pair{
		{Name: "id", Value: s.id}, {Name: "waiting", Value: strings.Join(s.waiting, " ")},
		{Name: "node", Value: s.node}, {Name: "step", Value: string(s.step)},
		{Name: "boot", Value: strconv.FormatUint(s.boot, 10)}, {Name: "began", Value: strconv.FormatInt(s.began, 10)},
		{Name: "standby", Value: phrase.Either(s.wasInStandby, "true", "")},
		{Name: "stopped", Value: s.stopped},
		{Name: "instances", Value: strings.Join(instances, " ")}, {Name: "scored", Value: strings.Join(s.scored, " ")},
	} {
		if pair.Value != "" {
			sets.Set(view.RollProperty+pair.Name, pair.Value)
		}
	}
}

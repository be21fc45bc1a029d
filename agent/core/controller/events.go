package controller

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
)

// timeline holds this term's events until the ledger has them.
type timeline struct {
	// sequence has the term in its upper half, so that it grows across elections.
	sequence uint64
	events   []api.Event
	act      actInForce
}

func (t *timeline) begin(term uint64, l *ledger.State) { t.sequence = max(term<<32, lastSequence(l)) }

func lastSequence(l *ledger.State) uint64 {
	if len(l.Events) == 0 {
		return 0
	}
	return l.Events[len(l.Events)-1].Sequence
}

func (t *timeline) uncopied(l *ledger.State) []api.Event {
	t.events = ledger.EventsAfter(t.events, lastSequence(l))
	return slices.Clip(t.events)
}

// Events returns the timeline after a sequence number.
func (c *Controller) Events(after uint64) []api.Event {
	l := c.world.Ledger
	return slices.Concat(ledger.EventsAfter(l.Events, after), ledger.EventsAfter(c.timeline.uncopied(l), after))
}

func (c *Controller) note(event api.Event) {
	t := &c.timeline
	if event.Failed || event.Kind == api.EventNode {
		t.act = actInForce{}
	}
	t.sequence++
	event.Sequence = t.sequence
	if event.At.IsZero() {
		event.At = c.world.Wall
	}
	t.events = append(t.events[max(0, len(t.events)+1-ledger.MaxEvents):], event)
	c.out.Events = append(c.out.Events, event)
}

func (c *Controller) notePresence(n *node, p presence) {
	event := api.Event{Kind: api.EventNode, Node: n.name}
	switch {
	case p == online:
		event.Text = n.name + " is online"
	case n.lossCause != "" && (p == lost || p == unseen):
		event.Text, event.Cause, event.Failed = n.name+" is lost", n.lossCause, true
	case p == down && n.member.Standing == ledger.Departed && n.presence == online:
		event.Text = n.name + " has left"
	default:
		return
	}
	c.note(event)
}

func (c *Controller) noteLedger(before *ledger.State) {
	now := c.world.Ledger
	for _, revision := range now.Revisions {
		if revision.Number > before.Config().Number {
			c.note(api.Event{
				Kind: api.EventConfig, Node: revision.Node, At: revision.At,
				Text: fmt.Sprintf("configuration changed to revision %d by %s", revision.Number, revision.User), Cause: revision.Note,
			})
		}
	}
	c.noteActs(before)
	wasOpen := map[uint64]bool{}
	for i := range before.Attempts {
		if a := &before.Attempts[i]; a.Open() {
			wasOpen[a.ID] = true
		}
	}
	for i := range now.Attempts {
		if a := &now.Attempts[i]; a.ID > before.Index || wasOpen[a.ID] && !a.Open() {
			c.note(fenceEvent(a))
		}
	}
}

// noteOwnFences adds an event for the fencing by which half of a pair made itself the elected node.
func (c *Controller) noteOwnFences() {
	l := c.world.Ledger
	for i := range l.Attempts {
		a := &l.Attempts[i]
		ours := a.Origin == c.world.Self || a.Runner == c.world.Self
		if ours && a.State == api.FenceDone && (len(l.Events) == 0 || a.Ended.After(l.Events[len(l.Events)-1].At)) {
			c.note(fenceEvent(a))
		}
	}
}

func fenceEvent(a *ledger.Attempt) api.Event {
	verb := "fencing"
	if a.Action == cib.TaskOn {
		verb = "unfencing"
	}
	event := api.Event{Kind: api.EventFence, Node: a.Target, Cause: a.Reason}
	switch {
	case a.Open() && a.Watchdog:
		event.Text = fmt.Sprintf("waiting for the watchdog of %s", a.Target)
	case a.Open():
		event.Text = fmt.Sprintf("%s is %s %s", a.Runner, verb, a.Target)
	case a.State == api.FenceFailed:
		event.Text, event.Cause, event.Failed = fmt.Sprintf("%s %s failed", verb, a.Target), a.Error, true
	case len(a.Devices) == 0:
		event.Text = fmt.Sprintf("%s is confirmed to be off", a.Target)
	default:
		event.Text = fmt.Sprintf("%s is %sed by %s", a.Target, strings.TrimSuffix(verb, "ing"), strings.Join(a.Devices, ", "))
	}
	return event
}

func describe(result cib.Operation) string {
	text := result.Code.String()
	if result.Outcome != cib.OutcomeDone {
		text = strings.ToLower(result.Outcome.String())
	}
	if result.Reason != "" {
		text += ": " + result.Reason
	}
	return text
}

// probeFoundNoFault reports whether an operation is a probe that found its resource running well, or stopped.
func probeFoundNoFault(op *cib.Operation) bool {
	return op.FoundHealthy() || op.IsProbe() && op.Outcome == cib.OutcomeDone && op.Code == cib.ExitNotRunning
}

// noteResult adds an event for a result that changes a resource's state, or that is a failure.
func (c *Controller) noteResult(f *flight, result cib.Operation) {
	a := &f.Action
	event := api.Event{Kind: api.EventResource, Node: a.Node, Resource: a.Resource, Cause: a.Reason}
	event.Act = c.timeline.act.behind(f, c.term)
	switch {
	case a.Kind == cib.ActionFail:
		event.Text, event.Failed = fmt.Sprintf("%s on %s was declared failed", a.Resource, a.Node), true
	case a.Kind != cib.ActionRun, result.Outcome == cib.OutcomeCancelled:
		return
	case !result.AsExpected() && probeFoundNoFault(&result):
		found := strings.Replace(result.Code.Plain().String(), "ok", "running", 1)
		event.Text, event.Cause = fmt.Sprintf("%s was found %s on %s", a.Resource, found, a.Node), ""
	case !result.AsExpected():
		event.Text = fmt.Sprintf("%s of %s on %s failed", a.Task, a.Resource, a.Node)
		event.Cause, event.Failed = describe(result), true
	case a.Task == cib.TaskMonitor, a.Task == cib.TaskNotify:
		return
	default:
		event.Text = fmt.Sprintf("%s of %s on %s took %s", a.Task, a.Resource, a.Node, result.Took.Round(time.Millisecond))
	}
	c.note(event)
}

// noteMonitorResult records what a recurring monitor has found.
func (c *Controller) noteMonitorResult(n *node, update cib.Update) {
	id := update.Record.History.ID
	if update.Result.Task != "" && !update.Result.AsExpected() {
		c.note(api.Event{
			Kind: api.EventResource, Node: n.name, Resource: id, Failed: true,
			Text: fmt.Sprintf("%s of %s on %s failed", update.Result.Task, id, n.name), Cause: describe(update.Result),
		})
	}
}

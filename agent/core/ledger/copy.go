package ledger

import (
	"maps"
	"slices"

	"systole/cib"
	"systole/internal/api"
)

// MaxEvents bounds the timeline.
const MaxEvents = 2000

// Copy is a batch of what the elected node has seen since the last one.
type Copy struct {
	Nodes  []NodeCopy
	Events []api.Event
}

// NodeCopy has the changed records of one node. An empty record is dropped.
type NodeCopy struct {
	Node    string
	Boot    uint64
	Records []cib.Record
}

func (s *State) copy(c Copy) {
	s.Records = own(s.Records)
	for _, node := range c.Nodes {
		if s.Members[node.Node].Boot != node.Boot {
			continue
		}
		records := own(s.Records[node.Node])
		for _, record := range node.Records {
			switch {
			case record.Empty() && record.History.ShutdownLock == 0:
				delete(records, record.History.ID)
			case s.Members[node.Node].MayHold():
				records[record.History.ID] = record
			}
		}
		s.Records[node.Node] = records
	}
	s.Events = AppendEvents(s.Events, c.Events)
}

// keepOnlyLocks forgets a departed node's records, except its shutdown locks.
func (s *State) keepOnlyLocks(node string) {
	records := own(s.Records[node])
	maps.DeleteFunc(records, func(_ string, r cib.Record) bool { return r.History.ShutdownLock == 0 })
	if s.Records[node] = records; len(records) == 0 {
		delete(s.Records, node)
	}
}

// AppendEvents returns a new timeline: the old one and the events that follow
// its end, cut to [MaxEvents].
func AppendEvents(timeline, events []api.Event) []api.Event {
	if len(timeline) > 0 {
		events = EventsAfter(events, timeline[len(timeline)-1].Sequence)
	}
	events = events[max(0, len(events)-MaxEvents):]
	return slices.Concat(timeline[max(0, len(timeline)+len(events)-MaxEvents):], events)
}

// EventsAfter returns the part of a timeline that is above a sequence number.
func EventsAfter(timeline []api.Event, sequence uint64) []api.Event {
	at := len(timeline)
	for at > 0 && timeline[at-1].Sequence > sequence {
		at--
	}
	return timeline[at:]
}

package simulation

import (
	"slices"
	"strconv"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/internal/api"
)

// feed is an agent's stream of attributes to one controller.
type feed struct {
	peer *agent
	// sent is how much of the table has gone out, and flying where each batch that has not arrived begins.
	sent   uint64
	flying []uint64
}

func (a *agent) setAttribute(update api.AttributeUpdate) {
	before := a.table.Changes()
	if a.table.Set(update, a.wall()) == nil && a.table.Changes() != before {
		a.think(nil)
		a.syncAttributes()
	}
}

// syncAttributes sends each peer what it lacks. Batches may overtake one another.
func (a *agent) syncAttributes() {
	for i, m := range a.controllers {
		peer := m.agent
		if peer != nil && a.feeds[i].peer != peer {
			a.feeds[i] = &feed{peer: peer}
		}
		f := a.feeds[i]
		if peer == a || f.sent == a.table.Changes() || !a.linked(a.machine, m) {
			continue
		}
		from, entries := f.sent, a.table.Since(f.sent, "")
		f.sent, f.flying = a.table.Changes(), append(f.flying, from)
		a.after(a.latency()+a.between(0, a.lag), func() {
			peer.run(func() {
				for _, entry := range entries {
					peer.table.Merge(entry, a.name, a.wall())
				}
				f.flying = slices.DeleteFunc(f.flying, func(other uint64) bool { return other == from })
				peer.think(nil)
			})
		})
	}
}

// flush waits until the other controllers have what this one has now, or for the tolerance.
func (a *agent) flush(then func()) {
	if a.machine.remote {
		then()
		return
	}
	goal, began := a.table.Changes(), a.now
	behind := func() bool {
		for i, m := range a.controllers {
			f, member := a.feeds[i], a.view.State.Members[m.name]
			awaited := m != a.machine && (member.MayHold() || m.boot > member.Boot && a.linked(a.machine, m))
			if awaited && (f.sent < goal || len(f.flying) > 0 && f.flying[0] < goal) {
				return true
			}
		}
		return false
	}
	var look func()
	look = func() {
		switch a.syncAttributes(); {
		case !behind():
			then()
		case a.now-began >= a.core.Timing().Tolerance:
			a.gaveUp = a.unique()
			then()
		default:
			a.runAfter(min(a.now-began+2*time.Millisecond, 200*time.Millisecond), look)
		}
	}
	look()
}

// position is what a database publishes when it is told that a promotion is coming.
type position struct {
	writer *agent
	value  uint64
	// audience has the nodes that were admitted at the time.
	audience map[string]ledger.Member
	// heardBy is the controller that has learnt that the action which wrote it is over.
	heardBy *controller.Controller
	// heardAfter is that controller's latest job at the time.
	heardAfter *controller.Job
}

// isKnownTo reports whether the orders that a controller gives now may count on a position. News that
// comes while a plan is being made is put off, as if still on the network, until that plan's first orders are out.
func (p position) isKnownTo(c *controller.Controller, in *agent) bool {
	postponed := in.doneJob != nil && in.doneJob == p.heardAfter
	return p.writer != nil && p.heardBy == c && !postponed
}

func (m *machine) publishPosition() {
	if a := m.agent; a != nil && !m.remote {
		m.position = position{writer: a, value: m.unique(), audience: a.view.State.Members}
		a.setAttribute(api.AttributeUpdate{
			Node: m.name, Name: "position", Value: strconv.FormatUint(m.position.value, 10), Private: true,
		})
	}
}

// checkPositions expects an action of the database to see what was written by the actions that
// its controller knew to be over. The promise ends when a flush runs out of time.
func (m *machine) checkPositions(known []position) {
	reader := m.agent
	for _, p := range known {
		member := reader.view.State.Members[p.writer.name]
		if m.remote || p.writer.dead || p.writer.gaveUp > p.value || reader.incarnation > p.value ||
			!p.audience[m.name].MayHold() || p.audience[m.name].Boot != m.boot ||
			!member.MayHold() || member.Boot != p.writer.machine.boot {
			continue
		}
		var seen uint64
		for _, attribute := range reader.table.Get(api.AttributeQuery{Node: p.writer.name}) {
			if attribute.Name == "position" {
				seen, _ = strconv.ParseUint(attribute.Value, 10, 64)
			}
		}
		if seen < p.value {
			m.violate("attributes follow actions: %s acts without the position of %s", m.name, p.writer.name)
		}
	}
}

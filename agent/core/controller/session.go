package controller

import (
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/session"
	"systole/cib"
)

// link is the state of the session with a node.
type link struct {
	// session is the open one; its Stamp is zero if there is none.
	session  Session
	attached bool
	// sought is since when the node could have answered and has not.
	sought  time.Duration
	retryAt time.Duration
	// askedAt is when its connection was last probed for its silence.
	askedAt time.Duration
	failure string
}

func (l *link) open() bool { return l.session.Stamp != cib.Stamp{} }

// unflushed reports whether an action given now might miss what this node's have written.
func (n *node) unflushed() bool { return n.flushing && n.presence == online }

// ready reports whether the node can be given orders.
func (n *node) ready() bool { return n.attached && n.presence == online }

func (c *Controller) keepSessions() {
	for _, n := range c.nodes {
		c.checkUnwatched(n)
		via, reachable := c.route(n)
		// A remote's session outlives a gap in its connection's history, as after a cleanup.
		if n.open() && (!reachable && (!n.remote || !n.attached || c.byName[n.session.Via].presence != online) ||
			reachable && via != n.session.Via || c.outdated(n)) {
			c.hangUp(n)
		}
		switch {
		case !reachable || n.attached:
			n.sought = c.world.Now
		case !n.open() && c.world.Now >= n.retryAt && !c.world.Ledger.UnderFire(n.name):
			n.session = Session{Node: n.name, Via: via, Stamp: c.stamp()}
			c.out.Hail = append(c.out.Hail, n.session)
		}
	}
}

// route says whether there is any use in hailing a node, and through whom.
func (c *Controller) route(n *node) (via string, reachable bool) {
	switch {
	case n.remote && (n.host == nil || n.host.presence != online):
		return "", false
	case n.remote:
		return n.host.name, !c.solo() || c.isGuest(n)
	case c.solo():
		return "", n.name == c.world.Self
	}
	peer := c.world.Peers.Peer(n.name)
	if peer.Verdict == liveness.Heard && c.world.Ledger.Bars(n.name, peer.Last.Boot) {
		return "", false
	}
	return "", !peer.Witness && (peer.Reachable() || peer.Verdict == liveness.Silent && n.open())
}

// outdated reports whether a session's other end has been replaced or condemned.
func (c *Controller) outdated(n *node) bool {
	if c.solo() || !n.attached {
		return false
	}
	// An admitted node is under no attempt, which spares most nodes the search.
	barred := n.member.Standing != ledger.Admitted && c.world.Ledger.Bars(n.name, n.arrival.Boot)
	return barred || !n.remote && c.world.Peers.Peer(n.name).Last.Incarnation > n.arrival.Incarnation
}

func (c *Controller) hangUp(n *node) {
	if n.open() {
		c.out.HangUp = append(c.out.HangUp, n.session)
		c.detach(n)
	}
}

func (c *Controller) detach(n *node) {
	if !n.attached || c.world.Ledger.Bars(n.name, n.arrival.Boot) {
		n.retryAt = c.world.Now + c.world.Peers.Timing.Interval()/2
	}
	// What waited for its results must be planned anew, or it would wait for ever.
	c.dirty = c.dirty || n.attached && len(n.flights)+len(c.finishing) > 0
	n.session, n.attached, n.state = Session{}, false, nil
}

func (c *Controller) peer(s Session) *node {
	if n := c.byName[s.Node]; n != nil && n.session == s {
		return n
	}
	return nil
}

// Closed tells the controller that a session has broken, or could not be opened.
func (c *Controller) Closed(s Session, cause error) {
	if n := c.peer(s); n != nil {
		n.failure = cause.Error()
		c.detach(n)
	}
}

// Welcomed takes a node's answer to a hail.
func (c *Controller) Welcomed(s Session, welcome session.Welcome) {
	n := c.peer(s)
	if n == nil {
		return
	}
	if n.answered && n.arrival.Boot != welcome.Arrival.Boot && n.holdsAnything() {
		c.abandon(n)
	}
	clear(c.checked)
	n.arrival = welcome.Arrival
	// The route, not the node's own word, says who it is.
	n.arrival.Node, n.arrival.Remote = n.name, n.remote
	if !c.solo() && c.world.Ledger.Bars(n.name, n.arrival.Boot) {
		n.failure = "its boot has been fenced"
		c.hangUp(n)
		return
	}
	first := !n.answered
	n.attached, n.answered, n.version, n.cause, n.state = true, true, welcome.Version, "", nil
	c.dirty, n.flushing, n.gone = true, welcome.Flushing, false

	reported := make(map[string]bool, len(welcome.Report.Records))
	for _, record := range welcome.Report.Records {
		reported[record.History.ID] = true
		c.takeRecord(n, record)
		c.dropOutdatedCopies(record)
		if c.solo() {
			c.keep(record, first)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(n.records)) {
		if !reported[id] {
			c.takeRecord(n, cib.Record{History: cib.History{ID: id, Agent: n.records[id].History.Agent}})
		}
	}
	c.reconcileFlights(n, welcome.Report.InFlight)
}

// abandon fails what was planned for a node's last boot.
func (c *Controller) abandon(n *node) {
	for _, t := range c.transitions() {
		for i := range t.steps {
			if s := &t.steps[i]; s.Node == n.name && s.Kind == cib.ActionRun {
				s.finish(false)
			}
		}
	}
}

// Updated takes a batch of a node's updates.
func (c *Controller) Updated(s Session, updates []cib.Update) {
	n := c.peer(s)
	if n == nil || !n.attached {
		return
	}
	if n.flushing {
		n.flushing, c.dirty = false, c.dirty || c.indebted()
	}
	for _, update := range updates {
		if update.Record.History.ID != "" {
			c.takeRecord(n, update.Record)
		}
		at := slices.IndexFunc(n.flights, func(f *flight) bool { return update.Finished && f.Stamp == update.Stamp })
		if at < 0 {
			c.dirty = true
			c.noteChange(n, update)
			continue
		}
		c.finished(n.flights[at], update.Result)
	}
}

// Arrival returns what a node said of itself in this term, and its version.
func (c *Controller) Arrival(name string) (arrival ledger.Arrival, version string) {
	if n := c.byName[name]; n != nil {
		return n.arrival, n.version
	}
	return arrival, ""
}

// Sessions returns the open sessions, which end with the controller.
func (c *Controller) Sessions() (open []Session) {
	for _, n := range c.nodes {
		if n.open() {
			open = append(open, n.session)
		}
	}
	return open
}

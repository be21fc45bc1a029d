package controller

import (
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
)

// Welcome is an executor's first word in a session.
type Welcome struct {
	Arrival ledger.Arrival
	Version string
	Report  cib.Report
	// Flushing is true if the attributes that the reported actions wrote may not have reached the other
	// controllers yet. The first batch of updates, which may be empty, says that they have.
	Flushing bool
	// Refusal says why the session was refused, if it was.
	Refusal string
}

// sessionState is the state of the session with a node.
type sessionState struct {
	// session is the open one; its Stamp is zero if there is none.
	session Session
	// attached is true once the node has answered the open session.
	attached bool
	// soughtSince is the time since which the node could have answered, and has not.
	soughtSince time.Duration
	retryAt     time.Duration
	// refusedUntil spares a controller whose answer was refused from new sessions, while the run of its agent
	// that this node hears is still refusedRun. Each would break the session with which it stops what it holds.
	refusedUntil time.Duration
	refusedRun   uint64
	// probedAt is when a remote's connection was last probed because the remote did not answer.
	probedAt time.Duration
	// failure says why the last session ended.
	failure string
}

func (s *sessionState) open() bool { return s.session.Stamp != cib.Stamp{} }

// unflushed reports whether an action given now might miss the attributes that this node's actions have written.
func (n *node) unflushed() bool { return n.flushing && n.presence == online }

// ready reports whether the node can be given orders.
func (n *node) ready() bool { return n.attached && n.presence == online }

// patience is how long a node that seems alive may take to answer a session.
func (c *Controller) patience(n *node) time.Duration {
	return max(10*c.world.Peers.Timing.Tolerance, 30*time.Second) + n.member.Grace
}

// ignoresSessions reports whether a node has failed to answer a session in time. It is
// false while a job runs, since the answer may be among the postponed messages.
func (c *Controller) ignoresSessions(n *node) bool {
	return !n.attached && c.job == nil && c.world.Now-n.soughtSince > c.patience(n)
}

func (c *Controller) keepSessions() {
	for _, n := range c.nodes {
		via, reachable := c.policy.route(n)
		if n.open() && !c.sessionIsUseful(n, via, reachable) {
			c.closeSession(n)
		}
		switch {
		case !reachable || n.attached:
			n.soughtSince = c.world.Now
		case !n.open() && c.maySeek(n):
			n.session = Session{Node: n.name, Via: via, Stamp: c.stamp()}
			c.out.Open = append(c.out.Open, n.session)
		}
	}
}

// maySeek reports whether it is time to open a session with a node.
func (c *Controller) maySeek(n *node) bool {
	justRefused := c.world.Now < n.refusedUntil && c.world.Peers.Peer(n.name).Last.Incarnation == n.refusedRun
	return c.world.Now >= n.retryAt && !justRefused && !c.world.Ledger.UnderFire(n.name)
}

// hostRoute is the route to a remote: through the host of its connection, if that is online.
func (n *node) hostRoute() (via string, reachable bool) {
	if n.host == nil || n.host.presence != online {
		return "", false
	}
	return n.host.name, true
}

// sessionIsUseful reports whether a node's open session should stay open, given the route to the node.
func (c *Controller) sessionIsUseful(n *node, via string, reachable bool) bool {
	switch {
	case n.attached && (c.policy.refusal(n, n.arrival) != "" || c.agentHasRestarted(n)):
		return false
	case reachable:
		return via == n.session.Via
	}
	// A remote's session outlives a gap in its connection's history, as after a cleanup.
	return n.remote && n.attached && c.byName[n.session.Via].presence == online
}

func (c *Controller) agentHasRestarted(n *node) bool {
	return !n.remote && c.world.Peers.Peer(n.name).Last.Incarnation > n.arrival.Incarnation
}

func (c *Controller) closeSession(n *node) {
	if n.open() {
		c.out.Close = append(c.out.Close, n.session)
		c.detach(n)
	}
}

func (c *Controller) detach(n *node) {
	if !n.attached || c.world.Ledger.Bars(n.name, n.arrival.Boot) {
		n.retryAt = c.world.Now + c.world.Peers.Timing.Interval()/2
	}
	if n.attached && len(n.flights)+len(c.finishing) > 0 {
		c.invalidatePlan() // or what waits for the node's results would wait for ever
	}
	n.session, n.attached, n.state = Session{}, false, nil
}

// fromSession processes a message from a session, unless that session has been closed by then.
func (c *Controller) fromSession(s Session, take func(*node)) {
	c.takeNews(func() {
		if n := c.byName[s.Node]; n != nil && n.session == s {
			take(n)
		}
	})
}

// Closed tells the controller that a session has broken, or could not be opened.
func (c *Controller) Closed(s Session, cause error) {
	c.fromSession(s, func(n *node) {
		n.failure = cause.Error()
		c.detach(n)
	})
}

// Welcomed takes a node's answer to a new session.
func (c *Controller) Welcomed(s Session, welcome Welcome) {
	c.fromSession(s, func(n *node) { c.takeWelcome(n, welcome) })
}

// Updated takes a batch of a node's updates.
func (c *Controller) Updated(s Session, updates []cib.Update) {
	c.fromSession(s, func(n *node) {
		if n.attached {
			c.takeUpdates(n, updates)
		}
	})
}

func (c *Controller) takeWelcome(n *node, welcome Welcome) {
	arrival := welcome.Arrival
	// The node's identity comes from the session's route, and not from what the node claims.
	arrival.Node, arrival.Remote = n.name, n.remote
	if n.remote {
		arrival.Machine = 0 // a remote is reached at one address, and a guest is a new machine at each start
	}
	if refusal := c.policy.refusal(n, arrival); refusal != "" {
		n.failure = refusal
		if peers := c.world.Peers; !n.remote {
			n.refusedUntil, n.refusedRun = c.world.Now+peers.Timing.Tolerance, peers.Peer(n.name).Last.Incarnation
		}
		c.closeSession(n)
		return
	}
	if n.answered && n.arrival.Boot != arrival.Boot && n.holdsAnything() {
		c.failStepsOn(n)
	}
	clear(c.checked)
	n.arrival = arrival
	c.takeReport(n, welcome.Report)
	n.version, n.flushing = welcome.Version, welcome.Flushing
	n.lossCause, n.state, n.gone = "", nil, false
	c.invalidatePlan()
}

// takeReport replaces all that was known of a node's resources.
func (c *Controller) takeReport(n *node, report cib.Report) {
	firstReport := !n.answered
	n.attached, n.answered = true, true
	reported := make(map[string]bool, len(report.Records))
	for _, record := range report.Records {
		reported[record.History.ID] = true
		c.takeRecord(n, record)
		c.dropOutdatedCopies(record)
		c.policy.recordReported(record, firstReport)
	}
	for _, id := range slices.Sorted(maps.Keys(n.records)) {
		if !reported[id] {
			c.takeRecord(n, n.emptyRecord(id))
		}
	}
	c.reconcileFlights(n, report.InFlight)
}

// failStepsOn fails the steps that were planned for a node's previous boot.
func (c *Controller) failStepsOn(n *node) {
	for _, t := range c.transitions() {
		for i := range t.steps {
			if s := &t.steps[i]; s.Node == n.name && s.Kind == cib.ActionRun {
				s.finish(false)
			}
		}
	}
}

func (c *Controller) takeUpdates(n *node, updates []cib.Update) {
	if n.flushing && c.owesNotifications() {
		c.invalidatePlan() // they are sent with a plan, and have waited for this flush
	}
	n.flushing = false
	for _, update := range updates {
		if update.Record.History.ID != "" {
			c.takeRecord(n, update.Record)
		}
		at := slices.IndexFunc(n.flights, func(f *flight) bool { return update.Finished && f.Stamp == update.Stamp })
		if at < 0 {
			c.invalidatePlan()
			c.noteMonitorResult(n, update)
			continue
		}
		c.takeResult(n.flights[at], update.Result)
	}
}

// CutOff reports whether this node has failed for a time to open a session with every other controller,
// though it hears at least two of them. The fault is then likely to be its own.
func (c *Controller) CutOff(duration time.Duration) bool {
	failing := 0
	for _, n := range c.nodes {
		switch {
		case n.remote, n.name == c.world.Self:
		case n.attached:
			return false
		case c.world.Now-n.soughtSince > duration+n.member.Grace:
			failing++
		}
	}
	return failing >= 2 && c.job == nil
}

// Arrival returns what a node reported about itself when it answered in this term, and its version.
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

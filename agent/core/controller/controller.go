// Package controller turns the scheduler's plans into orders.
//
// It is a state machine without I/O. The agent feeds it what sessions say, and
// calls [Controller.Advance] after each batch of news and on each heartbeat.
// One controller lives for one Raft term. A node without quorum runs one of its
// own, in term 0, which may only wind down what that node holds.
//
// Planning never waits for actions. A new plan takes over the actions in flight
// that it would itself begin now; one that it would not holds back only the
// group of resources that it belongs to, until it ends.
package controller

import (
	"slices"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
)

// World is what the agent knows at one moment.
type World struct {
	fencer.World
	// Config and Options are those of the ledger's current revision.
	Config  *cib.Config
	Options cib.Options
}

// Session names one session with a node's executor.
type Session struct {
	Node string
	// Via is the controller that hosts a remote's connection.
	Via   string
	Stamp cib.Stamp
}

// Delivery is a batch of orders for one session.
type Delivery struct {
	Session Session
	Orders  []cib.Order
}

// Input is what one plan was made from. It is immutable.
type Input struct {
	Revision api.Revision
	Status   *cib.Status
	At       time.Time
	// Actions counts the plan's actions, milestones aside.
	Actions int
}

// Output is what the agent must do, in the order of the fields.
type Output struct {
	HangUp     []Session
	Hail       []Session
	Deliveries []Delivery
	// Proposals are repeated by each Advance until the ledger shows them.
	Proposals []ledger.Proposal
	Events    []api.Event
	// Planned is set if a new plan was made.
	Planned *Input
	// MayLeave is true once a node without quorum has stopped all that it held.
	MayLeave bool
}

// Controller carries out plans for one term.
type Controller struct {
	term, sequence uint64
	world          World
	out            Output

	// nodes is in order of first mention, so that every run is the same.
	nodes  []*node
	byName map[string]*node
	// reviewed is the ledger that the nodes' members are from.
	reviewed *ledger.State

	planning
	current *transition
	// finishing are replaced plans that still owe notifications.
	finishing []*transition
	// lastBusy is the latest plan that had actions.
	lastBusy *transition
	inFlight int
	throttle throttle
	window   window

	fencer *fencer.Fencer
	// demands come from plans, and requests from admins.
	demands  []fencer.Demand
	requests []*fencer.Demand

	// mentionsMigration is as of the revision searched.
	searched          uint64
	mentionsMigration bool
	// checked has the probes and stops sent since a migration could last have gone astray.
	checked map[whereabouts]*flight

	timeline timeline
	copyAt   time.Duration
	// kept is what a node without quorum held when it lost it, by resource.
	kept map[string]cib.Task
}

// New returns the controller for a Raft term, or for term 0 without quorum.
func New(term uint64, w World) *Controller {
	c := &Controller{term: term, world: w, byName: map[string]*node{}, fencer: fencer.New(), throttle: throttle{}}
	c.dirty, c.checked = true, map[whereabouts]*flight{}
	c.timeline.begin(term, w.Ledger)
	if c.solo() {
		// Orders from an earlier spell without quorum may still be in flight.
		c.sequence, c.kept = uint64(w.Now), map[string]cib.Task{}
		c.note(api.Event{Kind: api.EventElection, Node: w.Self, Text: w.Self + " acts alone", Cause: "it has no quorum"})
	} else {
		c.noteOwnFences()
		c.note(api.Event{Kind: api.EventElection, Node: w.Self, Text: w.Self + " is elected"})
	}
	c.meetMembers()
	return c
}

// Term returns the controller's Raft term, which is 0 without quorum.
func (c *Controller) Term() uint64 { return c.term }

func (c *Controller) solo() bool { return c.term == 0 }

func (c *Controller) stamp() cib.Stamp {
	c.sequence++
	return cib.Stamp{Term: c.term, Sequence: c.sequence}
}

// Advance does all that is due.
func (c *Controller) Advance(w World) Output {
	before := c.world
	c.world = w
	if w.Ledger != before.Ledger {
		c.readLedger(before.Ledger)
	}
	// A leader that was paused or cut off knows nothing until a majority has answered it.
	if c.solo() || w.Now < w.Peers.Contact {
		c.reviewNodes()
		c.collect()
		if c.mustPlan() {
			c.plan()
		}
		if !c.dirty {
			c.dispatch()
		}
		c.keepSessions()
		if !c.solo() {
			c.propose()
		}
	}
	out := c.out
	c.out = Output{}
	return out
}

func (c *Controller) readLedger(before *ledger.State) {
	now := c.world.Ledger
	sameTicket := func(a, b cib.TicketState) bool {
		return a.ID == b.ID && a.Granted == b.Granted && a.Standby == b.Standby
	}
	if now.Config().Number != before.Config().Number || !slices.EqualFunc(now.Tickets, before.Tickets, sameTicket) {
		c.dirty = true
	}
	c.meetMembers()
	if !c.solo() {
		c.noteLedger(before)
	}
}

func (c *Controller) propose() {
	c.proposeAdmissions()
	c.proposeDepartures()
	c.proposeCopy()
	c.out.Proposals = append(c.out.Proposals, c.fencer.Advance(c.world.World, c.fenceDemands())...)
	for i := range c.out.Proposals {
		c.out.Proposals[i].Command.Term = c.term
	}
}

func (c *Controller) addProposal(key string, command ledger.Command) {
	c.out.Proposals = append(c.out.Proposals, ledger.Proposal{Key: key, Command: command})
}

// transitions returns the plans being carried out, the current one last.
func (c *Controller) transitions() []*transition {
	if c.current == nil {
		return nil
	}
	return append(slices.Clip(c.finishing), c.current)
}

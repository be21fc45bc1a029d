// Package controller turns the scheduler's plans into orders.
//
// It is a state machine without I/O. The agent passes it the messages of the sessions, and calls [Controller.Advance] after
// each batch of them and on each heartbeat. One controller lives for one Raft term. A node without quorum runs its own, in
// term 0, which acts only on what that node holds. The differences between the two are in elected.go and alone.go.
//
// The controller decides nothing about placement. It asks for a plan (planning.go),
// begins each action whose predecessors have ended (dispatch.go), and holds an action
// back only by one of the named rules in holds.go.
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
	// Close are the sessions to end, and Open those to begin.
	Close, Open []Session
	Deliveries  []Delivery
	// Proposals are repeated by each Advance until the ledger shows them.
	Proposals []ledger.Proposal
	Events    []api.Event
	// Job, if set, must be run and then given to [Controller.JobDone]. It replaces any earlier one.
	Job *Job
	// Planned is set if a new plan has been taken up.
	Planned *Input
	// MayLeave is true once a node without quorum has stopped all that it held.
	MayLeave bool
}

// policy is the behaviour that differs between an elected controller and one on a node without quorum.
type policy interface {
	// mayAct reports whether the controller knows enough to do anything now.
	mayAct() bool
	// judge returns a node's presence.
	judge(n *node) presence
	// route says whether a session with a node is worth opening, and through which host.
	route(n *node) (via string, reachable bool)
	// refusal says why the agent that has answered a session may get no orders, or is "".
	refusal(n *node, arrival ledger.Arrival) string
	// gate says what must be waited for in the rest of the cluster.
	gate() gate
	// hold is the policy's own rule for holding steps back.
	hold(s *step) hold
	// skips reports whether a step counts as done without being carried out.
	skips(s *step) bool
	// beginDeparture lets a node go, and departed reports whether it has gone.
	beginDeparture(s *step)
	departed(n *node) bool
	// newStatus returns the parts of a status that are not about one node.
	newStatus() *cib.Status

	// The remaining methods notify the policy of events.
	ledgerChanged(before *ledger.State)
	presenceChanging(n *node, to presence)
	recordReported(record cib.Record, firstReport bool)
	planTakenUp(t *transition)
	advanced()
}

// Controller carries out plans for one term.
type Controller struct {
	term, sequence uint64
	policy         policy
	world          World
	out            Output

	// nodes is in order of first mention, so that every run is the same.
	nodes  []*node
	byName map[string]*node
	// reviewed is the state of the ledger from which each node's member was last read.
	reviewed *ledger.State

	planning
	// current is nil until the first plan has been made.
	current *transition
	// finishing are the replaced plans that still have notifications to send.
	finishing []*transition
	// lastBusy is the latest plan that had actions.
	lastBusy *transition
	inFlight int
	throttle throttle
	backoff  backoff
	window   window

	fencer *fencer.Fencer
	// demands are the fencings that plans ask for, and requests those that admins ask for.
	demands  []fencer.Demand
	requests []*fencer.Demand

	// checked has the probes and stops that were sent since a migration
	// could last have left a resource on a node unrecorded.
	checked map[place]*flight

	timeline timeline
	copyAt   time.Duration
}

// New returns the controller for a Raft term, or for term 0 without quorum.
func New(term uint64, w World) *Controller {
	c := &Controller{
		term: term, world: w, byName: map[string]*node{}, fencer: fencer.New(), throttle: throttle{}, checked: map[place]*flight{},
		backoff: backoff{},
	}
	c.invalidatePlan()
	c.timeline.begin(term, w.Ledger)
	if term == 0 {
		c.policy = newAlone(c)
	} else {
		c.policy = newElected(c)
	}
	c.meetMembers()
	return c
}

// Term returns the controller's Raft term, which is 0 without quorum.
func (c *Controller) Term() uint64 { return c.term }

func (c *Controller) stamp() cib.Stamp {
	c.sequence++
	return cib.Stamp{Term: c.term, Sequence: c.sequence}
}

// Advance does all the work that is due, and returns what the agent must do.
func (c *Controller) Advance(w World) Output {
	before := c.world
	c.world = w
	if w.Ledger != before.Ledger {
		c.reviewConfiguration(before)
		c.meetMembers()
		c.policy.ledgerChanged(before.Ledger)
	}
	if c.policy.mayAct() {
		c.review()
		if c.concludeJob() {
			c.review()
		}
		if c.mustPlan() {
			c.beginJob()
		}
		c.dispatch()
		c.keepSessions()
		c.policy.advanced()
	}
	out := c.out
	c.out = Output{}
	return out
}

// review processes the changes of the nodes, and the steps that have ended.
func (c *Controller) review() {
	c.reviewNodes()
	c.collect()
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

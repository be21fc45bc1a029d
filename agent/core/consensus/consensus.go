// Package consensus keeps the ledger in Raft, as a state machine without I/O,
// clock or goroutine. It owns elections, membership, what a failing disk means,
// and a pair's way through the loss of one node.
//
// A caller tells a [Node] what has happened, and then calls [Node.Advance] to
// learn what to send and to write. agent/store does that with a real disk and
// network, and agent/simulation with seeded ones.
//
// A voter is a store, not a machine. Each store has a random id, so a store that
// is new, or was found to be rolled back, is a stranger: it catches up without a
// vote, and then takes the old store's place.
package consensus

import (
	"math/rand/v2"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/pair"
	"systole/internal/settings"
)

// Config is what a Node needs.
type Config struct {
	Self     string
	Identity liveness.Identity
	// Roster is the list of controllers in the settings file.
	Roster ledger.Roster
	// Armed is the value of [Output.Armed] that the last agent of this boot kept.
	Armed     Arming
	Tolerance time.Duration
	Random    *rand.Rand
}

// Output is what the caller must do, in the order of the fields.
type Output struct {
	// Armed, if set, must be kept until the machine next boots, before anything is sent.
	Armed *Arming
	// View, if set, replaces the last.
	View *View
	Send []Parcel
	// Write, if set, must be made durable. Report the result with [Node.Written].
	Write   *Write
	Answers []Answer
	// CallOff ends the last Call or Shot, if that is still under way. So does a later one.
	CallOff bool
	// Call, if set, asks for the devices to be tried that would fence the other node of a pair.
	// Report the result with [Node.Reached].
	Call *pair.Call
	// Shot, if set, asks for the other node of a pair to be fenced. Report the result with [Node.Fenced].
	Shot  *Shot
	Notes []Note
	// Wake is when to call Advance again, if nothing happens before.
	Wake time.Duration
}

// Answer ends a request: the caller calls Reply with Err.
type Answer struct {
	Reply func(error)
	Err   error
}

// Note is a line for the log. Node and Cause may be empty.
type Note struct {
	Warning           bool
	Text, Node, Cause string
}

// Node is one controller's part in the consensus, for one run of its agent.
type Node struct {
	self      string
	run       liveness.Identity
	random    *rand.Rand
	tolerance time.Duration
	roster    ledger.Roster
	// now is the monotonic clock, as last given. started is when the node began, or got its store.
	now, started time.Duration
	// stamp is the Clock of the last header that was sent, and attached its value when the node got its store.
	stamp, attached time.Duration

	identity Identity
	// replica is nil until a store has been opened.
	replica *replica
	disk    disk
	// head is the furthest committed state that this node knows, from its replica or from a feed.
	head  Snapshot
	peers []*peer

	election election
	duties   duties
	requests requests
	fetching fetching
	half     half
	// surveying keeps a leader from acting until it has looked for another
	// lineage, whose nodes may be running the same services.
	surveying bool
	// closed is true while a new history is being written. Until it is durable, the node hears and says nothing.
	closed bool
	// retiring is true once the node has left, and wants neither to lead nor, in a pair, to vote.
	retiring bool

	// view is the start of the next view, and published the last that was handed out.
	view, published View
	out             Output
}

// New returns a node that has no store yet. Give it one with [Node.Attach].
func New(config Config, now time.Duration) *Node {
	n := &Node{
		self: config.Self, run: config.Identity, random: config.Random, tolerance: config.Tolerance,
		now: now, started: now, head: emptySnapshot(), surveying: true, half: half{armed: config.Armed},
	}
	n.disk.run, n.requests.tag.Run = n.random.Uint64(), n.random.Uint64()
	n.view.State = n.head.State
	n.setRoster(config.Roster)
	return n
}

// SetTolerance sets the time from which the timers derive.
func (n *Node) SetTolerance(tolerance time.Duration) { n.tolerance = tolerance }

// Advance does all that is due, and returns what the caller must do.
func (n *Node) Advance(now time.Duration) Output {
	n.setClock(now)
	n.out.Wake = now + n.beat()
	n.drain()
	n.watchDisk()
	if !n.closed {
		n.followRoster()
		n.endSurvey()
		n.considerFounding()
		n.advancePair()
	}
	if n.runsRaft() {
		n.advanceElection()
		n.lead()
	}
	n.advanceRequests()
	n.drain()
	if !n.closed {
		n.advanceFeeds()
		n.greetPeers()
	}
	n.beginWrite()
	n.publish()
	out := n.out
	n.out = Output{}
	return out
}

// setClock takes a reading of the clock. Advance is called every beat, so a
// longer gap is this node's own pause, and no fault of its disk or its leader.
func (n *Node) setClock(now time.Duration) {
	if pause := now - n.now - n.beat(); pause > n.beat()/2 {
		n.disk.began += pause
		n.election.due = max(n.election.due, min(n.election.due+pause, now+n.beat()))
	}
	n.now = max(n.now, now)
}

// reached reports whether a time has come. If it has not, the node asks to be woken then.
func (n *Node) reached(at time.Duration) bool {
	if at > n.now {
		n.out.Wake = min(n.out.Wake, at)
	}
	return at <= n.now
}

// runsRaft reports whether Raft may take in messages and keep time.
func (n *Node) runsRaft() bool { return n.replica != nil && !n.closed && n.half.shot == nil }

func (n *Node) followRoster() {
	if roster := n.head.State.Roster; roster.Revision > n.roster.Revision {
		n.setRoster(roster)
	}
}

func (n *Node) isController(node string) bool {
	_, found := settings.Find(n.roster.Controllers, node)
	return found
}

func (n *Node) isWitness(node string) bool {
	controller, _ := settings.Find(n.roster.Controllers, node)
	return controller.Witness
}

func (n *Node) answer(reply func(error), err error) {
	n.out.Answers = append(n.out.Answers, Answer{reply, err})
}

func (n *Node) note(note Note) { n.out.Notes = append(n.out.Notes, note) }

// Package core is everything that one controller node decides, joined into one state machine without I/O:
// whether it leads, follows or acts alone, the controller for that role, and its part in fencing.
//
// Package runner runs it with a real clock and network, and package simulation with simulated ones.
package core

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/pair"
	"systole/cib"
)

// Input is what a node knows at one moment.
type Input struct {
	// Now is the monotonic clock.
	Now    time.Duration
	Wall   time.Time
	Ledger *ledger.State
	Peers  liveness.View
	// Leader is Raft's leader, or "". Leading is true if that is this node, and it has caught up in Term.
	Leader  string
	Term    uint64
	Leading bool
	// Partner is the other node while this one is half of a pair, which handles the loss of quorum differently.
	Partner string
	// SlowestDevice is the longest that a fence device has taken to answer here.
	SlowestDevice time.Duration
	// Guarded is true while this node's watchdog is armed.
	Guarded bool
}

// ExitReason is why the agent must end.
type ExitReason uint8

// The reasons to exit.
const (
	// Stay: it need not.
	Stay ExitReason = iota
	// Left: it has left the cluster, as it was asked to.
	Left
	// Expelled: it was fenced while it ran, and has stopped all that it held.
	Expelled
	// Restart: it has started in a boot that had ended, and must begin another.
	Restart
)

// Output is what the node must do.
type Output struct {
	controller.Output
	// Ask are questions for power devices, and Off the boots that those report as off.
	Ask []fencer.Question
	Off []ledger.Boot
	// Attempts are fencings that this node must run.
	Attempts []ledger.Attempt
	// FenceSelf is set once, when a node without quorum is to fence itself.
	FenceSelf bool
	// Detained is set when a node without quorum has been asked to leave, but must stay because its watchdog is armed.
	Detained bool
	// Surroundings, if set, are for the store of half of a pair.
	Surroundings *pair.Surroundings
	// Weighing, if set, is to be run, and its command proposed. Report the result with [Node.Weighed].
	Weighing *pair.Weighing
	// StepDown is set while this node leads Raft, and cannot do the work of the elected node.
	StepDown bool
	Exit     ExitReason
}

// Node is one run of a controller node's agent.
type Node struct {
	self     string
	identity liveness.Identity

	// World is as of the last Advance. Its Config is nil until there is one.
	World controller.World
	// Controller is nil while another node leads, or is about to.
	Controller *controller.Controller
	// Inquiry takes the answers to Output.Ask.
	Inquiry *fencer.Inquiry

	// Result is that of the last of Output.Attempts to have ended, which half of a pair may be unable to commit.
	Result *ledger.Conclude

	scales    pair.Scales
	wasPaired bool
	duty      fencer.Duty
	revision  uint64
	// Unreadable says why the current revision is not the one in World, if it is not.
	Unreadable error
	attributes map[string]cib.Pairs
	// lastLeader is when there was last a leader.
	lastLeader time.Duration
	// lastAnswered is the last time at which this node either was not the
	// leader, or had its heartbeats answered by a majority.
	lastAnswered time.Duration
	// leaving is when the node was asked to leave (Unix time), or 0.
	leaving int64
	// wasAdmitted is true once this run has seen its boot admitted, by a live leader.
	wasAdmitted bool
}

// New returns the state of an agent that has just started.
func New(self string, identity liveness.Identity) *Node {
	return &Node{
		self: self, identity: identity, Inquiry: fencer.NewInquiry(),
		duty: fencer.Duty{Incarnation: identity.Incarnation}, attributes: map[string]cib.Pairs{},
	}
}

// Elected returns the controller if this node is the elected one, or else nil.
func (n *Node) Elected() *controller.Controller {
	if n.Controller == nil || n.Controller.Term() == 0 {
		return nil
	}
	return n.Controller
}

// SetAttributes replaces the transient attributes that plans may see of a node.
func (n *Node) SetAttributes(node string, attributes cib.Pairs) {
	n.attributes[node] = attributes
	if len(attributes) == 0 {
		delete(n.attributes, node)
	}
	if n.Controller != nil {
		n.Controller.SetAttributes(node, n.attributesOf(node))
	}
}

// attributesOf returns a node's attributes for planning. It adds this node's own request to
// leave, since the attribute store drops the values of a boot that has ended.
func (n *Node) attributesOf(node string) cib.Pairs {
	attributes := n.attributes[node]
	if node == n.self && n.leaving != 0 && attributes.Get(controller.ShutdownAttribute) == "" {
		return append(slices.Clip(attributes), cib.Pair{Name: controller.ShutdownAttribute, Value: strconv.FormatInt(n.leaving, 10)})
	}
	return attributes
}

// Leave notes that the node has asked to leave.
func (n *Node) Leave(wall time.Time) {
	if n.leaving == 0 {
		n.leaving = wall.Unix()
		n.SetAttributes(n.self, n.attributes[n.self])
	}
}

// Advance does all that is due.
func (n *Node) Advance(in Input) (out Output) {
	n.updateWorld(in)
	standing, askedToLeave := n.standing(), n.leaving != 0
	fenced := standing == ledger.Fenced
	if standing == ledger.Admitted && in.Leader != "" {
		n.wasAdmitted = true
	}
	if fenced {
		n.Leave(in.Wall)
	}
	holdsNothing := n.World.Config == nil || in.Peers.Peer(n.self).Witness
	if holdsNothing && askedToLeave {
		out.Exit = Left
		return out
	}
	if n.World.Config == nil {
		n.advanceHalf(in, &out)
		return out
	}

	n.chooseController(in, fenced, &out)
	if n.Controller != nil {
		closing := out.Close
		out.Output = n.Controller.Advance(n.World)
		out.Close = append(closing, out.Close...)
	}
	if !fenced {
		n.advanceFencing(in, &out)
	}
	n.advanceHalf(in, &out)
	out.StepDown = n.mustStepDown(in, fenced)
	n.decideExit(in, askedToLeave, &out)
	return out
}

// standing returns this boot's standing in the ledger, or "" if the ledger has only an earlier boot.
func (n *Node) standing() ledger.Standing {
	if n.World.Ledger.Supersedes(n.self, n.identity.Boot) {
		return ledger.Fenced
	}
	if member := n.World.Ledger.Members[n.self]; member.Boot == n.identity.Boot {
		return member.Standing
	}
	return ""
}

// advanceFencing does this node's part in fencing, whether or not it is elected.
func (n *Node) advanceFencing(in Input, out *Output) {
	findings := n.Inquiry.Advance(n.World.World, in.Leader)
	out.Ask, out.Off = findings.Ask, findings.Off
	out.Proposals = append(out.Proposals, findings.Proposals...)
	out.Attempts = n.duty.Take(n.World.World)
}

// cutOffTolerances, times the tolerance, is how long a leader may fail to open any session before it steps down.
// That is well before it would fence the nodes that do not answer.
const cutOffTolerances = 3

// mustStepDown reports whether this node leads Raft and cannot do the work: it has been
// fenced, no majority answers its heartbeats, or it can open a session with no other node.
func (n *Node) mustStepDown(in Input, fenced bool) bool {
	if !in.Leading || in.Now < in.Peers.Contact {
		n.lastAnswered = in.Now
	}
	switch tolerance := in.Peers.Timing.Tolerance; {
	case !in.Leading:
		return false
	case fenced:
		return true
	case in.Peers.Isolated && in.Now-n.lastAnswered >= tolerance/3:
		return true
	default:
		return n.Controller != nil && n.Controller.CutOff(cutOffTolerances*tolerance)
	}
}

// decideExit says whether the agent must end, and why.
func (n *Node) decideExit(in Input, askedToLeave bool, out *Output) {
	c := n.Controller
	switch standing := n.standing(); {
	case standing == ledger.Fenced:
		// A fenced node exits even if a stop has failed, since it has no way to recover from that.
		out.MayLeave = out.MayLeave || c != nil && c.Settled()
		if out.MayLeave && n.wasAdmitted {
			out.Exit = Expelled
		} else if out.MayLeave {
			out.Exit = Restart
		}
	case standing == ledger.Departed && !askedToLeave:
		out.Exit = Restart
	case standing == ledger.Departed:
		// An elected node first waits until its orders have ended, and the ledger has all that it knows.
		if n.Elected() == nil || c.Idle() && c.Copied() {
			out.Exit = Left
		}
	case out.MayLeave && in.Guarded && c.RunsServices():
		// The others do not learn that a node without quorum has left, and will rely on its watchdog.
		// So a node that still runs services stays until it has quorum again or is reset.
		out.MayLeave, out.Detained = false, true
	case out.MayLeave:
		out.Exit = Left
	}
}

func (n *Node) updateWorld(in Input) {
	w := &n.World
	w.Self, w.Now, w.Wall, w.Ledger, w.Peers = n.self, in.Now, in.Wall, in.Ledger, in.Peers
	if in.Leader != "" {
		n.lastLeader = in.Now
	}
	revision := in.Ledger.Config()
	if revision.Number == n.revision {
		n.followDateRules()
		return
	}
	n.revision = revision.Number
	root, err := cib.Parse(revision.Config)
	var config *cib.Config
	if err == nil {
		config, err = cib.ReadConfig(root)
	}
	n.Unreadable = nil
	if err != nil {
		n.Unreadable = fmt.Errorf("revision %d of the configuration cannot be read: %w", revision.Number, err)
		return
	}
	w.Config, w.Options = config, config.Options(in.Wall)
	w.Policy = fencer.NewPolicy(config, w.Options, in.Wall)
}

// followDateRules reads the cluster options again when a rule with a date may have changed them.
func (n *Node) followDateRules() {
	w := &n.World
	if !w.Options.OutdatedAt(w.Wall) {
		return
	}
	before := w.Options.Pairs
	w.Options = w.Config.Options(w.Wall)
	if !slices.Equal(before, w.Options.Pairs) {
		w.Policy = fencer.NewPolicy(w.Config, w.Options, w.Wall)
	}
}

// Timing returns the timers that the configuration sets.
func (n *Node) Timing() liveness.Timing {
	if n.World.Config == nil {
		return liveness.DefaultTiming
	}
	return liveness.Timing{Tolerance: n.World.Options.Tolerance, Deadtime: n.World.Options.DeadTime}
}

// chooseController keeps the controller that suits the node: one for the term
// that it leads, one for acting alone, or none.
func (n *Node) chooseController(in Input, fenced bool, out *Output) {
	alone := n.mustActAlone(in, fenced)
	wanted, term := alone || in.Leading, in.Term
	if alone {
		term = 0
	}
	if n.Controller != nil && (!wanted || n.Controller.Term() != term) {
		out.Close, n.Controller = n.Controller.Sessions(), nil
	}
	if n.Controller == nil && wanted {
		n.Controller = n.NewController(term)
		lostQuorum := alone && n.wasAdmitted && n.leaving == 0
		out.FenceSelf = lostQuorum && n.World.Options.NoQuorum == cib.QuorumFence
	}
}

func (n *Node) mustActAlone(in Input, fenced bool) bool {
	leaderless := in.Leader == "" && in.Now-n.lastLeader >= in.Peers.Timing.Tolerance
	switch {
	case in.Peers.Peer(n.self).Witness:
		return false
	case fenced:
		return true
	case n.leaving != 0:
		return leaderless // it cannot wait for a leader to come
	}
	// A node that still hears a majority need not act alone: no other
	// partition can have quorum, so stopping would gain nothing.
	return leaderless && in.Peers.Isolated && in.Partner == ""
}

// NewController returns a controller that knows the nodes' attributes.
func (n *Node) NewController(term uint64) *controller.Controller {
	c := controller.New(term, n.World)
	nodes := []string{n.self}
	for node := range n.attributes {
		nodes = append(nodes, node)
	}
	slices.Sort(nodes)
	for _, node := range nodes {
		c.SetAttributes(node, n.attributesOf(node))
	}
	return c
}

// Package core is everything that one controller node decides, joined into one
// state machine without I/O: whether it leads, follows or acts alone, the
// controller for that part, and its share of fencing.
//
// The runner runs it against the real world, and the simulation against a
// seeded one.
package core

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"systole/agent/boot"
	"systole/agent/core/controller"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
)

// Input is what a node perceives at one moment.
type Input struct {
	// Now is the monotonic clock.
	Now    time.Duration
	Wall   time.Time
	Ledger *ledger.State
	Peers  liveness.View
	// Leader is Raft's, or "". Leading is true if this node is, and has caught up in Term.
	Leader  string
	Term    uint64
	Leading bool
	// Paired is true while this node is half of a pair, which has its own way
	// through the loss of quorum.
	Paired bool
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
	// Ask are questions for power devices, and Off the boots that they say have ended.
	Ask []fencer.Question
	Off []ledger.Boot
	// Attempts are fencings that this node must run.
	Attempts []ledger.Attempt
	// FenceSelf is set once, when a node without quorum is to fence itself.
	FenceSelf bool
	// Detained is set when a node without quorum would leave, but for its watchdog.
	Detained bool
	// StepDown is set while this node leads Raft though it has been fenced.
	StepDown bool
	Exit     ExitReason
}

// Node is one run of a controller node's agent.
type Node struct {
	self     string
	identity boot.Identity

	// World is as of the last Advance. Its Config is nil until there is one.
	World controller.World
	// Controller is nil while another node leads, or is about to.
	Controller *controller.Controller
	// Inquiry takes the answers to Output.Ask.
	Inquiry *fencer.Inquiry

	duty     fencer.Duty
	revision uint64
	// Unreadable says why the current revision is not the one in World, if it is not.
	Unreadable error
	attributes map[string]cib.Pairs
	// led is when there was last a leader.
	led time.Duration
	// leaving is when the node was asked to leave (Unix time), or 0.
	leaving int64
	// served is true once this run has seen its boot admitted, by a live leader.
	served bool
}

// New returns the state of an agent that has just started.
func New(self string, identity boot.Identity) *Node {
	return &Node{
		self: self, identity: identity, Inquiry: fencer.NewInquiry(),
		duty: fencer.Duty{Incarnation: identity.Incarnation}, attributes: map[string]cib.Pairs{},
	}
}

// SetAttributes replaces the transient attributes that plans may see of a node.
func (n *Node) SetAttributes(node string, attributes cib.Pairs) {
	if n.attributes[node] = attributes; len(attributes) == 0 {
		delete(n.attributes, node)
	}
	if n.Controller != nil {
		n.Controller.SetAttributes(node, n.attributesOf(node))
	}
}

// attributesOf does not count on the attribute store for this node's wish to
// leave, since that drops the values of a boot that has ended.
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
	n.perceive(in)
	member := in.Ledger.Members[n.self]
	mine := member.Boot == n.identity.Boot
	n.served = n.served || mine && member.Standing == ledger.Admitted && in.Leader != ""
	fenced, asked := mine && member.Standing == ledger.Fenced, n.leaving != 0
	if fenced {
		n.Leave(in.Wall)
	}
	if n.World.Config == nil || in.Peers.Peer(n.self).Witness && asked {
		if asked {
			out.Exit = Left
		}
		return out
	}

	n.choosePart(in, fenced, &out)
	if n.Controller != nil {
		closing := out.Close
		out.Output = n.Controller.Advance(n.World)
		out.Close = append(closing, out.Close...)
	}
	if !fenced {
		findings := n.Inquiry.Advance(n.World.World, in.Leader)
		out.Ask, out.Off = findings.Ask, findings.Off
		out.Proposals = append(out.Proposals, findings.Proposals...)
		out.Attempts = n.duty.Take(n.World.World)
	}

	departed := mine && member.Standing == ledger.Departed
	// The others know nothing of a node that leaves alone, and will count on its
	// watchdog. So one with services still running stays, for quorum or for the reset.
	if out.MayLeave && in.Guarded && !fenced && n.Controller.RunsServices() {
		out.MayLeave, out.Detained = false, true
	}
	// A fenced node ends even if a stop has failed: it has no way to mend that.
	out.MayLeave = out.MayLeave || fenced && n.Controller != nil && n.Controller.Settled()
	out.StepDown = fenced && in.Leading
	switch {
	case fenced && out.MayLeave && n.served:
		out.Exit = Expelled
	case fenced && out.MayLeave, departed && !asked:
		out.Exit = Restart
	case out.MayLeave, departed && (n.Controller == nil || n.Controller.Term() == 0 || n.Controller.Idle() && n.Controller.Copied()):
		out.Exit = Left
	}
	return out
}

func (n *Node) perceive(in Input) {
	w := &n.World
	w.Self, w.Now, w.Wall, w.Ledger, w.Peers = n.self, in.Now, in.Wall, in.Ledger, in.Peers
	if in.Leader != "" {
		n.led = in.Now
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
	if n.Unreadable = nil; err != nil {
		n.Unreadable = fmt.Errorf("revision %d of the configuration cannot be read: %w", revision.Number, err)
		return
	}
	w.Config, w.Options = config, config.Options(in.Wall)
	w.Policy = fencer.NewPolicy(config, w.Options, in.Wall)
}

// followDateRules reads the cluster options again when their date rules may have changed them.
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

// choosePart keeps the controller that suits the node's part: one for the term
// that it leads, one for acting alone, or none.
func (n *Node) choosePart(in Input, fenced bool, out *Output) {
	// If a majority is still heard, nobody else has a quorum either, and nothing is
	// gained by stopping. A node that is leaving cannot wait for that to mend.
	leaderless := in.Leader == "" && in.Now-n.led >= in.Peers.Timing.Tolerance
	alone := fenced || leaderless && (n.leaving != 0 || in.Peers.Isolated && !in.Paired)
	if alone && in.Peers.Peer(n.self).Witness {
		alone = false
	}
	term := in.Term
	if alone {
		term = 0
	}
	if n.Controller != nil && (n.Controller.Term() != term || !alone && !in.Leading) {
		out.Close, n.Controller = n.Controller.Sessions(), nil
	}
	if n.Controller == nil && (alone || in.Leading) {
		n.Controller = n.NewController(term)
		out.FenceSelf = alone && n.served && n.leaving == 0 && n.World.Options.NoQuorum == cib.QuorumFence
	}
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

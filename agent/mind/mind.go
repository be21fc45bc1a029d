// Package mind is everything that one controller node decides, joined into one
// state machine without I/O: whether it leads, follows or acts alone, the
// controller for that part, and its share of fencing.
//
// The conductor runs it against the real world, and the simulation against a
// seeded one.
package mind

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"systole/agent/boot"
	"systole/agent/controller"
	"systole/agent/fencer"
	"systole/agent/ledger"
	"systole/agent/liveness"
	"systole/cib"
)

// Senses is what a node perceives at one moment.
type Senses struct {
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

// Fate is why the agent must end.
type Fate uint8

// The fates.
const (
	// Stay: it need not.
	Stay Fate = iota
	// Left: it has left the cluster, as it was asked to.
	Left
	// Expelled: it was fenced while it ran, and has stopped all that it held.
	Expelled
	// Reborn: it has started in a boot that had ended, and must begin another.
	Reborn
)

// Will is what the node must do.
type Will struct {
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
	Fate     Fate
}

// Mind is one run of a controller node's agent.
type Mind struct {
	self     string
	identity boot.Identity

	// World is as of the last Advance. Its Config is nil until there is one.
	World controller.World
	// Controller is nil while another node leads, or is about to.
	Controller *controller.Controller
	// Inquiry takes the answers to Will.Ask.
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

// New returns the mind of an agent that has just started.
func New(self string, identity boot.Identity) *Mind {
	return &Mind{
		self: self, identity: identity, Inquiry: fencer.NewInquiry(),
		duty: fencer.Duty{Incarnation: identity.Incarnation}, attributes: map[string]cib.Pairs{},
	}
}

// SetAttributes replaces the transient attributes that plans may see of a node.
func (m *Mind) SetAttributes(node string, attributes cib.Pairs) {
	if m.attributes[node] = attributes; len(attributes) == 0 {
		delete(m.attributes, node)
	}
	if m.Controller != nil {
		m.Controller.SetAttributes(node, m.attributesOf(node))
	}
}

// attributesOf does not count on the attribute store for this node's wish to
// leave, since that drops the values of a boot that has ended.
func (m *Mind) attributesOf(node string) cib.Pairs {
	attributes := m.attributes[node]
	if node == m.self && m.leaving != 0 && attributes.Get(controller.ShutdownAttribute) == "" {
		return append(slices.Clip(attributes), cib.Pair{Name: controller.ShutdownAttribute, Value: strconv.FormatInt(m.leaving, 10)})
	}
	return attributes
}

// Leave notes that the node has asked to leave.
func (m *Mind) Leave(wall time.Time) {
	if m.leaving == 0 {
		m.leaving = wall.Unix()
		m.SetAttributes(m.self, m.attributes[m.self])
	}
}

// Advance does all that is due.
func (m *Mind) Advance(s Senses) (will Will) {
	m.perceive(s)
	member := s.Ledger.Members[m.self]
	mine := member.Boot == m.identity.Boot
	m.served = m.served || mine && member.Standing == ledger.Admitted && s.Leader != ""
	fenced, asked := mine && member.Standing == ledger.Fenced, m.leaving != 0
	if fenced {
		m.Leave(s.Wall)
	}
	if m.World.Config == nil || s.Peers.Peer(m.self).Witness && asked {
		if asked {
			will.Fate = Left
		}
		return will
	}

	m.choosePart(s, fenced, &will)
	if m.Controller != nil {
		hangUps := will.HangUp
		will.Output = m.Controller.Advance(m.World)
		will.HangUp = append(hangUps, will.HangUp...)
	}
	if !fenced {
		findings := m.Inquiry.Advance(m.World.World, s.Leader)
		will.Ask, will.Off = findings.Ask, findings.Off
		will.Proposals = append(will.Proposals, findings.Proposals...)
		will.Attempts = m.duty.Take(m.World.World)
	}

	departed := mine && member.Standing == ledger.Departed
	// The others know nothing of a node that leaves alone, and will count on its
	// watchdog. So one with services still running stays, for quorum or for the reset.
	if will.MayLeave && s.Guarded && !fenced && m.Controller.RunsServices() {
		will.MayLeave, will.Detained = false, true
	}
	// A fenced node ends even if a stop has failed: it has no way to mend that.
	will.MayLeave = will.MayLeave || fenced && m.Controller != nil && m.Controller.Settled()
	will.StepDown = fenced && s.Leading
	switch {
	case fenced && will.MayLeave && m.served:
		will.Fate = Expelled
	case fenced && will.MayLeave, departed && !asked:
		will.Fate = Reborn
	case will.MayLeave, departed && (m.Controller == nil || m.Controller.Term() == 0 || m.Controller.Idle() && m.Controller.Copied()):
		will.Fate = Left
	}
	return will
}

func (m *Mind) perceive(s Senses) {
	w := &m.World
	w.Self, w.Now, w.Wall, w.Ledger, w.Peers = m.self, s.Now, s.Wall, s.Ledger, s.Peers
	if s.Leader != "" {
		m.led = s.Now
	}
	revision := s.Ledger.Config()
	if revision.Number == m.revision {
		return
	}
	m.revision = revision.Number
	root, err := cib.Parse(revision.Config)
	var config *cib.Config
	if err == nil {
		config, err = cib.ReadConfig(root)
	}
	if m.Unreadable = nil; err != nil {
		m.Unreadable = fmt.Errorf("revision %d of the configuration cannot be read: %w", revision.Number, err)
		return
	}
	w.Config, w.Options = config, config.Options(s.Wall)
	w.Policy = fencer.NewPolicy(config, w.Options, s.Wall)
}

// Timing returns the timers that the configuration sets.
func (m *Mind) Timing() liveness.Timing {
	if m.World.Config == nil {
		return liveness.DefaultTiming
	}
	return liveness.Timing{Tolerance: m.World.Options.Tolerance, Deadtime: m.World.Options.DeadTime}
}

// choosePart keeps the controller that suits the node's part: one for the term
// that it leads, one for acting alone, or none.
func (m *Mind) choosePart(s Senses, fenced bool, will *Will) {
	// If a majority is still heard, nobody else has a quorum either, and nothing is
	// gained by stopping. A node that is leaving cannot wait for that to mend.
	leaderless := s.Leader == "" && s.Now-m.led >= s.Peers.Timing.Tolerance
	alone := fenced || leaderless && (m.leaving != 0 || s.Peers.Isolated && !s.Paired)
	if alone && s.Peers.Peer(m.self).Witness {
		alone = false
	}
	term := s.Term
	if alone {
		term = 0
	}
	if m.Controller != nil && (m.Controller.Term() != term || !alone && !s.Leading) {
		will.HangUp, m.Controller = m.Controller.Sessions(), nil
	}
	if m.Controller == nil && (alone || s.Leading) {
		m.Controller = m.NewController(term)
		will.FenceSelf = alone && m.served && m.leaving == 0 && m.World.Options.NoQuorum == cib.QuorumFence
	}
}

// NewController returns a controller that knows the nodes' attributes.
func (m *Mind) NewController(term uint64) *controller.Controller {
	c := controller.New(term, m.World)
	nodes := []string{m.self}
	for node := range m.attributes {
		nodes = append(nodes, node)
	}
	slices.Sort(nodes)
	for _, node := range nodes {
		c.SetAttributes(node, m.attributesOf(node))
	}
	return c
}

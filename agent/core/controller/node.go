package controller

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
)

// presence is where a node stands, as plans must see it.
type presence uint8

const (
	// awaited: it may hold resources, and has neither answered nor run out of time.
	awaited presence = iota
	// online: it is admitted, and has answered in this term.
	online
	// lost: it may hold resources, and must be fenced.
	lost
	// unseen: it never joined, and its time is up. startup-fencing decides.
	unseen
	// down: it holds nothing.
	down
)

// node is what the controller knows of a controller, a remote or a guest.
type node struct {
	name   string
	remote bool
	// host is the controller on which a remote's connection is running.
	host *node
	// doubted is true once a remote has been online in this term, or could not be connected to.
	doubted bool
	// gone is true from the proven end of a guest until it answers again.
	gone bool

	member   ledger.Member
	presence presence
	// cause says why the node is lost. Only its next welcome clears it.
	cause string

	link
	// answered is true once it has sent its history in this term. Until then the
	// records are the ledger's copy, which proves nothing.
	answered bool
	arrival  ledger.Arrival
	version  string
	// flushing is true while what its reported actions wrote may not have spread.
	flushing bool

	// owed has the notifications that each resource waits for, and mourned the
	// latest demotion that each has been told of in full.
	owed    map[string][]cib.Action
	mourned map[string]notice

	records    map[string]cib.Record
	uncopied   map[string]bool
	attributes cib.Pairs
	flights    []*flight
	// state caches the node's part of the status.
	state *cib.NodeState
}

func (c *Controller) node(name string) *node {
	n := c.byName[name]
	if n == nil {
		member := c.world.Ledger.Members[name]
		n = &node{name: name, remote: member.Remote, member: member, records: map[string]cib.Record{}, uncopied: map[string]bool{}}
		n.sought, n.owed, n.mourned = c.world.Now, map[string][]cib.Action{}, map[string]notice{}
		if member.Remote || !member.MayHold() {
			n.presence = down
		}
		c.nodes, c.byName[name] = append(c.nodes, n), n
		copied := c.world.Ledger.Records[name]
		for _, id := range slices.Sorted(maps.Keys(copied)) {
			c.setRecord(n, copied[id])
		}
	}
	return n
}

// meetMembers makes sure that every node that the ledger knows is known here.
func (c *Controller) meetMembers() {
	var unknown []string
	for name := range c.world.Ledger.Members {
		if c.byName[name] == nil {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)
	for _, name := range unknown {
		c.node(name)
	}
}

// isGuest reports whether a remote node lives inside one of the cluster's resources.
func (c *Controller) isGuest(n *node) bool {
	connection := c.world.Config.Resource(n.name)
	return n.remote && (connection == nil || !connection.Agent.IsConnection())
}

// patience is how long a node that seems alive may take to answer a hail.
func (c *Controller) patience(n *node) time.Duration {
	return max(10*c.world.Peers.Timing.Tolerance, 30*time.Second) + n.member.Grace
}

// SetAttributes replaces the transient attributes that plans may see of a node.
func (c *Controller) SetAttributes(name string, attributes cib.Pairs) {
	if n := c.node(name); !slices.Equal(n.attributes, attributes) {
		n.attributes, n.state = attributes, nil
		c.dirty = c.dirty || n.presence == online
	}
}

func (c *Controller) reviewNodes() {
	for _, peer := range c.world.Peers.Peers {
		if !peer.Witness {
			c.node(peer.Name)
		}
	}
	news := c.reviewed != c.world.Ledger
	c.reviewed = c.world.Ledger
	for _, n := range c.nodes {
		if news {
			c.setMember(n, c.world.Ledger.Members[n.name])
		}
		c.judge(n)
	}
}

func (c *Controller) setMember(n *node, member ledger.Member) {
	before := n.member
	n.member = member
	if member.Standing == before.Standing && slices.Equal(member.Unfenced, before.Unfenced) {
		return
	}
	n.state = nil
	c.touch()
	c.dirty = c.dirty || member.Standing == ledger.Fenced && !c.fencing(n.name)
	if !member.MayHold() && (n.remote || member.Standing == ledger.Departed) {
		c.forgetNode(n)
	}
}

func (c *Controller) judge(n *node) {
	if n.remote {
		c.setPresence(n, c.judgeRemote(n))
	} else {
		c.setPresence(n, c.judgeController(n))
	}
}

func (c *Controller) setPresence(n *node, p presence) {
	if p == n.presence {
		return
	}
	c.notePresence(n, p)
	clear(c.checked)
	// A node that is down after its fencing is what the current plan counted on.
	expected := p == down && n.member.Standing == ledger.Fenced && c.current != nil && c.current.fenced[n.name]
	n.presence, n.state, n.doubted = p, nil, n.doubted || p == online
	c.touch()
	c.dirty = c.dirty || !expected
}

// current reports whether the node has answered, as the boot that is admitted.
func (n *node) current() bool {
	return n.answered && n.member.Standing == ledger.Admitted && n.arrival.Boot == n.member.Boot
}

func (c *Controller) judgeRemote(n *node) presence {
	switch {
	case c.solo() && n.attached || n.current():
		return online
	case n.member.Standing == ledger.Condemned:
		return lost
	case n.member.MayHold():
		return awaited
	}
	return down
}

func (c *Controller) judgeController(n *node) presence {
	peer := c.world.Peers.Peer(n.name)
	if c.solo() && n.name == c.world.Self {
		if n.answered {
			return online
		}
		return awaited
	}
	if n.cause == "" && (n.member.MayHold() || n.member.Standing == "") {
		n.cause = c.causeOfLoss(n, peer)
	}
	switch {
	case n.attached && !n.member.MayHold() && n.holdsAnything():
		return awaited // a later boot, which has found resources running and is about to be admitted
	case n.member.Standing == ledger.Fenced && n.holdsAnything():
		return lost // until a plan has told its peers what stopped
	case n.member.Standing == ledger.Fenced, n.member.Standing == ledger.Departed, !c.configured(n):
		return down
	case n.cause != "" && (n.member.Standing == "" || !peer.Seen && !c.world.Options.StartupFencing):
		return unseen
	case n.cause != "" || n.member.Standing == ledger.Condemned:
		return lost
	case n.current():
		return online
	}
	return awaited
}

func (c *Controller) configured(n *node) bool {
	return slices.ContainsFunc(c.world.Peers.Peers, func(p liveness.Peer) bool { return p.Name == n.name && !p.Witness })
}

func (c *Controller) causeOfLoss(n *node, peer liveness.Peer) string {
	switch {
	case c.solo():
		return "this node has no quorum"
	case peer.Off:
		return fmt.Sprintf("silent for %s, and its power device says that it is off", peer.Silence.Round(10*time.Millisecond))
	case peer.Verdict == liveness.Lost && !peer.Seen:
		return "not seen since the cluster started"
	case peer.Verdict == liveness.Lost:
		return fmt.Sprintf("silent for %s", peer.Silence.Round(10*time.Millisecond))
	case peer.Reachable() && !n.attached && c.world.Now-n.sought > c.patience(n):
		return fmt.Sprintf("it sends heartbeats, but has taken no orders for %s (%s)", c.patience(n), n.failure)
	}
	return ""
}

// forgetNode drops what was known of a node that now holds nothing.
func (c *Controller) forgetNode(n *node) {
	for _, id := range slices.Sorted(maps.Keys(n.records)) {
		history := cib.History{ID: id, Agent: n.records[id].History.Agent}
		if n.member.Standing == ledger.Departed {
			history.ShutdownLock = n.records[id].History.ShutdownLock
		}
		c.setRecord(n, cib.Record{History: history})
	}
	for len(n.flights) > 0 {
		c.land(n.flights[0], false)
	}
	c.hangUp(n)
	clear(n.owed)
	clear(c.checked)
	n.answered, n.cause = false, ""
}

func (c *Controller) proposeAdmissions() {
	var arrivals []ledger.Arrival
	peers := c.world.Peers
	for _, n := range c.nodes {
		// Half of a pair must be able to go on alone before it holds anything, so it votes first.
		early := len(peers.Peers) == 2 && !n.remote && !n.member.MayHold() && !slices.Contains(peers.Voters, n.name)
		if n.attached && !early && !c.world.Ledger.Admits(n.arrival) && !c.world.Ledger.Bars(n.name, n.arrival.Boot) {
			arrivals = append(arrivals, n.arrival)
		}
	}
	if len(arrivals) > 0 {
		c.addProposal("admit", ledger.Command{Admit: &ledger.Admit{Arrivals: arrivals}})
	}
}

func (c *Controller) proposeDepartures() {
	if c.current == nil {
		return
	}
	var departure ledger.Depart
	for _, n := range c.nodes {
		if n.member.MayHold() && (c.current.departing[n.name] || n.gone || c.disconnected(n)) {
			departure.Boots = append(departure.Boots, ledger.Boot{Node: n.name, Boot: n.member.Boot})
			departure.Left = append(departure.Left, c.leftRunning(n)...)
		}
	}
	if len(departure.Boots) > 0 {
		c.addProposal("depart", ledger.Command{Depart: &departure})
	}
}

// disconnected reports whether a remote has left: nothing connects to it or is
// about to, and it is known to hold nothing. For a guest, the history of its
// container has the last word.
func (c *Controller) disconnected(n *node) bool {
	if !n.remote || n.attached || n.host != nil || c.dirty || c.current.concerns[n.name] > 0 || c.unverifiedController() != nil {
		return false
	}
	return c.isGuest(n) || !c.world.Options.Fencing || n.answered && !n.holdsAnything()
}

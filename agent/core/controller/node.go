package controller

import (
	"maps"
	"slices"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
)

// presence is a node's state as it is shown to the scheduler.
type presence uint8

const (
	// awaited: the node may hold resources, and has neither answered nor run out of time.
	awaited presence = iota
	// online: the node is admitted, and has answered in this term.
	online
	// lost: the node may hold resources, and must be fenced.
	lost
	// unseen: the node never joined, and its time is up. startup-fencing decides.
	unseen
	// down: the node holds nothing.
	down
)

// node is what the controller knows of a controller, a remote or a guest.
type node struct {
	name   string
	remote bool
	// host is the controller on which a remote's connection is running.
	host *node
	// connectionTried is true once a remote has been online in this term, or a connection to it has failed.
	connectionTried bool
	// gone is true from the proven end of a guest until it answers again.
	gone bool

	member   ledger.Member
	presence presence
	// lossCause says why the node is lost. It is cleared only when the node answers a new session, or its boot ends.
	lossCause string

	sessionState
	// answered is true once the node has sent its history in this term. Until then the
	// records are the ledger's copy, which proves nothing.
	answered bool
	arrival  ledger.Arrival
	version  string
	// flushing is true while the attributes that the node's reported
	// actions wrote may not have reached the other controllers.
	flushing bool

	// owed has the "post" notifications that each resource has yet to receive.
	owed map[string][]cib.Action
	// toldOfDemotion has, for each resource, the latest demotion for which it
	// has received both the "pre" and the "post" notification.
	toldOfDemotion map[string]notice

	records map[string]cib.Record
	// uncopied are the resources whose records may differ from the ledger's copy.
	uncopied   map[string]bool
	attributes cib.Pairs
	flights    []*flight
	// state caches the node's part of the status.
	state *cib.NodeState
}

// node returns the node of that name. One that is new starts from the ledger's copy of its records.
func (c *Controller) node(name string) *node {
	if n := c.byName[name]; n != nil {
		return n
	}
	member := c.world.Ledger.Members[name]
	n := &node{
		name: name, remote: member.Remote, member: member, sessionState: sessionState{soughtSince: c.world.Now},
		records: map[string]cib.Record{}, uncopied: map[string]bool{},
		owed: map[string][]cib.Action{}, toldOfDemotion: map[string]notice{},
	}
	if member.Remote || !member.MayHold() {
		n.presence = down
	}
	c.nodes, c.byName[name] = append(c.nodes, n), n
	copied := c.world.Ledger.Records[name]
	for _, id := range slices.Sorted(maps.Keys(copied)) {
		c.setRecord(n, copied[id])
	}
	return n
}

// meetMembers adds a node for each of the ledger's members that has none yet.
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

// away reports whether the node has no session, and is not expected to answer one.
func (n *node) away() bool {
	unconnected := n.remote && n.host == nil
	return !n.attached && (n.presence == down || n.presence == lost || unconnected)
}

// SetAttributes replaces the transient attributes that plans may see of a node.
func (c *Controller) SetAttributes(name string, attributes cib.Pairs) {
	c.takeNews(func() {
		n := c.node(name)
		if slices.Equal(n.attributes, attributes) {
			return
		}
		n.attributes, n.state = attributes, nil
		if n.presence == online {
			c.invalidatePlan()
		}
	})
}

func (c *Controller) reviewNodes() {
	for _, peer := range c.world.Peers.Peers {
		if !peer.Witness {
			c.node(peer.Name)
		}
	}
	ledgerChanged := c.reviewed != c.world.Ledger
	c.reviewed = c.world.Ledger
	for _, n := range c.nodes {
		if ledgerChanged {
			c.setMember(n, c.world.Ledger.Members[n.name])
		}
		c.reviewPresence(n)
	}
}

func (c *Controller) setMember(n *node, member ledger.Member) {
	before := n.member
	n.member = member
	if member.Standing == before.Standing && slices.Equal(member.Unfenced, before.Unfenced) {
		return
	}
	n.state = nil
	c.noteHistoryChanged()
	if member.Standing == ledger.Fenced && !c.awaitsFencingOf(n.name) {
		c.invalidatePlan()
	}
	if !member.MayHold() && (n.remote || member.Standing == ledger.Departed) {
		c.forgetNode(n)
	}
}

func (c *Controller) reviewPresence(n *node) {
	now := c.policy.judge(n)
	if now == n.presence {
		return
	}
	c.policy.presenceChanging(n, now)
	clear(c.checked)
	n.presence, n.state = now, nil
	if now == online {
		n.connectionTried = true
	}
	c.noteHistoryChanged()
	if now != down || !c.fencedAsPlanned(n) {
		c.invalidatePlan()
	}
}

func (c *Controller) fencedAsPlanned(n *node) bool {
	return n.member.Standing == ledger.Fenced && c.current != nil && c.current.fenced[n.name]
}

// answeredAsAdmitted reports whether the node has answered, as the boot that is admitted.
func (n *node) answeredAsAdmitted() bool {
	return n.answered && n.member.Standing == ledger.Admitted && n.arrival.Boot == n.member.Boot
}

func (n *node) remotePresence() presence {
	switch {
	case n.answeredAsAdmitted():
		return online
	case n.member.Standing == ledger.Condemned:
		return lost
	case n.member.MayHold():
		return awaited
	}
	return down
}

// controllerPresence says where a controller stands. causeOfLoss returns "" for one that is not lost.
func (c *Controller) controllerPresence(n *node, causeOfLoss func(*node, liveness.Peer) string) presence {
	peer, standing := c.world.Peers.Peer(n.name), n.member.Standing
	neverAdmitted := standing == ""
	if n.lossCause == "" && (n.member.MayHold() || neverAdmitted) {
		n.lossCause = causeOfLoss(n, peer)
	}
	switch {
	case n.attached && !n.member.MayHold() && n.holdsAnything():
		return awaited // a later boot, which has found resources running and is about to be admitted
	case standing == ledger.Fenced && n.holdsAnything():
		return lost // until a plan has told its peers what stopped
	case standing == ledger.Fenced, standing == ledger.Departed, !c.runsResources(n):
		return down
	case n.lossCause != "" && (neverAdmitted || !peer.Seen && !c.world.Options.StartupFencing):
		return unseen
	case n.lossCause != "" || standing == ledger.Condemned:
		return lost
	case n.answeredAsAdmitted():
		return online
	}
	return awaited
}

// runsResources reports whether the node is one of the cluster's controllers, and no witness.
func (c *Controller) runsResources(n *node) bool {
	return slices.ContainsFunc(c.world.Peers.Peers, func(p liveness.Peer) bool { return p.Name == n.name && !p.Witness })
}

// forgetNode drops what was known of a node that now holds nothing.
func (c *Controller) forgetNode(n *node) {
	for _, id := range slices.Sorted(maps.Keys(n.records)) {
		emptied := n.emptyRecord(id)
		if n.member.Standing == ledger.Departed {
			emptied.History.ShutdownLock = n.records[id].History.ShutdownLock
		}
		c.setRecord(n, emptied)
	}
	for len(n.flights) > 0 {
		c.endFlight(n.flights[0], false)
	}
	c.closeSession(n)
	clear(n.owed)
	clear(c.checked)
	n.answered, n.lossCause = false, ""
}

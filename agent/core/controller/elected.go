package controller

import (
	"fmt"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/internal/api"
)

// elected is the policy of the node that leads a majority. It drives every node,
// and commits admissions, departures and fencings to the ledger.
type elected struct{ *Controller }

func newElected(c *Controller) elected {
	c.noteOwnFences()
	c.note(api.Event{Kind: api.EventElection, Node: c.world.Self, Text: c.world.Self + " is elected"})
	return elected{c}
}

// A leader that was paused or cut off may have been replaced, so it acts only while a majority answers its heartbeats.
func (e elected) mayAct() bool { return e.world.Now < e.world.Peers.Contact }

func (e elected) judge(n *node) presence {
	if n.remote {
		return n.remotePresence()
	}
	return e.controllerPresence(n, e.causeOfLoss)
}

func (e elected) causeOfLoss(n *node, peer liveness.Peer) string {
	silence := peer.Silence.Round(10 * time.Millisecond)
	switch {
	case peer.Off:
		return fmt.Sprintf("silent for %s, and its power device says that it is off", silence)
	case e.displaces(n, peer.Last.Boot, peer.Last.Machine):
		return "another machine has taken its name, and the first is not known to be off"
	case peer.Deaf:
		return fmt.Sprintf("it sends heartbeats, but has received none for %s", silence)
	case peer.Verdict == liveness.Lost && !peer.Seen:
		return "not seen since the cluster started"
	case peer.Verdict == liveness.Lost:
		return fmt.Sprintf("silent for %s", silence)
	case peer.Reachable() && e.ignoresSessions(n):
		return fmt.Sprintf("it sends heartbeats, but has taken no orders for %s (%s)", e.patience(n), n.failure)
	}
	return ""
}

// displaces reports whether a boot must be kept out until the node's last boot has been fenced.
func (e elected) displaces(n *node, boot, machine uint64) bool {
	if boot == n.member.Boot || !e.world.Options.Fencing {
		return false
	}
	return e.world.Ledger.Displaces(ledger.Arrival{Node: n.name, Boot: boot, Machine: machine})
}

func (e elected) route(n *node) (via string, reachable bool) {
	if n.remote {
		return n.hostRoute()
	}
	switch peer := e.world.Peers.Peer(n.name); {
	case peer.Witness, e.displaces(n, peer.Last.Boot, peer.Last.Machine):
		return "", false
	case peer.Verdict == liveness.Heard && e.world.Ledger.Bars(n.name, peer.Last.Boot):
		return "", false
	case peer.Verdict == liveness.Heard && !n.member.MayHold() && e.world.Ledger.Supersedes(n.name, peer.Last.Boot):
		// That boot is stopping what it holds. Each session would be refused, and would break the one that it has with itself.
		return "", false
	default:
		return "", peer.Reachable() || peer.Verdict == liveness.Silent && n.open()
	}
}

func (e elected) refusal(n *node, arrival ledger.Arrival) string {
	// No attempt to fence an admitted node can be open, so the search is skipped for those.
	if n.member.Standing != ledger.Admitted && e.world.Ledger.Bars(n.name, arrival.Boot) {
		return "its boot has been fenced"
	}
	if e.world.Ledger.Supersedes(n.name, arrival.Boot) {
		return "a later boot has been admitted in its name"
	}
	if e.displaces(n, arrival.Boot, arrival.Machine) {
		return "another machine has answered in its name"
	}
	return ""
}

func (e elected) hold(s *step) hold {
	if s.Kind == cib.ActionDepart && !e.locksCopied(s.node) {
		return hold{ruleShutdownLocks, s.Node}
	}
	return hold{}
}

func (e elected) skips(*step) bool { return false }

func (e elected) beginDeparture(s *step) { s.transition.departing[s.Node] = true }

func (e elected) departed(n *node) bool { return !n.member.MayHold() }

func (e elected) newStatus() *cib.Status {
	status := &cib.Status{Quorate: true}
	if at := slices.IndexFunc(e.world.Config.Nodes, func(n cib.Node) bool { return n.Name == e.world.Self }); at >= 0 {
		status.ElectedID = e.world.Config.Nodes[at].ID
	}
	return status
}

func (e elected) ledgerChanged(before *ledger.State) { e.noteLedger(before) }

func (e elected) presenceChanging(n *node, to presence) { e.notePresence(n, to) }

func (e elected) recordReported(cib.Record, bool) {}

func (e elected) planTakenUp(t *transition) {
	e.sendOwedNotifications(t)
	// A fenced node's records are kept only so that a plan can notify the other instances of what
	// stopped there. A plan that does not fence the node sends no such notification.
	for _, n := range e.nodes {
		if n.member.Standing == ledger.Fenced && n.holdsAnything() && t.concerns[n.name] == 0 {
			e.forgetNode(n)
			e.invalidatePlan()
		}
	}
}

func (e elected) advanced() {
	for _, n := range e.nodes {
		e.probeUnwatchedConnection(n)
	}
	e.proposeAdmissions()
	e.proposeDepartures()
	e.proposeCopy()
	e.out.Proposals = append(e.out.Proposals, e.fencer.Advance(e.world.World, e.fenceDemands())...)
	for i := range e.out.Proposals {
		e.out.Proposals[i].Command.Term = e.term
	}
}

func (e elected) proposeAdmissions() {
	var arrivals []ledger.Arrival
	l := e.world.Ledger
	for _, n := range e.nodes {
		if !n.attached || l.Admits(n.arrival) || e.mustVoteFirst(n) {
			continue
		}
		if !l.Bars(n.name, n.arrival.Boot) {
			arrivals = append(arrivals, n.arrival)
		}
	}
	if len(arrivals) > 0 {
		e.addProposal("admit", ledger.Command{Admit: &ledger.Admit{Arrivals: arrivals, FencingOff: !e.world.Options.Fencing}})
	}
}

// mustVoteFirst reports whether a node may not be admitted until it has a vote. That applies
// to half of a pair, which must be able to go on alone before it holds anything. It also
// applies to a third node that joins a pair, since admitting it ends the pair.
func (e elected) mustVoteFirst(n *node) bool {
	peers := e.world.Peers
	joinsPair := len(peers.Voters) == 2 && n.member.Boot == 0
	if len(peers.Peers) != 2 && !joinsPair || n.remote {
		return false
	}
	return !n.member.MayHold() && !slices.Contains(peers.Voters, n.name)
}

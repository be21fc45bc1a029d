package state

import (
	"time"

	"systole/cib"
)

// contact is how much of a controller the cluster can see.
type contact uint8

const (
	// contactNone is a machine that does not answer.
	contactNone contact = iota
	// contactStale is one that does not answer, though its agent is still on record as running.
	contactStale
	// contactMachine is one that answers, while its agent does not.
	contactMachine
	// contactJoining is one whose agent answers, and has not yet been admitted.
	contactJoining
	contactMember
	contactKinds
)

func contactWith(s *cib.NodeState) contact {
	switch {
	case s.InCluster && s.Online && s.Join == cib.JoinMember:
		return contactMember
	case s.InCluster && s.Online:
		return contactJoining
	case s.InCluster:
		return contactMachine
	case s.Online:
		return contactStale
	}
	return contactNone
}

// expectation is what the cluster counts on from a controller.
type expectation uint8

const (
	// expectAbsent is a controller that has not joined, or has left cleanly.
	expectAbsent expectation = iota
	expectMember
	// expectLeaving is one that has asked to shut down.
	expectLeaving
	// expectFenced is one whose attribute "terminate" is set.
	expectFenced
	expectationKinds
)

func (n *Node) expectation() expectation {
	terminate := n.attributes["terminate"]
	switch {
	case n.liveness.ShuttingDown:
		return expectLeaving
	case cib.BoolOr(terminate, cib.ScoreOr(terminate, 0) > 0):
		return expectFenced
	case n.status.Expected == cib.JoinMember:
		return expectMember
	}
	return expectAbsent
}

// standing says whether a controller is online or joining. The controller must be fenced if fenceReason is set.
type standing struct {
	online, joining bool
	fenceReason     string
}

const (
	reasonNeverSeen  = "it has not been heard from since the cluster started"
	reasonVanished   = "it left without shutting down"
	reasonAgentDown  = "its agent does not answer"
	reasonTerminated = "its attribute terminate is set"
)

// standings gives the verdict on a controller while fencing is enabled. A missing entry means offline and clean.
var standings = [expectationKinds][contactKinds]standing{
	expectAbsent: {
		contactStale:   {joining: true},
		contactMachine: {online: true, joining: true},
		contactJoining: {online: true, joining: true},
		contactMember:  {online: true, joining: true},
	},
	expectMember: {
		contactNone:    {fenceReason: reasonVanished},
		contactStale:   {fenceReason: reasonVanished},
		contactMachine: {online: true, fenceReason: reasonAgentDown},
		contactJoining: {online: true, joining: true},
		contactMember:  {online: true},
	},
	// A controller that leaves is fenced only for a resource that is still active on it.
	expectLeaving: {
		contactStale:   {online: true},
		contactJoining: {online: true},
		contactMember:  {online: true},
	},
	expectFenced: {
		contactStale:   {fenceReason: reasonVanished},
		contactMachine: {online: true, fenceReason: reasonTerminated},
		contactJoining: {online: true, fenceReason: reasonTerminated},
		contactMember:  {online: true, fenceReason: reasonTerminated},
	},
}

// readMembership finds out which controllers are up, and which must be fenced.
// Remote and guest nodes are only prepared: the history of their connections decides.
func (c *Cluster) readMembership() {
	for _, n := range c.nodes {
		n.mode.Standby = cib.BoolOr(n.attributes["standby"], false)
		n.mode.Maintenance = cib.BoolOr(n.attributes["maintenance"], false)
		n.liveness.ShuttingDown = n.askedToShutDown()
		switch {
		case n.kind != Controller:
			c.prepareRemote(n)
		case n.status == nil:
			c.noteNeverSeen(n)
		default:
			n.expectedUp = !n.liveness.ShuttingDown && n.status.Expected == cib.JoinMember
			c.applyStanding(n, c.standingOf(n))
		}
	}
}

// noteNeverSeen applies startup-fencing to a node that has no status.
func (c *Cluster) noteNeverSeen(n *Node) {
	if c.options.Fencing && c.options.StartupFencing {
		n.liveness.Unclean, n.liveness.FenceReason = true, reasonNeverSeen
	}
}

func (c *Cluster) standingOf(n *Node) standing {
	expected, seen := n.expectation(), contactWith(n.status)
	if !c.options.Fencing {
		// Nothing can be made sure of, so a machine that does not answer counts as off.
		if seen == contactMachine && n.expectedUp {
			return standing{fenceReason: reasonAgentDown}
		}
		return standing{online: seen == contactMember}
	}
	if reason := c.failureToJoin(n, expected); reason != "" {
		return standing{online: n.status.InCluster, fenceReason: reason}
	}
	return standings[expected][seen]
}

// failureToJoin returns a reason to fence a controller that overrides the table of standings, or "".
func (c *Cluster) failureToJoin(n *Node, expected expectation) string {
	s := n.status
	switch {
	case expected == expectLeaving:
		return ""
	case s.Unseen:
		return reasonNeverSeen
	case s.Join == cib.JoinBanned:
		return "it was refused when it tried to join"
	case expected == expectFenced && !s.InCluster && s.Join == cib.JoinMember:
		return reasonVanished
	case s.Expected != cib.JoinMember && !s.Online && c.joiningTooLong(s):
		return "it has not joined within node-pending-timeout"
	}
	return ""
}

func (c *Cluster) joiningTooLong(s *cib.NodeState) bool {
	// A time of 1 is only an old way of saying "true".
	if c.options.PendingTimeout == 0 || s.Since <= 1 {
		return false
	}
	deadline := time.Unix(s.Since, 0).Add(c.options.PendingTimeout)
	c.recheck(deadline)
	return !c.now.Before(deadline)
}

func (c *Cluster) applyStanding(n *Node, verdict standing) {
	n.liveness.Online = verdict.online
	if verdict.joining {
		n.mode.Joining, n.mode.Standby = true, true
	}
	if verdict.fenceReason != "" {
		n.requireFencing(verdict.fenceReason)
	}
	if verdict.online && c.quorumPolicy == cib.QuorumFence {
		n.requireFencing("the cluster has no quorum")
	}
}

package consensus

import (
	"cmp"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/pair"
	"systole/internal/api"
)

// Arming notes that a store has been in step with its partner's during one boot. The zero value notes nothing.
type Arming struct {
	Store StoreID
	Boot  uint64
}

// Shot asks for the other node of a pair to be fenced.
type Shot struct {
	// Fence has the Target, Action, Reason and Runner.
	Fence api.Fence
	// Logged is the target after every entry of the log.
	Logged ledger.Member
	// fired is true once the intent is durable, and the caller has been asked.
	fired bool
	// forSilence is true if the target was silent when it was aimed at, so that hearing it again calls the shot off.
	forSilence bool
	// done is the fence once it has succeeded, which was at the stamp doneAt.
	done   *api.Fence
	doneAt time.Duration
}

// half is this node's part in a pair. Package pair decides; this file carries that out.
type half struct {
	machine pair.Machine
	reach   pair.Reach
	// surroundings are the latest that were given. fresh is true until they have been acted on.
	surroundings pair.Surroundings
	fresh        bool
	armed        Arming
	// held keeps the only voter from acting, until it has seen or fenced its partner.
	held bool
	// ready and yields are as in [Status]. yieldEnded is the clock when the last yield was taken back.
	ready, yields bool
	yieldEnded    time.Duration
	// soundUntil is when this node last had a store on a usable disk.
	soundUntil time.Duration
	// shot is set from the decision to fence until its result. Raft stands still meanwhile.
	shot    *Shot
	problem string
}

// partner returns the other node, if this one is half of a pair. A controller that has been
// added does not count until it votes, so a pair stays one while it grows. A single node
// becomes half of a pair at once, so that it is armed before it depends on another.
func (n *Node) partner() string {
	if len(n.peers) == 0 || !n.isController(n.self) || len(n.peers) > 1 && n.isNewcomer(n.self) {
		return ""
	}
	var established *peer
	for _, p := range n.peers {
		switch {
		case n.isNewcomer(p.name):
		case established != nil:
			return ""
		default:
			established = p
		}
	}
	return cmp.Or(established, n.peers[0]).name
}

func (n *Node) isNewcomer(node string) bool {
	if n.roster.Revision == 0 {
		return false
	}
	member := n.head.State.Members[node]
	neverServed := member.Standing == "" || member.Standing == ledger.Departed && member.Boot == 0
	return neverServed && !n.head.Membership.nodeVotes(node)
}

// Observe tells half of a pair what it can see outside the store. Call it at every
// heartbeat, and when the view changes: the pair acts only on what is fresh.
func (n *Node) Observe(surroundings pair.Surroundings) {
	n.half.surroundings, n.half.fresh = surroundings, true
}

func (n *Node) isArmed() bool { return n.half.armed.Store != 0 && n.half.armed.Store == n.store() }

func (n *Node) setArmed(armed Arming) {
	if n.half.armed != armed {
		n.half.armed, n.out.Armed = armed, &armed
	}
	n.half.ready = n.half.ready && n.isArmed()
}

// situation returns how this store stands, if it is one of a pair.
func (n *Node) situation() (pair.Situation, bool) {
	p := n.peer(n.partner())
	if p == nil || n.replica == nil {
		return pair.Situation{}, false
	}
	applied, logged := n.replica.applied, n.replica.logged()
	if _, grown := n.thirdVoter(applied.Membership); grown {
		return pair.Situation{}, false
	}
	third, growing := n.thirdVoter(logged.Membership)
	if growing && !n.deniesVote(third) {
		return pair.Situation{}, false
	}
	s := pair.Situation{Self: n.self, Identity: n.run, Now: n.now, Surroundings: n.half.surroundings, Half: pair.Half{
		Peer: p.name, Kin: n.kin(p, applied.Membership), PeerBoot: p.last.Boot,
		Votes:     applied.Membership.votes(n.store()) && logged.Membership.votes(n.store()),
		PeerVotes: applied.Membership.nodeVotes(p.name) || logged.Membership.nodeVotes(p.name),
		Held:      n.half.held, Shooting: n.identity.Shooting && n.half.shot == nil, Applied: applied.State, Logged: logged.State,
		Third: third.Node,
	}}
	if n.isArmed() {
		s.Armed = n.half.armed.Boot
	}
	together := n.hears(p) && n.sharesHistory(p.last.Status)
	s.InTouch = together && s.Kin == pair.Related
	// Only once the partner has heard that a yield is over can it no longer act on it.
	confirmed := together && !n.half.yields && p.last.Echo > n.half.yieldEnded
	s.Leading = n.leading()
	s.Led = s.Leading || n.followed() != nil
	s.InStep = s.Led && (confirmed || !s.PeerVotes)
	return s, true
}

func (n *Node) thirdVoter(membership Membership) (Server, bool) {
	partner := n.partner()
	return membership.find(func(s Server) bool { return s.Votes && s.Node != n.self && s.Node != partner })
}

// deniesVote reports whether a store says that it knows of no vote of its own. It has then helped to commit no
// change: a leader logs none until the vote is committed, and each that it sends afterwards tells of that.
func (n *Node) deniesVote(server Server) bool {
	p := n.peerWith(server.Store)
	return p != nil && n.isPresent(p) && p.last.Status.Newcomer
}

func (n *Node) kin(p *peer, membership Membership) pair.Kin {
	status := p.last.Status
	voter, votes := membership.voter(p.name)
	switch {
	case !n.isPresent(p):
		return pair.Unseen
	case n.isForeign(p):
		return pair.Foreign
	case votes && status.Yields && n.hears(p):
		return pair.Yielded
	case votes && status.Store != 0 && status.Store != voter.Store && n.sharesHistory(status):
		return pair.Replaced
	}
	return pair.Related
}

func (n *Node) mustHold() bool {
	s, paired := n.situation()
	return paired && !n.isNewcomer(s.Peer) && pair.MustHold(s)
}

func (n *Node) advancePair() {
	h := &n.half
	n.considerYielding()
	if h.shot != nil && h.shot.done != nil {
		n.concludeShot()
		return
	}
	if !h.fresh {
		return
	}
	h.fresh = false
	s, paired := n.situation()
	switch {
	case h.shot != nil && h.shot.fired:
		n.reviewShot()
	case !paired && h.shot == nil:
		h.held, h.ready, h.problem, h.reach = false, false, "", pair.Reach{}
	case paired && s.Revision == n.head.State.Config().Number: // or else a device that has just been added would be missed
		h.ready = s.Ready()
		call, hangUp := h.reach.Advance(&s)
		n.out.Call, n.out.CallOff = call, n.out.CallOff || hangUp
		n.takeStep(s, h.machine.Advance(s))
	}
}

// reviewShot calls off the fencing of a silent partner that is heard again.
func (n *Node) reviewShot() {
	shot := n.half.shot
	switch {
	case !shot.forSilence || !pair.CallsOff(n.half.surroundings.Other, n.head.State.Members[shot.Fence.Target]):
	case n.out.Shot == shot:
		n.endShot() // It has not been handed out yet.
	default:
		n.out.CallOff = true // Raft stands still until the result is in, since the devices may have acted.
	}
}

// Reached takes the result of a call to the devices.
func (n *Node) Reached(now time.Duration, call *pair.Call, err error) {
	n.setClock(now)
	n.half.reach.Ended(n.now, call, err)
}

// considerYielding lets the partner go on alone, without fencing, while this node's disk is unusable and the partner's is not.
func (n *Node) considerYielding() {
	h := &n.half
	if n.disk.fault == nil && n.store() != 0 {
		if h.yields {
			h.yields, h.yieldEnded = false, n.stamp
		}
		h.soundUntil = n.now
		return
	}
	p := n.peer(n.partner())
	// Only an answer to the news of this node's fault counts, or two disks that stall together would both yield.
	answered := n.hears(p) && p.last.Echo > h.soundUntil
	if h.shot == nil && answered && p.last.Status.Ready && n.hasBetterDisk(p) {
		n.setArmed(Arming{})
		h.yields = true
	}
}

func (n *Node) takeStep(s pair.Situation, step pair.Step) {
	h := &n.half
	if h.shot == nil {
		h.problem = step.Problem
	}
	switch {
	case h.shot != nil:
		if step.Alone == nil {
			n.endShot() // the partner was heard again while the intent was being written
		}
	case step.Alone != nil && step.Alone.Fence:
		n.aim(s, step.Alone.Reason)
	case step.Alone != nil && n.disk.fault == nil && s.Third == "":
		n.goAlone(s, nil, step.Alone.Reason, func() {})
	case step.Release:
		h.held = false
	case step.ForgetShot:
		n.endShot()
	case step.Arm:
		n.setArmed(Arming{n.store(), n.run.Boot})
	}
}

// aim stops Raft, and fences the partner once the intent is on the disk.
func (n *Node) aim(s pair.Situation, reason string) {
	n.stepDown()
	shot := &Shot{Fence: api.Fence{Target: s.Peer, Action: s.Options.FenceAction, Reason: reason, Runner: n.self}}
	shot.Logged, shot.forSilence = s.Logged.Members[s.Peer], !s.Other.Reachable()
	n.half.shot, n.identity.Shooting = shot, true
	n.saveIdentity()
	n.whenDurable(func() {
		if n.half.shot == shot {
			shot.fired, n.out.Shot = true, shot
			n.note(Note{Warning: true, Text: "fencing the other node of the pair", Node: s.Peer, Cause: reason})
		}
	})
}

// endShot drops the intent to fence, and lets Raft go on.
func (n *Node) endShot() {
	if n.half.shot != nil && n.half.shot.fired {
		n.out.Shot, n.out.CallOff = nil, true
	}
	n.half.shot = nil
	if n.identity.Shooting {
		n.identity.Shooting = false
		n.saveIdentity()
	}
}

// Fenced takes the result of a shot. done is the shot's Fence, with its devices and times.
func (n *Node) Fenced(now time.Duration, shot *Shot, done api.Fence, err error) {
	n.setClock(now)
	if shot != n.half.shot {
		return
	}
	if err != nil {
		n.half.shot = nil
		n.endShot()
		n.half.machine.Failed(n.now, err)
		n.half.reach.ShotFailed(err)
		return
	}
	shot.done, shot.doneAt = &done, n.stamp
	n.concludeShot()
}

// concludeShot goes on without the partner that has been fenced. If a third node's vote is in the log,
// the partner may have gone on with that node until the end, so that node is first asked again.
func (n *Node) concludeShot() {
	shot := n.half.shot
	s, paired := n.situation()
	if paired && s.Third != "" && n.peer(s.Third).last.Echo <= shot.doneAt {
		return
	}
	n.half.shot = nil
	if paired {
		n.goAlone(s, shot.done, shot.done.Reason, func() {})
	} else {
		n.endShot()
	}
}

// Confirm takes an admin's word that the partner is off, when no node is elected to record it.
func (n *Node) Confirm(record api.Fence, reply func(error)) {
	s, paired := n.situation()
	mayGoOn := paired && s.Third == "" && s.Peer == record.Target && (s.Ready() || s.Held)
	if !mayGoOn || n.closed {
		n.answer(reply, api.Errorf(api.CodeNoQuorum,
			"%s has no quorum, and may lack the latest changes; see: systole cluster force --help", n.self))
		return
	}
	n.endShot()
	n.goAlone(s, &record, "an admin has confirmed that it is off", func() { n.answer(reply, nil) })
}

// goAlone makes this node the only voter, in a lineage that continues the pair's.
func (n *Node) goAlone(s pair.Situation, done *api.Fence, reason string, then func()) {
	ancestors := slices.Concat([]string{n.identity.Lineage}, n.identity.Ancestors)
	identity := Identity{Store: n.store(), Ancestors: ancestors[:min(len(ancestors), maxAncestors)]}
	n.beginLineage(identity, []Server{{Store: n.store(), Node: n.self, Votes: true}}, pair.Record(s, done, s.Wall), func() {
		n.half.held, n.half.problem, n.half.machine, n.surveying = false, "", pair.Machine{}, false
		n.note(Note{Warning: true, Text: "going on without the other node of the pair", Node: s.Peer, Cause: reason})
		then()
	})
}

// leavePair ends all that rests on this store's place in a pair.
func (n *Node) leavePair() {
	n.endShot()
	n.setArmed(Arming{})
	n.half.held, n.half.problem = false, ""
}

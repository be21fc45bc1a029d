package consensus

import (
	"slices"

	"systole/agent/core/ledger"
	"systole/internal/settings"
)

// View is what this node knows at one moment. Nothing in it may be changed.
type View struct {
	// State is committed, and never nil. Without a leader it may be behind.
	State *ledger.State
	// Leader is the elected node, or "".
	Leader string
	Term   uint64
	// Leading is true if this node leads, and has applied all that was committed before Term.
	Leading bool
	// InTerm is true if State has all that was committed before Term, on a follower too.
	InTerm bool
	// SavedAttempt is the last attempt to fence that the next agent would find committed, were this one to crash.
	// Until then, that agent would renew the lease of the attempt's target.
	SavedAttempt uint64
	// Controllers are as of the settings' Revision.
	Controllers []settings.Controller
	Revision    uint64
	// Voters are the controllers that have a vote. One that is catching up has none.
	Voters []string
	// Votes is true if this node's present store has the vote.
	Votes bool
	// Partner is the other node, if this one is half of a pair.
	Partner string
	// Lineage names the store's history, and Parent the one that it continues.
	Lineage, Parent string
	Trouble         Trouble
}

// Trouble is what keeps a node from taking its full part.
type Trouble struct {
	// Disk is why the disk is unusable, or nil.
	Disk error
	// Foreign are the nodes that have gone on separately.
	Foreign []string
	// Wait is what the node waits for, and Nodes whom that concerns.
	Wait  Wait
	Nodes []string
	// Pair is a sentence on what half of a pair waits for, or "".
	Pair string
}

// Wait is why a node has no leader, or a controller no vote.
type Wait int

// The waits.
const (
	NoWait Wait = iota
	// Removed: it is no longer a controller.
	Removed
	// SettingsDiffer: its store is empty, and the Nodes list other controllers than it does.
	SettingsDiffer
	// Founding: a new cluster forms once the Nodes have started.
	Founding
	// CatchingUp: its store is empty, and the others have no leader.
	CatchingUp
	// NoMajority: it does not reach the Nodes.
	NoMajority
	// Votes: it leads, and the Nodes are running without a vote.
	Votes
)

func (t Trouble) equal(other Trouble) bool {
	sameWait := t.Wait == other.Wait && slices.Equal(t.Nodes, other.Nodes)
	return sameError(t.Disk, other.Disk) && sameWait && t.Pair == other.Pair && slices.Equal(t.Foreign, other.Foreign)
}

// sameError reports whether two errors are both nil, or have the same text.
func sameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}

func (v *View) equal(other *View) bool {
	sameLeader := v.Leader == other.Leader && v.Term == other.Term && v.Leading == other.Leading && v.Votes == other.Votes
	sameNodes := v.Revision == other.Revision && len(v.Controllers) == len(other.Controllers) && slices.Equal(v.Voters, other.Voters)
	sameHistory := v.State == other.State && v.InTerm == other.InTerm && v.Lineage == other.Lineage && v.Parent == other.Parent
	sameCluster := sameLeader && sameNodes && v.Partner == other.Partner
	return sameCluster && sameHistory && v.SavedAttempt == other.SavedAttempt && v.Trouble.equal(other.Trouble)
}

// View returns what the node knows now. Later changes come in [Output.View].
func (n *Node) View() View {
	n.publish()
	return n.view
}

func (n *Node) publish() {
	next := n.view
	next.Leader, next.Term, next.Leading, next.Partner = n.leader(), max(next.Term, n.term()), n.leading(), n.partner()
	next.Votes, next.SavedAttempt = n.head.Membership.votes(n.store()), n.disk.savedAttempt
	if next.Leader != "" {
		n.election.ledAt, next.Term = n.now, n.term()
	}
	next.InTerm = next.Leader != "" && n.head.Term == next.Term
	// A store that is catching up does not take the view back in time.
	if n.head.State.Index >= next.State.Index {
		next.State = n.head.State
		next.Voters = n.voters(next.Voters)
	}
	if !n.closed {
		next.Lineage, next.Parent = n.identity.Lineage, ""
	}
	if !n.closed && len(n.identity.Ancestors) > 0 {
		next.Parent = n.identity.Ancestors[0]
	}
	next.Controllers, next.Revision, next.Trouble = n.roster.Controllers, n.roster.Revision, n.trouble(next.Leader)
	if !next.equal(&n.published) {
		n.out.View = new(next)
	}
	n.view, n.published = next, next
}

// voters returns the nodes that vote, in the order of the controllers. It reuses the last list if that still holds.
func (n *Node) voters(last []string) []string {
	voters := make([]string, 0, 8)
	for _, c := range n.roster.Controllers {
		if n.head.Membership.nodeVotes(c.Name) {
			voters = append(voters, c.Name)
		}
	}
	if len(voters) == 0 || slices.Equal(voters, last) {
		return last
	}
	return slices.Clone(voters)
}

func (n *Node) peerNames(matches func(*peer) bool) (names []string) {
	for _, p := range n.peers {
		if matches(p) {
			names = append(names, p.name)
		}
	}
	return names
}

func (n *Node) trouble(leader string) Trouble {
	t := Trouble{Disk: n.disk.fault, Foreign: n.peerNames(n.isForeign), Pair: n.half.problem}
	switch {
	case !n.isController(n.self):
		t.Wait = Removed
	case leader == n.self:
		t.Nodes = n.peerNames(n.lacksVote)
		if len(t.Nodes) > 0 {
			t.Wait = Votes
		}
	case leader != "" || n.retiring || !n.runsRaft() || n.replica.leads():
	default:
		t.Wait, t.Nodes = n.awaited()
	}
	return t
}

// lacksVote reports whether a node runs on a store that has no vote. One whose disk is unusable says so itself.
func (n *Node) lacksVote(p *peer) bool {
	status := p.last.Status
	// Any header will do here. Waiting for one that answers this node's would hide the lack for a round trip.
	runs := p.last.Incarnation != 0 && n.now-p.heard < n.lease(p)
	// A vote that only the leader knows of is lost with it.
	votes := status.Votes && n.head.Membership.votes(status.Store)
	return runs && !status.Faulty && !status.Retiring && !votes
}

func (n *Node) awaited() (Wait, []string) {
	if n.isEmpty() {
		names := n.sortedControllers()
		differing := n.peerNames(func(p *peer) bool {
			return n.isPresent(p) && p.last.Status.Empty && !slices.Equal(p.last.Controllers, names)
		})
		if len(differing) > 0 {
			return SettingsDiffer, differing
		}
	}
	if n.now < max(n.started, n.election.ledAt)+n.patience() {
		return NoWait, nil
	}
	silent := n.peerNames(func(p *peer) bool { return !n.hears(p) })
	switch {
	case !n.isEmpty():
		return NoMajority, silent
	case n.findPeer(func(p *peer) bool { return n.hears(p) && !p.last.Status.Empty }) != nil:
		return CatchingUp, nil
	}
	return Founding, silent
}

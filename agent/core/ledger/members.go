package ledger

import (
	"slices"
	"time"

	"systole/agent/core/watchdog"
)

// Boot names one boot of one node.
type Boot struct {
	Node string
	Boot uint64
}

// Arrival is a node that has answered the elected node.
type Arrival struct {
	Node        string
	Boot        uint64
	Incarnation uint64
	Machine     uint64
	Remote      bool
	Watchdog    time.Duration
	Disks       watchdog.DiskSet
}

// Admit allows nodes to be given actions. It skips a node for which [State.Bars] or [State.Displaces] is true.
type Admit struct {
	Arrivals []Arrival
	// FencingOff is true if the admin has turned fencing off, so that no boot need be known to have ended.
	FencingOff bool
}

// Depart records that nodes have left cleanly. It skips a node for which [State.Detains] is true.
type Depart struct {
	Boots []Boot
	Left  []Holding
	// Busy are the nodes on which anything goes on running, even if it may run elsewhere too.
	Busy []string
}

// Holding is a resource that a node left running, because it was unmanaged.
type Holding struct {
	Node, Resource string
	// OnlyPromoted is true for an instance of a clone, which may run elsewhere too.
	OnlyPromoted bool
}

// Restart asks for a grace period, in which the node's silence does not count as a failure.
type Restart struct {
	Node              string
	Boot, Incarnation uint64
	Grace             time.Duration
}

// Vouch records that power devices reported a node as on while it was known to be running.
type Vouch struct {
	Node    string
	Boot    uint64
	Devices []string
}

// Distrust records that power devices reported a running node as off, so that they are no longer believed.
type Distrust struct{ Devices []string }

// Bars reports whether a boot may not be admitted: an attempt to fence the node is still open, or the boot is a
// controller's that has been fenced or has departed. A remote node may be admitted again in the same boot.
func (s *State) Bars(node string, boot uint64) bool {
	member := s.Members[node]
	over := member.Standing == Fenced || member.Standing == Departed
	return s.UnderFire(node) || over && member.Boot == boot && !member.Remote
}

// Supersedes reports whether a controller's boot is earlier than the one that the ledger knows, as after a
// copy of its machine was admitted. The ledger no longer says how that boot ended, so it counts as fenced.
func (s *State) Supersedes(node string, boot uint64) bool {
	member := s.Members[node]
	return boot < member.Boot && !member.Remote
}

// Displaces reports whether an arrival would replace a boot that may hold resources, and is not
// known to have ended. A new boot proves the end of the last only on the same machine.
func (s *State) Displaces(a Arrival) bool {
	member := s.Members[a.Node]
	otherMachine := member.Machine != 0 && a.Machine != 0 && member.Machine != a.Machine
	mayRunServices := member.MayHold() || member.HasLeftServices() || member.MayRunOn
	return otherMachine && member.Boot != a.Boot && mayRunServices
}

// Detains reports whether a node may not yet leave, if it is busy with services that go on running. It would
// disarm its watchdog, on which an attempt to fence it that is still open may be counting.
func (s *State) Detains(node string, busy bool) bool { return busy && s.UnderFire(node) }

// Admits reports whether an arrival is admitted already, so that admitting it again would change nothing.
func (s *State) Admits(a Arrival) bool {
	member := s.Members[a.Node]
	promised := member.Watchdog == a.Watchdog && member.Disks == a.Disks
	same := member.Boot == a.Boot && member.Machine == a.Machine
	graceIsOver := member.Grace != 0 && member.GraceFor != a.Incarnation
	return member.Standing == Admitted && same && promised && !graceIsOver
}

func (s *State) admit(c Admit) {
	s.Members = own(s.Members)
	for _, a := range c.Arrivals {
		if s.Bars(a.Node, a.Boot) || s.Displaces(a) && !c.FencingOff {
			continue
		}
		member := s.Members[a.Node]
		if member.Boot != a.Boot || !member.MayHold() {
			member = Member{Boot: a.Boot}
		}
		if member.GraceFor != a.Incarnation {
			member.Grace, member.GraceFor = 0, 0
		}
		member.Machine = a.Machine
		member.Standing, member.Remote, member.Watchdog, member.Disks = Admitted, a.Remote, a.Watchdog, a.Disks
		s.Members[a.Node] = member
	}
}

func (s *State) depart(c Depart) {
	s.Members, s.Records = own(s.Members), own(s.Records)
	for _, b := range c.Boots {
		left := slices.DeleteFunc(slices.Clone(c.Left), func(h Holding) bool { return h.Node != b.Node })
		busy := slices.Contains(c.Busy, b.Node)
		if member := s.Members[b.Node]; member.Boot == b.Boot && member.MayHold() && !s.Detains(b.Node, busy) {
			s.Members[b.Node] = Member{
				Standing: Departed, Boot: b.Boot, Machine: member.Machine, Remote: member.Remote, Left: left, LeftAnything: busy,
			}
			s.keepOnlyLocks(b.Node)
		}
	}
}

// amend changes an admitted member, if the boot is still its current one.
func (s *State) amend(node string, boot uint64, change func(*Member)) {
	if member := s.Members[node]; member.Boot == boot && member.Standing == Admitted {
		change(&member)
		s.Members = own(s.Members)
		s.Members[node] = member
	}
}

func (s *State) restart(c Restart) {
	s.amend(c.Node, c.Boot, func(m *Member) { m.Grace, m.GraceFor = c.Grace, c.Incarnation })
}

func (s *State) vouch(c Vouch) {
	s.amend(c.Node, c.Boot, func(m *Member) { m.Vouched = c.Devices })
}

func (s *State) distrust(c Distrust) {
	all := slices.Concat(s.Distrusted, c.Devices)
	slices.Sort(all)
	s.Distrusted = slices.Compact(all)
}

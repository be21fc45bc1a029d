package ledger

import (
	"slices"
	"time"

	"systole/cib"
	"systole/internal/api"
)

// MaxEndedAttempts bounds the fencing history.
const MaxEndedAttempts = 500

// Conclude ends an open attempt. It succeeded if Error is empty.
type Conclude struct {
	ID      uint64
	Devices []string
	Error   string
	At      time.Time
	// Took is how long the devices took, and Findings is what the attempt revealed about them.
	Took     time.Duration
	Findings []api.DeviceFinding
}

// ForgetFences drops the ended attempts against Target, or against all for "".
// It also drops the findings of probes, so that the devices are asked again.
type ForgetFences struct{ Target string }

// intend records an attempt, and sets its ID to its index in the log. An attempt that is already done is an
// admin's confirmation, or a fencing that the survivor of a pair has carried out by itself.
func (s *State) intend(a Attempt) error {
	member := s.Members[a.Target]
	if member.Boot != a.Boot {
		return api.Errorf(api.CodeConflict, "%s has booted again since it was to be fenced", a.Target)
	}
	a.ID = s.Index
	s.Attempts = slices.Concat(s.Attempts, []Attempt{a})
	if a.Action != cib.TaskOn && member.Standing == Admitted {
		member.Standing = Condemned
		s.Members = own(s.Members)
		s.Members[a.Target] = member
	}
	s.takeEffect(&a)
	s.trimAttempts()
	return nil
}

func (s *State) conclude(c Conclude) {
	s.assess(Assess{Set: c.Findings})
	at := slices.IndexFunc(s.Attempts, func(a Attempt) bool { return a.ID == c.ID && a.Open() })
	if at < 0 {
		return
	}
	s.Attempts = slices.Clone(s.Attempts)
	a := &s.Attempts[at]
	a.State, a.Devices, a.Error, a.Ended, a.Took = api.FenceDone, c.Devices, c.Error, c.At, c.Took
	if c.Error != "" {
		a.State = api.FenceFailed
	}
	s.takeEffect(a)
	// A drill that has failed is no reason to go on fencing the node.
	if member := s.Members[a.Target]; len(a.Only) > 0 && member.Standing == Condemned && !s.UnderFire(a.Target) {
		member.Standing = Admitted
		s.Members = own(s.Members)
		s.Members[a.Target] = member
	}
}

func (s *State) takeEffect(a *Attempt) {
	member := s.Members[a.Target]
	switch {
	case a.State != api.FenceDone || member.Boot != a.Boot:
	case a.Action == cib.TaskOn:
		s.amend(a.Target, a.Boot, func(m *Member) { m.Unfenced = a.Unfenced })
	default:
		// The node's records stay until a plan has notified the other instances of what stopped there.
		s.Members = own(s.Members)
		s.Members[a.Target] = member.fencedBy(a)
	}
}

// fencedBy returns the member after a fencing that has succeeded.
func (m Member) fencedBy(a *Attempt) Member {
	fenced := Member{Standing: Fenced, Boot: a.Boot, Remote: m.Remote}
	byDevice := len(a.Devices) > 0
	// A departure drops the record of unfencing, so a boot that left services running may have had one.
	mayBeUnfenced := len(m.Unfenced) > 0 || m.HasLeftServices() || m.MayRunOn
	if byDevice && mayBeUnfenced {
		fenced.Machine, fenced.MayRunOn = m.Machine, true
	}
	return fenced
}

func (s *State) trimAttempts() {
	excess := len(s.Attempts) - MaxEndedAttempts
	s.Attempts = slices.DeleteFunc(s.Attempts, func(a Attempt) bool {
		if excess <= 0 || a.Open() {
			return false
		}
		excess--
		return true
	})
}

func (s *State) forgetFences(c ForgetFences) {
	s.Attempts = slices.DeleteFunc(slices.Clone(s.Attempts), func(a Attempt) bool {
		return !a.Open() && (c.Target == "" || c.Target == a.Target)
	})
	s.Findings = slices.DeleteFunc(slices.Clone(s.Findings), func(f api.DeviceFinding) bool {
		return (f.Kind == api.NoAnswer || f.Kind == api.SaidOff) && (c.Target == "" || c.Target == f.Node)
	})
}

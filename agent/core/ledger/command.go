package ledger

import (
	"maps"

	"systole/internal/api"
)

// Command is one entry of the log. Exactly one change is set. Applying a command twice must be
// harmless, since a proposer that never learns the outcome proposes it again.
type Command struct {
	// Term, if set, makes the command void unless it was logged in that Raft term. The elected
	// node sets it, so that none of its decisions takes effect after another election.
	Term uint64
	// Protocol is set on a command that older builds would apply differently.
	// It is not logged until the state's Protocol has reached it.
	Protocol int
	// Acts enter the audit trail, unless the command is refused. They may also come without a change.
	Acts []api.Act

	Commit       *Commit
	Ticket       *api.TicketRequest
	Admit        *Admit
	Depart       *Depart
	Restart      *Restart
	Vouch        *Vouch
	Distrust     *Distrust
	Assess       *Assess
	Intend       *Attempt
	Conclude     *Conclude
	ForgetFences *ForgetFences
	Copy         *Copy
	Reseat       *Reseat
	FirstShot    *FirstShot
	Upgrade      *Upgrade
	Revoke       *Revoke
	Token        *TokenChange
}

// Apply returns the state after the command that was logged at an index and in
// a term. If the command is refused, the state differs only in its Index.
func (s *State) Apply(index, term uint64, c Command) (*State, error) {
	next := *s
	next.Index = index
	unchanged := next
	if c.Term != 0 && c.Term != term {
		return &unchanged, api.Errorf(api.CodeNoQuorum, "another node has been elected")
	}
	if err := next.apply(c); err != nil {
		return &unchanged, err
	}
	for _, act := range c.Acts {
		next.Audit.add(act)
	}
	return &next, nil
}

func (s *State) apply(c Command) error {
	switch {
	case c.Commit != nil:
		return s.commit(*c.Commit)
	case c.Ticket != nil:
		s.setTicket(*c.Ticket)
	case c.Admit != nil:
		s.admit(*c.Admit)
	case c.Depart != nil:
		s.depart(*c.Depart)
	case c.Restart != nil:
		s.restart(*c.Restart)
	case c.Vouch != nil:
		s.vouch(*c.Vouch)
	case c.Distrust != nil:
		s.distrust(*c.Distrust)
	case c.Assess != nil:
		s.assess(*c.Assess)
	case c.Intend != nil:
		return s.intend(*c.Intend)
	case c.Conclude != nil:
		s.conclude(*c.Conclude)
	case c.ForgetFences != nil:
		s.forgetFences(*c.ForgetFences)
	case c.Copy != nil:
		s.copy(*c.Copy)
	case c.Revoke != nil:
		s.revoke(*c.Revoke)
	case c.Token != nil:
		return s.changeToken(*c.Token)
	case c.Reseat != nil:
		return s.reseat(*c.Reseat)
	case c.FirstShot != nil:
		s.FirstShot = FirstShot{c.FirstShot.Node, s.Index}
	case c.Upgrade != nil:
		s.Protocol = max(s.Protocol, c.Upgrade.Protocol)
	case len(c.Acts) > 0:
	default:
		return api.Errorf(api.CodeUnsupported, "the log holds a command that this version does not know")
	}
	return nil
}

// own returns a copy of a map that the caller may change.
func own[K comparable, V any](shared map[K]V) map[K]V {
	if shared == nil {
		return map[K]V{}
	}
	return maps.Clone(shared)
}

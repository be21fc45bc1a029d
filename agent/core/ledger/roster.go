package ledger

import (
	"systole/internal/api"
	"systole/internal/settings"
)

// Roster is the list of controllers, once the running cluster has changed it.
// Until then its Revision is 0, and the settings file holds the list.
type Roster struct {
	Revision    uint64
	Controllers []settings.Controller
}

// Reseat replaces the roster, if Base is still the roster's revision.
type Reseat struct {
	Base   uint64
	Roster Roster
	// Joining nodes count as departed until they are admitted, so that none is
	// fenced for being late. Leaving nodes are forgotten, and must hold nothing.
	Joining, Leaving []string
}

func (s *State) reseat(c Reseat) error {
	if s.Roster.Revision != c.Base {
		return api.Errorf(api.CodeConflict, "the list of controllers has just been changed by someone else; try again")
	}
	s.Roster, s.Members, s.Records = c.Roster, own(s.Members), own(s.Records)
	for _, node := range c.Leaving {
		if s.Members[node].MayHold() || s.UnderFire(node) {
			return api.Errorf(api.CodeInvalid,
				"%s may still run resources; stop its agent, or if it is off say so with: systole fence confirm %[1]s", node)
		}
		delete(s.Members, node)
		delete(s.Records, node)
	}
	for _, node := range c.Joining {
		if s.Members[node].MayHold() {
			return api.Errorf(api.CodeInvalid, "%s is already a node of this cluster", node)
		}
		s.Members[node] = Member{Standing: Departed}
	}
	return nil
}

// FirstShot says which node of a pair fences at once when the other falls silent.
type FirstShot struct {
	Node string
	// Index is the position in the log at which the node was given that right. It differs each time, also for the same node.
	Index uint64
}

// Upgrade records that every controller speaks a protocol version, which may
// then be used. It never goes down.
type Upgrade struct{ Protocol int }

package consensus

import (
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// StoreID names a store. It is random, and never used twice. 0 is no store.
type StoreID uint64

// Server is a store that takes part in Raft.
type Server struct {
	Store StoreID
	Node  string
	Votes bool
}

// maxRemoved bounds the stores that are remembered as removed.
const maxRemoved = 256

// Membership is the stores that take part in Raft. It is immutable.
type Membership struct {
	Servers []Server
	// Removed are stores that once took part. One that comes back is an old image.
	Removed []StoreID
}

func (m Membership) server(store StoreID) (Server, bool) {
	return m.find(func(s Server) bool { return s.Store == store })
}

func (m Membership) voter(node string) (Server, bool) {
	return m.find(func(s Server) bool { return s.Node == node && s.Votes })
}

func (m Membership) find(matches func(Server) bool) (Server, bool) {
	if at := slices.IndexFunc(m.Servers, matches); at >= 0 {
		return m.Servers[at], true
	}
	return Server{}, false
}

func (m Membership) votes(store StoreID) bool {
	server, _ := m.server(store)
	return server.Votes
}

func (m Membership) nodeVotes(node string) bool {
	_, votes := m.voter(node)
	return votes
}

// majority reports whether the voters for which something holds are a majority.
func (m Membership) majority(holds func(Server) bool) bool {
	lead := 0
	for _, server := range m.Servers {
		switch {
		case server.Votes && holds(server):
			lead++
		case server.Votes:
			lead--
		}
	}
	return lead > 0
}

func (m Membership) onlyVoter(store StoreID) bool {
	return m.majority(func(s Server) bool { return s.Store == store })
}

func (m Membership) confState() *raftpb.ConfState {
	state := &raftpb.ConfState{AutoLeave: new(false)}
	for _, server := range m.Servers {
		if server.Votes {
			state.Voters = append(state.Voters, uint64(server.Store))
		} else {
			state.Learners = append(state.Learners, uint64(server.Store))
		}
	}
	return state
}

// Change is one step of the membership: it adds, alters or removes one server.
type Change struct {
	Server Server
	Remove bool
}

// Apply returns the membership after a change.
func (m Membership) Apply(change Change) Membership {
	m.Servers = slices.DeleteFunc(slices.Clone(m.Servers), func(s Server) bool { return s.Store == change.Server.Store })
	if change.Remove {
		m.Removed = append(slices.Clone(m.Removed[max(0, len(m.Removed)+1-maxRemoved):]), change.Server.Store)
	} else {
		m.Servers = append(m.Servers, change.Server)
	}
	return m
}

// ChangesTo returns the steps from this membership to a list of servers.
func (m Membership) ChangesTo(servers []Server) (changes []Change) {
	for _, server := range servers {
		if !slices.Contains(m.Servers, server) {
			changes = append(changes, Change{Server: server})
		}
	}
	for _, server := range m.Servers {
		if _, kept := (Membership{Servers: servers}).server(server.Store); !kept {
			changes = append(changes, Change{Server: server, Remove: true})
		}
	}
	return changes
}

func (c Change) confChange() *raftpb.ConfChange {
	kind := raftpb.ConfChangeAddLearnerNode
	if c.Remove {
		kind = raftpb.ConfChangeRemoveNode
	} else if c.Server.Votes {
		kind = raftpb.ConfChangeAddNode
	}
	return &raftpb.ConfChange{Type: kind.Enum(), NodeId: new(uint64(c.Server.Store)), Context: []byte(c.Server.Node)}
}

// Entry returns the change as an entry of the log.
func (c Change) Entry(index, term uint64) Entry {
	data, _ := proto.Marshal(c.confChange()) // it has no field that can be invalid
	return Entry{Index: index, Term: term, Membership: true, Data: data}
}

func decodeChange(data []byte) (Change, error) {
	var change raftpb.ConfChange
	err := proto.Unmarshal(data, &change)
	server := Server{
		Store: StoreID(change.GetNodeId()), Node: string(change.GetContext()), Votes: change.GetType() == raftpb.ConfChangeAddNode,
	}
	return Change{Server: server, Remove: change.GetType() == raftpb.ConfChangeRemoveNode}, err
}

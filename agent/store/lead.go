package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/settings"
	"systole/internal/wake"
)

// lead does the leader's own duties, whenever this node is it.
func (s *Store) lead(ctx context.Context) {
	for retry := time.Second; ; {
		select {
		case <-s.duties:
		case <-time.After(retry):
		case <-ctx.Done():
			return
		}
		retry = time.Second
		m := s.current()
		if m == nil {
			continue
		}
		if term := m.raft.CurrentTerm(); m.leads(term) && s.govern(ctx, m, term) != nil {
			retry = m.timing.beat
		}
	}
}

func (s *Store) govern(ctx context.Context, m *member, term uint64) error {
	if m.settled.Load() != term {
		if err := m.wait(ctx, func() error { return m.raft.Barrier(0).Error() }); err != nil || !m.leads(term) {
			return cmp.Or(err, errDeposed)
		}
		s.log.Info("won the election", "term", term)
		m.settled.Store(term)
		m.transport.announce()
		s.refresh()
	}
	view := s.View()
	if self, _ := settings.Find(view.Controllers, s.self); self.Witness {
		return s.transfer(ctx, m, term)
	}
	return errors.Join(s.dropRemoved(ctx, m, view), s.dropLearners(ctx, m, term), s.raiseProtocol(ctx, view))
}

// dropRemoved takes the servers of removed controllers out of Raft.
func (s *Store) dropRemoved(ctx context.Context, m *member, view View) error {
	for _, server := range m.servers() {
		if _, kept := settings.Find(view.Controllers, nodeOf(server.ID)); !kept && view.State.Roster.Revision > 0 {
			s.membership.Lock()
			defer s.membership.Unlock()
			return s.remove(ctx, m, server.ID)
		}
	}
	return nil
}

// raiseProtocol records a newer protocol once every controller is seen to speak it.
func (s *Store) raiseProtocol(ctx context.Context, view View) error {
	lowest, inUse := s.mesh.Protocol(), max(view.State.Protocol, 1)
	if lowest <= inUse || !view.Leading {
		return nil
	}
	spoken := map[string]int{s.self: lowest}
	for _, link := range s.mesh.Links() {
		spoken[link.Peer] = max(spoken[link.Peer], link.Protocol)
	}
	for _, c := range view.Controllers {
		lowest = min(lowest, spoken[c.Name])
	}
	if lowest <= inUse {
		return nil
	}
	s.log.Info("every controller has been upgraded", "protocol", lowest)
	return s.Propose(ctx, ledger.Command{Term: view.Term, Upgrade: &ledger.Upgrade{Protocol: lowest}})
}

// Handover has another controller elected, if this one leads.
func (s *Store) Handover(ctx context.Context) error {
	patience, cancel := context.WithTimeout(ctx, 2*s.timing().patience)
	defer cancel()
	for began := time.Now(); ; {
		m := s.current()
		if m == nil || m.raft.State() != raft.Leader {
			return nil
		}
		err := s.transfer(patience, m, m.raft.CurrentTerm())
		if err == nil {
			_, err = s.await(patience, func(v View) bool { return v.Leader != "" && v.Leader != s.self || v.Leading && m.leads(v.Term) })
		}
		if errors.Is(err, errNoSuccessor) && (len(m.voters()) == 1 || time.Since(began) > m.timing.lease) || !wake.After(patience, m.timing.beat/8) {
			return api.Errorf(api.CodeFailed, "no other controller can be elected: %v", cmp.Or(err, patience.Err()))
		}
	}
}

var errNoSuccessor = errors.New("none that has a vote answers")

// transfer hands over to the voter that is furthest along, preferring one that is not leaving.
func (s *Store) transfer(ctx context.Context, m *member, term uint64) error {
	view, voters := s.View(), m.voters()
	var fit []raft.ServerID
	for _, c := range settings.Workers(view.Controllers) {
		if id, votes := voters[c.Name]; votes && id != m.id && m.transport.responsive(id, term) {
			fit = append(fit, id)
		}
	}
	if len(fit) == 0 {
		return errNoSuccessor
	}
	merit := func(id raft.ServerID) uint64 {
		matched := m.transport.follower(id, term).matched
		if view.State.Members[nodeOf(id)].Standing == ledger.Admitted {
			return matched | 1<<63
		}
		return matched
	}
	best := slices.MaxFunc(fit, func(a, b raft.ServerID) int { return cmp.Compare(merit(a), merit(b)) })
	return m.wait(ctx, func() error { return m.raft.LeadershipTransferToServer(best, raft.ServerAddress(best)).Error() })
}

// application asks the leader for a place in Raft.
type application struct{ ID raft.ServerID }

// enrol gives a store the log, and then, if it is durable, its node's vote.
func (s *Store) enrol(ctx context.Context, caller api.Caller, a application) (api.None, error) {
	m := s.current()
	if m == nil || m.raft.State() != raft.Leader {
		return api.None{}, errNoLeader
	}
	if _, known := settings.Find(s.View().Controllers, caller.Node); !known || nodeOf(a.ID) != caller.Node {
		return api.None{}, api.Errorf(api.CodeDenied, "%s is not a controller of this cluster", caller.Node)
	}
	if err := s.addLearner(ctx, m, a.ID); err != nil || inMemory(a.ID) || m.voters()[caller.Node] == a.ID {
		return api.None{}, err
	}
	term, needed := m.raft.CurrentTerm(), m.raft.CommitIndex()
	for m.transport.follower(a.ID, term).matched < needed {
		if !wake.After(ctx, m.timing.beat/8) || !m.leads(term) || !m.lists(a.ID) {
			return api.None{}, errNoLeader
		}
	}
	return api.None{}, s.promote(ctx, m, a.ID)
}

func (s *Store) addLearner(ctx context.Context, m *member, id raft.ServerID) error {
	s.membership.Lock()
	defer s.membership.Unlock()
	for _, server := range m.servers() {
		if nodeOf(server.ID) == nodeOf(id) && server.ID != id && server.Suffrage != raft.Voter {
			if err := s.remove(ctx, m, server.ID); err != nil {
				return err
			}
		}
	}
	if m.lists(id) {
		return nil
	}
	return m.wait(ctx, func() error { return m.raft.AddNonvoter(id, raft.ServerAddress(id), 0, m.timing.patience).Error() })
}

func (s *Store) promote(ctx context.Context, m *member, id raft.ServerID) error {
	s.membership.Lock()
	defer s.membership.Unlock()
	if old, votes := m.voters()[nodeOf(id)]; votes && old != id {
		if err := s.remove(ctx, m, old); err != nil {
			return err
		}
	}
	s.log.Info("a controller has caught up, and gets its vote", "node", nodeOf(id))
	return m.wait(ctx, func() error { return m.raft.AddVoter(id, raft.ServerAddress(id), 0, m.timing.patience).Error() })
}

func (s *Store) remove(ctx context.Context, m *member, id raft.ServerID) error {
	if err := m.wait(ctx, func() error { return m.raft.RemoveServer(id, 0, m.timing.patience).Error() }); err != nil {
		return err
	}
	m.transport.forget(id)
	s.refresh()
	return nil
}

// dropLearners removes the servers in memory of nodes whose disk works again.
func (s *Store) dropLearners(ctx context.Context, m *member, term uint64) error {
	voters := m.voters()
	for _, server := range m.servers() {
		if voter, votes := voters[nodeOf(server.ID)]; votes && inMemory(server.ID) &&
			(voter == m.id || m.transport.responsive(voter, term)) && !m.transport.responsive(server.ID, term) {
			s.membership.Lock()
			defer s.membership.Unlock()
			return s.remove(ctx, m, server.ID)
		}
	}
	return nil
}

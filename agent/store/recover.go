package store

import (
	"context"
	"errors"

	"github.com/hashicorp/raft"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/settings"
	"systole/internal/wake"
	"systole/internal/wire"
)

// ErrOvertaken means that a step was not taken, since what it rested on has changed.
var ErrOvertaken = api.Errorf(api.CodeConflict, "the store has changed meanwhile")

// offline stops a member, if it is still the current one, works on its volume,
// and starts the next.
func (s *Store) offline(m *member, work func(*volume) error) error {
	s.cycle.Lock()
	defer s.cycle.Unlock()
	if m == nil || s.current() != m {
		return ErrOvertaken
	}
	s.stopMember()
	defer s.startMember()
	if err := m.volume.failure(); err != nil {
		return err
	}
	return work(m.volume)
}

// decree writes a configuration and commands to the log of a stopped member, in
// a term of their own, without asking anyone. Whoever is elected under that
// configuration commits them, with all the entries before.
//
// This is what Raft's RecoverCluster does, but one write decides it, so a crash
// leaves it either not begun or bound to be finished.
func (s *Store) decree(m *member, lineage wire.Lineage, servers []raft.Server, commands []ledger.Command) error {
	v := m.volume
	if !v.durable() {
		return api.Errorf(api.CodeFailed, "%s cannot write to its disk", s.self)
	}
	entries := []*raft.Log{{Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(raft.Configuration{Servers: servers})}}
	for _, command := range commands {
		data, err := encode(command)
		if err != nil {
			return err
		}
		entries = append(entries, &raft.Log{Type: raft.LogCommand, Data: data})
	}
	for i, entry := range entries {
		entry.Index, entry.Term = m.raft.LastIndex()+1+uint64(i), m.raft.CurrentTerm()+1
	}
	if err := v.amend(func(id *identity) { id.Lineage, id.Pending, id.Shooting = lineage, entries, false }); err != nil {
		return err
	}
	s.mesh.SetLineage(lineage)
	return v.finishPending()
}

// found begins a new cluster.
func (s *Store) found(m *member, servers []raft.Server) error {
	err := s.offline(m, func(v *volume) error {
		if m.raft.LastIndex() > 0 || v.self().Lineage.ID != "" {
			return ErrOvertaken
		}
		return s.decree(m, wire.Lineage{ID: randomID()}, servers, nil)
	})
	if next := s.current(); err == nil && next != nil {
		next.hurry()
	}
	return err
}

// setAside gives up the member's store for an empty one.
func (s *Store) setAside(m *member) error {
	return s.offline(m, func(v *volume) error {
		if !v.durable() {
			s.mesh.SetLineage(wire.Lineage{})
			s.useMemory()
			return nil
		}
		v.close()
		// The term is kept: this node's executor refuses orders from lower ones.
		next, err := s.opener().replace(m.raft.CurrentTerm())
		if err != nil {
			v.fail(err)
			return err
		}
		s.use(next)
		return nil
	})
}

// CheckForce says why [Store.Force] would be refused.
func (s *Store) CheckForce() error {
	if leader := s.View().Leader; leader != "" {
		return api.Errorf(api.CodeInvalid, "the cluster has a majority, and %s is elected; there is nothing to force", leader)
	}
	current := s.Settings()
	if self, _ := current.Controller(s.self); self.Witness {
		return api.Errorf(api.CodeInvalid, "%s is a witness, which runs nothing; force one of the other controllers", s.self)
	}
	return nil
}

// Force makes this node the only voter, in a new lineage, with whatever its
// log holds. Changes that only other nodes hold are lost.
func (s *Store) Force(ctx context.Context) error {
	if err := s.CheckForce(); err != nil {
		return err
	}
	err := ErrOvertaken
	for errors.Is(err, ErrOvertaken) && s.View().Leader == "" && wake.After(ctx, s.timing().beat) {
		m := s.current()
		err = s.offline(m, func(*volume) error {
			return s.decree(m, wire.Lineage{ID: randomID()}, []raft.Server{voter(m.id)}, nil)
		})
	}
	if err != nil {
		return err
	}
	s.log.Warn("an admin has forced this node on alone, in a new lineage")
	s.update(func() { s.held, s.wary = false, false })
	_, err = s.await(ctx, func(v View) bool { return v.Leading })
	return err
}

// CheckRejoin says why [Store.Rejoin] would be refused.
func (s *Store) CheckRejoin(ctx context.Context) error { return s.findRival(ctx, s.current()) }

func (s *Store) findRival(ctx context.Context, m *member) error {
	if m == nil {
		return ErrOvertaken
	}
	rival := false
	for _, r := range s.survey(ctx, m, settings.Names(s.View().Controllers)) {
		rival = rival || r.Leads && !r.Lineage.Related(m.volume.self().Lineage)
	}
	if !rival {
		return api.Errorf(api.CodeInvalid, "%s reaches no elected node of another lineage, so there is nothing to rejoin", s.self)
	}
	return nil
}

// Rejoin sets this node's store aside, so that it catches up from a controller
// whose history has parted from its own.
func (s *Store) Rejoin(ctx context.Context) error {
	m := s.current()
	if err := s.findRival(ctx, m); err != nil {
		return err
	}
	if err := s.setAside(m); err != nil {
		return err
	}
	s.log.Warn("an admin has had this node's store set aside", "folder", s.root.State(asideFolder))
	s.update(func() {
		forgetful := s.View()
		forgetful.State, forgetful.Voters = &ledger.State{}, nil
		s.view.Store(&forgetful)
		s.held = false
	})
	_, err := s.await(ctx, func(v View) bool { return v.Leader != "" && v.State.Index > 0 })
	if errors.Is(err, context.DeadlineExceeded) {
		return api.Errorf(api.CodeTimeout, "%s has set its store aside, and has yet to catch up", s.self)
	}
	return err
}

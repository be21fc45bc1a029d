package server

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
)

func (s *Server) handleBackups() {
	api.TakeBackup.Handle(s.Mux, s.takeBackup)
	api.RestoreBackup.Handle(s.Mux, s.restoreBackup)
}

func (s *Server) takeBackup(ctx context.Context, _ api.Caller, _ api.None) (backup api.Backup, err error) {
	stale := !s.Store.View().Leading || s.Store.Verify(ctx) != nil
	state, current := s.Store.View().State, s.Store.Settings()
	if state.Config().Number == 0 {
		return backup, api.Errorf(api.CodeFailed, "%s has no configuration yet", s.Self)
	}
	backup = api.Backup{
		Key: s.Keys.Marshal(), Config: state.Config().Config, Revision: state.Config().Number, Stale: stale,
		Stacks: state.Stacks, Tickets: state.Tickets, Generations: state.Generations,
	}
	if backup.Secrets, err = s.savedSecrets(ctx); err != nil {
		return backup, err
	}
	backup.Settings, err = current.Marshal()
	return backup, err
}

func (s *Server) restoreBackup(ctx context.Context, caller api.Caller, backup api.Backup) (api.CommitReply, error) {
	if err := s.restoreSecrets(ctx, caller, backup.Secrets); err != nil {
		return api.CommitReply{}, err
	}
	for {
		state := s.Store.View().State
		config, err := withAgentState(backup.Config, state)
		if err != nil {
			return api.CommitReply{}, err
		}
		request := api.CommitRequest{
			Base: state.Config().Number, Config: config, Stacks: slices.Clone(backup.Stacks),
			Restored: true, Token: rand.Text(), Note: fmt.Sprintf("restore a backup of revision %d", backup.Revision),
		}
		for _, stack := range state.Stacks {
			if !slices.ContainsFunc(backup.Stacks, func(kept api.Stack) bool { return kept.Name == stack.Name }) {
				request.Stacks = append(request.Stacks, api.Stack{Name: stack.Name})
			}
		}
		// Credentials are revoked first, so that no restored connection can accept a revoked one.
		for _, node := range slices.Sorted(maps.Keys(backup.Generations)) {
			if generation := backup.Generations[node]; generation > state.Generations[node] {
				if err := s.Store.Propose(ctx, ledger.Command{Revoke: &ledger.Revoke{Node: node, Generation: generation}}); err != nil {
					return api.CommitReply{}, err
				}
			}
		}
		reply, err := s.commit(ctx, caller, request)
		if err == nil {
			return reply, s.restoreTickets(ctx, backup.Tickets)
		}
		if api.CodeOf(err) != api.CodeConflict {
			return reply, err
		}
	}
}

// withAgentState gives a saved configuration what resource agents have written since.
func withAgentState(saved []byte, state *ledger.State) ([]byte, error) {
	next, err := cib.Parse(saved)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "the backup's configuration: %v", err)
	}
	if current, err := cib.Parse(state.Config().Config); err == nil {
		state.AgentState.Keep(next, current)
	}
	return next.CompactXML(), nil
}

// restoreTickets adds the tickets that the cluster lacks. It grants none, since another site may hold them by now.
func (s *Server) restoreTickets(ctx context.Context, tickets []cib.TicketState) error {
	for _, ticket := range tickets {
		if slices.ContainsFunc(s.Store.View().State.Tickets, func(held cib.TicketState) bool { return held.ID == ticket.ID }) {
			continue
		}
		ticket.Granted, ticket.LastGranted = false, 0
		if err := s.Store.Propose(ctx, ledger.Command{Ticket: &api.TicketRequest{State: ticket}}); err != nil {
			return err
		}
	}
	return nil
}

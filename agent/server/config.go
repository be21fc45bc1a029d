package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
)

func (s *Server) handleConfig() {
	api.Commit.Handle(s.Mux, s.commit)
	api.Revisions.Handle(s.Mux, func(_ context.Context, _ api.Caller, request api.RevisionsRequest) ([]api.Revision, error) {
		revisions := slices.Clone(s.Store.View().State.Revisions)
		for i := range revisions {
			if !slices.Contains(request.WithConfig, revisions[i].Number) {
				revisions[i].Config = nil
			}
		}
		return revisions, nil
	})
	api.Stacks.Handle(s.Mux, func(context.Context, api.Caller, api.None) (api.StacksReply, error) {
		state := s.Store.View().State
		return api.StacksReply{Revision: state.Config().Number, Stacks: state.Stacks}, nil
	})
	api.AgentState.Handle(s.Mux, func(context.Context, api.Caller, api.None) (cib.AgentState, error) {
		return s.Store.View().State.AgentState, nil
	})
	api.SetTicket.Handle(s.Mux, s.setTicket)
}

// setTicket refuses a change that was made from an older state, since it could grant a revoked ticket again.
func (s *Server) setTicket(ctx context.Context, caller api.Caller, request api.TicketRequest) (none api.None, err error) {
	if request.State.ID == "" {
		return none, api.Errorf(api.CodeInvalid, "a ticket needs a name")
	}
	s.committing.Lock()
	defer s.committing.Unlock()
	status := cib.Status{Tickets: s.Store.View().State.Tickets}
	if request.Base != nil && !request.Base.Equal(status.Ticket(request.State.ID)) {
		return none, api.Errorf(api.CodeConflict, "the ticket %s has changed meanwhile", request.State.ID)
	}
	request.Base = nil
	act := newAct(ctx, caller, describeTicket(status.Ticket(request.State.ID), request))
	// A ticket manager such as booth renews a ticket's expiry every few minutes.
	act.Steers, act.Routine = true, act.Routine || strings.HasPrefix(act.What, "change ") && !attended(act.Origin)
	return none, s.propose(ctx, ledger.Command{Ticket: &request, Acts: []api.Act{act}})
}

// propose commits a command. It waits for the outcome even if the caller
// has gone, so that the lock on commits is held until then.
func (s *Server) propose(ctx context.Context, command ledger.Command) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	err := s.Store.Propose(ctx, command)
	if code := api.CodeOf(err); err == nil || code == api.CodeUnknown || code == api.CodeTimeout {
		for _, act := range command.Acts {
			s.logAct(act)
		}
	}
	return err
}

func (s *Server) commit(ctx context.Context, caller api.Caller, request api.CommitRequest) (api.CommitReply, error) {
	s.committing.Lock()
	defer s.committing.Unlock()
	state := s.Store.View().State
	if number := state.Committed(request.Token); number != 0 {
		return api.CommitReply{Revision: number, Changed: true}, nil
	}
	base := state.Config()
	if request.Base != base.Number {
		return api.CommitReply{},
			api.Errorf(api.CodeConflict, "the configuration is now at revision %d, not %d", base.Number, request.Base)
	}
	if len(request.Stacks) > 0 && caller.Right < api.RightAdmin {
		return api.CommitReply{}, api.Errorf(api.CodeDenied, "only an admin may change stacks")
	}
	prepared, err := s.prepare(caller, base, request)
	if err != nil {
		return api.CommitReply{}, err
	}
	if !prepared.changed && len(request.Stacks) == 0 {
		return api.CommitReply{Revision: base.Number}, s.Store.Verify(ctx)
	}
	act := newAct(ctx, caller, cmp.Or(request.Note, "change the configuration"))
	act.Revision, act.Steers = base.Number+1, true
	revision := api.Revision{
		At: act.At, User: act.Actor(), Node: act.Node, Note: request.Note, Token: request.Token,
		Config: prepared.document, Routine: act.Routine,
	}
	commit := &ledger.Commit{Base: base.Number, Revision: revision, Stacks: request.Stacks, Stashed: prepared.stashed()}
	if act.Routine {
		commit.AgentWrites = cib.ChangedAttributes(prepared.current, prepared.next)
	}
	err = s.propose(ctx, ledger.Command{Commit: commit, Acts: []api.Act{act}})
	return api.CommitReply{Revision: base.Number + 1, Changed: true}, err
}

// preparedCommit is a validated change: the documents before and after it, and the one to store.
type preparedCommit struct {
	current, next *cib.Element
	document      []byte
	changed       bool
}

// stashed lists the parameters that the change moves out of the configuration and onto the nodes.
func (p preparedCommit) stashed() []cib.ParameterKey {
	stashed := cib.StashedIn(p.next)
	if len(stashed) == 0 || p.current == nil {
		return nil
	}
	before := cib.StashedIn(p.current)
	return slices.DeleteFunc(stashed, func(key cib.ParameterKey) bool { return slices.Contains(before, key) })
}

// prepare turns what a caller sent into the document to store.
func (s *Server) prepare(caller api.Caller, base api.Revision, request api.CommitRequest) (preparedCommit, error) {
	next, err := cib.Parse(request.Config)
	if err != nil {
		return preparedCommit{}, api.Errorf(api.CodeInvalid, "%v", err)
	}
	var current *cib.Element
	if base.Number > 0 {
		if current, err = cib.Parse(base.Config); err != nil {
			return preparedCommit{}, err
		}
	}
	if restricted(caller) {
		if next, err = permitted(caller, current, next); err != nil {
			return preparedCommit{}, err
		}
	}
	normalize(next, s.Store.View().Controllers)
	validate := cib.ValidateChange
	if request.Lenient {
		validate = cib.ValidateLenientChange
	}
	if err := validate(current, next); err != nil {
		return preparedCommit{}, api.Errorf(api.CodeInvalid, "%v", err)
	}
	if err := s.vetDevices(current, next, request.Restored); err != nil {
		return preparedCommit{}, err
	}
	changed := raiseEpoch(current, next)
	document := next.CompactXML()
	if changed {
		s.keepAbridged(document, next) // which spares the next read a parse
	}
	return preparedCommit{current, next, document, changed}, nil
}

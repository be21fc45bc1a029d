package store

import (
	"context"
	"errors"
	"net"

	"github.com/hashicorp/raft"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/wake"
	"systole/internal/wire"
)

// The calls between stores.
var (
	proposeCall = api.Method[proposal, outcome]{Name: "propose"}
	readCall    = api.Method[api.None, uint64]{Name: "read"}
	termCall    = api.Method[raft.ServerID, uint64]{Name: "term"}
	joinCall    = api.Method[application, api.None]{Name: "join"}
	retireCall  = api.Method[raft.ServerID, api.None]{Name: "retire"}
	surveyCall  = api.Method[api.None, report]{Name: "survey"}
)

// proposal is an encoded command, and what the leader must know of it.
type proposal struct {
	Entry    []byte
	Protocol int
}

// outcome is where a command was logged, and why the ledger refused it, if it did.
type outcome struct {
	Index   uint64
	Refusal *api.Error
}

// maxEntry bounds a command.
const maxEntry = 64 << 20

var errNoLeader = api.Errorf(api.CodeNoQuorum, "no node is elected: this one does not reach a majority of the controllers")

func (s *Store) handleCalls() {
	proposeCall.Handle(s.calls, s.logEntry)
	readCall.Handle(s.calls, s.readIndex)
	termCall.Handle(s.calls, s.tellTerm)
	joinCall.Handle(s.calls, s.enrol)
	retireCall.Handle(s.calls, s.dismiss)
	s.mesh.Handle(callService, serveCalls(s.calls))

	surveys := api.Mux{}
	surveyCall.Handle(surveys, s.tellReport)
	s.mesh.Handle(wire.SurveyService, serveCalls(surveys))
	s.mesh.Handle(raftService, s.serveRaft)
	s.mesh.Handle(beatService, s.serveBeats)
}

func serveCalls(mux api.Mux) wire.Handler {
	return func(ctx context.Context, peer string, conn net.Conn) { api.ServeConn(ctx, conn, calledBy(peer, mux)) }
}

func calledBy(node string, mux api.Mux) api.TransportFunc {
	return func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = api.Caller{Right: api.RightAdmin, Node: node}
		return mux.RoundTrip(ctx, call)
	}
}

func (s *Store) client(node, service string) api.Transport {
	return api.NewClient(func(ctx context.Context) (net.Conn, error) { return s.mesh.Dial(ctx, node, service) })
}

// askLeader makes a call of the leader, waiting out an election if it must. It
// calls again only if the call surely had no effect.
func askLeader[Request, Reply any](
	ctx context.Context, s *Store, method api.Method[Request, Reply],
	here func(context.Context, api.Caller, Request) (Reply, error), request Request,
) (reply Reply, err error) {
	timing := s.timing()
	patience, cancel := context.WithTimeout(ctx, timing.patience)
	defer cancel()
	for patience.Err() == nil {
		view, err := s.await(patience, func(v View) bool { return v.Leader != "" })
		if err != nil {
			break
		}
		if view.Leader == s.self {
			reply, err = here(ctx, api.Caller{Node: s.self}, request)
		} else {
			calling, stop := s.whileLeader(ctx, view)
			reply, err = method.Call(calling, s.client(view.Leader, callService), request)
			stop()
		}
		if code := api.CodeOf(err); err == nil || code != api.CodeNoQuorum && code != api.CodeUnreachable {
			return reply, err
		}
		wake.After(patience, timing.beat/4)
	}
	return reply, errNoLeader
}

// whileLeader returns a context that ends soon after a view's leader has gone.
func (s *Store) whileLeader(ctx context.Context, view View) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_, _ = s.await(ctx, func(v View) bool { return v.Leader != view.Leader || v.Term != view.Term })
		wake.After(ctx, s.timing().election) // one that has only stepped down still answers
		cancel(api.Errorf(api.CodeUnknown, "the elected node %s was lost before it answered", view.Leader))
	}()
	return ctx, func() { cancel(nil) }
}

// Propose commits a command, and returns the ledger's verdict once this node has
// applied it. The code is [api.CodeNoQuorum] if the command was surely not
// logged, and [api.CodeUnknown] if it may yet take effect.
func (s *Store) Propose(ctx context.Context, command ledger.Command) error {
	entry, err := encode(command)
	if err != nil {
		return err
	}
	if len(entry) > maxEntry {
		return api.Errorf(api.CodeInvalid, "the change is over the limit of %d MiB", maxEntry>>20)
	}
	if command.Term != 0 && command.Term < s.View().Term {
		return api.Errorf(api.CodeNoQuorum, "another node has been elected")
	}
	result, err := askLeader(ctx, s, proposeCall, s.logEntry, proposal{entry, command.Protocol})
	if code := api.CodeOf(err); code == api.CodeNoQuorum || code == api.CodeUnsupported {
		return err
	}
	if err == nil {
		err = s.catchUp(ctx, result.Index)
	}
	switch {
	case result.Refusal != nil:
		return result.Refusal
	case err != nil:
		return api.Errorf(api.CodeUnknown, "the change may or may not have been made: %v", err)
	}
	return nil
}

// catchUp waits until this node has applied a committed entry, or has long been without a leader.
func (s *Store) catchUp(ctx context.Context, index uint64) error {
	for {
		view, err := s.await(ctx, func(v View) bool { return v.State.Index >= index || v.Leader == "" })
		if err != nil || view.State.Index >= index {
			return err
		}
		patience, cancel := context.WithTimeout(ctx, s.timing().patience)
		_, err = s.await(patience, func(v View) bool { return v.State.Index >= index || v.Leader != "" })
		cancel()
		if err != nil {
			return errNoLeader
		}
	}
}

// leading returns the member and its view, if this node may act as the leader.
func (s *Store) leading() (*member, View, error) {
	m, view := s.current(), s.View()
	if m == nil || !view.Leading || !m.leads(view.Term) {
		return nil, view, errNoLeader
	}
	return m, view, nil
}

func (s *Store) logEntry(ctx context.Context, _ api.Caller, p proposal) (outcome, error) {
	m, view, err := s.leading()
	if err != nil {
		return outcome{}, err
	}
	if inUse := max(view.State.Protocol, 1); p.Protocol > inUse {
		return outcome{}, api.Errorf(api.CodeUnsupported,
			"this needs protocol %d, and some controller may still speak only %d; finish the upgrade first", p.Protocol, inUse)
	}
	var future raft.ApplyFuture
	err = m.wait(ctx, func() error {
		future = m.raft.Apply(p.Entry, 0)
		return future.Error()
	})
	switch {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return outcome{}, errNoLeader
	case err != nil:
		return outcome{}, api.Errorf(api.CodeUnknown, "%v", err)
	}
	result := outcome{Index: future.Index()}
	if refusal, refused := future.Response().(error); refused {
		result.Refusal = &api.Error{Code: api.CodeOf(refusal), Message: refusal.Error()}
	}
	return result, nil
}

// Verify returns once this node's view includes every change that was
// acknowledged before the call.
func (s *Store) Verify(ctx context.Context) error {
	index, err := askLeader(ctx, s, readCall, s.readIndex, api.None{})
	if api.CodeOf(err) == api.CodeUnknown {
		index, err = askLeader(ctx, s, readCall, s.readIndex, api.None{})
	}
	if err != nil {
		return err
	}
	return s.catchUp(ctx, index)
}

// readIndex returns the leader's applied index, once a majority has said that
// it knows of no later term. Raft's own check would count servers without a
// vote, and heartbeats that were sent before the call.
func (s *Store) readIndex(ctx context.Context, _ api.Caller, _ api.None) (uint64, error) {
	m, view, err := s.leading()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, m.timing.lease)
	defer cancel()
	voters := m.voters()
	agreed, needed, asked := make(chan bool, len(voters)), len(voters)/2+1, 1
	for node, id := range voters {
		if id == m.id {
			agreed <- m.leads(view.Term)
			continue
		}
		// Those beyond a majority are asked only if the first are slow.
		delay := m.timing.beat / 4
		if asked < needed && m.transport.responsive(id, view.Term) {
			asked, delay = asked+1, 0
		}
		go func() {
			if delay > 0 && !wake.After(ctx, delay) {
				agreed <- false
				return
			}
			term, err := termCall.Call(ctx, s.client(node, callService), id)
			agreed <- err == nil && term <= view.Term
		}()
	}
	for range voters {
		if <-agreed {
			if needed--; needed == 0 {
				return s.View().State.Index, nil
			}
		}
	}
	return 0, errNoLeader
}

func (s *Store) tellTerm(_ context.Context, _ api.Caller, id raft.ServerID) (uint64, error) {
	m := s.current()
	if m == nil || m.id != id {
		return 0, errNoLeader
	}
	return m.raft.CurrentTerm(), nil
}

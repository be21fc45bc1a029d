package store

import (
	"context"
	"errors"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/internal/api"
)

var errStopped = errors.New("the agent is stopping")

// ask makes a request of the node, and waits for the reply. gaveUp is why it did not come, if it did not.
func (s *Store) ask(ctx context.Context, request func(reply func(error))) (reply, gaveUp error) {
	replies := make(chan error, 1)
	s.post(func() {
		if ctx.Err() == nil {
			request(func(err error) { replies <- err })
		}
	})
	select {
	case reply = <-replies:
		return reply, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-s.stopped:
		return nil, errStopped
	}
}

func (s *Store) call(ctx context.Context, request func(reply func(error))) error {
	reply, gaveUp := s.ask(ctx, request)
	if gaveUp != nil {
		return gaveUp
	}
	return reply
}

// Propose commits a command, and returns the ledger's verdict once this node has
// applied it. The code is [api.CodeNoQuorum] if the command was surely not
// logged, and [api.CodeUnknown] if it may yet take effect.
func (s *Store) Propose(ctx context.Context, command ledger.Command) error {
	encoded, err := consensus.Encode(command)
	if err == nil {
		err = s.checkProtocol(ctx, command.Protocol)
	}
	if err != nil {
		return err
	}
	verdict, gaveUp := s.ask(ctx, func(reply func(error)) { s.node.Propose(encoded, reply) })
	if gaveUp != nil {
		return api.Errorf(api.CodeUnknown, "the change may or may not have been made: %v", gaveUp)
	}
	return verdict
}

func (s *Store) checkProtocol(ctx context.Context, needed int) error {
	inUse := func() int { return max(s.View().State.Protocol, 1) }
	if needed <= inUse() {
		return nil
	}
	if err := s.Verify(ctx); err != nil || needed <= inUse() {
		return err
	}
	return api.Errorf(api.CodeUnsupported,
		"this needs protocol %d, and some controller may still speak only %d; finish the upgrade first", needed, inUse())
}

// Verify returns once this node's view includes every change that was acknowledged before the call.
func (s *Store) Verify(ctx context.Context) error {
	err, gaveUp := s.ask(ctx, s.node.Verify)
	if gaveUp != nil {
		return consensus.ErrNoLeader
	}
	return err
}

// Handover has another controller elected, if this one leads.
func (s *Store) Handover(ctx context.Context) error { return s.call(ctx, s.node.Handover) }

// Retire is the last step of a clean stop, after the departure is committed.
// The node hands over, and in a pair gives up its vote so that the other can go on.
func (s *Store) Retire(ctx context.Context) error {
	if voters := s.View().Voters; len(voters) == 1 && voters[0] == s.self {
		return nil
	}
	return s.call(ctx, s.node.Retire)
}

// CheckForce says why [Store.Force] would be refused.
func (s *Store) CheckForce() error {
	return s.call(context.Background(), func(reply func(error)) { reply(s.node.CheckForce()) })
}

// Force makes this node the only voter, in a new lineage, with whatever its
// log holds. Changes that only other nodes hold are lost.
func (s *Store) Force(ctx context.Context) error {
	err := s.call(ctx, s.node.Force)
	if err == nil {
		_, err = s.await(ctx, func(v View) bool { return v.Leading })
	}
	return err
}

// CheckRejoin says why [Store.Rejoin] would be refused.
func (s *Store) CheckRejoin(ctx context.Context) error {
	return s.call(ctx, func(reply func(error)) { reply(s.node.CheckRejoin()) })
}

// Rejoin sets this node's store aside, so that it catches up from a controller
// whose history has parted from its own.
func (s *Store) Rejoin(ctx context.Context) error {
	if err := s.call(ctx, s.node.Rejoin); err != nil {
		return err
	}
	_, err := s.await(ctx, func(v View) bool { return v.Leader != "" && v.State.Index > 0 })
	if errors.Is(err, context.DeadlineExceeded) {
		return api.Errorf(api.CodeTimeout, "%s has set its store aside, and has yet to catch up", s.self)
	}
	return err
}

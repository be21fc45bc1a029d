package server

import (
	"context"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/agent/runner"
	"systole/cib"
	"systole/internal/api"
)

// maxPatience bounds one long poll.
const maxPatience = time.Minute

func (s *Server) handleControl() {
	api.Settle.Handle(s.Mux, s.settle)
	api.Events.Handle(s.Mux, s.events)
	api.CurrentPlan.Handle(s.Mux, func(ctx context.Context, _ api.Caller, _ api.None) (steps []api.Step, err error) {
		err = s.awaitElected(ctx, func(c *controller.Controller, _ runner.Turn) bool {
			steps = c.Steps()
			return true
		})
		return steps, err
	})
	api.Cleanup.Handle(s.Mux,
		func(ctx context.Context, _ api.Caller, request api.CleanupRequest) (cleaned []api.Cleaned, err error) {
			err = s.command(ctx, func(c *controller.Controller) (err error) {
				cleaned, err = c.Cleanup(request)
				return err
			})
			return cleaned, err
		})
	api.Connect.Handle(s.Mux, func(ctx context.Context, _ api.Caller, request api.ConnectRequest) (api.None, error) {
		return api.None{}, s.command(ctx, func(c *controller.Controller) error { return c.Connect(request) })
	})
	api.Fail.Handle(s.Mux, func(ctx context.Context, caller api.Caller, request api.FailRequest) (api.None, error) {
		part := cib.NodeState{Name: request.Node, Resources: []cib.History{{ID: request.Resource}}}
		if err := s.mayWriteStatus(caller, part); err != nil {
			return api.None{}, err
		}
		return api.None{}, s.command(ctx, func(c *controller.Controller) error { return c.Fail(request) })
	})
}

// obeyPatience is how long a command waits for executors to have obeyed it. It
// may be queued behind the very agent that gave it, so it cannot wait for ever.
const obeyPatience = 2 * time.Second

// command has the controller give orders, and waits for the status to show them.
func (s *Server) command(ctx context.Context, give func(*controller.Controller) error) error {
	refusal := errNotElected
	if err := s.Runner.Do(ctx, func(turn runner.Turn) {
		if c := turn.Elected(); c != nil {
			refusal = give(c)
		}
	}); err != nil {
		return err
	}
	if refusal == nil {
		ctx, cancel := context.WithTimeout(ctx, obeyPatience)
		defer cancel()
		_ = s.awaitElected(ctx, func(c *controller.Controller, _ runner.Turn) bool { return c.Obeyed() })
	}
	return refusal
}

func (s *Server) settle(ctx context.Context, _ api.Caller, request api.SettleRequest) (progress api.Progress, err error) {
	deadline := time.Now().Add(min(request.Patience, maxPatience))
	err = s.awaitElected(ctx, func(c *controller.Controller, _ runner.Turn) bool {
		if !c.Settled() && time.Now().Before(deadline) {
			return false
		}
		progress = c.Progress()
		return true
	})
	return progress, err
}

func (s *Server) events(ctx context.Context, _ api.Caller, request api.EventsRequest) (events []api.Event, err error) {
	deadline := time.Now().Add(min(request.Patience, maxPatience))
	err = s.Runner.Await(ctx, func(turn runner.Turn) bool {
		events = ledger.EventsAfter(turn.World.Ledger.Events, request.After)
		if turn.Controller != nil {
			events = turn.Controller.Events(request.After)
		}
		return len(events) > 0 || !time.Now().Before(deadline)
	})
	return events, err
}

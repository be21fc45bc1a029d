package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/runner"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/internal/wake"
)

func (s *Server) handleFencing() {
	s.handleDrills()
	api.FenceNode.Handle(s.Mux, s.fenceNode)
	api.ForgetFences.Handle(s.Mux, func(ctx context.Context, _ api.Caller, target string) (api.None, error) {
		return api.None{}, s.Store.Propose(ctx, ledger.Command{ForgetFences: &ledger.ForgetFences{Target: target}})
	})
}

func (s *Server) fenceNode(ctx context.Context, caller api.Caller, request api.FenceRequest) (result api.Fence, err error) {
	if !s.knows(request.Target) {
		return result, api.Errorf(api.CodeNotFound, "there is no node %s", request.Target)
	}
	if !slices.Contains([]cib.Task{"", cib.TaskReboot, cib.TaskOff, cib.TaskOn}, request.Action) {
		return result, api.Errorf(api.CodeInvalid, "%q is no fencing action: use reboot, off or on", request.Action)
	}
	act := newAct(ctx, caller, "")
	reason := cmp.Or(request.Reason,
		fmt.Sprintf("%s on %s asked for it", act.Actor(), act.Node)+phrase.Labelled(": ", act.Origin.Reason))
	if request.Confirm {
		return s.confirm(ctx, request.Target, reason)
	}
	if view := s.Store.View(); view.Leader == "" {
		return s.fenceWithoutQuorum(ctx, caller, request, view.State.Index)
	}

	demand := &fencer.Demand{Target: request.Target, Reason: reason, Only: request.Only}
	var owner *controller.Controller
	var obstacle error
	if err := s.Runner.Do(ctx, func(turn runner.Turn) {
		if owner = turn.Elected(); owner != nil {
			demand.Action, demand.Since = cmp.Or(request.Action, turn.World.Options.FenceAction), turn.World.Ledger.Index
			owner.RequestFence(demand)
		}
	}); err != nil || owner == nil {
		return result, cmp.Or(err, errNotElected)
	}
	defer func() {
		_ = s.Runner.Do(context.WithoutCancel(ctx), func(runner.Turn) { owner.WithdrawFence(demand) })
	}()
	err = s.Runner.Await(ctx, func(turn runner.Turn) bool {
		if met := demand.Met(turn.World.Ledger); met != nil {
			result = met.Fence
			return true
		}
		// Half of a pair that fences the other half is elected again before
		// it has the result, so that election is no obstacle.
		halved := turn.Store.Partner == request.Target && turn.World.Ledger.UnderFire(request.Target)
		if obstacle = demand.Obstacle(turn.World.World); obstacle == nil && turn.Elected() != owner && !halved {
			obstacle = api.Errorf(api.CodeUnknown, "another node was elected meanwhile; see systole fence history")
		}
		return obstacle != nil
	})
	return result, cmp.Or(err, obstacle)
}

// awaitsPair reports whether this node is half of a pair, and is about to either fence its
// silent partner or hear it again. It is false once a fencing has failed.
func (s *Server) awaitsPair() bool {
	view := s.Store.View()
	stuck := view.Trouble.Pair != "" || view.Trouble.Disk != nil || len(view.Trouble.Foreign) > 0
	isFollowingHalf := view.Partner != "" && view.Votes && !view.Leading
	return isFollowingHalf && !stuck && !s.Heartbeats.View().Peer(view.Partner).Reachable()
}

// fenceWithoutQuorum serves a request on half of a pair that has lost its partner. It waits until the node has
// fenced the partner by itself, which may meet the request, or until there is an elected node to ask.
func (s *Server) fenceWithoutQuorum(
	ctx context.Context, caller api.Caller, request api.FenceRequest, since uint64,
) (api.Fence, error) {
	var deadline time.Time
	for {
		view := s.Store.View()
		switch {
		case view.Leading:
			if met := (fencer.Demand{Target: request.Target, Action: request.Action, Since: since}).Met(view.State); met != nil {
				return met.Fence, nil
			}
			return s.fenceNode(ctx, caller, request)
		case view.Leader != "" && view.Leader != s.Self:
			return api.FenceNode.Call(ctx, s.Peer(view.Leader, caller), request)
		case s.awaitsPair():
			deadline = time.Now().Add(s.patience(api.Elected))
		case time.Now().After(deadline), view.Trouble.Pair != "":
			return api.Fence{}, api.Errorf(api.CodeNoQuorum, "%s has no quorum, so it fences nobody; see systole status", s.Self)
		}
		if !wake.After(ctx, 20*time.Millisecond) {
			return api.Fence{}, context.Cause(ctx)
		}
	}
}

// confirm records an admin's statement that a node is off. It refuses if the node's heartbeats are arriving.
func (s *Server) confirm(ctx context.Context, target, reason string) (api.Fence, error) {
	state, peer := s.Store.View().State, s.Heartbeats.View().Peer(target)
	member := state.Members[target]
	// Heartbeats from a machine that is waiting to replace the node do not show that the old machine is running.
	replacement := state.Displaces(ledger.Arrival{Node: target, Boot: peer.Last.Boot, Machine: peer.Last.Machine})
	if peer.Running() && !replacement {
		return api.Fence{}, api.Errorf(api.CodeInvalid, "%s is running: its heartbeats are arriving. Power it off first", target)
	}
	now := time.Now()
	record := api.Fence{
		Target: target, Boot: member.Boot, Action: cib.TaskOff, State: api.FenceDone,
		Origin: s.Self, Reason: reason, Began: now, Ended: now,
	}
	if s.Store.View().Leader == "" {
		return record, s.Store.Confirm(record)
	}
	return record, s.Store.Propose(ctx, ledger.Command{Intend: &ledger.Attempt{Fence: record}})
}

package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"systole/agent/conductor"
	"systole/agent/controller"
	"systole/agent/fencer"
	"systole/agent/ledger"
	"systole/cib"
	"systole/executor/fence"
	"systole/internal/api"
	"systole/internal/settings"
)

// checkOwnFencing is one controller's share of [api.CheckFencing].
var checkOwnFencing = api.Method[api.None, []api.FenceCheck]{Name: "check-own-fencing", Right: api.RightAdmin, Repeatable: true}

func (s *Server) handleFencing() {
	api.FenceNode.Handle(s.Mux, s.fenceNode)
	api.ForgetFences.Handle(s.Mux, func(ctx context.Context, _ api.Caller, target string) (api.None, error) {
		return api.None{}, s.Store.Propose(ctx, ledger.Command{ForgetFences: &ledger.ForgetFences{Target: target}})
	})
	api.CheckFencing.Handle(s.Mux, s.checkFencing)
	checkOwnFencing.Handle(s.Mux, s.checkOwnFencing)
}

func (s *Server) fenceNode(ctx context.Context, caller api.Caller, request api.FenceRequest) (result api.Fence, err error) {
	if !s.knows(request.Target) {
		return result, api.Errorf(api.CodeNotFound, "there is no node %s", request.Target)
	}
	if !slices.Contains([]cib.Task{"", cib.TaskReboot, cib.TaskOff, cib.TaskOn}, request.Action) {
		return result, api.Errorf(api.CodeInvalid, "%q is no fencing action: use reboot, off or on", request.Action)
	}
	reason := cmp.Or(request.Reason, fmt.Sprintf("%s on %s asked for it", caller.User, caller.Node))
	if request.Confirm {
		return s.confirm(ctx, request.Target, reason)
	}
	if s.Store.View().Leader == "" {
		return result, api.Errorf(api.CodeNoQuorum, "%s has no quorum, so it fences nobody; see systole status", s.Self)
	}

	demand := &fencer.Demand{Target: request.Target, Reason: reason}
	var owner *controller.Controller
	var obstacle error
	if err := s.Conductor.Do(ctx, func(turn conductor.Turn) {
		if owner = turn.Elected(); owner != nil {
			demand.Action, demand.Since = cmp.Or(request.Action, turn.World.Options.FenceAction), turn.World.Ledger.Index
			owner.RequestFence(demand)
		}
	}); err != nil || owner == nil {
		return result, cmp.Or(err, errNotElected)
	}
	defer func() {
		_ = s.Conductor.Do(context.WithoutCancel(ctx), func(conductor.Turn) { owner.WithdrawFence(demand) })
	}()
	err = s.Conductor.Await(ctx, func(turn conductor.Turn) bool {
		if met := demand.Met(turn.World.Ledger); met != nil {
			result = met.Fence
			return true
		}
		// Half of a pair that fences the other is elected anew before it has the result.
		halved := turn.Store.Peer(s.Self) == request.Target && turn.World.Ledger.UnderFire(request.Target)
		if obstacle = demand.Obstacle(turn.World.World); obstacle == nil && turn.Elected() != owner && !halved {
			obstacle = api.Errorf(api.CodeUnknown, "another node was elected meanwhile; see systole fence history")
		}
		return obstacle != nil
	})
	return result, cmp.Or(err, obstacle)
}

// confirm takes an admin's word that a node is off, unless the node is heard.
func (s *Server) confirm(ctx context.Context, target, reason string) (api.Fence, error) {
	member := s.Store.View().State.Members[target]
	if peer := s.Pulse.View().Peer(target); peer.Reachable() {
		return api.Fence{}, api.Errorf(api.CodeInvalid, "%s is running: its heartbeats are arriving. Power it off first", target)
	}
	now := time.Now()
	record := api.Fence{
		Target: target, Boot: member.Boot, Action: cib.TaskOff, State: api.FenceDone,
		Origin: s.Self, Reason: reason, Began: now, Ended: now,
	}
	if s.Store.View().Leader == "" {
		return record, s.ConfirmAlone(record)
	}
	return record, s.Store.Propose(ctx, ledger.Command{Intend: &ledger.Attempt{Fence: record}})
}

// checkFencing asks one controller at a time, since many devices take only one session.
func (s *Server) checkFencing(ctx context.Context, caller api.Caller, _ api.None) (checks []api.FenceCheck, err error) {
	for _, peer := range s.Pulse.View().Peers {
		if peer.Witness || !peer.Reachable() {
			continue
		}
		theirs, err := checkOwnFencing.Call(ctx, s.Peer(peer.Name, caller), api.None{})
		if err != nil {
			theirs = []api.FenceCheck{{From: peer.Name, Error: err.Error()}}
		}
		checks = append(checks, theirs...)
	}
	return checks, ctx.Err()
}

// maxTried bounds the nodes whose devices a check asks. Of the rest, it makes sure only that they have one.
const maxTried = settings.MaxControllers

func (s *Server) checkOwnFencing(ctx context.Context, _ api.Caller, _ api.None) ([]api.FenceCheck, error) {
	world := s.Conductor.World()
	policy := world.Policy
	if policy == nil {
		return nil, api.Errorf(api.CodeFailed, "the cluster has no configuration yet")
	}
	controllers := settings.Names(settings.Workers(s.Store.View().Controllers))
	var checks []api.FenceCheck
	for i, name := range slices.Concat(controllers, remotesIn(world.Config.Resources)) {
		target := policy.Target(name)
		fencesItself := i < len(controllers) && world.Options.WatchdogTimeout != 0
		switch {
		case name == s.Self:
		case !fencesItself && len(fence.Candidates(policy.Topology, target, "")) == 0:
			checks = append(checks, api.FenceCheck{From: s.Self, Target: name, Error: "no device is for this node; see pcmk_host_list and pcmk_host_map"})
		case i < maxTried:
			for _, finding := range s.Fences.Check(ctx, policy.Topology, target, s.Self, policy.Timeout) {
				check := api.FenceCheck{From: s.Self, Device: finding.Device, Target: name, Power: finding.Power}
				if finding.Err != nil {
					check.Error = finding.Err.Error()
				}
				checks = append(checks, check)
			}
		}
	}
	return checks, nil
}

// remotesIn lists the remote nodes that resources connect to. Guests need no device, and are left out.
func remotesIn(resources []*cib.Resource) (names []string) {
	for _, r := range resources {
		if r.Agent.IsConnection() {
			names = append(names, r.ID)
		}
		names = append(names, remotesIn(r.Children)...)
	}
	return names
}

package server

import (
	"context"
	"slices"

	"systole/agent/runner"
	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/api"
	"systole/internal/settings"
)

// checkOwnFencing is the part of [api.CheckFencing] that each controller does.
var checkOwnFencing = api.Method[api.None, []api.FenceCheck]{Name: "check-own-fencing", Right: api.RightAdmin, Repeatable: true}

func (s *Server) handleDevices() {
	api.ListDevices.Handle(s.Mux, s.listDevices)
	api.AskDevice.Handle(s.Mux, s.askDevice)
	api.CheckFencing.Handle(s.Mux, s.checkFencing)
	checkOwnFencing.Handle(s.Mux, s.checkOwnFencing)
}

// devices waits until this node has taken in a revision, and returns its fence devices.
func (s *Server) devices(ctx context.Context, revision uint64) (devices []cib.FenceDevice, err error) {
	if revision == 0 {
		return nil, errNoConfiguration
	}
	err = s.Runner.Await(ctx, func(turn runner.Turn) bool {
		if turn.World.Policy == nil || turn.World.Ledger.Config().Number < revision {
			return false
		}
		devices = turn.World.Policy.Topology.Devices
		return true
	})
	return devices, err
}

func (s *Server) listDevices(ctx context.Context, _ api.Caller, target string) (api.DeviceList, error) {
	list := api.DeviceList{Revision: s.Store.View().State.Config().Number}
	devices, err := s.devices(ctx, list.Revision)
	if target != "" {
		devices = slices.Concat(fencing.Candidates(fencing.Topology{Devices: devices}, fencing.Target{Name: target}, "")...)
	}
	for _, device := range devices {
		list.IDs = append(list.IDs, device.ID)
	}
	return list, err
}

func (s *Server) askDevice(ctx context.Context, _ api.Caller, question api.DeviceQuestion) ([]string, error) {
	devices, err := s.devices(ctx, question.Revision)
	switch i := slices.IndexFunc(devices, func(d cib.FenceDevice) bool { return d.ID == question.Device }); {
	case err != nil:
		return nil, err
	case i < 0:
		return nil, api.Errorf(api.CodeNotFound, "there is no enabled fence device %q", question.Device)
	case question.Plugs:
		return s.Fences.Plugs(ctx, devices[i], question.Timeout)
	default:
		return nil, s.Fences.Monitor(ctx, devices[i], question.Timeout)
	}
}

var errNoConfiguration = api.Errorf(api.CodeFailed, "the cluster has no configuration yet")

// checkFencing asks one controller at a time, since many devices take only one session.
func (s *Server) checkFencing(ctx context.Context, caller api.Caller, _ api.None) (checks []api.FenceCheck, err error) {
	for _, peer := range s.Heartbeats.View().Peers {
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
	world := s.Runner.World()
	policy := world.Policy
	if policy == nil {
		return nil, errNoConfiguration
	}
	controllers := settings.Names(settings.Workers(s.Store.View().Controllers))
	var checks []api.FenceCheck
	for i, name := range slices.Concat(controllers, remotesIn(world.Config.Resources)) {
		// A device that is no longer believed is asked too, so that an admin sees whether it has been repaired.
		order := world.Order(name, policy.Action, nil)
		order.Target.Discredited = nil
		fencesItself := fencing.GuardingOf(policy.Topology, world.Options, name).Watchdog
		switch {
		case name == s.Self:
		case !fencesItself && len(fencing.Candidates(order.Topology, order.Target, "")) == 0:
			checks = append(checks,
				api.FenceCheck{From: s.Self, Target: name, Error: "no device is for this node; see pcmk_host_list and pcmk_host_map"})
		case i < maxTried:
			for _, finding := range s.Fences.Check(ctx, order) {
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

package fencer

import (
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/api"
	"systole/scheduler"
)

// Policy is what the configuration says about fencing.
type Policy struct {
	Enabled    bool
	Topology   fencing.Topology
	Action     cib.Task
	Timeout    time.Duration
	Concurrent bool
	options    cib.Options
	targets    map[string]fencing.Target
	// keys has each device's [ledger.DeviceKey], by id.
	keys map[string]string
}

// NewPolicy reads the fencing policy from a configuration.
func NewPolicy(config *cib.Config, options cib.Options, now time.Time) *Policy {
	devices := scheduler.FenceDevices(config, &cib.Status{Quorate: true}, now)
	p := &Policy{
		Enabled: options.Fencing, Action: options.FenceAction, Timeout: options.FenceTimeout,
		Concurrent: options.ConcurrentFencing, options: options,
		Topology: fencing.Topology{Devices: devices, Levels: config.FenceLevels},
		targets:  fencing.Targets(config, now), keys: map[string]string{api.WatchdogDevice: api.WatchdogDevice},
	}
	for _, device := range p.Topology.Devices {
		p.keys[device.ID] = ledger.DeviceKey(device)
	}
	return p
}

// wantsWatchdog reports whether a node's watchdog is to count as fencing. If it is not, the node
// may have disarmed it before it learnt that its promise had been committed.
func (p *Policy) wantsWatchdog(node string) bool {
	return fencing.GuardingOf(p.Topology, p.options, node).Watchdog
}

// Target returns a node as fence devices and levels know it.
func (p *Policy) Target(name string) fencing.Target {
	if target, ok := p.targets[name]; ok {
		return target
	}
	return fencing.Target{Name: name}
}

// Finding returns a new finding about a device with its present definition.
func (p *Policy) Finding(device, node string, kind api.FindingKind, at time.Time) api.DeviceFinding {
	return api.DeviceFinding{Device: device, Definition: p.keys[device], Node: node, Kind: kind, At: at}
}

// defines reports whether a finding is about a device's present definition.
func (p *Policy) defines(f api.DeviceFinding) bool {
	return f.Definition != "" && p.keys[f.Device] == f.Definition
}

// leavesRunning reports whether a fencing may have cut its target off from its data, and not from its power.
func (p *Policy) leavesRunning(a *ledger.Attempt) bool {
	return a == nil || slices.ContainsFunc(p.Topology.Devices, func(d cib.FenceDevice) bool {
		return d.Unfences && slices.Contains(a.Devices, d.ID)
	})
}

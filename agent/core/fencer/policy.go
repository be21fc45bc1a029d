package fencer

import (
	"time"

	"systole/cib"
	"systole/executor/fence"
	"systole/scheduler"
)

// Policy is what the configuration says about fencing.
type Policy struct {
	Enabled    bool
	Topology   fence.Topology
	Action     cib.Task
	Timeout    time.Duration
	Concurrent bool
	targets    map[string]fence.Target
}

// NewPolicy reads the fencing policy from a configuration.
func NewPolicy(config *cib.Config, options cib.Options, now time.Time) *Policy {
	p := &Policy{
		Enabled: options.Fencing, Action: options.FenceAction, Timeout: options.FenceTimeout, Concurrent: options.ConcurrentFencing,
		Topology: fence.Topology{Devices: scheduler.FenceDevices(config, &cib.Status{Quorate: true}, now), Levels: config.FenceLevels},
		targets:  map[string]fence.Target{},
	}
	holds := func(rule *cib.Rule) bool { return rule.Holds(&cib.RuleInput{Now: now}) }
	for _, node := range config.Nodes {
		p.targets[node.Name] = fence.Target{Name: node.Name, ID: node.ID, Attributes: node.Attributes.Fill(nil, holds)}
	}
	return p
}

// Target returns a node as fence devices and levels know it.
func (p *Policy) Target(name string) fence.Target {
	if target, ok := p.targets[name]; ok {
		return target
	}
	return fence.Target{Name: name}
}

// Package fencing reads what a configuration says of fence devices: which can fence a node, in which order,
// and how long they may take. It has no I/O. Package fence runs them, and package fencer decides when.
package fencing

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"systole/cib"
)

// Topology is a cluster's fence devices and levels.
type Topology struct {
	Devices []cib.FenceDevice
	Levels  []cib.FenceLevel
}

// Target is a node to be fenced.
type Target struct {
	Name, ID string
	// Attributes are matched against levels that select nodes by attribute.
	Attributes cib.Pairs
	// Discredited are the devices whose word that they have fenced it does not count.
	Discredited []string
}

// Targets returns a configuration's nodes, by name.
func Targets(config *cib.Config, now time.Time) map[string]Target {
	targets := map[string]Target{}
	holds := func(rule *cib.Rule) bool { return rule.Holds(&cib.RuleInput{Now: now}) }
	for _, node := range config.Nodes {
		targets[node.Name] = Target{Name: node.Name, ID: node.ID, Attributes: node.Attributes.Fill(nil, holds)}
	}
	return targets
}

// Candidates returns the ways to fence a target from a runner, in the order in
// which to try them. Each is a list of devices that must all succeed. Without
// levels for the target, each device is a way of its own.
//
// A device whose host list only its agent knows is included. A level is left out
// if any of its devices is missing, banned from the runner, discredited or not for
// this target. An empty runner stands for any node.
func Candidates(t Topology, target Target, runner string) [][]cib.FenceDevice {
	usable := slices.DeleteFunc(slices.Clone(t.Devices), func(d cib.FenceDevice) bool {
		ruledOut := isWatchdog(d.Agent) || slices.Contains(d.Banned, runner) || slices.Contains(target.Discredited, d.ID)
		return ruledOut || !Options(d.Params).MayFence(target.Name)
	})
	var ways [][]cib.FenceDevice
	levels := t.levelsOf(target)
	if len(levels) == 0 {
		slices.SortStableFunc(usable, func(a, b cib.FenceDevice) int {
			return cmp.Compare(Options(b.Params).Number("priority", 0), Options(a.Params).Number("priority", 0))
		})
		return slices.AppendSeq(ways, slices.Chunk(usable, 1))
	}
	for _, level := range levels {
		var way []cib.FenceDevice
		for _, id := range level.Devices {
			if i := slices.IndexFunc(usable, func(d cib.FenceDevice) bool { return d.ID == id }); i >= 0 {
				way = append(way, usable[i])
			}
		}
		if len(way) > 0 && len(way) == len(level.Devices) {
			ways = append(ways, way)
		}
	}
	return ways
}

// ByNode returns a function that gives the part of the topology that may concern one node. It spares
// those who ask about many nodes a search through each node's device for each of the others.
func (t Topology) ByNode() func(node string) Topology {
	own := map[string][]cib.FenceDevice{}
	var common []cib.FenceDevice
	for _, device := range t.Devices {
		o := Options(device.Params)
		nodes := slices.Collect(Names(strings.ToLower(o.Get("pcmk_host_list"))))
		if len(nodes) == 1 && o.Get("pcmk_host_map") == "" && o.HostCheck() == CheckStatic && !IsBuiltIn(device.Agent) {
			own[nodes[0]] = append(own[nodes[0]], device)
		} else {
			common = append(common, device)
		}
	}
	return func(node string) Topology {
		return Topology{Devices: slices.Concat(own[strings.ToLower(node)], common), Levels: t.Levels}
	}
}

// IDs names devices.
func IDs(devices []cib.FenceDevice) []string {
	ids := make([]string, len(devices))
	for i, d := range devices {
		ids[i] = d.ID
	}
	return ids
}

// Keep returns the first way that has exactly these devices, or all ways if none is named.
func Keep(ways [][]cib.FenceDevice, only []string) [][]cib.FenceDevice {
	if len(only) == 0 {
		return ways
	}
	if at := slices.IndexFunc(ways, func(way []cib.FenceDevice) bool { return slices.Equal(IDs(way), only) }); at >= 0 {
		return ways[at : at+1]
	}
	return nil
}

// levelsOf returns a target's levels by index: those that give its name, or else
// those whose pattern matches it, or else those that select one of its attributes.
func (t Topology) levelsOf(target Target) []cib.FenceLevel {
	for _, selects := range []func(cib.FenceLevel) bool{
		func(l cib.FenceLevel) bool { return l.Target != "" && strings.EqualFold(l.Target, target.Name) },
		func(l cib.FenceLevel) bool {
			pattern, err := regexp.CompilePOSIX(l.Pattern)
			return l.Pattern != "" && err == nil && pattern.MatchString(target.Name)
		},
		func(l cib.FenceLevel) bool {
			return l.Attribute != "" && slices.Contains(target.Attributes, cib.Pair{Name: l.Attribute, Value: l.Value})
		},
	} {
		levels := slices.DeleteFunc(slices.Clone(t.Levels), func(l cib.FenceLevel) bool { return !selects(l) })
		if len(levels) > 0 {
			slices.SortStableFunc(levels, func(a, b cib.FenceLevel) int { return cmp.Compare(a.Index, b.Index) })
			return levels
		}
	}
	return nil
}

// Budget returns the longest that Runner.Fence can take, from any runner, when it
// is given this timeout for each device.
func Budget(t Topology, target Target, action cib.Task, timeout time.Duration) time.Duration {
	ways := Candidates(t, target, "")
	if action == cib.TaskOn && len(t.Levels) > 0 {
		ways = append(ways, Candidates(Topology{Devices: t.Devices}, target, "")...) // unfencing goes beyond the levels
	}
	var total time.Duration
	for _, way := range ways {
		for _, device := range way {
			o := Options(device.Params)
			total += o.CheckTimeout(timeout)
			for _, step := range Steps(action, len(way)) {
				_, longest := o.Delay(step, target.Name)
				total += longest + o.LongestTimeout(step, timeout)
			}
		}
	}
	return total
}

// Steps returns what each device of a level is asked, in turn. Power supplies
// that were rebooted one after another would never all be off at once.
func Steps(action cib.Task, devices int) []cib.Task {
	if action == cib.TaskReboot && devices > 1 {
		return []cib.Task{cib.TaskOff, cib.TaskOn}
	}
	return []cib.Task{action}
}

// LongestDelay returns how long a runner's devices may wait on purpose before its first way has
// fenced a target: by pcmk_delay_base and pcmk_delay_max, and by the stock agents' own delay.
func LongestDelay(t Topology, target Target, runner string, action cib.Task) (total time.Duration) {
	if ways := Candidates(t, target, runner); len(ways) > 0 {
		for _, device := range ways[0] {
			o := Options(device.Params)
			_, longest := o.Delay(action, target.Name)
			total += longest + duration(o.Get("delay"))
		}
	}
	return total
}

package view

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/ops"
	"systole/scheduler"
)

// fenceability answers whether nodes can be fenced, from the configuration and from what the cluster has found.
type fenceability struct {
	c *Cluster
	// topology gives the devices and levels that may concern a node.
	topology func(node string) fencing.Topology
	targets  map[string]fencing.Target
	// against holds the reason why a device cannot be relied on for a node.
	against map[deviceAndNode]string
	// controllers are those that can run devices.
	controllers []string
}

type deviceAndNode struct{ device, node string }

// locationsOfDevices returns the location constraints, without those of top-level resources that hold no fence device.
func locationsOfDevices(config *cib.Config) (locations []cib.Location) {
	for _, l := range config.Locations {
		if r := config.Resource(l.Resource); r == nil || r.Parent != nil || holdsFenceDevice(r) {
			locations = append(locations, l)
		}
	}
	return locations
}

func (c *Cluster) fencing() *fenceability {
	// Only the devices are resolved, since a configuration may have thousands of other resources.
	reduced := *c.Config
	reduced.Resources = slices.DeleteFunc(slices.Clone(reduced.Resources), func(r *cib.Resource) bool {
		return !holdsFenceDevice(r)
	})
	reduced.Locations = locationsOfDevices(c.Config)
	f := &fenceability{c: c, targets: fencing.Targets(c.Config, c.Now), against: map[deviceAndNode]string{}}
	devices := scheduler.FenceDevices(&reduced, &cib.Status{Quorate: true}, c.Now)
	f.topology = fencing.Topology{Devices: devices, Levels: c.Config.FenceLevels}.ByNode()
	for _, finding := range c.Cluster.Fencing.Findings {
		if cause := finding.Cause(); cause != "" {
			f.against[deviceAndNode{finding.Device, finding.Node}] = cause
		}
	}
	for _, node := range c.Nodes() {
		if node.Kind == "controller" {
			f.controllers = append(f.controllers, node.Name)
		}
	}
	return f
}

// Guarding returns how the configuration has a node fence itself.
func (c *Cluster) Guarding(node string) fencing.Guarding {
	return fencing.GuardingOf(c.fencing().topology(node), c.Live.Options, node)
}

func holdsFenceDevice(r *cib.Resource) bool {
	return r.Agent.Class == agents.ClassFence || slices.ContainsFunc(r.Children, holdsFenceDevice)
}

func (f *fenceability) ways(node string) [][]cib.FenceDevice {
	target := f.targets[node]
	target.Name = node
	return fencing.Candidates(f.topology(node), target, "")
}

// obstacle says why a node cannot be fenced once the given controllers are gone, or is "" if it can.
func (f *fenceability) obstacle(node string, gone []string) string {
	var causes []string
	for _, way := range f.ways(node) {
		cause := f.wayObstacle(way, node, gone)
		if cause == "" {
			return ""
		}
		causes = append(causes, cause)
	}
	// The cluster knows which running nodes have a watchdog. For any other node, the configuration decides.
	guard, known := f.c.Cluster.Fencing.Guards[node]
	wanted := fencing.GuardingOf(f.topology(node), f.c.Live.Options, node).Watchdog
	isHalf := f.voters() == 2 && slices.Contains(f.controllers, node)
	switch against := f.against[deviceAndNode{api.WatchdogDevice, node}]; {
	case against != "":
		causes = append(causes, against)
	case known && guard.Armed && !guard.Disks, !known && wanted && !isHalf:
		return ""
	case wanted && !guard.Armed:
		causes = append(causes, "no watchdog is armed")
	}
	return cmp.Or(strings.Join(slices.Compact(causes), "; "), "no fence device is set up for that")
}

func (f *fenceability) voters() (n int) {
	for _, node := range f.c.Cluster.Nodes {
		if node.Witness {
			n++
		}
	}
	return n + len(f.controllers)
}

func (f *fenceability) wayObstacle(way []cib.FenceDevice, node string, gone []string) string {
	facts := f.c.Cluster.Fencing
	for _, device := range way {
		guard, known := facts.Guards[node]
		switch against := f.against[deviceAndNode{device.ID, node}]; {
		case facts.Flaws[device.ID] != "":
			return device.ID + " is never used"
		case against != "":
			return against
		case fencing.IsDisk(device.Agent) && known && !guard.Disks:
			return device.ID + " needs an armed watchdog and a slot that is watched"
		}
	}
	mayRun := func(runner string) bool {
		banned := slices.ContainsFunc(way, func(d cib.FenceDevice) bool { return slices.Contains(d.Banned, runner) })
		return runner != node && !banned && !slices.Contains(gone, runner)
	}
	if !slices.ContainsFunc(f.controllers, mayRun) {
		return "no other controller may use " + strings.Join(fencing.IDs(way), " and ")
	}
	return ""
}

// fenceable lists the nodes that may have to be fenced. Guests are left out,
// since their hosts fence them, and so is a cluster's only controller.
func (f *fenceability) fenceable() (names []string) {
	for _, node := range f.c.Nodes() {
		if node.Kind == "remote" || node.Kind == "controller" && len(f.controllers) > 1 {
			names = append(names, node.Name)
		}
	}
	return names
}

// coverageProblems reports the devices that do not count, and the nodes that nothing could fence.
func (c *Cluster) coverageProblems() (problems []Problem) {
	if !c.Live.Options.Fencing || c.lacksFenceDevice() || !c.Live.Quorate {
		return nil
	}
	flaws := c.Cluster.Fencing.Flaws
	for _, device := range slices.Sorted(maps.Keys(flaws)) {
		problems = append(problems, Problem{
			Severity: Error, Resource: device, Text: fmt.Sprintf("The fence device %s is never used: %s.", device, flaws[device]),
			Next: "systole fence update " + device + " pcmk_host_list=NODE",
		})
	}
	f, exposed := c.fencing(), map[string][]string{}
	var all []string
	for _, node := range f.fenceable() {
		if cause := f.obstacle(node, nil); cause != "" {
			exposed[cause], all = append(exposed[cause], node), append(all, node)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(exposed)) {
		problems = append(problems, Problem{
			Severity: Error, Next: "systole fence check; once it is mended: systole fence history cleanup",
			Text: fmt.Sprintf("%s cannot be fenced, so nothing would fail over from there: %s.", Names(exposed[cause]), cause),
		})
	}
	for _, finding := range c.Cluster.Fencing.Findings {
		if finding.Kind != api.NoAnswer && finding.Cause() != "" && !slices.Contains(all, finding.Node) {
			problems = append(problems, Problem{
				Severity: Warning, Text: "The fence device " + finding.Cause() + ".", Next: "systole fence test " + finding.Node,
			})
		}
	}
	return problems
}

// checkFencing tries the fence devices, and records their answers in c for the checks that follow.
func (c *Cluster) checkFencing(ctx context.Context, cluster *ops.Cluster) (Check, error) {
	check := Check{Name: "fencing", Summary: "each node can be fenced from each of its peers"}
	switch {
	case !c.Live.Options.Fencing:
		check.add(Error, "Fencing is off: a service may run twice when a node goes silent.")
		return check, nil
	case c.lacksFenceDevice():
		check.add(Error, "There is no fence device; see systole fence create --help.")
		return check, nil
	case len(c.FenceDevices()) == 0:
		check.Summary = "nodes fence themselves by watchdog"
	}
	answers, err := CheckFencing(ctx, cluster)
	c.takeAnswers(answers)
	f := c.fencing()
	var reported []string
	for _, answer := range answers {
		if answer.Error == "" {
			continue
		}
		severity := Warning
		if answer.Target == "" || f.obstacle(answer.Target, nil) != "" {
			severity, reported = Error, append(reported, answer.Target)
		}
		check.add(severity, "%s, asked from %s: %s", strings.TrimPrefix(answer.Device+" for "+answer.Target, " for "),
			Names(answer.From), answer.Error)
	}
	for _, node := range f.fenceable() {
		if cause := f.obstacle(node, nil); cause != "" && !slices.Contains(reported, node) {
			check.add(Error, "%s cannot be fenced: %s.", node, cause)
		}
	}
	check.Summary += f.drills()
	return check, err
}

// takeAnswers replaces the cluster's recorded findings about devices,
// which may be old, by the answers that the devices have just given.
func (c *Cluster) takeAnswers(answers []FenceCheck) {
	works := map[deviceAndNode]bool{}
	for _, answer := range answers {
		topic := deviceAndNode{answer.Device, answer.Target}
		works[topic] = works[topic] || answer.Error == ""
	}
	facts := &c.Cluster.Fencing
	facts.Findings = slices.DeleteFunc(slices.Clone(facts.Findings), func(f api.DeviceFinding) bool {
		return f.Kind == api.NoAnswer && works[deviceAndNode{f.Device, f.Node}]
	})
	for _, answer := range answers {
		if !works[deviceAndNode{answer.Device, answer.Target}] {
			facts.Findings = append(facts.Findings,
				api.DeviceFinding{Device: answer.Device, Node: answer.Target, Kind: api.NoAnswer, Error: answer.Error})
		}
	}
}

// drills words what the fencing tests have shown, after a semicolon.
func (f *fenceability) drills() string {
	var slowest time.Duration
	drilled := map[string]bool{}
	for _, finding := range f.c.Cluster.Fencing.Findings {
		if finding.Kind == api.Drilled && finding.Error == "" {
			drilled[finding.Node], slowest = true, max(slowest, finding.Took)
		}
	}
	if untried := slices.DeleteFunc(f.fenceable(), func(node string) bool { return drilled[node] }); len(untried) > 0 {
		return "; systole fence test has yet to prove it for " + Names(untried)
	}
	if len(drilled) == 0 {
		return ""
	}
	return fmt.Sprintf("; in their drills each went down within %s", slowest.Round(100*time.Millisecond))
}

// blockImpossibleFencing returns a copy of a plan in which the fencings that
// cannot work are never run. It also returns the reason for each, by node.
func (f *fenceability) blockImpossibleFencing(plan *scheduler.Plan, gone []string) (*scheduler.Plan, map[string]string) {
	held, obstacles := *plan, map[string]string{}
	held.Actions = slices.Clone(plan.Actions)
	for i := range held.Actions {
		action := &held.Actions[i]
		if action.Kind != cib.ActionFence || action.Task == cib.TaskOn {
			continue
		}
		if cause := f.obstacle(action.Node, gone); cause != "" {
			// An action that waits for itself is never run, nor is any that waits for it.
			obstacles[action.Node], action.After = cause, append(slices.Clip(action.After), i)
		}
	}
	return &held, obstacles
}

// blockChanges marks the changes that wait for a fencing that cannot work.
func blockChanges(changes []scheduler.Change, plan *scheduler.Plan, done []*cib.Action, obstacles map[string]string) {
	ran, waiting := map[int]bool{}, map[string]bool{}
	for _, action := range done {
		ran[action.ID] = true
	}
	for _, action := range plan.Actions {
		if !ran[action.ID] && action.Resource != "" {
			waiting[cib.BaseName(action.Resource)] = true
		}
	}
	for i := range changes {
		switch change := &changes[i]; {
		case change.Verb == scheduler.Fence && obstacles[change.From] != "":
			change.Blocked, change.Reason = true, obstacles[change.From]
		case change.Resource != "" && (waiting[cib.BaseName(change.Resource)] || obstacles[change.From] != ""):
			change.Blocked, change.Reason = true, Names(slices.Sorted(maps.Keys(obstacles)))+" cannot be fenced"
		}
	}
}

package view

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
	"systole/scheduler"
)

// Check is one part of a doctor's examination.
type Check struct {
	Name string `json:"name"`
	// Summary says what holds if there are no problems.
	Summary  string    `json:"summary"`
	Problems []Problem `json:"problems"`
}

func (c *Check) add(severity Severity, format string, args ...any) {
	c.Problems = append(c.Problems, Problem{Severity: severity, Text: fmt.Sprintf(format, args...)})
}

// The bounds of what a doctor lets pass.
const (
	maxSkew      = 2 * time.Second
	minFreeBytes = 256 << 20
	// A durable write should take no more than this part of the tolerance.
	syncShare = 10
	// maxLosses bounds the nodes whose loss is simulated. The busiest come first.
	maxLosses = 32
)

// Doctor looks for what is wrong now, and for what would go wrong in a failure.
// On a file it makes the checks that need no running cluster. It calls doing before each slow part.
func Doctor(ctx context.Context, cluster *ops.Cluster, doing func(string)) ([]Check, error) {
	c, err := Read(ctx, cluster)
	if err != nil {
		return nil, err
	}
	checks := []Check{{"status", "nothing is wrong now", c.Problems()}, c.checkConfiguration()}
	if cluster.IsLive() {
		doing("asking each controller about its links, clock, disk and agents")
		reports, err := api.Examine.Call(ctx, cluster, api.None{})
		if err != nil {
			return nil, err
		}
		doing("trying each fence device")
		fencing, err := c.checkFencing(ctx, cluster)
		if err != nil {
			return nil, err
		}
		links := checkLinks(reports)
		reports = slices.DeleteFunc(reports, func(e api.Examination) bool { return e.Error != "" })
		checks = append(checks, fencing, links, checkClocks(reports),
			c.checkDisks(reports), c.checkVersions(reports), c.checkAgents(reports))
	}
	doing("playing out the loss of each node")
	checks = append(checks, c.checkLosses(ctx))
	for i := range checks {
		checks[i].Problems = append([]Problem{}, checks[i].Problems...)
	}
	return checks, ctx.Err()
}

func (c *Cluster) checkConfiguration() Check {
	check := Check{Name: "configuration", Summary: "it is valid, and each resource has a monitor"}
	findings := cib.Check(c.Root)
	for _, err := range append(findings.Errors, findings.Ignored...) {
		check.add(Error, "%v", err)
	}
	for _, err := range findings.Warnings {
		check.add(Warning, "%v", err)
	}
	for _, doubt := range define.Open(c.Root).Doubts() {
		check.add(Warning, "%v", doubt)
	}
	var unwatched []string
	for _, r := range c.resources() {
		if config := c.Config.Resource(r.ID); config != nil && config.Kind == cib.KindPrimitive &&
			!slices.ContainsFunc(config.Operations, func(op cib.OperationConfig) bool { return op.Interval > 0 && op.Enabled }) {
			unwatched = append(unwatched, r.ID)
		}
	}
	if len(unwatched) > 0 {
		check.add(Warning, "No monitor, so a failure would go unnoticed: %s.", Names(unwatched))
	}
	return check
}

func checkLinks(reports []api.Examination) Check {
	check := Check{Name: "links", Summary: "each controller reaches each other on every link"}
	for _, e := range reports {
		if e.Error != "" {
			check.add(Error, "%s does not answer: %s", e.Node, e.Error)
		}
		for _, fault := range e.NetworkFaults {
			check.add(Warning, "%s", fault)
		}
		for _, link := range e.BrokenLinks {
			if slices.ContainsFunc(reports, func(peer api.Examination) bool {
				return peer.Node == link.Peer && peer.Error == ""
			}) {
				check.add(Warning, "%s cannot reach %s at %s: %s", e.Node, link.Peer, link.Address, link.Error)
			}
		}
	}
	return check
}

func checkClocks(reports []api.Examination) Check {
	check := Check{Name: "clocks", Summary: "they agree within " + maxSkew.String()}
	for _, e := range reports {
		if e.Skew.Abs() > maxSkew {
			check.add(Warning, "The clock of %s differs from this node's by %s, which upsets date rules and the timeline.",
				e.Node, e.Skew.Round(time.Second))
		}
	}
	return check
}

func (c *Cluster) checkDisks(reports []api.Examination) Check {
	check := Check{Name: "disks", Summary: "each has room, and syncs quickly"}
	for _, e := range reports {
		switch {
		case e.DiskError != "":
			check.add(Error, "%s cannot write its state: %s", e.Node, e.DiskError)
		case e.FreeBytes < minFreeBytes:
			check.add(Warning, "%s has only %d MiB free for its state.", e.Node, e.FreeBytes>>20)
		case e.Sync > c.Live.Options.Tolerance/syncShare:
			check.add(Warning, "A small write took %s on %s, which slows every change and every failover.",
				e.Sync.Round(time.Millisecond), e.Node)
		}
	}
	return check
}

func (c *Cluster) checkVersions(reports []api.Examination) Check {
	running := map[string][]string{}
	for _, e := range reports {
		running[e.Version] = append(running[e.Version], e.Node)
	}
	for _, node := range c.Cluster.Nodes {
		if node.Remote && node.Version != "" {
			running[node.Version] = append(running[node.Version], node.Name)
		}
	}
	versions := slices.Sorted(maps.Keys(running))
	check := Check{Name: "versions", Summary: "all nodes run " + strings.Join(versions, "")}
	if len(versions) > 1 {
		for i, version := range versions {
			versions[i] += " on " + Names(running[version])
		}
		check.add(Warning, "The nodes run different versions: %s.", strings.Join(versions, "; "))
	}
	return check
}

// checkAgents reports the agents that a node lacks, if a resource that uses the agent may run on that node.
func (c *Cluster) checkAgents(reports []api.Examination) Check {
	check := Check{Name: "agents", Summary: "each controller has the agents that it may need"}
	lacking := map[string][]string{}
	for _, e := range reports {
		for _, agent := range e.MissingAgents {
			if slices.ContainsFunc(c.resources(), func(r Resource) bool { return r.Agent == agent && c.mayRun(r, e.Node) }) {
				lacking[agent] = append(lacking[agent], e.Node)
			}
		}
		for _, id := range e.StartedAtBoot {
			check.add(Error, "The unit of %s is enabled on %s, so it would run twice after a boot. Run systemctl disable there.",
				id, e.Node)
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(lacking)) {
		check.add(Error, "%s is not installed on %s.", agent, Names(lacking[agent]))
	}
	check.Problems = append(check.Problems, c.toolProblems(reports)...)
	return check
}

// mayRun reports whether the constraints leave a node open to a resource.
func (c *Cluster) mayRun(r Resource, node string) bool {
	isWitness := slices.ContainsFunc(c.Cluster.Nodes, func(n api.Node) bool { return n.Name == node && n.Witness })
	if r.Kind != cib.KindPrimitive.String() || c.Live.Node(node) == nil || isWitness {
		return false
	}
	for within := c.Config.Resource(r.ID); within != nil; within = within.Parent {
		if slices.ContainsFunc(c.Live.Bans, func(b scheduler.Ban) bool {
			return b.Resource == within.ID && b.Node == node && !b.PromotedOnly
		}) {
			return false
		}
	}
	return true
}

func (c *Cluster) checkLosses(ctx context.Context) Check {
	nodes := slices.DeleteFunc(c.Nodes(), func(n Node) bool {
		return n.Kind == "guest" || n.State == Offline || n.State == Unclean
	})
	slices.SortStableFunc(nodes, func(a, b Node) int { return b.Running - a.Running })
	check := Check{Name: "survival", Summary: "every service outlives the loss of any one node"}
	if len(nodes) > maxLosses {
		nodes, check.Summary = nodes[:maxLosses], fmt.Sprintf("every service outlives the loss of any of the %d busiest nodes",
			maxLosses)
	}
	if !c.Live.Quorate {
		check.add(Error, "This cannot be judged without quorum.")
		return check
	}
	for _, node := range nodes {
		if ctx.Err() != nil {
			break
		}
		forecast, err := c.Forecast(Scenario{Fail: []string{node.Name}})
		if err != nil {
			check.add(Error, "The loss of %s cannot be played out: %v", node.Name, err)
		} else if !forecast.After.Live.Quorate {
			check.add(Error, "Without %s there would be no quorum.", node.Name)
		} else if lost := c.lostIn(forecast.After); len(lost) == 0 && unfenced(forecast) != "" {
			check.add(Error, "Without %s, nothing could be recovered any more%s.", node.Name, unfenced(forecast))
		} else if len(lost) > 0 {
			check.add(Error, "Without %s, these would be down: %s%s.", node.Name, Names(lost), unfenced(forecast))
			check.Problems[len(check.Problems)-1].Next = "systole simulate --fail-node " + node.Name
		}
	}
	return check
}

// unfenced returns "; NODE cannot be fenced" if that blocks the failover in a forecast, or else "".
func unfenced(forecast Forecast) string {
	for _, change := range forecast.Changes {
		if change.Verb == scheduler.Fence && change.Blocked {
			return "; " + change.From + " cannot be fenced"
		}
	}
	return ""
}

// lostIn lists the services that run now, but that in the later state are stopped or have no promoted instance.
func (c *Cluster) lostIn(later *Cluster) (lost []string) {
	serves := func(r Resource) bool {
		return slices.ContainsFunc(r.Instances, func(i Instance) bool {
			return !i.Failed && (!r.Promotable || i.Role == cib.RolePromoted.String())
		})
	}
	for _, r := range c.resources() {
		isService := !r.Folded && !r.IsFenceDevice() && r.Kind != cib.KindGroup.String()
		if after, _ := later.Resource(r.ID); isService && serves(r) && !serves(after) {
			lost = append(lost, r.ID)
		}
	}
	return lost
}

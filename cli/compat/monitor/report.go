// Package monitor lays a cluster's state out as Pacemaker's tools show it: as an
// outline, which becomes text or HTML, and as XML. Agents and scripts grep all of
// these, so the wording and the order of attributes are part of the interface.
package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/cli/compat/dialect"
	"systole/internal/api"
	"systole/ops"
	"systole/scheduler"
)

// Section is a set of parts of a report.
type Section uint32

// The parts of a report, in their order.
const (
	Stack Section = 1 << iota
	Elected
	Times
	Counts
	Options
	Maintenance
	Nodes
	Resources
	Attributes
	Operations
	FailCounts
	Failures
	FailedFences
	Tickets
	Bans
	PendingFences
	DoneFences

	All     = DoneFences<<1 - 1
	Summary = Stack | Elected | Times | Counts | Maintenance
	Fences  = FailedFences | PendingFences | DoneFences
	// Usual is what the text shows unless asked for more.
	Usual = Summary | Nodes | Resources | Failures | FailedFences | PendingFences
)

// Report is a cluster's state, and what to show of it.
type Report struct {
	State *scheduler.State
	// Status gives the operations. Without it, none are shown.
	Status *cib.Status
	Fences []api.Fence
	Header Header
	// Dialect decides the words for results, and which attributes the XML has.
	Dialect dialect.Dialect

	Sections Section
	// Inactive shows stopped resources too, Detail shows ids and each instance,
	// and Timing adds times to operations.
	Inactive, Detail, Timing bool
	// ByNode lists resources under their nodes, and Brief only counts them.
	ByNode, Brief bool
	// Placeless leaves out the node of each resource, and gives its description.
	Placeless bool
	// Descriptions adds each resource's description.
	Descriptions bool
	// OnlyNodes and OnlyResources narrow the report, unless they are nil.
	OnlyNodes, OnlyResources []string
	// BanPrefix narrows the bans to those whose id begins with it.
	BanPrefix string

	// failedProbes has, by resource and node, what unprobed returns.
	failedProbes map[[2]string]*cib.Operation
}

// Header is what a report says of its own origin.
type Header struct {
	Now time.Time
	// Stack and Version name the cluster's software. FeatureSet is that of nodes
	// that give none.
	Stack, Version, FeatureSet string
	// The last change to the configuration.
	Changed, User, Client, Origin string
}

func (r *Report) shows(section Section) bool { return r.Sections&section != 0 }

func (r *Report) showsNode(name string) bool {
	return r.OnlyNodes == nil || slices.ContainsFunc(r.OnlyNodes, func(only string) bool { return strings.EqualFold(only, name) })
}

func (r *Report) nodes() (nodes []*scheduler.Node) {
	for i := range r.State.Nodes {
		if n := &r.State.Nodes[i]; r.showsNode(n.Name) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// named reports whether the resource, or one that holds it, was asked for.
func (r *Report) named(resource *scheduler.Resource) bool {
	for ; r.OnlyResources != nil && resource != nil; resource = resource.Parent {
		if slices.Contains(r.OnlyResources, resource.ID) || slices.Contains(r.OnlyResources, resource.Config.ID) {
			return true
		}
	}
	return r.OnlyResources == nil
}

// showsResource reports whether a resource was asked for, and is not active only on nodes that were not.
func (r *Report) showsResource(resource *scheduler.Resource) bool {
	isActive := func(p *scheduler.Resource) bool { return len(p.Nodes) > 0 }
	isHere := func(p *scheduler.Resource) bool { return slices.ContainsFunc(p.Nodes, r.showsNode) }
	if r.OnlyNodes != nil && anyPrimitive(resource, isActive) && !anyPrimitive(resource, isHere) {
		return false
	}
	return r.named(resource) || slices.ContainsFunc(resource.Children, r.showsResource)
}

// showsHistory is showsResource for the name that a node knows a resource by. Since that name does not tell the
// instances apart, any part of a clone or bundle stands for the whole.
func (r *Report) showsHistory(id string) bool {
	resource := r.State.Resource(id)
	if r.OnlyResources == nil || resource == nil {
		return r.OnlyResources == nil
	}
	if top := ops.Top(resource); top.Kind == cib.KindClone || top.Kind == cib.KindBundle {
		return anyPrimitive(top, r.named)
	}
	return r.named(resource)
}

// inMaintenance reports whether a node is shown as in maintenance. A guest that has never been up is not.
func (r *Report) inMaintenance(n *scheduler.Node) bool {
	if !n.Maintenance || n.Kind != scheduler.Guest || r.Status == nil {
		return n.Maintenance
	}
	return slices.ContainsFunc(r.Status.Nodes, func(state cib.NodeState) bool { return state.Name == n.Name })
}

// isUp reports whether a primitive is active. What a node that is cleanly offline last ran does not count.
func (r *Report) isUp(primitive *scheduler.Resource) bool {
	return slices.ContainsFunc(primitive.Nodes, func(name string) bool {
		n := r.State.Node(name)
		return n.Unclean || n.Online || !primitive.Managed
	})
}

func (r *Report) anyUp(resource *scheduler.Resource) bool { return anyPrimitive(resource, r.isUp) }

func (r *Report) allUp(resource *scheduler.Resource) bool {
	return r.anyUp(resource) && !anyPrimitive(resource, func(p *scheduler.Resource) bool { return !r.isUp(p) })
}

// isLost reports whether a node is gone, and has yet to be fenced.
func isLost(n *scheduler.Node) bool { return n.Unclean && !n.Online }

// keep returns the resources that pass a test.
func keep(resources []*scheduler.Resource, test func(*scheduler.Resource) bool) []*scheduler.Resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r *scheduler.Resource) bool { return !test(r) })
}

func anyPrimitive(resource *scheduler.Resource, test func(*scheduler.Resource) bool) bool {
	if resource.Kind == cib.KindPrimitive {
		return test(resource)
	}
	return slices.ContainsFunc(resource.Children, func(c *scheduler.Resource) bool { return anyPrimitive(c, test) })
}

// gone reports whether a resource is no longer configured, and no longer anywhere.
func gone(resource *scheduler.Resource) bool { return resource.Orphan && len(resource.Nodes) == 0 }

// counts returns how many primitives are configured, and how many of them are disabled and blocked.
func (r *Report) counts() (configured, stopped, blocked int) {
	for _, top := range r.State.Resources {
		anyPrimitive(top, func(p *scheduler.Resource) bool {
			if !gone(p) {
				configured++
				stopped += count(ops.IsDisabled(p))
				blocked += count(p.Blocked)
			}
			return false
		})
	}
	return configured, stopped, blocked
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (r *Report) elected() *scheduler.Node {
	if i := slices.IndexFunc(r.State.Nodes, func(n scheduler.Node) bool { return n.Elected }); i >= 0 {
		return &r.State.Nodes[i]
	}
	return nil
}

// featureSet is that of a controller that is online, or else "".
func (r *Report) featureSet(n *scheduler.Node) string {
	if !n.Online || n.Kind != scheduler.Controller {
		return ""
	}
	// The attribute came with that feature set.
	return cmp.Or(n.Attributes.Get("#feature-set"), r.Header.FeatureSet, "<3.15.1")
}

func (r *Report) mixedVersions() bool {
	seen := ""
	return slices.ContainsFunc(r.State.Nodes, func(n scheduler.Node) bool {
		set := r.featureSet(&n)
		seen = cmp.Or(seen, set)
		return set != "" && set != seen
	})
}

// attributes are those of an online node that an admin or an agent has set.
func attributes(n *scheduler.Node) cib.Pairs {
	if !n.Online {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.Attributes), func(p cib.Pair) bool {
		return slices.ContainsFunc([]string{"#", "fail-count-", "last-failure-", "shutdown", "terminate", "standby"},
			func(prefix string) bool { return strings.HasPrefix(p.Name, prefix) })
	})
}

// expectedPings is the value that a connectivity attribute has if all hosts answer, or 0.
func (r *Report) expectedPings(n *scheduler.Node, attribute string) int {
	for _, resource := range n.Running {
		if resource.Agent.Type != "ping" && resource.Agent.Type != "pingd" {
			continue
		}
		if params := r.State.Params(resource, n.Name); cmp.Or(params.Get("name"), "pingd") == attribute {
			return len(strings.Fields(params.Get("host_list"))) * max(1, int(cib.ScoreOr(params.Get("multiplier"), 1)))
		}
	}
	return 0
}

func (r *Report) failures() []scheduler.Failure {
	failures := slices.DeleteFunc(slices.Clone(r.State.Failures), func(f scheduler.Failure) bool {
		return !r.showsNode(f.Node) || !r.showsHistory(f.Resource) || f.Operation.Unavailable()
	})
	if r.Status != nil {
		order := map[string]int{}
		for i := range r.Status.Nodes {
			order[r.Status.Nodes[i].Name] = i
		}
		slices.SortStableFunc(failures, func(a, b scheduler.Failure) int { return order[a.Node] - order[b.Node] })
	}
	return failures
}

// unprobed returns a probe that found that a node cannot run a resource, on any node
// if node is "". It is shown beside the stopped resource, and not as a failure.
func (r *Report) unprobed(resource, node string) *cib.Operation {
	if r.failedProbes == nil {
		r.failedProbes = map[[2]string]*cib.Operation{}
		for _, f := range slices.Backward(r.State.Failures) {
			if f.Operation.Unavailable() {
				r.failedProbes[[2]string{f.Resource, f.Node}], r.failedProbes[[2]string{f.Resource}] = &f.Operation, &f.Operation
			}
		}
	}
	return r.failedProbes[[2]string{resource, node}]
}

func (r *Report) bans() []scheduler.Ban {
	return slices.DeleteFunc(slices.Clone(r.State.Bans), func(b scheduler.Ban) bool {
		return !strings.HasPrefix(b.ID, r.BanPrefix) || !r.showsHistory(b.Resource)
	})
}

func (r *Report) tickets() []cib.TicketState {
	return slices.SortedFunc(slices.Values(r.State.Tickets), func(a, b cib.TicketState) int {
		return strings.Compare(a.ID, b.ID)
	})
}

// Clock spells a Unix time as the text and most of the XML do.
func Clock(unix int64) string { return time.Unix(unix, 0).Format(time.ANSIC) }

// Stamp spells a time with its zone.
func Stamp(at time.Time) string {
	return strings.Replace(at.Format("2006-01-02 15:04:05 Z07:00"), " Z", "Z", 1)
}

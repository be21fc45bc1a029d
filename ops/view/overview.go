// Package view turns a cluster's state into what people want to know: what runs
// where, what is wrong, why, and what would happen if. The command line and the
// dashboard show the same values, whose JSON form is stable. None holds a parameter.
package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/ops"
	"systole/scheduler"
)

// Overview is a cluster at a glance.
type Overview struct {
	Cluster  string `json:"cluster"`
	Quorate  bool   `json:"quorate"`
	Elected  string `json:"elected"`
	Revision uint64 `json:"revision"`
	// Problems has the errors before the warnings.
	Problems []Problem `json:"problems"`
	// Activity says what the cluster is doing now. It is empty once it has settled.
	Activity []string `json:"activity"`
	Nodes    []Node   `json:"nodes"`
	// Resources lists each resource before those inside it.
	Resources []Resource `json:"resources"`
	Tickets   []Ticket   `json:"tickets"`
}

// NodeState sums up a node.
type NodeState string

// The states of a node.
const (
	Online NodeState = "online"
	// Unclean: it is lost, and not yet fenced.
	Unclean     NodeState = "unclean"
	Offline     NodeState = "offline"
	Joining     NodeState = "pending"
	Leaving     NodeState = "leaving"
	Standby     NodeState = "standby"
	Maintenance NodeState = "maintenance"
)

// Node is one node.
type Node struct {
	Name string `json:"name"`
	// Kind is controller, witness, remote or guest.
	Kind  string    `json:"kind"`
	State NodeState `json:"state"`
	// Host is the node that runs a guest.
	Host      string   `json:"host,omitempty"`
	Version   string   `json:"version,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	// Running counts the primitives that are active on it.
	Running int `json:"running"`
}

// ResourceState sums up a resource.
type ResourceState string

// The states of a resource.
const (
	Started ResourceState = "started"
	// Degraded: only part of it runs, or none of it is promoted.
	Degraded ResourceState = "degraded"
	// Stopped: it should run and does not. Disabled: it should not and does not.
	Stopped   ResourceState = "stopped"
	Disabled  ResourceState = "disabled"
	Changing  ResourceState = "pending"
	Failed    ResourceState = "failed"
	Blocked   ResourceState = "blocked"
	Unmanaged ResourceState = "unmanaged"
	// Unknown: this node has no quorum, and cannot tell what the others run.
	Unknown ResourceState = "unknown"
)

// Resource is one configured resource, with all its instances.
type Resource struct {
	ID string `json:"id"`
	// Kind is primitive, group, clone or bundle.
	Kind string `json:"kind"`
	// Agent is that of a primitive, also on the clone around it, or a bundle's image.
	Agent  string `json:"agent,omitempty"`
	Parent string `json:"parent,omitempty"`
	// Description is the admin's own text.
	Description string `json:"description,omitempty"`
	// Depth counts the resources around it that are not folded.
	Depth int `json:"depth"`
	// Folded is true if a listing can leave the resource out, because its parent's row or the list of nodes says the same.
	Folded     bool          `json:"folded,omitempty"`
	Promotable bool          `json:"promotable,omitempty"`
	State      ResourceState `json:"state"`
	// Wanted is the number of instances that clone-max or replicas asks for, or 0.
	Wanted    int        `json:"wanted,omitempty"`
	Instances []Instance `json:"instances"`
}

// Instance is one active copy of a resource.
type Instance struct {
	Node string `json:"node"`
	// Host is the same as Node, unless that is a guest.
	Host string `json:"host"`
	// Replica names the copy, if it is a bundle's.
	Replica string `json:"replica,omitempty"`
	Role    string `json:"role"`
	Failed  bool   `json:"failed,omitempty"`
	// Pending is the action that is under way.
	Pending string `json:"pending,omitempty"`
}

// Condition returns the instance's state, which has the word for it.
func (i Instance) Condition() ops.Condition {
	role, _ := cib.ParseRole(i.Role)
	return ops.Condition{Role: role, Change: cib.Task(i.Pending), Failed: i.Failed}
}

// Ticket is one ticket.
type Ticket struct {
	ID      string `json:"id"`
	Granted bool   `json:"granted"`
	Standby bool   `json:"standby"`
}

// IsFenceDevice reports whether the resource is a fence device.
func (r Resource) IsFenceDevice() bool { return strings.HasPrefix(r.Agent, agents.ClassFence+":") }

// Hosts lists where a resource is active, in a role or, for RoleUnknown, in any.
func (r Resource) Hosts(role cib.Role) []string {
	var hosts []string
	for _, instance := range r.Instances {
		if (role == cib.RoleUnknown || instance.Role == role.String()) && !slices.Contains(hosts, instance.Host) {
			hosts = append(hosts, instance.Host)
		}
	}
	slices.SortFunc(hosts, scheduler.CompareNames)
	return hosts
}

// Cluster answers questions about one state of a cluster.
type Cluster struct {
	*ops.State
	Now time.Time
	// Stamps makes texts give times in RFC 3339, for readers in other time zones.
	Stamps bool
	// Live is where things stand.
	Live *scheduler.State

	plan      func() *scheduler.Plan
	resources func() []Resource
	byID      func() map[string]Resource
}

// At returns the view of a state at a time.
func At(state *ops.State, now time.Time) *Cluster {
	c := &Cluster{State: state, Now: now, Live: scheduler.Inspect(state.Config, state.Status, now)}
	c.plan = sync.OnceValue(func() *scheduler.Plan { return scheduler.Schedule(state.Config, state.Status, now) })
	c.resources = sync.OnceValue(c.listResources)
	c.byID = sync.OnceValue(func() map[string]Resource {
		byID := make(map[string]Resource, len(c.resources()))
		for _, r := range slices.Backward(c.resources()) {
			byID[r.ID] = r
		}
		return byID
	})
	return c
}

// Overview sums the cluster up.
func (c *Cluster) Overview() Overview {
	o := Overview{
		Cluster: cmp.Or(c.Cluster.Cluster, c.Live.Options.ClusterName, "cluster"), Quorate: c.Live.Quorate, Revision: c.Revision,
		Problems: c.Problems(), Activity: []string{}, Nodes: c.Nodes(), Resources: c.resources(), Tickets: c.Tickets(),
	}
	if progress := c.Cluster.Progress; !progress.Settled {
		progress.Waiting = nil // These are among the problems.
		o.Activity = append(o.Activity, ops.Pending(progress)...)
	}
	for _, node := range c.Live.Nodes {
		if node.Elected {
			o.Elected = node.Name
		}
	}
	return o
}

// Nodes lists the controllers, then the witnesses, remotes and guests.
func (c *Cluster) Nodes() []Node {
	members := map[string]api.Node{}
	nodes := []Node{}
	for _, member := range c.Cluster.Nodes {
		members[member.Name] = member
		if member.Witness {
			state := Offline
			if member.Online {
				state = Online
			}
			nodes = append(nodes,
				Node{Name: member.Name, Kind: "witness", State: state, Version: member.Version, Addresses: member.Addresses})
		}
	}
	for _, n := range c.Live.Nodes {
		kind := map[scheduler.NodeKind]string{scheduler.Controller: "controller",
			scheduler.Remote: "remote", scheduler.Guest: "guest"}[n.Kind]
		if member := members[n.Name]; !member.Witness {
			nodes = append(nodes, Node{n.Name, kind, nodeState(n), n.Host, member.Version, member.Addresses, len(n.Running)})
		}
	}
	rank := []string{"controller", "witness", "remote", "guest"}
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(slices.Index(rank, a.Kind)-slices.Index(rank, b.Kind), scheduler.CompareNames(a.Name, b.Name))
	})
	return nodes
}

func nodeState(n scheduler.Node) NodeState {
	switch {
	case n.Pending:
		return Joining
	case n.Unclean:
		return Unclean
	case !n.Online:
		return Offline
	case n.Shutdown:
		return Leaving
	case n.Maintenance:
		return Maintenance
	case n.Standby || n.StandbyOnFail:
		return Standby
	}
	return Online
}

// Resource returns the configured resource with an id.
func (c *Cluster) Resource(id string) (Resource, bool) {
	r, known := c.byID()[id]
	return r, known
}

func (c *Cluster) listResources() []Resource {
	copies := make(map[string][]*scheduler.Resource, len(c.Live.Resources))
	var collect func([]*scheduler.Resource)
	collect = func(resources []*scheduler.Resource) {
		for _, r := range resources {
			copies[r.Config.ID] = append(copies[r.Config.ID], r)
			collect(r.Children)
		}
	}
	collect(c.Live.Resources)

	rows := make([]Resource, 0, len(copies))
	var add func(config *cib.Resource, depth int)
	add = func(config *cib.Resource, depth int) {
		row := c.describe(config, copies[config.ID])
		row.Depth = depth
		rows = append(rows, row)
		if !row.Folded {
			depth++
		}
		for _, child := range config.Children {
			add(child, depth)
		}
	}
	for _, config := range c.Config.Resources {
		add(config, 0)
	}
	for _, r := range c.Live.Resources {
		if r.Orphan && len(r.Nodes) > 0 {
			add(r.Config, 0)
		}
	}
	return rows
}

func (c *Cluster) describe(config *cib.Resource, copies []*scheduler.Resource) Resource {
	row := Resource{ID: config.ID, Kind: config.Kind.String(), Description: config.Description, Instances: []Instance{}}
	switch {
	case config.Kind == cib.KindPrimitive:
		row.Agent = config.Agent.String()
	case config.Kind == cib.KindBundle:
		row.Agent, row.Wanted = config.Bundle.Image, config.Bundle.Replicas
		row.Promotable = config.Bundle.PromotedMax > 0 && len(config.Children) > 0
	case config.Kind == cib.KindClone && config.Children[0].Kind == cib.KindPrimitive:
		row.Agent = config.Children[0].Agent.String()
	}
	var units []*scheduler.Resource
	for _, r := range copies {
		switch r.Kind {
		case cib.KindClone:
			units, row.Promotable = append(units, r.Children...), r.Promotable
			row.Wanted, _ = strconv.Atoi(r.Meta.Get("clone-max"))
		case cib.KindBundle:
			for _, replica := range r.Replicas {
				unit := cmp.Or(replica.Inner, replica.Container)
				if replica.Container.Failed || replica.Container.Pending != "" {
					unit = replica.Container
				}
				units = append(units, unit)
				row.Instances = append(row.Instances, c.instances(unit, replica.Name)...)
			}
		default:
			units = append(units, r)
		}
	}
	if config.Kind != cib.KindBundle {
		for _, unit := range units {
			row.Instances = append(row.Instances, c.instances(unit, "")...)
		}
		slices.SortStableFunc(row.Instances, func(a, b Instance) int { return scheduler.CompareNames(a.Host, b.Host) })
	}
	row.State = resourceState(row, units)
	if !c.Live.Quorate && c.Revision > 0 && (row.State == Failed || row.State == Stopped) {
		row.State = Unknown
	}
	if config.Parent != nil {
		row.Parent, row.Folded = config.Parent.ID, config.Parent.Kind != cib.KindGroup
	}
	row.Folded = row.Folded || config.Agent.IsConnection() && row.State == Started
	return row
}

// instances lists the active copies of a primitive, a group or a replica. Unlike crm_mon, which adds the remark
// UNCLEAN, it counts a copy on a node that awaits fencing as failed.
func (c *Cluster) instances(unit *scheduler.Resource, replica string) (instances []Instance) {
	condition := ops.ConditionOf(unit)
	for _, name := range unit.Nodes {
		instance := Instance{
			Node: name, Host: name, Replica: replica,
			Role: condition.Role.String(), Failed: condition.Failed, Pending: string(condition.Change),
		}
		if node := c.Live.Node(name); node != nil {
			instance.Host, instance.Failed = cmp.Or(node.Host, name), instance.Failed || node.Unclean
		}
		instances = append(instances, instance)
	}
	return instances
}

// resourceState sums up all instances of a resource. units are its primitives, groups or replicas, active or not.
func resourceState(row Resource, units []*scheduler.Resource) ResourceState {
	var blocked, unmanaged, enabled, partial, mayPromote bool
	for _, unit := range units {
		for _, p := range unit.Primitives() {
			wanted := !ops.IsDisabled(p)
			blocked, unmanaged, enabled = blocked || p.Blocked, unmanaged || !p.Managed, enabled || wanted
			partial = partial || wanted && len(p.Nodes) == 0 && len(unit.Nodes) > 0
			mayPromote = mayPromote || wanted && !ops.IsKeptUnpromoted(p)
		}
	}
	failed := slices.ContainsFunc(row.Instances, func(i Instance) bool { return i.Failed })
	healthy := slices.ContainsFunc(row.Instances, func(i Instance) bool { return !i.Failed })
	switch {
	case blocked:
		return Blocked
	case slices.ContainsFunc(row.Instances, func(i Instance) bool { return i.Pending != "" }):
		return Changing
	case failed && !healthy:
		return Failed
	case len(row.Instances) == 0 && !enabled:
		return Disabled
	case unmanaged:
		return Unmanaged
	case len(row.Instances) == 0:
		return Stopped
	case failed, partial, len(row.Instances) < row.Wanted, row.Promotable && mayPromote && len(row.Hosts(cib.RolePromoted)) == 0:
		return Degraded
	}
	return Started
}

// Names words a list of names in a line of bounded length: "n1, n2, n3 and 5 more".
func Names(names []string) string {
	const most = 6
	if len(names) > most {
		return strings.Join(names[:most-2], ", ") + " and " + strconv.Itoa(len(names)-most+2) + " more"
	}
	return strings.Join(names, ", ")
}

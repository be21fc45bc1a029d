package state

import (
	"cmp"
	"strings"
	"time"

	"systole/cib"
)

// Requirement is what must hold before a resource may start.
type Requirement uint8

// The values of the meta attribute "requires". Each includes those before it.
const (
	RequiresNothing Requirement = iota
	RequiresQuorum
	RequiresFencing
	RequiresUnfencing
	// requiresDefault stands for the strongest that the cluster offers.
	requiresDefault
)

// MultipleActive is the answer to finding a resource active on several nodes.
type MultipleActive string

// The values of multiple-active. Any other means stop_start.
const (
	StopOnly       MultipleActive = "stop_only"
	Block          MultipleActive = "block"
	StopUnexpected MultipleActive = "stop_unexpected"
)

// definition is a configured resource with its meta attributes resolved. All
// instances of a clone share one. To add a meta attribute, give it a field, a
// line in readMeta and a method.
type definition struct {
	config  *cib.Resource
	outer   *definition
	members []*definition
	// inheritable has the resource's own meta attributes and its parents'. meta has the defaults too.
	inheritable, meta cib.Pairs

	managedByOptions, maintenanceByOptions   bool
	targetRole                               cib.Role
	priority, stickiness, threshold          cib.Score
	failureTimeout, reconnectInterval        time.Duration
	requires                                 Requirement
	multipleActive                           MultipleActive
	critical, allowsMigration                bool
	usesHostAttributes, allowsUnhealthyNodes bool
	ordered, colocated                       bool
	cloning                                  CloneOptions

	template *Resource
	// knownAnywhere holds the nodes that have reported on any instance of an anonymous clone.
	knownAnywhere NodeSet
	// calls caches the results of [Cluster.Call].
	calls []*Call
}

// Config returns the resource as it is configured. All instances of a clone return the same value.
func (d *definition) Config() *cib.Resource { return d.config }

// Agent returns a primitive's agent.
func (d *definition) Agent() cib.Agent { return d.config.Agent }

// Meta returns the meta attributes, with those that are inherited and the defaults.
func (d *definition) Meta() cib.Pairs { return d.meta }

// TargetRole returns the role that target-role holds the resource to, or RoleUnknown if it sets no limit.
func (d *definition) TargetRole() cib.Role { return d.targetRole }

// Priority returns the meta attribute priority.
func (d *definition) Priority() cib.Score { return d.priority }

// Stickiness returns resource-stickiness.
func (d *definition) Stickiness() cib.Score { return d.stickiness }

// MigrationThreshold returns the fail count at which the resource leaves a node. At 0 it never does.
func (d *definition) MigrationThreshold() cib.Score { return d.threshold }

// ReconnectInterval returns a connection's reconnect_interval, or 0.
func (d *definition) ReconnectInterval() time.Duration { return d.reconnectInterval }

// Requires returns what must hold before the resource may start.
func (d *definition) Requires() Requirement { return d.requires }

// MultipleActive returns the meta attribute multiple-active.
func (d *definition) MultipleActive() MultipleActive { return d.multipleActive }

// Critical is the default for the influence of the colocations in which the resource is the dependent.
func (d *definition) Critical() bool { return d.critical }

// AllowsMigration returns allow-migrate.
func (d *definition) AllowsMigration() bool { return d.allowsMigration }

// AllowsUnhealthyNodes returns allow-unhealthy-nodes.
func (d *definition) AllowsUnhealthyNodes() bool { return d.allowsUnhealthyNodes }

// UsesHostAttributes reports whether container-attribute-target is "host".
func (d *definition) UsesHostAttributes() bool { return d.usesHostAttributes }

// Ordered reports whether a group's members, or a clone's instances, start one after another.
func (d *definition) Ordered() bool { return d.ordered }

// Colocated reports whether a group's members share a node.
func (d *definition) Colocated() bool { return d.colocated }

// IsFenceDevice reports whether the resource's agent is a fence agent.
func (d *definition) IsFenceDevice() bool { return d.config.Agent.Class == "stonith" }

// ProvidesUnfencing reports whether the resource is a fence device that gives nodes their access back.
func (d *definition) ProvidesUnfencing() bool {
	return d.IsFenceDevice() && d.meta.Get("provides") == "unfencing"
}

// define resolves a resource's meta attributes: its own, then its parents', then the defaults.
func (c *Cluster) define(config *cib.Resource, outer *definition) *definition {
	d := &definition{config: config, outer: outer}
	applies := func(rule *cib.Rule) bool { return c.holds(rule, cib.RuleInput{Agent: config.Agent}) }
	d.inheritable = config.Meta.Fill(nil, applies)
	if outer != nil {
		d.inheritable, d.cloning = d.inheritable.Fill(outer.inheritable), outer.cloning
	}
	d.meta = c.config.ResourceDefaults.Fill(d.inheritable, applies)
	if config.Kind == cib.KindClone {
		c.readCloneOptions(d)
	}
	c.readMeta(d)
	if config.Kind == cib.KindBundle {
		d.cloning.Interleave = cib.BoolOr(d.meta.Get("interleave"), false)
		return d // Its parts are defined with its replicas.
	}
	for _, child := range config.Children {
		d.members = append(d.members, c.define(child, d))
	}
	return d
}

func (c *Cluster) readMeta(d *definition) {
	meta, isConnection := d.meta, d.config.Agent.IsConnection()
	d.maintenanceByOptions = c.options.Maintenance || cib.BoolOr(meta.Get("maintenance"), false)
	d.managedByOptions = !d.maintenanceByOptions && cib.BoolOr(meta.Get("is-managed"), true)
	d.targetRole = c.readTargetRole(d)
	d.priority = cib.ScoreOr(meta.Get("priority"), 0)
	d.stickiness = cib.ScoreOr(meta.Get("resource-stickiness"), 0)
	d.threshold = cib.ScoreOr(meta.Get("migration-threshold"), cib.Infinity)
	if d.threshold < 0 {
		d.threshold = cib.Infinity
	}
	d.failureTimeout = cib.DurationOr(meta.Get("failure-timeout"), 0)
	d.requires = d.lookUpRequirement(c.options.Fencing)
	d.multipleActive = MultipleActive(strings.ToLower(cmp.Or(meta.Get("multiple-active"), "stop_start")))
	d.critical = cib.BoolOr(meta.Get("critical"), true)
	d.allowsMigration = cib.BoolOr(meta.Get("allow-migrate"), isConnection && meta.Get("container") == "")
	d.allowsUnhealthyNodes = cib.BoolOr(meta.Get("allow-unhealthy-nodes"), false)
	d.usesHostAttributes = meta.Get("container-attribute-target") == "host"
	d.ordered = cib.BoolOr(meta.Get("ordered"), d.config.Kind == cib.KindGroup)
	d.colocated = cib.BoolOr(meta.Get("collocated"), true)
	if isConnection {
		// Reconnecting is starting again once the failure has expired.
		d.reconnectInterval = cib.DurationOr(c.params(d, nil).Get("reconnect_interval"), 0)
		d.failureTimeout = cmp.Or(d.reconnectInterval, d.failureTimeout)
	}
}

func (c *Cluster) readTargetRole(d *definition) cib.Role {
	text := d.meta.Get("target-role")
	role, err := cib.ParseRole(text)
	if err != nil && !strings.EqualFold(text, "default") {
		c.Problemf("The target-role of %s is ignored: %v.", d.config.ID, err)
	}
	if role == cib.RoleStopped || role == cib.RoleUnpromoted && d.cloning.Promotable {
		return role
	}
	return cib.RoleUnknown
}

// requirements is the table under "Requirements and quorum" in docs/scheduler-rules.md. It gives what each
// kind of resource requires while fencing is enabled, by the value of "requires". The empty value is the default.
var requirements = map[string]struct{ ordinary, connection, device Requirement }{
	"nothing":   {RequiresNothing, RequiresNothing, RequiresNothing},
	"quorum":    {RequiresQuorum, RequiresQuorum, RequiresQuorum},
	"fencing":   {RequiresFencing, RequiresFencing, RequiresFencing},
	"unfencing": {RequiresUnfencing, RequiresUnfencing, RequiresQuorum},
	// A connection holds no data, and a remote node cannot be recovered without it.
	"": {requiresDefault, RequiresQuorum, RequiresQuorum},
}

func (d *definition) lookUpRequirement(fencingEnabled bool) Requirement {
	row, known := requirements[strings.ToLower(d.meta.Get("requires"))]
	if !known {
		row = requirements[""]
	}
	required := row.ordinary
	if d.IsFenceDevice() {
		required = row.device
	} else if d.config.Agent.IsConnection() {
		required = row.connection
	}
	if !fencingEnabled {
		return min(required, RequiresQuorum)
	}
	return required
}

// Params resolves a resource's parameters for a node, or for no node if n is nil.
func (c *Cluster) Params(r *Resource, n *Node) cib.Pairs { return c.params(r.definition, n) }

func (c *Cluster) params(d *definition, n *Node) cib.Pairs {
	var params cib.Pairs
	for ; d != nil; d = d.outer {
		params = d.config.Params.Fill(params, c.holdsOn(n))
	}
	return params
}

// Utilization resolves what a resource needs of a node's capacity.
func (c *Cluster) Utilization(r *Resource) cib.Pairs {
	var pairs cib.Pairs
	for d := r.definition; d != nil; d = d.outer {
		pairs = d.config.Utilization.Fill(pairs, c.holdsNow)
	}
	return pairs
}

// Operation returns the enabled <op> for a task and an interval, or nil.
func (d *definition) Operation(task cib.Task, interval time.Duration) *cib.OperationConfig {
	for i := range d.config.Operations {
		if op := &d.config.Operations[i]; op.Enabled && op.Task == task && op.Interval == interval {
			return op
		}
	}
	return nil
}

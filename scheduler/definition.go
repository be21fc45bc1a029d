package scheduler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"systole/cib"
)

// requirement is what must hold before a resource may start.
type requirement uint8

// Each requirement includes those before it.
const (
	requiresNothing requirement = iota
	requiresQuorum
	requiresFencing
	requiresUnfencing
	// requiresDefault stands for the strongest that the cluster offers.
	requiresDefault
)

// recovery is the answer to finding a resource active on several nodes.
type recovery string

const (
	recoverStopStart      recovery = "stop_start"
	recoverStopOnly       recovery = "stop_only"
	recoverBlock          recovery = "block"
	recoverStopUnexpected recovery = "stop_unexpected"
)

// definition is a configured resource with its meta attributes resolved. All
// instances of a clone share one.
type definition struct {
	*cib.Resource
	outer   *definition
	members []*definition
	// meta has what is inherited and the defaults; own leaves the defaults out.
	meta, own cib.Pairs

	startsManaged, startsInMaintenance bool
	// roleLimit is the role that target-role holds it to, or RoleUnknown.
	roleLimit                       cib.Role
	priority, stickiness, threshold cib.Score
	failureTimeout, reconnect       time.Duration
	requires                        requirement
	multipleActive                  recovery
	critical, migratable            bool
	// hostAttributes is true if a bundle's node attributes are those of its host.
	hostAttributes bool

	// ordered is for groups and clones, colocated for groups.
	ordered, colocated bool
	cloning

	// pattern is scored for all instances, if the definition is in a clone.
	pattern *resource
	// known holds the nodes that have reported on any anonymous instance.
	known nodeSet
	calls []*call
	needs amounts
}

// cloning holds the options of a clone, which everything in it can see.
type cloning struct {
	unique, notify, interleave, promotable bool
	instances, perNode, minimum            int
	promotedMax, promotedPerNode           int
}

func (d *definition) isFenceDevice() bool { return d.Agent.Class == "stonith" }

func (d *definition) unfences() bool { return d.meta.Get("provides") == "unfencing" }

// define resolves a resource's meta attributes: its own, then its parents', then the defaults.
func (c *cluster) define(config *cib.Resource, outer *definition) *definition {
	d := &definition{Resource: config, outer: outer}
	applies := func(rule *cib.Rule) bool { return c.holds(rule, cib.RuleInput{Agent: config.Agent}) }
	d.own = config.Meta.Fill(nil, applies)
	if outer != nil {
		d.own, d.cloning = d.own.Fill(outer.own), outer.cloning
	}
	d.meta = c.config.ResourceDefaults.Fill(d.own, applies)
	if config.Kind == cib.KindClone {
		c.defineClone(d)
	}
	c.readOptions(d)
	if config.Kind != cib.KindBundle {
		for _, child := range config.Children {
			d.members = append(d.members, c.define(child, d))
		}
	}
	return d
}

func (c *cluster) defineClone(d *definition) {
	count := func(otherwise int, names ...string) int {
		for _, name := range names {
			if n := cib.ScoreOr(d.meta.Get(name), -1); n >= 0 {
				return min(int(n), cib.MaxInstances)
			}
		}
		return otherwise
	}
	d.cloning = cloning{
		notify:          cib.BoolOr(d.meta.Get("notify"), false),
		interleave:      cib.BoolOr(d.meta.Get("interleave"), false),
		promotable:      cib.BoolOr(d.meta.Get("promotable"), false),
		instances:       count(max(1, len(c.nodes)), "clone-max"),
		perNode:         count(1, "clone-node-max"),
		minimum:         count(0, "clone-min"),
		promotedMax:     count(1, "promoted-max", "master-max"),
		promotedPerNode: count(1, "promoted-node-max", "master-node-max"),
	}
	d.unique = cib.BoolOr(d.meta.Get("globally-unique"), d.perNode > 1)
	if d.unique && !takesParameters(d.Resource) {
		c.problem("%s is treated as an anonymous clone: its agent cannot tell instances apart.", d.ID)
		d.unique, d.instances = false, min(d.instances, len(c.nodes))
	}
	if !d.unique {
		d.perNode = min(d.perNode, 1)
	}
	// Instances are alike, so moving one where it is as well off gains nothing.
	if _, set := d.meta.Lookup("resource-stickiness"); !set {
		d.own = d.own.Fill(nonEmpty("resource-stickiness", "1"))
	}
}

// takesParameters reports whether all agents in a resource are told which instance they serve.
func takesParameters(r *cib.Resource) bool {
	if r.Kind == cib.KindPrimitive {
		return r.Agent.Class == "ocf" || r.Agent.Class == "stonith"
	}
	return !slices.ContainsFunc(r.Children, func(child *cib.Resource) bool { return !takesParameters(child) })
}

func (c *cluster) readOptions(d *definition) {
	meta := d.meta
	d.startsInMaintenance = c.options.Maintenance || cib.BoolOr(meta.Get("maintenance"), false)
	d.startsManaged = !d.startsInMaintenance && cib.BoolOr(meta.Get("is-managed"), true)
	d.priority = cib.ScoreOr(meta.Get("priority"), 0)
	d.stickiness = cib.ScoreOr(meta.Get("resource-stickiness"), 0)
	if d.threshold = cib.ScoreOr(meta.Get("migration-threshold"), cib.Infinity); d.threshold < 0 {
		d.threshold = cib.Infinity
	}
	d.failureTimeout = cib.DurationOr(meta.Get("failure-timeout"), 0)
	d.multipleActive = recovery(cmp.Or(strings.ToLower(meta.Get("multiple-active")), string(recoverStopStart)))
	d.critical = cib.BoolOr(meta.Get("critical"), true)
	d.hostAttributes = meta.Get("container-attribute-target") == "host"
	d.ordered = cib.BoolOr(meta.Get("ordered"), d.Kind == cib.KindGroup)
	d.colocated = cib.BoolOr(meta.Get("collocated"), true)
	d.requires = d.requirement(c.options.Fencing)
	if d.Kind == cib.KindBundle {
		d.interleave = cib.BoolOr(meta.Get("interleave"), false)
	}

	connection := d.Agent.IsConnection()
	d.migratable = cib.BoolOr(meta.Get("allow-migrate"), connection && meta.Get("container") == "")
	if connection {
		// Reconnecting is starting again once the failure has expired.
		d.reconnect = cib.DurationOr(c.params(d, nil).Get("reconnect_interval"), 0)
		d.failureTimeout = cmp.Or(d.reconnect, d.failureTimeout)
	}

	role, err := cib.ParseRole(meta.Get("target-role"))
	if err != nil && !strings.EqualFold(meta.Get("target-role"), "default") {
		c.problem("The target-role of %s is ignored: %v.", d.ID, err)
	}
	if role == cib.RoleStopped || role == cib.RoleUnpromoted && d.promotable {
		d.roleLimit = role
	}
}

func (d *definition) requirement(fencing bool) requirement {
	switch wanted := strings.ToLower(d.meta.Get("requires")); {
	case wanted == "nothing":
		return requiresNothing
	case wanted == "quorum" || !fencing:
		return requiresQuorum
	case wanted == "fencing":
		return requiresFencing
	case d.isFenceDevice():
		return requiresQuorum
	case wanted == "unfencing":
		return requiresUnfencing
	case d.Agent.IsConnection():
		// A connection holds no data, and a remote cannot be recovered without it.
		return requiresQuorum
	}
	return requiresDefault
}

// needsUnfencing reports whether r may start only on a node that was unfenced.
func (c *cluster) needsUnfencing(r *resource) bool {
	return r.requires == requiresUnfencing || r.requires == requiresDefault && c.unfencing
}

// params resolves a resource's parameters for a node, or for no node if n is nil.
func (c *cluster) params(d *definition, n *node) cib.Pairs {
	var params cib.Pairs
	for ; d != nil; d = d.outer {
		params = d.Params.Fill(params, c.on(n))
	}
	return params
}

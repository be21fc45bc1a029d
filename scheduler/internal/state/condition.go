package state

import (
	"cmp"
	"slices"

	"systole/cib"
)

// condition is what the history, the tickets and the shutdown locks say of a resource.
type condition struct {
	role, roleCeiling cib.Role
	active            []*Node
	// activeSet holds the same nodes as active, for a group, a clone or a bundle.
	activeSet NodeSet
	// known holds the nodes that have said what state a primitive is in.
	known   NodeSet
	records []*Record

	managed, maintenance, blocked, awaitsFenceDevice bool
	failed, mustStop, mustRestart, mayBePromoted     bool
	reason                                           string

	pending      *cib.Operation
	startPending bool

	unfinishedMigration *Route
	migrationFailed     bool
	leftovers           []*Node

	bans               []Ban
	promotionBan       *Cause
	recordedLock, lock *Node
	// chores holds the kind and the node of each of the resource's chores.
	chores []choreKey

	recordedID  string
	instancesOn map[*Node][]*Resource
	// idleFrom is the position before which no instance of a clone is idle.
	idleFrom int
}

// Role returns a primitive's role: the highest that it has on any node.
func (c *condition) Role() cib.Role { return c.role }

// RoleCeiling returns the highest role that target-role and its failures allow
// a primitive. It is RoleUnknown if they set no limit.
func (c *condition) RoleCeiling() cib.Role { return c.roleCeiling }

// ActiveNodes lists the nodes where the resource, or something in it, is or may be active.
func (c *condition) ActiveNodes() []*Node { return c.active }

// Active reports whether the resource is, or may be, active anywhere.
func (c *condition) Active() bool { return len(c.active) > 0 }

// ActiveOn reports whether the resource is, or may be, active on a node.
func (c *condition) ActiveOn(n *Node) bool { return slices.Contains(c.active, n) }

// Managed reports whether the cluster may start and stop the resource.
func (c *condition) Managed() bool { return c.managed && !c.awaitsFenceDevice }

// AwaitsFenceDevice reports whether the resource would be managed, if there were a fence device.
func (c *condition) AwaitsFenceDevice() bool { return c.managed && c.awaitsFenceDevice }

// InMaintenance reports whether the resource, or a node where it is active, is in maintenance.
func (c *condition) InMaintenance() bool { return c.maintenance }

// Blocked reports whether the resource is not managed because it cannot safely be acted on.
func (c *condition) Blocked() bool { return c.blocked }

// Failed reports whether the resource has a failure that calls for recovery.
func (c *condition) Failed() bool { return c.failed }

// MustStop reports whether recovery from the failure takes a stop, and not only a demotion.
func (c *condition) MustStop() bool { return c.mustStop }

// MustRestart reports whether a container has to restart because something has failed in it.
func (c *condition) MustRestart() bool { return c.mustRestart }

// MayBePromoted reports whether a primitive is promoted, or has failed to be demoted and has not stopped since.
func (c *condition) MayBePromoted() bool { return c.mayBePromoted }

// Reason says in a phrase why the resource cannot be left as it is, or is empty.
func (c *condition) Reason() string { return c.reason }

// Pending returns the operation that is under way, or nil.
func (c *condition) Pending() *cib.Operation { return c.pending }

// StartPending reports whether a start is under way.
func (c *condition) StartPending() bool { return c.startPending }

// Bans lists the nodes that failures and tickets rule out.
func (c *condition) Bans() []Ban { return c.bans }

// PromotionBan returns what keeps the resource from being promoted anywhere, if anything does.
func (c *condition) PromotionBan() (Cause, bool) {
	if c.promotionBan == nil {
		return Cause{}, false
	}
	return *c.promotionBan, true
}

// CurrentNode returns the node where the resource is active, or nil. Of several,
// it prefers the source of a migration, and then a node that is up.
func (c *condition) CurrentNode() *Node {
	if len(c.active) == 0 {
		return nil
	}
	if c.unfinishedMigration != nil {
		return c.unfinishedMigration.Source
	}
	for _, n := range c.active {
		if n.liveness.Healthy() {
			return n
		}
	}
	return c.active[0]
}

// HighestRole returns the highest role of any primitive in r, or RoleUnknown if r has none.
func (r *Resource) HighestRole() cib.Role {
	role := cib.RoleUnknown
	for member := range r.Primitives() {
		role = max(role, member.role)
	}
	return role
}

// KnownOn reports whether a node has said what state a primitive is in. For an
// anonymous clone, what a node says of one instance holds for all.
func (r *Resource) KnownOn(n *Node) bool {
	if r.Anonymous() {
		return r.knownAnywhere.Has(n)
	}
	return r.known.Has(n)
}

func (r *Resource) markKnown(n *Node) {
	if r.Anonymous() {
		r.knownAnywhere.Add(n)
	} else {
		r.known.Add(n)
	}
}

// because records a reason for acting on the resource. The first is kept.
func (c *condition) because(reason string) { c.reason = cmp.Or(c.reason, reason) }

// requireRecovery marks the resource as failed, and in need of a stop.
func (c *condition) requireRecovery() { c.failed, c.mustStop = true, true }

// addBan keeps the resource off a node, or off every node if n is nil. A history can hold one failure twice, in a row.
func (c *condition) addBan(n *Node, cause Cause) {
	if ban := (Ban{n, cause}); len(c.bans) == 0 || c.bans[len(c.bans)-1] != ban {
		c.bans = append(c.bans, ban)
	}
}

func (c *condition) block(reason string) { c.managed, c.blocked, c.reason = false, true, reason }

// markActive records that a primitive is, or may be, active on a node.
func (r *Resource) markActive(n *Node) {
	if r.ActiveOn(n) {
		return
	}
	r.active = append(r.active, n)
	n.running = append(n.running, r)
	for inner, outer := r, r.parent; outer != nil; inner, outer = outer, outer.parent {
		if outer.IsClone() {
			outer.noteInstanceOn(n, inner)
		}
		if outer.activeSet.Has(n) {
			break
		}
		outer.activeSet.Add(n)
		outer.active = append(outer.active, n)
	}
	if n.mode.Maintenance {
		r.managed, r.maintenance = false, true
	}
	if len(r.active) > 1 && r.managed {
		r.applyMultipleActive()
	}
}

// applyMultipleActive applies the values of multiple-active that bear on placement.
func (r *Resource) applyMultipleActive() {
	switch r.multipleActive {
	case StopOnly:
		r.addBan(nil, ByOption("multiple-active=stop_only"))
	case Block:
		whole := r
		if p := r.parent; p != nil && !p.IsClone() && p.multipleActive == Block {
			whole = p
		}
		for member := range whole.Primitives() {
			member.block("it is active on several nodes, and multiple-active is block")
		}
	default:
	}
}

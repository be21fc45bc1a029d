package monitor

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops"
	"systole/scheduler"
)

func itoa[Number ~int | ~int32 | ~int64](n Number) string { return strconv.FormatInt(int64(n), 10) }

func truth(holds bool) string { return strconv.FormatBool(holds) }

// XML returns the sections that the report asks for, as elements.
func (r *Report) XML() []*cib.Element {
	root := &cib.Element{}
	for _, section := range []struct {
		shown Section
		name  string
		fill  func(*cib.Element)
		// always is true if it is there even when it is empty.
		always bool
	}{
		{Summary | Options, "summary", r.summaryXML, false},
		{Nodes, "nodes", r.nodesXML, true},
		{Resources, "resources", r.resourcesXML, true},
		{Attributes, "node_attributes", r.attributesXML, false},
		{Operations | FailCounts, "node_history", r.historyXML, r.showsAnyNodeState()},
		{Failures, "failures", r.failuresXML, false},
		{Fences, "fence_history", r.fencesXML, false},
		{Tickets, "tickets", r.ticketsXML, false},
		{Bans, "bans", r.bansXML, false},
	} {
		if e := cib.NewElement(section.name); r.shows(section.shown) {
			section.fill(e)
			if section.always || len(e.Children) > 0 {
				root.Append(e)
			}
		}
	}
	return root.Children
}

func (r *Report) showsAnyNodeState() bool {
	return r.Status != nil && slices.ContainsFunc(r.Status.Nodes, func(n cib.NodeState) bool { return r.showsNode(n.Name) })
}

func (r *Report) summaryXML(e *cib.Element) {
	h := &r.Header
	if r.shows(Stack) {
		e.Add("stack", "type", cmp.Or(h.Stack, "unknown"))
	}
	if n := r.elected(); r.shows(Elected) && n == nil {
		e.Add("current_dc", "present", "false")
	} else if r.shows(Elected) {
		e.Add("current_dc", "present", "true", "version", h.Version, "name", n.Name, "id", n.ID,
			"with_quorum", truth(r.State.Quorate), "mixed_version", truth(r.mixedVersions()))
	}
	if r.shows(Times) {
		e.Add("last_update", "time", Clock(h.Now.Unix()))
		e.Add("last_change", "time", h.Changed, "user", h.User, "client", h.Client, "origin", h.Origin)
	}
	if r.shows(Counts) {
		configured, stopped, blocked := r.counts()
		e.Add("nodes_configured", "number", itoa(len(r.State.Nodes)))
		e.Add("resources_configured", "number", itoa(configured), "disabled", itoa(stopped), "blocked", itoa(blocked))
	}
	if o := &r.State.Options; r.shows(Options) {
		options := e.Add("cluster_options", "stonith-enabled", truth(o.Fencing), "symmetric-cluster", truth(o.Symmetric),
			"no-quorum-policy", phrase.Either(o.NoQuorum == cib.QuorumFence, "suicide", string(o.NoQuorum)),
			"maintenance-mode", truth(o.Maintenance), "stop-all-resources", truth(o.StopAll),
			"stonith-timeout-ms", itoa(o.FenceTimeout.Milliseconds()), "priority-fencing-delay-ms",
			itoa(o.PriorityFencingDelay.Milliseconds()))
		if !r.Dialect.NoFencingNames {
			options.Set("fencing-enabled", truth(o.Fencing)).Set("fencing-timeout-ms", itoa(o.FenceTimeout.Milliseconds()))
		}
	}
}

func (r *Report) nodesXML(list *cib.Element) {
	for _, n := range r.nodes() {
		e := list.Add("node", "name", n.Name, "id", n.ID, "online", truth(n.Online), "standby", truth(n.Standby),
			"standby_onfail", truth(n.StandbyOnFail), "maintenance", truth(r.inMaintenance(n)), "pending", truth(n.Pending),
			"unclean", truth(n.Unclean), "health", n.Health)
		e.SetNonEmpty("feature_set", r.featureSet(n)).Set("shutdown", truth(n.Shutdown)).Set("expected_up", truth(n.ExpectedUp)).
			Set("is_dc", truth(n.Elected)).Set("resources_running", itoa(len(n.Running))).
			Set("type", phrase.Either(n.Kind == scheduler.Controller, "member", "remote")).
			SetNonEmpty("id_as_resource", n.Container)
		for _, resource := range n.Running {
			if r.ByNode && r.named(resource) {
				e.Append(r.ResourceElement(resource))
			}
		}
	}
}

func (r *Report) resourcesXML(list *cib.Element) {
	for _, resource := range r.State.Resources {
		isGone := resource.Orphan && !r.anyUp(resource)
		isListedUnderNodes := r.ByNode && r.allUp(resource)
		if r.showsResource(resource) && !isGone && !isListedUnderNodes {
			list.Append(r.ResourceElement(resource))
		}
	}
}

// ResourceElement returns the state of a resource, and of all that is in it.
func (r *Report) ResourceElement(resource *scheduler.Resource) *cib.Element {
	var e *cib.Element
	switch resource.Kind {
	case cib.KindPrimitive:
		return r.primitiveElement(resource)
	case cib.KindBundle:
		return r.bundleElement(resource)
	case cib.KindGroup:
		e = cib.NewElement("group", "id", resource.ID, "number_resources", "",
			"managed", truth(resource.Managed), "disabled", truth(ops.IsDisabled(resource)))
	case cib.KindClone:
		e = cib.NewElement("clone", "id", resource.ID, "multi_state", truth(resource.Promotable), "unique",
			truth(resource.Unique),
			"managed", truth(resource.Managed), "disabled", truth(ops.IsDisabled(resource)), "failed", "false", "failure_ignored",
			"false")
		role := resource.Meta.Get("target-role")
		if role == "" && len(resource.Children) > 0 {
			role = resource.Children[0].Meta.Get("target-role")
		}
		e.SetNonEmpty("target_role", role)
	}
	r.addNewerAttributes(e, resource)
	for _, child := range resource.Children {
		if r.showsResource(child) && !gone(child) {
			e.Append(r.ResourceElement(child))
		}
	}
	if resource.Kind == cib.KindGroup {
		e.Set("number_resources", itoa(len(e.Children)))
	}
	return e
}

// addNewerAttributes adds what Pacemaker 2.1.5 did not say of a resource, as far as the dialect allows.
func (r *Report) addNewerAttributes(e *cib.Element, resource *scheduler.Resource) {
	if resource.Kind == cib.KindPrimitive && !r.Dialect.NoRemoved {
		e.Set("removed", truth(resource.Orphan))
	}
	if !r.Dialect.NoMaintenance {
		e.Set("maintenance", truth(resource.Maintenance))
	}
	if !r.Dialect.NoDescription {
		e.SetNonEmpty("description", resource.Config.Description)
	}
}

func (r *Report) primitiveElement(resource *scheduler.Resource) *cib.Element {
	role, pending := ops.ConditionOf(resource).Activity(), monitoring(resource)
	e := &cib.Element{Name: "resource", Attrs: make([]cib.Attr, 0, 14)}
	e.Set("id", resource.HistoryID).Set("resource_agent", resource.Agent.String()).Set("role", role).
		SetNonEmpty("target_role", resource.Meta.Get("target-role")).
		Set("active", truth(r.allUp(resource))).Set("orphaned", truth(resource.Orphan)).Set("blocked", truth(resource.Blocked)).
		Set("managed", truth(resource.Managed)).Set("failed", truth(resource.Failed)).
		Set("failure_ignored", truth(resource.FailureIgnored)).
		Set("nodes_running_on", itoa(len(resource.Nodes))).SetNonEmpty("pending", pending).
		SetNonEmpty("locked_to", resource.LockedTo)
	r.addNewerAttributes(e, resource)
	for _, name := range resource.Nodes {
		n := r.State.Node(name)
		e.Add("node", "name", n.Name, "id", n.ID, "cached", truth(n.Online))
	}
	return e
}

func (r *Report) bundleElement(bundle *scheduler.Resource) *cib.Element {
	config := bundle.Config.Bundle
	e := cib.NewElement("bundle", "id", bundle.ID, "type", config.Runtime, "image", config.Image,
		"unique", truth(uniqueBundle(bundle)), "managed", truth(bundle.Managed), "failed", "false")
	r.addNewerAttributes(e, bundle)
	for i, replica := range bundle.Replicas {
		if slices.ContainsFunc(parts(replica), r.showsResource) {
			list := e.Add("replica", "id", itoa(i))
			for _, part := range parts(replica) {
				if r.named(part) {
					list.Append(r.primitiveElement(part))
				}
			}
		}
	}
	return e
}

func (r *Report) attributesXML(list *cib.Element) {
	for _, n := range r.nodes() {
		node := cib.NewElement("node", "name", n.Name)
		for _, pair := range attributes(n) {
			e := node.Add("attribute", "name", pair.Name, "value", pair.Value)
			if expected := r.expectedPings(n, pair.Name); expected > 0 {
				e.Set("expected", itoa(expected))
			}
		}
		if len(node.Children) > 0 {
			list.Append(node)
		}
	}
}

func (r *Report) historyXML(list *cib.Element) {
	for _, history := range r.histories() {
		node := list.Add("node", "name", history.node.Name)
		for _, h := range history.resources {
			e := node.Add("resource_history", "id", h.id, "orphan", truth(h.resource == nil))
			if !r.Dialect.NoRemoved {
				e.Set("removed", truth(h.resource == nil))
			}
			if h.resource != nil {
				e.Set("migration-threshold", itoa(h.threshold()))
			}
			if h.failures.Count > 0 {
				e.Set("fail-count", itoa(h.failures.Count))
			}
			if h.failures.Last > 0 {
				e.Set("last-failure", Clock(h.failures.Last))
			}
			for _, op := range h.operations {
				e.Append(r.operationElement(op))
			}
		}
	}
}

func (r *Report) operationElement(op *cib.Operation) *cib.Element {
	e := &cib.Element{Name: "operation_history", Attrs: make([]cib.Attr, 0, 8)}
	e.Set("call", itoa(op.Call)).Set("task", taskName(op)).Set("rc", itoa(op.Code)).Set("rc_text", r.Dialect.Code(op.Code))
	if op.Interval > 0 {
		e.Set("interval", milliseconds(op.Interval))
	}
	if op.Changed > 0 {
		e.Set("last-rc-change", Clock(op.Changed))
	}
	return e.Set("exec-time", milliseconds(op.Took)).Set("queue-time", milliseconds(op.Queued))
}

func (r *Report) failuresXML(list *cib.Element) {
	for _, f := range r.failures() {
		op := &f.Operation
		e := list.Add("failure", "op_key", cib.OperationKey(f.Resource, op.Task, op.Interval), "node", f.Node,
			"exitstatus", r.Dialect.Code(op.Code), "exitreason", op.Reason, "exitcode", itoa(op.Code),
			"call", itoa(op.Call), "status", r.Dialect.Outcome(op.Outcome))
		if op.Changed > 0 {
			e.Set("last-rc-change", Stamp(time.Unix(op.Changed, 0))).Set("queued", itoa(op.Queued.Milliseconds())).
				Set("exec", itoa(op.Took.Milliseconds())).Set("interval", itoa(op.Interval.Milliseconds())).
				Set("task", string(op.Task))
		}
	}
}

func (r *Report) fencesXML(list *cib.Element) {
	for _, f := range r.fences(Fences) {
		list.Append(FenceElement(f))
	}
}

func (r *Report) ticketsXML(list *cib.Element) {
	for _, t := range r.tickets() {
		var state *cib.Element
		hasState := r.Status != nil && slices.ContainsFunc(r.Status.Tickets, func(s cib.TicketState) bool { return s.ID == t.ID })
		if hasState && !r.Dialect.Pacemaker2 {
			state = t.Element()
		}
		list.Append(TicketElement(&t, state))
	}
}

// TicketElement describes a ticket, and adds the further attributes of its <ticket_state>, which may be nil.
func TicketElement(t *cib.TicketState, state *cib.Element) *cib.Element {
	e := cib.NewElement("ticket", "id", t.ID, "status", TicketStatus(t), "standby", truth(t.Standby))
	if t.LastGranted > 0 {
		e.Set("last-granted", Clock(t.LastGranted))
	}
	for _, attr := range cmp.Or(state, &cib.Element{}).Attrs {
		if _, shown := e.Lookup(attr.Name); !shown {
			e.Set(attr.Name, attr.Value)
		}
	}
	return e
}

func (r *Report) bansXML(list *cib.Element) {
	for _, ban := range r.bans() {
		list.Add("ban", "id", ban.ID, "resource", ban.Resource, "node", ban.Node, "weight", itoa(ban.Score),
			"promoted-only", truth(ban.PromotedOnly), "master_only", truth(ban.PromotedOnly))
	}
}

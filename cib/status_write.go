package cib

import (
	"cmp"
	"strconv"
	"strings"
)

// WriteStatus puts a status into a <cib> element, in place of any that it has.
// Names and their order are those of Pacemaker 2.1, since agents grep for them.
func WriteStatus(root *Element, status *Status) {
	root.SetNonEmpty("crm_feature_set", status.FeatureSet)
	root.Set("have-quorum", choose(status.Quorate, "1", "0"))
	root.Set("dc-uuid", status.ElectedID)
	if status.ElectedID == "" {
		root.Unset("dc-uuid")
	}
	section := root.Ensure("status")
	section.Children = nil
	for i := range status.Nodes {
		section.Append(status.Nodes[i].element())
	}
	for i := range status.Tickets {
		section.Ensure("tickets").Append(status.Tickets[i].Element())
	}
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func decimal[T ~int | ~int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func (n *NodeState) element() *Element {
	e := NewElement("node_state").SetNonEmpty("remote_node", choose(n.Remote, "true", "")).Set("id", n.ID).SetNonEmpty("uname",
		n.Name)
	if !n.Unseen {
		e.Set("in_ccm", strconv.FormatBool(n.InCluster))
	}
	if !n.Remote || n.Online {
		e.Set("crmd", choose(n.Online, "online", "offline"))
	}
	e.SetNonEmpty("join", string(n.Join)).SetNonEmpty("expected", string(n.Expected))
	if n.Remote || n.Fenced {
		e.Set("node_fenced", choose(n.Fenced, "1", "0"))
	}
	e.SetNonEmpty("node_in_maintenance", choose(n.InMaintenance, "1", ""))
	if len(n.Attributes) > 0 {
		set := e.Add("transient_attributes", "id", n.ID).Add(string(InstanceAttributes), "id", "status-"+n.ID)
		for _, pair := range n.Attributes {
			id := set.ID() + "-" + strings.Map(func(r rune) rune {
				if r == '#' || r == ':' {
					return '.'
				}
				return r
			}, pair.Name)
			set.Add("nvpair", "id", id, "name", pair.Name, "value", pair.Value)
		}
	}
	resources := e.Add("lrm", "id", n.ID).Add("lrm_resources")
	for i := range n.Resources {
		h := &n.Resources[i]
		resource := resources.Add("lrm_resource", "id", h.ID, "type", h.Agent.Type, "class", h.Agent.Class)
		resource.SetNonEmpty("provider", h.Agent.Provider).SetNonEmpty("container", h.Container)
		if h.ShutdownLock != 0 {
			resource.Set("shutdown-lock", decimal(h.ShutdownLock))
		}
		for j := range h.Operations {
			resource.Append(h.Operations[j].element(h.ID, n.Name))
		}
	}
	return e
}

func (o *Operation) element(resource, node string) *Element {
	// Clients read only the expected code from a transition key. The other
	// fields are zero, since Systole does not number transitions.
	key := "0:0:" + decimal(o.Expect) + ":00000000-0000-0000-0000-000000000000"
	e := NewElement("lrm_rsc_op",
		"id", o.ID, "operation_key", OperationKey(resource, o.Task, o.Interval), "operation", string(o.Task),
		"crm_feature_set", cmp.Or(o.FeatureSet, FeatureSet),
		"transition-key", key, "transition-magic", decimal(o.Outcome)+":"+decimal(o.Code)+";"+key,
		"exit-reason", o.Reason, "on_node", node,
		"call-id", decimal(o.Call), "rc-code", decimal(o.Code), "op-status", decimal(o.Outcome),
		"interval", decimal(o.Interval.Milliseconds()), "last-rc-change", decimal(o.Changed),
		"exec-time", decimal(o.Took.Milliseconds()), "queue-time", decimal(o.Queued.Milliseconds()))
	e.SetNonEmpty("migrate_source", o.MigrateSource).SetNonEmpty("migrate_target", o.MigrateTarget)
	e.SetNonEmpty("was-promoted", choose(o.WasPromoted, "true", ""))
	d := &o.Digests
	e.SetNonEmpty("op-digest", d.All)
	if d.Restart != "" {
		e.Set("op-force-restart", d.RestartNames).Set("op-restart-digest", d.Restart)
	}
	if d.Secure != "" {
		e.Set("op-secure-params", d.SecureNames).Set("op-secure-digest", d.Secure)
	}
	return e
}

// Element returns the ticket's <ticket_state>.
func (t *TicketState) Element() *Element {
	e := NewElement("ticket_state", "id", t.ID, "granted", strconv.FormatBool(t.Granted))
	if t.LastGranted != 0 {
		e.Set("last-granted", decimal(t.LastGranted))
	}
	e.SetNonEmpty("standby", choose(t.Standby, "true", ""))
	for _, pair := range t.Attributes {
		e.Set(pair.Name, pair.Value)
	}
	return e
}

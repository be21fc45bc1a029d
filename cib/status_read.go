package cib

import (
	"strconv"
	"strings"
	"time"
)

// ReadStatus types the <status> of a <cib> element. It takes what any version of
// Pacemaker from 1.0 on has written.
func ReadStatus(root *Element) (*Status, error) {
	status := &Status{
		Quorate: flagOrTime(root.Get("have-quorum")), ElectedID: root.Get("dc-uuid"), FeatureSet: root.Get("crm_feature_set"),
	}
	status.WasQuorate = flagOrTime(root.Get("no-quorum-panic"))
	section := root.Child("status")
	for e := range section.Named("node_state") {
		node, err := readNodeState(e)
		if err != nil {
			return nil, err
		}
		status.Nodes = append(status.Nodes, node)
	}
	for tickets := range section.Named("tickets") {
		for e := range tickets.Named("ticket_state") {
			status.Tickets = append(status.Tickets, ReadTicketState(e))
		}
	}
	return status, nil
}

// flagOrTime reads a boolean, or the time since which something has been true.
func flagOrTime(text string) bool {
	if text == "" {
		return false
	}
	flag, err := ParseBool(text)
	return flag || err != nil && integerOr(text, 0) > 0
}

func integerOr(text string, otherwise int64) int64 {
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return otherwise
	}
	return n
}

func readNodeState(e *Element) (NodeState, error) {
	node := NodeState{
		ID: e.ID(), Name: e.Get("uname"),
		Remote:        flagOrTime(e.Get("remote_node")),
		InCluster:     flagOrTime(e.Get("in_ccm")),
		Online:        e.Get("crmd") == "online" || flagOrTime(e.Get("crmd")),
		Join:          Join(e.Get("join")),
		Expected:      Join(e.Get("expected")),
		Fenced:        flagOrTime(e.Get("node_fenced")),
		InMaintenance: flagOrTime(e.Get("node_in_maintenance")),
	}
	node.Since = integerOr(e.Get("in_ccm"), 0)
	node.Unseen = !node.Remote && e.Get("in_ccm") == ""
	for pair := range e.Child("transient_attributes").Child("utilization").Named("nvpair") {
		node.Utilization = append(node.Utilization, Pair{pair.Get("name"), pair.Get("value")})
	}
	for set := range e.Child("transient_attributes").Sets(InstanceAttributes) {
		for pair := range set.Named("nvpair") {
			name := pair.Get("name")
			if _, known := node.Attributes.Lookup(name); !known {
				node.Attributes = append(node.Attributes, Pair{name, pair.Get("value")})
			}
		}
	}
	resources := e.Child("lrm").Child("lrm_resources")
	if resources == nil {
		return node, nil
	}
	node.Resources = make([]History, 0, len(resources.Children))
	// Nearly every history has one entry, so a node's entries share one allocation.
	count := 0
	for _, resource := range resources.Children {
		count += len(resource.Children)
	}
	operations := make([]Operation, 0, count)
	for resource := range resources.Named("lrm_resource") {
		first := len(operations)
		for entry := range resource.Named("lrm_rsc_op") {
			operations = operations[:len(operations)+1]
			if err := operations[len(operations)-1].read(entry); err != nil {
				return node, err
			}
		}
		node.Resources = append(node.Resources, History{
			ID:           resource.ID(),
			Agent:        Agent{resource.Get("class"), resource.Get("provider"), resource.Get("type")},
			Container:    resource.Get("container"),
			ShutdownLock: integerOr(resource.Get("shutdown-lock"), 0),
			Operations:   operations[first:len(operations):len(operations)],
		})
	}
	return node, nil
}

func (o *Operation) read(e *Element) (err error) {
	number := func(attr Attr) int64 {
		n, failure := strconv.ParseInt(attr.Value, 10, 64)
		if failure != nil {
			err = e.Errorf("%s is %q, which is not a number", attr.Name, attr.Value)
		}
		return n
	}
	for _, attr := range e.Attrs {
		switch attr.Name {
		case "id":
			o.ID = attr.Value
		case "operation":
			o.Task = Task(attr.Value)
		case "interval":
			o.Interval = time.Duration(number(attr)) * time.Millisecond
		case "call-id":
			o.Call = int(number(attr))
		case "op-status":
			o.Outcome = Outcome(number(attr))
		case "rc-code":
			o.Code = ExitCode(number(attr))
		case "transition-key": // ACTION:TRANSITION:EXPECTED:UUID; the oldest keys lack EXPECTED.
			_, rest, _ := strings.Cut(attr.Value, ":")
			transition, rest, _ := strings.Cut(rest, ":")
			o.Transition = int(integerOr(transition, 0))
			expected, _, _ := strings.Cut(rest, ":")
			o.Expect = ExitCode(integerOr(expected, 0))
		case "exit-reason":
			o.Reason = attr.Value
		case "was-promoted":
			o.WasPromoted = flagOrTime(attr.Value)
		case "last-rc-change":
			o.Changed = integerOr(attr.Value, 0)
		case "exec-time":
			o.Took = time.Duration(integerOr(attr.Value, 0)) * time.Millisecond
		case "queue-time":
			o.Queued = time.Duration(integerOr(attr.Value, 0)) * time.Millisecond
		case "op-digest":
			o.Digests.All = attr.Value
		case "op-restart-digest":
			o.Digests.Restart = attr.Value
		case "op-secure-digest":
			o.Digests.Secure = attr.Value
		case "op-force-restart":
			o.Digests.RestartNames = attr.Value
		case "op-secure-params":
			o.Digests.SecureNames = attr.Value
		case "migrate_source":
			o.MigrateSource = attr.Value
		case "migrate_target":
			o.MigrateTarget = attr.Value
		case "crm_feature_set":
			o.FeatureSet = attr.Value
		}
	}
	return err
}

// ReadTicketState types a <ticket_state>.
func ReadTicketState(e *Element) TicketState {
	var ticket TicketState
	for _, attr := range e.Attrs {
		switch attr.Name {
		case "id":
			ticket.ID = attr.Value
		case "granted":
			ticket.Granted = flagOrTime(attr.Value)
		case "standby":
			ticket.Standby = flagOrTime(attr.Value)
		case "last-granted":
			ticket.LastGranted = integerOr(attr.Value, 0)
		default:
			ticket.Attributes = append(ticket.Attributes, Pair(attr))
		}
	}
	return ticket
}

package access

import (
	"context"
	"slices"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
)

// commitAsOperator commits a configuration only if it differs from the present one in nothing but what [OnlySteers] allows.
func commitAsOperator(ctx context.Context, agent api.Transport, token Token, request api.CommitRequest) (api.CommitReply, error) {
	if len(request.Stacks) > 0 {
		return api.CommitReply{}, token.Refusal(Own)
	}
	snapshot, err := api.Read.Call(ctx, agent, api.ReadRequest{})
	if err != nil {
		return api.CommitReply{}, err
	}
	if snapshot.Revision != request.Base {
		return api.CommitReply{}, api.Errorf(api.CodeConflict,
			"the configuration is now at revision %d, not %d", snapshot.Revision, request.Base)
	}
	current, err := cib.Parse(snapshot.Config)
	if err != nil {
		return api.CommitReply{}, err
	}
	proposed, err := cib.Parse(request.Config)
	if err == nil {
		err = cib.Unredact(proposed, current)
	}
	if err != nil {
		return api.CommitReply{}, api.Errorf(api.CodeInvalid, "%v", err)
	}
	if !OnlySteers(current, proposed) {
		return api.CommitReply{}, token.Refusal(Define)
	}
	request.Config = proposed.CompactXML()
	return api.Commit.Call(ctx, agent, request)
}

// OnlySteers reports whether two documents differ in no more than an operator may change: what is enabled,
// managed, in standby or in maintenance, and the constraints of moves and bans.
func OnlySteers(before, after *cib.Element) bool {
	return withoutSteering(before).Equal(withoutSteering(after))
}

func withoutSteering(root *cib.Element) *cib.Element {
	root = root.Clone()
	root.Remove(root.Child("status"))
	ops.Unpin{}.Clear(root)
	for resource := range ops.Section(root, "resources").Walk() {
		if slices.Contains(define.ResourceKinds(), resource.Name) {
			dropSwitches(resource, cib.MetaAttributes, "target-role", "is-managed", "maintenance")
		}
	}
	if properties := ops.Section(root, "crm_config"); properties != nil {
		dropSwitches(properties, cib.PropertySet, "maintenance-mode")
	}
	nodes := ops.Section(root, "nodes")
	for _, node := range slices.Collect(nodes.Named("node")) {
		dropSwitches(node, cib.InstanceAttributes, "standby", "drained", "maintenance")
		// A remote node has an entry only to hold its attributes.
		if node.Get("type") == "remote" && node.ID() == node.Get("uname") && isBare(node, "id", "uname", "type") {
			nodes.Remove(node)
		}
	}
	if constraints := ops.Section(root, "constraints"); constraints != nil && isBare(constraints) {
		root.Child("configuration").Remove(constraints)
	}
	return root
}

// dropSwitches removes the named pairs from an element's sets of a kind, and then the sets that are empty.
func dropSwitches(owner *cib.Element, kind cib.SetKind, names ...string) {
	for _, set := range slices.Collect(owner.Sets(kind)) {
		set.Children = slices.DeleteFunc(set.Children, func(pair *cib.Element) bool {
			return pair.IsPair() && slices.Contains(names, pair.Get("name")) && isBare(pair, "id", "name", "value") &&
				isSwitchValue(pair.Get("value"))
		})
		if isBare(set, "id") {
			owner.Remove(set)
		}
	}
}

// isSwitchValue reports whether a value is a boolean or a role. Free text is refused,
// since agents receive meta attributes, and a parameter may refer to any pair.
func isSwitchValue(value string) bool {
	isBoolean := cib.BoolOr(value, true) == cib.BoolOr(value, false)
	role, _ := cib.ParseRole(value)
	return isBoolean || role != cib.RoleUnknown
}

// isBare reports whether an element has no content, and no attributes but these.
func isBare(e *cib.Element, attributes ...string) bool {
	return len(e.Children) == 0 &&
		!slices.ContainsFunc(e.Attrs, func(a cib.Attr) bool { return !slices.Contains(attributes, a.Name) })
}

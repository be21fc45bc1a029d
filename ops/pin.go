package ops

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"systole/cib"
)

// The ids of the constraints that moves and bans make begin like this. pcs and
// crmsh look for them.
const (
	banPrefix    = "cli-ban-"
	preferPrefix = "cli-prefer-"
)

// PinTime is the layout of the end of a [Pin] in the CIB.
const PinTime = "2006-01-02 15:04:05Z07:00"

// Pin is a constraint that sends a resource to a node, or keeps it away.
type Pin struct {
	Resource, Node string
	// Promoted limits it to the promoted role.
	Promoted bool
	// Until is when it ends, or zero for never.
	Until time.Time
}

// BanID is the id of the constraint that Ban makes.
func (p Pin) BanID() string { return banPrefix + p.Resource + "-on-" + p.Node }

// Ban keeps the resource off the node.
func (p Pin) Ban(root *cib.Element) {
	id := p.BanID()
	p.put(root, "-INFINITY", id, id+"-rule", id+"-expr", id+"-lifetime")
}

// Prefer sends the resource to the node. It replaces an earlier move, and a ban from that node.
func (p Pin) Prefer(root *cib.Element) {
	removePins(root, func(e *cib.Element) bool { return e.ID() == p.BanID() })
	id := func(part string) string { return preferPrefix + part + p.Resource }
	p.put(root, "INFINITY", id(""), id("rule-"), id("expr-"), id("lifetime-end-"))
}

func (p Pin) put(root *cib.Element, score, id, ruleID, nodeID, endID string) {
	role := cib.RoleStarted.String()
	if p.Promoted {
		role = promotedName(root)
	}
	pin := cib.NewElement("rsc_location", "id", id, "rsc", p.Resource, "role", role)
	if p.Until.IsZero() {
		pin.Set("node", p.Node).Set("score", score)
	} else {
		rule := pin.Add("rule", "id", ruleID, "score", score, "boolean-op", "and")
		rule.Add("expression", "id", nodeID, "attribute", "#uname", "operation", "eq", "value", p.Node, "type", "string")
		rule.Add("date_expression", "id", endID, "operation", "lt", "end", p.Until.Format(PinTime))
	}
	section := root.Ensure("configuration").Ensure("constraints")
	if i := slices.IndexFunc(section.Children, func(e *cib.Element) bool { return e.ID() == id }); i >= 0 {
		section.Children[i] = pin
	} else {
		section.Append(pin)
	}
}

// promotedName spells the promoted role as the document's schema does.
func promotedName(root *cib.Element) string {
	if version, _ := cib.SchemaVersion(root); version != "" && cib.CompareVersions(version, "3.7") < 0 {
		return "Master"
	}
	return cib.RolePromoted.String()
}

// Hold returns a constraint that bans a resource from all nodes, with the purpose in its id.
// Unlike target-role, it overwrites nothing that would have to be restored afterwards.
func Hold(resource, purpose string) *cib.Element {
	hold := cib.NewElement("rsc_location", "id", banPrefix+resource+"-for-"+purpose, "rsc", resource)
	hold.Add("rule", "id", hold.ID()+"-rule", "score", "-INFINITY").
		Add("expression", "id", hold.ID()+"-expr", "attribute", "#uname", "operation", "defined")
	return hold
}

// Unpin selects the constraints of moves and bans. An empty field matches all.
type Unpin struct {
	Resource, Node string
	// AnyMove also selects a move to a node other than Node.
	AnyMove bool
	// If ExpiredAt is set, only constraints that have ended by then are selected. Promoted narrows those to the promoted role.
	ExpiredAt time.Time
	Promoted  bool
}

// Clear removes the selected constraints, and returns their ids.
func (u Unpin) Clear(root *cib.Element) []string {
	return removePins(root, func(e *cib.Element) bool {
		rule := e.Child("rule")
		node := cmp.Or(e.Get("node"), rule.Child("expression").Get("value"))
		switch {
		case u.Resource != "" && e.Get("rsc") != u.Resource:
			return false
		case u.Node != "" && !strings.EqualFold(node, u.Node) && (!u.AnyMove || strings.HasPrefix(e.ID(), banPrefix)):
			return false
		case u.ExpiredAt.IsZero():
			return true
		}
		role, _ := cib.ParseRole(e.Get("role"))
		end, err := cib.ParseTime(rule.Child("date_expression").Get("end"))
		return err == nil && end.Before(u.ExpiredAt) && (!u.Promoted || role == cib.RolePromoted)
	})
}

func removePins(root *cib.Element, selects func(*cib.Element) bool) (ids []string) {
	section := Section(root, "constraints")
	if section == nil {
		return nil
	}
	section.Children = slices.DeleteFunc(section.Children, func(e *cib.Element) bool {
		isPin := strings.HasPrefix(e.ID(), banPrefix) || strings.HasPrefix(e.ID(), preferPrefix)
		doomed := e.Name == "rsc_location" && isPin && selects(e)
		if doomed {
			ids = append(ids, e.ID())
		}
		return doomed
	})
	return ids
}

package compat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
	"systole/cli/compat/monitor"
	"systole/internal/phrase"
	"systole/ops"
	"systole/scheduler"
)

// constraintWalk lists the constraints that bear on a resource.
type constraintWalk struct {
	*resourceCall
	recursive bool
	all       []scheduler.Preference
	visited   map[string]bool
	result    *cib.Element
}

func (v *resourceCall) constraints(string) error {
	id := ops.Top(v.resource()).ID
	if v.has("force") {
		id = v.resource().Config.ID
	}
	w := constraintWalk{v, v.verb == "stack" || v.has("recursive"), v.seen.Locations(), nil, cib.NewElement("constraints")}
	outline := w.locations(id)
	for _, dependents := range []bool{true, false} {
		w.visited = map[string]bool{}
		outline = append(outline, w.colocations(id, dependents)...)
	}
	v.printf("%s", outline.Nested(0))
	v.emit(w.result)
	return nil
}

func headed(heading string, items monitor.Outline) monitor.Outline {
	if len(items) == 0 {
		return nil
	}
	return monitor.Outline{{Text: heading, Children: items}}
}

func (w *constraintWalk) locations(id string) (items monitor.Outline) {
	for _, l := range slices.Backward(w.all) {
		if l.Resource == id {
			items = append(items, monitor.Item{Text: fmt.Sprintf("Node %s (score=%s, id=%s, rsc=%s)", l.Node, l.Score, l.ID, id)})
			w.result.Add("rsc_location", "node", l.Node, "rsc", id, "id", l.ID, "score", l.Score.String())
		}
	}
	return headed("Locations:", items)
}

// namedRole spells a role that only a promotable clone has, and gives "" for any other.
func namedRole(role cib.Role) string { return phrase.Either(role > cib.RoleStarted, role.String(), "") }

// inListedOrder returns the colocations by the name of the resource at their other end.
func (w *constraintWalk) inListedOrder(dependents bool) []cib.Colocation {
	return slices.SortedStableFunc(slices.Values(w.state.Config.Colocations), func(a, b cib.Colocation) int {
		if dependents {
			return strings.Compare(a.Dependent, b.Dependent)
		}
		return strings.Compare(a.Primary, b.Primary)
	})
}

// colocations lists the resources that depend on one, or those that it depends on.
func (w *constraintWalk) colocations(id string, dependents bool) (items monitor.Outline) {
	for _, c := range w.inListedOrder(dependents) {
		own, other := c.Dependent, c.Primary
		if dependents {
			own, other = other, own
		}
		if own != id {
			continue
		}
		if w.visited[other] {
			items = append(items, monitor.Item{Text: other + " (id=" + c.ID + " - loop)"})
			continue
		}
		role := namedRole(c.PrimaryRole)
		w.result.Add("rsc_colocation", "id", c.ID, "rsc", c.Dependent, "with-rsc", c.Primary, "score", c.Score.String()).
			SetNonEmpty("node-attribute", cmp.Or(c.Attribute, phrase.Either(w.dialect().Pacemaker2, "", "#uname"))).
			SetNonEmpty("rsc-role", namedRole(c.DependentRole)).SetNonEmpty("with-rsc-role", role)
		needs := phrase.Labelled(phrase.Either(dependents, ", needs role=", ", with role="), role)
		item := monitor.Item{
			Text:     fmt.Sprintf("%s (score=%s%s, id=%s)", other, c.Score, needs, c.ID),
			Children: w.locations(other),
		}
		if w.recursive {
			w.visited[other] = true
			item.Children = append(item.Children, w.colocations(other, dependents)...)
		}
		items = append(items, item)
	}
	return headed(phrase.Either(dependents, "Resources colocated with "+id+":", "Resources "+id+" is colocated with:"), items)
}

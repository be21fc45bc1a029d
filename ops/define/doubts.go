package define

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/executor/agents"
	"systole/ops"
)

// Doubt is a part of a configuration that is valid but probably a mistake,
// because it has no effect or would fail only when it is needed.
type Doubt struct {
	Element *cib.Element
	Cause   string
}

func (d Doubt) Error() string { return d.Element.Errorf("%s", d.Cause).Error() }

// Doubts examines a configuration, or a part of one. nodes are the cluster's, or
// empty if they are not known.
func Doubts(within *cib.Element, nodes []string) []Doubt {
	x := examiner{document: cib.NewBuilder(within), nodes: nodes, promotable: map[string]bool{}}
	x.noteRoles(within, false)
	for e, parent := range within.Walk() {
		if scope, holdsOptions := cib.ScopeOf(parent, e.SetKind()); holdsOptions {
			x.checkNames(e, scope)
		}
		switch e.Name {
		case "op":
			x.operation(e)
		case "rsc_location":
			x.node(e, e.Get("node"))
			x.checkRole(e, e.Get("rsc"), cmp.Or(e.Get("role"), e.Child("rule").Get("role")))
		case "fencing-level":
			x.node(e, e.Get("target"))
		case "expression":
			if namesNode(e) {
				x.node(e, e.Get("value"))
			}
		case "rsc_colocation":
			x.checkRole(e, e.Get("rsc"), e.Get("rsc-role"))
			x.checkRole(e, e.Get("with-rsc"), e.Get("with-rsc-role"))
		case "rsc_order":
			x.checkRole(e, e.Get("first"), e.Get("first-action"))
			x.checkRole(e, e.Get("then"), e.Get("then-action"))
		case "port-mapping":
			x.ports(e)
		case "storage-mapping":
			if !path.IsAbs(e.Get("target-dir")) {
				x.add(e, "target-dir is %q, but must be an absolute path", e.Get("target-dir"))
			}
		}
	}
	return x.found
}

// namesNode reports whether an expression's value is meant as a node's name.
func namesNode(expression *cib.Element) bool {
	compares := slices.Contains([]string{"eq", "ne"}, expression.Get("operation"))
	return compares && expression.Get("attribute") == "#uname" && expression.Get("value-source") == ""
}

// Doubts examines the whole configuration.
func (d *Document) Doubts() []Doubt {
	return Doubts(d.Root.Child("configuration"), d.NodeNames())
}

// RefuseDoubts returns an error for the doubts that are not in earlier.
// So a mistake that was once forced does not block every later change.
func (d *Document) RefuseDoubts(earlier []Doubt) error {
	return d.doubt(errors.Join(d.newDoubts(earlier)...))
}

func (d *Document) newDoubts(earlier []Doubt) (faults []error) {
	for _, doubt := range d.Doubts() {
		same := func(old Doubt) bool { return old.Element.ID() == doubt.Element.ID() && old.Cause == doubt.Cause }
		if !slices.ContainsFunc(earlier, same) {
			faults = append(faults, doubt)
		}
	}
	return faults
}

type examiner struct {
	document *cib.Builder
	nodes    []string
	// promotable has an entry for each resource.
	promotable map[string]bool
	found      []Doubt
}

func (x *examiner) add(e *cib.Element, format string, args ...any) {
	x.found = append(x.found, Doubt{e, fmt.Sprintf(format, args...)})
}

func (x *examiner) noteRoles(e *cib.Element, promotable bool) {
	if e == nil {
		return
	}
	if e.IsResource() {
		// A clone or a bundle counts as promotable if a default or a rule could make it so.
		promotable = promotable || isWrapper(e) && cib.BoolOr(x.document.Values(e, cib.MetaAttributes).Get("promotable"), true)
		x.promotable[e.ID()] = promotable
	}
	for _, child := range e.Children {
		x.noteRoles(child, promotable)
	}
}

// checkNames reports the names in a set that are close to that of a known
// option. Other unknown names are allowed, since agents and rules may use them.
func (x *examiner) checkNames(set *cib.Element, scope cib.OptionScope) {
	for pair := range set.Named("nvpair") {
		if err := mistyped(scope, pair.Get("name")); err != nil {
			x.add(pair, "%v", err)
		}
	}
}

func (x *examiner) operation(op *cib.Element) {
	var known []string
	for _, task := range plannedTasks() {
		known = append(known, string(task))
	}
	switch name := op.Get("name"); {
	case !slices.Contains(known, name):
		if agents.Closest(name, known) != "" && name != "status" {
			x.add(op, "%v", ops.NotFound("action", name, known))
		}
	case name != string(cib.TaskMonitor) && cib.DurationOr(op.Get("interval"), 0) > 0:
		x.add(op, "a %s does not recur, so its interval must be 0", name)
	}
}

func (x *examiner) node(e *cib.Element, name string) {
	isReplica := func() bool {
		i := strings.LastIndex(name, "-")
		_, known := x.promotable[name[:max(i, 0)]]
		return known
	}
	isKnown := slices.ContainsFunc(x.nodes, func(n string) bool { return strings.EqualFold(n, name) })
	if name != "" && len(x.nodes) > 0 && !isKnown && !isReplica() {
		x.add(e, "%v", ops.NotFound("node", name, x.nodes))
	}
}

// checkRole reports a role or an action that applies only to promotable resources, if the resource is not one.
func (x *examiner) checkRole(e *cib.Element, id, word string) {
	role, _ := cib.ParseRole(word)
	isAction := word == string(cib.TaskPromote) || word == string(cib.TaskDemote)
	needs := isAction || role == cib.RolePromoted || role == cib.RoleUnpromoted
	if promotable, known := x.promotable[id]; needs && known && !promotable {
		x.add(e, "%s is not promotable, so %q never applies to it", id, word)
	}
}

func (x *examiner) ports(e *cib.Element) {
	for _, name := range []string{"port", "internal-port", "range"} {
		for port := range strings.FieldsFuncSeq(e.Get(name), func(r rune) bool { return r == '-' }) {
			if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
				x.add(e, "%s is %q, but a port is from 1 to 65535", name, e.Get(name))
			}
		}
	}
}

package cib

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Access is what a user may do with an element. Where permissions meet on one
// element, the highest wins.
type Access uint8

// The kinds of access. An element without any has its parent's.
const (
	AccessRead Access = iota + 1
	AccessWrite
	AccessDeny
)

// ErrDenied is the cause of each refusal by an [ACL].
var ErrDenied = errors.New("permission denied")

// ACL is the permissions that a configuration gives to one user.
type ACL struct {
	user        string
	permissions []*Element
}

// ReadACL collects the permissions of a user and their groups. It returns nil if
// the user is not restricted: enable-acl is off, or the user is root or hacluster.
func ReadACL(root *Element, user string, groups []string) *ACL {
	config := root.Child("configuration")
	if user == "root" || user == "hacluster" || !aclsEnabled(config) {
		return nil
	}
	acl, roles := &ACL{user: user}, newLookup()
	for e := range config.Child("acls").Elements() {
		name := cmp.Or(e.Get("name"), e.ID())
		if e.Name == "acl_target" && name == user || e.Name == "acl_group" && slices.Contains(groups, name) {
			for role := range e.Named("role") {
				acl.permissions = slices.AppendSeq(acl.permissions,
					roles.child(config.Child("acls"), Pair{"acl_role", role.ID()}).Named("acl_permission"))
			}
		}
	}
	return acl
}

// aclsEnabled reports whether any property set enables ACLs. It ignores the sets' rules, so in doubt access is restricted.
func aclsEnabled(config *Element) bool {
	pairs := Sets{Root: config, Owner: config.Child("crm_config"), Kind: PropertySet}.Blocks()
	always := pairs.Fill(nil, func(*Rule) bool { return false })
	return BoolOr(always.Get("enable-acl"), false) || slices.ContainsFunc(pairs, func(b Block) bool {
		return b.Rule != nil && BoolOr(b.Pairs.Get("enable-acl"), false)
	})
}

// Access gives the user's access to each element of a document, comments included.
func (a *ACL) Access(root *Element) map[*Element]Access {
	access := map[*Element]Access{}
	for _, permission := range a.permissions {
		kind := map[string]Access{"read": AccessRead, "write": AccessWrite}[permission.Get("kind")]
		targets, err := permissionTargets(root, permission)
		if err != nil && kind == 0 {
			targets = []*Element{root} // A denial that cannot be placed denies all.
		}
		for _, e := range targets {
			access[e] = max(access[e], cmp.Or(kind, AccessDeny))
		}
	}
	var inherit func(*Element, Access)
	inherit = func(e *Element, above Access) {
		access[e] = cmp.Or(access[e], above)
		for _, child := range e.Children {
			inherit(child, access[e])
		}
	}
	inherit(root, AccessDeny)
	return access
}

func permissionTargets(root, permission *Element) (targets []*Element, err error) {
	if expression := permission.Get("xpath"); expression != "" {
		places, err := Select(root, expression)
		for _, place := range places {
			targets = append(targets, place.Element)
		}
		return targets, err
	}
	kind, id, attribute := permission.Get("object-type"), permission.Get("reference"), permission.Get("attribute")
	for e := range NewElement("").Append(root).Walk() {
		_, hasAttribute := e.Lookup(attribute)
		isNamed := e.Name == kind || id != "" && e.ID() == id
		if isNamed && (hasAttribute || attribute == "") {
			targets = append(targets, e)
		}
	}
	return targets, nil
}

// Unlimited reports whether the user may write all of any document.
func (a *ACL) Unlimited() bool {
	whole := false
	for _, p := range a.permissions {
		if p.Get("kind") != "write" {
			return false
		}
		whole = whole || p.Get("xpath") == "/cib" || p.Get("object-type") == "cib" && p.Get("attribute") == ""
	}
	return whole
}

// Visible returns a copy of what the user may read. An element that only encloses
// something readable keeps just its id; the root keeps its version.
func (a *ACL) Visible(root *Element) (*Element, error) {
	if seen := newView(a, root).top; seen != nil {
		return seen, nil
	}
	return nil, fmt.Errorf("%w: no ACL lets %s read any of the configuration", ErrDenied, a.user)
}

// view is a document as one user sees it.
type view struct {
	top    *Element
	access map[*Element]Access
	// origins leads from each element of the view to the one that it shows.
	origins map[*Element]*Element
}

func newView(a *ACL, root *Element) *view {
	v := &view{access: a.Access(root), origins: map[*Element]*Element{}}
	v.top = v.filter(root)
	if v.top != nil {
		v.top.Attrs = slices.Clone(root.Attrs)
	}
	return v
}

func outline(e *Element) *Element { return NewElement(e.Name).SetNonEmpty("id", e.ID()) }

func (v *view) filter(e *Element) *Element {
	shown := outline(e)
	if v.access[e] != AccessDeny {
		shown.Attrs, shown.Text = slices.Clone(e.Attrs), e.Text
	}
	for _, child := range e.Children {
		if child = v.filter(child); child != nil {
			shown.Append(child)
		}
	}
	if v.access[e] == AccessDeny && len(shown.Children) == 0 {
		return nil
	}
	v.origins[shown] = e
	return shown
}

// Permit checks a draft that the user has made from the [ACL.Visible] part of current. If
// the user may make the change, it returns the whole document with the change applied.
//
// What is changed must be writable both before and after the change. Otherwise a
// user could rename an attribute that they may write into one that they may not.
func (a *ACL) Permit(current, draft *Element) (*Element, error) {
	m := &merger{view: newView(a, current), user: a.user}
	seen := cmp.Or(m.top, &Element{Name: current.Name, Attrs: current.Attrs})
	if m.access[current] != AccessWrite {
		// Tools increment the epoch and record their own name, which needs no permission.
		if VersionOf(draft)[0] != VersionOf(current)[0] || draft.Get("validate-with") != current.Get("validate-with") {
			m.refuse("change", current)
		}
		draft = &Element{Name: draft.Name, Attrs: current.Attrs, Children: draft.Children}
	}
	next := m.merge(current, seen, draft)
	after := a.Access(next)
	for _, e := range m.changed {
		if after[e] != AccessWrite {
			m.refuse("change", e)
		}
	}
	for _, e := range m.created {
		m.checkCreation(e, after)
	}
	if m.err != nil {
		return nil, m.err
	}
	return next, nil
}

type merger struct {
	*view
	user string
	// changed and created are elements of the result.
	changed, created []*Element
	err              error
}

func (m *merger) refuse(verb string, e *Element) {
	if m.err == nil {
		m.err = fmt.Errorf("%w: no ACL lets %s %s %s", ErrDenied, m.user, verb, pathStep(e)[1:])
	}
}

// merge applies a user's change to one element. actual is the real element, seen
// is what the user was shown of it, and draft is what the user made of that.
func (m *merger) merge(actual, seen, draft *Element) *Element {
	next := &Element{Name: actual.Name, Attrs: slices.Clone(actual.Attrs), Text: actual.Text}
	if len(attributeChanges(seen, draft)) > 0 {
		if m.access[actual] != AccessWrite {
			m.refuse("change", actual)
		}
		next.Attrs = slices.Clone(draft.Attrs)
		m.changed = append(m.changed, next)
	}
	fates := alignChildren(seen, draft)
	// Each hidden child keeps its place after the nearest earlier child that the user saw and did not move.
	shown, stays := map[*Element]bool{}, map[*Element]bool{}
	for i, child := range seen.Children {
		if shown[m.origins[child]] = true; !fates.kept[i] {
			m.checkDeletion(m.origins[child], m.origins[child])
		}
	}
	for i, origin := range fates.origins {
		if origin >= 0 && !fates.moved[i] {
			stays[m.origins[seen.Children[origin]]] = true
		}
	}
	hidden, absorbed := map[*Element][]*Element{}, map[int]bool{}
	var anchor *Element
	for _, child := range actual.Children {
		if stays[child] {
			anchor = child
		} else if !shown[child] {
			hidden[anchor] = append(hidden[anchor], m.mergeHidden(child, draft, fates, absorbed))
		}
	}
	next.Append(hidden[nil]...)
	for i, child := range draft.Children {
		switch origin := fates.origins[i]; {
		case origin >= 0:
			was := m.origins[seen.Children[origin]]
			if fates.moved[i] && m.access[was] != AccessWrite {
				m.refuse("move", was)
			}
			next.Append(m.merge(was, seen.Children[origin], child)).Append(hidden[was]...)
		case !absorbed[i]:
			created := child.Clone()
			next.Append(created)
			m.created = append(m.created, created)
		}
	}
	return next
}

// mergeHidden returns a child that the user could not see. If the user has
// added an element like it to hold something new, the two are merged.
func (m *merger) mergeHidden(child, draft *Element, fates alignment, absorbed map[int]bool) *Element {
	for i, made := range draft.Children {
		if fates.origins[i] < 0 && !absorbed[i] && !child.IsComment() && made.Key() == child.Key() {
			absorbed[i] = true
			return m.merge(child, outline(child), made)
		}
	}
	return child.Clone()
}

func (m *merger) checkDeletion(e, top *Element) {
	if m.access[e] != AccessWrite {
		m.refuse("delete", top)
	}
	for _, child := range e.Children {
		m.checkDeletion(child, top)
	}
}

// checkCreation allows a new element if it is writable, or if it only encloses writable elements.
func (m *merger) checkCreation(e *Element, access map[*Element]Access) {
	scaffold := len(e.Children) > 0 && len(e.Attrs) == len(outline(e).Attrs)
	if access[e] != AccessWrite && !scaffold {
		m.refuse("create", e)
	}
	for _, child := range e.Children {
		m.checkCreation(child, access)
	}
}

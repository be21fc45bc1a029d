package stack

import (
	"cmp"
	"fmt"
	"slices"

	"systole/cib"
	"systole/stack/hot"
)

// Setting is one cluster property, default or node attribute. A set of these may also hold pairs
// that are not the stack's, so a stack owns single settings by name, and not the set.
type Setting struct {
	Origin
	// Section is crm_config, rsc_defaults or op_defaults, unless Node is set.
	Section string             `json:"section,omitempty"`
	Node    string             `json:"node,omitempty"`
	Set     cib.SetKind        `json:"set"`
	Name    string             `json:"name"`
	Value   string             `json:"value"`
	Policy  hot.DeletionPolicy `json:"policy"`
	// Before is the value from before the stack set it. It is restored when the stack drops the setting.
	Before *string `json:"before,omitempty"`
}

// String names the setting for people, and so also identifies it.
func (s Setting) String() string {
	switch {
	case s.Section == "crm_config":
		return "property " + s.Name
	case s.Section == "rsc_defaults":
		return "resource default " + s.Name
	case s.Section == "op_defaults":
		return "operation default " + s.Name
	case s.Set == cib.Utilization:
		return "utilization " + s.Name + " of " + s.Node
	}
	return "attribute " + s.Name + " of " + s.Node
}

// isCalled reports whether a name is the setting's, in the spelling of Pacemaker 2 or 3.
func (s Setting) isCalled(name string) bool {
	if s.Section != "crm_config" {
		return name == s.Name
	}
	return slices.Contains(cib.ClusterOptions.Spellings(s.Name), name)
}

func (s *Stack) setting(like Setting) *Setting {
	if i := slices.IndexFunc(s.Settings, func(other Setting) bool {
		return like.isCalled(other.Name) && other.Node == like.Node && other.Set == like.Set && other.Section == like.Section
	}); i >= 0 {
		return &s.Settings[i]
	}
	return nil
}

func (d *declaration) addSettings(key string, like Setting) {
	for _, pair := range d.pairs(key) {
		like.Origin, like.Policy, like.Name, like.Value = d.origin, d.policy, pair.Name, pair.Value
		if other := d.setting(like); other != nil {
			d.Fail(key, "resource %s also sets %s", other.Resource, like)
		}
		d.checkText(pair.Name + pair.Value)
		d.remember(cib.NewElement("nvpair", "name", pair.Name, "value", pair.Value))
		d.Settings = append(d.Settings, like)
	}
}

func nodeAttributesType(d *declaration) string {
	d.Require("node")
	for _, node := range d.Texts("node") {
		d.addSettings("attributes", Setting{Node: node, Set: cib.InstanceAttributes})
		d.addSettings("utilization", Setting{Node: node, Set: cib.Utilization})
	}
	return d.origin.Resource
}

// settings reads cluster properties or defaults. With a rule or a name, they are a set of their own.
func (d *declaration) settings(section string, kind cib.SetKind) string {
	d.Require("values")
	if !d.Has("rule") && !d.Has("name") {
		d.addSettings("values", Setting{Section: section, Set: kind})
		return d.origin.Resource
	}
	// Without a score, another set that has no rule could always win.
	return d.add(section, d.set(kind, d.id(), "1"))
}

// owner returns the section or the node that holds the setting, or nil.
func (s Setting) owner(root *cib.Element) *cib.Element {
	if s.Node != "" {
		return cib.NodeNamed(root, s.Node)
	}
	return root.Child("configuration").Child(s.Section)
}

// lookup returns the pair that decides the setting in a configuration, in the spelling that it has there.
func (s Setting) lookup(root *cib.Element) (cib.Pair, bool) {
	return cib.Sets{Root: root, Owner: s.owner(root), Kind: s.Set}.Lookup(s.Name)
}

// setsFor returns the sets that hold a setting, and adds their section or remote node if need be.
func (p *planner) setsFor(s Setting) (cib.Sets, error) {
	owner := s.owner(p.root)
	switch {
	case owner != nil:
	case s.Node == "":
		owner = p.section(s.Section)
	case indexOf(p.root)[s.Node].Get("type") == "remote":
		owner = p.section("nodes").Add("node", "id", s.Node, "uname", s.Node, "type", "remote")
	default:
		return cib.Sets{}, fmt.Errorf("resource %s sets %s, but the cluster has no such node", s.Resource, s)
	}
	return p.builder.Sets(owner, s.Set), nil
}

func (p *planner) placeSettings() error {
	p.builder = cib.NewBuilder(p.root)
	for _, s := range p.old.Settings {
		if p.want.setting(s) == nil {
			p.dropSetting(s)
		}
	}
	for _, s := range p.want.Settings {
		if err := p.placeSetting(s); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) placeSetting(s Setting) error {
	for _, other := range p.others {
		if other.setting(s) != nil {
			return fmt.Errorf("%s belongs to stack %s", s, other.Name)
		}
	}
	sets, err := p.setsFor(s)
	if err != nil {
		return err
	}
	present, exists := sets.Lookup(s.Name)
	s.Before = nil
	if old := p.old.setting(s); old != nil {
		s.Before = old.Before
	} else if exists {
		s.Before = &present.Value
	}
	if s.Value == cib.Redacted && !p.want.standsAlone {
		if !exists {
			return errLeftOut(s.String())
		}
		s.Value, p.leftOut[present.Value] = present.Value, true
	}
	switch {
	case !exists:
		p.note(Create, s.String(), s.Origin)
		sets.Set(s.Name, s.Value)
	case present.Value != s.Value:
		p.note(Update, s.String(), s.Origin)
		sets.Set(present.Name, s.Value)
	}
	for _, entry := range sets.Find(cmp.Or(present.Name, s.Name)) {
		p.placed = append(p.placed, entry.Element())
	}
	p.Next.Settings = append(p.Next.Settings, s)
	return nil
}

// dropSetting gives up a setting, and restores its earlier value. A
// value that someone else has changed since is left as it is.
func (p *planner) dropSetting(s Setting) {
	sets := p.builder.Sets(s.owner(p.root), s.Set)
	present, exists := sets.Lookup(s.Name)
	if !exists {
		return
	}
	if s.Policy == hot.Retain || present.Value != s.Value {
		p.note(Release, s.String(), s.Origin)
		return
	}
	if written := sets.Find(present.Name); s.Policy == hot.Snapshot && len(written) > 0 {
		p.snapshot(written[0].Element())
	}
	if s.Before != nil {
		sets.Set(present.Name, *s.Before)
		p.note(Restore, s.String(), s.Origin)
		return
	}
	sets.Unset(s.Name)
	p.note(Remove, s.String(), s.Origin)
}

package stack

import (
	"cmp"
	"fmt"
	"slices"

	"systole/cib"
	"systole/stack/hot"
)

// Setting is one cluster property, default or node attribute. These share their sets with other
// people's, so a stack owns them one by one, and by name.
type Setting struct {
	Origin
	// Section is crm_config, rsc_defaults or op_defaults, unless Node is set.
	Section string `json:"section,omitempty"`
	Node    string `json:"node,omitempty"`
	// Set is the kind of set, such as instance_attributes.
	Set    string             `json:"set"`
	Name   string             `json:"name"`
	Value  string             `json:"value"`
	Policy hot.DeletionPolicy `json:"policy"`
	// Before is the value that the stack found, and puts back when it lets go.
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
	case s.Set == "utilization":
		return "utilization " + s.Name + " of " + s.Node
	}
	return "attribute " + s.Name + " of " + s.Node
}

// isCalled reports whether a name is the setting's, in the spelling of Pacemaker 2 or 3.
func (s Setting) isCalled(name string) bool {
	if name == s.Name || s.Section != "crm_config" {
		return name == s.Name
	}
	option, known := cib.ClusterOptions.Find(s.Name)
	return known && (option.Name == name || slices.Contains(option.Aliases, name))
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

func propertiesType(d *declaration) string {
	d.Require("values")
	d.addSettings("values", Setting{Section: "crm_config", Set: "cluster_property_set"})
	return d.origin.Resource
}

func nodeAttributesType(d *declaration) string {
	d.Require("node")
	for _, node := range d.Texts("node") {
		d.addSettings("attributes", Setting{Node: node, Set: "instance_attributes"})
		d.addSettings("utilization", Setting{Node: node, Set: "utilization"})
	}
	return d.origin.Resource
}

// defaults reads defaults for resources or operations. Those with a rule are a set of their own.
func (d *declaration) defaults(section string) string {
	d.Require("values")
	if !d.Has("rule") {
		d.addSettings("values", Setting{Section: section, Set: "meta_attributes"})
		return d.origin.Resource
	}
	set := d.builder.Set("meta_attributes", d.id(), d.pairs("values"))
	set.Children = slices.Insert(set.Children, 0, d.rule(set.ID(), "rule").Set("score", "INFINITY"))
	// Without a score, an earlier set that has no rule would always win.
	return d.add(section, set.Set("score", d.score("1")))
}

func findNode(root *cib.Element, name string) *cib.Element {
	for node := range root.Child("configuration").Child("nodes").Named("node") {
		if node.Get("uname") == name {
			return node
		}
	}
	return nil
}

// plainSets lists the sets of the setting's kind that have no rule.
func (s Setting) plainSets(root *cib.Element) []*cib.Element {
	holder := root.Child("configuration").Child(s.Section)
	if s.Node != "" {
		holder = findNode(root, s.Node)
	}
	return slices.DeleteFunc(slices.Collect(holder.Named(s.Set)), func(set *cib.Element) bool {
		return set.Child("rule") != nil || set.Get("id-ref") != ""
	})
}

func (s Setting) find(root *cib.Element) (pair, set *cib.Element) {
	for _, set := range s.plainSets(root) {
		for pair := range set.Named("nvpair") {
			if s.isCalled(pair.Get("name")) {
				return pair, set
			}
		}
	}
	return nil, nil
}

// usualSet is where a new value goes.
func (p *planner) usualSet(s Setting) (*cib.Element, error) {
	// Agents keep their state in property sets of their own.
	for _, set := range s.plainSets(p.root) {
		if s.Section != "crm_config" || set.ID() == "cib-bootstrap-options" {
			return set, nil
		}
	}
	if s.Node == "" {
		id := cmp.Or(map[string]string{"crm_config": "cib-bootstrap-options"}[s.Section], s.Section+"-options")
		return p.section(s.Section).Add(s.Set, "id", p.builder.NewID(id)), nil
	}
	node := findNode(p.root, s.Node)
	if node == nil && indexOf(p.root)[s.Node].Get("type") == "remote" {
		node = p.section("nodes").Add("node", "id", s.Node, "uname", s.Node, "type", "remote")
	}
	if node == nil {
		return nil, fmt.Errorf("resource %s sets %s, but the cluster has no such node", s.Resource, s)
	}
	if s.Set == "utilization" {
		return node.Add(s.Set, "id", p.builder.NewID("nodes", node.ID(), s.Set)), nil
	}
	return node.Add(s.Set, "id", p.builder.NewID("nodes", node.ID())), nil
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
	pair, _ := s.find(p.root)
	if old := p.old.setting(s); old != nil {
		s.Before = old.Before
	} else if s.Before = nil; pair != nil {
		s.Before = new(pair.Get("value"))
	}
	switch {
	case pair == nil:
		set, err := p.usualSet(s)
		if err != nil {
			return err
		}
		pair = set.Add("nvpair", "id", p.builder.NewID(set.ID(), s.Name), "name", s.Name)
		p.note(Create, s.String(), s.Origin)
	case pair.Get("value") != s.Value:
		p.note(Update, s.String(), s.Origin)
	}
	p.placed = append(p.placed, pair.Set("value", s.Value))
	p.Next.Settings = append(p.Next.Settings, s)
	return nil
}

// dropSetting lets go of a setting. A value that somebody has changed since is theirs, and stays.
func (p *planner) dropSetting(s Setting) {
	pair, set := s.find(p.root)
	if pair == nil {
		return
	}
	if s.Policy == hot.Retain || pair.Get("value") != s.Value {
		p.note(Release, s.String(), s.Origin)
		return
	}
	if s.Policy == hot.Snapshot {
		p.snapshot(pair)
	}
	if s.Before != nil {
		pair.Set("value", *s.Before)
		p.note(Restore, s.String(), s.Origin)
		return
	}
	set.Remove(pair)
	p.note(Remove, s.String(), s.Origin)
}

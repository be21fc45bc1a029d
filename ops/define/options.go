package define

import (
	"strconv"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/ops"
)

func spellings(scope cib.OptionScope) (names []string) {
	for _, option := range scope.All() {
		names = append(append(names, option.Name), option.Aliases...)
	}
	return names
}

// NoOption says that a scope has no option of that name, and suggests the nearest.
func NoOption(scope cib.OptionScope, name string) error {
	if scope == cib.ClusterOptions && agents.Closest(name, spellings(scope)) == "" {
		return invalid("there is no option %q; systole property describe lists them", name)
	}
	return invalid("%v", ops.NotFound("option", name, spellings(scope)))
}

// mistyped returns an error for a name that is close to that of a known option, since the cluster
// would silently ignore it. Other unknown names are allowed, since agents and rules may use them.
func mistyped(scope cib.OptionScope, name string) error {
	if _, found := scope.Find(name); found || agents.Closest(name, spellings(scope)) == "" {
		return nil
	}
	return NoOption(scope, name)
}

// checkOptions refuses bad values. Unless Force is set, it also refuses mistyped names, and any unknown name if closed is true.
func (d *Document) checkOptions(scope cib.OptionScope, closed bool, pairs cib.Pairs) error {
	for _, pair := range pairs {
		option, found := scope.Find(pair.Name)
		switch {
		case pair.Value == "":
		case found && option.Check(pair.Value) != nil:
			return invalid("%v", option.Check(pair.Value))
		case !found && (closed || mistyped(scope, pair.Name) != nil):
			if err := d.doubt(NoOption(scope, pair.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// setOptions changes cluster options or meta attributes, after checking them.
func (d *Document) setOptions(sets cib.Sets, pairs cib.Pairs) error {
	scope, _ := cib.ScopeOf(sets.Owner, sets.Kind)
	if err := d.checkOptions(scope, scope == cib.ClusterOptions, pairs); err != nil {
		return err
	}
	for _, pair := range pairs {
		// A mistyped name would remove nothing, and the user would not notice.
		if err := mistyped(scope, pair.Name); err != nil && pair.Value == "" && len(sets.Find(pair.Name)) == 0 {
			return err
		}
	}
	sets.Change(pairs)
	return nil
}

// Properties returns the cluster properties that are set, with the values that the cluster obeys at a time.
func (d *Document) Properties(now time.Time) cib.Pairs {
	config := cib.Config{Properties: d.Sets(d.Section("crm_config"), cib.PropertySet).Blocks()}
	return cib.ClusterOptions.Obeyed(config.Options(now).Pairs)
}

// SetProperties changes cluster properties. An empty value removes one.
func (d *Document) SetProperties(pairs cib.Pairs) error {
	return d.setOptions(d.Sets(d.EnsureSection("crm_config"), cib.PropertySet), pairs)
}

// SetResourcePairs changes a resource's meta_attributes or utilization.
func (d *Document) SetResourcePairs(id string, kind cib.SetKind, pairs cib.Pairs) error {
	e, _, err := d.Resource(id)
	if err != nil {
		return err
	}
	if kind == cib.Utilization {
		return d.setUtilization(e, pairs)
	}
	return d.setOptions(d.Sets(e, kind), pairs)
}

// SetNodePairs changes a node's instance_attributes or utilization.
func (d *Document) SetNodePairs(name string, kind cib.SetKind, pairs cib.Pairs) error {
	e, err := d.Node(name)
	if err != nil {
		return err
	}
	if kind == cib.Utilization {
		return d.setUtilization(e, pairs)
	}
	d.SetPairs(e, kind, pairs)
	return nil
}

func (d *Document) setUtilization(owner *cib.Element, pairs cib.Pairs) error {
	for _, pair := range pairs {
		if _, err := strconv.ParseUint(pair.Value, 10, 31); err != nil && pair.Value != "" {
			return invalid("%s must be a whole number, not %q", pair.Name, pair.Value)
		}
	}
	d.SetPairs(owner, cib.Utilization, pairs)
	return nil
}

// SetDefaults changes the defaults in rsc_defaults or op_defaults: those that hold
// everywhere, or those that hold where a rule does.
func (d *Document) SetDefaults(section, rule string, pairs cib.Pairs) error {
	defaults := d.Sets(d.EnsureSection(section), cib.MetaAttributes)
	if rule == "" {
		return d.setOptions(defaults, pairs)
	}
	set, err := d.ruledSet(defaults.Owner, rule)
	if err != nil {
		return invalid("%v", err)
	}
	defaults.SetID = set.ID()
	err = d.setOptions(defaults, pairs)
	if len(defaults.Find("")) == 0 {
		defaults.Owner.Remove(set)
	}
	return err
}

// ruledSet returns the set of defaults with the given rule, and adds it if there is none.
func (d *Document) ruledSet(section *cib.Element, rule string) (*cib.Element, error) {
	id := d.NewID(section.Name, "ruled")
	condition, err := d.Rule(id, rule)
	if err != nil {
		return nil, err
	}
	for set := range section.Sets(cib.MetaAttributes) {
		if cib.RuleText(set.Child("rule")) == cib.RuleText(condition) {
			return set, nil
		}
	}
	// The score puts the set before the defaults that hold everywhere.
	return section.Add(string(cib.MetaAttributes), "id", id, "score", "1").Append(condition.Set("score", "INFINITY")), nil
}

// RemoveDefaults removes a set of defaults from rsc_defaults or op_defaults.
func (d *Document) RemoveDefaults(section, id string) error {
	var known []string
	for set := range d.Section(section).Sets(cib.MetaAttributes) {
		known = append(known, set.ID())
		if set.ID() == id {
			d.drop(set)
			return nil
		}
	}
	return ops.NotFound("set of defaults", id, known)
}

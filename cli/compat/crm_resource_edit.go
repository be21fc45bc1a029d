package compat

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/change"
)

func (v *resourceCall) sayf(format string, args ...any) {
	v.said = append(v.said, fmt.Sprintf(format, args...))
}

// setKind is the kind of set that the flags ask for.
func (v *resourceCall) setKind() cib.SetKind {
	switch v.last("meta", "utilization").key {
	case "meta":
		return cib.MetaAttributes
	case "utilization":
		return cib.Utilization
	}
	return cib.InstanceAttributes
}

func (v *resourceCall) sets(resource *cib.Resource) cib.Sets {
	owner, _, _ := ops.FindResource(v.state.Root, resource.ID) // What a bundle implies has no element, and so no sets.
	return cib.Sets{Root: v.state.Root, Owner: owner, Kind: v.setKind(), SetID: v.value("set-name"), PairID: v.value("nvpair")}
}

// holders returns the resources on which a value must change for the change to
// take effect: one that a child has would override its parent's, and a clone
// decides for what it holds.
func (v *resourceCall) holders(resource *cib.Resource, name string) []*cib.Resource {
	has := func(r *cib.Resource) bool { return len(v.sets(r).Find(name)) > 0 }
	switch parent := resource.Parent; {
	case v.has("force"):
	case parent != nil && parent.Kind == cib.KindClone && !has(resource):
		v.sayf("Changing %s on the clone %s, which decides for %s", name, parent.ID, resource.ID)
		return []*cib.Resource{parent}
	case resource.Kind == cib.KindClone && has(resource.Children[0]):
		v.sayf("Changing %s on %s, whose own value overrides that of %s", name, resource.Children[0].ID, resource.ID)
		return resource.Children
	case resource.Kind == cib.KindGroup:
		return append(slices.DeleteFunc(slices.Clone(resource.Children), func(member *cib.Resource) bool { return !has(member) }), resource)
	}
	return []*cib.Resource{resource}
}

func (v *resourceCall) targets(name string) []*cib.Resource {
	if v.setKind() != cib.MetaAttributes {
		return []*cib.Resource{v.resource().Config}
	}
	return v.holders(v.resource().Config, name)
}

func (v *resourceCall) setParameter(name string) error {
	value := v.value("parameter-value")
	switch {
	case value == "":
		return usagef("--set-parameter needs --parameter-value")
	case v.usesElement():
		return v.setProperty(name)
	}
	targets := v.targets(name)
	for i := 0; i < len(targets); i++ {
		sets := v.sets(targets[i])
		if sets.Owner == nil {
			return exitf(exitNoSuch, "%s is not in the configuration", targets[i].ID)
		}
		entry, created, err := sets.Put(name, value)
		if err != nil {
			return err
		}
		v.settings.Add(sets.Owner.Name, "id", targets[i].ID).Add(string(sets.Kind), "id", entry.SetID).Append(entry.Element())
		v.sayf("Set '%s' option: id=%s%s name=%s value=%s", targets[i].ID, entry.ID, phrase.Either(created, " set="+entry.SetID, ""), name, value)
		for _, c := range v.state.Config.Colocations {
			dependent := v.state.Config.Resource(c.Dependent)
			if v.has("recursive") && v.has("meta") && c.Primary == targets[i].ID && c.Score > 0 && dependent != nil && !slices.Contains(targets, dependent) {
				targets = append(targets, dependent)
			}
		}
	}
	return nil
}

// usesElement reports whether the flags ask for an attribute of the resource's own element.
func (v *resourceCall) usesElement() bool {
	return v.last("meta", "utilization", "element").key == "element"
}

func (v *resourceCall) setProperty(name string) error {
	e, err := v.element()
	if err == nil {
		e.Set(name, v.value("parameter-value"))
		v.sayf("Set attribute: name=%s value=%s", name, e.Get(name))
	}
	return err
}

func (v *resourceCall) deleteParameter(name string) error {
	if v.usesElement() {
		e, err := v.element()
		if err == nil {
			e.Unset(name)
			v.sayf("Deleted attribute: %s", name)
		}
		return err
	}
	for _, target := range v.targets(name) {
		deleted, err := v.sets(target).Delete(name)
		if err != nil {
			return err
		}
		for _, entry := range deleted {
			v.sayf("Deleted '%s' option: id=%s%s name=%s", target.ID, entry.ID, phrase.Labelled(" set=", v.value("set-name")), name)
		}
	}
	return nil
}

// lasting returns the move or ban that the flags describe.
func (v *resourceCall) lasting() (change.Lasting, error) {
	pin := ops.Pin{Resource: v.resource().Config.ID, Node: v.node, Promoted: v.has("promoted")}
	if v.has("lifetime") {
		period, err := cib.ParsePeriod(v.value("lifetime"))
		if err != nil {
			return change.Lasting{}, usagef("--lifetime: %v", err)
		}
		pin.Until = period.After(time.Now())
		v.sayf("Migration will take effect until: %s", pin.Until.Format(ops.PinTime))
	}
	return change.Lasting{Cluster: v.now, Pin: pin}, nil
}

// move and ban give their errors in the words that pcs looks for.
func (v *resourceCall) move(string) error {
	if _, instance := cib.SplitInstance(v.id); instance != "" {
		return exitf(exitInvalidParam, "%s is one instance of a clone, which cannot be moved alone", v.id)
	}
	if v.node == "" {
		return v.ban("")
	}
	request, err := v.lasting()
	if err != nil {
		return err
	}
	if request.Pin.Promoted && !v.resource().Promotable {
		v.sayf("Ignoring --promoted option: %s is not promotable", v.id)
	}
	bans, err := request.Move(v.has("force"))
	switch {
	case errors.Is(err, change.ErrAlreadyThere):
		return exitf(exitExists, "Error performing operation: %w", exitExists)
	case errors.Is(err, change.ErrOnManyNodes):
		return exitf(exitMultiple, "Error performing operation: %w", exitMultiple)
	}
	for _, ban := range bans {
		v.warnOfBan(ban)
	}
	return err
}

func (v *resourceCall) ban(string) error {
	request, err := v.lasting()
	if err != nil {
		return err
	}
	ban, err := request.Ban()
	if places, ok := errors.AsType[*change.NoSinglePlaceError](err); ok {
		promoted := phrase.Either(v.resource().Promotable, fmt.Sprintf(" (promoted in %d)", places.Promoted), "")
		return usagef("Resource '%s' not moved: active in %d locations%s.\n"+
			"To prevent '%[1]s' from running on a specific location, specify a node.", v.id, places.Active, promoted)
	}
	v.warnOfBan(ban)
	return err
}

// warnOfBan warns in the words that pcs looks for.
func (v *resourceCall) warnOfBan(pin ops.Pin) {
	v.sayf("WARNING: Creating rsc_location constraint '%s' with a score of -INFINITY for resource %s on %s.\n"+
		"\tThis will prevent %[2]s from %[4]s on %[3]s until the constraint is removed "+
		"using the clear option or by editing the CIB with an appropriate tool\n"+
		"\tThis will be the case even if %[3]s is the last node in the cluster",
		pin.BanID(), pin.Resource, pin.Node, phrase.Either(pin.Promoted, "being promoted", "running"))
}

func (v *resourceCall) clear(string) error {
	selection := ops.Unpin{Node: v.node, AnyMove: v.has("force"), Promoted: v.has("promoted")}
	if v.id != "" {
		selection.Resource = v.resource().Config.ID
	}
	if v.has("expired") {
		selection.ExpiredAt = time.Now()
	}
	for _, id := range slices.Sorted(slices.Values(selection.Clear(v.state.Root))) {
		v.sayf("Removing constraint: %s", id)
	}
	return nil
}

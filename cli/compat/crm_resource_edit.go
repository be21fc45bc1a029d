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

// targets returns the resources on which a value is changed. That is the named one, unless the value is a meta
// attribute and --force is not given. Then it is changed where it takes effect:
//
//	Named                          Changed on
//	what a clone holds             itself if it has the name already, or else the clone
//	a clone                        what it holds if that has the name already, or else the clone
//	a group                        the group, and each member that has the name already
func (v *resourceCall) targets(name string) []*cib.Resource {
	named := v.resource().Config
	if v.setKind() != cib.MetaAttributes || v.has("force") {
		return []*cib.Resource{named}
	}
	lacksName := func(r *cib.Resource) bool { return len(v.sets(r).Find(name)) == 0 }
	overriding := slices.DeleteFunc(slices.Clone(named.Children), lacksName)
	inClone := named.Parent != nil && named.Parent.Kind == cib.KindClone
	switch {
	case inClone && lacksName(named):
		v.sayf("Changing %s on the clone %s, which decides for %s", name, named.Parent.ID, named.ID)
		return []*cib.Resource{named.Parent}
	case named.Kind == cib.KindClone && len(overriding) > 0:
		v.sayf("Changing %s on %s, whose own value overrides that of %s", name, overriding[0].ID, named.ID)
		return overriding
	case named.Kind == cib.KindGroup:
		return append(overriding, named)
	}
	return []*cib.Resource{named}
}

// withDependents adds the resources that are colocated with the given ones, directly or not.
func (v *resourceCall) withDependents(resources []*cib.Resource) []*cib.Resource {
	for i := 0; i < len(resources); i++ {
		for _, c := range v.state.Config.Colocations {
			dependent, follows := v.state.Config.Resource(c.Dependent), c.Primary == resources[i].ID && c.Score > 0
			if follows && dependent != nil && !slices.Contains(resources, dependent) {
				resources = append(resources, dependent)
			}
		}
	}
	return resources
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
	if v.has("recursive") && v.has("meta") {
		targets = v.withDependents(targets)
	}
	for _, target := range targets {
		sets := v.sets(target)
		if sets.Owner == nil {
			return exitf(exitNoSuch, "%s is not in the configuration", target.ID)
		}
		entry, created, err := sets.Put(name, value)
		if err != nil {
			return err
		}
		v.settings.Add(sets.Owner.Name, "id", target.ID).Add(string(sets.Kind), "id", entry.SetID).Append(entry.Element())
		newSet := phrase.Either(created, " set="+entry.SetID, "")
		v.sayf("Set '%s' option: id=%s%s name=%s value=%s", target.ID, entry.ID, newSet, name, value)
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
			v.sayf("Deleted '%s' option: id=%s%s name=%s", target.ID, entry.ID, phrase.Labelled(" set=", v.value("set-name")),
				name)
		}
	}
	return nil
}

// refuseInstance refuses a name such as db:1, as Pacemaker 3 does, since a constraint would apply to the whole clone.
func (v *resourceCall) refuseInstance() error {
	if _, instance := cib.SplitInstance(v.id); instance == "" || v.dialect().Pacemaker2 {
		return nil
	}
	return exitf(exitInvalidParam, "%s is one instance of a clone; name the clone", v.id)
}

// lasting returns the move or ban that the flags describe.
func (v *resourceCall) lasting() (change.Lasting, error) {
	if err := v.refuseInstance(); err != nil {
		return change.Lasting{}, err
	}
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
	if v.node == "" {
		return v.ban("")
	}
	request, err := v.lasting()
	if err != nil {
		return err
	}
	if request.Pin.Promoted && !v.resource().Promotable {
		v.sayf("%s has no promoted role, so --promoted has no effect", v.id)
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
	if err := v.refuseInstance(); err != nil {
		return err
	}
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

package compat

import (
	"errors"
	"slices"
	"strings"

	"systole/cib"
	"systole/ops"
)

// cibEdit is one of cibadmin's commands that change the document.
type cibEdit struct {
	*call
	verb  string
	input *cib.Element
	// dropped is what an upgrade could not keep.
	dropped []error
}

var errStatusIsDerived = exitf(exitUnimplemented,
	"Systole does not support editing the status of a running cluster; use crm_attribute, crm_resource --cleanup or crm_ticket")

func (e *cibEdit) commit() error {
	optional := slices.Contains([]string{"erase", "bump", "upgrade"}, e.verb) || strings.HasPrefix(e.verb, "delete") &&
		e.has("xpath")
	if e.input == nil && !optional {
		return exitf(exitSoftware, "--%s needs XML, from --xml-text, --xml-file or --xml-pipe", e.verb)
	}
	if e.replacesAll() && e.hasUnknownScope() {
		return e.noSuchScope()
	}
	if e.replacesAll() && e.input.Get("validate-with") == "" && !e.dialect().Pacemaker2 {
		return e.input.Errorf("validate-with is missing, which clients need; set it to %s", cib.Schema)
	}
	// The draft is given the status, so that an edit of the status is noticed and refused.
	lendStatus := e.cluster().IsLive() && e.mayTouchStatus() && e.verb != "patch" && !e.replacesAll()
	note := "cibadmin --" + e.verb + ops.CopyNote(e.input)
	_, err := e.cluster().Apply(e.ctx, ops.Editor{Note: note, WithStatus: lendStatus, Change: func(d *ops.Draft) error {
		if !lendStatus {
			return e.change(d.Root)
		}
		state, err := d.State()
		if err != nil {
			return err
		}
		holder := cib.NewElement("cib")
		cib.WriteStatus(holder, state.Status)
		d.Root.Append(holder.Child("status").Clone())
		if err := e.change(d.Root); err != nil {
			return err
		}
		if e.verb != "erase" && !d.Root.Child("status").Equal(holder.Child("status")) {
			return errStatusIsDerived
		}
		d.Root.Remove(d.Root.Child("status"))
		return nil
	}})
	for _, loss := range e.dropped {
		e.warnf("%s: dropped: %v", e.name, loss)
	}
	if exitCodeOf(err) == exitConfig {
		return exitf(exitConfig, "Call failed: Update does not conform to the configured schema\n%w", err)
	}
	return err
}

func (e *cibEdit) replacesAll() bool {
	return e.verb == "replace" && e.input.Name == "cib" && e.section() == "" && !e.has("xpath")
}

func (e *cibEdit) change(root *cib.Element) (err error) {
	version := cib.VersionOf(root)
	switch e.verb {
	case "create":
		return e.create(root)
	case "modify":
		return e.merge(root, e.has("allow-create") || e.input.Name == e.section())
	case "replace":
		return e.replace(root)
	case "delete", "delete-all":
		return e.delete(root)
	case "patch":
		return e.patch(root)
	case "upgrade":
		e.dropped, err = cib.Upgrade(root)
	case "erase":
		root.Children = cib.NewDocument().Children
		cib.Version{version[0] + 1, version[1] + 1, 0}.Write(root)
	case "bump":
		cib.Version{version[0], version[1] + 1, version[2]}.Write(root)
	}
	return err
}

// home returns the element that new elements are added to. It adds the section if that is missing.
func (e *cibEdit) home(root *cib.Element) (*cib.Element, error) {
	places, err := e.selection(root)
	if errors.Is(err, errNoMatch) && e.section() != "" {
		if e.section() == "status" || e.section() == "configuration" {
			return root.Add(e.section()), nil
		}
		return root.Ensure("configuration").Add(e.section()), nil
	} else if err != nil {
		return nil, err
	}
	return places[0].Element, nil
}

func (e *cibEdit) create(root *cib.Element) error {
	home, err := e.home(root)
	if err != nil {
		return err
	}
	if home == root || e.section() == "status" {
		return e.merge(root, e.section() == "status" || e.has("allow-create"))
	}
	additions := []*cib.Element{e.input}
	if e.input.Name == home.Name {
		additions = e.input.Children
	}
	present := map[cib.Pair]bool{}
	for own := range home.Elements() {
		present[own.Key()] = true
	}
	for _, addition := range additions {
		if !addition.IsComment() && present[addition.Key()] {
			return exitf(exitExists, "Call failed: File exists: <%s id=%q>", addition.Name, addition.ID())
		}
		home.Append(addition.Clone())
		present[addition.Key()] = true
	}
	return nil
}

// find returns the first element that is in the selection, or inside it, and passes the test.
func (e *cibEdit) find(root *cib.Element, wanted func(*cib.Element) bool) (found, parent *cib.Element, err error) {
	places, err := e.selection(root)
	for _, place := range places {
		if wanted(place.Element) {
			return place.Element, parentOf(place), nil
		}
		for inner, parent := range place.Walk() {
			if wanted(inner) {
				return inner, parent, nil
			}
		}
	}
	if err == nil {
		err = errNoMatch
	}
	return nil, nil, err
}

func parentOf(place *cib.Place) *cib.Element {
	if place.Parent == nil {
		return nil
	}
	return place.Parent.Element
}

// merge merges the input into the element with its name and id, or else, if mayCreate is set, into a new one.
func (e *cibEdit) merge(root *cib.Element, mayCreate bool) error {
	target, _, err := e.find(root, func(own *cib.Element) bool { return own.Key() == e.input.Key() })
	if errors.Is(err, errNoMatch) && mayCreate {
		if target, err = e.home(root); err == nil && target.Key() != e.input.Key() {
			target = target.Add(e.input.Name)
		}
	}
	if err == nil {
		target.Merge(e.input)
	}
	return err
}

func (e *cibEdit) replace(root *cib.Element) error {
	input := e.input
	if input.Name == "cib" && !e.has("xpath") {
		if err := e.checkAge(root); err != nil {
			return err
		}
		input, err := e.withAgentState(root)
		if err != nil {
			return err
		}
		places, err := e.selection(input)
		if err != nil {
			return err
		}
		return e.replaceBy(root, places[0].Element)
	}
	return e.replaceBy(root, input)
}

// withAgentState refuses an edited copy that would undo another admin's change.
// Otherwise it updates the copy with what agents have written since it was taken.
func (e *cibEdit) withAgentState(root *cib.Element) (*cib.Element, error) {
	if ops.CopyNote(e.input) == "" || e.has("force") {
		return e.input, nil
	}
	outdated, err := e.cluster().CheckCopy(e.ctx, e.input, root)
	if errors.Is(err, ops.ErrOvertaken) {
		return nil, exitf(exitOld, "Call failed: Update was older than existing configuration: %v", err)
	}
	if err != nil || !outdated {
		return e.input, err
	}
	written, err := e.cluster().AgentState(e.ctx)
	input := e.input.Clone()
	written.Keep(input, root)
	return input, err
}

func (e *cibEdit) replaceBy(root, input *cib.Element) error {
	if input.Name == e.section() && e.cluster().User != "" {
		// The section may exist but be hidden from the user. The error should then be about the missing permission.
		if _, err := e.home(root); err != nil {
			return err
		}
	}
	target, _, err := e.find(root, func(own *cib.Element) bool {
		return e.has("xpath") || own.Name == input.Name && (input.ID() == "" || own.ID() == input.ID())
	})
	if err != nil {
		return err
	}
	*target = *input.Clone()
	if e.cluster().IsLive() && e.replacesAll() {
		root.Remove(root.Child("status"))
	}
	return nil
}

// checkAge refuses a copy from before the last change, which it would undo. Pacemaker
// accepts a single section of such a copy, and so does this if the target is a file.
func (e *cibEdit) checkAge(root *cib.Element) error {
	given, current := cib.VersionOf(e.input), cib.VersionOf(root)
	stale := given.Compare(current) < 0
	if e.cluster().IsLive() {
		stale = stale && !e.has("force")
	} else {
		stale = stale && e.replacesAll()
	}
	if stale {
		return exitf(exitOld, "Call failed: Update was older than existing configuration (%v, not %v); "+
			"read it again and repeat the change", given, current)
	}
	return nil
}

func (e *cibEdit) delete(root *cib.Element) error {
	if !e.has("xpath") {
		target, parent, err := e.find(root, func(own *cib.Element) bool {
			return own != root && own.Name == e.input.Name &&
				!slices.ContainsFunc(e.input.Attrs, func(attr cib.Attr) bool { return !slices.Contains(own.Attrs, attr) })
		})
		if err == nil {
			parent.Remove(target)
		}
		return nil //nolint:nilerr // What is not there counts as deleted.
	}
	places, err := e.selection(root)
	switch {
	case errors.Is(err, errNoMatch):
		return nil
	case err != nil:
		return err
	case places[0].Parent == nil:
		return exitf(exitSoftware, "the XPath expression matches the whole CIB; use --erase to empty it")
	case e.verb == "delete":
		places = places[:1]
	}
	cib.RemovePlaces(places)
	return nil
}

func (e *cibEdit) patch(root *cib.Element) error {
	patch := e.input
	if source := patch.Child("version").Child("source"); source != nil {
		switch from, current := cib.VersionOf(source), cib.VersionOf(root); from.Compare(current) {
		case -1:
			return exitf(exitOld, "Call failed: Update was older than existing configuration (%v, not %v)", from, current)
		case 1:
			return exitf(exitError, "Call failed: the patch is for version %v, but the configuration is at %v", from, current)
		}
	}
	if !e.cluster().IsLive() {
		return applyPatch(root, patch)
	}
	// Two copies of a running cluster's CIB differ in their status whatever was
	// edited, and a digest covers that status.
	patch = patch.Clone()
	patch.Unset("digest")
	patch.Children = slices.DeleteFunc(patch.Children, func(change *cib.Element) bool {
		return strings.HasPrefix(change.Get("path"), "/cib/status")
	})
	if left := len(patch.Children); left < len(e.input.Children) &&
		!slices.ContainsFunc(patch.Children, func(change *cib.Element) bool {
			return strings.HasPrefix(change.Get("path"), "/cib/configuration")
		}) {
		return errStatusIsDerived
	}
	return applyPatch(root, patch)
}

// applyPatch also checks the result against the patch's digest, if it has one.
func applyPatch(root, patch *cib.Element) error {
	err := cib.Patch(root, patch)
	if digest := patch.Get("digest"); err == nil && digest != "" && digest != cib.PatchDigest(root) {
		err = errors.New("the result does not have the patch's digest")
	}
	if err != nil {
		return exitf(exitError, "the patch does not apply: %w", err)
	}
	return nil
}

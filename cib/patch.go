package cib

import (
	"cmp"
	"slices"
	"strings"
)

// Patch applies the changes of a format-2 patch. It does not look at versions or
// digests. If it fails, root may be half changed.
//
// A change touches only the attributes that it lists, so a patch that was made
// from an older document does not undo what has happened since.
func Patch(root, patch *Element) error {
	if patch.Name != "diff" || patch.Get("format") != "2" {
		return patch.Errorf(`this is not a patch; make one with crm_diff, which writes <diff format="2">`)
	}
	var insertions []patchStep
	for e := range patch.Named("change") {
		step, err := resolveChange(root, e)
		if err != nil {
			return err
		}
		switch step.change.Get("operation") {
		case "modify":
			modifyAttributes(step.target, step.change)
		case "create", "move":
			insertions = append(insertions, step)
		case "delete":
			if step.target != nil {
				step.parent.Remove(step.target)
			}
		}
	}
	for _, step := range insertions {
		step.parent.Remove(step.target)
	}
	// Positions are final ones, so they are filled from the front.
	slices.SortStableFunc(insertions, func(a, b patchStep) int { return cmp.Compare(a.position, b.position) })
	for _, step := range insertions {
		if siblings := step.parent.Children; !slices.Contains(siblings, step.target) { // A patch may move one element twice.
			step.parent.Children = slices.Insert(siblings, min(step.position, len(siblings)), step.target)
		}
	}
	return nil
}

// patchStep is a <change> with the elements that it is about. The target of a
// creation is the new element; that of a deletion is nil if it is gone already.
type patchStep struct {
	change, parent, target *Element
	position               int
}

func resolveChange(root, e *Element) (patchStep, error) {
	const last = 1<<31 - 1
	operation, path := e.Get("operation"), e.Get("path")
	step := patchStep{change: e, position: int(min(max(integerOr(e.Get("position"), last), 0), last))}
	step.parent, step.target = followPath(root, path)
	switch {
	case !slices.Contains([]string{"create", "modify", "move", "delete"}, operation):
		return step, e.Errorf("operation is %q, but must be create, modify, move or delete", operation)
	case step.target == root && (operation == "move" || operation == "delete"):
		return step, e.Errorf("cannot %s the root", operation)
	case strings.HasSuffix(path, "/comment") && operation == "move":
		step.change = NewElement("change") // A comment that stays where it is does no harm.
	case operation == "delete":
		if step.parent != nil && step.position != last && step.position < len(step.parent.Children) {
			step.target = deletedAt(step.parent.Children[step.position], step.target, path)
		}
	case step.target == nil:
		return step, e.Errorf("cannot %s at %s, which is not there", operation, path)
	case operation == "create" && len(e.Children) != 1:
		return step, e.Errorf("a creation holds exactly one element")
	case operation == "create":
		step.parent, step.target = step.target, e.Children[0].Clone()
	}
	return step, nil
}

// deletedAt prefers the child at a deletion's position to the first that its path names.
func deletedAt(child, first *Element, path string) *Element {
	if child.IsComment() && strings.HasSuffix(path, "/comment") || first != nil && childKey(child) == childKey(first) {
		return child
	}
	return first
}

// followPath reads what [Place.Path] writes. It returns a parent without a
// target if only the last step leads nowhere.
func followPath(root *Element, path string) (parent, target *Element) {
	target = NewElement("").Append(root)
	for path != "" {
		rest, rooted := strings.CutPrefix(path, "/")
		if !rooted || target == nil {
			return nil, nil
		}
		var key Pair
		key.Name, path = rest, ""
		if end := strings.IndexAny(rest, "/["); end >= 0 {
			key.Name, path = rest[:end], rest[end:]
		}
		if predicate, has := strings.CutPrefix(path, "[@id='"); has {
			key.Value, path, _ = strings.Cut(predicate, "']")
		}
		parent, target = target, target.childLike(key)
	}
	if parent == nil {
		return nil, nil
	}
	return parent, target
}

// childLike returns the child with that name and id. Given no id, it settles for the first of that name.
func (e *Element) childLike(key Pair) *Element {
	for child := range e.Named(key.Name) {
		if child.ID() == key.Value {
			return child
		}
	}
	if key.Value == "" {
		return e.Child(key.Name)
	}
	return nil
}

func modifyAttributes(target, change *Element) {
	result := change.Child("change-result").Child(target.Name)
	if change.Child("change-list") == nil && result != nil {
		target.Attrs = slices.Clone(result.Attrs)
	}
	for e := range change.Child("change-list").Named("change-attr") {
		if e.Get("operation") == "unset" {
			target.Unset(e.Get("name"))
		} else if isID(e.Get("name")) {
			target.Set(e.Get("name"), e.Get("value"))
		}
	}
	// A digest depends on the order of attributes.
	if result != nil && len(attributeChanges(target, result)) == 0 {
		target.Attrs = slices.Clone(result.Attrs)
	}
}

// Merge gives e the attributes of update, and merges in its children by name and
// id. As the value of an attribute NAME, NAME++ and NAME+=N add to what it was.
func (e *Element) Merge(update *Element) {
	for _, attr := range update.Attrs {
		e.Set(attr.Name, Incremented(attr.Name, e.Get(attr.Name), attr.Value))
	}
	for _, child := range update.Children {
		if child.IsComment() {
			if !slices.ContainsFunc(e.Children, child.Equal) {
				e.Append(child.Clone())
			}
		} else if own := e.childLike(childKey(child)); own != nil {
			own.Merge(child)
		} else {
			e.Add(child.Name).Merge(child)
		}
	}
}

// Incremented returns old plus one for the value NAME++, old plus N for NAME+=N,
// and any other value as it is.
func Incremented(name, old, value string) string {
	amount, found := strings.CutPrefix(value, name+"+=")
	if value == name+"++" {
		amount, found = "1", true
	}
	if !found {
		return value
	}
	if slices.Contains([]string{"admin_epoch", "epoch", "num_updates"}, name) {
		return decimal(integerOr(old, 0) + integerOr(amount, 0))
	}
	return decimal(int(ScoreOr(old, 0).Add(ScoreOr(amount, 0))))
}

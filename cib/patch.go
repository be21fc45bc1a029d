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
	l, insertions := newLookup(), map[*Element][]patchStep{}
	for e := range patch.Named("change") {
		step, err := l.resolveChange(root, e)
		if err != nil {
			return err
		}
		switch step.change.Get("operation") {
		case "modify":
			id := step.target.ID()
			modifyAttributes(step.target, step.change)
			if step.target.ID() != id {
				l.forget(step.parent)
			}
		case "create", "move":
			insertions[step.parent] = append(insertions[step.parent], step)
		case "delete":
			if step.target != nil {
				l.remove(step.parent, step.target)
			}
		}
	}
	for parent, steps := range insertions {
		for _, step := range steps {
			l.remove(parent, step.target)
		}
		l.sweep(parent)
		parent.Children = interleave(parent.Children, steps)
	}
	l.sweepAll()
	return nil
}

// interleave inserts the steps' targets among their siblings. A patch
// gives the final positions, so they are filled in rising order.
func interleave(siblings []*Element, steps []patchStep) []*Element {
	slices.SortStableFunc(steps, func(a, b patchStep) int { return cmp.Compare(a.position, b.position) })
	all, placed := make([]*Element, 0, len(siblings)+len(steps)), map[*Element]bool{}
	for _, step := range steps {
		if placed[step.target] {
			continue // A patch may move one element twice.
		}
		before := min(max(step.position-len(all), 0), len(siblings))
		all, siblings = append(append(all, siblings[:before]...), step.target), siblings[before:]
		placed[step.target] = true
	}
	return append(all, siblings...)
}

// patchStep is a <change> with the elements that it is about. The target of a
// creation is the new element; that of a deletion is nil if it is gone already.
type patchStep struct {
	change, parent, target *Element
	position               int
}

func (l *lookup) resolveChange(root, e *Element) (patchStep, error) {
	const last = 1<<31 - 1
	operation, path := e.Get("operation"), e.Get("path")
	step := patchStep{change: e, position: int(min(max(integerOr(e.Get("position"), last), 0), last))}
	step.parent, step.target = l.followPath(root, path)
	switch {
	case !slices.Contains([]string{"create", "modify", "move", "delete"}, operation):
		return step, e.Errorf("operation is %q, but must be create, modify, move or delete", operation)
	case step.target == root && (operation == "move" || operation == "delete"):
		return step, e.Errorf("cannot %s the root", operation)
	case strings.HasSuffix(path, "/comment") && operation == "move":
		step.change = NewElement("change") // A comment that stays where it is does no harm.
	case operation == "delete":
		if step.parent == nil || step.position == last {
			break
		}
		l.sweep(step.parent)
		if step.position < len(step.parent.Children) {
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

// deletedAt returns the child at a deletion's position if it matches, or else the first child that the path names.
func deletedAt(child, first *Element, path string) *Element {
	if child.IsComment() && strings.HasSuffix(path, "/comment") || first != nil && child.Key() == first.Key() {
		return child
	}
	return first
}

// followPath reads what [Place.Path] writes. It returns a parent without a
// target if only the last step leads nowhere.
func (l *lookup) followPath(root *Element, path string) (parent, target *Element) {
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
		parent, target = target, l.child(target, key)
	}
	if parent == nil {
		return nil, nil
	}
	return parent, target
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

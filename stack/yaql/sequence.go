package yaql

import (
	"fmt"
	"iter"
	"slices"

	"systole/stack/value"
)

type items = iter.Seq[value.Value]

// sequence is a collection that is computed as it is read, and so may have no end.
type sequence struct {
	all items
	// A view (of a map's values, or a sorted collection) counts as one item in list() and set(),
	// which spread out other sequences.
	isView, isEmptyView bool
	// sorting is set by orderBy, for thenBy.
	sorting *sorting
}

func (*sequence) Kind() string       { return "a sequence" }
func (s *sequence) String() string   { return "<sequence>" }
func (s *sequence) Identity() string { return fmt.Sprintf("%p", s) }
func (s *sequence) Truthy() bool     { return !s.isEmptyView }

func lazy(all items) value.Value { return &sequence{all: all} }

func lazyList(list value.List) value.Value { return lazy(slices.Values(list)) }

func view(list value.List) *sequence {
	return &sequence{all: slices.Values(list), isView: true, isEmptyView: len(list) == 0}
}

func isCollection(v value.Value) bool { return accepts("collection", v) }

func collect(all items) value.List { return slices.AppendSeq(value.List{}, all) }

// each iterates over a collection within the limits.
func (m *machine) each(collection value.Value) items {
	var all items
	switch c := collection.(type) {
	case value.List:
		m.roomForItems(len(c))
		all = slices.Values(c)
	case *set:
		return m.each(c.Items())
	case *sequence:
		all = c.all
	default:
		m.fail("%s is not a collection", value.KindOf(collection))
	}
	return func(yield func(value.Value) bool) {
		count := 0
		m.descend()
		defer func() { m.depth-- }()
		for item := range all {
			count++
			m.roomForItems(count)
			m.spend(stepsPerNode)
			if !yield(item) {
				return
			}
		}
	}
}

func (m *machine) mapped(collection value.Value, f func(value.Value) value.Value) value.Value {
	all := m.each(collection)
	return lazy(func(yield func(value.Value) bool) {
		for item := range all {
			if !yield(f(item)) {
				return
			}
		}
	})
}

// filtered yields the items that keep accepts, and ends when keep says to stop. keep is also given each item's position.
func filtered(all items, keep func(position int, item value.Value) (keep, stop bool)) value.Value {
	return lazy(func(yield func(value.Value) bool) {
		position := 0
		for item := range all {
			if kept, stop := keep(position, item); kept && !yield(item) || stop {
				return
			}
			position++
		}
	})
}

// spread yields the items of all. An item for which open returns items is replaced by those.
func spread(all items, open func(value.Value) items) items {
	return func(yield func(value.Value) bool) {
		for item := range all {
			inner := open(item)
			if inner == nil {
				inner = slices.Values(value.List{item})
			}
			for item := range inner {
				if !yield(item) {
					return
				}
			}
		}
	}
}

func (m *machine) opened(v value.Value) items {
	if isCollection(v) {
		return m.each(v)
	}
	return nil
}

func (m *machine) chain(collections ...value.Value) value.Value {
	return lazy(spread(slices.Values(collections), m.opened))
}

// flattened replaces the items of a type, named as in a signature, by their contents, at any depth.
func (m *machine) flattened(all items, kind string) items {
	return spread(all, func(v value.Value) items {
		if accepts(kind, v) {
			return m.flattened(m.each(v), kind)
		}
		return nil
	})
}

// counting yields step(0), step(1) and so on, until step reports the end.
func counting(step func(i int) (item value.Value, more bool)) value.Value {
	return lazy(func(yield func(value.Value) bool) {
		for i := 0; ; i++ {
			if item, more := step(i); !more || !yield(item) {
				return
			}
		}
	})
}

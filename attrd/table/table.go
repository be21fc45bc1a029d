// Package table holds the transient attributes of all nodes, as one controller
// knows them. It has no I/O and no clock, so a simulation can drive it.
//
// Tables that have merged the same entries are equal, in whatever order and
// however often those arrived. A node's later boot supersedes all values of its
// earlier ones, so no message ever has to clean up after a reboot.
package table

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"time"

	"systole/internal/api"
)

// Entry is one attribute of one boot of a node. An entry without a Name says
// only that the boot exists.
type Entry struct {
	Node string
	Boot uint64
	Name string
	// Clock and Writer order the writes: the last one wins.
	Clock  uint64
	Writer string

	// Value is empty once the attribute is deleted.
	Value   string
	Private bool
	Delay   time.Duration
	// Shown is what the sender's scheduler sees while a dampened Value waits.
	// A table takes it over if the attribute is new to it, or the wait is over.
	Shown string
}

// Pair is a published attribute.
type Pair struct{ Name, Value string }

// slot is an entry with what only this table knows of it.
type slot struct {
	Entry
	// change is the table's count of changes when this one was made, and source
	// the peer that it came from, if any.
	change uint64
	source string
	place  *list.Element
}

type node struct {
	boot  uint64
	slots map[string]*slot
	bytes int
	// retired hides the values while boot is at most retiredBoot.
	retired     bool
	retiredBoot uint64
}

func (n *node) hidden() bool { return n.retired && n.boot <= n.retiredBoot }

// Table is not safe for concurrent use.
type Table struct {
	self  string
	nodes map[string]*node
	bytes int
	// changes counts the changes, and order lists the slots by their latest.
	changes uint64
	order   list.List
	// due is when the dampened values of each name are shown. The values of all
	// nodes appear together, so that a fault that they share moves nothing.
	due map[string]time.Time
	// touched are the nodes whose published values have changed.
	touched map[string]struct{}
	// unsaved are the slots that differ from what Unsaved last returned.
	unsaved map[key]struct{}
}

type key struct{ node, name string }

// New returns the empty table of a controller.
func New(self string) *Table {
	return &Table{
		self: self, nodes: map[string]*node{}, due: map[string]time.Time{},
		touched: map[string]struct{}{}, unsaved: map[key]struct{}{},
	}
}

func (t *Table) node(name string) *node {
	n := t.nodes[name]
	if n == nil {
		n = &node{slots: map[string]*slot{}}
		t.nodes[name] = n
	}
	return n
}

// Merge takes in an entry that a peer sent.
func (t *Table) Merge(e Entry, source string, now time.Time) {
	n := t.node(e.Node)
	if e.Boot < n.boot {
		return
	}
	if e.Boot > n.boot {
		t.begin(e.Node, e.Boot, source)
	}
	old := n.slots[e.Name]
	if e.Name == "" || old != nil && compare(&e, &old.Entry) <= 0 {
		return
	}
	if old != nil && e.Shown != e.Value {
		e.Shown = old.Shown
	}
	at := t.store(n, e, source)
	switch {
	case e.Name == refreshName:
		t.show(func(string) bool { return true })
	case e.Delay == 0 || old != nil && old.Delay != e.Delay:
		at.Shown = e.Value
	case e.Shown != e.Value && t.due[e.Name].IsZero():
		t.due[e.Name] = now.Add(e.Delay)
	}
	if old == nil && at.published() != "" || old != nil && old.published() != at.published() {
		t.touched[e.Node] = struct{}{}
	}
}

// compare orders two writes. It looks at their contents too, since a writer
// that has lost its notes may use a clock reading twice.
func compare(a, b *Entry) int {
	if order := cmp.Or(cmp.Compare(a.Clock, b.Clock), cmp.Compare(a.Writer, b.Writer),
		cmp.Compare(a.Value, b.Value), cmp.Compare(a.Delay, b.Delay)); order != 0 || a.Private == b.Private {
		return order
	}
	if a.Private {
		return 1
	}
	return -1
}

func (e *Entry) published() string {
	if e.Private {
		return ""
	}
	return e.Shown
}

// begin starts a node's later boot.
func (t *Table) begin(name string, boot uint64, source string) {
	n := t.node(name)
	for _, s := range n.slots {
		t.order.Remove(s.place)
	}
	clear(n.slots)
	t.bytes -= n.bytes
	n.boot, n.bytes = boot, 0
	t.store(n, Entry{Node: name, Boot: boot}, source)
	t.touched[name] = struct{}{}
}

func (t *Table) store(n *node, e Entry, source string) *slot {
	growth := e.size()
	if old := n.slots[e.Name]; old != nil {
		t.order.Remove(old.place)
		growth -= old.size()
	}
	n.bytes += growth
	t.bytes += growth
	t.changes++
	s := &slot{Entry: e, change: t.changes, source: source}
	s.place = t.order.PushBack(s)
	n.slots[e.Name] = s
	t.unsaved[key{e.Node, e.Name}] = struct{}{}
	return s
}

// SetBoot says that a boot of a node is in the cluster, or is so again.
func (t *Table) SetBoot(name string, boot uint64) {
	n := t.node(name)
	if boot > n.boot {
		t.begin(name, boot, "")
	}
	if n.retired && boot >= n.retiredBoot {
		n.retired = false
		t.touched[name] = struct{}{}
	}
}

// Retire hides the values of a node's boots up to this one. It erases nothing:
// controllers learn of a departure at different moments, and a late one must
// not wipe what the node has written since its return.
func (t *Table) Retire(name string, boot uint64) {
	n := t.node(name)
	if !n.retired || boot > n.retiredBoot {
		n.retired, n.retiredBoot = true, boot
		t.touched[name] = struct{}{}
	}
}

// Changes counts the changes so far.
func (t *Table) Changes() uint64 { return t.changes }

// Since returns the entries that changed after a count, oldest first. It leaves
// out those that came from the peer except, if that is not empty.
func (t *Table) Since(count uint64, except string) []Entry {
	var entries []Entry
	for at := t.order.Back(); at != nil && at.Value.(*slot).change > count; at = at.Prev() {
		if s := at.Value.(*slot); except == "" || s.source != except {
			entries = append(entries, s.Entry)
		}
	}
	slices.Reverse(entries)
	return entries
}

// Unsaved returns the entries that have changed since it was last called, be it
// only in what is shown. Restoring all that it ever returned gives this table.
func (t *Table) Unsaved() []Entry {
	var entries []Entry
	for k := range t.unsaved {
		if s := t.nodes[k.node].slots[k.name]; s != nil {
			entries = append(entries, s.Entry)
		}
	}
	if len(entries) > 0 {
		t.unsaved = map[key]struct{}{}
	}
	return entries
}

// Restore takes back what Unsaved returned, in the same order.
func (t *Table) Restore(e Entry, now time.Time) {
	t.Merge(e, "", now)
	if s := t.nodes[e.Node].slots[e.Name]; s != nil && s.Boot == e.Boot && compare(&e, &s.Entry) == 0 {
		s.Shown = e.Shown
	}
}

// Touched returns the nodes whose published values may have changed since it
// was last called, sorted.
func (t *Table) Touched() []string {
	if len(t.touched) == 0 {
		return nil // as in most turns, and sorting would allocate
	}
	names := slices.Sorted(maps.Keys(t.touched))
	clear(t.touched)
	return names
}

// Get returns current values, dampened and private ones included, sorted.
func (t *Table) Get(q api.AttributeQuery) []api.Attribute {
	names := []string{q.Node}
	if q.AllNodes {
		names = slices.Sorted(maps.Keys(t.nodes))
	}
	var found []api.Attribute
	for _, name := range names {
		n := t.nodes[name]
		if n == nil || n.hidden() {
			continue
		}
		wanted := []string{q.Name}
		if q.Name == "" {
			wanted = slices.Sorted(maps.Keys(n.slots))
		}
		for _, attribute := range wanted {
			if s := n.slots[attribute]; s != nil && (s.Value != "" || q.Deleted) {
				found = append(found, api.Attribute{Node: name, Name: s.Name, Value: s.Value, Private: s.Private})
			}
		}
	}
	return found
}

// Published returns a node's latest known boot, and the values of it that the
// scheduler may see, sorted by name.
func (t *Table) Published(name string) (boot uint64, attributes []Pair) {
	n := t.nodes[name]
	if n == nil {
		return 0, nil
	}
	if n.hidden() {
		return n.boot, nil
	}
	for _, s := range n.slots {
		if value := s.published(); value != "" {
			attributes = append(attributes, Pair{Name: s.Name, Value: value})
		}
	}
	slices.SortFunc(attributes, func(a, b Pair) int { return cmp.Compare(a.Name, b.Name) })
	return n.boot, attributes
}

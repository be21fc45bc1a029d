package table

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"systole/internal/api"
)

// The limits on writes. A deleted attribute's name counts until its node reboots.
const (
	MaxName      = 1 << 10
	MaxValue     = 64 << 10
	MaxNodeBytes = 8 << 20
	MaxBytes     = 128 << 20
	MaxDelay     = 24 * time.Hour
)

// infinity is the score at which sums stop, as in Pacemaker.
const infinity = 1000000

// size is about what an entry costs in memory.
func (e *Entry) size() int { return 256 + len(e.Node) + len(e.Name) + len(e.Value) }

// Set makes a write of this controller's, for the latest boot that it knows of
// the node. A refused write changes nothing. An empty value deletes.
func (t *Table) Set(u api.AttributeUpdate, now time.Time) error {
	if u.Publish {
		t.write(Entry{Node: t.self, Name: refreshName, Private: true}, now)
		return nil
	}
	if err := check(u); err != nil {
		return err
	}
	var slots map[string]*slot
	used := 0
	if n := t.nodes[u.Node]; n != nil {
		slots, used = n.slots, n.bytes
	}
	names, err := selected(u, slots)
	if err != nil {
		return err
	}
	var writes []Entry
	growth := 0
	for _, name := range names {
		old := Entry{Node: u.Node, Name: name}
		if s := slots[name]; s != nil {
			old = s.Entry
		}
		e := updated(old, u, slots[name] != nil)
		if e == old {
			continue
		}
		writes = append(writes, e)
		if growth += e.size(); slots[name] != nil {
			growth -= old.size()
		}
	}
	switch {
	case growth > 0 && used+growth > MaxNodeBytes:
		return api.Errorf(api.CodeInvalid, "the transient attributes of %s would be over the limit of %d MiB", u.Node, MaxNodeBytes>>20)
	case growth > 0 && t.bytes+growth > MaxBytes:
		return api.Errorf(api.CodeInvalid, "the cluster's transient attributes would be over the limit of %d MiB", MaxBytes>>20)
	}
	for _, e := range writes {
		t.write(e, now)
	}
	return nil
}

// write stamps an entry so that it beats every write that this table has seen.
// The wall clock orders only those writes that did not see each other.
func (t *Table) write(e Entry, now time.Time) {
	n := t.node(e.Node)
	e.Boot, e.Writer, e.Clock = n.boot, t.self, uint64(max(now.UnixMicro(), 1))
	if old := n.slots[e.Name]; old != nil {
		e.Clock = max(e.Clock, old.Clock+1)
	}
	t.Merge(e, "", now)
}

func check(u api.AttributeUpdate) error {
	name := u.Name + u.Pattern
	switch {
	case u.Node == "" || len(u.Node) > MaxName || !printable(u.Node, ""):
		return api.Errorf(api.CodeInvalid, "%.80q is not a node's name", u.Node)
	case name == "":
		return api.Errorf(api.CodeInvalid, "an attribute needs a name")
	case len(name) > MaxName:
		return api.Errorf(api.CodeInvalid, "the attribute name %.80q... is over the limit of %d bytes", name, MaxName)
	case !printable(name, ""):
		return api.Errorf(api.CodeInvalid, "the attribute name %q is not printable text", name)
	case u.Name == refreshName:
		return api.Errorf(api.CodeInvalid, "the attribute %s is reserved", u.Name)
	case len(u.Value) > MaxValue:
		return api.Errorf(api.CodeInvalid, "the value of %s is over the limit of %d KiB", name, MaxValue>>10)
	case !printable(u.Value, "\t\r\n"):
		return api.Errorf(api.CodeInvalid, "the value of %s is not printable text", name)
	case u.Delay < 0 || u.Delay > MaxDelay:
		return api.Errorf(api.CodeInvalid, "the delay of %s must be between 0 and %s", name, MaxDelay)
	}
	return nil
}

// printable reports whether XML can carry the text.
func printable(text, allowed string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return unicode.IsControl(r) && !strings.ContainsRune(allowed, r) || r == 0xFFFE || r == 0xFFFF
	})
}

// selected returns the names that an update applies to. A pattern passes over
// the cluster's own attributes, which begin with "#".
func selected(u api.AttributeUpdate, slots map[string]*slot) ([]string, error) {
	if u.Pattern == "" {
		return []string{u.Name}, nil
	}
	pattern, err := regexp.Compile(u.Pattern)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "the attribute pattern is wrong: %v", err)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(slots)), func(name string) bool {
		return slots[name].Value == "" || name[0] == '#' || !pattern.MatchString(name)
	}), nil
}

// updated applies an update. As in Pacemaker, the write that creates an
// attribute decides whether it is private, and what its delay is.
func updated(e Entry, u api.AttributeUpdate, known bool) Entry {
	if u.Delete || u.Value == "" && !u.KeepValue {
		e.Value = ""
		return e
	}
	if u.SetDelay || !known || e.Value == "" && u.Delay > 0 {
		e.Delay = u.Delay
	}
	if e.Value == "" {
		e.Private = u.Private
	}
	if !u.KeepValue {
		e.Value = expand(u.Value, e.Value)
	}
	return e
}

// expand works out "value++" and "value+=N".
func expand(value, current string) string {
	amount, adds := api.Increment(value)
	if !adds {
		return value
	}
	return strconv.Itoa(min(max(number(current)+number(amount), -infinity), infinity))
}

func number(score string) int {
	switch strings.TrimPrefix(score, "+") {
	case "INFINITY":
		return infinity
	case "-INFINITY":
		return -infinity
	}
	n, _ := strconv.Atoi(score) // what is no number counts as 0
	return min(max(n, -infinity), infinity)
}

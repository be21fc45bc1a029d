package api

import (
	"strings"
	"time"
)

// The methods for transient node attributes. Permanent ones are configuration.
var (
	// SetAttribute writes or deletes. The write is visible to this node's next read.
	SetAttribute = Method[AttributeUpdate, None]{"set-attribute", RightAgent, Here, true}
	// GetAttributes returns current values, dampened and private ones included.
	GetAttributes = Method[AttributeQuery, []Attribute]{"get-attributes", RightAgent, Here, true}
)

// AttributeUpdate changes one attribute, or all that match a pattern.
type AttributeUpdate struct {
	// Node is the caller's node if empty.
	Node string
	Name string
	// Pattern is a regular expression that stands in for Name.
	Pattern string
	// Value may be "value++" or "value+=N", which add to the current value.
	Value  string
	Delete bool
	// KeepValue changes only the delay.
	KeepValue bool
	// Delay is how long a change waits before the scheduler sees it. It replaces
	// an existing attribute's delay only with SetDelay.
	Delay    time.Duration
	SetDelay bool
	// Private keeps the attribute out of the status.
	Private bool
	// Publish ends the delay of all dampened attributes. If it is set, the other fields are ignored.
	Publish bool
	// Await delays the reply until the other controllers have the change.
	Await bool
}

// Increment returns the amount of a value that adds to the current one, as it was written.
func Increment(value string) (amount string, adds bool) {
	if value == "value++" {
		return "1", true
	}
	return strings.CutPrefix(value, "value+=")
}

func (u AttributeUpdate) countsEachTime() bool {
	_, adds := Increment(u.Value)
	return adds
}

// AttributeQuery selects attributes. An empty Name matches all.
type AttributeQuery struct {
	// Node is the caller's node if empty, unless AllNodes is set.
	Node     string
	AllNodes bool
	Name     string
	// Deleted includes the attributes that were deleted in this boot, with an empty value.
	Deleted bool
}

// Attribute is one node's value.
type Attribute struct {
	Node, Name, Value string
	Private           bool
}

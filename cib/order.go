package cib

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Stamp numbers the elected node's orders. An executor refuses a stamp that is not
// above the highest that it has seen, so it never obeys a former elected node.
type Stamp struct{ Term, Sequence uint64 }

// Compare orders stamps by term, then by sequence.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Term, other.Term), cmp.Compare(s.Sequence, other.Sequence))
}

// ErrStale is wrapped in the refusal of a stamp that is too old.
var ErrStale = errors.New("a newer order has been seen")

// Floor is the highest stamp that an executor has accepted.
type Floor Stamp

// Raise checks a stamp against the highest so far, and returns the new highest or an error. A
// stamp with term 0, which a node uses for orders to itself, is accepted and changes nothing.
func (f Floor) Raise(stamp Stamp) (Floor, error) {
	switch {
	case stamp.Term == 0:
		return f, nil
	case stamp.Compare(Stamp(f)) <= 0:
		return f, fmt.Errorf("order %d of term %d is refused: %w (%d of term %d)",
			stamp.Sequence, stamp.Term, ErrStale, f.Sequence, f.Term)
	default:
		return Floor(stamp), nil
	}
}

// Order is an action on its way to an executor.
type Order struct {
	// Stamp has term 0 on an order that a node gives itself, without quorum.
	Stamp  Stamp
	Action Action
}

// FailCount counts the failures of one operation of a resource on one node.
type FailCount struct {
	Task     Task
	Interval time.Duration
	// Count is 1000000, the CIB's INFINITY, after a fatal start or a failed stop.
	Count int
	// Last is the time of the last failure (Unix time).
	Last int64
}

// Attributes spells the count as the two node attributes that the CIB uses.
func (f FailCount) Attributes(resource string) (count, last Pair) {
	suffix := resource + "#" + string(f.Task) + "_" + strconv.FormatInt(f.Interval.Milliseconds(), 10)
	value := strconv.Itoa(f.Count)
	if f.Count >= 1000000 {
		value = "INFINITY"
	}
	return Pair{"fail-count-" + suffix, value}, Pair{"last-failure-" + suffix, strconv.FormatInt(f.Last, 10)}
}

// Record is all that an executor knows of one resource. Its slices are never changed once it has been shared.
type Record struct {
	History  History
	Failures []FailCount
	// Relapses counts the failures in a row that each came soon after a start or a promotion.
	Relapses int
	// Owed are the "post" notifications that the resource has yet to receive,
	// because it has had the "pre" notification or has just started.
	Owed []Action
}

// Empty reports whether the resource is forgotten.
func (r *Record) Empty() bool { return len(r.History.Operations)+len(r.Failures)+len(r.Owed) == 0 }

// Report is an executor's whole state, its answer to a newly elected node.
type Report struct {
	Records []Record
	// InFlight are the orders that it has accepted and not yet finished. Each
	// will end in an Update. A recurring operation finishes with its first result.
	InFlight []Order
}

// Update is a change in an executor's state: an order has finished, or a
// recurring operation's result has changed.
type Update struct {
	// Finished is true if an order has ended, and Stamp is then that order's.
	Finished bool
	Stamp    Stamp
	// Result is what the agent answered. An order that runs no agent, such as a
	// cancellation, gives a zero Result.
	Result Operation
	// Record replaces all that was known of the resource Record.History.ID.
	Record Record
}

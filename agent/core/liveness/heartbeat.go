package liveness

import (
	"slices"
	"time"
)

// Heartbeat is what a controller sends each of the others.
type Heartbeat struct {
	From                       string
	Boot, Incarnation, Machine uint64
	// Clock is the sender's monotonic clock, and Applied its ledger's index.
	Clock   time.Duration
	Applied uint64
	// SavedAttempt is the last attempt to fence that the sender knows of, and would know of after a crash.
	SavedAttempt uint64
	// Tolerance is the sender's, which sets the pace of its heartbeats. While the
	// setting changes, a node is judged by the longer of its own and the listener's.
	Tolerance time.Duration
	// Ack is the latest Clock that the sender has heard from the receiver's incarnation AckFor. Shunned is
	// true if the receiver is being fenced, and the acknowledgement then does not renew its lease.
	Ack     time.Duration
	AckFor  uint64
	Shunned bool
	// WantsStream is true while the receiver's datagrams do not reach the sender.
	WantsStream bool
	// Missing are the controllers that the sender does not hear.
	Missing []Missing
	// Trouble is the first thing wrong with the sender, such as its disk. It
	// travels here because a heartbeat needs neither disk nor quorum.
	Trouble string
}

// Missing is the sender's report on a controller that it does not hear.
type Missing struct {
	Node string
	// Seen is true if the sender once heard the node. Overdue is true if the node has been silent for longer than it may be.
	Seen, Overdue bool
	// Off is the boot that the node's power device says has ended, or 0.
	Off uint64
}

// misses returns the sender's report on a controller, if the sender does not hear that controller.
func (h Heartbeat) misses(node string) (account Missing, missed bool) {
	at := slices.IndexFunc(h.Missing, func(m Missing) bool { return m.Node == node })
	if at < 0 {
		return Missing{}, false
	}
	return h.Missing[at], true
}

// Path is a way in which a heartbeat travels.
type Path uint8

const (
	// Datagram is the usual way. A lost one delays no other.
	Datagram Path = iota
	// Stream is used as well while datagrams between two nodes are lost in either direction.
	Stream
)

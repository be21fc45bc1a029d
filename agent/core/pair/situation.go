package pair

import (
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
)

// Situation is what half of a pair knows at one moment.
type Situation struct {
	Self string
	liveness.Identity
	// Now is the monotonic clock.
	Now time.Duration
	Half
	Surroundings
	// Answered is how long the peer had been silent when this node's devices first answered, once it was overdue.
	// It is 0 until then. Unreached says why the last call to them, or the last shot, failed. [Reach] sets both.
	Answered  time.Duration
	Unreached error
}

// Kin is the relation of the peer's store to this node's.
type Kin int

// The values of [Kin].
const (
	// Unseen: it does not answer.
	Unseen Kin = iota
	// Related: it shares this store's history, or has none.
	Related
	// Yielded: its disk is unusable, and it has promised not to go on alone.
	Yielded
	// Replaced: the store that had its vote is lost.
	Replaced
	// Foreign: it has a history of its own, in another lineage.
	Foreign
)

// Half is the state of this node's store within the pair.
type Half struct {
	Peer string
	Kin  Kin
	// PeerBoot is the boot of the peer from which its store's last message came.
	PeerBoot uint64
	// Votes is true if this store votes both now and once its whole log is
	// committed. PeerVotes is true if the peer does at either time.
	Votes, PeerVotes bool
	// Led is true if there is a leader, Leading if that is this node, and InTouch if the two stores hear each other.
	Led, Leading, InTouch bool
	// InStep is true if the node is led, and the peer knows that it does not yield.
	InStep bool
	// Armed is the boot for which the store is armed, or 0.
	Armed uint64
	// Held is true while the only voter must not act. See [MustHold].
	Held bool
	// Shooting is true if the previous agent ended while it was fencing the peer.
	Shooting bool
	// Third is a node whose vote is logged, and which knows as little as this one of that being committed, or "".
	Third string
	// Applied is the state after the committed entries, and Logged the state after all entries in the log.
	Applied, Logged *ledger.State
}

// Surroundings is what half of a pair knows apart from its store.
type Surroundings struct {
	Wall time.Time
	// Other is what the heartbeats, or their absence, say of the peer.
	Other  liveness.Peer
	Timing liveness.Timing
	// Options are those of the configuration's Revision.
	Options  cib.Options
	Revision uint64
	Devices
	// Result is that of the last committed attempt that this node ran, or nil.
	Result *ledger.Conclude
}

package consensus

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"systole/agent/core/ledger"
)

// ErrHung is wrapped in the fault of a disk that does not answer.
var ErrHung = errors.New("the disk hangs")

// disk is what the node knows of its store's disk. The node's memory runs ahead
// of it. One write is under way at a time, and the next takes all that has
// changed meanwhile. Only what promises something to others waits for a write.
type disk struct {
	// stashes is the ledger's count of that name as of the last image.
	stashes uint64
	run     uint64
	// marks are durable. count is that of the last write that was begun.
	marks marks
	count uint64
	// sightings has the nodes' latest marks. A slice that has been written is not changed.
	sightings []Sighting

	// next is what no write has taken yet.
	next unsaved
	// writing is true from began until the result of the write, which has mark and took current.
	writing bool
	began   time.Duration
	mark    Mark
	current unsaved

	// committed is the commit index of the last write, and idleSince when that ended.
	committed uint64
	idleSince time.Duration
	// savedAttempt is the last attempt to fence that the disk has as committed, and savingAttempt that of the write.
	savedAttempt, savingAttempt uint64
	// weight is that of the writes since the last image, and imageSize the bytes of that.
	weight, imageSize int
	syncs             samples

	// failure is that of the last write, or why the store cannot be opened. failures counts those in a row.
	failure  error
	failures int
	// fault is why the disk counts as unusable, or nil.
	fault error
}

// unsaved is what a write must cover.
type unsaved struct {
	due bool
	// whole asks for an image, and setAside for the old one to be kept.
	whole, setAside bool
	identity        bool
	// from is the index of the first entry, or 0.
	from uint64
	// then is called once the write is durable.
	then []func()
}

// Attach gives the node its store, once that has been read.
func (n *Node) Attach(now time.Duration, image Image) {
	n.setClock(now)
	n.disk.failure, n.disk.failures = nil, 0
	n.disk.marks, n.disk.sightings, n.disk.committed = image.Marks, image.Sightings, image.HardState.Commit
	n.disk.count, n.disk.weight = n.disk.marks.last().Count, weigh(image.Entries)+len(image.Entries)*writeWeight
	if image.Identity.Store == 0 {
		image.Identity.Store = n.drawStoreID()
		n.saveImage()
	}
	n.useImage(image)
	n.forgetHead()
	n.head, n.disk.savedAttempt = n.replica.applied, n.replica.applied.State.LastAttempt()
	n.followRoster()
	n.surveying, n.started, n.attached = !n.isArmed(), n.now, n.stamp
	n.half.held = n.mustHold()
	for _, p := range n.peers {
		p.last = Header{} // what it says of this store has yet to be checked
	}
}

// CannotOpen says why there is no store to attach yet.
func (n *Node) CannotOpen(cause error) { n.disk.failure, n.disk.failures = cause, failuresAllowed+1 }

func (n *Node) drawStoreID() StoreID { return StoreID(1 + n.random.Uint64N(1<<63)) }

// store returns the id under which the node takes part, which is 0 until that is durable.
func (n *Node) store() StoreID {
	if n.disk.marks.last().Store != n.identity.Store {
		return 0
	}
	return n.identity.Store
}

func (n *Node) saveImage() { n.disk.next.due, n.disk.next.whole = true, true }

func (n *Node) saveIdentity() { n.disk.next.due, n.disk.next.identity = true, true }

func (n *Node) saveEntries(from uint64) {
	if next := &n.disk.next; next.from == 0 || from < next.from {
		next.due, next.from = true, from
	}
}

// whenDurable calls a function once all that has changed so far is on the disk.
func (n *Node) whenDurable(do func()) {
	switch d := &n.disk; {
	case d.next.due:
		d.next.then = append(d.next.then, do)
	case d.writing:
		d.current.then = append(d.current.then, do)
	default:
		do()
	}
}

// failuresAllowed is 1, since a log that has no room left is mended by the image that follows.
const failuresAllowed = 1

// Written takes the result of the last write. size is the bytes that it took.
func (n *Node) Written(now time.Duration, size int, err error) {
	n.setClock(now)
	d := &n.disk
	done := d.current
	d.writing, d.current, d.idleSince, d.failure = false, unsaved{}, n.now, err
	if err != nil {
		// Nothing is known of what a failed write has left, so the next replaces all.
		d.failures++
		d.next.setAside, d.next.then = d.next.setAside || done.setAside, append(done.then, d.next.then...)
		n.saveImage()
		return
	}
	d.failures, d.marks, d.savedAttempt = 0, d.marks.with(d.mark), d.savingAttempt
	d.syncs.add(max(0, n.now-d.began))
	if done.whole {
		d.imageSize = size
	}
	n.watchDisk()
	for _, do := range done.then {
		do()
	}
}

// watchDisk decides whether the disk counts as unusable. The node then promises
// nothing, hands over if it leads, and follows the ledger through a feed.
func (n *Node) watchDisk() {
	switch d := &n.disk; {
	case d.failures > failuresAllowed:
		d.fault = d.failure
	case !d.writing || !n.reached(d.began+n.stallLimit()):
		d.fault = nil
	case d.fault == nil:
		d.fault = fmt.Errorf("%w: it has not answered for %s", ErrHung, n.stallLimit())
	}
}

// Flush has the next write record all that is known to be committed, for the next agent.
func (n *Node) Flush(reply func(error)) {
	if n.replica != nil && n.replica.hard.Commit > n.disk.committed {
		n.disk.next.due = true
	}
	n.whenDurable(func() { n.answer(reply, nil) })
}

// commitDelay is how long after a burst of changes the commit index is written.
// Raft does not need it. It lets a node that starts alone know its configuration.
const commitDelay = time.Second

// retrySlow is how often a node that is denied its vote for a slow disk tries that again.
const retrySlow = 5 * time.Second

// isSlow reports whether the last write took so long that the disk counted as hung.
func (n *Node) isSlow() bool { return n.disk.syncs.latest >= n.stallLimit() }

func (n *Node) writeIsDue() bool {
	d := &n.disk
	switch {
	case n.replica == nil || d.writing:
		return false
	case d.failures > failuresAllowed:
		return n.reached(d.idleSince + min(time.Duration(d.failures)*n.beat(), time.Second))
	case d.next.due, n.watchdogAwaitsWrite():
		return true
	case n.isSlow() && !n.head.Membership.votes(n.store()):
		return n.reached(d.idleSince + retrySlow)
	}
	lags := n.replica.hard.Commit > d.committed || n.replica.applied.State.LastAttempt() > d.savedAttempt
	return lags && n.reached(d.idleSince+commitDelay)
}

// watchdogAwaitsWrite reports whether a node with a watchdog is being fenced, and the disk does not have
// that as committed yet. The wait for the watchdog begins only once it has; see [View.SavedAttempt].
func (n *Node) watchdogAwaitsWrite() bool {
	state := n.replica.applied.State
	return state.LastAttempt() > n.disk.savedAttempt && slices.ContainsFunc(state.Attempts, func(a ledger.Attempt) bool {
		return a.ID > n.disk.savedAttempt && a.Open() && state.Members[a.Target].Watchdog > 0
	})
}

func (n *Node) beginWrite() {
	if !n.writeIsDue() {
		return
	}
	d, r := &n.disk, n.replica
	d.count++
	d.writing, d.began, d.mark = true, n.now, Mark{Store: n.identity.Store, Run: d.run, Count: d.count}
	d.current, d.next, d.committed = d.next, unsaved{}, r.hard.Commit
	d.savingAttempt = r.applied.State.LastAttempt()
	write := Write{HardState: r.hard, Mark: d.mark, Sightings: d.sightings}
	if d.current.from != 0 && !d.current.whole {
		write.Entries = r.entries(d.current.from, r.lastIndex())
	}
	if d.current.identity {
		write.Identity = new(n.identity)
	}
	d.weight += weigh(write.Entries)
	d.current.whole = d.current.whole || d.weight > max(compactAfter, d.imageSize) || d.stashes != r.applied.State.Stashes
	if d.current.whole {
		d.weight, d.stashes = 0, r.applied.State.Stashes
		write = Write{SetAside: d.current.setAside, Image: &Image{
			Identity: n.identity, HardState: r.hard, Base: r.applied, Entries: r.entries(r.applied.Index+1, r.lastIndex()),
			Marks: d.marks.with(d.mark), Sightings: d.sightings,
		}}
		r.compact()
	}
	n.out.Write = &write
}

package consensus

import (
	"slices"
)

// Identity is what a store says of itself.
type Identity struct {
	Store StoreID
	// Lineage names the store's history, and is empty until it has one. A node
	// that goes on without the others begins a new lineage. Ancestors are the
	// lineages that this one continues without loss, the latest first.
	Lineage   string
	Ancestors []string
	// Rejoining is set if the store took the place of one that had a configuration. It is then no
	// evidence that the cluster is new, even while it is empty.
	Rejoining bool
	// Shooting is set while this half of a pair fences the other.
	Shooting bool
}

// HardState is what Raft must not forget, and the last index known to be committed.
type HardState struct {
	Term   uint64
	Vote   StoreID
	Commit uint64
}

// Mark names one durable write of a store. Nodes remember one another's marks,
// and a store that is shown a mark that it never made has been rolled back.
type Mark struct {
	Store StoreID
	// Run is drawn by each run of the agent. Count goes on through all runs.
	Run, Count uint64
}

// Sighting is the latest mark that this node has seen of another.
type Sighting struct {
	Node string
	Mark Mark
}

// maxMarks bounds the runs that a store remembers.
const maxMarks = 64

// marks has the last mark of each run that wrote, the oldest first.
type marks []Mark

func (m marks) with(mark Mark) marks {
	if m.last().Run == mark.Run && len(m) > 0 {
		m = m[:len(m)-1]
	}
	return append(slices.Clone(m[max(0, len(m)+1-maxMarks):]), mark)
}

func (m marks) last() Mark {
	if len(m) == 0 {
		return Mark{}
	}
	return m[len(m)-1]
}

// include reports whether the store made a mark, as far as it remembers.
func (m marks) include(mark Mark) bool {
	at := slices.IndexFunc(m, func(end Mark) bool { return end.Count >= mark.Count })
	forgotten := at == 0 && len(m) == maxMarks
	return at >= 0 && (m[at].Run == mark.Run || forgotten)
}

// Image is all that a store holds. The zero Image is a store that has yet to be made.
type Image struct {
	Identity  Identity
	HardState HardState
	// Base has a nil State while the store is empty. Entries follow it.
	Base      Snapshot
	Entries   []Entry
	Marks     []Mark
	Sightings []Sighting
}

// Write is one change to a store. After a power cut it must be there whole, or not at all.
type Write struct {
	// Image, if set, replaces all that the store holds, and the later fields are empty.
	// With SetAside, what it replaces is first moved to where an admin can find it.
	Image    *Image
	SetAside bool `msgpack:"-"`

	// Identity is nil if it has not changed.
	Identity  *Identity
	HardState HardState
	// Entries replace those from their first index on.
	Entries   []Entry
	Mark      Mark
	Sightings []Sighting
}

// Apply returns the image after a write. It may reuse the memory of the image's entries.
func (image Image) Apply(w Write) Image {
	if w.Image != nil {
		image = *w.Image
		image.Entries = slices.Clone(image.Entries)
		return image
	}
	if w.Identity != nil {
		image.Identity = *w.Identity
	}
	if len(w.Entries) > 0 {
		kept := slices.IndexFunc(image.Entries, func(e Entry) bool { return e.Index >= w.Entries[0].Index })
		if kept >= 0 {
			image.Entries = image.Entries[:kept]
		}
		image.Entries = append(image.Entries, w.Entries...)
	}
	image.HardState, image.Marks, image.Sightings = w.HardState, marks(image.Marks).with(w.Mark), w.Sightings
	return image
}

// The log is replaced by a snapshot once it weighs compactAfter, and more than the
// last snapshot did. A write weighs at least writeWeight, the block that it takes.
const (
	compactAfter = 2 << 20
	writeWeight  = 4 << 10
)

func weigh(entries []Entry) int {
	weight := writeWeight
	for _, e := range entries {
		weight += len(e.Data)
	}
	return weight
}

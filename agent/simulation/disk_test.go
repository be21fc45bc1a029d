package simulation

import (
	"slices"
	"syscall"
	"time"

	"systole/agent/core/consensus"
)

// disk is a controller's disk, and the note under /run that arms half of a pair.
type disk struct {
	image consensus.Image
	armed consensus.Arming
	// unsynced is the write under way. A power cut or a crash keeps all of it or none, as the log's checksums see to.
	unsynced *consensus.Write
	// sync is how long a write takes. None ends before stalledUntil, and each fails until failsUntil.
	sync, stalledUntil, failsUntil time.Duration
}

func (d *disk) copyImage() consensus.Image {
	image := d.image
	image.Entries = slices.Clone(image.Entries)
	return image
}

// whenDiskAnswers does something after the time that the disk takes.
func (a *agent) whenDiskAnswers(took time.Duration, do func()) {
	a.after(took, func() {
		if wait := a.machine.stalledUntil - a.now; wait > 0 {
			a.whenDiskAnswers(min(wait, time.Second), do)
		} else {
			a.run(do)
		}
	})
}

func (a *agent) attachDisk() {
	m := a.machine
	if a.now >= m.failsUntil && a.now >= m.stalledUntil {
		a.consult(func() { a.node.Attach(a.clock(), m.copyImage()) })
		return
	}
	a.consult(func() { a.node.CannotOpen(syscall.EIO) })
	a.whenDiskAnswers(500*time.Millisecond, a.attachDisk)
}

func (a *agent) write(w consensus.Write) {
	m := a.machine
	m.unsynced = &w
	if a.tripsWrite {
		a.tripsWrite = false
		a.after(a.between(0, 2*m.sync+time.Millisecond), func() { a.cutPower(m) })
	}
	a.whenDiskAnswers(a.between(m.sync*9/10, m.sync+300*time.Microsecond), func() {
		var err error
		if a.now < m.failsUntil {
			err = syscall.ENOSPC
		}
		m.settleWrite(err == nil || a.chance(20)) // a write that fails may be there all the same
		a.consult(func() { a.node.Written(a.clock(), 0, err) })
	})
}

func (m *machine) settleWrite(kept bool) {
	if m.unsynced != nil && kept {
		m.image = m.image.Apply(*m.unsynced)
	}
	m.unsynced = nil
}

func (w *world) mendDisks() {
	for _, m := range w.controllers {
		m.sync, m.stalledUntil, m.failsUntil, m.diskless = 0, 0, 0, false
	}
}

func slowDisks(w *world, m *machine) {
	sync, all := w.between(0, 500*time.Millisecond), w.chance(50)
	for _, other := range w.controllers {
		if all || other == m {
			other.sync = sync
		}
	}
}

// stallDisks holds up one disk, or all, as shared storage does.
func stallDisks(w *world, m *machine) {
	until, all := w.now+w.span(), w.chance(25)
	for _, other := range w.controllers {
		if all || other == m {
			other.stalledUntil = until
		}
	}
}

func failDisk(w *world, m *machine) { m.failsUntil = w.now + 2*w.span() }

// restoreOldImage takes an image of a disk, and later boots the machine from that, once every other node could know.
func restoreOldImage(w *world, m *machine) {
	// A majority of the stores must remain, and a pair has none to spare.
	if w.restored || m.remote || w.paired() || len(m.image.Marks) == 0 {
		return
	}
	w.restored = true
	old := m.copyImage()
	w.after(2*w.span(), func() {
		for _, other := range w.controllers {
			if w.minorityFails || other != m && !other.hasSeenAfter(m.name, old.Marks[len(old.Marks)-1]) {
				return
			}
		}
		w.logf("%s: boots from an old image", m.name)
		w.cutPower(m)
		m.image = old
	})
}

func (m *machine) hasSeenAfter(node string, mark consensus.Mark) bool {
	return slices.ContainsFunc(m.image.Sightings, func(s consensus.Sighting) bool {
		return s.Node == node && s.Mark.Store == mark.Store && s.Mark.Count > mark.Count
	})
}

// cutPowerInWrite cuts the power of the next machine that begins a write, just before or after that ends.
func cutPowerInWrite(w *world, _ *machine) { w.tripsWrite = true }

func cutAllPower(w *world, _ *machine) {
	for _, m := range w.controllers {
		w.cutPower(m)
	}
}

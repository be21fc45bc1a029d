package liveness

import (
	"fmt"
	"slices"
	"time"

	"systole/agent/core/ledger"
)

// A machine that was copied has its original's name, keys and disk. So a name belongs to one boot at
// a time, its holder, and any other boot that claims the name is a rival for as long as the holder
// may be alive. A rival's heartbeats are dropped, and the mesh gives it no link.

// otherMachineWait, times the tolerance, is how long the admitted boot must have been silent before
// a boot of another machine is listened to. That leaves time to fence the first, also in a pair. The wait
// must end, or a cluster whose machines have all been replaced could never gather to fence the old ones.
const otherMachineWait = 3

// maxRivals bounds the rivals that are remembered for one name.
const maxRivals = 8

// rival is one run of an agent whose claim to a name has been refused.
type rival struct {
	incarnation uint64
	// first and last are when it was first and last refused.
	first, last time.Duration
	// overlap is for how long the holder has been heard since first.
	overlap time.Duration
	// proven is true once it is known to have run while the holder did.
	proven bool
	// barred is true if the holder was admitted at that time. The rival is then refused permanently, since a
	// fence device would go on acting on the first machine, and could never cut off the second.
	barred bool
}

// Vet returns an error if an agent may not use a name, because another machine holds it.
func (m *Monitor) Vet(now time.Duration, name string, id Identity) error {
	m.wake(now)
	t := m.tracks[name]
	if t == nil || name == m.self.From || id.Boot == 0 || !m.isRival(now, name, id) {
		return nil
	}
	if t.noteRival(now, id.Incarnation).proven {
		return fmt.Errorf("a second machine is named %s, and the cluster keeps to the first", name)
	}
	return fmt.Errorf("another boot of %s is in the cluster, and is not known to have ended", name)
}

func (m *Monitor) isRival(now time.Duration, name string, id Identity) bool {
	t, member := m.tracks[name], m.roster.Ledger.Members[name]
	switch {
	case member.MayHold() && member.Boot == id.Boot:
		return false
	case slices.ContainsFunc(t.rivals, func(r *rival) bool { return r.barred && r.incarnation == id.Incarnation }):
		return true
	case t.last.Boot == id.Boot, m.outranksHolder(t, name, id.Machine):
		return false
	case m.hears(now, t):
		// The same machine begins a new boot at once when the cluster has ended its last.
		ended := !member.MayHold() && member.Boot == t.last.Boot
		return !ended || t.last.Machine != id.Machine
	}
	displaces := m.roster.Ledger.Displaces(ledger.Arrival{Node: name, Boot: id.Boot, Machine: id.Machine})
	return displaces && member.MayHold() && now-t.since < otherMachineWait*m.tolerance(t)
}

// outranksHolder reports whether a machine is the one that the ledger knows under a name, and the holder is on another.
func (m *Monitor) outranksHolder(t *track, name string, machine uint64) bool {
	known := m.roster.Ledger.Members[name].Machine
	return known != 0 && machine == known && t.seen() && t.last.Machine != known
}

// reclaims reports whether a heartbeat takes its name back from a later boot that was heard
// first. It does if it comes from the machine that the ledger knows. It also does if it comes
// from the admitted boot, and is not just a delayed heartbeat from before a reboot.
func (m *Monitor) reclaims(t *track, beat Heartbeat) bool {
	if t.last.Boot == beat.Boot {
		return false
	}
	member := m.roster.Ledger.Members[beat.From]
	admitted := member.MayHold() && member.Boot == beat.Boot
	return m.outranksHolder(t, beat.From, beat.Machine) || admitted && m.acknowledged(beat) > t.heldSince
}

func (t *track) noteRival(now time.Duration, incarnation uint64) *rival {
	at := slices.IndexFunc(t.rivals, func(r *rival) bool { return r.incarnation == incarnation })
	if at < 0 {
		t.rivals = append(t.rivals[max(0, len(t.rivals)+1-maxRivals):], &rival{incarnation: incarnation, first: now})
		at = len(t.rivals) - 1
	}
	t.rivals[at].last = now
	return t.rivals[at]
}

// weighRivals updates the rivals after a heartbeat of the holder. A rival is proven once the holder
// acknowledges a heartbeat that was sent after the rival appeared. For a holder that receives nothing, it
// is enough that the holder is heard for longer than any heartbeat could have been delayed.
func (m *Monitor) weighRivals(t *track, beat Heartbeat, heardFor time.Duration) {
	t.rivals = slices.DeleteFunc(t.rivals, func(r *rival) bool {
		// An unproven rival that has fallen silent may have been only a delayed heartbeat of the previous boot.
		return r.incarnation == beat.Incarnation || !r.proven && r.incarnation < beat.Incarnation && m.awake-r.last > m.tolerance(t)
	})
	member := m.roster.Ledger.Members[beat.From]
	holderIsAdmitted := member.MayHold() && member.Boot == beat.Boot
	for _, r := range t.rivals {
		r.overlap += heardFor
		outlivedByHolder := m.acknowledged(beat) > r.first || r.overlap >= m.tolerance(t)*2/3
		// A rival with a lower number may be the holder's own previous boot. It counts only if it is heard again later.
		isStillThere := r.incarnation > beat.Incarnation || r.last-r.first >= m.tolerance(t)*2/3
		r.proven = r.proven || outlivedByHolder && isStillThere
		r.barred = r.barred || r.proven && holderIsAdmitted
	}
}

// evictOutvoted forgets each holder of a name under which a newer ledger has just admitted another machine. The
// holder was only heard first, and would be taken for a machine that has displaced the admitted one.
func (m *Monitor) evictOutvoted(newer *ledger.State) {
	for name, t := range m.tracks {
		member := newer.Members[name]
		justAdmitted := member.Standing == ledger.Admitted && m.roster.Ledger.Members[name].Boot != member.Boot
		if justAdmitted && newer.Displaces(ledger.Arrival{Node: name, Boot: t.last.Boot, Machine: t.last.Machine}) {
			m.tracks[name] = &track{since: m.awake, lastDatagram: m.awake}
		}
	}
}

// trustNewMachines lets another machine under a name give this node a lease, once a majority without it has done
// so since it was first heard, or has admitted it.
// A node that is cut off could otherwise keep its watchdog fed through a copy of a voter.
func (m *Monitor) trustNewMachines(lease time.Duration) {
	for _, c := range m.roster.Controllers {
		t := m.tracks[c.Name]
		if t.trusted == t.last.Machine {
			continue
		}
		member := m.roster.Ledger.Members[c.Name]
		admitted := member.MayHold() && member.Boot == t.last.Boot
		leasedWithoutIt := lease-m.roster.Timing.Tolerance > t.heldSince
		if admitted || leasedWithoutIt {
			t.trusted = t.last.Machine
		}
	}
}

// hasRival reports whether a second machine has lately claimed a name.
func (m *Monitor) hasRival(now time.Duration, t *track) bool {
	return slices.ContainsFunc(t.rivals, func(r *rival) bool { return r.proven && now-r.last < m.tolerance(t) })
}

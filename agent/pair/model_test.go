package pair

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"systole/agent/boot"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/store"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/wire"
)

// The model is a pair's two logs, with Raft's rules for electing, appending and
// committing, each a separate step that may never come. The machine and the
// ledger are the real ones.

type entry struct {
	term   uint64
	voters []string
	// state is the ledger after this entry, and also names the entry.
	state *ledger.State
}

type half struct {
	name    string
	on      bool
	boot    uint64
	log     []entry
	applied int
	term    uint64
	leads   bool
	lineage wire.Lineage
	armed   uint64
	held    bool
	heard   time.Duration
	machine Machine
}

type model struct {
	*rand.Rand
	halves       [2]*half
	linked       bool
	now          time.Duration
	acknowledged []*ledger.State
	history      []string
	// alone counts the times that a node went on by itself, by whether it fenced.
	alone map[bool]int
}

func (h *half) last() entry {
	if len(h.log) == 0 {
		return entry{state: &ledger.State{}}
	}
	return h.log[len(h.log)-1]
}

func (h *half) state() *ledger.State {
	if h.applied == 0 {
		return &ledger.State{}
	}
	return h.log[h.applied-1].state
}

func (h *half) append(voters []string, command ledger.Command) {
	state, _ := h.last().state.Apply(uint64(len(h.log)+1), h.term, command)
	h.log = append(h.log, entry{h.term, voters, state})
}

func (h *half) counts(other *half) bool { return slices.Contains(h.last().voters, other.name) }

// shared is the length of the log that both hold.
func shared(a, b *half) (n int) {
	for n < min(len(a.log), len(b.log)) && a.log[n].state == b.log[n].state {
		n++
	}
	return n
}

func newModel(seed uint64, alone map[bool]int) *model {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), linked: true, alone: alone}
	first := entry{1, []string{"a", "b"}, &ledger.State{}}
	for i, name := range first.voters {
		m.halves[i] = &half{name: name, on: true, boot: 1, term: 1, log: []entry{first}, lineage: wire.Lineage{ID: "first"}}
	}
	return m
}

func (m *model) talk(h, other *half) bool { return m.linked && h.on && other.on }

func (m *model) follows(leader, h *half) bool {
	return m.talk(leader, h) && leader.leads && leader.term >= h.term && (h.lineage.ID == "" || h.lineage == leader.lineage)
}

func (m *model) situation(h, other *half) Situation {
	s := Situation{
		Self: h.name, Identity: boot.Identity{Boot: h.boot}, Now: m.now, Timing: liveness.DefaultTiming,
		Options: cib.Options{Fencing: true, StartupFencing: true, FenceAction: cib.TaskOff},
		Other:   liveness.Peer{Verdict: liveness.Silent, Silence: m.now - h.heard},
		Half: store.Half{
			Peer: other.name, Votes: h.counts(h), PeerVotes: h.counts(other), Armed: h.armed, Held: h.held,
			Applied: h.state(), Logged: h.last().state, InTouch: m.follows(h, other) || m.follows(other, h),
		},
	}
	s.Led = h.leads && !h.held && h.applied > 0 && h.log[h.applied-1].term == h.term || m.follows(other, h)
	s.Other.Off = !other.on && m.IntN(2) == 0
	if m.talk(h, other) {
		s.Other, s.Kin = liveness.Peer{Verdict: liveness.Heard}, store.Related
	}
	return s
}

func (m *model) think(h, other *half) {
	s := m.situation(h, other)
	switch step := h.machine.Advance(s); {
	case step.Alone != nil && step.Alone.Fence && m.IntN(4) == 0:
		h.machine.Failed(m.now, errors.New("the device failed"))
	case step.Alone != nil:
		var done *api.Fence
		if step.Alone.Fence {
			other.on, done = false, &api.Fence{Action: cib.TaskOff}
		}
		if h.counts(other) {
			h.lineage = wire.Lineage{ID: fmt.Sprint(h.name, len(m.history)), Parent: h.lineage.ID}
		}
		h.term, h.leads, h.held = h.term+1, false, false
		for _, command := range Record(s, done, time.Time{}) {
			h.append([]string{h.name}, command)
		}
		m.alone[step.Alone.Fence]++
		m.note(h, "goes alone: "+step.Alone.Reason)
	case step.Release:
		h.held = false
	case step.Arm:
		h.armed = h.boot
	}
}

func (m *model) elect(h, other *half) {
	ours, theirs := h.last(), other.last()
	fit := ours.term > theirs.term || ours.term == theirs.term && len(h.log) >= len(other.log)
	switch {
	case !h.counts(h) || h.leads:
		return
	case !h.counts(other):
		h.term++
	case m.talk(h, other) && h.lineage == other.lineage && other.counts(h) && other.counts(other) && fit:
		h.term = max(h.term, other.term) + 1
		other.term, other.leads = h.term, false
	default:
		return
	}
	h.leads = true
	h.append(ours.voters, ledger.Command{})
	m.note(h, "is elected")
}

func (m *model) propose(h, other *half) {
	if !h.leads || h.applied == 0 || h.log[h.applied-1].term != h.term {
		return
	}
	voters, subject := h.last().voters, m.halves[m.IntN(2)]
	stable, reached := slices.Equal(voters, h.log[h.applied-1].voters), subject == h || m.follows(h, other)
	switch choice := m.IntN(12); {
	case choice < 3 && stable && !h.counts(other) && m.follows(h, other) && shared(h, other) >= h.applied:
		h.append([]string{"a", "b"}, ledger.Command{})
		m.note(h, "gives the vote")
	case h.held:
	case choice == 3 && stable && h.counts(other) && m.follows(h, other) && !h.state().Members[other.name].MayHold():
		h.append([]string{h.name}, ledger.Command{})
		m.note(h, "takes the vote away")
	case choice == 4 && reached:
		h.append(voters, ledger.Command{Depart: &ledger.Depart{Boots: []ledger.Boot{{Node: subject.name, Boot: subject.boot}}}})
		m.note(subject, "is to depart")
	case choice < 9 && reached && h.counts(subject):
		h.append(voters, ledger.Command{Admit: &ledger.Admit{Arrivals: []ledger.Arrival{{Node: subject.name, Boot: subject.boot}}}})
		m.note(subject, "is to be admitted")
	default:
		h.append(voters, ledger.Command{FirstShot: &ledger.FirstShot{Node: subject.name}})
	}
}

func (m *model) replicate(h, other *half) {
	if m.talk(h, other) && other.lineage.ID != "" && h.lineage.Parent == other.lineage.ID {
		other.log, other.applied, other.leads, other.lineage, other.armed = nil, 0, false, wire.Lineage{}, 0
		m.note(other, "sets its log aside")
	}
	if !m.follows(h, other) {
		h.term, h.leads = max(h.term, other.term), h.leads && (!m.talk(h, other) || h.term >= other.term)
		return
	}
	other.term, other.leads, other.lineage = h.term, false, h.lineage
	if from := shared(h, other); from < len(h.log) {
		other.log = slices.Clone(h.log[:max(from+1, len(h.log)-m.IntN(2))])
	}
	if m.IntN(2) == 0 {
		other.applied = max(other.applied, min(h.applied, shared(h, other)))
	}
}

func (m *model) commit(h, other *half) error {
	end := len(h.log)
	if h.counts(other) {
		if end = shared(h, other); !m.follows(h, other) {
			return nil
		}
	}
	if !h.leads || end <= h.applied || h.log[end-1].term != h.term {
		return nil
	}
	h.applied = end
	for i, state := range m.acknowledged {
		if i >= len(h.log) || h.log[i].state != state {
			return fmt.Errorf("%s commits without the acknowledged entry %d", h.name, i+1)
		}
	}
	for _, e := range h.log[min(len(m.acknowledged), end):end] {
		m.acknowledged = append(m.acknowledged, e.state)
	}
	return nil
}

func (m *model) note(h *half, what string) { m.history = append(m.history, h.name+" "+what) }

func (m *model) step() error {
	i := m.IntN(2)
	h, other := m.halves[i], m.halves[1-i]
	if m.now += 200 * time.Millisecond; m.talk(h, other) {
		h.heard, other.heard = m.now, m.now
	}
	switch choice := m.IntN(100); {
	case !h.on && choice < 8:
		h.on, h.boot, h.leads, h.armed, h.heard, h.machine = true, h.boot+1, false, 0, m.now, Machine{}
		h.held = MustHold(m.situation(h, other))
		m.note(h, "boots")
	case !h.on:
	case choice < 1:
		h.on = false
		m.note(h, "loses power")
	case choice < 3:
		m.linked = !m.linked
		m.note(h, fmt.Sprint("is linked: ", m.linked))
	case choice < 4:
		h.leads, h.heard, h.machine, h.applied = false, m.now, Machine{}, max(0, h.applied-m.IntN(2))
		h.held = MustHold(m.situation(h, other))
		m.note(h, "restarts its agent")
	case choice < 10:
		m.elect(h, other)
	case choice < 30:
		m.propose(h, other)
	case choice < 55:
		m.replicate(h, other)
	case choice < 75:
		return m.commit(h, other)
	default:
		m.think(h, other)
	}
	a, b := m.situation(h, other), m.situation(other, h)
	if h.on && other.on && a.Ready() && b.Ready() && a.holdsFirstShot() && b.holdsFirstShot() {
		return errors.New("both hold the first shot")
	}
	if !h.lineage.Related(other.lineage) {
		return errors.New("both went on alone")
	}
	return nil
}

func TestNoOrderOfEventsLosesAnAcknowledgedChange(t *testing.T) {
	alone := map[bool]int{}
	for seed := range uint64(2000) {
		m := newModel(seed, alone)
		for range 1000 {
			if err := m.step(); err != nil {
				t.Fatalf("seed %d: %v, after %q", seed, err, m.history[max(0, len(m.history)-25):])
			}
		}
	}
	if t.Logf("went on alone %d times by fencing, and %d without", alone[true], alone[false]); alone[true] == 0 || alone[false] == 0 {
		t.Error("the model does not reach every way of going on alone")
	}
}

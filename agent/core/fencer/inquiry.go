package fencer

import (
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
)

// Limits on asking a device that cannot say whether a living node is on.
const (
	vouchRetry    = 10 * time.Second
	maxVouchRetry = time.Hour
)

// Question asks a device whether a node has power.
type Question struct {
	Device cib.FenceDevice
	Node   string
	Boot   uint64
}

// Power is a device's answer.
type Power uint8

// The answers.
const (
	PowerUnknown Power = iota
	PowerOn
	PowerOff
)

type topic struct {
	node   string
	boot   uint64
	device string
}

type reply struct {
	asking bool
	// power is the latest answer, which came at the time at.
	power Power
	at    time.Duration
	// asked is when the latest question went out, and count how many have.
	asked time.Duration
	count int
}

// Findings is what an inquiry wants done, and what it has learnt.
type Findings struct {
	Ask []Question
	// Off are silent boots that every trusted device of a level says have ended.
	Off       []ledger.Boot
	Proposals []ledger.Proposal
}

// Inquiry gathers one controller's evidence from power devices. A device is
// believed about a node only if it said "on" during the same boot, and has
// never said "off" of a node that was heard.
type Inquiry struct{ replies map[topic]*reply }

// NewInquiry returns an inquiry that has asked nothing yet.
func NewInquiry() *Inquiry { return &Inquiry{map[topic]*reply{}} }

// Answer takes a device's answer to a question.
func (q *Inquiry) Answer(now time.Duration, question Question, power Power) {
	if r := q.replies[topic{question.Node, question.Boot, ledger.DeviceKey(question.Device)}]; r != nil {
		r.asking, r.power, r.at = false, power, now
	}
}

// Advance asks about silent nodes and, on the elected node, has devices vouch
// for living ones.
func (q *Inquiry) Advance(w World, leader string) (found Findings) {
	maps.DeleteFunc(q.replies, func(t topic, _ *reply) bool {
		member := w.Ledger.Members[t.node]
		return member.Boot != t.boot || !member.MayHold()
	})
	if !w.Policy.Enabled {
		return found
	}
	q.exposeLiars(w, &found)
	for _, peer := range w.Peers.Peers {
		member := w.Ledger.Members[peer.Name]
		switch {
		case member.Standing != ledger.Admitted:
		case peer.Verdict == liveness.Heard && peer.Last.Boot == member.Boot && leader == w.Self:
			q.vouch(w, peer, member, &found)
		case peer.Verdict == liveness.Silent && asker(w, peer.Name, leader) == w.Self:
			q.investigate(w, peer, member, &found)
		}
	}
	return found
}

// asker picks one controller to ask, since many devices take one session at a
// time: the elected node if it is heard, or else the first that is.
func asker(w World, target, leader string) string {
	able := func(p liveness.Peer) bool {
		return p.Verdict == liveness.Heard && !p.Witness && len(w.levels(target, p.Name)) > 0
	}
	if able(w.Peers.Peer(leader)) {
		return leader
	}
	if at := slices.IndexFunc(w.Peers.Peers, able); at >= 0 {
		return w.Peers.Peers[at].Name
	}
	return ""
}

func (q *Inquiry) reply(t topic) *reply {
	if q.replies[t] == nil {
		q.replies[t] = &reply{}
	}
	return q.replies[t]
}

func (r *reply) ask(now time.Duration, question Question, found *Findings) {
	r.asking, r.asked = true, now
	r.count++
	found.Ask = append(found.Ask, question)
}

func (q *Inquiry) investigate(w World, peer liveness.Peer, member ledger.Member, found *Findings) {
	untrusted := func(device cib.FenceDevice) bool {
		key := ledger.DeviceKey(device)
		return !slices.Contains(member.Vouched, key) || slices.Contains(w.Ledger.Distrusted, key)
	}
	for _, level := range w.levels(peer.Name, w.Self) {
		if slices.ContainsFunc(level, untrusted) {
			continue
		}
		off := len(level) > 0
		for _, device := range level {
			r := q.reply(topic{peer.Name, member.Boot, ledger.DeviceKey(device)})
			fresh := r.asked >= w.Now-peer.Silence
			if fresh && r.power == PowerOff && !r.asking {
				continue
			}
			off = false
			if !r.asking && (!fresh || w.Now-r.at >= w.Peers.Timing.Suspicion()) {
				r.ask(w.Now, Question{device, peer.Name, member.Boot}, found)
			}
		}
		if off {
			found.Off = append(found.Off, ledger.Boot{Node: peer.Name, Boot: member.Boot})
			return
		}
	}
}

func (q *Inquiry) vouch(w World, peer liveness.Peer, member ledger.Member, found *Findings) {
	var vouched []string
	// The elected node asks about itself too, so the target's own bans do not apply.
	for _, device := range slices.Concat(w.levels(peer.Name, "")...) {
		key := ledger.DeviceKey(device)
		if slices.Contains(w.Ledger.Distrusted, key) || slices.Contains(vouched, key) {
			continue
		}
		if slices.Contains(member.Vouched, key) {
			vouched = append(vouched, key)
			continue
		}
		switch r := q.reply(topic{peer.Name, member.Boot, key}); {
		case r.power == PowerOn:
			vouched = append(vouched, key)
		case !r.asking && (r.count == 0 || w.Now-r.at >= min(vouchRetry<<min(r.count-1, 16), maxVouchRetry)):
			r.ask(w.Now, Question{device, peer.Name, member.Boot}, found)
		}
	}
	if !slices.Equal(vouched, member.Vouched) {
		found.Proposals = append(found.Proposals, ledger.Proposal{
			Key:     "vouch " + peer.Name,
			Command: ledger.Command{Vouch: &ledger.Vouch{Node: peer.Name, Boot: member.Boot, Devices: vouched}},
		})
	}
}

// exposeLiars distrusts the devices that said "off" of a boot that has been
// heard since, later than any heartbeat could have been under way.
func (q *Inquiry) exposeLiars(w World, found *Findings) {
	var liars []string
	for t, r := range q.replies {
		peer := w.Peers.Peer(t.node)
		if r.power == PowerOff && peer.Verdict == liveness.Heard && peer.Last.Boot == t.boot &&
			w.Now-peer.Silence > r.at+w.Peers.Timing.Suspicion() && !slices.Contains(w.Ledger.Distrusted, t.device) {
			liars = append(liars, t.device)
		}
	}
	if slices.Sort(liars); len(liars) > 0 {
		found.Proposals = append(found.Proposals, ledger.Proposal{Key: "distrust", Command: ledger.Command{Distrust: &ledger.Distrust{Devices: liars}}})
	}
}

package fencer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/executor/fence"
	"systole/internal/api"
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

// topic is what a question is about. Its device is a [ledger.DeviceKey].
type topic struct {
	node   string
	boot   uint64
	device string
}

type reply struct {
	device string
	asking bool
	// asked is when the latest question went out.
	asked time.Duration
	// power is the latest answer, which came at the time at. failure says why there was none.
	power   Power
	failure string
	at      time.Duration
	// failures is how many the ledger had recorded of the device and the node when the question went out.
	failures int
	// probe is true if the node was heard then, and recorded once the ledger shows the answer.
	probe, recorded bool
}

// Upshot is what an inquiry wants done, and what it has learnt.
type Upshot struct {
	Ask []Question
	// Off are silent boots that every trusted device of a level says have ended.
	// That only ends the wait for them: they are still fenced.
	Off       []ledger.Boot
	Proposals []ledger.Proposal
}

func (f *Upshot) propose(key string, command ledger.Command) {
	f.Proposals = append(f.Proposals, ledger.Proposal{Key: key, Command: command})
}

// Inquiry gathers one controller's evidence from power devices. A device's "off" is believed
// only if [fence.TrustsStatus] holds, it said "on" during the same boot, and it has never said "off"
// of a node that was heard.
type Inquiry struct {
	replies map[topic]*reply
	// backoffs are by device id.
	backoffs map[string]backoff
	// fenced is when each fenced controller was first seen to be.
	fenced map[string]time.Duration
	// probed is the ledger for which no probe is due before nextProbe.
	probed    *ledger.State
	nextProbe time.Duration
}

// NewInquiry returns an inquiry that has asked nothing yet.
func NewInquiry() *Inquiry {
	return &Inquiry{replies: map[topic]*reply{}, backoffs: map[string]backoff{}, fenced: map[string]time.Duration{}}
}

// Answer takes a device's answer to a question. PowerUnknown is that of a device that cannot tell.
func (q *Inquiry) Answer(now time.Duration, question Question, power Power) {
	q.take(now, question, power, "")
}

// Fail takes the failure of a device to answer a question.
func (q *Inquiry) Fail(now time.Duration, question Question, err error) {
	q.take(now, question, PowerUnknown, err.Error())
}

func (q *Inquiry) take(now time.Duration, question Question, power Power, failure string) {
	if r := q.replies[topic{question.Node, question.Boot, ledger.DeviceKey(question.Device)}]; r != nil {
		r.asking, r.power, r.failure, r.at = false, power, failure, now
	}
}

// Advance asks about silent nodes, has devices vouch for living ones, and records what they say.
func (q *Inquiry) Advance(w World, leader string) (found Upshot) {
	maps.DeleteFunc(q.replies, func(t topic, r *reply) bool {
		member := w.Ledger.Members[t.node]
		return member.Boot != t.boot || member.Standing != ledger.Admitted || w.Policy.keys[r.device] != t.device
	})
	if !w.Policy.Enabled {
		return found
	}
	q.record(w, &found)
	q.exposeSurvivors(w, &found)
	for _, peer := range w.Peers.Peers {
		if member := w.Ledger.Members[peer.Name]; member.Standing == ledger.Admitted && peer.Verdict == liveness.Silent {
			q.investigate(w, leader, peer, &found)
		}
	}
	if leader != "" {
		q.probe(w, &found)
	}
	return found
}

// askers lists the controllers that could ask about a node, the elected one first. Only one
// asks, since many devices take one session at a time.
func askers(w World, target, leader string, mayUse func(runner string) bool) (names []string) {
	for _, peer := range w.Peers.Peers {
		switch {
		case peer.Name == target || !canRun(peer) || !mayUse(peer.Name):
		case peer.Name == leader:
			names = slices.Insert(names, 0, peer.Name)
		default:
			names = append(names, peer.Name)
		}
	}
	return names
}

func (q *Inquiry) reply(w World, device cib.FenceDevice, node string) *reply {
	t := topic{node, w.Ledger.Members[node].Boot, w.Policy.keys[device.ID]}
	if q.replies[t] == nil {
		q.replies[t] = &reply{device: device.ID, recorded: true}
	}
	return q.replies[t]
}

func (q *Inquiry) ask(w World, device cib.FenceDevice, node string, found *Upshot) {
	*q.reply(w, device, node) = reply{
		device: device.ID, asking: true, asked: w.Now, probe: w.Peers.Peer(node).Verdict == liveness.Heard,
		failures: countFailures(failedProbes(w, device.ID, node)),
	}
	found.Ask = append(found.Ask, Question{device, node, w.Ledger.Members[node].Boot})
}

func (q *Inquiry) investigate(w World, leader string, peer liveness.Peer, found *Upshot) {
	member, target := w.Ledger.Members[peer.Name], w.Target(peer.Name)
	untrusted := func(device cib.FenceDevice) bool {
		key := w.Policy.keys[device.ID]
		return !fence.TrustsStatus(device) || !slices.Contains(member.Vouched, key) || slices.Contains(w.Ledger.Distrusted, key)
	}
	trustedLevels := func(runner string) [][]cib.FenceDevice {
		return slices.DeleteFunc(fence.Candidates(w.Policy.Topology, target, runner), func(level []cib.FenceDevice) bool {
			return slices.ContainsFunc(level, untrusted)
		})
	}
	hasTrustedLevel := func(runner string) bool { return len(trustedLevels(runner)) > 0 }
	if slices.Index(askers(w, peer.Name, leader, hasTrustedLevel), w.Self) != 0 {
		return
	}
	for _, level := range trustedLevels(w.Self) {
		off := true
		for _, device := range level {
			r := q.reply(w, device, peer.Name)
			fresh := r.asked >= w.Now-peer.Silence
			if fresh && r.power == PowerOff {
				continue
			}
			off = false
			if !r.asking && (!fresh || w.Now-r.at >= w.Peers.Timing.Suspicion()) {
				q.ask(w, device, peer.Name, found)
			}
		}
		if off {
			found.Off = append(found.Off, ledger.Boot{Node: peer.Name, Boot: member.Boot})
			return
		}
	}
}

// exposeSurvivors discredits the devices that were counted as having cut the power of a boot that is
// heard again. A node that was silent when they reported could not show that they had failed.
func (q *Inquiry) exposeSurvivors(w World, found *Upshot) {
	for _, peer := range w.Peers.Peers {
		member := w.Ledger.Members[peer.Name]
		if member.Standing != ledger.Fenced {
			delete(q.fenced, peer.Name)
			continue
		}
		q.fenced[peer.Name] = cmp.Or(q.fenced[peer.Name], w.Now)
		if peer.Name == w.Self || !heardSince(w, peer.Name, member.Boot, q.fenced[peer.Name]) {
			continue
		}
		a := latestFencing(w.Ledger, peer.Name)
		if a == nil || a.Boot != member.Boot || w.Policy.leavesRunning(a) {
			continue
		}
		var assess ledger.Assess
		for _, device := range a.Devices {
			if f := w.Policy.Finding(device, peer.Name, api.DidNothing, w.Wall); w.Policy.defines(f) && !isRecorded(w, f) {
				assess.Set = append(assess.Set, f)
			}
		}
		if len(assess.Set) > 0 {
			found.propose("survivor "+peer.Name, ledger.Command{Assess: &assess})
		}
	}
}

func isRecorded(w World, finding api.DeviceFinding) bool {
	return slices.ContainsFunc(w.Findings(), func(f api.DeviceFinding) bool {
		return f.Device == finding.Device && f.Node == finding.Node && f.Kind == finding.Kind
	})
}

// heardSince reports whether a boot has run after a time: it has acknowledged a heartbeat that was sent since.
// That one of its own arrived later would prove nothing, since a heartbeat can be under way for long.
func heardSince(w World, node string, boot uint64, since time.Duration) bool {
	peer := w.Peers.Peer(node)
	return peer.Verdict == liveness.Heard && peer.Last.Boot == boot && peer.Answered > since+w.Peers.Timing.Suspicion()
}

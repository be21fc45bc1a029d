package fencer

import (
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/cib/fencing"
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

// topic identifies a question: a boot of a node, and a device by its [ledger.DeviceKey].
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
	// failures is the number of failed probes that the ledger had for the device and the node when the question was sent.
	failures int
	// probe is true if the node was running when the question was sent. recorded is true once the ledger shows the answer.
	probe, recorded bool
}

// Output is the questions and commits that an inquiry asks for, and what it has learnt.
type Output struct {
	Ask []Question
	// Off are the boots of silent nodes that every device of a trusted level reports as
	// off. That only ends the wait for those nodes, and they are still fenced.
	Off       []ledger.Boot
	Proposals []ledger.Proposal
}

func (o *Output) propose(key string, command ledger.Command) {
	o.Proposals = append(o.Proposals, ledger.Proposal{Key: key, Command: command})
}

// Inquiry gathers one controller's evidence from power devices. A device's "off" is believed
// only if [fencing.TrustsStatus] holds, it said "on" during the same boot, and it has never said "off"
// of a node that was heard.
type Inquiry struct {
	replies map[topic]*reply
	// backoffs are by device id.
	backoffs map[string]backoff
	// fenced has when this node first saw each fenced controller's boot as fenced.
	fenced map[string]sighting
	// probed is the state of the ledger at the last search for probes.
	// While it is current, no probe is due before nextProbe.
	probed    *ledger.State
	nextProbe time.Duration
}

type sighting struct {
	boot uint64
	at   time.Duration
}

// NewInquiry returns an inquiry that has asked nothing yet.
func NewInquiry() *Inquiry {
	return &Inquiry{replies: map[topic]*reply{}, backoffs: map[string]backoff{}, fenced: map[string]sighting{}}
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

// Advance asks the devices about silent nodes, probes them about running nodes, and proposes their answers to the ledger.
func (q *Inquiry) Advance(w World, leader string) (found Output) {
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

func (q *Inquiry) ask(w World, device cib.FenceDevice, node string, found *Output) {
	*q.reply(w, device, node) = reply{
		device: device.ID, asking: true, asked: w.Now, probe: w.Peers.Peer(node).Verdict == liveness.Heard,
		failures: countFailures(failedProbes(w, device.ID, node)),
	}
	found.Ask = append(found.Ask, Question{device, node, w.Ledger.Members[node].Boot})
}

func (q *Inquiry) investigate(w World, leader string, peer liveness.Peer, found *Output) {
	member, target := w.Ledger.Members[peer.Name], w.Target(peer.Name)
	untrusted := func(device cib.FenceDevice) bool {
		key := w.Policy.keys[device.ID]
		return !fencing.TrustsStatus(device) || !slices.Contains(member.Vouched, key) || slices.Contains(w.Ledger.Distrusted, key)
	}
	trustedLevels := func(runner string) [][]cib.FenceDevice {
		return slices.DeleteFunc(fencing.Candidates(w.Policy.Topology, target, runner), func(level []cib.FenceDevice) bool {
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

// exposeSurvivors looks for a boot that is heard again after its power was supposedly cut, and records that its
// devices did nothing. That could not be seen when they reported success, if the node was silent at the time.
func (q *Inquiry) exposeSurvivors(w World, found *Output) {
	for _, peer := range w.Peers.Peers {
		member := w.Ledger.Members[peer.Name]
		if member.Standing != ledger.Fenced {
			delete(q.fenced, peer.Name)
			continue
		}
		// A node that was behind may go from one fencing to the next, without seeing the admission between them.
		if first, seen := q.fenced[peer.Name]; !seen || first.boot != member.Boot {
			q.fenced[peer.Name] = sighting{member.Boot, w.Now}
		}
		if peer.Name == w.Self || !heardSince(w, peer.Name, member.Boot, q.fenced[peer.Name].at) {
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

// heardSince reports whether a boot has run after a time, which it has if it acknowledges a heartbeat that was sent
// later. The arrival of one of its own heartbeats would prove nothing, since that may have been delayed.
func heardSince(w World, node string, boot uint64, since time.Duration) bool {
	peer := w.Peers.Peer(node)
	return peer.Verdict == liveness.Heard && peer.Last.Boot == boot && peer.Answered > since+w.Peers.Timing.Suspicion()
}

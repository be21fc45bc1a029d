package fencer

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/api"
	"systole/scheduler"
)

// A probe asks a device about a node that is running, once in each boot. It shows whether the device can be
// reached, and whether it correctly reports the node as on. A device gets one probe at a time in the whole
// cluster, and its failures are kept in the ledger, so that a wrong password does not lock its account.

// The first and the longest wait after a probe has failed.
const (
	probeRetry    = 10 * time.Second
	maxProbeRetry = time.Hour
)

// probeReview is how often probes are looked for while the ledger does not change.
const probeReview = time.Second

// backoff records when this node first saw a device with a certain number of failed probes.
type backoff struct {
	failures int
	since    time.Duration
}

// failedProbes returns the findings of a device's failed probes, oldest first: of one node, or of all for "".
func failedProbes(w World, device, node string) (failed []api.DeviceFinding) {
	for _, f := range w.Ledger.Findings {
		ofProbe := f.Kind == api.NoAnswer || f.Kind == api.SaidOff
		if ofProbe && f.Device == device && cmp.Or(node, f.Node) == f.Node && w.Policy.defines(f) {
			failed = append(failed, f)
		}
	}
	return failed
}

func countFailures(failed []api.DeviceFinding) (total int) {
	for _, f := range failed {
		total += f.Count
	}
	return total
}

// probe sends the probes that are this node's to send. Each controller picks the same
// node for a device, and the same controller to ask, whichever is elected.
func (q *Inquiry) probe(w World, found *Output) {
	if q.probed == w.Ledger && w.Now < q.nextProbe {
		return
	}
	q.probed, q.nextProbe = w.Ledger, w.Now+probeReview
	maps.DeleteFunc(q.backoffs, func(device string, _ backoff) bool { return w.Policy.keys[device] == "" })
	served := servedNodes(w)
	for _, device := range w.Policy.Topology.Devices {
		mayUse := func(runner string) bool { return !slices.Contains(device.Banned, runner) }
		nodes := slices.DeleteFunc(served[device.ID], func(node string) bool {
			return !needsProbe(w, device, node) || len(askers(w, node, "", mayUse)) == 0
		})
		node := q.nextToProbe(w, device, nodes)
		if node == "" || q.isBusy(device) {
			continue
		}
		// After a failure another controller asks, since the first may have had no route.
		able := askers(w, node, "", mayUse)
		r := q.reply(w, device, node)
		couldNotTell := r.probe && r.power == PowerUnknown && r.failure == "" && w.Now < r.at+probeRetry
		if able[countFailures(failedProbes(w, device.ID, node))%len(able)] == w.Self && !couldNotTell {
			q.ask(w, device, node, found)
		}
	}
}

// servedNodes lists, by device, the admitted controllers that are heard and that it may have to fence.
// It leaves out those that no device needs to probe.
func servedNodes(w World) map[string][]string {
	served := map[string][]string{}
	for _, peer := range w.Peers.Peers {
		member := w.Ledger.Members[peer.Name]
		if member.Standing != ledger.Admitted || peer.Verdict != liveness.Heard || peer.Last.Boot != member.Boot {
			continue
		}
		if !slices.ContainsFunc(w.Policy.Topology.Devices, func(d cib.FenceDevice) bool { return needsProbe(w, d, peer.Name) }) {
			continue
		}
		for _, device := range slices.Concat(fencing.Candidates(w.Policy.Topology, w.Policy.Target(peer.Name), "")...) {
			served[device.ID] = append(served[device.ID], peer.Name)
		}
	}
	return served
}

func needsProbe(w World, device cib.FenceDevice, node string) bool {
	member, key := w.Ledger.Members[node], w.Policy.keys[device.ID]
	// Until the node is unfenced, the device is right to report it as off.
	awaitsUnfencing := device.Unfences && !strings.Contains(member.Unfenced.Get(scheduler.DigestsAttribute), key)
	if awaitsUnfencing || fencing.IsBuiltIn(device.Agent) {
		return false
	}
	return !slices.Contains(member.Vouched, key) || len(failedProbes(w, device.ID, node)) > 0
}

// nextToProbe picks a node that the device has not failed for, or else the one that it failed for
// longest ago. It returns "" while the device is to be left alone.
func (q *Inquiry) nextToProbe(w World, device cib.FenceDevice, nodes []string) string {
	failed := failedProbes(w, device.ID, "")
	failures := countFailures(failed)
	if q.backoffs[device.ID].failures != failures {
		q.backoffs[device.ID] = backoff{failures, w.Now}
	}
	if len(nodes) == 0 {
		return ""
	}
	lastFailure := func(node string) int {
		return slices.IndexFunc(failed, func(f api.DeviceFinding) bool { return f.Node == node })
	}
	node := slices.MinFunc(nodes, func(a, b string) int { return cmp.Compare(lastFailure(a), lastFailure(b)) })
	if lastFailure(node) < 0 && mayLogIn(w, device, failed) {
		return node
	}
	if w.Now < q.backoffs[device.ID].since+min(probeRetry<<min(failures-1, 16), maxProbeRetry) {
		return ""
	}
	return node
}

// mayLogIn reports whether a device's password seems to work, so that its failures may concern only single nodes.
func mayLogIn(w World, device cib.FenceDevice, failed []api.DeviceFinding) bool {
	vouched := func(p liveness.Peer) bool {
		return slices.Contains(w.Ledger.Members[p.Name].Vouched, w.Policy.keys[device.ID])
	}
	unanswered := func(f api.DeviceFinding) bool { return f.Kind == api.NoAnswer }
	return !slices.ContainsFunc(failed, unanswered) || slices.ContainsFunc(w.Peers.Peers, vouched)
}

// isBusy reports whether a probe of a device is under way here, or its answer is not yet in the ledger.
func (q *Inquiry) isBusy(device cib.FenceDevice) bool {
	for _, r := range q.replies {
		if r.device == device.ID && r.probe && !r.recorded {
			return true
		}
	}
	return false
}

// record proposes the devices' answers to the ledger.
func (q *Inquiry) record(w World, found *Output) {
	var pending []topic
	for t, r := range q.replies {
		if !r.asking && !r.recorded {
			pending = append(pending, t)
		}
	}
	slices.SortFunc(pending, func(a, b topic) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.device, b.device)) })
	for _, t := range pending {
		r := q.replies[t]
		switch {
		case r.power == PowerOn:
			r.recorded = recordOn(w, t, r, found)
		case r.power == PowerOff:
			r.recorded = heardSince(w, t.node, t.boot, r.at) && recordLie(w, t, r, found)
		case r.probe && r.failure != "":
			r.recorded = recordFailure(w, t, r, api.NoAnswer, found)
		default:
			r.recorded = true
		}
		if r.recorded {
			q.probed = nil
		}
	}
}

// recordOn, recordLie and recordFailure report whether the ledger shows an answer, and otherwise propose it.
func recordOn(w World, t topic, r *reply, found *Output) bool {
	vouched, failed := w.Ledger.Members[t.node].Vouched, failedProbes(w, r.device, t.node)
	switch {
	case !r.probe || countFailures(failed) > r.failures:
		// The answer may be older than what the ledger holds against the device.
	case len(failed) > 0:
		found.propose("assess "+t.device, ledger.Command{Assess: &ledger.Assess{Drop: failed}})
		return false
	case !slices.Contains(vouched, t.device):
		current := slices.DeleteFunc(slices.Clone(vouched), func(key string) bool {
			id, _, _ := strings.Cut(key, ":")
			return w.Policy.keys[id] != key
		})
		found.propose("vouch "+t.node,
			ledger.Command{Vouch: &ledger.Vouch{Node: t.node, Boot: t.boot, Devices: append(current, t.device)}})
		return false
	}
	return true
}

func recordLie(w World, t topic, r *reply, found *Output) bool {
	if !slices.Contains(w.Ledger.Distrusted, t.device) {
		found.propose("distrust", ledger.Command{Distrust: &ledger.Distrust{Devices: []string{t.device}}})
	}
	return recordFailure(w, t, r, api.SaidOff, found) && slices.Contains(w.Ledger.Distrusted, t.device)
}

func recordFailure(w World, t topic, r *reply, kind api.FindingKind, found *Output) bool {
	failed := failedProbes(w, r.device, t.node)
	if countFailures(failed) > r.failures {
		return true
	}
	// A device that has given a false answer stays discredited while it gives no answer.
	if slices.ContainsFunc(failed, api.DeviceFinding.Discredits) {
		kind = api.SaidOff
	}
	finding := w.Policy.Finding(r.device, t.node, kind, w.Wall)
	finding.Error, finding.Count = r.failure, r.failures+1
	found.propose("assess "+t.device, ledger.Command{Assess: &ledger.Assess{Drop: failed, Set: []api.DeviceFinding{finding}}})
	return false
}

package steps

import (
	"strings"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// The node attributes in which the fencer records a node's unfencing.
const (
	// UnfencedAttribute holds the time of it, or 0 once the node is fenced again.
	UnfencedAttribute = "#node-unfenced"
	// DigestsAttribute holds the action's digests_all, and SecureDigestsAttribute its digests_secure.
	DigestsAttribute       = "#digests-all"
	SecureDigestsAttribute = "#digests-secure"
)

// unfencing returns the step that unfences a node, and makes it on first use. The new
// step is needed only if a device has changed since the node was last unfenced.
func (l *List) unfencing(n *state.Node) *Step {
	if l.node(n).unfence != nil {
		return l.node(n).unfence
	}
	s := &Step{Purpose: Unfence, Kind: cib.ActionFence, Task: cib.TaskOn, Node: n, Meta: l.deviceDigests(n)}
	l.node(n).unfence = s
	for _, device := range l.cluster.FenceDevices() {
		if device.ProvidesUnfencing() && l.changedSinceUnfencing(device, n) {
			s.Needed, s.Reason = true, reasonDeviceChanged(device)
		}
	}
	return s
}

func reasonDeviceChanged(device *state.Resource) string {
	return "the definition of " + device.ID() + " has changed"
}

func (l *List) changedSinceUnfencing(device *state.Resource, n *state.Node) bool {
	all, secure := l.cluster.DeviceDigests(device, n)
	recorded := n.Attribute(DigestsAttribute)
	onlySecretsDiffer := l.cluster.Status().Blanked && strings.Contains(n.Attribute(SecureDigestsAttribute), secure)
	return recorded != "" && !strings.Contains(recorded, all) && !onlySecretsDiffer
}

// deviceDigests gives a fence action the digests of the devices that unfence.
func (l *List) deviceDigests(n *state.Node) cib.Pairs {
	var digestsAll, digestsSecure string
	for _, device := range l.cluster.FenceDevices() {
		if device.ProvidesUnfencing() {
			all, secure := l.cluster.DeviceDigests(device, n)
			digestsAll, digestsSecure = digestsAll+all, digestsSecure+secure
		}
	}
	return state.NonEmpty("digests_all", digestsAll, "digests_secure", digestsSecure)
}

// unfenceAgain unfences a node again if a changed resource that is active on it is a fence device.
func (l *List) unfenceAgain(changed *state.Resource, n *state.Node) {
	if l.cluster.UsesUnfencing() && changed.IsFenceDevice() {
		s := l.unfencing(n)
		s.Needed, s.Reason = true, reasonDeviceChanged(changed)
	}
}

// waitsForUnfencing reports whether a probe or a start of r has to wait until its node, which may be nil, is unfenced.
func (l *List) waitsForUnfencing(r *state.Resource, n *state.Node) bool {
	needsIt := l.cluster.NeedsUnfencing(r) || l.cluster.UsesUnfencing() && r.IsFenceDevice()
	return needsIt && n != nil && n.Kind() != state.Guest
}

// requireUnfencing makes a node's unfencing needed, if a probe or a start of r waits for it and the node is not yet unfenced.
func (l *List) requireUnfencing(r *state.Resource, n *state.Node) {
	if !l.waitsForUnfencing(r, n) {
		return
	}
	unfence, since := l.unfencing(n), n.Attribute(UnfencedAttribute)
	if !unfence.Needed && (since == "" || since == "0") {
		unfence.Needed, unfence.Reason = true, "required by "+r.ID()
	}
}

// listUnfencing lists the unfencing of each node where a resource that needs it starts or stops.
func (l *List) listUnfencing() {
	if !l.cluster.UsesUnfencing() {
		return
	}
	for i := range l.own {
		switch s := &l.own[i]; {
		case s.Purpose == Start:
			s.AfterUnfencing = l.waitsForUnfencing(s.Resource, s.Node)
			l.requireUnfencing(s.Resource, s.Node)
		case s.Purpose == Stop && s.Node.Kind() != state.Guest && l.cluster.NeedsUnfencing(s.Resource):
			l.unfencing(s.Node)
		}
	}
	for _, n := range l.nodes {
		if n.unfence != nil {
			n.unfence.Impossible = !n.liveness.Healthy() || n.liveness.ShuttingDown
			l.ofNodes = append(l.ofNodes, *n.unfence)
		}
	}
}

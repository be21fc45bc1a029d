package scheduler

import (
	"strings"

	"systole/cib"
)

// The node attributes in which the fencer records a node's unfencing.
const (
	// UnfencedAttribute holds the time of it, or 0 once the node is fenced again.
	UnfencedAttribute = "#node-unfenced"
	// DigestsAttribute holds the action's digests_all, and SecureDigestsAttribute its digests_secure.
	DigestsAttribute       = "#digests-all"
	SecureDigestsAttribute = "#digests-secure"
)

// unfence returns the step that gives a node its access back. It is needed only
// if the node has not had it, or the devices have changed.
func (c *cluster) unfence(n *node) *step {
	if n.unfence != nil {
		return n.unfence
	}
	s := c.add(cib.ActionFence, cib.TaskOn, nil, n)
	s.extra, s.impossible = c.deviceDigests(n), !n.online || n.unclean || n.shutdown
	n.unfence = s
	for _, device := range c.devices {
		if device.unfences() && c.deviceChanged(device, n) {
			s.needed, s.reason = true, "the definition of "+device.id+" has changed"
		}
	}
	return s
}

func (c *cluster) deviceChanged(device *resource, n *node) bool {
	recorded, all, secure := n.attrs[DigestsAttribute], c.deviceDigest(device, n, false), c.deviceDigest(device, n, true)
	return recorded != "" && !strings.Contains(recorded, all) &&
		(!c.status.Blanked || !strings.Contains(n.attrs[SecureDigestsAttribute], secure))
}

func (c *cluster) deviceDigest(device *resource, n *node, secure bool) string {
	params := c.params(device.definition, n)
	if secure {
		params = withoutFencerOptions(among(params, " passwd password ", false))
	}
	return device.id + ":" + device.Agent.Type + ":" + cib.Digest(params) + ","
}

// deviceDigests gives a fence action the digests of the devices that unfence.
func (c *cluster) deviceDigests(n *node) cib.Pairs {
	var all, secure strings.Builder
	for _, device := range c.devices {
		if device.unfences() {
			all.WriteString(c.deviceDigest(device, n, false))
			secure.WriteString(c.deviceDigest(device, n, true))
		}
	}
	return nonEmpty("digests_all", all.String(), "digests_secure", secure.String())
}

// reunfence unfences a node again, because a device that runs on it has changed.
func (c *cluster) reunfence(r *resource, n *node) {
	if c.unfencing && r.isFenceDevice() {
		s := c.unfence(n)
		s.needed, s.reason = true, "the definition of "+r.id+" has changed"
	}
}

// awaitUnfencing has a probe or a start wait until its node is unfenced.
func (c *cluster) awaitUnfencing(r *resource, s *step, link effect) {
	if s.node == nil || s.node.kind == Guest || !c.needsUnfencing(r) && (!c.unfencing || !r.isFenceDevice()) {
		return
	}
	unfence := c.unfence(s.node)
	if since := s.node.attrs[UnfencedAttribute]; (since == "" || since == "0") && !unfence.needed {
		unfence.needed, unfence.reason = true, "required by "+r.id
	}
	c.order(unfence, s, link)
}

// listUnfencing restarts what needs unfencing around each unfencing of its node.
func (c *cluster) listUnfencing() {
	if !c.unfencing {
		return
	}
	for r := range c.primitives() {
		c.awaitUnfencing(r, r.phases[starting].steps[0], wakes)
		if !c.needsUnfencing(r) {
			continue
		}
		for _, stop := range r.phases[stopping].steps {
			if stop.node.kind != Guest {
				c.order(stop, c.unfence(stop.node), yielding)
			}
		}
	}
}

package agent

import (
	"fmt"
	"slices"
	"strings"

	"systole/agent/boot"
	"systole/agent/core/liveness"
	"systole/internal/wire"
)

// meshConfig has the mesh give no link to an agent whose heartbeats are refused.
func (d *daemon) meshConfig() wire.Config {
	return wire.Config{
		Self: d.Self, Settings: d.Settings, Keys: d.Keys, Logger: d.Logger, Identity: wire.Identity(d.claim.Identity),
		Vet: func(name string, id wire.Identity) error { return d.Heartbeats.Vet(name, boot.Identity(id)) },
	}
}

// networkProblems names the faults of the network that this node is working around, and the
// machines that it refuses. Nothing fails because of them, so nothing else would tell an admin.
func (d *daemon) networkProblems() []string {
	return describeNetwork(d.Self, d.Heartbeats.Peers(), d.Mesh.Links())
}

func describeNetwork(self string, peers []liveness.Peer, links []wire.Link) (problems []string) {
	var noUDP, noTCP, smallPackets []string
	for _, peer := range peers {
		has := func(holds func(wire.Link) bool) bool {
			return slices.ContainsFunc(links, func(l wire.Link) bool { return l.Peer == peer.Name && l.Up && holds(l) })
		}
		overTCP := has(func(l wire.Link) bool { return l.Address != "" })
		switch {
		case peer.Name == self || peer.Verdict != liveness.Heard:
		case peer.DatagramsLost && overTCP:
			noUDP = append(noUDP, peer.Name)
		case !peer.DatagramsLost && !overTCP && has(func(l wire.Link) bool { return l.Lasting }):
			noTCP = append(noTCP, peer.Name)
		}
		if has(func(l wire.Link) bool { return l.LargePacketsLost }) {
			smallPackets = append(smallPackets, peer.Name)
		}
		if peer.HasRival {
			problems = append(problems, fmt.Sprintf(rivalText, peer.Name))
		}
	}
	for _, fault := range []struct {
		text  string
		peers []string
	}{{noUDPText, noUDP}, {noTCPText, noTCP}, {smallPacketsText, smallPackets}} {
		if len(fault.peers) > 0 {
			problems = append(problems, fmt.Sprintf(fault.text, self, strings.Join(fault.peers, ", ")))
		}
	}
	return problems
}

const (
	rivalText = "a second machine is named %s, and is refused; stop Systole on the copy, " +
		"or if it is to replace the first, stop the first and then restart the agent on the second"
	noUDPText        = "%s gets no UDP from %s, so heartbeats come over TCP; check the firewall for the cluster's port"
	noTCPText        = "%s has no TCP connection with %s, though UDP arrives, and uses another way; check the firewall for the cluster's port"
	smallPacketsText = "large packets are lost between %s and %s, so they use small ones; lower the MTU of their interfaces to that of the path"
)

package agent

import (
	"fmt"
	"strings"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/internal/wire"
)

// meshConfig returns the mesh's settings. The mesh gives no link to an agent whose heartbeats are refused.
func (d *daemon) meshConfig() wire.Config {
	return wire.Config{
		Self: d.Self, Settings: d.Settings, Keys: d.Keys, Logger: d.Logger, Identity: wire.Identity(d.claim.Identity),
		Vet: func(name string, id wire.Identity) error { return d.Heartbeats.Vet(name, liveness.Identity(id)) },
	}
}

// networkProblems names the faults of the network that this node is working around, and the
// machines that it refuses. Nothing fails because of them, so nothing else would tell an admin.
func (d *daemon) networkProblems() []string {
	peers := d.Heartbeats.Peers()
	return append(describeNetwork(d.Self, peers, d.Mesh.Links()), describeReplacements(d.Store.View().State, peers)...)
}

// describeReplacements names the machines that wait for an admin's word that the machine before them is off.
func describeReplacements(state *ledger.State, peers []liveness.Peer) (problems []string) {
	for _, peer := range peers {
		arrival := ledger.Arrival{Node: peer.Name, Boot: peer.Last.Boot, Machine: peer.Last.Machine}
		// A boot that is still admitted is fenced without an admin.
		if peer.Verdict == liveness.Heard && state.Displaces(arrival) && !state.Members[peer.Name].MayHold() {
			problems = append(problems, fmt.Sprintf("%s is now another machine, and the one before may still run services; "+
				"once that is off, run: systole fence confirm %[1]s", peer.Name))
		}
	}
	return problems
}

// networkFault is a kind of fault, and the peers or links that have it.
type networkFault struct {
	// text is a format for this node's name and the list.
	text     string
	affected []string
}

func describeNetwork(self string, peers []liveness.Peer, links []wire.Link) (problems []string) {
	lostLinks := networkFault{text: "%s has lost its link to %s, and uses another way; see systole cluster show"}
	noUDP := networkFault{text: "%s gets no UDP from %s, so heartbeats come over TCP; check the firewall for the cluster's port"}
	noTCP := networkFault{text: "%s has no TCP connection with %s, though UDP arrives, and uses another way; " +
		"check the firewall for the cluster's port"}
	blackHole := networkFault{text: "large packets are lost between %s and %s, so they use small ones; " +
		"lower the MTU of their interfaces to that of the path"}
	for _, peer := range peers {
		state := summarizeLinks(peer.Name, links)
		hearsDatagrams := peer.Verdict == liveness.Heard && !peer.DatagramsLost
		switch {
		case len(state.bypassed) > 0 && !state.direct && hearsDatagrams:
			noTCP.affected = append(noTCP.affected, peer.Name)
		case len(state.bypassed) > 0:
			lostLinks.affected = append(lostLinks.affected, state.bypassed...)
		}
		if peer.DatagramsLost && state.direct {
			noUDP.affected = append(noUDP.affected, peer.Name)
		}
		if state.largePacketsLost {
			blackHole.affected = append(blackHole.affected, peer.Name)
		}
		if peer.HasRival {
			problems = append(problems, fmt.Sprintf(rivalText, peer.Name))
		}
	}
	for _, fault := range []networkFault{noUDP, noTCP, blackHole, lostLinks} {
		if len(fault.affected) > 0 {
			problems = append(problems, fmt.Sprintf(fault.text, self, strings.Join(fault.affected, ", ")))
		}
	}
	return problems
}

const rivalText = "a second machine is named %s, and is refused; stop Systole on the copy, " +
	"or if it is to replace the first, stop the first and then restart the agent on the second"

// linkSummary is the state of all links to one peer.
type linkSummary struct {
	// direct is true if a TCP link is up.
	direct, largePacketsLost bool
	// bypassed describes the links that are down, although the peer is reached in another way.
	bypassed []string
}

func summarizeLinks(peer string, links []wire.Link) (summary linkSummary) {
	for _, link := range links {
		if link.Peer != peer {
			continue
		}
		summary.direct = summary.direct || link.Up && link.Address != ""
		summary.largePacketsLost = summary.largePacketsLost || link.LargePacketsLost
		if link.Bypassed {
			summary.bypassed = append(summary.bypassed, peer+" at "+link.Address)
		}
	}
	return summary
}

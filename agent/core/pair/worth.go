package pair

import (
	"cmp"
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/scheduler"
)

// worth is the work that would be lost with a node, the most important first: the sum of
// its resources' priorities, how many are promoted, and how many there are.
type worth [3]int

// Deserving returns which of two nodes should hold the first shot: the one whose
// work is worth more. In a tie it stays where it is.
func Deserving(state *scheduler.State, l *ledger.State, self, peer string) string {
	if l.Members[peer].Standing != ledger.Admitted {
		return self
	}
	ours, theirs := worthOf(state, self), worthOf(state, peer)
	switch order := slices.Compare(ours[:], theirs[:]); {
	case order < 0 || order == 0 && l.FirstShot.Node == peer:
		return peer
	default:
		return self
	}
}

func worthOf(state *scheduler.State, controller string) (sum worth) {
	for _, node := range state.Nodes {
		// A guest is lost with its host, and so counts for it. A remote node survives the loss of its connection's host.
		if cmp.Or(guestHost(node), node.Name) != controller {
			continue
		}
		for _, resource := range node.Running {
			if resource.Agent.Class == "stonith" {
				continue
			}
			priority, _ := cib.ParseScore(resource.Meta.Get("priority"))
			sum[0] += int(priority)
			if resource.Role == cib.RolePromoted {
				sum[1]++
			}
			sum[2]++
		}
	}
	return sum
}

func guestHost(node scheduler.Node) string {
	if node.Container == "" {
		return ""
	}
	return node.Host
}

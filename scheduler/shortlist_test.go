package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
)

// TestLargeClone checks that instances find the right nodes in a cluster that is
// larger than their shortlist.
func TestLargeClone(t *testing.T) {
	var nodes []string
	for i := range 100 {
		nodes = append(nodes, fmt.Sprintf("n%02d", i))
	}
	b := newBench(t, nodes, []string{
		"clone everywhere", "  primitive all",
		"clone few", "  meta clone-max=2 promotable=true", "  primitive db",
		"clone beside", "  primitive proxy",
		"clone doubled", "  meta clone-max=200 clone-node-max=9 globally-unique=true", "  primitive address",
		"rsc_location rsc=few node=n77 score=10",
		"rsc_colocation rsc=beside with-rsc=few score=INFINITY",
	})
	b.SetAttribute("n91", "master-db", "50")
	b.settle()
	for _, n := range b.Inspect().Nodes {
		var got []string
		for _, r := range n.Running {
			got = append(got, r.Config.ID+" "+r.Role.String())
		}
		want := []string{"address Started", "address Started", "all Started"}
		if role := map[string]string{"n77": "Unpromoted", "n91": "Promoted"}[n.Name]; role != "" {
			want = append(want, "db "+role, "proxy Started")
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s runs %q, want %q", n.Name, got, want)
		}
	}
}

// TestLargeCloneStays checks that an instance can stay on a node that is not on its shortlist.
func TestLargeCloneStays(t *testing.T) {
	b := newBench(t, times(10, 60, "n<N>"), []string{
		"clone few", "  meta clone-max=2 resource-stickiness=100", "  primitive db",
		"rsc_location first rsc=few node=n59 score=10",
	})
	b.script("settle", "change first node=n58", "set few meta clone-max=3", "settle")
	expect(t, "instances", b.where(), []string{"n10: db", "n58: db", "n59: db"})
	expect(t, "nodes considered", len(b.Plan().Explain("db")[0].Nodes) <= 33, true)
}

// TestLargeCloneFindsRoom checks that the shortlist is of nodes that have the capacity.
func TestLargeCloneFindsRoom(t *testing.T) {
	b := newBench(t, times(10, 60, "n<N>"), []string{
		"property placement-strategy=utilization", "clone few", "  meta clone-max=1", "  primitive db", "    utilization cpu=1",
	})
	b.script("set n55 utilization cpu=1", "settle")
	expect(t, "instances", b.where(), []string{"n55: db"})
}

package store

import (
	"fmt"
	"testing"

	"systole/agent/ledger"
	"systole/internal/api"
)

func TestAChangeFromAnyNodeIsAppliedThereBeforeItReturns(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			c := formed(t, size)
			for _, n := range c.nodes {
				if c.commit(n, ticket(n.name)); !n.has(n.name) {
					t.Errorf("%s does not see its own change", n.name)
				}
				for _, other := range c.nodes {
					if other.Verify(t.Context()) == nil && !other.has(n.name) {
						t.Errorf("%s misses the change of %s after Verify", other.name, n.name)
					}
				}
			}
			c.awaitTicket(c.nodes[size-1].name, c.nodes...)
		})
	}
}

func TestTheLedgersRefusalReachesTheProposer(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	for _, n := range c.nodes {
		var code api.Code
		for code = api.CodeUnknown; code == api.CodeUnknown || code == api.CodeNoQuorum; {
			code = api.CodeOf(n.Propose(t.Context(), ledger.Command{Commit: &ledger.Commit{Base: 7}}))
		}
		if code != api.CodeConflict {
			t.Errorf("%s: code %d", n.name, code)
		}
	}
}

func TestChangesSurviveTheLeaderAndThenEveryNode(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	first := c.leader(c.nodes...)
	c.commit(first, ticket("before"))
	first.stop()
	c.commit(c.without(first)[0], ticket("after"))
	for _, n := range c.nodes {
		n.stop()
	}
	c.start(c.nodes...)
	c.awaitTicket("before", c.nodes...)
	c.awaitTicket("after", c.nodes...)
}

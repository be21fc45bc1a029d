package store

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/settings"
	"systole/internal/testenv"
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
					testenv.Eventually(t, "a read", func() bool { return other.Verify(t.Context()) == nil })
					if !other.has(n.name) {
						t.Errorf("%s misses the change of %s after Verify", other.name, n.name)
					}
				}
			}
		})
	}
}

// verdict proposes until the fate of a command is known.
func (c *cluster) verdict(n *node, command ledger.Command) (code api.Code) {
	testenv.Eventually(c, "a verdict", func() bool {
		code = api.CodeOf(n.Propose(c.Context(), command))
		return code != api.CodeUnknown && code != api.CodeNoQuorum
	})
	return code
}

func TestTheLedgersRefusalReachesTheProposer(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	for _, n := range c.nodes {
		if code := c.verdict(n, ledger.Command{Commit: &ledger.Commit{Base: 7}}); code != api.CodeConflict {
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
	second := c.without(first)[0]
	c.commit(second, ticket("after"))
	for _, n := range c.nodes {
		n.stop()
	}
	if c.start(second); !second.has("after") {
		t.Error("a node does not know its state before it has a leader")
	}
	c.start(c.without(second)...)
	c.awaitTicket("before", c.nodes...)
	c.awaitTicket("after", c.nodes...)
}

// A node that is alone must not raise its term, or its return would depose the leader.
func TestAMinorityCommitsNothingReadsNothingAndKeepsItsTerm(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	last := c.leader(c.nodes...)
	for _, n := range c.without(last) {
		n.stop()
	}
	if err := last.Verify(t.Context()); api.CodeOf(err) != api.CodeNoQuorum {
		t.Errorf("Verify: %v", err)
	}
	c.awaitProblem(last, "has no majority: it does not reach")
	term := last.View().Term
	if err := last.Propose(t.Context(), ticket("lost")); api.CodeOf(err) != api.CodeNoQuorum {
		t.Errorf("Propose: %v", err)
	}
	if now := last.View().Term; now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

func TestAClusterIsFoundedOnlyWhenEveryStoreIsEmpty(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	n1, n2, n3 := c.nodes[0], c.nodes[1], c.nodes[2]
	c.start(n1, n2)
	c.awaitProblem(n1, "n1 waits for n3")
	c.start(n3)
	c.commit(n3, ticket("kept"))

	// Two reinstalled nodes are no majority: they have forgotten what they acknowledged.
	for _, n := range []*node{n1, n2} {
		n.stop()
	}
	for _, n := range []*node{n1, n2} {
		c.must(os.RemoveAll(n.root.State()))
		c.start(n)
	}
	c.awaitProblem(n1, "has an empty store")
	c.awaitProblem(n3, "has no majority")
	c.must(n3.Force(t.Context()))
	c.awaitVoters(c.nodes...)
	c.awaitTicket("kept", c.nodes...)
}

func TestAMajorityThatReturnsBesideAForcedNodeDoesNotAct(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	forced, old := c.nodes[0], c.nodes[1:]
	for _, n := range old {
		n.stop()
	}
	c.awaitProblem(forced, "has no majority")
	c.must(forced.Force(t.Context()))
	c.commit(forced, ticket("forced"))
	for _, n := range old {
		c.start(n)
		c.awaitProblem(n, "never merge by themselves")
	}
	if err := old[0].Propose(t.Context(), ticket("rival")); api.CodeOf(err) != api.CodeNoQuorum {
		t.Errorf("the old majority: %v", err)
	}
	for _, n := range old {
		testenv.Eventually(t, n.name+" rejoins", func() bool { return n.Rejoin(t.Context()) == nil })
	}
	c.awaitVoters(c.nodes...)
	c.awaitTicket("forced", c.nodes...)
}

func TestAReinstalledNodeCatchesUpAndThenVotes(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	for _, n := range c.nodes {
		c.commit(n, ticket(n.name))
		n.stop()
		c.must(os.RemoveAll(n.root.State()))
		c.start(n)
		c.awaitVoters(n)
	}
	for _, n := range c.nodes {
		c.awaitTicket(n.name, c.nodes...)
	}
	// If the old stores still counted, these two would be no majority.
	c.nodes[0].stop()
	c.commit(c.nodes[1], ticket("two of three"))
}

func TestHandoverElectsAnotherNodeAndNeverTheWitness(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.settings.Controllers[0].Witness = true
	c.start(c.nodes...)
	for range 4 {
		old := c.leader(c.nodes...)
		if old == c.nodes[0] {
			t.Fatal("the witness leads")
		}
		term := old.View().Term
		testenv.Eventually(t, "the handover", func() bool { return old.Handover(t.Context()) == nil })
		testenv.Eventually(t, "a new term", func() bool { return old.View().Term > term })
	}
}

func TestANewControllerJoinsAndARemovedOneLosesItsVote(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	reseat := func(controllers ...settings.Controller) {
		c.settings = &settings.Settings{Cluster: "test", Revision: c.settings.Revision + 1, Controllers: controllers}
		roster := ledger.Roster{Revision: c.settings.Revision, Controllers: controllers}
		c.verdict(c.nodes[1], ledger.Command{Reseat: &ledger.Reseat{Base: roster.Revision - 1, Roster: roster}})
	}
	reseat(append(slices.Clone(c.settings.Controllers), c.newController())...)
	c.start(c.nodes[3])
	c.awaitVoters(c.nodes...)
	reseat(c.settings.Controllers[1:]...)
	for _, n := range c.nodes[1:] {
		testenv.Eventually(t, n.name+" has saved the list", func() bool {
			saved, err := settings.Load(n.root)
			return err == nil && saved.Revision == 2 && len(n.View().Voters) == 3
		})
	}
	c.commit(c.nodes[3], ticket("after the removal"))
	c.nodes[0].stop()
	c.commit(c.nodes[3], ticket("without it"))
	c.nodes[1].stop()
	c.commit(c.nodes[3], ticket("two of three"))
}

func TestANewProtocolIsUsedOnlyOnceEveryControllerSpeaksIt(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	novelty := ticket("novel")
	novelty.Protocol = 3
	for _, n := range c.nodes {
		n.stop()
		if code := c.verdict(c.without(n)[0], novelty); code != api.CodeUnsupported {
			t.Fatalf("code %d before %s is upgraded", code, n.name)
		}
		n.protocol = 3
		c.start(n)
	}
	testenv.Eventually(t, "the new command passes", func() bool { return c.nodes[0].Propose(t.Context(), novelty) == nil })

	old := c.nodes[0]
	old.stop()
	old.protocol = 2
	if _, err := c.open(old); err == nil || !strings.Contains(err.Error(), "too old") {
		t.Errorf("an old build on a new store: %v", err)
	}
}

func TestANewToleranceKeepsTheClusterWorking(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	for _, n := range c.nodes {
		n.SetTolerance(5 * time.Second)
		c.commit(n, ticket(n.name))
	}
}

func BenchmarkCommitFromAFollower(b *testing.B) {
	c := formed(b, 3)
	follower := c.without(c.leader(c.nodes...))[0]
	for b.Loop() {
		c.must(follower.Propose(context.Background(), ticket("t")))
	}
}

func BenchmarkColdStart(b *testing.B) {
	for b.Loop() {
		c := formed(b, 3)
		c.leader(c.nodes...)
		b.StopTimer()
		for _, n := range c.nodes {
			n.stop()
		}
		b.StartTimer()
	}
}

func BenchmarkLossOfTheLeader(b *testing.B) {
	for _, size := range []int{3, 16} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c := formed(b, size)
			for b.Loop() {
				lost := c.leader(c.nodes...)
				lost.stop()
				for rest := c.without(lost); !slices.ContainsFunc(rest, func(n *node) bool { return n.View().Leading }); {
					time.Sleep(2 * time.Millisecond)
				}
				b.StopTimer()
				c.start(lost)
				c.awaitVoters(c.nodes...)
				time.Sleep(300 * time.Millisecond)
				b.StartTimer()
			}
		})
	}
}

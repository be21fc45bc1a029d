package store

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/store/logfile"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/testenv"
)

func (n *node) files() []string {
	return []string{n.root.State(storeFolder, logfile.Names[0]), n.root.State(storeFolder, logfile.Names[1])}
}

// bulky is a ticket that takes room in the log, and replaces the last in the state.
func bulky(size int) ledger.Command {
	state := cib.TicketState{ID: "bulky", Attributes: cib.Pairs{{Name: "ballast", Value: strings.Repeat("x", size)}}}
	return ledger.Command{Ticket: &api.TicketRequest{State: state}}
}

func (c *cluster) stopAll() {
	for _, n := range c.nodes {
		n.stop()
	}
}

func TestTheLogStaysInItsRoomAndALateNodeGetsASnapshot(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	size := func() (sum int64) {
		for _, path := range c.nodes[0].files() {
			info, err := os.Stat(path)
			c.must(err)
			sum += info.Size()
		}
		return sum
	}
	late := c.nodes[2]
	late.stop()
	c.commit(c.nodes[0], ticket("early"))
	room := size()
	for range 1 + room/(200<<10) {
		c.commit(c.nodes[0], bulky(200<<10))
	}
	c.start(late)
	c.awaitTicket("early", late)
	c.commit(late, ticket("late"))
	late.stop()
	if c.start(late); !late.has("early") || !late.has("late") {
		t.Error("the snapshot and the log after it are not read back")
	}
	if size() != room {
		t.Errorf("the files grew from %d to %d bytes", room, size())
	}
}

func TestAnIdleClusterWritesNothing(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	// An election on a busy machine writes, so one quiet spell is what is asked for.
	testenv.Eventually(t, "two seconds without a write", func() bool {
		written := func() (times []time.Time) {
			for _, n := range c.nodes {
				for _, path := range n.files() {
					info, err := os.Stat(path)
					c.must(err)
					times = append(times, info.ModTime())
				}
			}
			return times
		}
		before := written()
		time.Sleep(2 * time.Second)
		return fmt.Sprint(before) == fmt.Sprint(written())
	})
}

func (c *cluster) rewrite(n *node, change func([]byte) []byte) {
	for _, path := range n.files() {
		content, err := os.ReadFile(path)
		c.must(err)
		c.must(os.WriteFile(path, change(content), 0o600))
	}
}

func TestADamagedStoreIsSetAsideAndCaughtUp(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"a flipped bit": func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("precious"), []byte("prEcious")) },
		"garbage":       func(b []byte) []byte { return bytes.Repeat([]byte("garbage "), len(b)/8) },
		"a zeroed page": func(b []byte) []byte { clear(b[4096:8192]); return b },
		"cut short":     func(b []byte) []byte { return b[:3*4096] },
		"emptied":       func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := formed(t, 3)
			n := c.nodes[0]
			for _, id := range []string{"precious", "later", "last"} {
				c.commit(n, ticket(id))
			}
			c.stopAll()
			c.rewrite(n, damage)
			c.start(n)
			c.awaitProblem(n, "n1: the store is damaged")
			c.start(c.without(n)...)
			c.awaitVoters(n)
			c.awaitTicket("precious", n)
			if _, err := os.Stat(n.root.State(asideFolder, logfile.Names[0])); err != nil {
				t.Error(err)
			}
			testenv.Eventually(t, "the problem goes", func() bool { return len(n.View().Problems) == 0 })
		})
	}
}

func TestTheOnlyStoreIsNotReplacedByANewClusterWhenItIsDamaged(t *testing.T) {
	t.Parallel()
	c := formed(t, 1)
	n := c.nodes[0]
	n.stop()
	c.rewrite(n, func([]byte) []byte { return []byte(strings.Repeat("garbage ", 4096)) })
	for range 2 {
		c.start(n)
		c.awaitProblem(n, "systole cluster force")
		n.stop()
	}
	c.start(n)
	c.must(n.Force(t.Context()))
}

func TestAnOldImageOfAStoreDoesNotVoteAndCatchesUpAfresh(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	restored, knowing, behind := c.nodes[0], c.nodes[1], c.nodes[2]
	restored.stop()
	image := t.TempDir() + "/image"
	c.must(exec.Command("cp", "-a", restored.root.State(), image).Run())
	c.start(restored)
	c.commit(restored, ticket("seen by all"))
	time.Sleep(2 * time.Second) // for its new mark to reach the other follower
	c.commit(behind, ticket("and noted by all"))
	behind.stop()
	c.commit(restored, ticket("acknowledged"))
	c.stopAll()
	c.must(os.RemoveAll(restored.root.State()))
	c.must(os.Rename(image, restored.root.State()))

	// These two would be a majority that lacks a change.
	c.start(restored, behind)
	c.awaitProblem(behind, "has no majority")
	if err := behind.Propose(t.Context(), ticket("rival")); api.CodeOf(err) != api.CodeNoQuorum {
		t.Errorf("an old image has voted: %v", err)
	}
	c.start(knowing)
	c.awaitVoters(c.nodes...)
	c.awaitTicket("acknowledged", c.nodes...)
}

func TestANodeWhoseDiskFailsMakesWayAndKeepsFollowing(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	sick := c.leader(c.nodes...)
	c.must(os.Rename(sick.root.State(storeFolder), sick.root.State("unplugged")))
	c.commit(c.without(sick)[0], ticket("without it"))
	c.awaitProblem(sick, "has no vote until that is mended")
	testenv.Eventually(t, "another node leads",
		func() bool { leader := sick.View().Leader; return leader != "" && leader != sick.name })
	c.commit(sick, ticket("from memory"))
	if !sick.has("without it") {
		t.Error("it does not follow the log")
	}

	c.must(os.Rename(sick.root.State("unplugged"), sick.root.State(storeFolder)))
	testenv.Eventually(t, "the problem goes", func() bool { return len(sick.View().Problems) == 0 })
	c.without(sick)[0].stop()
	c.commit(sick, ticket("with its vote"))
}

func TestAStoreThatIsNotThisAgentsIsLeftAlone(t *testing.T) {
	t.Parallel()
	c := formed(t, 2)
	n1, n2 := c.nodes[0], c.nodes[1]
	n2.stop()
	n2.root = n1.root
	if _, err := c.open(n2); err == nil || !strings.Contains(err.Error(), "another agent is running") {
		t.Errorf("a store in use: %v", err)
	}
	c.stopAll()
	if _, err := c.open(n2); err == nil || !strings.Contains(err.Error(), "it is that of n1") {
		t.Errorf("a copied store: %v", err)
	}
}

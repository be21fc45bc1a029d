package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/testenv"
	"systole/internal/wire"
)

func (n *node) database() string { return n.root.State(storeFolder, "log.db") }

// bulky is a ticket that takes room in the log, and replaces the last in the state.
func bulky(size int) ledger.Command {
	state := cib.TicketState{ID: "bulky", Attributes: cib.Pairs{{Name: "ballast", Value: strings.Repeat("x", size)}}}
	return ledger.Command{Ticket: &api.TicketRequest{State: state}}
}

// compact writes until each node has dropped all the entries that it has now.
func (c *cluster) compact(nodes ...*node) {
	c.Helper()
	for _, n := range nodes {
		end := n.current().raft.LastIndex() + 8
		for first := uint64(0); first <= end; first, _ = n.current().volume.FirstIndex() {
			c.commit(n, bulky(100<<10))
		}
	}
}

func TestTheLogIsBoundedAndALateNodeGetsASnapshot(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	late := c.nodes[2]
	late.stop()
	c.commit(c.nodes[0], ticket("early"))
	for range 3 {
		c.compact(c.nodes[:2]...)
	}
	c.start(late)
	c.awaitTicket("early", late)
	c.commit(late, ticket("late"))
	late.stop()
	if c.start(late); !late.has("early") || !late.has("late") {
		t.Error("the snapshot and the log after it are not read back")
	}
	if saved, _ := filepath.Glob(c.nodes[0].root.State(storeFolder, snapshotFolder, "*-*[0-9]")); len(saved) > 2 {
		t.Errorf("snapshots pile up: %v", saved)
	}
}

func TestADivergentTailDoesNotSurviveASnapshot(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	stray, rest := c.nodes[2], c.nodes[:2]
	c.commit(stray, ticket("common"))
	// As a leader would that was cut off: far more entries than the others will write.
	m := stray.current()
	var tail []*raft.Log
	stray.stop()
	data, _ := encode(ticket("stray"))
	for i := range uint64(3000) {
		tail = append(tail, &raft.Log{Index: m.raft.LastIndex() + 1 + i, Term: m.raft.CurrentTerm(), Type: raft.LogCommand, Data: data})
	}
	v, err := stray.opener().load()
	c.must(err)
	c.must(v.StoreLogs(tail))
	v.close()
	for _, n := range rest {
		n.stop()
	}
	c.start(rest...)
	c.commit(rest[0], ticket("true"))
	c.compact(rest...)

	c.start(stray)
	c.commit(stray, ticket("after"))
	rest[0].stop()
	c.commit(stray, ticket("with its vote"))
	if !stray.has("true") || stray.has("stray") {
		t.Errorf("it holds %d tickets", len(stray.View().State.Tickets))
	}
}

func TestAnIdleClusterWritesNothing(t *testing.T) {
	t.Parallel()
	c := formed(t, 3)
	// An election on a busy machine writes, so one quiet spell is what is asked for.
	testenv.Eventually(t, "a second without a write", func() bool {
		written := func() (times []time.Time) {
			for _, n := range c.nodes {
				info, err := os.Stat(n.database())
				c.must(err)
				times = append(times, info.ModTime())
			}
			return times
		}
		before := written()
		time.Sleep(time.Second)
		return fmt.Sprint(before) == fmt.Sprint(written())
	})
}

func TestADamagedStoreIsSetAsideAndCaughtUp(t *testing.T) {
	rewrite := func(c *cluster, path string, change func([]byte) []byte) {
		content, err := os.ReadFile(path)
		c.must(err)
		c.must(os.WriteFile(path, change(content), 0o600))
	}
	snapshot := func(n *node) string {
		saved, _ := filepath.Glob(n.root.State(storeFolder, snapshotFolder, "*", "state.bin"))
		return saved[len(saved)-1]
	}
	for name, damage := range map[string]func(*cluster, *node){
		"a flipped bit": func(c *cluster, n *node) {
			rewrite(c, n.database(), func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("precious"), []byte("prEcious")) })
		},
		"garbage": func(c *cluster, n *node) {
			rewrite(c, n.database(), func(b []byte) []byte { return bytes.Repeat([]byte("garbage "), len(b)/8) })
		},
		"zeroed pages": func(c *cluster, n *node) {
			rewrite(c, n.database(), func(b []byte) []byte { clear(b[2*os.Getpagesize():]); return b })
		},
		"cut short": func(c *cluster, n *node) { c.must(os.Truncate(n.database(), int64(3*os.Getpagesize()))) },
		"emptied":   func(c *cluster, n *node) { c.must(os.Truncate(n.database(), 0)) },
		"a bad snapshot": func(c *cluster, n *node) {
			rewrite(c, snapshot(n), func(b []byte) []byte { b[len(b)/2]++; return b })
		},
		"a lost snapshot": func(c *cluster, n *node) { c.must(os.RemoveAll(n.root.State(storeFolder, snapshotFolder))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := formed(t, 3)
			n := c.nodes[0]
			if strings.Contains(name, "snapshot") {
				c.compact(n)
			}
			c.commit(n, ticket("precious"))
			for _, each := range c.nodes {
				each.stop()
			}
			damage(c, n)
			c.start(n)
			c.awaitProblem(n, "n1: the store is damaged")
			c.start(c.without(n)...)
			c.awaitVoters(n)
			c.awaitTicket("precious", n)
			if _, err := os.Stat(n.root.State(asideFolder, "log.db")); err != nil {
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
	c.must(os.WriteFile(n.database(), []byte(strings.Repeat("garbage ", 4096)), 0o600))
	for range 2 {
		c.start(n)
		c.awaitProblem(n, "systole cluster force")
		n.stop()
	}
	c.start(n)
	c.must(n.Force(t.Context()))
}

// failing is a disk on which a test has its say before each write to the log.
type failing struct {
	backend
	fault func() error
}

func (f failing) StoreLogs(entries []*raft.Log) error {
	if err := f.fault(); err != nil {
		return err
	}
	return f.backend.StoreLogs(entries)
}

func TestALeaderWhoseDiskFailsMakesWayAndKeepsFollowing(t *testing.T) {
	for words, fault := range map[string]error{"the disk hangs": nil, "is read-only": syscall.EROFS, "is full": syscall.ENOSPC, "input/output error": syscall.EIO} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			c := formed(t, 3)
			var broken atomic.Pointer[node]
			mended, locks := make(chan struct{}), map[*node]*os.File{}
			for _, n := range c.nodes {
				c.must(n.offline(n.current(), func(v *volume) error {
					// The disk is not opened again while the test holds its lock.
					locks[n], v.disk.lock = v.disk.lock, nil
					v.backend = failing{v.backend, func() error {
						if broken.Load() != n {
							return nil
						} else if fault == nil {
							<-mended
						}
						return fault
					}}
					return nil
				}))
			}
			sick := c.leader(c.nodes...)
			broken.Store(sick)
			c.commit(c.without(sick)[0], ticket("without it"))
			c.awaitProblem(sick, words)
			c.commit(sick, ticket("from memory"))
			if !sick.has("without it") || sick.current().votes() {
				t.Error("it must follow the log, and without a vote")
			}

			close(mended)
			c.must(locks[sick].Close())
			c.awaitVoters(sick)
			testenv.Eventually(t, "all is as before", func() bool {
				m := sick.current()
				return m != nil && len(m.servers()) == 3 && len(sick.View().Problems) == 0
			})
		})
	}
}

func TestADecreeThatACrashCutShortIsFinished(t *testing.T) {
	t.Parallel()
	c := formed(t, 2)
	survivor := c.nodes[0]
	c.commit(survivor, ticket("before"))
	c.nodes[1].stop()
	m := survivor.current()
	err := survivor.offline(m, func(v *volume) error {
		survivor.closed = true // nothing runs after the crash
		v.backend = failing{v.backend, func() error { return syscall.EIO }}
		lineage := wire.Lineage{ID: "next", Parent: v.self().Lineage.ID}
		return survivor.decree(m, lineage, []raft.Server{voter(m.id)}, []ledger.Command{ticket("the fence")})
	})
	if !errors.Is(err, syscall.EIO) {
		t.Fatal(err)
	}
	survivor.stop()
	c.start(survivor)
	if c.leader(survivor); !survivor.has("before") || !survivor.has("the fence") {
		t.Error("it leads without what it had decreed")
	}
	c.start(c.nodes[1])
	c.awaitTicket("the fence", c.nodes[1])
	c.awaitVoters(c.nodes...)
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
	n1.stop()
	n2.stop()
	if _, err := c.open(n2); err == nil || !strings.Contains(err.Error(), "it is that of n1") {
		t.Errorf("a copied store: %v", err)
	}
	v, err := n1.opener().load()
	c.must(err)
	c.must(v.Set([]byte(identityKey), []byte{format + 1}))
	v.close()
	if _, err := c.open(n1); err == nil || !strings.Contains(err.Error(), "newer Systole") {
		t.Errorf("a newer store: %v", err)
	}
}

package store

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/testenv"
	"systole/internal/wire"
)

// These tests mostly wait, so more of them run at a time than there are cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the command line, which is read later, still wins
	os.Exit(m.Run())
}

// cluster is real stores on real meshes, on loopback.
type cluster struct {
	// announced stands in for gossip.
	announced sync.Map
	testing.TB
	settings *settings.Settings
	keys     *keys.Keys
	nodes    []*node
}

type node struct {
	*Store
	name     string
	root     paths.Root
	protocol int
	runs     uint64
	stop     func()
}

func (n *node) nextRun() liveness.Identity {
	n.runs++
	return liveness.Identity{Boot: 1, Incarnation: n.runs}
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", testenv.Loopback()+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func newCluster(t testing.TB, size int) *cluster {
	c := &cluster{TB: t, keys: keys.New(), settings: &settings.Settings{Cluster: "test"}}
	for range size {
		c.settings.Controllers = append(c.settings.Controllers, c.newController())
	}
	return c
}

func (c *cluster) newController() settings.Controller {
	n := &node{name: fmt.Sprintf("n%d", len(c.nodes)+1), root: paths.Root(c.TempDir()), stop: func() {}}
	c.must(os.MkdirAll(n.root.Settings(), 0o755))
	c.Cleanup(func() { n.stop() })
	c.nodes = append(c.nodes, n)
	return settings.Controller{Name: n.name, ID: n.name[1:], Addresses: []string{freeAddress(c)}}
}

func formed(t testing.TB, size int) *cluster {
	c := newCluster(t, size)
	c.start(c.nodes...)
	c.awaitVoters(c.nodes...)
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) announcedBy(node string) int {
	announced, _ := c.announced.Load(node)
	version, _ := announced.(int)
	return version
}

func (c *cluster) open(n *node) (*wire.Mesh, error) {
	logger := slog.New(slog.DiscardHandler)
	if _, isTest := c.TB.(*testing.T); isTest {
		logger = slog.New(slog.NewTextHandler(c.Output(), nil)).With("on", n.name)
	}
	mesh, err := wire.NewMesh(wire.Config{Self: n.name, Settings: c.settings, Keys: c.keys, Logger: logger, Protocol: n.protocol})
	c.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	n.stop = func() { cancel(); running.Wait() }
	c.announced.Store(n.name, mesh.Protocol())
	store, err := Open(Config{
		Root: n.root, Settings: c.settings, Self: n.name, Identity: n.nextRun(), Mesh: mesh, Logger: logger, Announced: c.announcedBy,
	})
	running.Go(func() { _ = mesh.Run(ctx) })
	if err == nil {
		n.Store = store
		running.Go(func() { _ = store.Run(ctx) })
	}
	return mesh, err
}

func (c *cluster) start(nodes ...*node) {
	c.Helper()
	for _, n := range nodes {
		_, err := c.open(n)
		c.must(err)
	}
}

func (c *cluster) leader(among ...*node) (leader *node) {
	c.Helper()
	testenv.Eventually(c, "a node leads", func() bool {
		at := slices.IndexFunc(among, func(n *node) bool { return n.View().Leading })
		if at >= 0 {
			leader = among[at]
		}
		return at >= 0
	})
	return leader
}

// awaitVoters waits until each node has a leader, and a vote for its present store.
func (c *cluster) awaitVoters(nodes ...*node) {
	c.Helper()
	for _, n := range nodes {
		testenv.Eventually(c, n.name+" votes", func() bool {
			return n.View().Votes && n.View().Leader != ""
		})
	}
}

func (c *cluster) awaitProblem(n *node, words string) {
	c.Helper()
	testenv.Eventually(c, n.name+" reports "+words, func() bool {
		return strings.Contains(strings.Join(n.View().Problems, "\n"), words)
	})
}

func (c *cluster) without(gone ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return slices.Contains(gone, n) })
}

func ticket(id string) ledger.Command {
	return ledger.Command{Ticket: &api.TicketRequest{State: cib.TicketState{ID: id}}}
}

// commit proposes until the command is acknowledged, since a busy machine may hold an election at any time.
func (c *cluster) commit(n *node, command ledger.Command) {
	c.Helper()
	testenv.Eventually(c, n.name+" commits", func() bool {
		err := n.Propose(c.Context(), command)
		if code := api.CodeOf(err); code != api.CodeNoQuorum && code != api.CodeUnknown {
			c.must(err)
		}
		return err == nil
	})
}

func (n *node) has(id string) bool {
	return slices.ContainsFunc(n.View().State.Tickets, func(t cib.TicketState) bool { return t.ID == id })
}

func (c *cluster) awaitTicket(id string, nodes ...*node) {
	c.Helper()
	for _, n := range nodes {
		testenv.Eventually(c, n.name+" has "+id, func() bool { return n.has(id) })
	}
}

package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/testenv"
)

type journal struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.text.Write(line)
}

func (j *journal) count(words string) int {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return strings.Count(j.text.String(), words)
}

type node struct {
	*Mesh
	journal *journal
	stop    func()
}

func cluster(size, links int) *settings.Settings {
	s := &settings.Settings{Cluster: "test"}
	for i := range size {
		c := settings.Controller{Name: fmt.Sprint("n", i+1), ID: fmt.Sprint(i + 1)}
		for range links {
			c.Addresses = append(c.Addresses, testenv.Loopback())
		}
		s.Controllers = append(s.Controllers, c)
	}
	return s
}

// seeing returns the settings with another address for one node.
func seeing(s *settings.Settings, at int, addresses ...string) *settings.Settings {
	changed := *s
	changed.Controllers = slices.Clone(s.Controllers)
	changed.Controllers[at].Addresses = addresses
	return &changed
}

// start runs a mesh whose service "echo" says who calls, and then echoes.
func start(t testing.TB, config Config) *node {
	t.Helper()
	n := prepare(t, config)
	n.run(t)
	return n
}

func prepare(t testing.TB, config Config) *node {
	t.Helper()
	n := &node{journal: &journal{}}
	config.Logger = slog.New(slog.NewTextHandler(n.journal, nil))
	var err error
	if n.Mesh, err = NewMesh(config); err != nil {
		t.Fatal(err)
	}
	n.Handle("echo", func(_ context.Context, peer string, conn net.Conn) {
		fmt.Fprint(conn, peer)
		_, _ = io.Copy(conn, conn)
	})
	return n
}

func (n *node) run(t testing.TB) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = n.Run(ctx) })
	n.stop = func() { cancel(); running.Wait() }
	t.Cleanup(n.stop)
}

func (n *node) echo(t testing.TB, peer string) (conn net.Conn) {
	t.Helper()
	testenv.Eventually(t, n.self+" reaches "+peer, func() bool {
		var err error
		if conn, err = n.Dial(t.Context(), peer, "echo"); err != nil {
			return false
		}
		caller := make([]byte, len(n.self))
		if _, err = io.ReadFull(conn, caller); err == nil && string(caller) != n.self {
			t.Fatalf("%s takes %s for %s", peer, n.self, caller)
		}
		return err == nil
	})
	return conn
}

func roundTrip(t testing.TB, conn net.Conn, size int) {
	t.Helper()
	sent, got := make([]byte, size), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(sent)
	go func() { _, _ = conn.Write(sent) }()
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(sent, got) {
		t.Fatalf("the echo of %d bytes is wrong: %v", size, err)
	}
}

func (n *node) awaitLinks(t testing.TB, what string, holds func(Link) bool, count int) {
	t.Helper()
	testenv.Eventually(t, what, func() bool {
		return len(slices.DeleteFunc(n.Links(), func(l Link) bool { return !holds(l) })) == count
	})
}

func up(l Link) bool { return l.Up }

func TestStreamsReachPeersAndTheNodeItself(t *testing.T) {
	s, k := cluster(2, 1), keys.New()
	a, b := start(t, Config{Self: "n1", Settings: s, Keys: k}), start(t, Config{Self: "n2", Settings: s, Keys: k})
	for _, conn := range []net.Conn{a.echo(t, "n1"), a.echo(t, "n2"), b.echo(t, "n1")} {
		roundTrip(t, conn, 3<<20)
		if _ = conn.SetReadDeadline(time.Now()); !errors.Is(read(conn), os.ErrDeadlineExceeded) {
			t.Error("a deadline does not end a read as it does on a socket")
		}
		_ = conn.SetReadDeadline(time.Time{})
		time.AfterFunc(time.Millisecond, func() { _ = conn.Close() })
		if err := read(conn); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a read across Close: %v", err)
		}
	}
	if _, err := a.Dial(t.Context(), "n3", "echo"); err == nil {
		t.Error("a stranger was dialled")
	}
}

func read(conn net.Conn) error {
	_, err := conn.Read(make([]byte, 1))
	return err
}

func TestAPeersRestartEndsItsStreamsAndThenItIsReachedAgain(t *testing.T) {
	s, k := cluster(2, 1), keys.New()
	a := start(t, Config{Self: "n1", Settings: s, Keys: k})
	for range 3 {
		b := start(t, Config{Self: "n2", Settings: s, Keys: k})
		conn := a.echo(t, "n2")
		roundTrip(t, conn, 100)
		if b.stop(); read(conn) == nil {
			t.Fatal("a stream outlived its peer")
		}
	}
}

func TestStreamsOutliveTheLossOfOneLinkAfterAnother(t *testing.T) {
	s, k := cluster(2, 2), keys.New()
	a, b := start(t, Config{Self: "n1", Settings: s, Keys: k}), start(t, Config{Self: "n2", Settings: s, Keys: k})
	a.SetTolerance(time.Minute) // so that a busy machine, which may lose both at once, does not matter
	b.SetTolerance(time.Minute)
	conn := a.echo(t, "n2")
	for round := range 4 {
		a.awaitLinks(t, "both links are up", up, 2)
		time.AfterFunc(time.Millisecond, func() {
			a.peer("n2").dropLinks(func(l *link) bool { return l.mine.Slot == round%2 })
		})
		roundTrip(t, conn, 2<<20+round)
	}
}

func TestAPeerWithoutADirectLinkIsReachedThroughAnother(t *testing.T) {
	s, k := cluster(3, 1), keys.New()
	a := start(t, Config{Self: "n1", Settings: seeing(s, 2, testenv.Loopback()), Keys: k})
	start(t, Config{Self: "n2", Settings: s, Keys: k})
	c := start(t, Config{Self: "n3", Settings: seeing(s, 0, testenv.Loopback()), Keys: k})
	a.awaitLinks(t, "the relay", func(l Link) bool { return l.Via == "n2" && l.Peer == "n3" }, 1)
	roundTrip(t, c.echo(t, "n1"), 1<<20)

	a.SetControllers(1, s.Controllers)
	a.awaitLinks(t, "the direct link replaces the relay", func(l Link) bool { return l.Peer == "n3" && l.Up == (l.Via == "") }, 1)
	roundTrip(t, a.echo(t, "n3"), 1<<20)
}

func TestPeersThatDoNotBelongAreRefusedWithTheReason(t *testing.T) {
	k := keys.New()
	for words, change := range map[string]func(*Config, *node){
		"need the same cluster.key":    func(c *Config, _ *node) { c.Keys = keys.New() },
		`in the cluster \"test\"`:      func(c *Config, _ *node) { c.Settings.Cluster = "other" },
		"n2 is too old for this":       func(c *Config, a *node) { c.Protocol = 1; a.SetFloor(2) },
		"is not among the controllers": func(c *Config, _ *node) { c.Self, c.Settings.Controllers[1].Name = "n9", "n9" },
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			s := cluster(2, 1)
			a := start(t, Config{Self: "n1", Settings: s, Keys: k, Protocol: 2})
			config := Config{Self: "n2", Settings: seeing(s, 1, s.Controllers[1].Addresses...), Keys: k}
			change(&config, a)
			b := start(t, config)
			testenv.Eventually(t, "both say why", func() bool { return a.journal.count(words) > 0 && b.journal.count(words) > 0 })
			if _, err := b.Dial(t.Context(), "n1", "echo"); err == nil || a.journal.count("connected to") > 0 {
				t.Error("they connected")
			}
		})
	}
}

func TestANodeWithNewerSettingsIsLetIn(t *testing.T) {
	s, k := cluster(2, 1), keys.New()
	start(t, Config{Self: "n1", Settings: &settings.Settings{Cluster: s.Cluster, Controllers: s.Controllers[:1]}, Keys: k})
	s.Revision = 1
	start(t, Config{Self: "n2", Settings: s, Keys: k}).echo(t, "n1")
}

func TestARemotesCredentialIsNoControllers(t *testing.T) {
	s, k := cluster(2, 1), keys.New()
	a := start(t, Config{Self: "n1", Settings: s, Keys: k})
	remote := k.Issue(keys.Identity{Name: "n2", Role: keys.RoleRemote})
	conn, err := tls.Dial("tcp", s.Controllers[0].MeshAddresses()[0], remote.Config(controller("n1")))
	if err == nil {
		defer conn.Close()
		err = read(conn)
	}
	testenv.Eventually(t, "the refusal is logged", func() bool { return a.journal.count("the certificate of a remote") == 1 })
	if err == nil {
		t.Error("it was answered")
	}
}

func TestGarbageIsLoggedOnceAndEndsNothing(t *testing.T) {
	s, k := cluster(2, 1), keys.New()
	a, b := start(t, Config{Self: "n1", Settings: s, Keys: k}), start(t, Config{Self: "n2", Settings: s, Keys: k})
	stream := b.echo(t, "n1")
	for range 20 {
		conn, err := net.Dial("tcp", s.Controllers[0].MeshAddresses()[0])
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, "GET / HTTP/1.1\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
	if lines := a.journal.count("does not speak Systole's protocol"); lines != 1 {
		t.Errorf("%d lines were logged", lines)
	}
	roundTrip(t, stream, 100)
}

func TestOnlyRelatedLineagesAreServed(t *testing.T) {
	s, k := cluster(2, 1), keys.New()
	a, b := start(t, Config{Self: "n1", Settings: s, Keys: k}), start(t, Config{Self: "n2", Settings: s, Keys: k})
	a.SetLineage(Lineage{ID: "x"})
	b.SetLineage(Lineage{ID: "y", Parent: "x"})
	a.echo(t, "n2")
	a.SetLineage(Lineage{ID: "z", Parent: "x"})
	if conn, err := a.Dial(t.Context(), "n2", "echo"); err == nil && read(conn) == nil {
		t.Error("a stream from another lineage was served")
	}
}

func TestStreamsOutliveARotationOfTheKey(t *testing.T) {
	s, old, next := cluster(2, 1), keys.NewSecret(), keys.NewSecret()
	root := paths.Root(t.TempDir())
	if err := os.MkdirAll(root.Settings(), 0o755); err != nil {
		t.Fatal(err)
	}
	a := start(t, Config{Self: "n1", Settings: s, Keys: keys.FromSecrets(old)})
	b := start(t, Config{Self: "n2", Settings: s, Keys: keys.FromSecrets(old)})
	a.SetTolerance(time.Minute)
	b.SetTolerance(time.Minute)
	conn := a.echo(t, "n2")
	for _, phase := range [][]keys.Secret{{old, next}, {next, old}, {next}} {
		for _, n := range []*node{a, b} {
			if err := n.keys.Replace(root, phase); err != nil {
				t.Fatal(err)
			}
			roundTrip(t, conn, 1000)
		}
	}
	testenv.Eventually(t, "the link rests on the new key", func() bool {
		fresh := false
		a.peer("n2").dropLinks(func(l *link) bool {
			fresh = a.credential().Check(l.certificate, controller("n2")) == nil
			return false
		})
		return fresh
	})
}

func TestANodeListensOnAnAddressThatIsNotUpYet(t *testing.T) {
	// The addresses are reserved for documentation, and no packet is sent: the node has no peer.
	s := seeing(cluster(1, 1), 0, fmt.Sprintf("203.0.113.%d:%d", 1+rand.N(250), 10000+rand.N(20000)))
	start(t, Config{Self: "n1", Settings: s, Keys: keys.New()}).echo(t, "n1")
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, size := range []int{64, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s, k := cluster(2, 1), keys.New()
			start(b, Config{Self: "n2", Settings: s, Keys: k})
			conn := start(b, Config{Self: "n1", Settings: s, Keys: k}).echo(b, "n2")
			b.SetBytes(int64(size))
			for b.Loop() {
				roundTrip(b, conn, size)
			}
		})
	}
}

// joinByDatagrams gives two meshes a path for datagrams, which loses every tenth.
func joinByDatagrams(meshes map[string]*Mesh) {
	for _, m := range meshes {
		var sent atomic.Int64
		m.UseDatagrams(func(peer string, datagram []byte) {
			if sent.Add(1)%10 != 0 {
				meshes[peer].TakeDatagram(datagram)
			}
		})
	}
}

func TestStreamsRunOverDatagramsUntilTCPConnects(t *testing.T) {
	s, k := cluster(2, 1), keys.New()
	a := prepare(t, Config{Self: "n1", Settings: seeing(s, 1, testenv.Loopback()), Keys: k})
	b := prepare(t, Config{Self: "n2", Settings: seeing(s, 0, testenv.Loopback()), Keys: k})
	joinByDatagrams(map[string]*Mesh{"n1": a.Mesh, "n2": b.Mesh})
	for _, n := range []*node{a, b} {
		n.SetTolerance(9 * time.Second) // so that a busy machine ends no link
		n.run(t)
	}
	for _, garbage := range []string{"Q", "Qn2", "Qn2\x00", "Qn2\x00garbage", "Qn9\x00garbage"} {
		a.TakeDatagram([]byte(garbage))
	}
	conn := a.echo(t, "n2")
	roundTrip(t, conn, 200<<10)
	a.awaitLinks(t, "the detour", func(l Link) bool { return l.Up && l.Via == "UDP" }, 1)

	a.SetControllers(1, s.Controllers)
	a.awaitLinks(t, "the direct link", func(l Link) bool { return l.Up && l.Via == "" }, 1)
	a.awaitLinks(t, "the detour ends", up, 1)
	roundTrip(t, conn, 100)
}

func TestAnAgentThatIsVettedOutGetsNoLinkWhicheverEndDials(t *testing.T) {
	s, k := cluster(2, 1), keys.New()
	var allowed atomic.Uint64
	a := start(t, Config{Self: "n1", Settings: s, Keys: k, Vet: func(name string, id Identity) error {
		if id.Boot != allowed.Load() {
			return fmt.Errorf("boot %d is a copy of %s", id.Boot, name)
		}
		return nil
	}})
	b := start(t, Config{Self: "n2", Settings: s, Keys: k, Identity: Identity{Boot: 7}})
	for _, n := range []*node{a, b} {
		n.awaitLinks(t, n.self+" says why", func(l Link) bool { return l.Refused && l.Error == "boot 7 is a copy of n2" }, 1)
	}
	if a.journal.count("connected to") > 0 {
		t.Fatal("the copy was given a session")
	}
	allowed.Store(7)
	a.echo(t, "n2")
	if id, _ := a.Connected("n2"); id.Boot != 7 {
		t.Errorf("n2 is taken for %+v", id)
	}
}

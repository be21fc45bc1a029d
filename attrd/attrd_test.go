package attrd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"systole/attrd/table"
	"systole/internal/api"
	"systole/internal/codec"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/testenv"
	"systole/internal/wire"
)

// node is a daemon with its mesh, on loopback.
type node struct {
	*Daemon
	t         testing.TB
	config    Config
	stop      func()
	protocol  int
	starts    uint64
	datagrams atomic.Int64
	// seen has what OnChange found published.
	seen sync.Map
}

func cluster(t testing.TB, names ...string) (nodes []*node) {
	var arguments []string
	for _, name := range names {
		arguments = append(arguments, name+"="+testenv.Loopback())
	}
	s, err := settings.New("test", arguments)
	if err != nil {
		t.Fatal(err)
	}
	secret := keys.NewSecret()
	for _, name := range names {
		n := &node{t: t, config: Config{
			Self: name, Boot: 1, Root: paths.Root(t.TempDir()), Settings: s, Keys: keys.FromSecrets(secret),
			Logger: slog.New(slog.DiscardHandler),
		}}
		n.start()
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		for _, name := range names {
			n.SetBoot(name, 1)
		}
	}
	return nodes
}

func (n *node) start() {
	n.t.Helper()
	config := n.config
	var err error
	n.starts++
	if config.Mesh, err = wire.NewMesh(wire.Config{
		Self: config.Self, Settings: config.Settings, Keys: config.Keys, Logger: config.Logger,
		Protocol: n.protocol, Identity: wire.Identity{Boot: config.Boot, Incarnation: n.starts},
	}); err != nil {
		n.t.Fatal(err)
	}
	config.Mesh.SetTolerance(10 * time.Second)
	var d *Daemon
	config.OnDatagram = func([]byte) { n.datagrams.Add(1) }
	config.OnChange = func(name string) {
		_, pairs := d.Published(name)
		n.seen.Store(name, fmt.Sprint(pairs))
	}
	if d, err = New(config); err != nil {
		n.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	tasks.Go(func() { _ = config.Mesh.Run(ctx) })
	tasks.Go(func() { _ = d.Run(ctx) })
	n.Daemon, n.stop = d, func() { cancel(); tasks.Wait() }
	n.t.Cleanup(n.stop)
}

func (n *node) set(owner, name, value string) {
	n.t.Helper()
	if err := n.Set(api.AttributeUpdate{Node: owner, Name: name, Value: value}); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) flush() {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	if err := n.Flush(ctx); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) shows(owner string) string {
	text, _ := n.seen.Load(owner)
	return fmt.Sprint(text)
}

func TestAFlushedWriteHasBeenAnnouncedOnEveryPeer(t *testing.T) {
	t.Parallel()
	nodes := cluster(t, "a", "b", "c")
	for i := range 200 {
		writer := nodes[i%3]
		writer.set("r", "count", "value++")
		writer.flush()
		for _, n := range nodes {
			if got, want := n.shows("r"), fmt.Sprintf("[{count %d}]", i+1); got != want {
				t.Fatalf("%s was told of %s, want %s", n.config.Self, got, want)
			}
		}
	}
}

func TestFlushWaitsForASilentPeerUntilItIsRetired(t *testing.T) {
	t.Parallel()
	nodes := cluster(t, "a", "b")
	a := nodes[0]
	a.flush()
	nodes[1].stop()
	ended, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	a.set("a", "x", "1")
	if err := a.Flush(ended); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("with a peer down, Flush gives %v", err)
	}
	go a.Retire("b", 1)
	a.flush()
}

func TestValuesOutliveARestartButNoReboot(t *testing.T) {
	t.Parallel()
	a := cluster(t, "a")[0]
	a.SetBoot("r", 5)
	a.set("r", "score", "10")
	for i := range 2 * journalSlack {
		a.set("a", "n", strconv.Itoa(i))
	}
	a.set("a", "n", "")
	if err := a.Set(api.AttributeUpdate{Node: "a", Name: "ping", Value: "1", Delay: time.Millisecond}); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the dampened value is published", func() bool { return a.shows("a") == "[{ping 1}]" })
	a.stop()
	if a.Set(api.AttributeUpdate{Node: "r", Name: "score", Value: "20"}) == nil {
		t.Error("a daemon that has ended acknowledges a value, which the next one will not have")
	}
	a.start()
	for owner, want := range map[string]string{"a": "1 [{ping 1}]", "r": "5 [{score 10}]"} {
		if boot, pairs := a.Published(owner); fmt.Sprint(boot, pairs) != want {
			t.Errorf("after a restart %s has %d %v, want %s", owner, boot, pairs, want)
		}
	}
	a.stop()
	a.config.Boot++
	a.start()
	if _, pairs := a.Published("a"); len(pairs) > 0 {
		t.Errorf("after a reboot it has %v", pairs)
	}
}

func TestAReturningNodeCatchesUp(t *testing.T) {
	t.Parallel()
	nodes := cluster(t, "a", "b")
	a, b := nodes[0], nodes[1]
	b.set("b", "old", "1")
	b.flush()
	b.stop()
	a.set("a", "meanwhile", "1")
	b.config.Boot = 2
	b.start()
	b.set("b", "new", "1")
	<-b.Ready()
	if got := b.Get(api.AttributeQuery{Node: "a", Name: "meanwhile"}); len(got) != 1 {
		t.Errorf("b is ready, and has %v", got)
	}
	b.flush()
	a.Retire("b", 1) // the clean-up of the boot before comes late
	if got := a.shows("b"); got != "[{new 1}]" {
		t.Errorf("a has %s of b", got)
	}
}

func TestEachControllerAnnouncesTheProtocolOfItsRunningAgent(t *testing.T) {
	t.Parallel()
	nodes := cluster(t, "a", "b")
	a, b := nodes[0], nodes[1]
	testenv.Eventually(t, "a knows b's", func() bool { return a.Protocol("b") == wire.Protocol() })
	for _, version := range []int{7, 6} {
		b.stop()
		testenv.Eventually(t, "an agent that has ended announces nothing", func() bool { return a.Protocol("b") == 0 })
		b.protocol = version
		b.start()
		testenv.Eventually(t, "a knows the new agent's", func() bool { return a.Protocol("b") != 0 })
		if got := a.Protocol("b"); got != version {
			t.Fatalf("b speaks %d, and a takes it to speak %d", version, got)
		}
	}
}

func TestAnAnnouncementOfProtocolOneIsRead(t *testing.T) {
	if got := parseAnnouncement([]byte("42")); got != (announcement{boot: 42, protocol: 1}) {
		t.Errorf("it is read as %+v", got)
	}
}

func TestDatagramsFollowTheKeyAndSurviveGarbage(t *testing.T) {
	t.Parallel()
	nodes := cluster(t, "a", "b")
	a, b := nodes[0], nodes[1]
	stranger, err := net.Dial("udp", b.config.Settings.Controllers[1].MeshAddresses()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	for _, garbage := range []string{"", "\xf4", "\xf4\x07systole", "\xf4\x07systole\x08hello"} {
		_, _ = stranger.Write([]byte(garbage))
	}
	next := keys.NewSecret()
	for _, n := range nodes {
		root := n.config.Root
		if err := errors.Join(os.MkdirAll(root.Settings(), 0o700), n.config.Keys.Replace(root, []keys.Secret{next})); err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "only the new key is held", func() bool {
			return fmt.Sprint(n.gossip.ring.GetKeys()) == fmt.Sprint(n.config.Keys.Gossip())
		})
	}
	if b.datagrams.Load() != 0 {
		t.Fatal("an unencrypted packet was delivered")
	}
	testenv.Eventually(t, "a datagram arrives", func() bool {
		a.SendDatagram("b", []byte("hello"))
		return b.datagrams.Load() > 0
	})
}

func TestDatagramsFollowANewAddress(t *testing.T) {
	t.Parallel()
	nodes := cluster(t, "a", "b")
	moved := slices.Clone(nodes[0].config.Settings.Controllers)
	moved[1].Addresses = []string{testenv.Loopback()}
	for _, n := range nodes {
		n.SetControllers(moved)
	}
	for i, n := range nodes {
		testenv.Eventually(t, "a datagram reaches "+n.config.Self, func() bool {
			nodes[1-i].SendDatagram(n.config.Self, []byte("hello"))
			return n.datagrams.Load() > 0
		})
	}
}

func FuzzBatch(f *testing.F) {
	seed, _ := codec.Marshal(batch{Boot: 1, Entries: []table.Entry{
		{Node: "a", Boot: 1}, {Node: "a", Boot: 1, Name: "x", Clock: 3, Value: "1", Delay: time.Second},
		{Node: "b", Name: "#attrd-refresh"},
	}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, payload []byte) {
		b, err := codec.Unmarshal[batch](payload)
		if err != nil {
			return
		}
		once, now := table.New("self"), time.Unix(1, 0)
		for _, e := range b.Entries {
			once.Merge(e, "peer", now)
		}
		changes := once.Changes()
		for _, e := range append(b.Entries, once.Unsaved()...) {
			once.Merge(e, "peer", now)
			once.Published(e.Node)
		}
		once.Tick(now.Add(time.Hour))
		_ = once.Set(api.AttributeUpdate{Node: "a", Pattern: "^$", Delete: true}, now)
		if once.Changes() != changes {
			t.Fatal("merging the same entries again changed the table")
		}
	})
}

func BenchmarkSetAndFlush(b *testing.B) {
	a := cluster(b, "a", "b", "c")[0]
	a.flush()
	for b.Loop() {
		a.set("a", "n", "value++")
		a.flush()
	}
}

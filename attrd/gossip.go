package attrd

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"systole/internal/keys"
	"systole/internal/wake"
)

// rejoinInterval is how often missing controllers are joined again, which
// memberlist never does after a long partition.
const rejoinInterval = time.Second

// gossip is the memberlist. Its methods named Notify are memberlist's callbacks,
// which run under its lock.
type gossip struct {
	list      *memberlist.Memberlist
	transport *transport
	keys      *keys.Keys
	ring      *memberlist.Keyring
	// own is what this node announces.
	own      announcement
	heard    func(node string)
	received func(payload []byte)

	mutex sync.Mutex
	// alive has the members, and joining those that a join is under way for.
	alive, joining map[string]bool
	// announced has the latest announcement of each controller.
	announced map[string]announcement
}

func newGossip(config Config, heard func(node string)) (*gossip, error) {
	g := &gossip{
		keys: config.Keys, heard: heard, received: config.OnDatagram,
		own:       announcement{config.Boot, config.Mesh.Identity().Incarnation, config.Mesh.Protocol()},
		announced: map[string]announcement{},
		alive:     map[string]bool{}, joining: map[string]bool{},
	}
	secrets := config.Keys.Gossip()
	var err error
	if g.ring, err = memberlist.NewKeyring(secrets, secrets[0]); err != nil {
		return nil, err
	}
	if g.transport, err = newTransport(config); err != nil {
		return nil, err
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.Label, c.Keyring, c.Transport = config.Self, "systole", g.ring, g.transport
	c.RequireNodeNames, c.EnableCompression = true, false
	c.Delegate, c.Events = g, g
	c.Logger = slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug)
	// Gossip decides nothing about who is alive, so it has the patience of a wide-area network.
	wide := memberlist.DefaultWANConfig()
	c.ProbeInterval, c.ProbeTimeout, c.TCPTimeout = wide.ProbeInterval, wide.ProbeTimeout, wide.TCPTimeout
	c.GossipInterval, c.DeadNodeReclaimTime = time.Second, time.Millisecond
	if g.list, err = memberlist.Create(c); err != nil {
		return nil, errors.Join(err, g.transport.Shutdown())
	}
	return g, nil
}

func (g *gossip) run(ctx context.Context) {
	var joins sync.WaitGroup
	defer joins.Wait()
	defer g.list.Shutdown() //nolint:errcheck // it only logs its transport's error
	for rotated := g.rekey(); ; {
		g.transport.resolve(ctx, &joins)
		for _, name := range g.missing() {
			joins.Go(func() {
				_, _ = g.list.Join([]string{name + "/" + placeholder}) // tried again at the next tick
				g.mark(g.joining, name, false)
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-rotated:
			rotated = g.rekey()
		case <-time.After(wake.InStep(rejoinInterval)):
		}
	}
}

// rekey follows the cluster's keys, and returns when to do so again.
func (g *gossip) rekey() <-chan struct{} {
	rotated, secrets := g.keys.Changed(), g.keys.Gossip()
	// These calls fail only for a key of the wrong length, an absent one, or the one in use.
	for _, secret := range secrets {
		_ = g.ring.AddKey(secret)
	}
	_ = g.ring.UseKey(secrets[0])
	for _, old := range slices.Clone(g.ring.GetKeys()) {
		if !slices.ContainsFunc(secrets, func(secret []byte) bool { return bytes.Equal(secret, old) }) {
			_ = g.ring.RemoveKey(old)
		}
	}
	return rotated
}

// missing returns the controllers to join now: those that are no members, and those whose announcement
// is not from the agent that the mesh is connected to. A join needs no datagram to get through.
func (g *gossip) missing() (names []string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for name := range *g.transport.routes.Load() {
		_, current := g.currentAnnouncement(name)
		joined := g.alive[name] && current
		if !g.joining[name] && !joined {
			g.joining[name] = true
			names = append(names, name)
		}
	}
	return names
}

func (g *gossip) mark(set map[string]bool, name string, in bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if in {
		set[name] = true
	} else {
		delete(set, name)
	}
}

func (g *gossip) send(node string, payload []byte) {
	_ = g.list.SendToAddress(memberlist.Address{Name: node, Addr: placeholder}, payload) // as if lost on the way
}

// placeholder is the address that every member advertises. The transport goes by
// name, so that a node may have several addresses, and change them.
const placeholder = "0.0.0.0:1"

func (g *gossip) NotifyJoin(n *memberlist.Node) {
	g.mark(g.alive, n.Name, true)
	g.NotifyUpdate(n)
}

func (g *gossip) NotifyUpdate(n *memberlist.Node) {
	g.mutex.Lock()
	g.announced[n.Name] = parseAnnouncement(n.Meta)
	g.mutex.Unlock()
	g.heard(n.Name)
}

func (g *gossip) NotifyLeave(n *memberlist.Node) { g.mark(g.alive, n.Name, false) }

func (g *gossip) NotifyMsg(payload []byte) {
	if g.received != nil {
		g.received(payload)
	}
}

func (g *gossip) NodeMeta(int) []byte { return g.own.marshal() }

// Values travel on streams of their own, so memberlist carries no state.
func (g *gossip) GetBroadcasts(int, int) [][]byte { return nil }
func (g *gossip) LocalState(bool) []byte          { return nil }
func (g *gossip) MergeRemoteState([]byte, bool)   {}

// Package attrd spreads transient node attributes among the controllers, and
// carries their datagrams.
//
// The values live in a [table.Table]. Each controller keeps one stream to every
// other, which begins with an exchange of both tables and then carries changes.
// Encrypted memberlist gossip announces each controller's protocol version, and hints when to dial again.
package attrd

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"systole/attrd/table"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wake"
	"systole/internal/wire"
)

// Pair is a published attribute.
type Pair = table.Pair

// Config is what a daemon needs.
type Config struct {
	Self string
	Boot uint64
	// Root is where the values are noted, to outlive a restart of the agent.
	Root     paths.Root
	Settings *settings.Settings
	Keys     *keys.Keys
	Mesh     *wire.Mesh
	Logger   *slog.Logger
	// OnChange is told of each node whose published values may have changed,
	// before the write is acknowledged. It must not block, and may read the daemon.
	OnChange func(node string)
	// OnDatagram gets what peers gave to SendDatagram. It must not block.
	OnDatagram func(payload []byte)
	// OnProbe, if set, is given each datagram that begins with [wire.ProbePrefix]. Anyone may have sent it.
	// It must neither block nor keep the bytes.
	OnProbe func(packet []byte)
}

// Daemon is one controller's part. It is safe for concurrent use.
type Daemon struct {
	config Config
	gossip *gossip
	// ready is closed once the daemon has caught up, and regroup says that peers has changed.
	ready   chan struct{}
	regroup chan struct{}

	// writing is held from a change until OnChange has been told of it, so that no
	// other change is acknowledged in between. It is taken before mutex.
	writing sync.Mutex
	mutex   sync.Mutex
	table   *table.Table
	journal *journal
	peers   map[string]*peer
	dampen  *time.Timer
	// progress is closed and replaced whenever a Flush may have less to wait for.
	progress chan struct{}
}

// New binds the gossip sockets, and takes back the values of an earlier agent of this boot.
func New(config Config) (*Daemon, error) {
	d := &Daemon{
		config: config, table: table.New(config.Self), peers: map[string]*peer{},
		ready: make(chan struct{}), regroup: make(chan struct{}, 1), progress: make(chan struct{}),
	}
	d.dampen = time.AfterFunc(time.Hour, func() { d.change(func(t *table.Table) { t.Tick(time.Now()) }) })
	d.journal = openJournal(config.Root.Run("attributes"), config.Boot, d.table, config.Logger)
	d.table.SetBoot(config.Self, config.Boot)
	version := strconv.Itoa(config.Mesh.Protocol())
	err := d.table.Set(api.AttributeUpdate{Node: config.Self, Name: ProtocolAttribute, Value: version, Private: true}, time.Now())
	if err == nil {
		d.gossip, err = newGossip(config, d.wake)
	}
	if err != nil {
		d.dampen.Stop()
		return nil, err
	}
	d.SetControllers(config.Settings.Controllers)
	config.Mesh.Handle(valuesService, d.serve)
	return d, nil
}

// Run serves until the context ends.
func (d *Daemon) Run(ctx context.Context) error {
	defer d.close()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	d.change(func(*table.Table) {}) // announces what New restored
	tasks.Go(func() { d.gossip.run(ctx) })

	var firstTries sync.WaitGroup
	running := map[*peer]context.CancelFunc{}
	for first := true; ; first = false {
		d.mutex.Lock()
		for p, stop := range running {
			if d.peers[p.name] != p {
				stop()
				delete(running, p)
			}
		}
		for _, p := range d.peers {
			if running[p] != nil {
				continue
			}
			tried := func() {}
			if first {
				firstTries.Add(1)
				tried = sync.OnceFunc(firstTries.Done)
			}
			peerCtx, stop := context.WithCancel(ctx)
			running[p] = stop
			tasks.Go(func() { d.keepUp(peerCtx, p, tried) })
		}
		d.mutex.Unlock()
		if first {
			tasks.Go(func() {
				firstTries.Wait()
				close(d.ready)
			})
		}
		select {
		case <-ctx.Done():
			return nil
		case <-d.regroup:
		}
	}
}

func (d *Daemon) close() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.dampen.Stop()
	d.journal.close()
}

// Ready is closed once each other controller has sent its values, or was found
// out of reach. The agent takes no action before that.
func (d *Daemon) Ready() <-chan struct{} { return d.ready }

// change applies an edit, notes its effects and reports them.
func (d *Daemon) change(edit func(*table.Table)) {
	d.writing.Lock()
	defer d.writing.Unlock()
	d.mutex.Lock()
	before := d.table.Changes()
	edit(d.table)
	d.journal.save(d.table)
	if due, pending := d.table.NextDue(); pending {
		d.dampen.Reset(time.Until(due))
	}
	if d.table.Changes() != before {
		for _, p := range d.peers {
			wake.Nudge(p.learned)
		}
	}
	touched := d.table.Touched()
	d.mutex.Unlock()
	for _, node := range touched {
		d.config.OnChange(node)
	}
}

var errEnded = errors.New("the agent is stopping, and takes no more attributes")

// Set writes an attribute. This node's next read sees it, and its peers soon after.
// It fails once Run has returned, since the value would reach neither the journal nor a peer.
func (d *Daemon) Set(update api.AttributeUpdate) (err error) {
	d.change(func(t *table.Table) {
		if d.journal.closed {
			err = errEnded
			return
		}
		before := t.Changes()
		if err = t.Set(update, time.Now()); t.Changes() != before {
			for _, p := range d.peers {
				wake.Nudge(p.urgent)
			}
		}
	})
	return err
}

// Get returns current values, sorted by node and name.
func (d *Daemon) Get(query api.AttributeQuery) []api.Attribute {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.table.Get(query)
}

// Published returns a node's latest known boot, and the values of it that the
// scheduler may see: not private, with dampening applied, sorted by name.
func (d *Daemon) Published(node string) (boot uint64, attributes []Pair) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.table.Published(node)
}

// SetBoot says that a boot of a node is in the cluster, or is so again.
func (d *Daemon) SetBoot(node string, boot uint64) {
	d.change(func(t *table.Table) {
		t.SetBoot(node, boot)
		if p := d.peers[node]; p != nil && boot >= p.admitted.boot {
			p.admitted = standing{boot, true}
		}
	})
}

// Retire says that a boot is over: its values no longer apply, and Flush no
// longer waits for it.
func (d *Daemon) Retire(node string, boot uint64) {
	d.change(func(t *table.Table) {
		t.Retire(node, boot)
		if p := d.peers[node]; p != nil && boot >= p.admitted.boot {
			p.admitted = standing{boot, false}
			d.advance()
		}
	})
}

// SetControllers replaces the list of controllers, and follows a change in this node's own addresses.
func (d *Daemon) SetControllers(controllers []settings.Controller) {
	if err := d.gossip.transport.setControllers(controllers); err != nil {
		d.config.Logger.Warn("one of this node's addresses carries no heartbeats", "error", err)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	peers := map[string]*peer{}
	for _, c := range controllers {
		if c.Name == d.config.Self {
			continue
		}
		peers[c.Name] = d.peers[c.Name]
		if peers[c.Name] == nil {
			peers[c.Name] = newPeer(c.Name)
		}
	}
	d.peers = peers
	d.advance()
	wake.Nudge(d.regroup)
}

// SendDatagram sends one encrypted packet to each address of a controller,
// whatever gossip thinks of it. It never blocks, and the packet may be lost.
func (d *Daemon) SendDatagram(node string, payload []byte) { d.gossip.send(node, payload) }

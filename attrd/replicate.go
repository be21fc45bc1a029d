package attrd

import (
	"context"
	"errors"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"systole/attrd/table"
	"systole/internal/codec"
	"systole/internal/wake"
)

const valuesService = "attributes"

const (
	// steadyAfter is how long a stream must have lasted for the next to be dialled at once.
	steadyAfter = 3 * time.Second
	// redialInterval is the wait between dials, unless something hints that the peer is back.
	redialInterval = time.Second
	// relayDelay is how long what was learned from one peer waits before it goes to
	// the others. Its writer has usually told them, but may have died first.
	relayDelay = 500 * time.Millisecond
)

// batch is every message of a stream. The dialer sends batches, and the other
// end answers each: the first with its whole table, the others with nothing.
type batch struct {
	// Boot is the sender's.
	Boot    uint64
	Entries []table.Entry
}

// standing is the latest word on a controller's boot.
type standing struct {
	boot   uint64
	active bool
}

// peer is another controller. The daemon's mutex guards all but its channels.
type peer struct {
	name string
	// urgent asks to send now, learned to send soon, and redial to dial now.
	urgent, learned, redial chan struct{}
	// applied is the count of our table's changes that the peer has acknowledged.
	applied  uint64
	admitted standing
	// connected is the boot at the other end of the stream, if there is one.
	connected standing
}

func newPeer(name string) *peer {
	return &peer{name: name, urgent: make(chan struct{}, 1), learned: make(chan struct{}, 1), redial: make(chan struct{}, 1)}
}

// awaited reports whether the peer could be given an action. A later boot that
// is connected could: its admission may be committed and not yet known here.
func (p *peer) awaited() bool {
	return p.admitted.active || p.connected.active && p.connected.boot > p.admitted.boot
}

// Flush returns once every controller that is not retired has applied all that
// this one has written or learned so far.
func (d *Daemon) Flush(ctx context.Context) error {
	d.mutex.Lock()
	goal := d.table.Changes()
	for {
		behind := false
		for _, p := range d.peers {
			if p.applied < goal && p.awaited() {
				behind = true
				wake.Nudge(p.urgent)
			}
		}
		progress := d.progress
		d.mutex.Unlock()
		if !behind {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-progress:
		}
		d.mutex.Lock()
	}
}

// CatchUp returns once a stream to a controller has brought that controller's values. A node calls it before
// it takes orders from the controller, since its first try may have given up while a far peer was still being dialled.
func (d *Daemon) CatchUp(ctx context.Context, node string) error {
	d.wake(node)
	for {
		d.mutex.Lock()
		p, progress := d.peers[node], d.progress
		caughtUp := p == nil || p.connected.active
		d.mutex.Unlock()
		if caughtUp {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-progress:
		}
	}
}

func (d *Daemon) advance() {
	close(d.progress)
	d.progress = make(chan struct{})
}

// wake makes the daemon dial a controller that has shown a sign of life.
func (d *Daemon) wake(node string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if p := d.peers[node]; p != nil {
		wake.Nudge(p.redial)
	}
}

// keepUp keeps a stream to a peer. It calls tried once the first has brought
// the peer's values, or has failed.
func (d *Daemon) keepUp(ctx context.Context, p *peer, tried func()) {
	for pause := time.Duration(0); ; {
		began := time.Now()
		err := d.stream(ctx, p, tried)
		tried()
		d.mutex.Lock()
		p.connected = standing{}
		d.advance()
		d.mutex.Unlock()
		if ctx.Err() != nil {
			return
		}
		d.config.Logger.Debug("no stream of attributes", "peer", p.name, "error", err)
		pause = min(2*pause+10*time.Millisecond, redialInterval)
		if time.Since(began) > steadyAfter {
			pause = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-p.redial:
		case <-time.After(pause):
		}
	}
}

func (d *Daemon) stream(ctx context.Context, p *peer, caughtUp func()) error {
	conn, err := d.config.Mesh.Dial(ctx, p.name, valuesService)
	if err != nil {
		return err
	}
	defer conn.Close()
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { wake.HangUp(conn) })()

	// Reading all the time tells at once when the peer restarts.
	answers := make(chan batch, 1)
	group.Go(func() error {
		for {
			answer, err := codec.Read[batch](conn)
			if err != nil {
				return err
			}
			select {
			case answers <- answer:
			default:
				return errors.New("the peer answered out of turn")
			}
		}
	})
	group.Go(func() error {
		for whole := true; ; whole = false {
			if err := d.exchange(ctx, conn, answers, p, whole); err != nil {
				return err
			}
			caughtUp()
			if err := p.awaitWork(ctx); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

func (p *peer) awaitWork(ctx context.Context) error {
	var later <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.urgent:
			return nil
		case <-later:
			return nil
		case <-p.learned:
			if later == nil {
				later = time.After(relayDelay)
			}
		}
	}
}

// exchange sends what the peer lacks, or the whole table, and waits for the answer.
func (d *Daemon) exchange(ctx context.Context, conn net.Conn, answers <-chan batch, p *peer, whole bool) error {
	d.mutex.Lock()
	count, entries := d.table.Changes(), d.table.Since(p.applied, p.name)
	if whole {
		entries = d.table.Since(0, "")
	}
	d.mutex.Unlock()

	connected := p.connected
	if len(entries) > 0 {
		// A megabyte a second is slower than any link that a cluster could run on.
		patience := d.config.Mesh.Patience(p.name) + time.Duration(len(entries))*200*time.Microsecond
		timeout := time.AfterFunc(patience, func() { wake.HangUp(conn) })
		defer timeout.Stop()
		if err := codec.Write(conn, batch{d.config.Boot, entries}); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case answer := <-answers:
			d.merge(p.name, answer)
			connected = standing{answer.Boot, true}
		}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if p.applied != count || p.connected != connected {
		p.applied, p.connected = count, connected
		d.advance()
	}
	return nil
}

func (d *Daemon) merge(from string, b batch) {
	if len(b.Entries) == 0 {
		return
	}
	d.change(func(t *table.Table) {
		now := time.Now()
		for _, e := range b.Entries {
			t.Merge(e, from, now)
		}
	})
}

// serve answers a peer's stream.
func (d *Daemon) serve(ctx context.Context, from string, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { wake.HangUp(conn) })()
	d.wake(from)
	for first := true; ; first = false {
		b, err := codec.Read[batch](conn)
		if err != nil {
			return
		}
		d.merge(from, b)
		answer := batch{Boot: d.config.Boot}
		if first {
			d.mutex.Lock()
			answer.Entries = d.table.Since(0, "")
			d.mutex.Unlock()
		}
		if codec.Write(conn, answer) != nil {
			return
		}
	}
}

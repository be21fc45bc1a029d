package guard

import (
	"context"
	"sync"

	"systole/agent/core/ledger"
	"systole/agent/core/watchdog"
)

// Promises holds what a node says of its watchdog when a session begins. A change
// ends the open session, so that the elected node opens another and commits it.
// The zero value promises nothing.
type Promises struct {
	mu      sync.Mutex
	current watchdog.Promise
	// valid ends when the promise changes.
	valid context.Context
	end   context.CancelFunc
}

// Set changes the promise.
func (p *Promises) Set(promise watchdog.Promise) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != promise && p.valid != nil {
		p.end()
		p.valid = nil
	}
	p.current = promise
}

// Begin puts the promise in an arrival, and returns the context of a session that carries it.
func (p *Promises) Begin(ctx context.Context, arrival *ledger.Arrival) (context.Context, context.CancelFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.valid == nil {
		p.valid, p.end = context.WithCancel(context.Background())
	}
	arrival.Watchdog, arrival.Disks = p.current.Watchdog, p.current.Disks
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.valid, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Package session is the ordered stream between the elected node and one
// executor: a hello, a welcome with the executor's whole state, then orders one
// way and updates the other.
//
// Nothing is ever resent. If the stream breaks, the elected node opens another
// session, and the new welcome says what became of its orders.
package session

import (
	"context"
	"net"
	"sync"

	"systole/cib"
	"systole/internal/codec"
	"systole/internal/wake"
)

// Hello opens a session.
type Hello struct{ Stamp cib.Stamp }

// queue collects what one goroutine makes for another to send. It needs no
// bound of its own: a plan has only so many orders, each order has one update,
// and a stream that stalls is closed.
type queue[T any] struct {
	mu    sync.Mutex
	items []T
	ready chan struct{}
}

func newQueue[T any]() *queue[T] { return &queue[T]{ready: make(chan struct{}, 1)} }

func (q *queue[T]) add(items ...T) {
	q.mu.Lock()
	q.items = append(q.items, items...)
	q.mu.Unlock()
	wake.Nudge(q.ready)
}

// send writes the queue out in batches, calling before ahead of each.
func (q *queue[T]) send(ctx context.Context, conn net.Conn, before func()) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-q.ready:
		}
		q.mu.Lock()
		batch := q.items
		q.items = nil
		q.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		before()
		if err := codec.Write(conn, batch); err != nil {
			return err
		}
	}
}

func receive[T any](conn net.Conn, take func([]T) error) error {
	for {
		batch, err := codec.Read[[]T](conn)
		if err == nil {
			err = take(batch)
		}
		if err != nil {
			return err
		}
	}
}

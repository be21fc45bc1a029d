package controller

import "time"

// The links to remote nodes share their controllers' processors and network. Orders for a thousand nodes at once would
// delay the heartbeats that keep those nodes from being fenced, so at most windowSize orders are in flight. An order older
// than windowAge no longer counts, since it is waiting for its agent and costs the controller nothing.
const (
	windowSize = 256
	windowAge  = 2 * time.Second
)

type window struct {
	// sent has the orders that may still count, oldest first.
	sent    []*flight
	counted int
}

func (w *window) full() bool { return w.counted >= windowSize }

func (w *window) add(now time.Duration, f *flight) {
	f.countsUntil = now + windowAge
	w.sent = append(w.sent, f)
	w.counted++
}

func (w *window) remove(f *flight) {
	if f.countsUntil != 0 {
		f.countsUntil = 0
		w.counted--
	}
}

func (w *window) expire(now time.Duration) {
	for len(w.sent) > 0 && w.sent[0].countsUntil <= now {
		w.remove(w.sent[0])
		w.sent[0], w.sent = nil, w.sent[1:]
	}
}

package controller

import "time"

// Remote nodes have a share of their controllers' processors and links, and
// orders for a thousand of them at once would crowd out the heartbeats that keep
// them from being fenced. So only windowSize are in flight. One that takes longer
// than windowAge is waiting for its agent, not for the cluster, and counts no more.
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

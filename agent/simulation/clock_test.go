package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"
)

type event struct {
	at    time.Duration
	order int
	// in is the agent in whose process it happens, or nil.
	in *agent
	do func()
}

func (e *event) precedes(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// agenda is a binary heap. container/heap would allocate twice for each event, at a twentieth of a seed's time.
type agenda []event

func (a *agenda) push(e event) {
	*a = append(*a, e)
	heap, at := *a, len(*a)-1
	for at > 0 && e.precedes(&heap[(at-1)/2]) {
		heap[at], at = heap[(at-1)/2], (at-1)/2
	}
	heap[at] = e
}

func (a *agenda) pop() event {
	heap, size := *a, len(*a)-1
	first, last, at := heap[0], heap[size], 0
	for child := 1; child < size; child = 2*at + 1 {
		if child+1 < size && heap[child+1].precedes(&heap[child]) {
			child++
		}
		if last.precedes(&heap[child]) {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at], *a = last, heap[:size]
	return first
}

// clock is true time, and the source of all chance.
type clock struct {
	*rand.Rand
	now    time.Duration
	agenda agenda
	order  int
	// violation is the first promise that was broken.
	violation string
	// trace is kept only when a seed is run again to be looked at.
	trace func(string)
}

func (c *clock) after(delay time.Duration, do func()) { c.schedule(delay, nil, do) }

func (c *clock) schedule(delay time.Duration, in *agent, do func()) {
	c.order++
	c.agenda.push(event{c.now + delay, c.order, in, do})
}

func (c *clock) between(low, high time.Duration) time.Duration {
	return low + time.Duration(c.Int64N(int64(high-low)+1))
}

func (c *clock) chance(percent int) bool { return c.IntN(100) < percent }

func (c *clock) runFor(span time.Duration) {
	end := c.now + span
	for len(c.agenda) > 0 && c.agenda[0].at <= end && c.violation == "" {
		next := c.agenda.pop()
		c.now = next.at
		if next.in != nil {
			next.in.run(next.do)
		} else {
			next.do()
		}
	}
	c.now = end
}

func (c *clock) logf(format string, args ...any) {
	if c.trace != nil {
		c.trace(fmt.Sprintf("%9.3f ", c.now.Seconds()) + fmt.Sprintf(format, args...))
	}
}

func (c *clock) violate(format string, args ...any) {
	if c.violation == "" {
		c.violation = fmt.Sprintf("at %s: ", c.now) + fmt.Sprintf(format, args...)
		c.logf("VIOLATION %s", c.violation)
	}
}

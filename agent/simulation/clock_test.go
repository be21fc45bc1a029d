package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"
)

type event struct {
	at    time.Duration
	order int
	do    func()
}

type agenda []event

func (a agenda) Len() int { return len(a) }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(event)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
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

func (c *clock) after(delay time.Duration, do func()) {
	c.order++
	heap.Push(&c.agenda, event{c.now + delay, c.order, do})
}

func (c *clock) between(low, high time.Duration) time.Duration {
	return low + time.Duration(c.Int64N(int64(high-low)+1))
}

func (c *clock) chance(percent int) bool { return c.IntN(100) < percent }

func (c *clock) runFor(span time.Duration) {
	end := c.now + span
	for len(c.agenda) > 0 && c.agenda[0].at <= end && c.violation == "" {
		next := heap.Pop(&c.agenda).(event)
		c.now = next.at
		next.do()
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

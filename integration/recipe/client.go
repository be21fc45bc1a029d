package recipe

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"systole/internal/testenv"
)

const (
	// requestEvery is how often a client begins a request. It does not wait for the one before, so
	// no timeout of its own adds to an outage.
	requestEvery = 20 * time.Millisecond
	// requestTimeout bounds the requests that are under way.
	requestTimeout = time.Second
	// steadyReplies is how many replies show that a service is back.
	steadyReplies = 25
)

// Client uses a service again and again, and notes when it was served.
type Client struct {
	// Stop ends the requests, and waits for those under way.
	Stop func()

	t       testing.TB
	mutex   sync.Mutex
	replies []reply
}

type reply struct {
	request   int
	asked, at time.Time
}

// StartClient makes numbered requests until the test ends, and returns once they are served.
func StartClient(t testing.TB, request func(ctx context.Context, number int) error) *Client {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c := &Client{t: t, Stop: func() { cancel(); running.Wait() }}
	ask := func(number int) {
		asked := time.Now()
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if request(ctx, number) == nil {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.replies = append(c.replies, reply{number, asked, time.Now()})
		}
	}
	running.Go(func() {
		for number := 0; ctx.Err() == nil; number++ {
			running.Go(func() { ask(number) })
			time.Sleep(requestEvery)
		}
	})
	t.Cleanup(c.Stop)
	c.awaitService()
	return c
}

func (c *Client) repliesSoFar() []reply {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.replies
}

// awaitService waits for replies to requests that have yet to begin.
func (c *Client) awaitService() {
	c.t.Helper()
	now := time.Now()
	testenv.Eventually(c.t, "the client is served", func() bool {
		replies := c.repliesSoFar()
		first := slices.IndexFunc(replies, func(r reply) bool { return r.asked.After(now) })
		return first >= 0 && len(replies)-first >= steadyReplies
	})
}

// Outage runs a step, waits until the client is served again, and returns the longest time between two replies.
func (c *Client) Outage(step func()) (longest time.Duration) {
	c.t.Helper()
	lastBefore := len(c.repliesSoFar()) - 1
	step()
	c.awaitService()
	replies := c.repliesSoFar()[lastBefore:]
	for i := 1; i < len(replies); i++ {
		longest = max(longest, replies[i].at.Sub(replies[i-1].at))
	}
	return longest
}

// Through runs a step, and logs its outage.
func (c *Client) Through(name string, step func()) {
	c.t.Helper()
	c.t.Logf("%s: no service for %v", name, c.Outage(step).Round(10*time.Millisecond))
}

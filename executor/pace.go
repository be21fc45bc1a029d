package executor

import (
	"runtime"
	"sync"
	"time"
)

// settling is how long an action counts against the bound. One that takes longer
// is waiting for something other than the processor, and must not hold others up.
const settling = 250 * time.Millisecond

// pace bounds how many actions are in their first moments at once, so that a
// plan of thousands does not starve the node.
type pace chan struct{}

func newPace() pace { return make(pace, 8*runtime.GOMAXPROCS(0)) }

// enter waits for a turn, and returns the function that ends it.
func (p pace) enter() (leave func()) {
	p <- struct{}{}
	release := sync.OnceFunc(func() { <-p })
	timer := time.AfterFunc(settling, release)
	return func() {
		timer.Stop()
		release()
	}
}

package controller

import (
	"fmt"
	"time"

	"systole/cib"
)

// A resource that keeps failing soon after its start is restarted without delay freeRelapses times. Then its restarts on
// that node are firstPause apart, and the pause doubles up to longestPause. A move to another node is never delayed.
const (
	freeRelapses = 10
	firstPause   = time.Second
	longestPause = 30 * time.Second
)

// backoff has the time at which each resource that keeps failing was last started or promoted.
type backoff map[actionKey]time.Duration

func pauseAfter(relapses int) time.Duration {
	if relapses <= freeRelapses {
		return 0
	}
	return min(firstPause<<min(relapses-freeRelapses-1, 16), longestPause)
}

func (b backoff) count(now time.Duration, s *step) {
	if !activates(s.Action) {
		return
	}
	if s.node.records[s.Resource].Relapses > 0 {
		b[keyOf(s.Action)] = now
	} else {
		delete(b, keyOf(s.Action))
	}
}

func (d *dispatcher) holdForRelapses(s *step) hold {
	last, counted := d.backoff[keyOf(s.Action)]
	if !counted {
		return hold{}
	}
	relapses := s.node.records[s.Resource].Relapses
	pause := pauseAfter(relapses)
	if d.world.Now >= last+pause {
		return hold{}
	}
	const text = "%s has failed on %s %d times in a row, each soon after it started, so it is now restarted only every %s"
	return hold{ruleRelapses, fmt.Sprintf(text, cib.BaseName(s.Resource), s.Node, relapses, pause)}
}

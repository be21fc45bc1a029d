// Package wake has the ways in which a goroutine that waits is woken.
package wake

import (
	"context"
	"time"
)

// Nudge wakes whoever waits on a channel with room for one. It never blocks:
// nudges that come before the last is taken count as one.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// After sleeps, and reports whether the time ran out and the context has not.
func After(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

var epoch = time.Now()

// InStep returns the wait of a periodic chore: its period, moved by up to a half so as to end on a whole
// number of periods since the process began. Chores that keep in step wake an idle process once for all.
func InStep(period time.Duration) time.Duration {
	now := time.Since(epoch)
	return (now + period).Round(period) - now
}

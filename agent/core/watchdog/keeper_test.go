package watchdog

import (
	"testing"
	"time"
)

type counter struct {
	timeout time.Duration
	armed   bool
	feeds   int
	rewound time.Duration
}

func (c *counter) Timeout() time.Duration { return c.timeout }
func (c *counter) Feed() error            { c.feeds++; return nil }
func (c *counter) Disarm() error          { c.armed = false; return nil }

func (c *counter) Rewind(timeout time.Duration) error {
	c.rewound = timeout
	return nil
}

func keeperOf(c *counter) *Keeper {
	return &Keeper{Open: func(timeout time.Duration) (Device, error) {
		c.armed, c.timeout = true, timeout
		return c, nil
	}}
}

func TestANodeWithoutStandingNeverOpensItsWatchdog(t *testing.T) {
	var device counter
	k := keeperOf(&device)
	k.Advance(Situation{Now: 1, Lease: 0, Tolerance: time.Second, Wanted: true})
	k.Advance(Situation{Now: 2, Lease: 9, Tolerance: time.Second})
	if device.armed {
		t.Error("it was armed")
	}
}

func TestFeedingEndsWithTheLeaseAndDisarmingWaitsForTheLedger(t *testing.T) {
	var device counter
	k := keeperOf(&device)
	s := Situation{Now: 1, Lease: 9, Tolerance: 3 * time.Second, Wanted: true}
	if s.Committed = k.Advance(s); s.Committed != 4*time.Second || device.feeds != 1 {
		t.Fatalf("promised %s after %d feeds", s.Committed, device.feeds)
	}
	s.Now = 9
	if k.Advance(s); device.feeds != 1 {
		t.Error("it was fed after the lease")
	}
	s.Wanted = false
	if promise := k.Advance(s); promise != 0 || !device.armed {
		t.Errorf("promised %s, armed %t, while the ledger counts on it", promise, device.armed)
	}
	s.Committed = 0
	if k.Advance(s); device.armed {
		t.Error("it stayed armed")
	}
}

func TestALongerToleranceDoesNotStretchWhatWasCommitted(t *testing.T) {
	var device counter
	k := keeperOf(&device)
	// A majority last answered at 1 s, and the agent has restarted since it promised 4 s.
	s := Situation{Now: 2 * time.Second, Lease: 61 * time.Second, Tolerance: time.Minute, Wanted: true, Committed: 4 * time.Second}
	if promise := k.Advance(s); promise != 0 || device.timeout != s.Committed {
		t.Errorf("promised %s with a timeout of %s", promise, device.timeout)
	}
	s.Now = 5 * time.Second
	if k.Advance(s); device.feeds != 1 {
		t.Error("it was fed after the others have begun to count")
	}
}

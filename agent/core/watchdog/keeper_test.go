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
	s := Situation{Now: 2 * time.Second, Lease: 61 * time.Second, Tolerance: time.Minute, Wanted: true,
		Committed: 4 * time.Second}
	if promise := k.Advance(s); promise != 0 || device.timeout != s.Committed {
		t.Errorf("promised %s with a timeout of %s", promise, device.timeout)
	}
	s.Now = 5 * time.Second
	if k.Advance(s); device.feeds != 1 {
		t.Error("it was fed after the others have begun to count")
	}
}

func TestARestartLengthensTheCountOnlyByWhatTheLedgerGrants(t *testing.T) {
	var device counter
	k := keeperOf(&device)
	s := Situation{Now: 1, Lease: 9, Tolerance: 3 * time.Second, Wanted: true, Committed: 4 * time.Second}
	if k.Advance(s); !k.AwaitsGrace() || device.rewound != 0 {
		t.Fatalf("it was set to %s with no grace", device.rewound)
	}
	s.Grace = 30 * time.Second
	if k.Advance(s); k.AwaitsGrace() || device.rewound != 34*time.Second {
		t.Errorf("it was set to %s", device.rewound)
	}
}

func TestAMessageEndsTheFeedingForGood(t *testing.T) {
	var device counter
	k := keeperOf(&device)
	s := Situation{Now: time.Second, Tolerance: 3 * time.Second, Wanted: true, Committed: 4 * time.Second}
	s.Disks = Disks{Committed: "a", Readings: []Reading{{ID: "a", Began: time.Second, Marked: time.Hour}}}
	if k.Advance(s); device.feeds != 1 {
		t.Fatal("a disk with no message gave no lease")
	}
	s.Lease, s.Disks.Readings[0].Reset = time.Hour, true
	k.Advance(s)
	k.Advance(Situation{Now: time.Second, Lease: time.Hour, Tolerance: 3 * time.Second})
	if k.Disarm(); device.feeds != 1 || !device.armed || device.rewound != ResetTimeout || !k.Obeyed() {
		t.Errorf("after the message: %+v", device)
	}
}

func TestANodeWithDisksIsFedOnlyOnFreshAnswersOrBehindItsMark(t *testing.T) {
	const acknowledged, ms = time.Second, time.Millisecond
	for _, c := range []struct {
		now, marked     time.Duration
		fed, needsDisks bool
	}{
		{now: acknowledged + 740*ms, fed: true},
		{now: acknowledged + 750*ms, needsDisks: true},
		{now: 2 * time.Second, marked: 2 * time.Second, needsDisks: true},
		{now: 2 * time.Second, marked: 2001 * ms, fed: true, needsDisks: true},
	} {
		var device counter
		k := keeperOf(&device)
		k.Advance(Situation{
			Now: c.now, Lease: acknowledged + 3*time.Second, Tolerance: 3 * time.Second, Wanted: true, Committed: 3 * time.Second,
			Disks: Disks{Committed: "a", Readings: []Reading{{ID: "a", Began: c.now, Marked: c.marked}}},
		})
		if fed := device.feeds > 0; fed != c.fed || k.NeedsDisks() != c.needsDisks {
			t.Errorf("%+v: fed is %t, and needs disks %t", c, fed, k.NeedsDisks())
		}
	}
}

func TestAnAnswerThatIsLateFeedsWithAShorterTimeout(t *testing.T) {
	const ms = time.Millisecond
	var device counter
	k := keeperOf(&device)
	// The lease ends at 750 ms, and the others wait for twice the timeout from then.
	s := Situation{Lease: 3 * time.Second, Tolerance: 3 * time.Second, Wanted: true, Committed: 3 * time.Second}
	s.Disks = Disks{Committed: "a", Readings: []Reading{{}}}
	for _, step := range []struct{ now, rewound time.Duration }{
		{700 * ms, 3 * time.Second}, {1700 * ms, 0}, {1800 * ms, 2 * time.Second}, {2700 * ms, 2 * time.Second}, {2750 * ms, 0},
	} {
		s.Now, device.rewound = step.now, 0
		if k.Advance(s); device.rewound != step.rewound {
			t.Errorf("at %s it was set to %s", step.now, device.rewound)
		}
	}
	s.Lease = s.Now + s.Tolerance
	if k.Advance(s); device.rewound != 3*time.Second || device.feeds != 2 {
		t.Errorf("with a new lease: %+v", device)
	}
}

// Whichever disks a node has read and a message has reached: if it counts as delivered, the other disks give no lease.
func TestADeliveredMessageLeavesNoLease(t *testing.T) {
	for count := 1; count <= 3; count++ {
		for known := range 1 << count {
			for reached := range 1 << count {
				spared, written := afterMessage(count, known, reached)
				delivered := spared.Committed.Delivered(written)
				if spared.Committed != "" && delivered == (spared.lease(4*time.Second) > 0) {
					t.Errorf("%q with a message on %v: delivered is %t", spared.Committed, written, delivered)
				}
				if spared.Committed != "" && len(written) > count/2 && !delivered {
					t.Errorf("%q is not reached by the majority %v", spared.Committed, written)
				}
			}
		}
	}
}

func TestAMessageIsNotDeliveredToANodeThatWatchesNoDisk(t *testing.T) {
	if DiskSet("").Delivered([]string{"a"}) || DiskSet("b").Delivered([]string{"a"}) {
		t.Error("it counts as delivered")
	}
}

func TestAWatchdogThatTheLastRunLeftCountingIsDisarmedIfItIsNoLongerWanted(t *testing.T) {
	device := counter{armed: true}
	k := keeperOf(&device)
	k.Inherited = true
	for range 2 {
		k.Advance(Situation{Now: 1, Lease: 9, Tolerance: time.Second})
	}
	if device.armed {
		t.Error("it still counts")
	}
}

// afterMessage returns what a node still reads of count disks once a message is on some, and the IDs of those.
// The bits of known are the disks whose IDs the node has read; those of reached, the disks with the message.
func afterMessage(count, known, reached int) (spared Disks, written []string) {
	var all Disks
	for i := range count {
		reading := Reading{Began: time.Second, Marked: time.Hour}
		if known&(1<<i) != 0 {
			reading.ID = string(rune('a' + i))
		}
		all.Readings = append(all.Readings, reading)
		if reached&(1<<i) != 0 {
			written, reading = append(written, string(rune('a'+i))), Reading{}
		}
		spared.Readings = append(spared.Readings, reading)
	}
	spared.Committed = all.Promise()
	return spared, written
}

func TestAPromiseThatIsCommittedAfterTheDeviceWasLetGoIsKept(t *testing.T) {
	var device counter
	k := keeperOf(&device)
	promise := k.Advance(Situation{Now: 1, Lease: 9, Tolerance: time.Second, Wanted: true})
	k.Advance(Situation{Now: 2, Lease: 9, Tolerance: time.Second})
	message := Disks{Readings: []Reading{{ID: "a", Reset: true}}}
	k.Advance(Situation{Now: 10, Lease: 9, Tolerance: time.Second, Committed: promise, Disks: message})
	if !device.armed || device.rewound != ResetTimeout {
		t.Errorf("armed %t, with %s left", device.armed, device.rewound)
	}
}

package fencer

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/executor/fence"
	"systole/internal/api"
)

// margin covers clocks that run at slightly different rates, and the time that
// it takes to kill an agent or to reset a machine.
const margin = time.Second

// maxPause bounds the wait between rounds of failed attempts.
const maxPause = 30 * time.Second

// Demand is a standing wish that a node be fenced or unfenced.
type Demand struct {
	Target   string
	Action   cib.Task
	Reason   string
	Unfenced cib.Pairs
	// Since is the ledger's index when the demand arose.
	Since uint64
}

func (d Demand) concerns(a *ledger.Attempt) bool {
	return a.Target == d.Target && (a.Action == cib.TaskOn) == (d.Action == cib.TaskOn)
}

// Met returns the attempt that has met the demand, or nil.
func (d Demand) Met(l *ledger.State) *ledger.Attempt {
	for i := len(l.Attempts) - 1; i >= 0 && l.Attempts[i].ID > d.Since; i-- {
		if a := &l.Attempts[i]; d.concerns(a) && a.State == api.FenceDone {
			return a
		}
	}
	return nil
}

// failures returns the failed attempts since the last success, latest first.
func (d Demand) failures(l *ledger.State) (failed []*ledger.Attempt) {
	for i := len(l.Attempts) - 1; i >= 0; i-- {
		switch a := &l.Attempts[i]; {
		case !d.concerns(a) || a.Open():
		case a.State == api.FenceDone || a.Boot != l.Members[d.Target].Boot:
			return failed
		default:
			failed = append(failed, a)
		}
	}
	return failed
}

// means lists the runners to try in turn: this node first, the target last.
// An empty name stands for the target's watchdog.
func (d Demand) means(w World) (runners []string) {
	able := func(p liveness.Peer) bool {
		return p.Verdict == liveness.Heard && !p.Witness && len(w.levels(d.Target, p.Name)) > 0
	}
	target := w.Peers.Peer(d.Target)
	if d.Action == cib.TaskOn && able(target) {
		// Some devices can unfence only from the node itself, and the others do not mind.
		return []string{d.Target}
	}
	if d.Target != w.Self && able(w.Peers.Peer(w.Self)) {
		runners = append(runners, w.Self)
	}
	for _, peer := range w.Peers.Peers {
		if peer.Name != w.Self && peer.Name != d.Target && able(peer) {
			runners = append(runners, peer.Name)
		}
	}
	if d.Action != cib.TaskOn && w.Ledger.Members[d.Target].Watchdog > 0 {
		runners = append(runners, "")
	}
	if len(runners) == 0 && able(target) {
		runners = append(runners, d.Target)
	}
	return runners
}

// Obstacle says why the demand cannot be met for now: nothing can fence the
// target, or every means has failed since the demand arose. Otherwise it is nil.
func (d Demand) Obstacle(w World) error {
	means := d.means(w)
	if len(means) == 0 {
		return fmt.Errorf("no fence device can fence %s; add one, or power %[1]s off and run: systole fence confirm %[1]s", d.Target)
	}
	failed := d.failures(w.Ledger)
	if len(failed) >= len(means) && failed[len(means)-1].ID > d.Since {
		return fmt.Errorf("fencing %s failed: %s", d.Target, failed[0].Error)
	}
	return nil
}

// Fencer is the elected node's part. Make a new one for each term: its waits
// then begin again, which is what makes them safe.
type Fencer struct {
	// ends is when the wait for each open attempt is over.
	ends map[uint64]time.Duration
	// paused has the pause that follows each target's latest round of failures.
	paused map[string]pause
}

type pause struct {
	attempt, revision uint64
	until             time.Duration
}

// New returns a fencer that has seen nothing yet.
func New() *Fencer {
	return &Fencer{ends: map[uint64]time.Duration{}, paused: map[string]pause{}}
}

// Advance returns what must be committed now for the demands to be met.
func (f *Fencer) Advance(w World, demands []Demand) (proposals []ledger.Proposal) {
	open := map[uint64]bool{}
	var active []*ledger.Attempt
	for i := range w.Ledger.Attempts {
		a := &w.Ledger.Attempts[i]
		if !a.Open() {
			continue
		}
		open[a.ID] = true
		if end := f.end(w, a); end != nil {
			proposals = append(proposals, ledger.Proposal{Key: fmt.Sprint("conclude ", a.ID), Command: ledger.Command{Conclude: end}})
		}
		// An attempt whose runner is gone stays open until it expires, since it
		// may yet act, but nobody waits for it.
		if runner := w.Peers.Peer(a.Runner); a.Watchdog || runner.Verdict != liveness.Lost && runner.Last.Incarnation <= a.Incarnation {
			active = append(active, a)
		}
	}
	maps.DeleteFunc(f.ends, func(id uint64, _ time.Duration) bool { return !open[id] })

	for _, d := range demands {
		if slices.ContainsFunc(active, func(a *ledger.Attempt) bool { return a.Target == d.Target || !w.Policy.Concurrent }) {
			continue
		}
		if a := f.attempt(w, d); a != nil {
			active = append(active, a)
			proposals = append(proposals, ledger.Proposal{Key: "fence " + d.Target, Command: ledger.Command{Intend: a}})
		}
	}
	return proposals
}

// end concludes an attempt that its runner has not: a watchdog has had its
// time, or the runner's deadline has passed.
func (f *Fencer) end(w World, a *ledger.Attempt) *ledger.Conclude {
	switch {
	case !f.waited(w, a):
		return nil
	case a.Watchdog && w.Peers.Peer(a.Target).Reachable() && w.Peers.Peer(a.Target).Last.Boot == a.Boot:
		return &ledger.Conclude{ID: a.ID, At: w.Wall, Error: "its watchdog did not reset it"}
	case a.Watchdog:
		return &ledger.Conclude{ID: a.ID, At: w.Wall, Devices: []string{"watchdog"}}
	}
	return &ledger.Conclude{ID: a.ID, At: w.Wall, Error: fmt.Sprintf("%s gave no result within %s", a.Runner, a.Timeout)}
}

// waited reports whether an open attempt has had its time.
func (f *Fencer) waited(w World, a *ledger.Attempt) bool {
	wait := a.Timeout + margin
	if a.Watchdog {
		// The target feeds its watchdog while a majority acknowledges it, so the
		// wait begins only once a majority is known to hold the intent.
		holds := func(p liveness.Peer) bool { return p.Last.Applied >= a.ID }
		if _, begun := f.ends[a.ID]; !begun && !w.Peers.Majority(holds) {
			return false
		}
		// Linux feeds it once more when the agent dies, which may be just before the
		// reset. The attempt's timeout covers that only if the lease is over already.
		if !w.Peers.Majority(func(p liveness.Peer) bool { return holds(p) && p.HasLost(a.Target) }) {
			wait += w.Ledger.Members[a.Target].Watchdog
		}
	}
	if end, begun := f.ends[a.ID]; !begun || w.Now+wait < end {
		f.ends[a.ID] = w.Now + wait
	}
	return w.Now >= f.ends[a.ID]
}

func (f *Fencer) attempt(w World, d Demand) *ledger.Attempt {
	means, failed := d.means(w), d.failures(w.Ledger)
	if len(means) == 0 || f.pausing(w, d, failed, len(means)) {
		return nil
	}
	delete(f.paused, d.Target)
	member := w.Ledger.Members[d.Target]
	a := &ledger.Attempt{
		Fence: api.Fence{
			Target: d.Target, Boot: member.Boot, Action: d.Action, State: api.FencePending,
			Origin: w.Self, Reason: d.Reason, Runner: means[len(failed)%len(means)], Began: w.Wall,
		},
		Unfenced: d.Unfenced,
	}
	if a.Runner == "" {
		a.Watchdog, a.Timeout = true, max(w.Peers.Timing.Tolerance, member.Watchdog)+member.Watchdog
		return a
	}
	runner := w.Peers.Peer(a.Runner).Last
	a.Timeout = fence.Budget(w.Policy.Topology, w.Policy.Target(d.Target), d.Action, w.Policy.Timeout) + margin
	a.Incarnation, a.NotAfter = runner.Incarnation, runner.Clock+a.Timeout
	return a
}

// pausing reports whether to rest after a whole round of failures. The rest
// doubles with each round, and a change to the configuration ends it.
func (f *Fencer) pausing(w World, d Demand, failed []*ledger.Attempt, means int) bool {
	if len(failed) == 0 || len(failed)%means != 0 {
		return false
	}
	revision := w.Ledger.Config().Number
	p := f.paused[d.Target]
	if p.attempt != failed[0].ID {
		p = pause{failed[0].ID, revision, w.Now + min(time.Second<<min(len(failed)/means-1, 8), maxPause)}
		f.paused[d.Target] = p
	}
	return w.Now < p.until && p.revision == revision
}

package fencer

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/watchdog"
	"systole/cib"
	"systole/internal/api"
)

// margin is added to each wait. It covers clocks that run at slightly different
// rates, and the time that it takes to kill an agent or to reset a machine.
const margin = time.Second

// MaxPause bounds the wait between rounds of failed attempts.
const MaxPause = 30 * time.Second

// Pause is the wait after so many rounds of failed attempts. It doubles with each.
func Pause(rounds int) time.Duration { return min(time.Second<<min(rounds-1, 8), MaxPause) }

// Fencer turns demands into attempts, on the elected node. Make a new one for each
// term: its waits must then begin again, or they could end too early.
type Fencer struct {
	// ends is when the wait for each open attempt is over.
	ends map[uint64]time.Duration
	// paused has the pause that follows each target's latest round of failures.
	paused map[string]pause
	// proposed are the attempts that may be on their way into the ledger, by target.
	proposed map[string]proposal
}

// proposal is an attempt that was proposed at a time, and at an index of the ledger.
type proposal struct {
	*ledger.Attempt
	at    time.Duration
	index uint64
}

type pause struct {
	attempt, revision uint64
	until             time.Duration
}

// New returns a fencer that has seen nothing yet.
func New() *Fencer {
	return &Fencer{ends: map[uint64]time.Duration{}, paused: map[string]pause{}, proposed: map[string]proposal{}}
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
			proposals = append(proposals,
				ledger.Proposal{Key: fmt.Sprint("conclude ", a.ID), Command: ledger.Command{Conclude: end}})
		}
		if w.isActive(a) {
			active = append(active, a)
		}
	}
	maps.DeleteFunc(f.ends, func(id uint64, _ time.Duration) bool { return !open[id] })
	maps.DeleteFunc(f.proposed, func(target string, p proposal) bool {
		arrived := func(a ledger.Attempt) bool { return a.Target == target && a.ID > p.index }
		return w.Now > p.at+w.Peers.Timing.Tolerance || slices.ContainsFunc(w.Ledger.Attempts, arrived)
	})

	// This node's own fencing comes last, since it must first finish fencing the others.
	isOwn := func(d Demand) bool { return d.Target == w.Self }
	own := slices.DeleteFunc(slices.Clone(demands), func(d Demand) bool { return !isOwn(d) })
	demands = append(slices.DeleteFunc(slices.Clone(demands), isOwn), own...)
	for _, d := range demands {
		if slices.ContainsFunc(active, func(a *ledger.Attempt) bool { return holdsBack(a, d) || !w.Policy.Concurrent }) {
			continue
		}
		if a := f.attempt(w, d); a != nil && !f.crosses(a) {
			active, f.proposed[d.Target] = append(active, a), proposal{a, w.Now, w.Ledger.Index}
			proposals = append(proposals, ledger.Proposal{Key: "fence " + d.Target, Command: ledger.Command{Intend: a}})
		}
	}
	return proposals
}

// crosses reports whether an attempt's target may be about to fence its runner.
func (f *Fencer) crosses(a *ledger.Attempt) bool {
	other, proposed := f.proposed[a.Runner]
	return proposed && a.Runner != a.Target && crossfire(a, other.Attempt)
}

// holdsBack reports whether a demand must wait for an attempt: one against the same
// node, or one that the demand's target is running against another.
func holdsBack(a *ledger.Attempt, d Demand) bool {
	return a.Target == d.Target || a.Runner == d.Target && a.Action != cib.TaskOn && d.Action != cib.TaskOn
}

// isActive reports whether an attempt is being carried out. An attempt whose runner is lost is
// not, and holds up no other. It stays open all the same, since it may yet act.
func (w World) isActive(a *ledger.Attempt) bool {
	return a.Open() && (a.Watchdog || w.Peers.Peer(a.Runner).Verdict != liveness.Lost && !w.runnerEnded(a))
}

// runnerEnded reports whether the agent that was to run an attempt is known to be
// dead, and with it the fence agents that it had started.
func (w World) runnerEnded(a *ledger.Attempt) bool {
	if a.Watchdog {
		return false
	}
	runner := w.Ledger.Members[a.Runner]
	// A node that was only cut off from its storage keeps running until it learns of that.
	poweredOff := runner.Standing == ledger.Fenced && !w.Policy.leavesRunning(latestFencing(w.Ledger, a.Runner))
	stopped := poweredOff || runner.Standing == ledger.Departed
	return w.Peers.Peer(a.Runner).Last.Incarnation > a.Incarnation || runner.Boot == a.RunnerBoot && stopped
}

// end concludes an attempt for which no runner will report: the wait for a watchdog
// is over, the runner's deadline has passed, or the runner has died.
func (f *Fencer) end(w World, a *ledger.Attempt) *ledger.Conclude {
	end, target := &ledger.Conclude{ID: a.ID, At: w.Wall}, w.Peers.Peer(a.Target)
	member := w.Ledger.Members[a.Target]
	switch unguarded := disarmed(a.Target, member); {
	case a.Watchdog && unguarded != nil:
		end.Error = unguarded.Error()
	case a.Watchdog && member.MayHold() && member.Watchdog == 0:
		// The attempt was proposed while that was on its way into the ledger.
		end.Error = "it has taken back the promise of its watchdog"
	case !f.waited(w, a):
		return nil
	case w.runnerEnded(a):
		end.Error = fmt.Sprintf("the agent of %s ended before it had a result", a.Runner)
	case !a.Watchdog:
		end.Error = fmt.Sprintf("%s gave no result within %s", a.Runner, a.Timeout)
	case member.Disks != "":
		end.Error = "it has begun to watch shared disks, which keep its watchdog fed"
	case target.Running() && target.Last.Boot == a.Boot:
		end.Error = "its watchdog did not reset it"
		if hearsItself(target) {
			end.Findings = []api.DeviceFinding{w.Policy.Finding(api.WatchdogDevice, a.Target, api.DidNothing, w.Wall)}
		}
	default:
		end.Devices = []string{api.WatchdogDevice}
	}
	return end
}

// waited reports whether the wait for an open attempt is over.
func (f *Fencer) waited(w World, a *ledger.Attempt) bool {
	wait, member := a.Timeout+margin, w.Ledger.Members[a.Target]
	switch {
	case w.runnerEnded(a):
		wait = min(wait, LateShot)
	case a.Watchdog && member.Remote:
		// A remote node gets its lease from the elected node, which renews none once the attempt is committed.
		wait = watchdog.RemoteLease(member.Watchdog, false) + resetWait(member.Watchdog+member.Grace)
	case a.Watchdog:
		// The target feeds its watchdog while a majority acknowledges its heartbeats, so the
		// wait begins only once a majority is known to have applied the attempt, and saved that.
		holds := func(p liveness.Peer) bool { return p.Last.SavedAttempt >= a.ID }
		if _, begun := f.ends[a.ID]; !begun && !w.Peers.Majority(holds) {
			return false
		}
		// Linux feeds the watchdog once more when the agent dies, which may be just before the
		// reset. The attempt's timeout covers that only if the lease is over already.
		if !w.Peers.Majority(func(p liveness.Peer) bool { return holds(p) && p.HasLost(a.Target) }) {
			wait += member.Watchdog
		}
		wait += 2 * member.Grace // by which a restarting agent has lengthened its watchdog's timeout
	}
	if end, begun := f.ends[a.ID]; !begun || w.Now+wait < end {
		f.ends[a.ID] = w.Now + wait
	}
	return w.Now >= f.ends[a.ID]
}

func (f *Fencer) attempt(w World, d Demand) *ledger.Attempt {
	means, failed := d.means(w), d.failures(w.Ledger)
	if len(means) == 0 || d.isDrill() && len(failed) > 0 || f.pausing(w, d, failed, len(means)) {
		return nil
	}
	delete(f.paused, d.Target)
	member := w.Ledger.Members[d.Target]
	a := &ledger.Attempt{
		Fence: api.Fence{
			Target: d.Target, Boot: member.Boot, Action: d.Action, State: api.FencePending,
			Origin: w.Self, Reason: d.Reason, Runner: means[len(failed)%len(means)], Began: w.Wall,
		},
		Unfenced: d.Unfenced, Only: d.Only,
	}
	if a.Runner == byWatchdog {
		a.Watchdog, a.Timeout = true, max(w.Peers.Timing.Tolerance, member.Watchdog)+member.Watchdog
		return a
	}
	runner := w.Peers.Peer(a.Runner).Last
	a.Timeout = w.Budget(w.Order(d.Target, d.Action, d.Only)) + margin
	a.RunnerBoot, a.Incarnation, a.NotAfter = runner.Boot, runner.Incarnation, runner.Clock+a.Timeout
	return a
}

// pausing reports whether to wait because every runner has failed in this round. The
// wait doubles with each round, and a change to the configuration ends it.
func (f *Fencer) pausing(w World, d Demand, failed []*ledger.Attempt, means int) bool {
	if len(failed) == 0 || len(failed)%means != 0 {
		return false
	}
	revision := w.Ledger.Config().Number
	p := f.paused[d.Target]
	if p.attempt != failed[0].ID {
		p = pause{failed[0].ID, revision, w.Now + Pause(len(failed)/means)}
		f.paused[d.Target] = p
	}
	return w.Now < p.until && p.revision == revision
}

// Barred says why nodes that have booted again are not admitted yet.
func Barred(w World) (reasons []string) {
	for i := range w.Ledger.Attempts {
		a := &w.Ledger.Attempts[i]
		target := w.Peers.Peer(a.Target)
		replaced := target.Last.Boot != a.Boot || w.Ledger.Members[a.Target].Standing == ledger.Fenced
		if !a.Open() || a.Action == cib.TaskOn || !target.Reachable() || !replaced {
			continue
		}
		cause := fmt.Sprintf("the attempt of %s to fence its last boot could still cut its power", a.Runner)
		if a.Watchdog {
			cause = "the wait for its last boot's watchdog is not over"
		}
		limit := a.Timeout
		if w.runnerEnded(a) {
			limit = min(limit, LateShot)
		}
		reasons = append(reasons,
			fmt.Sprintf("%s is back, but is not admitted yet: %s; that ends within %s", a.Target, cause, limit))
	}
	return reasons
}

package fencer

import (
	"fmt"
	"slices"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/api"
)

// Demand asks for a node to be fenced or unfenced. It stays in force until it is met or withdrawn.
type Demand struct {
	Target   string
	Action   cib.Task
	Reason   string
	Unfenced cib.Pairs
	// Since is the ledger's index when the demand arose.
	Since uint64
	// Only makes it a drill: one attempt, with these devices.
	Only []string
}

func (d Demand) isDrill() bool { return len(d.Only) > 0 }

func (d Demand) concerns(a *ledger.Attempt) bool {
	if d.isDrill() && (a.ID <= d.Since || !slices.Equal(a.Only, d.Only)) {
		return false
	}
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
		case a.State == api.FenceDone || a.Boot != l.Members[d.Target].Boot && !d.isDrill():
			return failed
		default:
			failed = append(failed, a)
		}
	}
	return failed
}

// byWatchdog stands for the target's own watchdog in a list of runners.
const byWatchdog = ""

// means lists the nodes that could run the fence devices, in the order
// in which to try them: this node first, the target last.
func (d Demand) means(w World) (runners []string) {
	order := w.Order(d.Target, d.Action, d.Only)
	able := func(p liveness.Peer) bool {
		return canRun(p) && !w.bootIsOver(p) &&
			len(fencing.Keep(fencing.Candidates(order.Topology, order.Target, p.Name), d.Only)) > 0
	}
	target := w.Peers.Peer(d.Target)
	if d.Action == cib.TaskOn && able(target) {
		// Some devices can unfence only from the node itself, and all others work from there too.
		return []string{d.Target}
	}
	if d.leavesNobody(w) {
		return nil
	}
	if d.Target != w.Self && able(w.Peers.Peer(w.Self)) {
		runners = append(runners, w.Self)
	}
	for _, peer := range w.Peers.Peers {
		if peer.Name != w.Self && peer.Name != d.Target && able(peer) {
			runners = append(runners, peer.Name)
		}
	}
	if d.mayUseWatchdog(w, order.Target) {
		runners = append(runners, byWatchdog)
	}
	if len(runners) == 0 && able(target) {
		runners = append(runners, d.Target)
	}
	if d.isDrill() {
		return runners[:min(1, len(runners))]
	}
	return runners
}

// leavesNobody reports whether the target is the last controller, so that no other could take over.
func (d Demand) leavesNobody(w World) bool {
	isHeir := func(p liveness.Peer) bool { return p.Name != d.Target && p.Reachable() && !p.Witness }
	return d.Action != cib.TaskOn && canRun(w.Peers.Peer(d.Target)) && !slices.ContainsFunc(w.Peers.Peers, isHeir)
}

func (d Demand) mayUseWatchdog(w World, target fencing.Target) bool {
	if d.isDrill() && !slices.Equal(d.Only, []string{api.WatchdogDevice}) {
		return false
	}
	return d.Action != cib.TaskOn && resetsWhenShunned(w.Ledger.Members[d.Target]) && w.Policy.wantsWatchdog(d.Target) &&
		!slices.Contains(target.Discredited, api.WatchdogDevice)
}

// Obstacle says why the demand cannot be met for now: nothing can fence the
// target, or every means has failed since the demand arose. Otherwise it is nil.
func (d Demand) Obstacle(w World) error {
	means, failed := d.means(w), d.failures(w.Ledger)
	tried := max(1, len(means))
	switch {
	case len(failed) >= tried && failed[tried-1].ID > d.Since:
		return fmt.Errorf("fencing %s failed: %s", d.Target, failed[0].Error)
	case len(means) > 0 || w.Ledger.UnderFire(d.Target):
		return nil
	case d.leavesNobody(w):
		return fmt.Errorf("%s is not fenced while it is the last controller, since no other could take over", d.Target)
	}
	return fmt.Errorf("no fence device can fence %s; add one, or power %[1]s off and run: systole fence confirm %[1]s", d.Target)
}

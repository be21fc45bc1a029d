package simulation

import (
	"errors"
	"slices"
	"time"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/pair"
	"systole/scheduler"
)

// half is what the pair's runner holds.
type half struct {
	// shot is the fencing of the partner that is under way, or nil.
	shot *consensus.Shot
	// weighAt is when the first shot may next be handed over, if work has moved.
	weighAt time.Duration
	moved   bool
	// result is that of the last committed attempt that this node ran.
	result *ledger.Conclude
}

func (w *world) paired() bool { return w.size == 2 }

func (m *machine) peer() *machine { return m.controllers[1-slices.Index(m.controllers, m)] }

// tendPair does what the pair's runner does after a turn.
func (a *agent) tendPair(peers liveness.View) {
	partner, world := a.machine.peer().name, a.core.World
	a.consult(func() {
		a.node.Observe(pair.Surroundings{
			Wall: a.wall(), Other: peers.Peer(partner), Timing: peers.Timing,
			Options: world.Options, Revision: world.Ledger.Config().Number, Result: a.result,
		})
	})
	if c := a.core.Controller; a.moved && c != nil && c.Term() != 0 && a.now >= a.weighAt {
		a.moved, a.weighAt = false, a.now+5*peers.Timing.Interval()
		node := pair.Deserving(scheduler.Inspect(world.Config, c.Status(), a.wall()), a.view.State, a.name, partner)
		if node != a.view.State.FirstShot.Node {
			a.propose(ledger.Command{Term: c.Term(), FirstShot: &ledger.FirstShot{Node: node}}, func(error) { a.moved = true })
		}
	}
}

// shootPartner runs the device against the other node. The agent may end before the shot, or after it.
func (a *agent) shootPartner(shot *consensus.Shot) {
	a.shot = shot
	report := func(err error) {
		a.run(func() { a.consult(func() { a.node.Fenced(a.clock(), shot, shot.Fence, err) }) })
	}
	a.after(a.deviceTime(3*time.Second), func() {
		a.run(func() {
			switch {
			case a.shot != shot:
			case a.chance(4 * a.failures):
				report(errors.New("the device failed"))
			default:
				a.shoot(a.machine.peer())
				a.after(a.latency(), func() { report(nil) })
			}
		})
	})
}

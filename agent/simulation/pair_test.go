package simulation

import (
	"slices"
	"time"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/pair"
	"systole/cib"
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
	// answered is as in [pair.Devices].
	answered time.Duration
}

func (w *world) paired() bool { return w.size == 2 }

func (m *machine) joins() bool { return m.growing && m == m.controllers[2] }

func (m *machine) peer() *machine { return m.controllers[1-slices.Index(m.controllers, m)] }

// tendPair does what the pair's runner does after a turn.
func (a *agent) tendPair(peers liveness.View) {
	partner, world := a.machine.peer().name, a.core.World
	other, devices := peers.Peer(partner), pair.Devices{}
	if other.Reachable() || other.Silence < pair.Patience(other, peers.Timing, a.view.State.Members[partner]) {
		a.answered = 0
	} else if world.Policy != nil {
		lostDisks := a.disked && a.machine.diskless
		if a.answered == 0 && !a.dark && !lostDisks {
			a.answered = other.Silence
		}
		devices = pair.PeersDevices(world.World, partner)
		devices.Answered = a.answered
	}
	a.consult(func() {
		a.node.Observe(pair.Surroundings{
			Wall: a.wall(), Other: other, Timing: peers.Timing, Devices: devices,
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
	partner := a.machine.peer().name
	wasSilent, calledOff := !a.present().Peers.Peer(partner).Reachable(), false
	f := &fencing{agent: a, target: ledger.Boot{Node: partner, Boot: a.view.State.Members[partner].Boot}, grace: shot.Grace}
	deadline := a.clock() + a.present().Budget(a.present().Order(partner, cib.TaskReboot, nil)) + 2*shot.Grace
	f.stands = func() bool { return a.shot == shot && !calledOff && a.clock() < deadline }
	f.report = func(result ledger.Conclude) {
		var err error
		if result.Error != "" {
			err = errDevice
		}
		if a.shot == shot {
			a.shot, a.answered = nil, 0
			a.consult(func() { a.node.Fenced(a.clock(), shot, shot.Fence, err) })
		}
	}
	var listen func()
	listen = func() {
		if calledOff = pair.CallsOff(a.present().Peers.Peer(partner), a.view.State.Members[partner]); calledOff {
			f.report(ledger.Conclude{Error: "called off"})
		} else if a.shot == shot {
			a.runAfter(25*time.Millisecond, listen)
		}
	}
	if wasSilent {
		listen()
	}
	f.begin()
}

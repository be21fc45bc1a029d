package simulation

import (
	"slices"
	"time"

	"systole/agent/core"
	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/agent/core/pair"
	"systole/cib"
)

// half is what the store's runner holds for half of a pair.
type half struct {
	// errand counts the uses of the fence devices, and their ends. Only the latest may go on.
	errand int
	// killShot ends the last shot with an error, unless it has ended.
	killShot func()
}

func (w *world) paired() bool { return w.size == 2 }

func (m *machine) joins() bool { return m.growing && m == m.controllers[2] }

func (m *machine) peer() *machine { return m.controllers[1-slices.Index(m.controllers, m)] }

// tendPair does what the runner does for half of a pair.
func (a *agent) tendPair(out *core.Output) {
	if out.Surroundings != nil {
		a.consult(func() { a.node.Observe(*out.Surroundings) })
	}
	if out.Weighing == nil {
		return
	}
	weighed := func(err error) { a.core.Weighed(a.clock(), err) }
	if command, handsOver := out.Weighing.Run(); handsOver {
		a.propose(command, weighed)
	} else {
		weighed(nil)
	}
}

// callDevices tries the devices that would fence the other node. Boards that are dark keep it waiting.
func (a *agent) callDevices(call *pair.Call) {
	a.errand++
	a.whenLit(a.deviceTime(time.Second), func() {
		var err error
		if a.disked && a.machine.diskless || a.chance(a.failures) {
			err = errDevice
		}
		a.consult(func() { a.node.Reached(a.clock(), call, err) })
	})
}

// shootPartner runs the device against the other node. The agent may end before the shot, or after it.
func (a *agent) shootPartner(shot *consensus.Shot) {
	a.errand++
	errand, partner, reported := a.errand, shot.Fence.Target, false
	f := &fencingRun{agent: a, target: ledger.Boot{Node: partner, Boot: a.view.State.Members[partner].Boot}, logged: shot.Logged}
	deadline := a.clock() + a.present().Budget(a.present().Order(partner, cib.TaskReboot, nil)) + 2*shot.Logged.Grace
	f.stands = func() bool { return a.errand == errand && a.clock() < deadline }
	f.report = func(result ledger.Conclude) {
		var err error
		if result.Error != "" {
			err = errDevice
		}
		if !reported {
			reported = true
			a.consult(func() { a.node.Fenced(a.clock(), shot, shot.Fence, err) })
		}
	}
	a.killShot = func() { f.report(ledger.Conclude{Error: "called off"}) }
	f.begin()
}

// callOff kills the agents of the last use of the devices.
func (a *agent) callOff() {
	a.errand++
	if kill := a.killShot; kill != nil {
		a.killShot = nil
		a.runAfter(a.between(0, 10*time.Millisecond), kill)
	}
}

package simulation

import (
	"errors"
	"slices"
	"time"

	"systole/agent/core"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/watchdog"
	"systole/cib"
	"systole/cib/fencing"
)

// boards is how the fence devices behave.
type boards struct {
	// cutAfter is how long after it has taken a command a board cuts the power, whatever becomes of its caller.
	cutAfter time.Duration
	// lastCut is when the last command that a board has taken comes into effect.
	lastCut time.Duration
	// dark boards cannot be reached, and their agents wait for them.
	dark bool
	// idle is a device that reports success, and does nothing.
	idle string
}

// slot is a machine's place on the shared disk, and its path to that disk.
type slot struct {
	// message is true from a fencing until the machine clears it, which it does once in each boot.
	message bool
	cleared uint64
	mark    fencing.Mark
	// obeyedIn is the boot that has noted under /run that it resets.
	obeyedIn uint64
	// diskless is true while the machine cannot reach the disk.
	diskless bool
}

// sharedDisk is the id of the only disk.
const sharedDisk = "disk"

var errDevice = errors.New("the device failed")

func (a *agent) ask(question fencer.Question) {
	a.whenLit(a.between(time.Millisecond, 100*time.Millisecond), func() {
		power := fencer.PowerOff
		if a.chance(a.failures) || !a.answersStatus {
			power = fencer.PowerUnknown
		} else if target := a.byName[question.Node]; target.powered && !target.cutOff {
			power = fencer.PowerOn
		}
		a.think(func() { a.core.Inquiry.Answer(a.clock(), question, power) })
	})
}

// whenLit does something in the agent's process after a delay, once the boards can be reached.
func (a *agent) whenLit(delay time.Duration, do func()) {
	a.after(delay, func() {
		a.run(func() {
			if a.dark {
				a.whenLit(100*time.Millisecond, do)
			} else {
				do()
			}
		})
	})
}

func (w *world) deviceTime(timeout time.Duration) time.Duration {
	if w.chance(4 * w.failures) {
		return w.between(0, 2*timeout)
	}
	return w.between(time.Millisecond, 200*time.Millisecond)
}

// fencingRun is one run of an order's ways, as the runner makes it.
type fencingRun struct {
	*agent
	target ledger.Boot
	// attempt is the committed attempt, or the zero value in a pair.
	attempt ledger.Attempt
	logged  ledger.Member
	// stands is false once the agents have been killed.
	stands func() bool
	result ledger.Conclude
	report func(ledger.Conclude)
}

func (a *agent) fence(attempt ledger.Attempt) {
	f := &fencingRun{agent: a, target: ledger.Boot{Node: attempt.Target, Boot: attempt.Boot}, attempt: attempt,
		result: ledger.Conclude{ID: attempt.ID}}
	f.stands = func() bool { return a.clock() < attempt.NotAfter }
	f.report = func(result ledger.Conclude) {
		a.think(func() { a.core.Result = &result })
		a.conclude(result)
	}
	f.begin()
}

func (a *agent) present() fencer.World {
	w := a.core.World.World
	w.Now, w.Ledger, w.Peers = a.clock(), a.view.State, a.monitor.View(a.clock())
	return w
}

func (f *fencingRun) begin() {
	order := f.present().Order(f.target.Node, cib.TaskReboot, nil)
	f.try(fencing.Candidates(order.Topology, order.Target, f.name))
}

// try runs the first way, which may fail, be slow, or act and still report failure.
func (f *fencingRun) try(ways [][]cib.FenceDevice) {
	if len(ways) == 0 || !f.stands() {
		f.result.Error = errDevice.Error()
		f.report(f.result)
		return
	}
	report, next := fencing.Report{Devices: ways[0], LeavesRunning: f.fabric}, func() { f.try(ways[1:]) }
	target, timeout := f.byName[f.target.Node], f.core.World.Policy.Timeout
	f.whenLit(min(f.deviceTime(timeout), timeout), func() {
		switch {
		case !f.stands() || f.chance(4*f.failures):
			next()
		case f.attempt.Action == cib.TaskOn:
			f.logf("%s: has its data again", target.name)
			target.cutOff, target.unfenced, f.result.Devices = false, true, fencing.IDs(ways[0])
			f.report(f.result)
		case ways[0][0].ID == f.idle:
			f.prove(report, next)
		case f.disked && (f.machine.diskless || f.machine.message && target != f.machine):
			next()
		case f.disked:
			f.checkCommand(target)
			f.logf("%s: a message for %s", f.name, target.name)
			f.shots++
			target.message, report.Disks.IDs = true, []string{sharedDisk}
			report.Disks.Marks = []fencing.Mark{target.mark}
			f.prove(report, next)
		default:
			f.command(target, func() { f.prove(report, next) }, next)
		}
	})
}

func (f *fencingRun) checkCommand(target *machine) {
	if f.checkDeserved(target); f.attempt.ID != 0 {
		f.checkAttempt(f.attempt)
	}
}

// command has a board cut a machine's power. The agent waits for that, if it lives.
func (f *fencingRun) command(target *machine, succeed, fail func()) {
	f.checkCommand(target)
	f.shots++
	inTime := f.attempt.ID != 0 && f.clock()+f.cutAfter < f.attempt.NotAfter
	cut := func() {
		// Half of a pair that has gone on alone has ended its peer's attempts, and has fenced the peer.
		if inTime && !f.paired() {
			f.checkAttempt(f.attempt)
		}
		f.shoot(target)
		f.after(f.latency(), func() {
			if f.chance(f.failures) {
				f.run(fail)
			} else {
				f.run(succeed)
			}
		})
	}
	if f.cutAfter == 0 {
		cut()
	} else {
		target.suspect, f.lastCut = true, max(f.lastCut, f.now+f.cutAfter)
		f.after(f.cutAfter, cut)
	}
}

func (f *fencingRun) prove(report fencing.Report, otherwise func()) {
	proof := &fencer.Proof{Target: f.target, Attempt: f.attempt.ID, Report: report, Reported: f.clock(), Logged: f.logged}
	var judge func()
	judge = func() {
		w, mark := f.present(), f.byName[f.target.Node].mark
		if proof.Obeyed == 0 && !f.machine.diskless && mark.Obeyed && mark.Boot == f.target.Boot {
			proof.Obeyed = w.Now
		}
		switch fenced, err := proof.Judge(w, w.Peers.Peer(f.target.Node)); {
		case fenced:
			f.result.Devices = fencing.IDs(report.Devices)
			f.report(f.result)
		case errors.Is(err, fencer.ErrRanOn):
			f.result.Findings = append(f.result.Findings, proof.Findings(w)...)
			otherwise()
		case err != nil || !f.stands():
			otherwise()
		default:
			f.runAfter(w.Peers.Timing.Interval(), judge)
		}
	}
	judge()
}

func (w *world) checkAttempt(attempt ledger.Attempt) {
	target := w.byName[attempt.Target]
	if member := w.raft.state.Members[target.name]; member.Standing == ledger.Admitted {
		w.violate("%s was shot while it was admitted", target.name)
	}
	if !slices.ContainsFunc(w.raft.state.Attempts, func(a ledger.Attempt) bool { return a.ID == attempt.ID && a.Open() }) {
		w.violate("%s was shot by an attempt that is not open", target.name)
	}
}

func (w *world) shoot(target *machine) {
	target.unfenced = false
	if w.fabric && !target.remote && target.agent != nil {
		w.logf("%s: cut off from its data", target.name)
		target.cutOff = true
		return
	}
	target.powerOff("fenced")
	w.after(w.between(time.Second, 8*time.Second), target.powerOn)
}

func (a *agent) conclude(result ledger.Conclude) {
	a.propose(ledger.Command{Conclude: &result}, func(err error) {
		if err != nil {
			a.runAfter(100*time.Millisecond, func() { a.conclude(result) })
		}
	})
}

// dog is a machine's hardware watchdog.
type dog struct {
	*machine
	// opened is the timeout that it was opened with, and timeout the present one.
	opened, timeout time.Duration
}

func (d *dog) Timeout() time.Duration { return d.opened }

func (d *dog) Rewind(timeout time.Duration) error {
	d.timeout = timeout
	return d.Feed()
}

func (d *dog) Feed() error {
	earlier := d.resetAt == 0 || d.now+d.timeout < d.resetAt
	if d.resetAt = d.now + d.timeout; earlier {
		d.count(d.boot)
	}
	return nil
}

func (d *dog) count(boot uint64) {
	d.after(max(d.resetAt-d.now, time.Millisecond), func() {
		switch {
		case d.boot != boot || d.resetAt == 0:
		case d.now < d.resetAt:
			d.count(boot)
		default:
			d.powerOff("watchdog")
			d.after(d.between(time.Second, 8*time.Second), d.powerOn)
		}
	})
}

func (d *dog) Disarm() error {
	d.resetAt = 0
	return nil
}

func (a *agent) tendWatchdog() {
	w := a.core.World
	if w.Config == nil {
		return
	}
	terms := core.WatchdogTerms(w.World, fencing.GuardingOf(w.Policy.Topology, w.Options, a.name), a.identity(), a.view)
	var readings []watchdog.Reading
	if terms.Shared {
		a.readSlot(terms)
		readings = []watchdog.Reading{a.reading}
	}
	if promise := a.keeper.Tend(a.clock(), terms, readings); promise != a.promise {
		if a.promise = promise; a.machine.session != nil {
			a.machine.session.sever()
		}
	}
	if a.keeper.Obeyed() {
		a.machine.obeyedIn = a.machine.boot
	}
}

// readSlot does what the guard's watcher does. A read sees the disk as it was when the read began.
func (a *agent) readSlot(terms watchdog.Terms) {
	m := a.machine
	switch {
	case m.diskless || a.isReading:
	case m.cleared != m.boot:
		if m.message = false; terms.Admitted {
			m.cleared = m.boot
		}
	default:
		if m.mark.Incarnation != a.incarnation {
			m.mark = fencing.Mark{Boot: m.boot, Incarnation: a.incarnation}
		}
		if m.mark.Obeyed = m.obeyedIn == m.boot; a.keeper.NeedsDisks() {
			m.mark.Until = watchdog.NextMark(a.clock(), m.mark.Until, cib.DiskWatchdogTimeout(terms.Tolerance))
		}
		reading := watchdog.Reading{ID: sharedDisk, Began: a.clock(), Marked: m.mark.Until, Reset: a.reading.Reset || m.message}
		a.isReading = true
		a.after(a.between(time.Millisecond, 400*time.Millisecond), func() {
			a.run(func() { a.reading, a.isReading = reading, false })
		})
	}
}

func loseSharedDisk(w *world, m *machine) {
	m.diskless = true
	w.after(2*w.span(), func() { m.diskless = false })
}

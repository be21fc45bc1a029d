package simulation

import (
	"strconv"
	"time"

	"systole/agent/core"
	"systole/agent/core/consensus"
	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/watchdog"
	"systole/attrd/table"
	"systole/cib"
	"systole/internal/api"
)

// agent is one run of a node's daemon: what the runner and the heartbeat service do, in simulated time.
type agent struct {
	*world
	machine                *machine
	name                   string
	incarnation            uint64
	began                  time.Duration
	dead, leaving, exiting bool

	core    *core.Node
	monitor *liveness.Monitor
	table   *table.Table
	outbox  ledger.Outbox
	streams map[cib.Stamp]*stream
	keeper  watchdog.Keeper
	device  watchdog.Device
	promise watchdog.Promise
	// reading is the latest of its slot on the shared disk.
	reading   watchdog.Reading
	isReading bool
	thinking  bool
	// nextTurn and nextTick are made once, since they are most of the agenda.
	nextTurn, nextTick func()
	// feeds are in the order of the controllers. gaveUp is when a flush last ran out of time.
	feeds  []*feed
	gaveUp uint64
	seen   *ledger.State
	planner
	half
	store
}

func (m *machine) startAgent() {
	if !m.powered || m.agent != nil || m.original != nil { // a copy boots only once
		return
	}
	a := &agent{
		world: m.world, machine: m, name: m.name, incarnation: m.unique(), began: m.now - 1,
		store: store{view: consensus.View{State: &ledger.State{}}}, seen: &ledger.State{},
	}
	if m.agent = a; m.remote {
		return
	}
	a.core = core.New(m.name, a.identity())
	a.monitor = liveness.NewMonitor(m.name, a.identity(), a.clock())
	a.table, a.streams = table.New(m.name), map[cib.Stamp]*stream{}
	for range m.controllers {
		a.feeds = append(a.feeds, &feed{})
	}
	a.table.SetBoot(m.name, m.boot)
	for _, entry := range m.saved {
		a.table.Restore(entry, m.wall())
	}
	a.keeper.Inherited, a.keeper.Resetting = m.resetAt != 0, m.obeyedIn == m.boot
	a.keeper.Open = func(timeout time.Duration) (watchdog.Device, error) {
		a.device = &dog{m, timeout, timeout}
		return a.device, nil
	}
	a.nextTurn, a.nextTick = a.turn, a.tick
	a.openStore()
	a.tick()
}

func (m *machine) endAgent() {
	if m.agent != nil {
		if !m.remote {
			m.saved = append(m.saved, m.agent.table.Unsaved()...)
		}
		if m.agent.device != nil && m.resetAt != 0 {
			_ = m.agent.device.Feed() // as Linux does when a process that holds it ends
		}
		m.suspect = true
		m.settleWrite(m.chance(50))
		m.agent.dead, m.agent, m.session = true, nil, nil
	}
}

func (a *agent) clock() time.Duration { return a.now - a.began }

// run does something in the agent's process: now, when it wakes, or never.
func (a *agent) run(do func()) {
	switch {
	case a.dead:
	case a.now < a.machine.pausedUntil:
		a.runAfter(a.machine.pausedUntil-a.now, do)
	default:
		do()
	}
}

// runAfter is run after a delay.
func (a *agent) runAfter(delay time.Duration, do func()) { a.schedule(delay, a, do) }

func (a *agent) updateRoster() {
	a.monitor.SetRoster(liveness.Roster{
		Controllers: a.roster, Voters: a.view.Voters, Timing: a.core.Timing(), Ledger: a.view.State, SavedAttempt: a.view.SavedAttempt,
	})
}

func (a *agent) tick() {
	a.beat("")
	a.think(nil)
	a.syncAttributes()
	a.runAfter(a.core.Timing().Interval(), a.nextTick)
}

func (a *agent) beat(only string) {
	a.updateRoster()
	a.monitor.Beat(a.clock(), func(to string, beat liveness.Heartbeat, path liveness.Path) {
		if only == "" || only == to {
			a.sendHeartbeat(a.byName[to], beat, path)
		}
	})
}

// think takes in news, and has a turn follow soon, so that news comes in batches.
func (a *agent) think(news func()) {
	if news != nil {
		news()
	}
	if !a.thinking {
		a.thinking = true
		a.runAfter(a.between(0, 300*time.Microsecond), a.nextTurn)
	}
}

func (a *agent) turn() {
	a.thinking = false
	if a.exiting {
		return
	}
	a.followLedger()
	a.updateRoster()
	peers := a.monitor.View(a.clock())
	out := a.core.Advance(core.Input{
		Now: a.clock(), Wall: a.wall(), Ledger: a.view.State, Peers: peers, Leader: a.view.Leader, Term: a.view.Term,
		Leading: a.view.Leading, Partner: a.view.Partner, Guarded: a.keeper.Armed(),
	})
	a.node.SetTolerance(a.core.Timing().Tolerance)
	a.tendWatchdog()
	for _, event := range out.Events {
		a.logf("%s: event: %s (%s)", a.name, event.Text, event.Cause)
	}
	if out.Planned != nil && out.Planned.Actions > 0 && a.trace != nil {
		for _, s := range a.core.Controller.Steps() {
			a.logf("%s: plan: %d %s %s on %s after %v: %s (%s)",
				a.name, s.Action.ID, s.Action.Task, s.Action.Resource, s.Action.Node, s.Action.After, s.State, s.Action.Reason)
		}
	}
	for _, id := range out.Close {
		a.streams[id.Stamp].hungUp = true
		delete(a.streams, id.Stamp)
	}
	for _, id := range out.Open {
		a.openSession(id)
	}
	a.runJob(out.Job)
	for _, delivery := range out.Deliveries {
		if s := a.streams[delivery.Session.Stamp]; s != nil {
			s.send(delivery.Orders)
		}
	}
	a.doneJob = nil
	for _, p := range out.Proposals {
		if a.outbox.Take(a.clock(), p.Key) {
			a.propose(p.Command, func(err error) { a.outbox.Done(a.clock(), p.Key, err) })
		}
	}
	for _, off := range out.Off {
		a.monitor.SawOff(a.clock(), off.Node, off.Boot)
		a.beat("")
	}
	for _, question := range out.Ask {
		a.ask(question)
	}
	for _, attempt := range out.Attempts {
		a.fence(attempt)
	}
	if out.StepDown && a.outbox.Take(a.clock(), "step down") {
		a.handOver(func(err error) { a.outbox.Done(a.clock(), "step down", err) })
	}
	if len(out.Off) > 0 {
		a.think(nil)
	}
	if a.tendPair(&out); out.Exit != core.Stay {
		a.meet(out.Exit)
	}
}

// meet has the agent retire from the consensus, for the tolerance at most, and then exit.
func (a *agent) meet(reason core.ExitReason) {
	a.logf("%s: exits for reason %d", a.name, reason)
	a.keeper.Disarm()
	a.exiting = true
	a.runAfter(a.tolerance, func() { a.exit(reason) })
	a.consult(func() { a.node.Retire(func(error) { a.exit(reason) }) })
}

func (a *agent) exit(reason core.ExitReason) {
	m := a.machine
	m.endAgent()
	m.beginBoot()
	if m.cutOff && len(m.active) > 0 {
		m.powerOff("it could not stop everything")
	}
	m.cutOff = false
	clear(m.awaiting)
	if reason == core.Restart {
		m.startAgent()
	}
}

func (a *agent) leave() {
	a.leaving = true
	a.setAttribute(api.AttributeUpdate{
		Node: a.name, Name: controller.ShutdownAttribute, Value: strconv.FormatInt(a.wall().Unix(), 10),
	})
	a.think(func() { a.core.Leave(a.wall()) })
}

func (a *agent) restart() {
	grace := ledger.Restart{Node: a.name, Boot: a.machine.boot, Incarnation: a.incarnation, Grace: 30 * time.Second}
	a.propose(ledger.Command{Restart: &grace}, func(error) {
		a.machine.endAgent()
		a.machine.later(a.between(10*time.Millisecond, time.Second), a.machine.startAgent)
	})
}

func (a *agent) followLedger() {
	if a.seen != a.view.State {
		for _, m := range a.machines {
			if member := a.view.State.Members[m.name]; member.MayHold() {
				a.table.SetBoot(m.name, member.Boot)
			} else if member.Standing != "" {
				a.table.Retire(m.name, member.Boot)
			}
		}
		a.seen = a.view.State
	}
	for _, node := range a.table.Touched() {
		_, published := a.table.Published(node)
		var attributes cib.Pairs
		for _, pair := range published {
			attributes = append(attributes, cib.Pair(pair))
		}
		a.core.SetAttributes(node, attributes)
	}
}

// cleanUp spares the histories that no probe would bring back.
func (a *agent) cleanUp(request api.CleanupRequest) {
	a.think(func() {
		for _, m := range a.machines {
			if one := request; (one.Node == "" || one.Node == m.name) && (!m.remote || m.guest || !a.unprobed) {
				one.Node = m.name
				_, _ = a.core.Controller.Cleanup(one)
			}
		}
	})
}

package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/agent/core/ledger"
	"systole/attrd/table"
	"systole/cib"
	"systole/executor/instance"
	"systole/internal/api"
)

// machine is a node's hardware, and its executor, whose state outlives the
// agent but not the boot.
type machine struct {
	*world
	name            string
	remote, witness bool
	powered         bool
	pausedUntil     time.Duration
	boot            uint64
	agent           *agent
	disk
	kinship
	// A guest runs while its container is started on host.
	guest bool
	host  *machine
	// cutOff is true from a fabric fencing until the boot ends.
	cutOff bool
	// unfenced is true from when a fabric device lets it at its data until the next fencing.
	unfenced bool
	// suspect is true once it has been down, or without a majority.
	suspect bool
	slot
	// resetAt is when its armed watchdog fires, or 0.
	resetAt time.Duration

	// active is the truth: what runs here, and in which role.
	active map[string]cib.Role
	things map[thing]bool
	// awaiting are the changes that its database has been told are coming. told has
	// all its notifications, in a run that is traced.
	awaiting map[string]bool
	told     []string
	position position
	// probeDelay and startDelay are added to the time of each of its probes and starts.
	probeDelay, startDelay time.Duration
	// lead is added to its database's promotion score.
	lead int
	// saved are the attributes that its last agent left under /run.
	saved []table.Entry
	// connections numbers its latest connection to each remote.
	connections map[*machine]uint64

	floor cib.Floor
	// voice is the highest term that it has taken an order in.
	voice     uint64
	session   *stream
	calls     int
	records   map[string]cib.Record
	queues    map[string][]cib.Order
	monitors  map[string]*cib.Action
	instances map[string]*instance.Instance
}

func (m *machine) awake() bool { return m.agent != nil && m.now >= m.pausedUntil }

func (m *machine) powerOn() {
	if !m.powered && (!m.guest || m.host != nil) {
		m.logf("%s: power on", m.name)
		m.powered, m.active, m.awaiting = true, map[string]cib.Role{}, map[string]bool{}
		m.connections, m.things = map[*machine]uint64{}, map[thing]bool{}
		m.instances = map[string]*instance.Instance{}
		m.beginBoot()
		m.startAgent()
	}
}

func (m *machine) beginBoot() {
	m.boot, m.floor, m.voice = m.unique(), cib.Floor{}, 0
	m.saved = nil
	for _, id := range slices.Sorted(maps.Keys(m.instances)) {
		m.planRecall(id)
	}
	m.records, m.queues, m.monitors = map[string]cib.Record{}, map[string][]cib.Order{}, map[string]*cib.Action{}
}

func (m *machine) powerOff(why string) {
	if m.powered {
		m.logf("%s: power off (%s)", m.name, why)
		m.endAgent()
		m.powered, m.cutOff, m.pausedUntil, m.resetAt, m.active, m.boot = false, false, 0, 0, nil, 0
		m.host, m.awaiting, m.things = nil, nil, nil
		for _, guest := range m.machines {
			if guest.host == m {
				guest.powerOff("with its host")
			}
		}
	}
}

// later does something after a delay, or when the machine next runs, unless the boot ends first.
func (m *machine) later(delay time.Duration, do func()) {
	boot := m.boot
	m.after(delay, func() {
		switch {
		case m.boot != boot:
		case m.now < m.pausedUntil:
			m.later(m.pausedUntil-m.now, do)
		default:
			do()
		}
	})
}

func (m *machine) attach(stamp cib.Stamp, s *stream) (report cib.Report, err error) {
	floor, err := m.floor.Raise(stamp)
	if err != nil {
		return report, err
	}
	if m.session != nil {
		m.session.sever()
	}
	m.floor, m.session, m.voice = floor, s, max(m.voice, stamp.Term)
	for _, id := range slices.Sorted(maps.Keys(m.records)) {
		report.Records = append(report.Records, m.records[id])
	}
	for _, id := range slices.Sorted(maps.Keys(m.queues)) {
		report.InFlight = append(report.InFlight, m.queues[id]...)
	}
	return report, nil
}

func (m *machine) submit(order cib.Order) error {
	floor, err := m.floor.Raise(order.Stamp)
	if err != nil {
		return err
	}
	m.floor = floor
	a := &order.Action
	if term := order.Stamp.Term; term != 0 && term < m.voice {
		m.violate("one voice: %s took an order of term %d after term %d", m.name, term, m.voice)
	} else if term != 0 && !m.raft.admitted[ledger.Boot{Node: m.name, Boot: m.boot}] {
		m.violate("admitted first: %s took an order before its boot was admitted", m.name)
	}
	if m.queues[a.Resource] = append(m.queues[a.Resource], order); len(m.queues[a.Resource]) == 1 {
		m.begin(order)
	}
	return nil
}

func (m *machine) begin(order cib.Order) {
	asked := &order.Action
	a := m.address(asked)
	if m.trace != nil {
		m.logf("%s: %d %s %s %s%s (%v)",
			m.name, a.Kind, a.Task, a.Resource, a.Meta.Get("notify_type"), a.Meta.Get("notify_operation"), order.Stamp)
	}
	if a.Kind == cib.ActionForget && a.Resource == database {
		clear(m.awaiting) // with its history go the notifications that it is owed
	}
	if a.EndsMonitors() || a.Kind == cib.ActionCancel {
		delete(m.monitors, a.Resource)
	}
	took := m.between(time.Millisecond, 50*time.Millisecond)
	if a.Kind == cib.ActionRun && a.Task != cib.TaskMonitor && m.chance(15) {
		took = m.between(0, 4*time.Second)
	}
	if a.IsProbe() {
		took += m.probeDelay
	}
	if a.Kind == cib.ActionRun && !a.Agent.IsConnection() {
		switch a.Task {
		case cib.TaskStart:
			took += m.startDelay
			m.activate(a, cib.RoleStarted)
		case cib.TaskPromote:
			m.activate(a, cib.RolePromoted)
		case cib.TaskMigrateTo:
			m.spring(a, took)
		case cib.TaskNotify:
			m.hear(a.Meta.Get("notify_type"), a.Meta.Get("notify_operation"))
		}
	}
	// A migration reaches only the boot that it set out for.
	var bound uint64
	if a.Task == cib.TaskMigrateTo {
		bound = m.byName[a.Meta.Get("migrate_target")].bootUnlessDisplaced()
	}
	if a.Task == cib.TaskStart && a.Agent.IsConnection() && !m.linked(m, m.byName[a.Resource]) {
		took = m.tolerance
	}
	m.later(took, func() {
		result := m.result(asked, a)
		result.Ordered = order.Stamp
		if a.Task == cib.TaskMigrateTo && !a.Agent.IsConnection() {
			result.Code = m.migrate(a, bound)
		}
		m.report(instance.RecordedAs(asked, a), cib.Update{Finished: true, Stamp: order.Stamp, Result: result})
		if a.Kind == cib.ActionRun && a.Interval > 0 {
			m.monitors[a.Resource] = asked
			m.recur(asked)
		}
		if m.queues[a.Resource] = m.queues[a.Resource][1:]; len(m.queues[a.Resource]) > 0 {
			m.begin(m.queues[a.Resource][0])
		} else {
			delete(m.queues, a.Resource)
		}
	})
}

// activate counts a resource as active from the first moment of its start.
func (m *machine) activate(a *cib.Action, role cib.Role) {
	exclusive := a.Agent.Class != "stonith" && (a.Resource != database || role == cib.RolePromoted)
	for _, other := range m.machines {
		if exclusive && other != m && !other.cutOff && !m.cutOff && other.active[a.Resource] >= role {
			m.violate("never twice: %s is %s on %s while it is on %s", a.Resource, role, m.name, other.name)
		}
	}
	if m.fabric && holdsThings(a) && !m.unfenced && !m.cutOff {
		m.violate("%s is %s on %s, which has not been unfenced", a.Resource, role, m.name)
	}
	if holdsThings(a) {
		m.take(thingOf(a))
	}
	m.active[a.Resource] = max(role, m.active[a.Resource])
	m.activations++
	m.spring(a, 0)
}

func (m *machine) spring(a *cib.Action, delay time.Duration) {
	if ambush := m.ambush; ambush != nil && (m.quarry == "" || m.quarry == a.Resource) {
		m.ambush = nil
		m.after(delay+m.between(0, time.Millisecond<<m.IntN(7)), func() { ambush(m) })
	}
}

// migrate moves a resource as a hypervisor does: it runs on the target from the
// end of migrate_to, which may still report failure.
func (m *machine) migrate(a *cib.Action, bound uint64) cib.ExitCode {
	target := m.byName[a.Meta.Get("migrate_target")]
	if m.active[a.Resource] == cib.RoleUnknown || m.cutOff || target.cutOff || !target.powered || target.boot != bound ||
		!m.direct(m, target) || m.chance(m.failures) {
		return cib.ExitError
	}
	m.logf("%s: %s has moved to %s", m.name, a.Resource, target.name)
	delete(m.active, a.Resource)
	delete(m.things, thingOf(a))
	target.take(thingOf(a))
	if target.active[a.Resource] = cib.RoleStarted; m.chance(m.failures) {
		return cib.ExitError
	}
	return cib.ExitOK
}

func (m *machine) hear(half, change string) {
	if m.trace != nil {
		m.told = append(m.told, half+"-"+change)
	}
	if delete(m.awaiting, change); half == "pre" {
		m.awaiting[change] = true
	}
}

// checkNotifications expects that a settled cluster has left no database waiting.
func (w *world) checkNotifications() {
	for _, m := range w.machines {
		if len(m.awaiting) > 0 && m.active[database] != cib.RoleUnknown {
			w.violate("a notification was dropped: %s has had only the first half of %v", m.name, m.awaiting)
		}
	}
}

// guestIn returns the guest that a resource is the container of, or nil.
func (w *world) guestIn(resource string) *machine {
	if number, found := strings.CutPrefix(resource, "dbs-docker-"); found {
		return w.byName["dbs-"+number]
	}
	return nil
}

// lose ends a resource behind the cluster's back. Events tell of containers and connections at once.
func (m *machine) lose(resource string) {
	delete(m.active, resource)
	m.releaseAll(resource)
	guest := m.guestIn(resource)
	if guest != nil && guest.host == m {
		guest.powerOff("its container died")
	}
	if a := m.monitors[resource]; a != nil && (guest != nil || a.Agent.IsConnection()) {
		m.later(m.between(0, 50*time.Millisecond), func() { m.monitor(a) })
	}
}

// result ends an action as its agent would, which was told a in place of what was asked.
func (m *machine) result(asked, a *cib.Action) cib.Operation {
	op := asked.Operation()
	m.calls++
	op.Call, op.Changed, op.Digests.All = m.calls, m.wall().Unix(), instance.Digest(asked, a)
	remote, guest := m.byName[a.Resource], m.guestIn(a.Resource)
	switch {
	case a.Kind != cib.ActionRun:
	case a.Task == cib.TaskNotify:
		if a.Meta.Get("notify_type") == "pre" && a.Meta.Get("notify_operation") == string(cib.TaskPromote) {
			m.publishPosition()
			m.spring(a, 0)
		}
	case a.Task == cib.TaskMigrateTo && remote == nil:
	case (a.Task == cib.TaskMonitor || a.Task == cib.TaskMigrateFrom) && holdsThings(a) && !m.things[thingOf(a)]:
		op.Code = cib.ExitNotRunning
	case a.Task == cib.TaskMonitor, a.Task == cib.TaskMigrateFrom && remote == nil:
		op.Code = map[cib.Role]cib.ExitCode{
			cib.RoleUnknown: cib.ExitNotRunning, cib.RolePromoted: cib.ExitPromoted,
		}[m.active[a.Resource]]
	case remote != nil && (a.Task == cib.TaskStart || a.Task == cib.TaskMigrateFrom):
		if op.Code = cib.ExitError; m.linked(m, remote) {
			op.Code, m.active[a.Resource] = cib.ExitOK, cib.RoleStarted
			m.connections[remote] = m.unique()
			m.keepConnection(remote, m.connections[remote], remote.boot, m.now)
		}
	case remote == nil && m.chance(m.failures):
		op.Code = cib.ExitError
	case a.Task == cib.TaskStop:
		delete(m.things, thingOf(a))
		if delete(m.active, a.Resource); a.Resource == database {
			clear(m.awaiting)
		} else if guest != nil && guest.host == m {
			guest.powerOff("its container has stopped")
		}
	case a.Task == cib.TaskStart && guest != nil:
		guest.host = m
		guest.powerOn()
	case a.Task == cib.TaskDemote && m.active[a.Resource] == cib.RolePromoted:
		m.active[a.Resource] = cib.RoleStarted
	}
	host := cmp.Or(m.host, m)
	if a.Resource == database && a.Kind == cib.ActionRun && m.active[database] != cib.RoleUnknown &&
		host.agent != nil && !host.remote {
		host.agent.setAttribute(api.AttributeUpdate{Node: host.name, Name: "master-" + database, Value: strconv.Itoa(10 + m.lead)})
	}
	m.remember(a, &op)
	return op
}

func (m *machine) report(a *cib.Action, update cib.Update) {
	update.Record = m.records[a.Resource].Apply(a, update.Result)
	if m.records[a.Resource] = update.Record; update.Record.Empty() {
		delete(m.records, a.Resource)
	}
	if s := m.session; s != nil {
		s.update(update)
	}
}

func (m *machine) recur(a *cib.Action) {
	m.later(a.Interval, func() {
		if m.monitors[a.Resource] == a {
			m.monitor(a)
			m.recur(a)
		}
	})
}

func (m *machine) monitor(a *cib.Action) {
	if m.monitors[a.Resource] == a && m.agent != nil && len(m.queues[a.Resource]) == 0 {
		if result := m.result(a, m.address(a)); !m.records[a.Resource].History.Repeats(result) {
			m.report(a, cib.Update{Result: result})
		}
	}
}

// keepConnection fails a remote's connection once nobody has reached that boot for the tolerance.
func (m *machine) keepConnection(remote *machine, connection, boot uint64, reached time.Duration) {
	m.later(500*time.Millisecond, func() {
		if m.active[remote.name] == cib.RoleUnknown || m.connections[remote] != connection {
			return
		}
		if m.agent == nil || m.now-m.pausedUntil < time.Second || remote.boot == boot && remote.awake() && m.linked(m, remote) {
			reached = m.now
		}
		if m.now-reached >= m.tolerance {
			m.lose(remote.name)
		}
		m.keepConnection(remote, connection, boot, reached)
	})
}

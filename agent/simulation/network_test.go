package simulation

import (
	"cmp"
	"errors"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
)

type route struct{ from, to *machine }

func (w *world) direct(a, b *machine) bool {
	a, b = cmp.Or(a.host, a), cmp.Or(b.host, b)
	return a == b || !w.cut[route{a, b}] && !w.cut[route{b, a}] && w.streamsPass(a, b)
}

// linked reports whether a stream can run between two agents, directly or
// through a controller. A paused agent's kernel still takes its bytes.
func (w *world) linked(a, b *machine) bool {
	if a.agent == nil || b.agent == nil || !a.letsIn(b) || !b.letsIn(a) {
		return false
	}
	if a == b || w.direct(a, b) {
		return true
	}
	for _, relay := range w.controllers {
		if relay != a && relay != b && relay.awake() && w.direct(a, relay) && w.direct(relay, b) {
			return true
		}
	}
	return false
}

func (w *world) latency() time.Duration {
	if w.chance(w.lateness) {
		return w.roundTrip/2 + w.between(0, 400*time.Millisecond)
	}
	return w.roundTrip/2 + w.between(100*time.Microsecond, 2*time.Millisecond+w.roundTrip/20)
}

func (a *agent) identity() liveness.Identity {
	return liveness.Identity{Boot: a.machine.boot, Incarnation: a.incarnation, Machine: 1 + a.machine.hardware}
}

// sendHeartbeat may lose a datagram, and may reorder on either path.
func (a *agent) sendHeartbeat(to *machine, beat liveness.Heartbeat, path liveness.Path) {
	if path == liveness.Datagram {
		if r := (route{a.machine, to}); to.agent == nil || a.cut[r] || a.noUDP[r] || a.chance(a.loss) {
			return
		}
	} else if to = a.reach(to.name); !a.linked(a.machine, to) {
		return
	}
	p := a.newPacket()
	p.to, p.beat, p.path = to.agent, beat, path
	p.to.runAfter(a.latency(), p.arrival)
}

// packet is a heartbeat under way. Packets are used again, since they are much of what a seed would allocate.
type packet struct {
	to      *agent
	beat    liveness.Heartbeat
	path    liveness.Path
	arrival func()
}

func (w *world) newPacket() (p *packet) {
	if last := len(w.sparePackets) - 1; last >= 0 {
		p, w.sparePackets = w.sparePackets[last], w.sparePackets[:last]
		return p
	}
	p = &packet{}
	p.arrival = func() {
		if p.to.monitor.Receive(p.to.clock(), p.beat, p.path) {
			p.to.beat(p.beat.From)
			p.to.think(nil)
		}
		w.sparePackets = append(w.sparePackets, p)
	}
	return p
}

// stream is one session. It keeps order, and loses nothing unless it breaks.
type stream struct {
	*world
	id     controller.Session
	owner  *controller.Controller
	leader *agent
	target *agent
	// broken ends it for both; hungUp only for the leader, whose earlier orders still arrive.
	broken, hungUp bool
	down, up       []func()
	// unflushed are the updates that wait for a flush, if flushing.
	unflushed []cib.Update
	flushing  bool
}

func (s *stream) passable() bool {
	if s.leader.dead || s.target.dead {
		return false
	}
	if s.id.Via == "" {
		return s.linked(s.leader.machine, s.target.machine)
	}
	host := s.byName[s.id.Via]
	return s.linked(s.leader.machine, host) && s.linked(host, s.target.machine) && host.active[s.id.Node] != cib.RoleUnknown
}

func (s *stream) push(lane *[]func(), to *agent, message func()) {
	if *lane = append(*lane, message); len(*lane) == 1 {
		s.pump(lane, to, s.now)
	}
}

func (s *stream) pump(lane *[]func(), to *agent, since time.Duration) {
	s.after(s.latency(), func() {
		switch {
		case s.broken:
		case s.passable():
			batch := *lane
			*lane = nil
			for _, message := range batch {
				to.run(message)
			}
		case s.now-since > time.Second:
			s.sever()
		default:
			s.after(100*time.Millisecond, func() { s.pump(lane, to, since) })
		}
	})
}

func (s *stream) sever() {
	if !s.broken {
		s.broken = true
		s.leader.run(func() { s.leader.think(func() { s.owner.Closed(s.id, errors.New("the stream broke")) }) })
	}
}

// watch stands in for keep-alives.
func (s *stream) watch() {
	s.after(time.Second, func() {
		if !s.passable() {
			s.sever()
		} else if !s.broken && !s.hungUp {
			s.watch()
		}
	})
}

func (a *agent) openSession(id controller.Session) {
	s := &stream{world: a.world, id: id, owner: a.core.Controller, leader: a, target: a.reach(id.Node).agent}
	if a.streams[id.Stamp] = s; s.target == nil {
		a.after(a.latency(), s.sever)
		return
	}
	s.watch()
	s.push(&s.down, s.target, func() {
		m := s.target.machine
		report, err := m.attach(id.Stamp, s)
		if err != nil {
			s.sever()
			return
		}
		arrival := ledger.Arrival{Node: m.name, Boot: m.boot, Incarnation: s.target.incarnation}
		arrival.Watchdog, arrival.Disks = s.target.promise.Watchdog, s.target.promise.Disks
		arrival.Machine = s.target.identity().Machine
		welcome := controller.Welcome{Arrival: arrival, Report: report, Flushing: !m.remote}
		s.reply(m.position, func() { s.owner.Welcomed(id, welcome) })
		if welcome.Flushing {
			s.update()
		}
	})
}

// update sends a batch, once the attributes have spread.
func (s *stream) update(updates ...cib.Update) {
	if s.unflushed = append(s.unflushed, updates...); s.flushing {
		return
	}
	batch, written := s.unflushed, s.target.machine.position
	s.unflushed, s.flushing = nil, true
	s.target.flush(func() {
		s.reply(written, func() { s.owner.Updated(s.id, batch) })
		if s.flushing = false; len(s.unflushed) > 0 {
			s.update()
		}
	})
}

// reply brings news of actions, the latest of which to publish a position wrote that one.
func (s *stream) reply(written position, news func()) {
	s.push(&s.up, s.leader, func() {
		if m := s.target.machine; !s.hungUp && !s.broken {
			if m.position.value == written.value {
				m.position.heardBy, m.position.heardAfter = s.owner, s.leader.job
			}
			s.leader.think(news)
		}
	})
}

func (s *stream) send(orders []cib.Order) {
	var known []position
	for _, m := range s.controllers {
		if m.position.isKnownTo(s.owner, s.leader) && s.owner.Online(m.name) {
			known = append(known, m.position)
		}
	}
	s.push(&s.down, s.target, func() {
		for _, order := range orders {
			if s.target.machine.session != s || s.target.machine.submit(order) != nil {
				s.sever()
				return
			}
			if order.Action.Resource == database && order.Action.Kind == cib.ActionRun &&
				order.Stamp.Term != 0 && s.target.machine.original == nil {
				s.target.machine.checkPositions(known)
			}
		}
	})
}

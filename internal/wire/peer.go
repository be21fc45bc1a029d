package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// peer is another controller: its links, and the session over them.
type peer struct {
	mesh *Mesh
	name string
	life context.Context
	end  context.CancelFunc

	// roundTrip is the latest that a link has measured.
	roundTrip atomic.Int64

	mutex    sync.Mutex
	diallers []dialler
	// detouring is true once the goroutines that make detours run.
	detouring bool
	links     map[int]*link
	// session is nil while the peer is lost. changed is closed when it or links change.
	session *session
	changed chan struct{}
	// token names this end of the bond, and theirs the other. Links with the
	// same two tokens carry the same bytes. An end that gives up a bond draws a
	// new token, and its old ones are never accepted again.
	token, theirs uint64
	spent         []uint64
	// identity is the agent at the other end of the session, which began at since.
	identity Identity
	since    time.Time
}

func newPeer(m *Mesh, name string) *peer {
	p := &peer{mesh: m, name: name, links: map[int]*link{}, changed: make(chan struct{}), token: rand.Uint64()}
	p.life, p.end = context.WithCancel(m.life)
	return p
}

func (p *peer) setAddresses(addresses []string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	old := p.diallers
	p.diallers = make([]dialler, len(addresses))
	for slot, d := range old {
		if slot < len(addresses) && addresses[slot] == d.address {
			p.diallers[slot] = d
			continue
		}
		d.stop()
		if l := p.links[slot]; l != nil {
			l.close()
		}
	}
	for slot, address := range addresses {
		if p.diallers[slot].stop == nil {
			ctx, stop := context.WithCancel(p.life)
			p.diallers[slot] = dialler{address: address, stop: stop}
			p.mesh.tasks.Go(func() { p.keepLink(ctx, slot, address) })
		}
	}
	if p.detouring {
		return
	}
	p.detouring = true
	p.mesh.tasks.Go(func() { p.keepRelay(p.life) })
	if p.mesh.quic != nil {
		p.mesh.tasks.Go(func() { p.keepQUIC(p.life) })
	}
}

// dialler returns the state of a slot's address, or nil if it has none. The caller holds the mutex.
func (p *peer) dialler(slot int) *dialler {
	if slot < 0 || slot >= len(p.diallers) {
		return nil
	}
	return &p.diallers[slot]
}

// carry moves a session's bytes over a link until the link ends. The session is what attach returned.
func (p *peer) carry(l *link, s *session) {
	if s != nil {
		p.detach(l, s, l.carry(s.bond, p))
	}
}

// attach makes a link one of the peer's, and returns the session that it is to carry, or nil if it is not wanted.
func (p *peer) attach(l *link) *session {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.life.Err() != nil || l.mine.Token != p.token || slices.Contains(p.spent, l.theirs.Token) {
		return nil
	}
	if p.session != nil && p.theirs != l.theirs.Token {
		p.spent = append(p.spent[max(0, len(p.spent)-7):], p.theirs)
		p.dropSession()
	}
	slot := l.mine.Slot
	if p.outranks(p.links[slot], l) || l.isDetour() && p.hasDirectLink() {
		return nil
	}
	for _, old := range p.links {
		if old.mine.Slot == slot || old.isDetour() && !l.isDetour() {
			old.close()
		}
	}
	if p.session == nil {
		p.session, p.theirs, p.identity = p.mesh.newSession(p.name), l.theirs.Token, l.theirs.Identity
		p.since = time.Now()
		p.mesh.log.Info("connected to a controller", "peer", p.name)
	}
	if l.isDetour() {
		p.mesh.log.warn("detour "+p.name, "no direct link to a controller; reaching it in another way",
			"peer", p.name, "via", cmp.Or(l.via, "UDP"))
	}
	if d := p.dialler(slot); d != nil && !l.narrow() {
		d.stalled, d.fullStalls = false, 0
	}
	l.since, p.links[slot] = time.Now(), l
	p.roundTrip.Store(int64(l.roundTrip))
	p.announce()
	return p.session
}

// outranks reports whether a link stays, though a new one has come for its slot. That is so only if both ends
// have dialled at once. Both then keep the same link: the full one, or else the one from the lesser name.
func (p *peer) outranks(old, l *link) bool {
	switch {
	case old == nil, old.dialled == l.dialled, time.Since(old.since) >= p.timing().connect:
		return false
	case old.narrow() != l.narrow():
		return l.narrow()
	}
	return old.dialled == (p.mesh.self < p.name)
}

func (p *peer) detach(l *link, s *session, cause error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	slot := l.mine.Slot
	if p.links[slot] != l {
		return
	}
	delete(p.links, slot)
	p.announce()
	if d := p.dialler(slot); d != nil {
		d.failure, d.stalled, d.lost = cause, stalled(cause) || l.narrow(), time.Now()
	}
	switch {
	case s.IsClosed():
		p.giveUp(cause)
	case len(p.links) == 0:
		unchanged := p.changed
		time.AfterFunc(p.timing().linger, func() {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			if p.changed == unchanged {
				p.giveUp(cause)
			}
		})
	}
}

// dialFailed notes why a dial failed, and whether it had connected and then stalled.
// Streams do not linger for an agent that is gone.
func (p *peer) dialFailed(slot int, cause error, stalled bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if d := p.dialler(slot); d != nil {
		d.failure, d.stalled = cause, stalled
		if stalled && p.links[slot] != nil && p.links[slot].narrow() {
			d.fullStalls++
		}
	}
	if refused(cause) && len(p.links) == 0 {
		p.giveUp(cause)
	}
}

func (p *peer) giveUp(cause error) {
	if p.session == nil {
		return
	}
	if p.life.Err() == nil {
		p.mesh.log.Info("lost the connection to a controller", "peer", p.name, "reason", cause)
	}
	p.token = rand.Uint64()
	p.dropSession()
}

func (p *peer) dropSession() {
	_ = p.session.bond.Close()
	for _, l := range p.links {
		l.close()
	}
	clear(p.links)
	p.session = nil
	p.announce()
}

func (p *peer) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *peer) close() {
	p.end()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.giveUp(errStopped)
}

// flush gives the links a moment to send what was last written.
func (p *peer) flush() {
	p.mutex.Lock()
	s, linked := p.session, len(p.links) > 0
	p.mutex.Unlock()
	if linked {
		for tries := 20; tries > 0 && !s.bond.flushed(); tries-- {
			time.Sleep(time.Millisecond)
		}
	}
}

func (p *peer) dropLinks(unwanted func(*link) bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, l := range p.links {
		if unwanted(l) {
			l.close()
		}
	}
}

func (p *peer) currentToken() uint64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.token
}

func (p *peer) hasDirectLink() bool {
	for _, l := range p.links {
		if !l.isDetour() {
			return true
		}
	}
	return false
}

// direct returns the session if it has a link that is no detour.
func (p *peer) direct() *session {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.hasDirectLink() {
		return nil
	}
	return p.session
}

func (p *peer) lingering() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.session != nil
}

// waitFor reports whether a condition on the locked peer came to hold before the context ended.
func (p *peer) waitFor(ctx context.Context, holds func() bool) bool {
	for ctx.Err() == nil {
		p.mutex.Lock()
		done, changed := holds(), p.changed
		p.mutex.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

func (p *peer) awaitNoLink(ctx context.Context) bool {
	return p.waitFor(ctx, func() bool { return len(p.links) == 0 })
}

// await returns the session, if there is one or soon will be.
func (p *peer) await(ctx context.Context) (s *session, err error) {
	patience, cancel := context.WithTimeout(ctx, p.timing().linger)
	defer cancel()
	connected := func() bool {
		s = p.session
		return s != nil
	}
	if p.waitFor(patience, connected) {
		return s, nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for _, l := range p.describe() {
		if l.Error != "" {
			return nil, fmt.Errorf("no link to %s: %s", p.name, l.Error)
		}
	}
	return nil, fmt.Errorf("no link to %s", p.name)
}

func (p *peer) describe() (links []Link) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	// One of several links always comes up last, and a detour may be quicker than any.
	comesUpWithin := p.timing().unacknowledged
	for slot, d := range p.diallers {
		described := Link{Peer: p.name, Address: d.address, Up: p.links[slot] != nil, LargePacketsLost: p.losesLargePackets(slot)}
		if !described.Up {
			described.Bypassed = len(p.links) > 0 && min(time.Since(p.since), time.Since(d.lost)) > comesUpWithin
		}
		if !described.Up && d.failure != nil {
			_, described.Refused = errors.AsType[refusal](d.failure)
			described.Error = explain(d.failure)
		}
		links = append(links, described)
	}
	for _, slot := range []int{relaySlot, quicSlot} {
		if l := p.links[slot]; l != nil {
			links = append(links, Link{Peer: p.name, Via: cmp.Or(l.via, "UDP"), Up: true})
		}
	}
	return links
}

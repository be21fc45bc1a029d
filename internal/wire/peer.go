package wire

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// peer is another controller: its links, and the session over them.
type peer struct {
	mesh *Mesh
	name string
	life context.Context
	end  context.CancelFunc

	mutex    sync.Mutex
	diallers []dialler
	relaying bool
	links    map[int]*link
	// session is nil while the peer is lost. changed is closed when it or links change.
	session *session
	changed chan struct{}
	// token names this end of the bond, and theirs the other. Links with the
	// same two tokens carry the same bytes. An end that gives up a bond draws a
	// new token, and its old ones are never accepted again.
	token, theirs uint64
	spent         []uint64
}

type dialler struct {
	address string
	stop    context.CancelFunc
	failure error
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
	if !p.relaying {
		p.relaying = true
		p.mesh.tasks.Go(func() { p.keepRelay(p.life) })
	}
}

// serve carries the bond over a link until the link ends.
func (p *peer) serve(l *link) {
	if s := p.attach(l); s != nil {
		p.detach(l, s, l.carry(s.bond, p.mesh.timing))
	}
}

func (p *peer) attach(l *link) *session {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	slot := l.mine.Slot
	if p.life.Err() != nil || l.mine.Token != p.token || slices.Contains(p.spent, l.theirs.Token) {
		return nil
	}
	if p.session != nil && p.theirs != l.theirs.Token {
		p.spent = append(p.spent[max(0, len(p.spent)-7):], p.theirs)
		p.dropSession()
	}
	if old := p.links[slot]; old != nil {
		// When both ends dial at once, both keep the link from the lesser name.
		crossed := old.dialled != l.dialled && time.Since(old.since) < p.mesh.timing().connect
		if crossed && old.dialled == (p.mesh.self < p.name) {
			return nil
		}
		old.close()
	}
	if slot == relaySlot && p.hasDirectLink() {
		return nil
	}
	if relayed := p.links[relaySlot]; relayed != nil {
		relayed.close()
	}
	if p.session == nil {
		p.session, p.theirs = p.mesh.newSession(p.name), l.theirs.Token
		p.mesh.log.Info("connected to a controller", "peer", p.name)
	}
	if slot == relaySlot {
		p.mesh.log.warn("relay "+p.name, "no direct link to a controller; reaching it through another", "peer", p.name, "via", l.via)
	}
	l.since, p.links[slot] = time.Now(), l
	p.announce()
	return p.session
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
	p.noteFailure(slot, cause)
	switch {
	case s.IsClosed():
		p.giveUp(cause)
	case len(p.links) == 0:
		unchanged := p.changed
		time.AfterFunc(p.mesh.timing().linger, func() {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			if p.changed == unchanged {
				p.giveUp(cause)
			}
		})
	}
}

// failed notes why a dial failed. Streams do not linger for an agent that is gone.
func (p *peer) failed(slot int, cause error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.noteFailure(slot, cause)
	if refused(cause) && len(p.links) == 0 {
		p.giveUp(cause)
	}
}

func (p *peer) noteFailure(slot int, cause error) {
	if slot != relaySlot && slot < len(p.diallers) {
		p.diallers[slot].failure = cause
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
	if s := p.direct(); s != nil {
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
	return len(p.links) > 1 || len(p.links) == 1 && p.links[relaySlot] == nil
}

// direct returns the session if it has a link that needs no third node.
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

// awaitVacancy waits until a slot needs a link. The relay's does only if there is no other.
func (p *peer) awaitVacancy(ctx context.Context, slot int) bool {
	return p.waitFor(ctx, func() bool { return p.links[slot] == nil && (slot != relaySlot || len(p.links) == 0) })
}

// await returns the session, if there is one or soon will be.
func (p *peer) await(ctx context.Context) (s *session, err error) {
	patience, cancel := context.WithTimeout(ctx, p.mesh.timing().linger)
	defer cancel()
	if p.waitFor(patience, func() bool { s = p.session; return s != nil }) {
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
	for slot, d := range p.diallers {
		described := Link{Peer: p.name, Address: d.address}
		if l := p.links[slot]; l != nil {
			described.Up, described.Protocol = true, l.theirs.Protocol
		} else if d.failure != nil {
			_, described.Refused = errors.AsType[refusal](d.failure)
			described.Error = explain(d.failure)
		}
		links = append(links, described)
	}
	if l := p.links[relaySlot]; l != nil {
		links = append(links, Link{Peer: p.name, Via: l.via, Up: true, Protocol: l.theirs.Protocol})
	}
	return links
}

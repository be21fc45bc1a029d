package store

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"systole/internal/wake"
)

// outage is the state of the attempts to get back to a disk that failed.
type outage struct {
	// failures counts them since the disk last worked for a while. Each doubles
	// the wait for the next, and the time that a write may take.
	failures int
	since    time.Time
	// reopened delivers the disk once it works. abandon ends the attempts.
	reopened chan opened
	abandon  context.CancelFunc
}

type opened struct {
	volume *volume
	damage error
}

func (s *Store) opener() opener {
	return opener{
		root: s.root, fresh: identity{Cluster: s.Settings().Cluster, Node: s.self},
		stall: s.timing().stall << min(max(s.outage.failures-1, 0), 5), changed: s.stateChanged,
	}
}

func (s *Store) stateChanged() {
	s.refresh()
	if m := s.current(); m != nil {
		m.transport.announce()
		wake.Nudge(s.duties)
	}
}

func (s *Store) openVolume() error {
	o, result := s.opener(), make(chan opened, 1)
	err := within(4*o.stall, func() error {
		v, damage, err := o.open()
		result <- opened{v, damage}
		return err
	})
	switch {
	case errors.Is(err, errUnusable):
		return err
	case err != nil:
		s.fallBack(err, func() {
			if late := <-result; late.volume != nil {
				late.volume.close()
			}
		})
	default:
		s.adoptDisk(<-result)
	}
	return nil
}

func (s *Store) adoptDisk(o opened) {
	if o.damage != nil {
		s.report(topicDamage, fmt.Sprintf("%s: %v; it was moved to %s, and the node catches up from the others",
			s.self, o.damage, s.root.State(asideFolder)))
	}
	s.report(topicDisk, "")
	s.use(o.volume)
}

func (s *Store) use(v *volume) {
	s.mesh.SetLineage(v.self().Lineage)
	s.update(func() { s.volume, s.armed = v, s.armedFor(v) })
}

// fallBack follows the log in memory, and tries the disk again once release has let go of it.
func (s *Store) fallBack(cause error, release func()) {
	s.disarm()
	if time.Since(s.outage.since) > 10*time.Minute {
		s.outage.failures = 0
	}
	s.outage.failures++
	s.report(topicDisk, fmt.Sprintf("%s: %s; the node has no vote until that is mended", s.self, s.explain(cause)))
	s.useMemory()

	ctx, abandon := context.WithCancel(context.Background())
	reopened := make(chan opened)
	s.outage.since, s.outage.reopened, s.outage.abandon = time.Now(), reopened, abandon
	o, wait := s.opener(), 250*time.Millisecond<<min(s.outage.failures-1, 7)
	go func() {
		release()
		for ; wake.After(ctx, wait); wait = time.Second {
			v, damage, err := o.open()
			if err != nil {
				continue
			}
			if v.disk.reserve() == nil {
				select {
				case reopened <- opened{v, damage}:
					return
				case <-ctx.Done():
				}
			}
			v.close()
		}
	}()
}

func (s *Store) useMemory() {
	v := newMemoryVolume(identity{Node: s.self, Store: memoryPrefix + randomID(), Rejoining: true}, s.stateChanged)
	s.update(func() { s.volume = v })
}

func (s *Store) explain(cause error) string {
	folder := s.root.State()
	switch {
	case isFull(cause):
		return "the disk of " + folder + " is full"
	case errors.Is(cause, syscall.EROFS):
		return "the disk of " + folder + " is read-only"
	}
	return fmt.Sprintf("%v (%s)", cause, folder)
}

// tend keeps a member running on the best volume there is.
func (s *Store) tend() {
	s.cycle.Lock()
	defer s.cycle.Unlock()
	select {
	case o := <-s.outage.reopened:
		s.stopMember()
		s.log.Info("the disk works again")
		s.adoptDisk(o)
	default:
	}
	if m := s.current(); m == nil || m.timing != s.timing() {
		s.stopMember()
		s.startMember()
	}
}

// stopMember and startMember need the cycle lock.
func (s *Store) stopMember() {
	if s.member != nil {
		s.member.stop()
		s.refresh()
	}
}

func (s *Store) startMember() {
	for !s.closed {
		v := s.volume
		if cause := v.failure(); cause != nil && v.durable() {
			s.fallBack(cause, v.close)
			continue
		} else if cause != nil {
			s.useMemory()
			continue
		}
		v.stall.Store(int64(s.opener().stall))
		m, err := s.newMember(v)
		if err != nil {
			v.fail(err)
			continue
		}
		s.update(func() { s.member = m })
		if len(m.voters()) == 1 {
			m.hurry()
		}
		wake.Nudge(s.restarted)
		return
	}
}

func (s *Store) shutDown() {
	s.cycle.Lock()
	defer s.cycle.Unlock()
	s.closed = true
	s.stopMember()
	if s.outage.abandon != nil {
		s.outage.abandon()
	}
	v := s.volume
	_ = v.amend(func(id *identity) { id.Applied = v.machine.current().Index }) // only a hint
	_ = within(time.Second, func() error { v.close(); return nil })
}

package store

import (
	"errors"
	"fmt"
	"os"
	"time"

	"systole/agent/core/consensus"
	"systole/internal/wire"
)

// reopenPause is the time between attempts to open a store whose disk fails.
const reopenPause = 500 * time.Millisecond

// openDisk starts the goroutine that owns the disk, and gives the node its store if that opens in time.
func (s *Store) openDisk() error {
	first := make(chan error, 1)
	go s.keepDisk(&folder{root: s.root, cluster: s.opened.Cluster, node: s.self}, first)
	limit := 4 * consensus.StallLimit(wire.DefaultTolerance)
	select {
	case err := <-first:
		if errors.Is(err, errUnusable) {
			return err
		}
		(<-s.inbox)()
	case <-time.After(limit):
		s.node.CannotOpen(fmt.Errorf("%w: it has not answered for %s", consensus.ErrHung, limit))
	}
	return nil
}

// keepDisk opens the store, however long that takes, and then does the node's writes.
func (s *Store) keepDisk(f *folder, first chan<- error) {
	defer close(s.diskClosed)
	defer f.close()
	for s.tryOpening(f, first) != nil {
		select {
		case <-time.After(reopenPause):
		case <-s.stopped:
			return
		}
	}
	for {
		select {
		case w := <-s.writes:
			size, err := f.write(w)
			s.post(func() { s.node.Written(s.now(), size, err) })
		case <-s.stopped:
			return
		}
	}
}

func (s *Store) tryOpening(f *folder, first chan<- error) error {
	o, err := f.open()
	if o.damage != nil && err == nil {
		s.report(topicDamage, fmt.Sprintf("%s: %v; it was moved to %s, and the node catches up from the others",
			s.self, o.damage, s.root.State(asideFolder)))
	}
	s.post(func() {
		if err != nil {
			s.node.CannotOpen(err)
		} else {
			s.node.Attach(s.now(), o.image)
		}
	})
	select {
	case first <- err:
	default:
	}
	return err
}

// closeDisk waits until the store's lock is released, unless the disk hangs.
func (s *Store) closeDisk() {
	select {
	case <-s.diskClosed:
	case <-time.After(time.Second):
	}
}

// armedFile, in the folder that a reboot empties, holds a [consensus.Arming].
const armedFile = "store.armed"

func (s *Store) readArming() (armed consensus.Arming) {
	text, _ := os.ReadFile(s.root.Run(armedFile))
	if _, err := fmt.Sscan(string(text), &armed.Store, &armed.Boot); err != nil {
		return consensus.Arming{}
	}
	return armed
}

// keepArming removes the note before it writes the next, so that a failure leaves the node unarmed.
func (s *Store) keepArming(armed consensus.Arming) {
	err := os.RemoveAll(s.root.Run(armedFile))
	if err == nil && armed.Store != 0 {
		err = errors.Join(
			os.MkdirAll(s.root.Run(), 0o755),
			os.WriteFile(s.root.Run(armedFile), fmt.Appendln(nil, armed.Store, armed.Boot), 0o600),
		)
	}
	if err != nil {
		s.log.Warn("cannot note whether this half of the pair may go on alone", "error", err)
	}
}

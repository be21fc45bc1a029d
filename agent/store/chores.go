package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"systole/internal/settings"
)

// lowSpace is the free space below which an admin is warned.
const lowSpace = 16 << 20

// probeEvery is how often an idle disk is read.
const probeEvery = 20 * time.Second

// keepFiles does the chores that may block on the disk, away from all else.
func (s *Store) keepFiles(ctx context.Context) {
	saved, failed, probed, links := s.opened, time.Time{}, time.Now(), ""
	ticker := time.NewTicker(2 * time.Second)
	defer ticker.Stop()
	for due := true; ; {
		changed := s.View().Changed
		if current := s.Settings(); current.Revision > saved && (due || failed.IsZero()) {
			if failed = time.Now(); s.saveSettings(current) {
				saved, failed = current.Revision, time.Time{}
			}
		}
		if m := s.current(); m != nil {
			s.takeSnapshot(ctx, m)
			if due && m.volume.durable() {
				s.report(topicSpace, s.checkSpace(m.volume.disk))
			} else if due {
				s.report(topicSpace, "")
			}
			if m.volume.durable() && time.Since(probed) > probeEvery {
				probed = time.Now()
				if err := within(4*m.timing.stall, m.volume.disk.probe); err != nil {
					m.volume.fail(err)
				}
			}
		}
		if due {
			// A link must be down at two looks running, since one of several always comes up last.
			before := links
			if links = describeLinks(s.self, s.mesh.Links()); links == before || links == "" {
				s.report(topicLinks, links)
			}
		}
		select {
		case <-changed:
			due = false
		case <-ticker.C:
			due = true
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) saveSettings(current settings.Settings) bool {
	if err := current.Save(s.root); err != nil {
		s.report(topicSettings, fmt.Sprintf("%s: cannot record the new list of controllers in %s: %v", s.self, s.root.Settings(), cmp.Or(errors.Unwrap(err), err)))
		return false
	}
	s.report(topicSettings, "")
	return true
}

func (s *Store) takeSnapshot(ctx context.Context, m *member) {
	unsaved := &m.volume.machine.unsaved
	weight := unsaved.Load()
	if weight < snapshotAfter || m.volume.machine.fed.Load() < m.volume.machine.current().Index {
		return
	}
	err := m.wait(ctx, func() error { return m.raft.Snapshot().Error() })
	switch {
	case err == nil:
		unsaved.Add(-weight)
		s.report(topicSnapshot, "")
	case m.life.Err() == nil && ctx.Err() == nil:
		unsaved.Add(-snapshotAfter / 8) // so that it is tried again soon, but not at every entry
		s.report(topicSnapshot, fmt.Sprintf("%s: cannot shorten the log: %v", s.self, err))
	}
}

// checkSpace finds a full or read-only disk before a write does, since an idle
// cluster writes nothing.
func (s *Store) checkSpace(d *disk) string {
	var stat unix.Statfs_t
	if err := unix.Statfs(d.folder, &stat); err != nil {
		return fmt.Sprintf("%s: %s", s.self, s.explain(err))
	}
	free := stat.Bavail * uint64(stat.Bsize)
	switch {
	case stat.Flags&unix.ST_RDONLY != 0:
		return fmt.Sprintf("%s: %s", s.self, s.explain(syscall.EROFS))
	case stat.Blocks > 0 && free < lowSpace:
		return fmt.Sprintf("%s: %s, or nearly: under %d MiB are free", s.self, s.explain(syscall.ENOSPC), lowSpace>>20)
	}
	if _, err := os.Stat(d.reservePath()); err != nil {
		_ = d.reserve() // the next look tells if the space has gone
	}
	return ""
}

// probe reads a page from the device itself, to find one that hangs or fails.
func (d *disk) probe() error {
	file, err := os.OpenFile(d.databasePath(), os.O_RDONLY|unix.O_DIRECT|unix.O_NOATIME, 0) // a new access time would be a write
	if err != nil {
		return nil // some file systems have no direct reads
	}
	defer file.Close()
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil
	}
	_, err = file.Read(page)
	if _ = unix.Munmap(page); errors.Is(err, syscall.EIO) {
		return err
	}
	return nil
}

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

	"systole/agent/core/consensus"
	"systole/agent/store/logfile"
	"systole/internal/settings"
)

// lowSpace is the free space below which an admin is warned.
const lowSpace = 4 << 20

// choreEvery is how often the disk's space and the links are looked at, and probeEvery how often an idle disk is read.
const (
	choreEvery = 2 * time.Second
	probeEvery = 20 * time.Second
)

// keepFiles does the chores that may block on the disk, away from all else.
func (s *Store) keepFiles(ctx context.Context) {
	saved, failed, probed := s.opened.Revision, false, time.Now()
	ticker := time.NewTicker(choreEvery)
	defer ticker.Stop()
	for due := true; ; {
		changed := s.View().Changed
		if current := s.Settings(); current.Revision > saved && (due || !failed) {
			if failed = !s.saveSettings(current); !failed {
				saved = current.Revision
			}
		}
		if due {
			s.reword()
			s.report(topicSpace, s.checkSpace())
		}
		if time.Since(probed) > probeEvery {
			probed = time.Now()
			s.probe()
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
		s.report(topicSettings, fmt.Sprintf("%s: cannot record the new list of controllers in %s: %v",
			s.self, s.root.Settings(), cmp.Or(errors.Unwrap(err), err)))
		return false
	}
	s.report(topicSettings, "")
	return true
}

// checkSpace finds a full or read-only disk before a write does, since an idle cluster writes nothing.
func (s *Store) checkSpace() string {
	var stat unix.Statfs_t
	err := unix.Statfs(s.root.State(), &stat)
	switch {
	case s.View().Trouble.Disk != nil:
		return "" // which has its own sentence
	case err != nil:
		return s.explain(err)
	case stat.Flags&unix.ST_RDONLY != 0:
		return s.explain(syscall.EROFS)
	case stat.Blocks > 0 && stat.Bavail*uint64(stat.Bsize) < lowSpace:
		return fmt.Sprintf("%s, or nearly: under %d MiB are free; the store goes on in the room that it has reserved",
			s.explain(syscall.ENOSPC), lowSpace>>20)
	}
	return ""
}

// probe reads a page from the device itself, to find one that hangs or fails while nothing is written.
func (s *Store) probe() {
	limit := 4 * consensus.StallLimit(time.Duration(s.tolerance.Load()))
	hung := time.AfterFunc(limit, func() { s.report(topicProbe, s.explain(consensus.ErrHung)) })
	err := readDirectly(s.root.State(storeFolder, logfile.Names[0]))
	hung.Stop()
	if errors.Is(err, syscall.EIO) { // other errors are those of file systems that have no direct reads
		s.report(topicProbe, s.explain(err))
	} else {
		s.report(topicProbe, "")
	}
}

func readDirectly(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECT|unix.O_NOATIME, 0) // a new access time would be a write
	if err != nil {
		return err
	}
	defer file.Close()
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	_, err = file.Read(page)
	return errors.Join(err, unix.Munmap(page))
}

// Package logfile keeps a log of writes on a disk, with one sync for each write
// and no need for free space.
//
// There are two files, whose room is taken in advance. One is current: it begins
// with an image of the whole store, and later writes follow. A new image goes to
// the start of the other file, which thereby becomes the current one. No write
// ever touches a block that an earlier one still needs.
package logfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"systole/internal/durable"
)

// Names are the two files. The first is there once the log has been made.
var Names = [2]string{"log.db", "log2.db"}

// Each file has room for twice its image and headroom more, and for minRoom at
// least, so that the ledger can still grow once the disk is full.
const (
	minRoom  = 10 << 20
	headroom = 4 << 20
)

var (
	// ErrDamaged is wrapped in the error for files that are not as they were written.
	ErrDamaged = errors.New("the store is damaged")
	// ErrNewer is no damage: the files must be left as they are, for a newer build.
	ErrNewer = errors.New("it was written by a newer Systole")
)

// Log is an open log. After a write has failed, the next must be an image.
type Log struct {
	folder string
	// current is the file that is in use, whose last frame has the header last and ends at end.
	current int
	last    header
	end     int64
}

func (l *Log) path(file int) string { return filepath.Join(l.folder, Names[file]) }

// Open returns the log in a folder, with its image and the writes after it.
// The error is [fs.ErrNotExist] if no log has been made there.
func Open(folder string) (*Log, [][]byte, error) {
	l := &Log{folder: folder}
	var heads [2]header
	var errs [2]error
	for file := range Names {
		heads[file], errs[file] = l.peek(file)
	}
	if errors.Is(errs[0], fs.ErrNotExist) && heads[1].Generation == 0 {
		return nil, nil, errs[0]
	}
	if err := errors.Join(errs[:]...); errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%w: a file of its log is missing", ErrDamaged)
	} else if err != nil {
		return nil, nil, err
	}
	order := []int{0, 1}
	if heads[1].Generation > heads[0].Generation {
		order = []int{1, 0}
	}
	for _, file := range order {
		bodies, err := l.read(file)
		if other := heads[1-file]; err == nil && other.Generation != 0 {
			l.wipeOther(int64(other.Room), minRoom)
		}
		if !errors.Is(err, errNoImage) {
			return l, bodies, err
		}
	}
	return nil, nil, fmt.Errorf("%w: its log has no beginning", ErrDamaged)
}

// peek returns a file's first header, or a zero one.
func (l *Log) peek(file int) (header, error) {
	f, err := os.Open(l.path(file))
	if err != nil {
		return header{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, headerSize))
	if h, ok := readHeader(data); ok {
		return h, err
	}
	return header{}, err
}

func (l *Log) read(file int) ([][]byte, error) {
	data, err := os.ReadFile(l.path(file))
	if err != nil {
		return nil, err
	}
	c, err := parse(data)
	if err != nil {
		return nil, err
	}
	l.current, l.last, l.end = file, c.last, c.end
	// An agent that crashed may have left its last write in memory only.
	return c.bodies, withFile(l.path(file), 0, syncData)
}

// Create makes a log that holds an image. It takes the place of any file under the first name, at once or not at all.
func Create(folder string, image []byte) (*Log, error) {
	l := &Log{folder: folder}
	draft, h := l.path(0)+".new", header{Generation: 1, Salt: rand.Uint64()}
	err := withFile(l.path(1), os.O_CREATE|os.O_TRUNC, func(f *os.File) error { return reserve(f, minRoom) })
	if err == nil {
		err = withFile(draft, os.O_CREATE|os.O_TRUNC, func(f *os.File) error { return l.writeImage(f, h, image) })
	}
	if err == nil {
		err = os.Rename(draft, l.path(0))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(draft), os.RemoveAll(l.path(1)))
	}
	return l, durable.SyncFolder(folder)
}

// Append adds a write, and returns once it is durable.
func (l *Log) Append(body []byte) error {
	h := l.last
	h.Sequence++
	frame := h.frame(body)
	return withFile(l.path(l.current), 0, func(f *os.File) error {
		if err := writeDurably(f, frame, l.end); err != nil {
			return err
		}
		l.last, l.end = h, l.end+int64(len(frame))
		return nil
	})
}

// Replace begins the log anew with an image, and returns once that is durable.
func (l *Log) Replace(image []byte) error {
	old, used := l.current, l.end
	h := header{Generation: l.last.Generation + 1, Salt: rand.Uint64()}
	if err := withFile(l.path(1-old), 0, func(f *os.File) error { return l.writeImage(f, h, image) }); err != nil {
		return err
	}
	l.current = 1 - old
	l.wipeOther(used, roomFor(image))
	return nil
}

// wipeOther clears the file that is not current. It may hold secrets that have since been removed, and must not pass
// for the current one. No write waits for that to be synced: if it is lost, or fails, [Open] does it again.
func (l *Log) wipeOther(size, room int64) {
	_ = withFile(l.path(1-l.current), 0, func(f *os.File) error {
		_, err := f.WriteAt(make([]byte, size), 0)
		return errors.Join(err, reserve(f, room))
	})
}

func roomFor(image []byte) int64 { return max(minRoom, 2*frameSize(len(image))+headroom) }

func (l *Log) writeImage(f *os.File, h header, image []byte) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	// A full disk leaves a file the room that it has. A new one must get all of it.
	if err := reserve(f, roomFor(image)); err != nil && info.Size() == 0 {
		return err
	}
	if info, err = f.Stat(); err != nil {
		return err
	}
	h.Room = uint64(info.Size())
	frame := h.frame(image)
	if err := writeDurably(f, frame, 0); err != nil {
		return err
	}
	l.last, l.end = h, int64(len(frame))
	return nil
}

func withFile(path string, flags int, use func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(use(f), f.Close())
}

func writeDurably(f *os.File, frame []byte, at int64) error {
	if _, err := f.WriteAt(frame, at); err != nil {
		return err
	}
	return syncData(f)
}

func syncData(f *os.File) error {
	return uninterrupted(func() error { return unix.Fdatasync(int(f.Fd())) })
}

func reserve(f *os.File, size int64) error {
	err := uninterrupted(func() error { return unix.Fallocate(int(f.Fd()), 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil // a file system that cannot reserve space goes without
	}
	return err
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// CopyTo writes a log with the same contents into an empty folder. It takes no room in advance, and is not synced.
func (l *Log) CopyTo(folder string) error {
	data, err := os.ReadFile(l.path(l.current))
	if err != nil {
		return err
	}
	first := filepath.Join(folder, Names[0])
	return errors.Join(os.WriteFile(first, data[:min(l.end, int64(len(data)))], 0o600), os.Truncate(first, int64(len(data))),
		os.WriteFile(filepath.Join(folder, Names[1]), nil, 0o600))
}

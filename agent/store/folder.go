package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"systole/agent/core/consensus"
	"systole/agent/store/logfile"
	"systole/agent/store/version1"
	"systole/internal/codec"
	"systole/internal/durable"
	"systole/internal/paths"
)

// The folders in [paths.Root.State]. Only the latest store that was set aside is kept.
const (
	storeFolder = "store"
	asideFolder = "store.old"
)

// errUnusable marks what no wait will mend, so that the agent should not start.
var errUnusable = errors.New("cannot use the store")

// record is one write in the log file. An image names whose it is.
type record struct {
	Cluster, Node string
	Write         consensus.Write
}

// folder is a node's store on its disk. One goroutine uses it at a time.
type folder struct {
	root          paths.Root
	cluster, node string
	// lock keeps a second agent out.
	lock *os.File
	// log is nil until the first image has been written.
	log *logfile.Log
}

// opened is what a folder held.
type opened struct {
	image consensus.Image
	// damage is what was wrong with a store that has been set aside.
	damage error
}

func (f *folder) path() string { return f.root.State(storeFolder) }

// open reads the store. A damaged one is set aside for a new one.
func (f *folder) open() (o opened, err error) {
	if err := f.claim(); err != nil {
		return o, err
	}
	o.image, err = f.load()
	if errors.Is(err, logfile.ErrDamaged) {
		o.damage, err = err, f.setAside()
	}
	if errors.Is(err, logfile.ErrNewer) {
		err = fmt.Errorf("%w in %s: %w", errUnusable, f.path(), err)
	}
	if f.log == nil {
		_, missing := os.Stat(f.root.State(asideFolder))
		o.image = consensus.Image{Identity: consensus.Identity{Rejoining: missing == nil}}
	}
	return o, err
}

func (f *folder) claim() (err error) {
	if f.lock != nil {
		return nil
	}
	if err := os.MkdirAll(f.root.State(), 0o755); err != nil {
		return err
	}
	if f.lock, err = os.Open(f.root.State()); err != nil {
		return err
	}
	if unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		f.close()
		return fmt.Errorf("%w in %s: another agent is running on it", errUnusable, f.path())
	}
	return nil
}

func (f *folder) close() {
	if f.lock != nil {
		_ = f.lock.Close() // it was only read
		f.lock = nil
	}
}

func (f *folder) load() (image consensus.Image, err error) {
	if version1.Holds(f.path()) {
		if err := f.convert(); err != nil {
			return image, err
		}
	}
	log, bodies, err := logfile.Open(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return image, nil
	} else if err != nil {
		return image, err
	}
	for _, body := range bodies {
		r, err := codec.Unmarshal[record](body)
		if err != nil {
			return image, fmt.Errorf("%w: %w", logfile.ErrDamaged, err)
		}
		if r.Write.Image != nil {
			if err := f.checkOwner(r.Cluster, r.Node); err != nil {
				return image, err
			}
		}
		image = image.Apply(r.Write)
	}
	f.log = log
	return image, version1.Tidy(f.path())
}

func (f *folder) checkOwner(cluster, node string) error {
	if cluster == f.cluster && node == f.node {
		return nil
	}
	return fmt.Errorf("%w in %s: it is that of %s in the cluster %s, not of %s in %s; to start anew, remove %s",
		errUnusable, f.path(), node, cluster, f.node, f.cluster, f.root.State())
}

// convert replaces a store of format 1. A power cut leaves either the old one or the new.
func (f *folder) convert() error {
	old, err := version1.Read(f.path())
	if _, ofDisk := errors.AsType[syscall.Errno](err); err != nil && (!ofDisk || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%w: %w", logfile.ErrDamaged, err)
	} else if err != nil {
		return err
	}
	if err := f.checkOwner(old.Cluster, old.Node); err != nil {
		return err
	}
	body, err := f.encode(consensus.Write{Image: &old.Image})
	if err == nil {
		_, err = logfile.Create(f.path(), body)
	}
	return err
}

func (f *folder) encode(w consensus.Write) ([]byte, error) {
	if w.Image == nil {
		return codec.Marshal(record{Write: w})
	}
	return codec.Marshal(record{f.cluster, f.node, w})
}

func (f *folder) setAside() error {
	aside := f.root.State(asideFolder)
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	err := os.Rename(f.path(), aside)
	if err == nil {
		f.log = nil
	}
	return err
}

// write makes a change durable, and returns its size.
func (f *folder) write(w consensus.Write) (size int, err error) {
	body, err := f.encode(w)
	if err == nil && w.SetAside && f.log != nil {
		f.keepCopy()
	}
	switch {
	case err != nil:
	case f.log == nil:
		err = f.create(body)
	case w.Image != nil:
		err = f.log.Replace(body)
	default:
		err = f.log.Append(body)
	}
	return len(body), err
}

// keepCopy copies the log to where an admin can find it, if the disk has room.
// The log itself stays, with the room that it has taken.
func (f *folder) keepCopy() {
	aside := f.root.State(asideFolder)
	if os.RemoveAll(aside) != nil || os.Mkdir(aside, 0o700) != nil {
		return
	}
	if f.log.CopyTo(aside) != nil {
		_ = os.RemoveAll(aside) // half a copy is of no use
	}
}

func (f *folder) create(image []byte) error {
	if err := os.MkdirAll(f.path(), 0o700); err != nil {
		return err
	}
	log, err := logfile.Create(f.path(), image)
	if err != nil {
		return err
	}
	f.log = log
	return errors.Join(durable.SyncFolder(f.root.State()), durable.SyncFolder(filepath.Dir(f.root.State())))
}

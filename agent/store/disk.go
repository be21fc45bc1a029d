package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"systole/internal/durable"
	"systole/internal/paths"
	"systole/internal/wire"
)

// The folders in [paths.Root.State]. Only the latest store that was set aside is kept.
const (
	storeFolder = "store"
	asideFolder = "store.old"
)

// snapshotFolder is where, in a store's folder, Raft keeps its snapshots.
const snapshotFolder = "snapshots"

// reserveSize is held back for when the disk fills, so that the node can still
// vote and record a failover.
const reserveSize = 4 << 20

// errUnusable marks what no wait will mend, so that the agent should not start.
var errUnusable = errors.New("cannot use the store")

// disk is an open store folder.
type disk struct {
	folder string
	// lock keeps a second agent out, also while the database is being replaced.
	lock     *os.File
	database *raftboltdb.BoltStore
}

func (d *disk) close() {
	if d.database != nil {
		_ = d.database.Close() // all that was written is synced
	}
	_ = d.lock.Close()
}

func (d *disk) databasePath() string { return filepath.Join(d.folder, "log.db") }

func (d *disk) reservePath() string { return filepath.Join(d.folder, "reserve") }

func (d *disk) reserve() error {
	file, err := os.OpenFile(d.reservePath(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.Fallocate(int(file.Fd()), 0, 0, reserveSize); isFull(err) {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil // a file system that cannot reserve space goes without
}

func (d *disk) withReserve(write func() error) error {
	err := write()
	if isFull(err) && os.Remove(d.reservePath()) == nil {
		return write()
	}
	return err
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// opener opens a node's store folder.
type opener struct {
	root paths.Root
	// fresh is the identity that a new store gets, but for its random id.
	fresh   identity
	stall   time.Duration
	changed func()
}

// open returns the volume on the disk. A damaged store is set aside for a new
// one, and damage says what was wrong with it.
func (o opener) open() (v *volume, damage, err error) {
	if v, err = o.load(); !errors.Is(err, errDamaged) {
		return v, nil, err
	}
	damage = err
	v, err = o.replace(0)
	return v, damage, err
}

// replace sets the store aside, and makes a new one that begins at a term.
func (o opener) replace(term uint64) (*volume, error) {
	aside := o.root.State(asideFolder)
	if err := os.RemoveAll(aside); err != nil {
		return nil, err
	}
	_ = os.Remove(filepath.Join(o.root.State(storeFolder), "reserve"))
	if err := os.Rename(o.root.State(storeFolder), aside); err != nil {
		return nil, err
	}
	v, err := o.load()
	if err != nil {
		return nil, err
	}
	return v, v.SetUint64([]byte(termKey), term)
}

func (o opener) load() (*volume, error) {
	folder := o.root.State(storeFolder)
	if err := errors.Join(os.MkdirAll(o.root.State(), 0o755), os.MkdirAll(folder, 0o700)); err != nil {
		return nil, err
	}
	lock, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	v := &volume{disk: &disk{folder: folder, lock: lock}, machine: newMachine(func() {})}
	v.stall.Store(int64(o.stall))
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		v.close()
		return nil, fmt.Errorf("%w in %s: another agent is running on it", errUnusable, folder)
	}
	if err = guard(func() error { return o.attach(v) }); err != nil {
		v.close()
		if errors.Is(err, errNewer) {
			err = fmt.Errorf("%w in %s: %w", errUnusable, folder, err)
		}
		return nil, err
	}
	v.machine.changed = o.changed
	return v, nil
}

func (o opener) attach(v *volume) error {
	d := v.disk
	err := d.withReserve(func() (err error) {
		d.database, err = raftboltdb.New(raftboltdb.Options{
			Path: d.databasePath(), BoltOptions: &bbolt.Options{Timeout: time.Second}, MsgpackUseNewTimeFormat: true,
		})
		return err
	})
	if err != nil {
		return blame(err)
	}
	v.backend = d.database
	if err := o.identify(v); err != nil {
		return err
	}
	if v.snapshots, err = raft.NewFileSnapshotStoreWithLogger(d.folder, 1, hclog.NewNullLogger()); err != nil {
		return err
	}
	unfinished, _ := fs.Glob(os.DirFS(d.folder), snapshotFolder+"/*.tmp")
	for _, name := range unfinished {
		_ = os.RemoveAll(filepath.Join(d.folder, name)) // Raft passes over them
	}
	if err := v.finishPending(); err != nil {
		return err
	}
	return v.replay()
}

// blame tells a database that cannot be read from a disk that cannot.
func blame(err error) error {
	_, system := errors.AsType[syscall.Errno](err)
	if _, path := errors.AsType[*fs.PathError](err); system || path || errors.Is(err, errNewer) {
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

func (o opener) identify(v *volume) error {
	data, err := v.Get([]byte(identityKey))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return o.initialize(v)
	}
	id, decodeErr := decode[identity](data)
	switch {
	case err != nil || decodeErr != nil:
		return blame(errors.Join(err, decodeErr))
	case id.Cluster != o.fresh.Cluster || id.Node != o.fresh.Node:
		return fmt.Errorf("%w in %s: it is that of %s in the cluster %s, not of %s in %s; to start anew, remove %s",
			errUnusable, v.disk.folder, id.Node, id.Cluster, o.fresh.Node, o.fresh.Cluster, o.root.State())
	}
	v.identity.Store(&id)
	return nil
}

func (o opener) initialize(v *volume) error {
	// The snapshots' folder is made once the store has an identity.
	if _, err := os.Stat(filepath.Join(v.disk.folder, snapshotFolder)); err == nil {
		return fmt.Errorf("%w: its log has been emptied", errDamaged)
	}
	id := o.fresh
	_, err := os.Stat(o.root.State(asideFolder))
	id.Store, id.Rejoining = randomID(), err == nil
	v.identity.Store(&id)
	if err := v.amend(func(*identity) {}); err != nil {
		return err
	}
	state := o.root.State()
	return errors.Join(durable.SyncFolder(v.disk.folder), durable.SyncFolder(state), durable.SyncFolder(filepath.Dir(state)))
}

// replay checks every entry, and applies those that are known to be committed,
// so that a node knows its configuration before it finds a leader.
func (v *volume) replay() error {
	base, err := v.restoreSnapshot()
	if err != nil {
		return err
	}
	first, firstErr := v.FirstIndex()
	last, lastErr := v.LastIndex()
	switch {
	case firstErr != nil || lastErr != nil:
		return blame(errors.Join(firstErr, lastErr))
	case first > base.Index+1 || last == 0 && base.Index < v.self().Applied:
		return fmt.Errorf("%w: the snapshot that the log follows is missing", errDamaged)
	case last == 0 && base.Index == 0:
		id := v.self()
		id.Lineage = wire.Lineage{} // it was about to get its first entries
		v.identity.Store(&id)
		return nil
	case last == 0:
		return nil
	}
	committed := v.self().Applied
	var entry raft.Log
	for index := first; index <= last; index++ {
		known, err := v.read(index, &entry)
		if err != nil {
			return blame(err)
		}
		// A crash while a snapshot was being installed leaves the log that it replaces.
		if last < base.Index || index == base.Index && entry.Term != base.Term {
			return v.DeleteRange(first, last)
		}
		committed = max(committed, known)
	}
	for index := base.Index + 1; index <= min(committed, last); index++ {
		if _, err := v.read(index, &entry); err != nil {
			return blame(err)
		}
		state, _ := applyEntry(v.machine.current(), &entry)
		v.machine.state.Store(state)
	}
	return nil
}

func (v *volume) restoreSnapshot() (raft.SnapshotMeta, error) {
	saved := v.latestSnapshot()
	if saved == nil {
		return raft.SnapshotMeta{}, nil
	}
	_, source, err := v.snapshots.Open(saved.ID)
	if errors.Is(err, fs.ErrNotExist) {
		return *saved, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if err == nil {
		err = errors.Join(v.machine.Restore(source), source.Close())
	}
	if err != nil {
		return *saved, blame(fmt.Errorf("snapshot %s: %w", saved.ID, err))
	}
	return *saved, nil
}

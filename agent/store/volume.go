package store

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"systole/internal/wire"
)

// identity is what a store says of itself.
type identity struct {
	Cluster, Node string
	// Store is random, and drawn when the store is made.
	Store   string
	Lineage wire.Lineage
	// Rejoining is set if the store took the place of another. It is then no
	// evidence that the cluster is new, even while it is empty.
	Rejoining bool
	// Applied is an index that is known to be committed.
	Applied uint64
	// Shooting is set while this half of a pair fences the other.
	Shooting bool
	// Pending are entries that must be in the log before Raft next starts.
	Pending []*raft.Log
}

func randomID() string { return strings.ToLower(rand.Text()[:12]) }

func (i identity) serverID() raft.ServerID { return raft.ServerID(i.Node + "/" + i.Store) }

// memoryPrefix begins the id of a store that is not on a disk, and so never votes.
const memoryPrefix = "memory-"

func inMemory(id raft.ServerID) bool { return strings.Contains(string(id), "/"+memoryPrefix) }

// nodeOf returns the name of the node that has a server id.
func nodeOf(id raft.ServerID) string {
	node, _, _ := strings.Cut(string(id), "/")
	return node
}

const (
	identityKey = "Identity"
	termKey     = "CurrentTerm" // Raft's own name for it
)

// backend holds the log and the votes.
type backend interface {
	raft.LogStore
	raft.StableStore
}

// volume is where one store lives: on the disk, or in memory while that fails.
//
// Raft panics at some errors and waits for ever on a hung disk, so it is shown
// neither. The first failure cuts the member off from its peers, after which
// it does not matter what Raft believes; the volume is then thrown away.
type volume struct {
	backend
	snapshots raft.SnapshotStore
	machine   *machine
	// disk is nil in memory.
	disk *disk
	// stall bounds a write. appended is the last index written.
	stall    atomic.Int64
	appended atomic.Uint64
	identity atomic.Pointer[identity]
	// amending is held while the identity is rewritten.
	amending sync.Mutex

	mutex sync.Mutex
	fault error
	// user is the member that runs on the volume, if any.
	user *member
	// last is a copy of the newest entry, which Raft asks for again and again.
	last raft.Log
}

func newMemoryVolume(id identity, changed func()) *volume {
	v := &volume{backend: raft.NewInmemStore(), snapshots: raft.NewInmemSnapshotStore(), machine: newMachine(changed)}
	v.identity.Store(&id)
	return v
}

func (v *volume) durable() bool { return v.disk != nil }

func (v *volume) self() identity { return *v.identity.Load() }

// amend changes the identity, durably.
func (v *volume) amend(change func(*identity)) error {
	v.amending.Lock()
	defer v.amending.Unlock()
	id := v.self()
	change(&id)
	data, err := encode(id)
	if err != nil {
		return err
	}
	if err := v.write(func() error { return v.backend.Set([]byte(identityKey), data) }); err != nil {
		return err
	}
	v.identity.Store(&id)
	return nil
}

// finishPending moves the pending entries into the log. It can be repeated after a crash.
func (v *volume) finishPending() error {
	pending := v.self().Pending
	if len(pending) == 0 {
		return nil
	}
	if err := errors.Join(v.SetUint64([]byte(termKey), pending[0].Term), v.StoreLogs(pending)); err != nil {
		return err
	}
	return v.amend(func(id *identity) { id.Pending = nil })
}

func (v *volume) failure() error {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.fault
}

func (v *volume) fail(cause error) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.fault == nil {
		v.fault = cause
	}
	v.machine.frozen.Store(true)
	if v.user != nil {
		v.user.cutOff()
	}
}

func (v *volume) close() {
	if v.disk != nil {
		v.disk.close()
	}
}

// write runs a write, and fails the volume if that fails or hangs.
func (v *volume) write(do func() error) error {
	if err := v.failure(); err != nil {
		return err
	}
	if v.disk == nil {
		return do()
	}
	err := within(time.Duration(v.stall.Load()), func() error { return v.disk.withReserve(do) })
	if err != nil {
		v.fail(err)
	}
	return err
}

var (
	errHung    = errors.New("the disk hangs")
	errDamaged = errors.New("the store is damaged")
)

// within runs a disk operation, and abandons it if it takes too long. The limit
// is counted in steps, so that this node's own pause is not blamed on the disk.
func within(limit time.Duration, do func() error) error {
	const steps = 8
	done := make(chan error, 1)
	go func() { done <- guard(do) }()
	for range steps {
		select {
		case err := <-done:
			return err
		case <-time.After(limit / steps):
		}
	}
	return fmt.Errorf("%w: it has not answered for %s", errHung, limit)
}

// guard turns the panic with which the database meets a bad page into an error.
func guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return do()
}

// An entry is stored with a seal, in its Extensions: an index that was known to
// be committed at the time, and a checksum of all.
const sealSize = 8 + 4

func seal(entry *raft.Log, committed uint64) []byte {
	fields := binary.BigEndian.AppendUint64(nil, committed)
	fields = binary.BigEndian.AppendUint64(fields, entry.Index)
	fields = binary.BigEndian.AppendUint64(fields, entry.Term)
	sum := crc32.Update(crc32.ChecksumIEEE(append(fields, byte(entry.Type))), crc32.IEEETable, entry.Data)
	return binary.BigEndian.AppendUint32(fields[:8], sum)
}

// read returns an entry and the committed index in its seal.
func (v *volume) read(index uint64, entry *raft.Log) (committed uint64, err error) {
	*entry = raft.Log{}
	err = guard(func() error { return v.backend.GetLog(index, entry) })
	if errors.Is(err, raft.ErrLogNotFound) {
		return 0, err
	}
	found := entry.Extensions
	if entry.Extensions = nil; len(found) == sealSize {
		committed = binary.BigEndian.Uint64(found)
	}
	if err != nil || entry.Index != index || string(found) != string(seal(entry, committed)) {
		return 0, fmt.Errorf("%w: entry %d of the log is not as it was written", errDamaged, index)
	}
	return committed, nil
}

func (v *volume) GetLog(index uint64, entry *raft.Log) error {
	v.mutex.Lock()
	*entry = v.last
	failed := v.fault != nil
	v.mutex.Unlock()
	if entry.Index == index && index > 0 {
		return nil
	}
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	if failed {
		return nil
	}
	_, err := v.read(index, entry)
	if err == nil {
		return nil
	}
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	if errors.Is(err, errDamaged) {
		v.fail(err)
		return nil
	}
	// Raft checks an append against the entry before it, even if a snapshot has replaced that.
	if saved := v.latestSnapshot(); saved != nil && saved.Index == index && index > 1 {
		entry.Term = saved.Term
		return nil
	}
	return err
}

func (v *volume) latestSnapshot() *raft.SnapshotMeta {
	if all, err := v.snapshots.List(); err == nil && len(all) > 0 {
		return all[0]
	}
	return nil
}

func (v *volume) StoreLog(entry *raft.Log) error { return v.StoreLogs([]*raft.Log{entry}) }

func (v *volume) StoreLogs(entries []*raft.Log) error {
	committed := v.machine.current().Index
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		sealed[i] = &raft.Log{Index: entry.Index, Term: entry.Term, Type: entry.Type, Data: entry.Data, Extensions: seal(entry, committed)}
	}
	if err := v.write(func() error { return v.backend.StoreLogs(sealed) }); err != nil {
		return err
	}
	v.mutex.Lock()
	v.last = *entries[len(entries)-1]
	v.appended.Store(v.last.Index)
	user := v.user
	v.mutex.Unlock()
	if user != nil {
		user.transport.announce()
	}
	return nil
}

func (v *volume) DeleteRange(first, last uint64) error {
	v.mutex.Lock()
	if v.last.Index <= last {
		v.last = raft.Log{}
	}
	v.mutex.Unlock()
	return v.write(func() error { return v.backend.DeleteRange(first, last) })
}

// IsMonotonic has Raft drop the whole log when it installs a snapshot, so that
// no divergent tail is kept.
func (v *volume) IsMonotonic() bool { return true }

func (v *volume) Set(key, value []byte) error {
	return v.write(func() error { return v.backend.Set(key, value) })
}

// SetUint64 hides a failure, at which Raft would panic. The member is cut off by then.
func (v *volume) SetUint64(key []byte, value uint64) error {
	if old, err := v.GetUint64(key); err != nil || old != value {
		_ = v.write(func() error { return v.backend.SetUint64(key, value) })
	}
	return nil
}

func (v *volume) GetUint64(key []byte) (value uint64, err error) {
	err = v.inspect(func() error { value, err = v.backend.GetUint64(key); return err })
	return value, err
}

func (v *volume) Get(key []byte) (value []byte, err error) {
	err = v.inspect(func() error { value, err = v.backend.Get(key); return err })
	return value, err
}

func (v *volume) FirstIndex() (index uint64, err error) {
	err = v.inspect(func() error { index, err = v.backend.FirstIndex(); return err })
	return index, err
}

func (v *volume) LastIndex() (index uint64, err error) {
	err = v.inspect(func() error { index, err = v.backend.LastIndex(); return err })
	return index, err
}

// inspect runs a read, and fails the volume if that meets damage.
func (v *volume) inspect(do func() error) error {
	if err := v.failure(); err != nil {
		return err
	}
	err := guard(do)
	if errors.Is(err, errDamaged) {
		v.fail(err)
	}
	return err
}

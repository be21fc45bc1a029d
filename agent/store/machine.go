package store

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/codec"
)

// format is the first byte of every entry, snapshot and identity.
const format = 1

// errNewer is no damage: the store must be left as it is, for a newer build.
var errNewer = errors.New("it was written by a newer Systole")

func encode[T any](value T) ([]byte, error) {
	body, err := codec.Marshal(value)
	return append([]byte{format}, body...), err
}

func decode[T any](data []byte) (value T, err error) {
	switch {
	case len(data) == 0:
		return value, io.ErrUnexpectedEOF
	case data[0] != format:
		return value, fmt.Errorf("%w (format %d, not %d)", errNewer, data[0], format)
	}
	return codec.Unmarshal[T](data[1:])
}

// applyEntry returns the state after an entry. One that the state already
// includes, or that is not a command, leaves it as it is.
func applyEntry(state *ledger.State, entry *raft.Log) (*ledger.State, error) {
	if entry.Type != raft.LogCommand || entry.Index <= state.Index {
		return state, nil
	}
	command, err := decode[ledger.Command](entry.Data)
	if err != nil {
		command = ledger.Command{} // which the ledger refuses, alike on every node
	}
	return state.Apply(entry.Index, entry.Term, command)
}

// machine is Raft's state machine. It may begin ahead of Raft, with entries that
// were known to be committed when the node last ran.
type machine struct {
	state atomic.Pointer[ledger.State]
	// fed is the index up to which Raft has brought it.
	fed atomic.Uint64
	// unsaved weighs the entries since the last snapshot, in bytes.
	unsaved atomic.Int64
	// frozen is set when the log can no longer be trusted.
	frozen  atomic.Bool
	changed func()
}

// entryWeight is what an entry costs beside its data, so that small ones count too.
const entryWeight = 2 << 10

func newMachine(changed func()) *machine {
	m := &machine{changed: changed}
	m.state.Store(&ledger.State{})
	return m
}

func (m *machine) current() *ledger.State { return m.state.Load() }

// Apply returns the ledger's refusal, or nil.
func (m *machine) Apply(entry *raft.Log) any {
	if m.frozen.Load() {
		return api.Errorf(api.CodeUnknown, "the elected node's disk failed, and the change may or may not have been made")
	}
	next, refusal := applyEntry(m.current(), entry)
	m.state.Store(next)
	m.fed.Store(entry.Index)
	m.unsaved.Add(int64(len(entry.Data)) + entryWeight)
	m.changed()
	return refusal
}

func (m *machine) StoreConfiguration(uint64, raft.Configuration) { m.changed() }

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	state := m.current()
	if m.frozen.Load() || m.fed.Load() < state.Index {
		return nil, raft.ErrNothingNewToSnapshot
	}
	return snapshot{state}, nil
}

func (m *machine) Restore(source io.ReadCloser) error {
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	state, err := decode[ledger.State](data)
	if err != nil {
		return err
	}
	if state.Index > m.current().Index {
		m.state.Store(&state)
	}
	m.fed.Store(state.Index)
	m.unsaved.Store(0)
	m.changed()
	return nil
}

type snapshot struct{ state *ledger.State }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	data, err := encode(s.state)
	if err == nil {
		_, err = sink.Write(data)
	}
	return err
}

func (snapshot) Release() {}

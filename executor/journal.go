package executor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"systole/cib"
	"systole/executor/instance"
	"systole/internal/codec"
)

// note is all that must be known of one resource after a restart.
type note struct {
	Record   cib.Record
	Queue    []*job
	Monitors []cib.Action
	Link     *cib.Action
	// Running is missing from the notes of the first release.
	Running *instance.Instance
	// Calls is the node's last call number when the note was made.
	Calls int
	// Progress makes a short note, which changes only that of the first job in the last one.
	Progress *progress
}

func (r *resource) note() note {
	n := note{Record: r.record, Queue: r.queue, Link: r.link, Running: r.running}
	for _, m := range r.monitors {
		n.Monitors = append(n.Monitors, m.action)
	}
	return n
}

func (n note) empty() bool {
	idle := len(n.Queue) == 0 && len(n.Monitors) == 0
	return idle && n.Record.Empty() && n.Link == nil && n.Running == nil
}

func (e *Executor) notes() []note {
	notes := make([]note, 0, len(e.resources))
	for _, r := range e.resources {
		n := r.note()
		n.Calls = e.calls
		notes = append(notes, n)
	}
	return notes
}

func (e *Executor) note(r *resource) {
	if e.journal.wantsRewrite() {
		e.journal.rewrite(e.floor, e.notes())
		return
	}
	n := r.note()
	n.Calls = e.calls
	e.journal.add(n)
	e.tidy.Reset(tidyAfter)
}

// tidyAfter is how long the journal must be at rest before its superseded notes are
// dropped. They may hold a password that has since been taken out of the configuration.
const tidyAfter = 2 * time.Second

func (e *Executor) tidyJournal() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != ended && e.journal.size > e.journal.compact {
		e.journal.rewrite(e.floor, e.notes())
	}
}

// header opens the journal. It is overwritten in place, which works on a full disk.
type header struct {
	Magic   [12]byte
	Version uint32
	Boot    uint64
	Floor   cib.Floor
}

const (
	journalMagic   = "systole-exec"
	journalVersion = 1
	headerSize     = 40
)

// journal is a file of notes, in which a resource's last note counts. It has to
// outlast the process but not the boot, and so is never synced.
//
// When a write fails the notes are cut off, since stale ones would lie. A restart
// then finds no history, and the resources are probed again.
type journal struct {
	path string
	boot uint64
	log  *slog.Logger
	file *os.File
	// size is the file's length, and compact its length when last rewritten.
	size, compact int64
	// failed is when a write last failed, while the notes are missing.
	failed time.Time
}

func (j *journal) read() (cib.Floor, []note, error) {
	data, err := os.ReadFile(j.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cib.Floor{}, nil, fmt.Errorf("reading the executor's notes: %w", err)
	}
	var h header
	rest := bytes.NewReader(data)
	if binary.Read(rest, binary.BigEndian, &h) != nil || string(h.Magic[:]) != journalMagic {
		return cib.Floor{}, nil, nil
	}
	var notes []note
	if h.Version == journalVersion {
		notes = j.readNotes(rest)
	} else {
		j.log.Warn("the executor's notes are of another version, so resources will be probed again",
			"file", j.path, "version", h.Version)
	}
	if h.Boot != j.boot {
		return cib.Floor{}, leftRunning(notes), nil
	}
	return h.Floor, notes, nil
}

// leftRunning keeps of an earlier boot's notes only the instances. The file does not
// outlast the kernel, so that boot ended with Systole alone, and may have left
// unmanaged resources running. Their probes will tell.
func leftRunning(notes []note) (kept []note) {
	for _, n := range notes {
		if n.Running != nil && !n.Running.Agent.IsConnection() {
			kept = append(kept, note{Record: cib.Record{History: cib.History{ID: n.Record.History.ID}}, Running: n.Running})
		}
	}
	return kept
}

func (j *journal) readNotes(rest *bytes.Reader) []note {
	last, ordered := map[string]note{}, map[string][]cib.Action{}
	for {
		// Only the final note can be cut short, and nothing was done on its strength.
		n, err := codec.Read[note](rest)
		if err != nil && rest.Len() > 0 {
			j.log.Warn("the executor's notes are damaged, so resources will be probed again", "file", j.path, "error", err)
			return nil
		}
		if err != nil {
			return withInstances(last, ordered)
		}
		if id := n.Record.History.ID; n.Progress == nil {
			last[id] = n
			if len(n.Queue) > 0 {
				ordered[id] = append(ordered[id], n.Queue[0].Order.Action)
			}
		} else if queue := last[id].Queue; len(queue) > 0 {
			queue[0].Progress = *n.Progress
		}
	}
}

// withInstances completes the notes that do not say what runs, from the actions that the journal has seen.
func withInstances(last map[string]note, ordered map[string][]cib.Action) (notes []note) {
	for id, n := range last {
		if n.Running == nil {
			n.Running = instance.Infer(n.Record.History, slices.Concat(n.Monitors, ordered[id]))
		}
		notes = append(notes, n)
	}
	return notes
}

func (j *journal) header(floor cib.Floor) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, header{[12]byte([]byte(journalMagic)), journalVersion, j.boot, floor})
	return data
}

func (j *journal) writeHeader(floor cib.Floor) {
	if j.file != nil {
		if _, err := j.file.WriteAt(j.header(floor), 0); err != nil {
			j.fail(err)
		}
	}
}

func (j *journal) add(n note) {
	if !j.failed.IsZero() {
		return
	}
	var frame bytes.Buffer
	err := codec.Write(&frame, n)
	if err == nil {
		_, err = j.file.WriteAt(frame.Bytes(), j.size)
	}
	j.size += int64(frame.Len())
	if err != nil {
		j.fail(err)
	}
}

func (j *journal) wantsRewrite() bool {
	if !j.failed.IsZero() {
		return time.Since(j.failed) > time.Second
	}
	return j.size > 4*j.compact+1<<20
}

// rewrite replaces the file by one that holds each resource once.
func (j *journal) rewrite(floor cib.Floor, notes []note) {
	content := bytes.NewBuffer(j.header(floor))
	err := os.MkdirAll(filepath.Dir(j.path), 0o755)
	for _, n := range notes {
		err = errors.Join(err, codec.Write(content, n))
	}
	if err == nil {
		err = os.WriteFile(j.path+".new", content.Bytes(), 0o600)
	}
	if err == nil {
		err = os.Rename(j.path+".new", j.path)
	}
	j.close()
	var openErr error
	j.file, openErr = os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err = errors.Join(err, openErr); err != nil {
		os.Remove(j.path + ".new")
		j.fail(err)
		j.writeHeader(floor)
		return
	}
	if !j.failed.IsZero() {
		j.log.Info("the executor can write its notes again", "file", j.path)
	}
	j.size, j.compact, j.failed = int64(content.Len()), int64(content.Len()), time.Time{}
}

func (j *journal) fail(err error) {
	if j.failed.IsZero() {
		j.log.Error("the executor cannot write its notes; after a restart it will probe every resource", "file", j.path, "error", err)
	}
	j.failed = time.Now()
	if os.Truncate(j.path, headerSize) != nil {
		os.Remove(j.path)
	}
}

func (j *journal) close() {
	if j.file != nil {
		j.file.Close()
		j.file = nil
	}
}

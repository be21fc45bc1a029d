package attrd

import (
	"bufio"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"systole/attrd/table"
	"systole/internal/codec"
)

const journalVersion = 1

// journalSlack is how many entries a journal may gain, beyond as many as it
// began with, before it is written anew.
const journalSlack = 4096

// journalHeader begins the file. Frames of entries follow.
type journalHeader struct {
	Version int
	Boot    uint64
}

// journal notes the table under /run, so that it outlives the agent and no
// reboot. Peers hold the same values, so a failure to write stops nothing.
type journal struct {
	path string
	boot uint64
	log  *slog.Logger
	// file is nil until the first save, and after a failure.
	file *os.File
	// room counts the entries that may still be appended.
	room           int
	failed, closed bool
}

// openJournal restores the table from an earlier journal of the same boot.
func openJournal(path string, boot uint64, t *table.Table, log *slog.Logger) *journal {
	j := &journal{path: path, boot: boot, log: log}
	file, err := os.Open(path)
	if err != nil {
		return j
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	if header, _ := codec.Read[journalHeader](reader); header != (journalHeader{journalVersion, boot}) {
		return j
	}
	for now := time.Now(); ; {
		// A frame that a crash cut short was never acknowledged.
		entries, err := codec.Read[[]table.Entry](reader)
		if err != nil {
			return j
		}
		for _, e := range entries {
			t.Restore(e, now)
		}
	}
}

func (j *journal) save(t *table.Table) {
	entries := t.Unsaved()
	if len(entries) == 0 || j.closed {
		return
	}
	var err error
	j.room -= len(entries)
	if j.file != nil && j.room > 0 {
		err = codec.Write(j.file, entries)
	} else {
		err = j.rewrite(t.Since(0, ""))
	}
	if err != nil {
		j.release()
		if !j.failed {
			j.log.Warn("cannot note the attributes, so a restart of the agent depends on its peers for them", "error", err)
		}
	}
	j.failed = err != nil
}

func (j *journal) rewrite(entries []table.Entry) (err error) {
	j.release()
	if err := os.MkdirAll(filepath.Dir(j.path), 0o755); err != nil {
		return err
	}
	if j.file, err = os.OpenFile(j.path+".new", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600); err != nil {
		return err
	}
	j.room = len(entries) + journalSlack
	if err := errors.Join(codec.Write(j.file, journalHeader{journalVersion, j.boot}), codec.Write(j.file, entries)); err != nil {
		return err
	}
	return os.Rename(j.file.Name(), j.path)
}

func (j *journal) release() {
	if j.file != nil {
		_ = j.file.Close()
		j.file = nil
	}
}

func (j *journal) close() {
	j.release()
	j.closed = true
}

// Package logbook keeps one node's log where the cluster can read it: Systole's own
// messages, and what agents print.
//
// The newest entries are in memory. A goroutine appends them to a file, so that they outlive
// a reboot, and nobody who logs ever waits for the disk. The file is JSON, one entry a line,
// after a first line that has the format's version. When it is full it replaces the one before it.
package logbook

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/wake"
)

const (
	// maxRecentBytes bounds the entries in memory. If the disk falls further behind, the oldest never reach it.
	maxRecentBytes = 1 << 20
	// maxFileBytes bounds each of the two files.
	maxFileBytes = 8 << 20
	// writePause is how long entries are collected before a write. A warning or an error is written at once.
	writePause = time.Second

	currentFile, previousFile = "current.jsonl", "previous.jsonl"
	header                    = `{"version":1}` + "\n"
)

// Book is one node's log. It is safe for concurrent use.
type Book struct {
	folder string
	// added wakes the writer, and urgent cuts its pause short.
	added, urgent chan struct{}

	mutex       sync.Mutex
	node        string
	recent      []api.LogEntry
	recentBytes int
	// last is the Sequence of the newest entry, first is that of the first entry of
	// this process, and written is that of the newest entry on disk.
	first, last, written uint64
	// monitors has how each recurring action last ended, so that only changes are logged.
	monitors map[monitorKey]string
}

// New returns the book of the node under a root. Nothing is written before [Book.Run].
func New(root paths.Root) *Book {
	return &Book{
		folder: root.State("log"), added: make(chan struct{}, 1), urgent: make(chan struct{}, 1), monitors: map[monitorKey]string{},
	}
}

// SetNode names the node, for the entries that are read from now on.
func (b *Book) SetNode(name string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.node = name
}

func size(e api.LogEntry) int { return len(e.Text) + len(e.Output) + 150 }

func troubled(e api.LogEntry) bool { return e.Level == "warn" || e.Level == "error" }

// Add keeps an entry. It never waits for the disk.
func (b *Book) Add(entry api.LogEntry) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	// Counting from the clock keeps the numbers growing across restarts, without reading the files.
	b.last = max(b.last+1, uint64(time.Now().UnixMicro()))
	if b.first == 0 {
		b.first = b.last
	}
	entry.Sequence = b.last
	b.recent, b.recentBytes = append(b.recent, entry), b.recentBytes+size(entry)
	for b.recentBytes > maxRecentBytes && len(b.recent) > 1 {
		b.recentBytes -= size(b.recent[0])
		b.recent[0], b.recent = api.LogEntry{}, b.recent[1:]
	}
	wake.Nudge(b.added)
	if troubled(entry) {
		wake.Nudge(b.urgent)
	}
}

// Run writes entries to the disk until the context ends, and then writes the last ones.
func (b *Book) Run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-b.added:
		}
		select {
		case <-ctx.Done():
		case <-b.urgent:
		case <-time.After(writePause):
		}
		b.flush()
	}
}

// flush writes the entries that the file lacks. If that fails, they are tried again with the
// next entry. The failure is not reported here, since status reports a failing disk.
func (b *Book) flush() {
	b.mutex.Lock()
	entries := slices.DeleteFunc(slices.Clone(b.recent), func(e api.LogEntry) bool { return e.Sequence <= b.written })
	b.mutex.Unlock()
	if len(entries) == 0 || b.write(entries) != nil {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.written = entries[len(entries)-1].Sequence
}

func (b *Book) write(entries []api.LogEntry) error {
	path := filepath.Join(b.folder, currentFile)
	// The newline ends any partial line that a power cut or a full disk has left.
	lines := bytes.NewBufferString("\n")
	info, err := os.Stat(path)
	if err == nil && info.Size() > maxFileBytes {
		if err := os.Rename(path, filepath.Join(b.folder, previousFile)); err != nil {
			return err
		}
	}
	if err != nil || info.Size() > maxFileBytes {
		lines = bytes.NewBufferString(header)
	}
	encoder := json.NewEncoder(lines)
	encoder.SetEscapeHTML(false)
	for _, entry := range entries {
		if err := encoder.Encode(entry); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(b.folder, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = lines.WriteTo(file)
	// A warning is often followed by a fencing, which would lose what is only in the page cache.
	if err == nil && slices.ContainsFunc(entries, troubled) {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Read returns the entries that a query selects.
func (b *Book) Read(query api.LogQuery) api.LogPage {
	b.mutex.Lock()
	node, first, recent := b.node, b.first, slices.Clone(b.recent)
	if first == 0 {
		// No entry has been added yet, so the files hold all entries. Any later one gets a greater number than this.
		b.last = uint64(time.Now().UnixMicro())
	}
	page := api.LogPage{Next: b.last}
	b.mutex.Unlock()

	inMemory := func(sequence uint64) bool {
		return len(recent) > 0 && sequence >= recent[0].Sequence && sequence <= page.Next
	}
	page.Entries = slices.DeleteFunc(slices.Clone(recent), func(e api.LogEntry) bool { return !selects(query, e) })
	enough := query.Last > 0 && len(page.Entries) >= query.Last
	if !enough && !inMemory(query.After) {
		older := b.readFiles(func(e api.LogEntry) bool {
			// An entry from before the clock was set back can have a greater number than this process's.
			writtenMeanwhile := first != 0 && e.Sequence > page.Next && e.Sequence <= uint64(time.Now().UnixMicro())
			return selects(query, e) && !inMemory(e.Sequence) && !writtenMeanwhile
		})
		page.Entries = append(older, page.Entries...)
	}
	if query.Last > 0 {
		page.Entries = page.Entries[max(0, len(page.Entries)-query.Last):]
	}
	for i := range page.Entries {
		page.Entries[i].Node = node
	}
	return page
}

func selects(query api.LogQuery, e api.LogEntry) bool {
	id, _ := cib.SplitInstance(e.Resource)
	switch {
	case e.Sequence <= query.After, e.At.Before(query.Since):
		return false
	case query.Action != "" && query.Action != e.Action:
		return false
	}
	return len(query.Resources) == 0 || slices.Contains(query.Resources, id)
}

// readFiles skips lines that it cannot parse, since the rest of a damaged log is still useful.
func (b *Book) readFiles(wanted func(api.LogEntry) bool) (entries []api.LogEntry) {
	for _, name := range []string{previousFile, currentFile} {
		file, err := os.Open(filepath.Join(b.folder, name))
		if err != nil {
			continue
		}
		lines := bufio.NewScanner(file)
		lines.Buffer(nil, maxFileBytes)
		for lines.Scan() {
			var entry api.LogEntry
			if json.Unmarshal(lines.Bytes(), &entry) == nil && wanted(entry) {
				entries = append(entries, entry)
			}
		}
		_ = file.Close()
	}
	return entries
}

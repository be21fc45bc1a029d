package supervisor

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/journal"
)

// Log is the agent's log. Writing to it never blocks: see [lineQueue].
type Log struct {
	*slog.Logger
	queue *lineQueue
}

// OpenLog returns a log of key=value lines on standard error. When that is the
// journal, each line has its priority and no time of its own.
func OpenLog(level slog.Level) *Log {
	options := &slog.HandlerOptions{Level: level}
	if journald, _ := journal.StderrIsJournalStream(); !journald {
		return newLog(os.Stderr, options)
	}
	options.ReplaceAttr = func(groups []string, attr slog.Attr) slog.Attr {
		if len(groups) == 0 && attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}
	return newLog(prioritized{}, options)
}

func newLog(destination io.Writer, options *slog.HandlerOptions) *Log {
	direct := slog.New(slog.NewTextHandler(destination, options))
	queue := newLineQueue(destination, func(lines int) {
		direct.Error("log lines were dropped, because nothing was reading the log", "lines", lines)
	})
	return &Log{slog.New(slog.NewTextHandler(queue, options)), queue}
}

// flushPatience is how long an agent that ends waits for its log to be read.
const flushPatience = 500 * time.Millisecond

// Flush waits a moment for the last lines to be written. Call it before the process ends.
func (l *Log) Flush() { l.queue.flush(flushPatience) }

// Problems says, as a sentence for an admin, that a node's log is blocked, if it is.
func (l *Log) Problems(node string) []string {
	waiting, dropped, blocked := l.queue.backlog()
	if !blocked {
		return nil
	}
	const text = "nothing is reading the log of %s: %d lines wait, and %d have been dropped; check journald and its disk"
	return []string{fmt.Sprintf(text, node, waiting, dropped)}
}

// prioritized converts the level at the start of each line into the journal's priority prefix.
type prioritized struct{}

func (prioritized) Write(line []byte) (int, error) {
	level, rest, _ := bytes.Cut(line, []byte(" "))
	prefix := "<6>"
	switch string(level) {
	case "level=DEBUG":
		prefix = "<7>"
	case "level=WARN":
		prefix = "<4>"
	case "level=ERROR":
		prefix = "<3>"
	}
	_, err := os.Stderr.Write(append([]byte(prefix), rest...))
	return len(line), err
}

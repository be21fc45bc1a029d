package supervisor

import (
	"bytes"
	"log/slog"
	"os"

	"github.com/coreos/go-systemd/v22/journal"
)

// Logger returns the agent's log, as key=value lines on standard error. When
// that is the journal, each line has its priority and no time of its own.
func Logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if journald, _ := journal.StderrIsJournalStream(); !journald {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	options.ReplaceAttr = func(groups []string, attr slog.Attr) slog.Attr {
		if len(groups) == 0 && attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}
	return slog.New(slog.NewTextHandler(prioritized{}, options))
}

// prioritized turns the level that begins each line into the journal's prefix.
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

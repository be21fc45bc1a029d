package logbook

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
)

// Tee returns a logger that writes to the given one, and keeps each message in the book too.
func (b *Book) Tee(logger *slog.Logger) *slog.Logger {
	return slog.New(slog.NewMultiHandler(logger.Handler(), messages{book: b, level: logger.Handler()}))
}

// messages is the handler that turns log records into entries.
type messages struct {
	book       *Book
	level      slog.Handler
	attributes []slog.Attr
}

func (m messages) Enabled(ctx context.Context, level slog.Level) bool {
	return m.level.Enabled(ctx, level)
}

func (m messages) WithGroup(string) slog.Handler { return m }

func (m messages) WithAttrs(attributes []slog.Attr) slog.Handler {
	m.attributes = slices.Concat(m.attributes, attributes)
	return m
}

func (m messages) Handle(_ context.Context, record slog.Record) error {
	entry := api.LogEntry{At: record.Time, Level: strings.ToLower(record.Level.String()), Text: record.Message}
	add := func(attribute slog.Attr) bool {
		value := attribute.Value.Resolve().String()
		switch attribute.Key {
		case "resource":
			entry.Resource = value
		case "task":
			entry.Action = value
		}
		if value == "" || strings.ContainsAny(value, " \t\n\"") {
			value = strconv.Quote(value)
		}
		entry.Text += " " + attribute.Key + "=" + value
		return true
	}
	for _, attribute := range m.attributes {
		add(attribute)
	}
	record.Attrs(add)
	// The result of an action has an entry of its own, which has the agent's output too.
	if record.Message != "action done" && record.Message != "action failed" {
		m.book.Add(entry)
	}
	return nil
}

type monitorKey struct {
	resource string
	task     cib.Task
	interval time.Duration
}

// Ran keeps one run of an agent. It leaves out what would only fill the book: a recurring action
// that ended as it did the last time, and a probe or notification that went well and printed nothing.
// Each run of a traced monitor is kept.
func (b *Book) Ran(a *cib.Action, result cib.Operation, output func() string) {
	entry := api.LogEntry{At: time.Now(), Level: "info", Resource: a.Resource, Action: string(a.Task)}
	answer := result.Code.String()
	if result.Outcome != cib.OutcomeDone {
		answer = strings.ToLower(result.Outcome.String())
	}
	if failed(a, result) {
		entry.Level, answer = "warn", "failed, "+answer+phrase.Labelled(": ", result.Reason)
	}
	if a.IsProbe() {
		entry.Action = "probe"
	}
	if a.Interval > 0 && b.repeats(a, answer) && !a.Traced() {
		return
	}
	entry.Output = output()
	if (a.IsProbe() || a.Task == cib.TaskNotify) && entry.Level == "info" && entry.Output == "" {
		return
	}
	entry.Text = fmt.Sprintf("%s of %s took %s: %s", entry.Action, a.Resource, result.Took.Round(time.Millisecond), answer)
	b.Add(entry)
}

func failed(a *cib.Action, result cib.Operation) bool {
	found := slices.Contains([]cib.ExitCode{cib.ExitOK, cib.ExitNotRunning, cib.ExitPromoted}, result.Code.Plain())
	if a.IsProbe() && result.Outcome == cib.OutcomeDone && found {
		return false
	}
	return !result.AsExpected()
}

// repeats notes a recurring action's answer, and reports whether it is the same as the last one.
func (b *Book) repeats(a *cib.Action, answer string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	key := monitorKey{a.Resource, a.Task, a.Interval}
	same := b.monitors[key] == answer
	b.monitors[key] = answer
	return same
}

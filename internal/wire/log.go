package wire

import (
	"cmp"
	"log/slog"
	"maps"
	"sync"
	"time"
)

// A topic is warned of once in warnEvery, and at most maxTopics are in that time.
const (
	warnEvery = time.Minute
	maxTopics = 128
)

// limitedLog keeps whoever reaches the port from filling the journal.
type limitedLog struct {
	*slog.Logger
	mutex  sync.Mutex
	warned map[string]time.Time
}

func newLimitedLog(logger *slog.Logger) *limitedLog {
	return &limitedLog{Logger: cmp.Or(logger, slog.Default()), warned: map[string]time.Time{}}
}

func (l *limitedLog) warn(topic, message string, args ...any) {
	l.mutex.Lock()
	maps.DeleteFunc(l.warned, func(_ string, at time.Time) bool { return time.Since(at) > warnEvery })
	_, recent := l.warned[topic]
	due := !recent && len(l.warned) < maxTopics
	if due {
		l.warned[topic] = time.Now()
	}
	l.mutex.Unlock()
	if due {
		l.Warn(message, args...)
	}
}

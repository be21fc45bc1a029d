package supervisor

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// maxQueued bounds the bytes of the lines that wait to be written.
	maxQueued = 4 << 20
	// blockedAfter is how long one write may take before the log counts as blocked.
	blockedAfter = 2 * time.Second
)

// lineQueue writes lines on a goroutine of its own, so that a reader that has stopped,
// such as journald behind a hung disk, holds up nobody who logs. While the queue
// is full, new lines are dropped and counted.
type lineQueue struct {
	destination io.Writer
	// reportGap is called at the place in the log where lines are missing.
	reportGap func(lines int)

	mutex sync.Mutex
	lines []queuedLine
	// size and dropped are the sums over lines.
	size, dropped int
	// drained is closed when lines becomes empty. It is nil while no goroutine is writing.
	drained    chan struct{}
	writeBegan time.Time
}

type queuedLine struct {
	text []byte
	// droppedAfter counts the lines that followed this one and were dropped.
	droppedAfter int
}

func newLineQueue(destination io.Writer, reportGap func(lines int)) *lineQueue {
	return &lineQueue{destination: destination, reportGap: reportGap}
}

// Write takes one whole line.
func (q *lineQueue) Write(line []byte) (int, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.lines) > 0 && q.size+len(line) > maxQueued {
		q.lines[len(q.lines)-1].droppedAfter++
		q.dropped++
		return len(line), nil
	}
	q.lines = append(q.lines, queuedLine{text: bytes.Clone(line)})
	q.size += len(line)
	if q.drained == nil {
		q.drained, q.writeBegan = make(chan struct{}), time.Now()
		go q.drain()
	}
	return len(line), nil
}

func (q *lineQueue) drain() {
	for text := q.first(); text != nil; text = q.first() {
		_, _ = q.destination.Write(text) // a log that fails has nowhere to say so
		if dropped := q.removeFirst(); dropped > 0 {
			q.reportGap(dropped)
		}
	}
}

// first returns the next line to write, or nil once the queue is drained.
func (q *lineQueue) first() []byte {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.lines) == 0 {
		close(q.drained)
		q.lines, q.drained = nil, nil
		return nil
	}
	q.writeBegan = time.Now()
	return q.lines[0].text
}

func (q *lineQueue) removeFirst() (droppedAfter int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	line := q.lines[0]
	q.lines = q.lines[1:]
	q.size -= len(line.text)
	q.dropped -= line.droppedAfter
	return line.droppedAfter
}

func (q *lineQueue) flush(patience time.Duration) {
	q.mutex.Lock()
	drained := q.drained
	q.mutex.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(patience):
	}
}

func (q *lineQueue) backlog() (waiting, dropped int, blocked bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.lines), q.dropped, q.drained != nil && time.Since(q.writeBegan) > blockedAfter
}

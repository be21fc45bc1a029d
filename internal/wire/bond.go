package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"sync"

	"systole/internal/wake"
)

// ackEvery is how much may be received before the peer is told so unasked. It
// is also the most that an idle buffer keeps.
const ackEvery = 32 << 10

var errOutOfStep = errors.New("the peer has lost its place in the stream")

// bond is a reliable byte stream over any number of links. Every link carries
// every byte, and the first copy to arrive counts, so a link's loss costs no time.
// Writes never block: the multiplexer's windows bound both buffers.
type bond struct {
	mutex    sync.Mutex
	readable sync.Cond
	closed   bool
	links    []*link
	// out holds what the peer has not acknowledged, from the offset acked.
	out   bytes.Buffer
	acked uint64
	// in holds what has not been read, up to the offset received. The peer was
	// last told of the offset reported.
	in                 bytes.Buffer
	received, reported uint64
}

func newBond() *bond {
	b := &bond{}
	b.readable.L = &b.mutex
	return b
}

func (b *bond) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.closed {
		return 0, net.ErrClosed
	}
	b.wakeLinks()
	return b.out.Write(data)
}

// Read returns what has arrived even after Close, so that a peer's last words are not lost.
func (b *bond) Read(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for b.in.Len() == 0 {
		if b.closed {
			return 0, net.ErrClosed
		}
		b.readable.Wait()
	}
	defer release(&b.in)
	return b.in.Read(data)
}

func (b *bond) Close() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.closed = true
	b.readable.Broadcast()
	b.wakeLinks()
	return nil
}

func release(buffer *bytes.Buffer) {
	if buffer.Cap() > 4*ackEvery && buffer.Len() < ackEvery {
		*buffer = *bytes.NewBuffer(bytes.Clone(buffer.Bytes()))
	}
}

func (b *bond) wakeLinks() {
	for _, l := range b.links {
		wake.Nudge(l.wake)
	}
}

func (b *bond) join(l *link) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.links = append(b.links, l)
}

func (b *bond) leave(l *link) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.links = slices.DeleteFunc(b.links, func(other *link) bool { return other == l })
}

func (b *bond) written() uint64 { return b.acked + uint64(b.out.Len()) }

// flushed reports whether some link has taken all that was written.
func (b *bond) flushed() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.ContainsFunc(b.links, func(l *link) bool { return l.sent == b.written() })
}

// nextFrame appends what a link should send now: nothing, unless it has data to
// carry, an acknowledgement is due or a ping is asked for.
func (b *bond) nextFrame(l *link, frame []byte, ping bool) ([]byte, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.closed {
		return nil, net.ErrClosed
	}
	l.sent = max(l.sent, b.acked)
	data := b.out.Bytes()[l.sent-b.acked:]
	data = data[:min(len(data), maxFrameData)]
	if len(data) == 0 && !ping && b.received-b.reported < ackEvery {
		return frame, nil
	}
	frame = binary.BigEndian.AppendUint64(frame, l.sent)
	frame = binary.BigEndian.AppendUint64(frame, b.received)
	frame = binary.BigEndian.AppendUint16(frame, uint16(len(data)))
	l.sent, b.reported = l.sent+uint64(len(data)), b.received
	return append(frame, data...), nil
}

// deliver takes a frame from any link.
func (b *bond) deliver(offset, ack uint64, data []byte) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if offset > b.received || ack > b.written() {
		b.closed = true
		b.readable.Broadcast()
		return errOutOfStep
	}
	if ack > b.acked {
		b.out.Next(int(ack - b.acked))
		b.acked = ack
		release(&b.out)
	}
	if seen := b.received - offset; seen < uint64(len(data)) {
		b.in.Write(data[seen:])
		b.received = offset + uint64(len(data))
		b.readable.Signal()
	}
	if b.received-b.reported >= ackEvery {
		b.wakeLinks()
	}
	return nil
}

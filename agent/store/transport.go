package store

import (
	"bufio"
	"context"
	"io"
	"net"

	"systole/agent/core/consensus"
	"systole/internal/codec"
	"systole/internal/wire"
)

// laneKey names one of the two streams to a node. Large envelopes have their own, so that they hold up no heartbeat.
type laneKey struct {
	node  string
	bulky bool
}

// laneSize bounds the envelopes that wait for a stream. Beyond it they are dropped, and the node is told.
const laneSize = 1024

type lane struct {
	laneKey
	queue chan *consensus.Envelope
}

func (s *Store) send(ctx context.Context, parcel consensus.Parcel) {
	key := laneKey{parcel.To, parcel.Envelope.Bulky()}
	l := s.lanes[key]
	if l == nil {
		l = &lane{key, make(chan *consensus.Envelope, laneSize)}
		s.lanes[key] = l
		s.tasks.Go(func() { s.keepLane(ctx, l) })
	}
	select {
	case l.queue <- &parcel.Envelope:
	default:
		s.node.Lost(parcel.To)
	}
}

// keepLane opens a stream whenever there is something to send.
func (s *Store) keepLane(ctx context.Context, l *lane) {
	for {
		select {
		case first := <-l.queue:
			if conn, err := s.mesh.Dial(ctx, l.node, wire.ConsensusService); err == nil {
				l.pour(ctx, conn, first)
			} else {
				l.dropBacklog()
			}
			s.post(func() { s.node.Lost(l.node) })
		case <-ctx.Done():
			return
		}
	}
}

// dropBacklog keeps only the newest envelope, with which the next stream is tried at once.
func (l *lane) dropBacklog() {
	for len(l.queue) > 1 {
		<-l.queue
	}
}

// pour sends envelopes until the stream breaks.
func (l *lane) pour(ctx context.Context, conn net.Conn, envelope *consensus.Envelope) {
	ctx, broken := context.WithCancel(ctx)
	defer broken()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		_, _ = io.Copy(io.Discard, conn) // nothing comes this way but the end
		broken()
	}()
	out := bufio.NewWriter(conn)
	for codec.Write(out, envelope) == nil && (len(l.queue) > 0 || out.Flush() == nil) {
		select {
		case envelope = <-l.queue:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) receive(_ context.Context, peer string, conn net.Conn) {
	in := bufio.NewReader(conn)
	for {
		envelope, err := codec.Read[consensus.Envelope](in)
		if err != nil {
			s.post(func() { s.node.Lost(peer) }) // the answers to this node's requests may be among what is lost
			return
		}
		s.post(func() { s.node.Receive(s.now(), peer, envelope) })
	}
}

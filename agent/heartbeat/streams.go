package heartbeat

import (
	"context"
	"net"

	"systole/agent/core/liveness"
	"systole/internal/codec"
	"systole/internal/wake"
)

// streamService is the mesh service that carries heartbeats while datagrams are being lost.
const streamService = "heartbeat"

// stream is the heartbeats that go to one peer over the mesh. Only the latest waits to be sent.
type stream struct {
	latest chan liveness.Heartbeat
	// running is true once a goroutine sends them.
	running bool
}

// sendOnStream never blocks. The caller holds the mutex.
func (s *Service) sendOnStream(peer string, beat liveness.Heartbeat) {
	if s.streams[peer] == nil {
		s.streams[peer] = &stream{latest: make(chan liveness.Heartbeat, 1)}
	}
	latest := s.streams[peer].latest
	select {
	case <-latest:
	default:
	}
	latest <- beat
}

// startStreams gives each new stream its goroutine.
func (s *Service) startStreams(ctx context.Context, start func(func())) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for peer, stream := range s.streams {
		if !stream.running {
			stream.running = true
			start(func() { s.keepStream(ctx, peer, stream.latest) })
		}
	}
}

// keepStream dials whenever there is a heartbeat to send and no stream to send it on.
func (s *Service) keepStream(ctx context.Context, peer string, latest <-chan liveness.Heartbeat) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-latest:
		}
		// The dial may wait, so the heartbeat that prompted it is left for a fresher one.
		if conn, err := s.config.Mesh.Dial(ctx, peer, streamService); err == nil {
			writeBeats(ctx, conn, latest)
		}
	}
}

func writeBeats(ctx context.Context, conn net.Conn, latest <-chan liveness.Heartbeat) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() { wake.HangUp(conn) })
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // the peer sends nothing, so this returns when the stream ends
		end()
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case beat := <-latest:
			if codec.Write(conn, beat) != nil {
				return
			}
		}
	}
}

func (s *Service) serveStream(ctx context.Context, peer string, conn net.Conn) {
	defer context.AfterFunc(ctx, func() { wake.HangUp(conn) })()
	for {
		beat, err := codec.Read[liveness.Heartbeat](conn)
		if err != nil || beat.From != peer {
			return
		}
		s.receive(beat, liveness.Stream)
	}
}

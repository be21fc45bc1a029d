package proxy

import (
	"context"
	"io"
	"sync"

	"systole/internal/api"
)

// The limits on what one remote may ask. Further calls wait their turn.
const (
	maxCalls    = 64
	maxCallSize = 64 << 20
)

// serveCalls answers the remote's calls. Nothing that it says of itself counts.
func (h *Host) serveCalls(ctx context.Context, l *hostLink) {
	var calls sync.WaitGroup
	defer calls.Wait()
	// Calls end with the link and no sooner. A remote takes a failure that comes over a living link as final.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	answer := api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		if err := h.accepts(l.peer); err != nil {
			return nil, api.Errorf(api.CodeDenied, "the remote node %s is refused: %v", l.peer.Name, err)
		}
		call.Caller = api.Caller{Right: api.RightAgent, User: l.peer.Name, Node: l.peer.Name, Remote: true}
		return h.config.Calls.RoundTrip(ctx, call)
	})
	for turns := make(chan struct{}, maxCalls); ; {
		select {
		case turns <- struct{}{}:
		case <-l.closed():
			return
		}
		stream, err := l.session.Accept()
		if err != nil {
			return
		}
		calls.Go(func() {
			api.ServeConn(ctx, api.ReadThrough{Conn: stream, Reader: io.LimitReader(stream, maxCallSize)}, answer)
			<-turns
		})
	}
}

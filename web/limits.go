package web

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The limits on requests.
const (
	// requestsPerSecond and requestBurst hold for each client address.
	requestsPerSecond = 100
	requestBurst      = 500
	// maxClients bounds the addresses whose rate is remembered.
	maxClients = 4096
	// maxBody holds unless a route has a limit of its own.
	maxBody = 1 << 20
	// maxRequests bounds the requests that are being answered, streams included.
	maxRequests = 256
	// transferTimeout is how long a client may take to send a request, or to read a reply or one message of a stream.
	transferTimeout = time.Minute
	maxTurnPause    = 300 * time.Millisecond
)

// load classifies requests by what they cost the node.
type load uint8

const (
	// waiting requests mostly wait for the cluster.
	waiting load = iota
	// computing requests read the whole cluster, or plan for it. They take turns,
	// so that even many consoles leave processor time for a failover.
	computing
	// examining requests ask every node and fence device. They take turns among themselves.
	examining
	// gathering requests read every node's log or usage, and take turns among themselves too.
	gathering
)

type limits struct {
	mutex   sync.Mutex
	clients map[string]*rate.Limiter
	open    chan struct{}
	turns   map[load]chan struct{}
}

func newLimits() *limits {
	return &limits{
		clients: map[string]*rate.Limiter{}, open: make(chan struct{}, maxRequests),
		turns: map[load]chan struct{}{
			computing: make(chan struct{}, 1), examining: make(chan struct{}, 1), gathering: make(chan struct{}, 1),
		},
	}
}

func (l *limits) allow(client string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.clients[client] == nil {
		if len(l.clients) >= maxClients {
			clear(l.clients)
		}
		l.clients[client] = rate.NewLimiter(requestsPerSecond, requestBurst)
	}
	return l.clients[client].Allow()
}

// enter admits a request, or refuses it at once if too many are open.
func (l *limits) enter() (leave func(), err error) {
	select {
	case l.open <- struct{}{}:
		return func() { <-l.open }, nil
	default:
		return nil, failure(http.StatusTooManyRequests, "%d requests are open, which is the most", maxRequests)
	}
}

// allowWriting extends the connection's write deadline for the next write.
func allowWriting(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout)) // Not every connection has deadlines.
}

func (l *limits) awaitTurn(ctx context.Context, cost load) (end func(), err error) {
	if cost == waiting {
		return func() {}, nil
	}
	select {
	case l.turns[cost] <- struct{}{}:
		began := time.Now()
		// The pause before the next turn leaves the processor to the agent for most of the time.
		return func() { time.AfterFunc(min(2*time.Since(began), maxTurnPause), func() { <-l.turns[cost] }) }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

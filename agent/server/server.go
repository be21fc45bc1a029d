// Package server answers the API on a controller. It takes calls from the local
// socket and from remotes, passes to the elected node those that belong there,
// and has a file of handlers for each subject.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/core/controller"
	"systole/agent/heartbeat"
	"systole/agent/runner"
	"systole/agent/store"
	"systole/attrd"
	"systole/executor"
	"systole/executor/fence"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wire"
)

// service is the mesh service on which controllers pass calls to one another.
const service = "api"

// Config is the parts of the agent that handlers use.
type Config struct {
	Self       string
	Root       paths.Root
	Settings   *settings.Settings
	Keys       *keys.Keys
	Mesh       *wire.Mesh
	Store      *store.Store
	Attributes *attrd.Daemon
	Executor   *executor.Executor
	Fences     *fence.Runner
	Heartbeats *heartbeat.Service
	Runner     *runner.Runner
	Logger     *slog.Logger
	// Problems returns what is wrong with this node.
	Problems func() []string
	// NetworkProblems returns those of them that are faults of the network.
	NetworkProblems func() []string
}

// Server is a controller's API. It is an [api.Transport] for callers whose
// identity has been established.
type Server struct {
	Config
	// Mux may be added to until the first call.
	Mux api.Mux
	// DialRemote opens a stream to a remote node, through a controller that hosts its connection.
	DialRemote func(ctx context.Context, host, node string) (net.Conn, error)
	// lateActs wait to enter the audit trail.
	lateActs chan api.Act
	joins    joins
	// committing lets one commit be prepared at a time; all but one would conflict.
	committing sync.Mutex
	// rekeying lets one change of the key run at a time.
	rekeying sync.Mutex
	secrets  secretKeeping
	abridged atomic.Pointer[abridgement]
}

// New returns a server, and has the mesh bring it the calls of other controllers.
func New(config Config) *Server {
	s := &Server{Config: config, Mux: api.Mux{}, lateActs: make(chan api.Act, maxLateActs)}
	api.Audit.Handle(s.Mux, s.readAudit)
	api.DebugAction.Handle(s.Mux, s.debugAction)
	s.handleJoins()
	s.handleConfig()
	s.handleStatus()
	s.handleAttributes()
	s.handleControl()
	s.handleFencing()
	s.handleDevices()
	s.handleMembership()
	s.handleExamine()
	s.handleSecrets()
	s.handleTokens()
	config.Mesh.Handle(service, func(ctx context.Context, _ string, conn net.Conn) {
		api.ServeConn(ctx, conn, api.TransportFunc(s.serveForwarded))
	})
	return s
}

// Peer returns a transport to one controller, which answers by itself. Calls on
// it are made as the given caller.
func (s *Server) Peer(name string, caller api.Caller) api.Transport {
	client := api.NewClient(func(ctx context.Context) (net.Conn, error) { return s.Mesh.Dial(ctx, name, service) }).Packing()
	return api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = caller
		return client.RoundTrip(ctx, call)
	})
}

var errNotElected = api.Errorf(api.CodeNoQuorum, "this node is no longer the elected one")

// find returns the handler of a call that its caller may make. What the handler changes enters the audit trail.
func (s *Server) find(call api.Call) (api.Handler, error) {
	handler, err := s.Mux.Find(call)
	return s.audited(call.Method, handler), err
}

func (s *Server) serveForwarded(ctx context.Context, call api.Call) ([]byte, error) {
	handler, err := s.find(call)
	if err != nil {
		return nil, err
	}
	if handler.Route != api.Here && !s.Store.View().Leading {
		return nil, errNotElected
	}
	return handler.Serve(ctx, call)
}

// RoundTrip answers a call, here or on the elected node. It waits out an election.
func (s *Server) RoundTrip(ctx context.Context, call api.Call) ([]byte, error) {
	call.Caller = s.authorize(call.Caller)
	if call.To != "" && call.To != s.Self {
		return s.callNode(ctx, call)
	}
	handler, err := s.find(call)
	if err != nil {
		return nil, err
	}
	if handler.Route == api.Here {
		return handler.Serve(ctx, call)
	}
	failure := api.Errorf(api.CodeNoQuorum, "%s has no quorum, so nothing was changed; see systole status", s.Self)
	for deadline := time.Now().Add(s.patience(handler.Route)); ; {
		view, began := s.Store.View(), time.Now()
		if view.Leader != "" {
			reply, err := s.tryElected(ctx, view, handler, call)
			switch code := api.CodeOf(err); {
			case err == nil || ctx.Err() != nil:
				return reply, err
			case code == api.CodeUnknown && call.Repeatable:
				failure = err
			case code != api.CodeNoQuorum && code != api.CodeUnreachable:
				return nil, err
			}
			// Time spent in a long call that an election cut short does not count against the deadline.
			if took := time.Since(began); took > time.Second {
				deadline = deadline.Add(took)
			}
		}
		if handler.Route == api.Elected && s.awaitsPair() {
			deadline = time.Now().Add(s.patience(handler.Route))
		}
		if time.Now().After(deadline) {
			break
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-view.Changed:
		case <-time.After(10 * time.Millisecond):
		}
	}
	if handler.Route == api.ElectedOrHere {
		return handler.Serve(ctx, call)
	}
	return nil, failure
}

// patience returns how long a call waits for a node to be elected. A read does
// not wait on an isolated node, where no election can succeed.
func (s *Server) patience(route api.Route) time.Duration {
	peers := s.Heartbeats.View()
	switch {
	case route == api.Elected:
		return 2*peers.Timing.Tolerance + 2*time.Second
	case peers.Isolated:
		return 0
	}
	return peers.Timing.Tolerance
}

func (s *Server) tryElected(ctx context.Context, view store.View, handler api.Handler, call api.Call) ([]byte, error) {
	if view.Leading {
		return handler.Serve(ctx, call)
	}
	if view.Leader == s.Self {
		return nil, errNotElected
	}
	// A dead leader does not close the connection, so the call is ended at the next election.
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel(nil)
	watching.Go(func() {
		for now := view; now.Leader == view.Leader; now = s.Store.View() {
			select {
			case <-ctx.Done():
				return
			case <-now.Changed:
			}
		}
		cancel(api.Errorf(api.CodeUnknown, "%s ceased to be the elected node during %s, which may or may not have taken effect",
			view.Leader, call.Method))
	})
	return s.Peer(view.Leader, call.Caller).RoundTrip(ctx, call)
}

// awaitElected is [runner.Runner.Await] for a call that needs this node's
// controller. It fails if the node ceases to be the elected one.
func (s *Server) awaitElected(ctx context.Context, holds func(*controller.Controller, runner.Turn) bool) error {
	var deposed error
	err := s.Runner.Await(ctx, func(turn runner.Turn) bool {
		if c := turn.Elected(); c != nil {
			return holds(c, turn)
		}
		if turn.Store.Leading && turn.World.Config == nil {
			return false // the first configuration is on its way
		}
		deposed = errNotElected
		return true
	})
	if errors.Is(err, runner.ErrStopped) {
		return errNotElected
	}
	return errors.Join(err, deposed)
}

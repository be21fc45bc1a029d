package server

import (
	"context"
	"errors"
	"net"
	"slices"

	"systole/agent/core/ledger"
	"systole/agent/nodecalls"
	"systole/internal/api"
	"systole/internal/settings"
)

// callNode passes a call to the other node that it names.
func (s *Server) callNode(ctx context.Context, call api.Call) ([]byte, error) {
	if handler, err := s.Mux.Find(call); err != nil {
		return nil, err
	} else if call.To == api.Nearest && call.Method == api.Read.Name {
		return handler.Serve(ctx, call)
	} else if handler.Route != api.Here || call.Caller.Right < api.RightAdmin {
		return nil, api.Errorf(api.CodeDenied, "%s cannot be sent to a node of the caller's choice", call.Method)
	}
	node, view := call.To, s.Store.View()
	call.To = ""
	if _, controller := settings.Find(view.Controllers, node); controller {
		if !s.Heartbeats.View().Peer(node).Reachable() {
			return nil, api.Errorf(api.CodeUnreachable, "%s is not heard from", node)
		}
		return s.Peer(node, call.Caller).RoundTrip(ctx, call)
	}
	switch member := view.State.Members[node]; {
	case !member.Remote:
		return nil, api.Errorf(api.CodeNotFound, "there is no node %s", node)
	case member.Standing != ledger.Admitted:
		return nil, api.Errorf(api.CodeUnreachable, "%s is not connected", node)
	}
	remote := nodecalls.Client(func(ctx context.Context) (net.Conn, error) { return s.dialRemote(ctx, node) })
	// A remote has no ledger, so this node records what is done there.
	return s.audited(call.Method, api.Handler{Serve: remote.RoundTrip}).Serve(ctx, call)
}

// dialRemote opens a stream to a remote node, through whichever controller hosts its connection.
func (s *Server) dialRemote(ctx context.Context, node string) (net.Conn, error) {
	hosts := slices.DeleteFunc(settings.Names(settings.Workers(s.Store.View().Controllers)), func(name string) bool {
		return name != s.Self && !s.Heartbeats.View().Peer(name).Reachable()
	})
	for _, host := range hosts {
		if conn, err := s.DialRemote(ctx, host, node); err == nil {
			return conn, nil
		}
	}
	return nil, errors.New("no controller is connected to " + node)
}

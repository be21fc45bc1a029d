// Package api is the protocol between the tools and the agent: typed methods, their
// messages, a client, and the code that serves and forwards calls.
//
// A call enters at the node's unix socket. A remote node passes it to a
// controller, and a controller passes it to the elected node if it must.
package api

import (
	"context"

	"systole/internal/codec"
)

// Right is what a caller must hold to use a method. Each includes those before it.
type Right uint8

// The rights.
const (
	// RightNone is held by users who may do nothing.
	RightNone Right = iota
	// RightAgent covers what resource agents do: reading the status, setting
	// attributes, and changes that the handler checks one by one.
	RightAgent
	// RightAdmin covers everything.
	RightAdmin
)

// Route says which node answers a method.
type Route uint8

// The routes.
const (
	// Here is the controller that the call reaches first.
	Here Route = iota
	// Elected is the elected node. Without one, the call fails with CodeNoQuorum.
	Elected
	// ElectedOrHere is the elected node, or this one if there is none.
	ElectedOrHere
)

// Method is one kind of call, with the types of its request and reply.
type Method[Request, Reply any] struct {
	Name  string
	Right Right
	Route Route
	// Repeatable is true if the call may be sent again when it is not known whether it took effect.
	Repeatable bool
}

// cumulative is a request of a repeatable method that, with some values, must not be sent again.
type cumulative interface{ countsEachTime() bool }

// None is the request or reply of a method that needs none.
type None struct{}

// Caller says who makes a call. The node that takes the call fills it in, from
// the socket's peer credentials or the link's certificate.
type Caller struct {
	Right Right
	// User is the local user's name, and Groups their groups.
	User   string
	Groups []string
	// ACLRole, if set, is the only ACL role that the caller has. A token names it.
	ACLRole string
	// Node is where the call was made. Remote is true if that is a remote or guest node.
	Node   string
	Remote bool
}

// Call is a request in transit.
type Call struct {
	Method     string
	Repeatable bool
	Caller     Caller
	Origin     Origin
	// To names the node that is to answer, if not the one that the method's route leads to. See [On].
	To   string
	Body []byte
	// TakesPacked is set anew on each connection. See [Client.Packing].
	TakesPacked bool
}

// Transport carries calls to whoever answers them.
type Transport interface {
	RoundTrip(ctx context.Context, call Call) (reply []byte, err error)
}

// TransportFunc is a function that serves as a Transport.
type TransportFunc func(ctx context.Context, call Call) ([]byte, error)

// RoundTrip calls f.
func (f TransportFunc) RoundTrip(ctx context.Context, call Call) ([]byte, error) { return f(ctx, call) }

// Call makes the call, and waits for its reply.
func (m Method[Request, Reply]) Call(ctx context.Context, t Transport, request Request) (reply Reply, err error) {
	body, err := codec.Marshal(request)
	if err != nil {
		return reply, err
	}
	call := Call{Method: m.Name, Repeatable: m.Repeatable, Origin: OriginOf(ctx), Body: body}
	if r, is := any(request).(cumulative); is && r.countsEachTime() {
		call.Repeatable = false
	}
	if body, err = t.RoundTrip(ctx, call); err != nil {
		return reply, err
	}
	return codec.Unmarshal[Reply](body)
}

// Handler answers one method.
type Handler struct {
	Right Right
	Route Route
	Serve TransportFunc
}

// Mux holds a node's handlers, by method name.
type Mux map[string]Handler

// Handle registers the function that answers the method.
func (m Method[Request, Reply]) Handle(mux Mux, answer func(context.Context, Caller, Request) (Reply, error)) {
	mux[m.Name] = Handler{m.Right, m.Route, func(ctx context.Context, call Call) ([]byte, error) {
		request, err := codec.Unmarshal[Request](call.Body)
		if err != nil {
			return nil, Errorf(CodeInvalid, "%s: %v", m.Name, err)
		}
		reply, err := answer(WithOrigin(ctx, call.Origin), call.Caller, request)
		if err != nil {
			return nil, err
		}
		return codec.Marshal(reply)
	}}
}

// Find returns the handler for a call, if there is one and the caller may use it.
func (mux Mux) Find(call Call) (Handler, error) {
	handler, known := mux[call.Method]
	switch {
	case !known:
		return handler, Errorf(CodeUnsupported, "this agent has no call %q; it may be older than the tool", call.Method)
	case call.Caller.Right >= max(handler.Right, RightAgent):
		return handler, nil
	case call.Caller.Remote:
		return handler,
			Errorf(CodeDenied, "the remote node %s may not call %s; run this on a controller", call.Caller.Node, call.Method)
	}
	return handler, Errorf(CodeDenied, "the user %s may not call %s; run this as root", call.Caller.User, call.Method)
}

// RoundTrip answers a call on this node, whatever its route.
func (mux Mux) RoundTrip(ctx context.Context, call Call) ([]byte, error) {
	handler, err := mux.Find(call)
	if err != nil {
		return nil, err
	}
	return handler.Serve(ctx, call)
}

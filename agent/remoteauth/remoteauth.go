// Package remoteauth limits what a remote or guest node may ask of the cluster. It
// runs on the controller that hosts the connection, in front of all routing.
//
// A remote may do what resource agents do: read the status and a configuration
// without fence secrets, and change node attributes, property sets of its own
// and its own bans. Whatever is not listed here is refused.
package remoteauth

import (
	"context"
	"regexp"
	"strings"
	"sync/atomic"

	"systole/cib"
	"systole/internal/api"
)

// Config is what a guard needs.
type Config struct {
	// Next answers the calls that are let through.
	Next api.Transport
	// IsRemote reports whether a node is a remote or guest that has been in the cluster.
	IsRemote func(node string) bool
	// Self is the caller of what the guard asks on its own behalf.
	Self api.Caller
}

// Guard is the transport for remotes' calls.
type Guard struct {
	config Config
	mux    api.Mux
	// view is that of the last configuration read.
	view atomic.Pointer[view]
}

// New returns a guard.
func New(config Config) *Guard {
	g := &Guard{config: config, mux: api.Mux{}}
	for _, name := range []string{api.Identify.Name, api.Settle.Name, api.GetAttributes.Name, api.ListDevices.Name} {
		g.mux[name] = api.Handler{Serve: config.Next.RoundTrip}
	}
	api.Read.Handle(g.mux, g.read)
	api.Commit.Handle(g.mux, g.commit)
	api.SetAttribute.Handle(g.mux, g.setAttribute)
	api.Fail.Handle(g.mux, g.fail)
	api.GuestCredential.Handle(g.mux, g.guestCredential)
	api.HeldSecrets.Handle(g.mux, g.heldSecrets)
	return g
}

// RoundTrip answers a call whose Caller is a remote.
func (g *Guard) RoundTrip(ctx context.Context, call api.Call) ([]byte, error) {
	handler, allowed := g.mux[call.Method]
	if !allowed {
		return nil, deny(call.Caller, "call %s", call.Method)
	}
	return handler.Serve(ctx, call)
}

func deny(caller api.Caller, what string, args ...any) error {
	return api.Errorf(api.CodeDenied, "the remote node %s may not "+what+"; run this on a controller",
		append([]any{caller.Node}, args...)...)
}

func (g *Guard) as(caller api.Caller) api.Transport {
	return api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = caller
		return g.config.Next.RoundTrip(ctx, call)
	})
}

// mayWrite reports whether a remote may set or delete a node's attribute. Agents
// write their scores and positions for other nodes too, but none of the
// attributes that fence a node or drive it away.
func mayWrite(remote, node, name string) bool {
	switch {
	case strings.HasPrefix(name, "#health"):
		return node == remote
	case name == "terminate", strings.HasPrefix(name, "#"),
		strings.HasPrefix(name, "fail-count-"), strings.HasPrefix(name, "last-failure-"):
		return false
	case name == "shutdown", name == "standby", name == "maintenance", name == "resource-discovery-enabled":
		return node == remote
	}
	return true
}

func (g *Guard) setAttribute(ctx context.Context, caller api.Caller, u api.AttributeUpdate) (none api.None, err error) {
	if u.Node == "" {
		u.Node = caller.Node
	}
	switch {
	case u.Publish:
	case u.Pattern != "" && (u.Node != caller.Node || !u.Delete):
		return none, deny(caller, "use a pattern, except to delete attributes of its own")
	case u.Pattern != "" && matches(u.Pattern, "terminate"):
		return none, deny(caller, "use a pattern that matches the attribute terminate")
	case !mayWrite(caller.Node, u.Node, u.Name):
		return none, deny(caller, "change the attribute %s of %s", u.Name, u.Node)
	}
	return api.SetAttribute.Call(ctx, g.as(caller), u)
}

func matches(pattern, name string) bool {
	matched, _ := regexp.MatchString(pattern, name) // the write itself reports a wrong pattern
	return matched
}

// fail lets a remote node report a failure only of its own resources,
// since a failure on another node can get that node fenced.
func (g *Guard) fail(ctx context.Context, caller api.Caller, request api.FailRequest) (api.None, error) {
	if request.Node != "" && request.Node != caller.Node {
		return api.None{}, deny(caller, "fail a resource on %s", request.Node)
	}
	request.Node = caller.Node
	return api.Fail.Call(ctx, g.as(caller), request)
}

// guestCredential answers only while the plan is starting that guest's container on the caller.
func (g *Guard) guestCredential(ctx context.Context, caller api.Caller, guest string) ([]byte, error) {
	v, _, err := g.fetch(ctx, api.ReadRequest{})
	if err != nil {
		return nil, err
	}
	progress, err := api.Settle.Call(ctx, g.as(g.config.Self), api.SettleRequest{})
	if err != nil {
		return nil, err
	}
	at := max(0, strings.LastIndexByte(guest, '-'))
	bundle, replica := guest[:at], guest[at:]
	for _, a := range progress.Running {
		container := a.Resource == bundle+"-"+a.Agent.Type+replica
		if v.bundles[bundle] && container && a.Node == caller.Node && a.Task == cib.TaskStart {
			return api.IssueCredential.Call(ctx, g.as(g.config.Self), guest)
		}
	}
	return nil, deny(caller, "have the credential of %.80q, whose container it is not starting", guest)
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"systole/agent/connection"
	"systole/agent/core/ledger"
	"systole/agent/remote"
	"systole/agent/remoteauth"
	"systole/agent/supervisor"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/logbook"
	"systole/internal/settings"
	"systole/internal/version"
	"systole/internal/wire"
	"systole/proxy"
)

// runRemote is the agent of a remote or guest node. It obeys the same signals as a controller's.
func runRemote(ctx context.Context, options Options, book *logbook.Book) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	signals, leave := supervisor.Signals(), make(chan struct{})
	alive, stopAlive := supervisor.Ticker()
	defer stopAlive()
	go func() {
		for leaving := false; ; {
			select {
			case <-ctx.Done():
				return
			case <-alive:
				supervisor.Alive()
			case sig := <-signals:
				switch {
				case leaving:
				case sig == syscall.SIGHUP:
					supervisor.Reloading()
					restartInPlace(options.Root, stop)
					return // Later signals are for the next process.
				default:
					leaving = true
					supervisor.Stopping()
					close(leave)
				}
			}
		}
	}()
	err := remote.Run(ctx, remote.Config{
		Root: options.Root, Version: version.Number, Logger: options.Logger, Book: book, Leave: leave, Ready: supervisor.Ready,
	})
	if err == nil && errors.Is(context.Cause(ctx), ErrRestart) {
		return ErrRestart
	}
	return err
}

// hosting gives a controller's links and connection resources what they need to know of the cluster.
type hosting struct{ *daemon }

// hostRemotes makes the controller's end of its links, and returns their driver.
func (d *daemon) hostRemotes() connection.Driver {
	guard := remoteauth.New(remoteauth.Config{
		Self:     api.Caller{Right: api.RightAdmin, User: "root", Node: d.Self},
		IsRemote: func(node string) bool { return d.Store.View().State.Members[node].Remote },
		Next:     api.TransportFunc(d.answerRemote),
	})
	d.links = proxy.NewHost(proxy.HostConfig{
		Self: d.Self, Keys: d.Keys, Mesh: d.Mesh, Cluster: hosting{d}, Logger: d.Logger, Calls: guard,
		Linked: hosting{d}.linked,
	})
	return connection.Driver{Host: d.links, Cluster: hosting{d}}
}

// answerRemote answers a remote node's call. The links outlive the agent's other parts by a moment. A call that
// fails in that moment waits for its link to be cut, after which the remote node sends it over the next link.
func (d *daemon) answerRemote(ctx context.Context, call api.Call) ([]byte, error) {
	select {
	case <-d.Attributes.Ready():
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	reply, err := d.server.RoundTrip(ctx, call)
	if err != nil && d.hasEnded() {
		<-ctx.Done()
	}
	return reply, err
}

// linked is called when a remote node connects. Its attributes are from then
// on recorded under that boot, even before the boot is admitted.
func (h hosting) linked(remote string, boot uint64) {
	h.Attributes.SetBoot(remote, boot)
	// A remote node that comes back in the same boot keeps its attributes,
	// except a request for the fencing that has now been done.
	if member := h.Store.View().State.Members[remote]; member.Standing == ledger.Fenced {
		_ = h.Attributes.Set(api.AttributeUpdate{Node: remote, Name: "terminate", Delete: true}) // a deletion meets no limit
	}
}

func (h hosting) Tolerance() time.Duration {
	return cmp.Or(h.Runner.World().Peers.Timing.Tolerance, wire.DefaultTolerance)
}
func (h hosting) Controllers() []string           { return settings.Names(h.Store.View().Controllers) }
func (h hosting) Quorate() bool                   { return !h.Runner.World().Peers.Isolated }
func (h hosting) Generation(remote string) uint64 { return h.Store.View().State.Generations[remote] }

func (h hosting) Boot(remote string) uint64 {
	boot, _ := h.Attributes.Published(remote)
	return max(boot, h.Store.View().State.Members[remote].Boot)
}

func (h hosting) Standing(remote string) connection.Standing {
	state := h.Store.View().State
	switch member := state.Members[remote]; {
	case member.Standing != "" && !member.MayHold():
		return connection.Away
	case len(state.Records[remote]) > 0:
		return connection.Busy
	}
	return connection.Idle
}

func (h hosting) Addresses(node string) (hosts []string) {
	if controller, found := settings.Find(h.Store.View().Controllers, node); found {
		for _, address := range controller.MeshAddresses() {
			host, _, _ := net.SplitHostPort(address)
			hosts = append(hosts, host)
		}
		return hosts
	}
	if config := h.Runner.World().Config; config != nil {
		if resource := config.Resource(node); resource != nil && resource.Agent.IsConnection() {
			return connection.Servers(node, resource.Params.Fill(nil, func(*cib.Rule) bool { return false }))
		}
	}
	return nil
}

func (d *daemon) checkRemoteName(node string) error {
	if err := settings.CheckNodeName(node); err != nil {
		return api.Errorf(api.CodeInvalid, "%v", err)
	}
	if _, found := settings.Find(d.Store.View().Controllers, node); found {
		return api.Errorf(api.CodeInvalid, "%s is a controller, not a remote node", node)
	}
	return nil
}

// credential returns the present credential of a remote or guest node.
func (d *daemon) credential(_ context.Context, node string) ([]byte, error) {
	if err := d.checkRemoteName(node); err != nil {
		return nil, err
	}
	return d.Keys.Issue(keys.Identity{Name: node, Role: keys.RoleRemote, Generation: hosting{d}.Generation(node)}).Marshal(), nil
}

func (d *daemon) handleCredentials() {
	api.IssueCredential.Handle(d.server.Mux, func(ctx context.Context, _ api.Caller, node string) ([]byte, error) {
		return d.credential(ctx, node)
	})
	api.CheckRemoteName.Handle(d.server.Mux, func(_ context.Context, _ api.Caller, node string) (api.None, error) {
		return api.None{}, d.checkRemoteName(node)
	})
	api.RevokeCredential.Handle(d.server.Mux, func(ctx context.Context, _ api.Caller, node string) (api.None, error) {
		if err := d.checkRemoteName(node); err != nil {
			return api.None{}, err
		}
		revoke := ledger.Revoke{Node: node, Generation: hosting{d}.Generation(node) + 1}
		return api.None{}, d.Store.Propose(ctx, ledger.Command{Revoke: &revoke})
	})
}

package server

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/settings"
	"systole/internal/version"
	"systole/internal/wake"
	"systole/internal/wire"
)

// The limits on machines that have shown no certificate of the cluster's.
const (
	maxNewcomers    = 32
	maxNewcomerCall = 16 << 10
	// newcomerPatience is how long one may take to send its call.
	newcomerPatience = 10 * time.Second
)

// DissolvedFile, under [paths.Root.Run], tells an agent that has left to forget its cluster.
const DissolvedFile = "dissolved"

// joins is the state of the machines that are joining.
type joins struct {
	// turn lets one token be redeemed at a time.
	turn sync.Mutex
	// slots has an item for each newcomer that is being served.
	slots chan struct{}
	// awaited has a channel for each probe that is under way.
	awaited sync.Map
}

func (s *Server) handleJoins() {
	api.Invite.Handle(s.Mux, s.invite)
	api.Dissolve.Handle(s.Mux, s.dissolve)
	api.Knock.Handle(s.Mux, func(ctx context.Context, _ api.Caller, request api.KnockRequest) (bool, error) {
		return s.knock(ctx, request), nil
	})
	probeNewcomer.Handle(s.Mux, s.probeNewcomer)

	s.joins.slots = make(chan struct{}, maxNewcomers)
	s.Mesh.HandleNewcomers(s.serveNewcomer)
}

// serveNewcomer answers one call of Redeem. It ignores the Caller that the machine sends.
func (s *Server) serveNewcomer(life context.Context, conn net.Conn) {
	select {
	case s.joins.slots <- struct{}{}:
		defer func() { <-s.joins.slots }()
	default:
		return
	}
	mux := api.Mux{}
	api.Redeem.Handle(mux, func(ctx context.Context, _ api.Caller, r api.Redemption) (api.Admission, error) {
		_ = conn.SetDeadline(time.Time{})
		return s.redeem(ctx, life, r)
	})
	_ = conn.SetDeadline(time.Now().Add(newcomerPatience))
	limited := api.ReadThrough{Conn: conn, Reader: io.LimitReader(conn, maxNewcomerCall)}
	api.ServeConn(life, limited, api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		return mux.RoundTrip(ctx, api.Call{Method: call.Method, Caller: api.Caller{Right: api.RightAgent}, Body: call.Body})
	}))
}

// redeem makes every check before it changes anything. Work that continues after the reply runs under the context life.
func (s *Server) redeem(ctx, life context.Context, r api.Redemption) (api.Admission, error) {
	admission := api.Admission{Cluster: s.Settings.Cluster, Version: version.Number}
	note, err := s.findInvitation(r)
	if err != nil {
		return api.Admission{}, err
	}
	ctx = api.WithOrigin(ctx, note.Origin)
	carryOut, err := s.prepareRedemption(ctx, life, note, r)
	if err != nil || r.Check {
		return admission, err
	}
	// The token is used up before the change, so that no crash leaves it good for a second machine.
	if err := s.useUp(r); err != nil {
		return api.Admission{}, err
	}
	err = carryOut(context.WithoutCancel(ctx), &admission)
	if code := api.CodeOf(err); err != nil && code != api.CodeUnknown && code != api.CodeTimeout {
		_ = note.write(s.invitationPath(r.Secret)) // Nothing has changed. If this fails too, another token will do.
	}
	return admission, err
}

func (s *Server) useUp(r api.Redemption) error {
	s.joins.turn.Lock()
	defer s.joins.turn.Unlock()
	note, err := s.findInvitation(r)
	if err != nil {
		return err
	}
	note.UsedBy = r.Node
	return note.write(s.invitationPath(r.Secret))
}

// redemption makes the change that a token asks for, once it has passed its checks.
type redemption func(context.Context, *api.Admission) error

func (s *Server) prepareRedemption(ctx, life context.Context, note invitation, r api.Redemption) (redemption, error) {
	if r.Purpose == api.LeaveCluster {
		return func(ctx context.Context, _ *api.Admission) error {
			return s.changeRoster(ctx, note.Caller, api.ControllerChange{Remove: note.Node})
		}, nil
	}
	if err := settings.CheckNodeName(r.Node); err != nil {
		return nil, api.Errorf(api.CodeInvalid, "%v", err)
	}
	if err := s.Mesh.CheckVersions(r.Node, wire.Versions{Protocol: r.Protocol, Oldest: r.Oldest}); err != nil {
		return nil, api.Errorf(api.CodeInvalid, "%v", err)
	}
	// This also waits until a cluster that has only just been started has its first configuration.
	snapshot, err := api.Read.Call(ctx, s.as(note.Caller), api.ReadRequest{})
	if err != nil {
		return nil, err
	}
	if !snapshot.Status.Quorate {
		return nil, api.Errorf(api.CodeNoQuorum, "%s has no quorum, so no node can join; see systole status there", s.Self)
	}
	if r.Purpose == api.JoinAsRemote {
		return s.prepareRemote(ctx, life, note, r, snapshot.Config)
	}
	return s.prepareController(ctx, note.Caller, r)
}

// as returns a transport whose calls this node answers or passes on, as those of a caller.
func (s *Server) as(caller api.Caller) api.Transport {
	return api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = caller
		return s.RoundTrip(ctx, call)
	})
}

// changeRoster tries again while other machines change the list of controllers at the same moment.
func (s *Server) changeRoster(ctx context.Context, caller api.Caller, change api.ControllerChange) (err error) {
	for range 20 {
		if _, err = api.ChangeControllers.Call(ctx, s.as(caller), change); api.CodeOf(err) != api.CodeConflict {
			break
		}
		wake.After(ctx, 50*time.Millisecond)
	}
	return err
}

func errTaken(name string) error {
	return api.Errorf(api.CodeInvalid, "the name %s is taken in this cluster; give this machine another host name, "+
		"or remove the node that has it", name)
}

func (s *Server) prepareController(ctx context.Context, caller api.Caller, r api.Redemption) (redemption, error) {
	change := api.ControllerChange{Add: r.Node + "=" + strings.Join(r.Addresses, ","), Witness: r.Purpose == api.JoinAsWitness}
	wanted, err := settings.ParseController(change.Add)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "%v", err)
	}
	wanted.Witness = change.Witness
	known, err := s.isReinstalled(wanted)
	if err == nil && !known {
		_, err = api.CheckControllers.Call(ctx, s.as(caller), change)
	}
	if err == nil {
		err = s.probeFromAll(ctx, caller, probeRequest{Node: r.Node, Addresses: wanted.MeshAddresses(), Nonce: r.Nonce})
	}
	return func(ctx context.Context, admission *api.Admission) (err error) {
		if known {
			s.record(ctx, newAct(ctx, caller, "give the key to the reinstalled controller "+r.Node))
		} else if err := s.changeRoster(ctx, caller, change); err != nil {
			return err
		}
		admission.Key = s.Keys.Marshal()
		admission.Settings, err = s.settingsWith(ctx, r.Node)
		return err
	}, err
}

// isReinstalled reports whether a machine replaces a controller that is gone, under the same
// name and addresses. It returns an error if the name is in use in any other way.
func (s *Server) isReinstalled(wanted settings.Controller) (bool, error) {
	for _, c := range s.Store.View().Controllers {
		if !strings.EqualFold(c.Name, wanted.Name) {
			continue
		}
		same := c.Name == wanted.Name && c.Witness == wanted.Witness && slices.Equal(c.MeshAddresses(), wanted.MeshAddresses())
		if !same || s.Heartbeats.View().Peer(c.Name).Reachable() {
			return false, errTaken(wanted.Name)
		}
		return true, nil
	}
	return false, nil
}

// settingsWith returns the text of the settings, once this node has learned that they name a controller.
func (s *Server) settingsWith(ctx context.Context, node string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, maxPatience)
	defer cancel()
	for {
		current := s.Store.Settings()
		if _, named := current.Controller(node); named {
			return current.Marshal()
		}
		if !wake.After(ctx, 10*time.Millisecond) {
			return nil, api.Errorf(api.CodeUnknown,
				"%s was added, but %s has not learned of it; join again with a new token", node, s.Self)
		}
	}
}

func (s *Server) prepareRemote(ctx, life context.Context, note invitation, r api.Redemption, config []byte) (redemption, error) {
	root, err := cib.Parse(config)
	if err != nil {
		return nil, err
	}
	// The credential of an existing remote node is handed out again only for a token that was made for that node.
	member := s.Store.View().State.Members[r.Node]
	known := note.Node == r.Node && member.Remote && member.Standing != ledger.Admitted && cib.NewBuilder(root).Claim(r.Node) != nil
	if !known && s.nameIsTaken(root, r.Node) {
		return nil, errTaken(r.Node)
	}
	spec, err := remoteConnection(r)
	if err != nil {
		return nil, err
	}
	err = s.probeFromAll(ctx, note.Caller, probeRequest{Node: r.Node, Addresses: r.Addresses})
	return func(ctx context.Context, admission *api.Admission) (err error) {
		if admission.Credential, err = api.IssueCredential.Call(ctx, s.as(note.Caller), r.Node); err == nil && !known {
			go s.connectOnceUp(api.WithOrigin(life, note.Origin), note.Caller,
				api.KnockRequest{Node: r.Node, Addresses: r.Addresses}, spec)
		}
		return err
	}, err
}

func (s *Server) nameIsTaken(root *cib.Element, name string) bool {
	isController := slices.ContainsFunc(s.Store.View().Controllers, func(c settings.Controller) bool {
		return strings.EqualFold(c.Name, name)
	})
	return isController || s.Store.View().State.Members[name].MayHold() || cib.NewBuilder(root).Claim(name) != nil
}

func remoteConnection(r api.Redemption) (spec cib.PrimitiveSpec, err error) {
	var hosts []string
	var port string
	for _, address := range r.Addresses {
		if address, err = settings.RemoteAddress(address, ""); err != nil {
			return spec, api.Errorf(api.CodeInvalid, "%v", err)
		}
		host, ownPort, _ := net.SplitHostPort(address)
		hosts, port = append(hosts, host), ownPort
	}
	if len(hosts) == 0 || len(hosts) > settings.MaxLinks {
		return spec, api.Errorf(api.CodeInvalid, "give between 1 and %d addresses", settings.MaxLinks)
	}
	if port == settings.DefaultRemotePort {
		port = ""
	}
	return cib.RemoteConnection(r.Node, strings.Join(hosts, ","), port), nil
}

// connectOnceUp adds a remote node to the configuration when its agent listens. Added earlier, it would count as failed.
func (s *Server) connectOnceUp(ctx context.Context, caller api.Caller, remote api.KnockRequest, spec cib.PrimitiveSpec) {
	ctx, cancel := context.WithTimeout(ctx, api.DefaultTokenLifetime)
	defer cancel()
	for pause := 100 * time.Millisecond; wake.After(ctx, pause); pause = min(pause+50*time.Millisecond, 2*time.Second) {
		if !s.knock(ctx, remote) {
			continue
		}
		err := s.addResource(ctx, caller, spec, "add the node "+remote.Node)
		if err == nil {
			return
		}
		if api.CodeOf(err) == api.CodeInvalid {
			s.Logger.Warn("cannot add a remote node that has joined", "node", remote.Node, "error", err)
			return
		}
	}
	s.Logger.Warn("a remote node has joined, but its agent was not reached; add it with: systole remote add", "node", remote.Node)
}

func (s *Server) addResource(ctx context.Context, caller api.Caller, spec cib.PrimitiveSpec, note string) error {
	base := s.Store.View().State.Config()
	root, err := cib.Parse(base.Config)
	if err != nil {
		return err
	}
	builder := cib.NewBuilder(root)
	if err := builder.Claim(spec.ID); err != nil {
		return api.Errorf(api.CodeInvalid, "%v", err)
	}
	root.Child("configuration").Ensure("resources").Append(builder.Primitive(spec))
	request := api.CommitRequest{Base: base.Number, Config: root.CompactXML(), Token: rand.Text(), Note: note}
	_, err = api.Commit.Call(ctx, s.as(caller), request)
	return err
}

// knock reports whether the remote node itself answers at one of its addresses. It opens no link.
func (s *Server) knock(ctx context.Context, remote api.KnockRequest) bool {
	credential := s.Keys.Issue(keys.Identity{Name: s.Self, Role: keys.RoleController})
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: probePatience},
		Config:    credential.Config(keys.Identity{Name: remote.Node, Role: keys.RoleRemote}),
	}
	return slices.ContainsFunc(remote.Addresses, func(address string) bool {
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil
	})
}

// dissolve has the agent leave, as for SIGTERM, and then forget the cluster.
func (s *Server) dissolve(context.Context, api.Caller, api.None) (api.None, error) {
	if s.Runner.World().Options.Stop != cib.PhaseStopped {
		return api.None{}, api.Errorf(api.CodeConflict, "%s does not know the cluster to be stopped", s.Self)
	}
	if err := os.WriteFile(s.Root.Run(DissolvedFile), nil, 0o600); err != nil {
		return api.None{}, err
	}
	// The reply goes out first.
	time.AfterFunc(s.Heartbeats.View().Timing.Interval(), func() { _ = syscall.Kill(os.Getpid(), syscall.SIGTERM) })
	return api.None{}, nil
}

package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/store"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/settings"
)

func (s *Server) handleMembership() {
	api.ShowMembership.Handle(s.Mux, s.showMembership)
	api.ChangeControllers.Handle(s.Mux, s.changeControllers)
	api.Force.Handle(s.Mux, s.force)
	api.Rejoin.Handle(s.Mux, s.rejoin)
	api.CheckControllers.Handle(s.Mux, s.checkControllers)
	api.CheckForce.Handle(s.Mux, func(context.Context, api.Caller, api.None) (api.Recovery, error) {
		return s.recovery(), cmp.Or(s.checkSettledIn(), s.Store.CheckForce())
	})
	api.CheckRejoin.Handle(s.Mux, func(ctx context.Context, _ api.Caller, _ api.None) (api.Recovery, error) {
		return s.recovery(), s.Store.CheckRejoin(ctx)
	})
	s.handleKeys()
	s.handleBackups()
}

func (s *Server) showMembership(_ context.Context, caller api.Caller, _ api.None) (api.Membership, error) {
	view, links := s.Store.View(), s.Mesh.Links()
	reply := api.Membership{
		Cluster: s.Settings.Cluster, Self: s.Self, Elected: view.Leader, Protocol: max(view.State.Protocol, 1), Problems: s.Problems(),
	}
	if view.Partner != "" {
		reply.FirstShot = view.State.FirstShot.Node
	}
	for _, secret := range s.Keys.Secrets() {
		reply.Keys = append(reply.Keys, secret.String())
	}
	for _, node := range s.identify(caller).Nodes {
		if node.Remote {
			continue
		}
		controller := api.Controller{Node: node, Votes: slices.Contains(view.Voters, node.Name)}
		for _, link := range links {
			if link.Peer == node.Name {
				controller.Links = append(controller.Links, api.Link{Address: link.Address, Via: link.Via, Up: link.Up, Error: link.Error})
			}
		}
		reply.Controllers = append(reply.Controllers, controller)
	}
	return reply, nil
}

func (s *Server) changeControllers(ctx context.Context, caller api.Caller, change api.ControllerChange) (api.None, error) {
	command, err := s.planRoster(ctx, change)
	if err != nil {
		return api.None{}, err
	}
	if err := s.Store.Propose(ctx, ledger.Command{Reseat: &command}); err != nil {
		return api.None{}, err
	}
	return api.None{}, s.recordNodes(ctx, caller, change.Remove)
}

// checkControllers applies a change to a copy of the ledger.
func (s *Server) checkControllers(ctx context.Context, _ api.Caller, change api.ControllerChange) (api.None, error) {
	command, err := s.planRoster(ctx, change)
	if err == nil {
		_, err = s.Store.View().State.Apply(0, 0, ledger.Command{Reseat: &command})
	}
	return api.None{}, err
}

func (s *Server) planRoster(ctx context.Context, change api.ControllerChange) (ledger.Reseat, error) {
	view, next := s.Store.View(), s.Store.Settings()
	next.Controllers = slices.Clone(next.Controllers)
	command := ledger.Reseat{Base: view.State.Roster.Revision}
	id := settings.NextID(next.Controllers)
	if change.Remove != "" {
		if err := s.dropController(view, &next, change.Remove); err != nil {
			return command, err
		}
		command.Leaving = []string{change.Remove}
	}
	if change.Add != "" {
		added, err := s.newController(change, id)
		if err != nil {
			return command, err
		}
		next.Controllers = append(next.Controllers, added)
		if !added.Witness {
			command.Joining = []string{added.Name}
		}
	}
	if change.Readdress != "" {
		if err := s.readdress(ctx, &next, change.Readdress); err != nil {
			return command, err
		}
	}
	if err := next.Validate(); err != nil {
		return command, api.Errorf(api.CodeInvalid, "%v", err)
	}
	command.Roster = ledger.Roster{Revision: max(next.Revision, command.Base) + 1, Controllers: next.Controllers}
	return command, nil
}

func (s *Server) newController(change api.ControllerChange, id string) (settings.Controller, error) {
	added, err := settings.ParseController(change.Add)
	if err != nil {
		return added, api.Errorf(api.CodeInvalid, "%v", err)
	}
	added.ID, added.Witness = id, change.Witness
	config := s.Runner.World().Config
	if config == nil {
		return added, errNotElected
	}
	if config.Resource(added.Name) != nil || s.Store.View().State.Members[added.Name].Remote {
		return added, api.Errorf(api.CodeInvalid, "%s is already the name of a resource or a remote node", added.Name)
	}
	// A node that an imported configuration knows keeps its id.
	at := slices.IndexFunc(config.Nodes, func(n cib.Node) bool { return n.Name == added.Name })
	if at >= 0 && added.Name != change.Remove {
		added.ID = config.Nodes[at].ID
	}
	return added, nil
}

// dropController takes a controller out of the settings, unless the rest would have no majority.
func (s *Server) dropController(view store.View, next *settings.Settings, name string) error {
	if _, found := next.Controller(name); !found {
		return api.Errorf(api.CodeNotFound, "there is no controller %s", name)
	}
	next.Controllers = slices.DeleteFunc(next.Controllers, func(c settings.Controller) bool { return c.Name == name })
	peers, voters, heard := s.Heartbeats.View(), 0, 0
	for _, voter := range view.Voters {
		if voter != name {
			voters++
			if peers.Peer(voter).Reachable() {
				heard++
			}
		}
	}
	if heard <= voters/2 {
		return api.Errorf(api.CodeInvalid,
			"without %s the cluster would have no majority; start or remove the controllers that are down first", name)
	}
	return nil
}

// readdress replaces a controller's addresses. A running controller must keep
// one that works, so that a typing mistake cannot cut it off.
func (s *Server) readdress(ctx context.Context, next *settings.Settings, text string) error {
	wanted, err := settings.ParseController(text)
	if err != nil {
		return api.Errorf(api.CodeInvalid, "%v", err)
	}
	at := slices.Index(settings.Names(next.Controllers), wanted.Name)
	if at < 0 {
		return api.Errorf(api.CodeNotFound, "there is no controller %s", wanted.Name)
	}
	if s.Heartbeats.View().Peer(wanted.Name).Reachable() && !s.answers(ctx, next.Controllers[at], wanted.MeshAddresses()) {
		return api.Errorf(api.CodeInvalid,
			"%s is running, so it must keep an address that works; add the new one first, and drop the old in a second step", wanted.Name)
	}
	next.Controllers[at].Addresses = wanted.Addresses
	return nil
}

// answers reports whether a controller takes connections at one of the given
// addresses that it already has. A link that is up does not show that, since
// the controller may have dialled it.
func (s *Server) answers(ctx context.Context, c settings.Controller, addresses []string) bool {
	dialer := net.Dialer{Timeout: s.Heartbeats.View().Timing.Tolerance}
	return slices.ContainsFunc(c.MeshAddresses(), func(address string) bool {
		if !slices.Contains(addresses, address) {
			return false
		}
		conn, err := dialer.DialContext(ctx, "tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// recordNodes brings the configuration's <nodes> into line with the controllers.
func (s *Server) recordNodes(ctx context.Context, caller api.Caller, removed string) error {
	for {
		base := s.Store.View().State.Config()
		root, err := cib.Parse(base.Config)
		if err != nil {
			return err
		}
		nodes := root.Child("configuration").Ensure("nodes")
		nodes.Children = slices.DeleteFunc(nodes.Children, func(e *cib.Element) bool {
			return removed != "" && e.Get("uname") == removed
		})
		_, err = s.commit(ctx, caller, api.CommitRequest{
			Base: base.Number, Config: root.CompactXML(), Token: rand.Text(), Note: "change the controllers",
		})
		if api.CodeOf(err) != api.CodeConflict {
			return err
		}
	}
}

func (s *Server) force(ctx context.Context, _ api.Caller, _ api.None) (api.None, error) {
	ctx, cancel := context.WithTimeout(ctx, maxPatience)
	defer cancel()
	if err := s.checkSettledIn(); err != nil {
		return api.None{}, err
	}
	return api.None{}, s.Store.Force(ctx)
}

func (s *Server) checkSettledIn() error {
	// An agent that has only just started may not have found the other controllers yet.
	if peers := s.Heartbeats.View(); s.Store.View().Leader == "" && s.Heartbeats.Now() < peers.Timing.Tolerance {
		return api.Errorf(api.CodeInvalid, "the agent of %s has only just started; give it %s to find the others",
			s.Self, peers.Timing.Tolerance)
	}
	return nil
}

func (s *Server) recovery() api.Recovery {
	view := s.Store.View()
	holders := slices.DeleteFunc(settings.Names(view.Controllers), func(name string) bool {
		return name == s.Self || !view.State.Members[name].MayHold()
	})
	return api.Recovery{Revision: view.State.Config().Number, Holders: holders}
}

func (s *Server) rejoin(ctx context.Context, _ api.Caller, _ api.None) (api.None, error) {
	ctx, cancel := context.WithTimeout(ctx, maxPatience)
	defer cancel()
	err := s.Store.Rejoin(ctx)
	if code := api.CodeOf(err); err == nil || code == api.CodeTimeout {
		// The rest of the agent still has state from the old lineage, so it restarts in place once it has answered.
		time.AfterFunc(s.Heartbeats.View().Timing.Interval(), func() { _ = syscall.Kill(os.Getpid(), syscall.SIGHUP) })
	}
	return api.None{}, err
}

package server

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"systole/agent/core/controller"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/runner"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/host"
	"systole/internal/settings"
)

func (s *Server) handleStatus() {
	api.Read.Handle(s.Mux, s.read)
	api.Identify.Handle(s.Mux, func(_ context.Context, caller api.Caller, _ api.None) (api.Identity, error) {
		return s.identify(caller), nil
	})
}

func (s *Server) read(ctx context.Context, caller api.Caller, request api.ReadRequest) (snapshot api.Snapshot, err error) {
	view := s.Store.View()
	if view.Leading {
		if err := s.Store.Verify(ctx); err != nil {
			return snapshot, errNotElected
		}
	}
	if request.WithStatus && (view.Leading || view.State.Config().Number > 0) {
		snapshot, err = s.readStatus(ctx, caller)
	} else {
		snapshot, err = s.readConfig(ctx, view.Leading)
	}
	if request.NoHistory {
		snapshot.Status.Nodes = slices.Clone(snapshot.Status.Nodes)
		for i := range snapshot.Status.Nodes {
			snapshot.Status.Nodes[i].Resources = nil
		}
	}
	switch {
	case err == nil && restricted(caller):
		return visible(caller, snapshot)
	case err == nil && request.Abridged:
		snapshot.Config, err = s.abridge(snapshot.Config)
	}
	return snapshot, err
}

// abridgement is one configuration, whole and abridged.
type abridgement struct{ whole, short []byte }

// abridge keeps its last result, since agents read an attribute in every monitor.
func (s *Server) abridge(config []byte) ([]byte, error) {
	if last := s.abridged.Load(); last != nil && bytes.Equal(last.whole, config) {
		return last.short, nil
	}
	root, err := cib.Parse(config)
	if err != nil {
		return nil, err
	}
	return s.keepAbridged(config, root), nil
}

func (s *Server) keepAbridged(config []byte, parsed *cib.Element) []byte {
	short := cib.Abridge(parsed).CompactXML()
	s.abridged.Store(&abridgement{config, short})
	return short
}

func (s *Server) readConfig(ctx context.Context, leading bool) (api.Snapshot, error) {
	if leading && s.Runner.World().Config == nil {
		if err := s.awaitElected(ctx, func(*controller.Controller, runner.Turn) bool { return true }); err != nil {
			return api.Snapshot{}, err
		}
	}
	revision := s.Store.View().State.Config()
	if revision.Number == 0 {
		return api.Snapshot{}, api.Errorf(api.CodeFailed, "%s",
			strings.Join(slices.Concat([]string{"the cluster has not formed yet"}, s.addressProblems(), s.Problems()), ": "))
	}
	snapshot := api.Snapshot{Revision: revision.Number, Config: revision.Config, Status: cib.Status{Quorate: leading}}
	if leading {
		snapshot.Status.ElectedID = s.Runner.World().Policy.Target(s.Self).ID
	}
	return snapshot, nil
}

func (s *Server) readStatus(ctx context.Context, caller api.Caller) (snapshot api.Snapshot, err error) {
	cluster := &snapshot.Cluster
	cluster.Identity = s.identify(caller)
	var world controller.World
	err = s.Runner.Await(ctx, func(turn runner.Turn) bool {
		if turn.World.Config == nil {
			return false
		}
		cluster.Changed = turn.World.Ledger.Config()
		snapshot.Revision, snapshot.Config, cluster.Changed.Config = cluster.Changed.Number, cluster.Changed.Config, nil
		cluster.Fences, cluster.Problems = fences(turn.World.Ledger), slices.Concat(s.Problems(), distrusted(turn.World))
		world = turn.World
		if turn.Unreadable != nil {
			cluster.Problems = append(cluster.Problems, turn.Unreadable.Error())
		}
		c := turn.Elected()
		if c == nil {
			snapshot.Status = *turn.NewController(0).StatusAlone(s.Executor.Records())
			cluster.Quorate, cluster.Elected = false, ""
			cluster.Problems = slices.Insert(cluster.Problems, 0,
				s.Self+" has no quorum: it shows only what it knows itself, and accepts no change")
			return true
		}
		snapshot.Status, cluster.Progress = *c.Status(), c.Progress()
		cluster.Problems = slices.Concat(cluster.Problems, c.Problems(), fencer.Barred(turn.World.World))
		for i := range cluster.Nodes {
			node := &cluster.Nodes[i]
			_, node.Version = c.Arrival(node.Name)
			node.Online = node.Witness && node.Online || c.Online(node.Name)
		}
		for _, peer := range turn.World.Peers.Peers {
			if peer.Name != s.Self && peer.Reachable() && peer.Last.Trouble != "" {
				cluster.Problems = append(cluster.Problems, peer.Last.Trouble)
			}
		}
		return true
	})
	if err == nil {
		cluster.Fencing = s.fencingFacts(world)
	}
	return snapshot, err
}

func fences(state *ledger.State) (history []api.Fence) {
	for i := range state.Attempts {
		history = append(history, state.Attempts[i].Fence)
	}
	return history
}

// identify answers from the ledger and the heartbeats, without the controller.
func (s *Server) identify(caller api.Caller) api.Identity {
	view, peers := s.Store.View(), s.Heartbeats.View()
	identity := api.Identity{Cluster: s.Settings.Cluster, Node: caller.Node, ID: caller.Node, Elected: view.Leader}
	// An election is no loss of quorum.
	identity.Quorate = view.Leader != "" || view.State.Config().Number > 0 && s.Heartbeats.Now() < peers.Contact
	for _, c := range view.Controllers {
		admitted := c.Witness || view.State.Members[c.Name].Standing == ledger.Admitted
		identity.Nodes = append(identity.Nodes, api.Node{
			Name: c.Name, ID: c.ID, Addresses: c.Addresses, Witness: c.Witness,
			Online: admitted && peers.Peer(c.Name).Reachable(), Protocol: s.Attributes.Protocol(c.Name),
		})
		if c.Name == caller.Node {
			identity.ID = c.ID
		}
	}
	for _, name := range slices.Sorted(maps.Keys(view.State.Members)) {
		if member := view.State.Members[name]; member.Remote {
			identity.Nodes = append(identity.Nodes,
				api.Node{Name: name, ID: name, Remote: true, Online: member.Standing == ledger.Admitted})
		}
	}
	return identity
}

// addressProblems says if this node has been given an address that the machine lacks, so that no peer can reach it there.
func (s *Server) addressProblems() []string {
	self, _ := settings.Find(s.Store.View().Controllers, s.Self)
	if err := host.CheckAddresses(host.Addresses(), self); err != nil {
		return []string{err.Error() + "; correct " + s.Root.Settings(settings.FileName) + " on every controller, or the network"}
	}
	return nil
}

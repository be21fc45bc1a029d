package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/settings"
)

func (s *Server) handleAttributes() {
	api.SetAttribute.Handle(s.Mux, func(ctx context.Context, caller api.Caller, update api.AttributeUpdate) (api.None, error) {
		update.Node = s.spell(cmp.Or(update.Node, caller.Node), caller)
		if update.Node != caller.Node && !update.Publish && !s.knows(update.Node) {
			return api.None{}, api.Errorf(api.CodeNotFound, "there is no node %s", update.Node)
		}
		part := cib.NodeState{Name: update.Node, Attributes: cib.Pairs{{Name: update.Name, Value: update.Value}}}
		if update.Pattern != "" || update.Publish {
			part.Attributes[0].Name = "" // Only a right to all attributes covers this.
		}
		if err := s.mayWriteStatus(caller, part); err != nil {
			return api.None{}, err
		}
		if err := s.Attributes.Set(update); err != nil {
			return api.None{}, err
		}
		if caller.Remote || update.Await {
			// A remote's results do not pass through this node's executor, which flushes for its own.
			s.Flush(ctx)
		}
		return api.None{}, nil
	})
	api.GetAttributes.Handle(s.Mux, func(_ context.Context, caller api.Caller, query api.AttributeQuery) ([]api.Attribute, error) {
		if !query.AllNodes {
			query.Node = s.spell(cmp.Or(query.Node, caller.Node), caller)
		}
		return s.Attributes.Get(query), nil
	})
}

// Flush waits until the other controllers have this node's attributes. One that
// takes longer than the tolerance is lost, and catches up before it is used again.
func (s *Server) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.Runner.World().Peers.Timing.Tolerance)
	defer cancel()
	if err := s.Attributes.Flush(ctx); err != nil {
		s.Logger.Debug("attributes have not reached every controller", "error", err)
	}
}

// spell gives a node's name the letter case that the cluster uses. A remote caller's
// rights were judged by the name as it was sent, so that name stands.
func (s *Server) spell(node string, caller api.Caller) string {
	if node == caller.Node || caller.Remote || s.knows(node) {
		return node
	}
	view := s.Store.View()
	for _, name := range slices.Concat(settings.Names(view.Controllers), slices.Sorted(maps.Keys(view.State.Members))) {
		if strings.EqualFold(name, node) {
			return name
		}
	}
	return node
}

func (s *Server) knows(node string) bool {
	view := s.Store.View()
	_, controller := settings.Find(view.Controllers, node)
	_, member := view.State.Members[node]
	config := s.Runner.World().Config
	return controller || member || config != nil &&
		(slices.ContainsFunc(config.Nodes, func(n cib.Node) bool { return n.Name == node }) ||
			config.Resource(node) != nil && config.Resource(node).Agent.IsConnection())
}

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
			// An executor flushes its own node's attributes before it reports a result. A remote node's
			// results bypass this node's executor, so its attributes are flushed here.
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

// spell returns a node's name in the letter case that the cluster uses. A name from a
// remote node is left as it is, since that node's rights were checked against it.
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
	return controller || member || config != nil && isConfigured(config, node)
}

// isConfigured reports whether a configuration has an entry for a node, or a connection to it.
func isConfigured(config *cib.Config, node string) bool {
	if connection := config.Resource(node); connection != nil && connection.Agent.IsConnection() {
		return true
	}
	return slices.ContainsFunc(config.Nodes, func(n cib.Node) bool { return n.Name == node })
}

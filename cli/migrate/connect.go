package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/scheduler"
)

// Nothing dials a remote or a guest in maintenance mode, so nothing would be known of what runs there until that has ended.
// This file connects them beforehand, so that the adoption can show its plan for them too.

// link is a connection that Pacemaker had, and the controller that is to have it now.
type link struct {
	remote, controller string
	// container is that of a bundle's guest, which is taken over first.
	container *scheduler.Resource
}

// missingLinks returns the connections that can be made now. Those of guests on a remote node follow that node's own.
func missingLinks(before, now *scheduler.State) (links []link) {
	for _, node := range now.Nodes {
		connection := now.Resource(node.Name)
		isStoppedGuest := node.Container != "" && node.Host == ""
		if connection == nil || !connection.Agent.IsConnection() || len(connection.Nodes) > 0 || isStoppedGuest {
			continue
		}
		if node.Bundle != "" {
			controller := cmp.Or(connectedBy(now, node.Host), node.Host)
			links = append(links, link{remote: node.Name, controller: controller, container: now.Resource(node.Container)})
		} else if controller := connectedBy(before, node.Name); controller != "" {
			links = append(links, link{remote: node.Name, controller: controller})
		}
	}
	return links
}

// connectedBy returns the controller that hosts the connection to a node, or "" if none does.
func connectedBy(state *scheduler.State, node string) string {
	if connection := state.Resource(node); connection != nil && connection.Agent.IsConnection() && len(connection.Nodes) > 0 {
		return connection.Nodes[0]
	}
	return ""
}

// connectRemotes returns the state once each controller, and each remote and guest that can be reached, has been probed.
func (a Adoption) connectRemotes(ctx context.Context, before *ops.State) (*ops.State, error) {
	had, tried := before.Inspect(), map[string]bool{}
	for {
		now, err := a.awaitProbes(ctx)
		if err != nil {
			return nil, err
		}
		links := slices.DeleteFunc(missingLinks(had, now.Inspect()), func(l link) bool { return tried[l.remote] })
		if len(links) == 0 {
			return now, nil
		}
		for _, l := range links {
			tried[l.remote] = true
			if err := a.connect(ctx, l); err != nil {
				return nil, err
			}
		}
	}
}

func (a Adoption) connect(ctx context.Context, l link) error {
	a.Waiting("the connection to " + l.remote)
	if l.container != nil {
		credential, err := api.IssueCredential.Call(ctx, a.Cluster, l.remote)
		if err != nil {
			return err
		}
		_, err = api.AdoptGuest.Call(ctx, api.On(a.Cluster, l.container.Nodes[0]),
			api.Guest{Engine: l.container.Agent.Type, Container: l.container.ID, Credential: credential})
		if err != nil {
			a.Warn(fmt.Sprintf("%s on %s cannot be taken over as it runs: %v", l.container.ID, l.container.Nodes[0], err))
			return nil
		}
	}
	_, err := api.Connect.Call(ctx, a.Cluster, api.ConnectRequest{Remote: l.remote, Controller: l.controller})
	return err
}

// awaitProbes waits for the cluster to settle, which it cannot while a connection has failed to start: maintenance
// mode does not stop that connection, so the plans wait to probe behind it.
func (a Adoption) awaitProbes(ctx context.Context) (*ops.State, error) {
	for {
		round, cancel := context.WithTimeout(ctx, time.Second)
		pending := a.Cluster.Settle(round, a.showProgress)
		cancel()
		var unsettled *ops.UnsettledError
		if pending != nil && (ctx.Err() != nil || !errors.As(pending, &unsettled)) {
			return nil, pending
		}
		now, err := a.Cluster.Read(ctx)
		if err != nil {
			return nil, err
		}
		failures := failedConnections(now.Inspect())
		if pending == nil && len(failures) == 0 {
			return now, nil
		}
		if err := a.forget(ctx, failures); err != nil {
			return nil, err
		}
	}
}

func failedConnections(state *scheduler.State) []scheduler.Failure {
	return slices.DeleteFunc(slices.Clone(state.Failures), func(f scheduler.Failure) bool {
		r := state.Resource(f.Resource)
		return r == nil || !r.Agent.IsConnection() || f.Operation.Task != cib.TaskStart
	})
}

// forget keeps an early attempt to connect from counting against a remote or its controller, and lets it be made again.
func (a Adoption) forget(ctx context.Context, failures []scheduler.Failure) error {
	for _, failure := range failures {
		a.Warn(fmt.Sprintf("%s is not connected, so what runs there is not known: %s", failure.Resource, failure.Operation.Reason))
		request := api.CleanupRequest{Resources: []string{failure.Resource}, Node: failure.Node}
		if _, err := api.Cleanup.Call(ctx, a.Cluster, request); err != nil {
			return err
		}
	}
	return nil
}

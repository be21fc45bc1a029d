package procedure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/internal/wake"
	"systole/ops"
	"systole/ops/view"
	"systole/scheduler"
)

// The properties that a stopped cluster keeps. Each value is a list of nodes, with spaces between them.
const (
	stopSet = cib.ReservedPrefix + "cluster-stop"
	// ranOn and promotedOn are followed by the id of a top-level resource.
	ranOn      = cib.ReservedPrefix + "ran-"
	promotedOn = cib.ReservedPrefix + "promoted-"
	// wereOnline are the nodes that a start waits for.
	wereOnline = cib.ReservedPrefix + "online"
)

// Stop stops all services in order, with no failover, and notes where each ran. From then on no node is
// fenced and no watchdog is armed, so the machines may go down and come up in any order. Only [Start]
// ends that. A stop that was cut short is finished by the next.
func Stop(ctx context.Context, c *ops.Cluster, wait Waiter) error {
	if err := needsLive(c, "a stop"); err != nil {
		return err
	}
	now, err := view.Read(ctx, c)
	if err != nil {
		return err
	}
	if now.Live.Options.Stop == "" {
		if err := beginStop(ctx, c, wait); err != nil {
			return err
		}
	}
	if c.DryRun != nil {
		return nil
	}
	if err := wait.Settle(ctx); err != nil {
		return fmt.Errorf("%w\nThe cluster is still stopping; run this command again before you power anything off", err)
	}
	_, err = c.Apply(ctx, ops.Editor{Note: "finish stopping the cluster", WithStatus: true, Change: func(draft *ops.Draft) error {
		now, err := viewOf(draft)
		if err != nil {
			return err
		}
		if err := checkAllStopped(now); err != nil {
			return err
		}
		notes(draft.Root, stopSet).Set(cib.StopProperty, string(cib.PhaseStopped))
		return nil
	}})
	if err != nil {
		return err
	}
	return awaitWatchdogs(ctx, c, now, wait)
}

func beginStop(ctx context.Context, c *ops.Cluster, wait Waiter) error {
	if c.DryRun == nil {
		// Wait for moves to finish, so that their destinations are recorded. The wait
		// is bounded, so that a cluster which never settles can still be stopped.
		calm, cancel := context.WithTimeout(ctx, min(wait.Timeout, time.Minute))
		_ = wait.Settle(calm)
		cancel()
	}
	_, err := c.Apply(ctx, ops.Editor{Note: "stop the cluster", WithStatus: true, Change: func(draft *ops.Draft) error {
		now, err := viewOf(draft)
		if err != nil {
			return err
		}
		if now.Live.Options.Stop != "" {
			return nil
		}
		if kept := activeResources(now, func(r *scheduler.Resource) bool { return !r.Managed }); len(kept) > 0 {
			return api.Errorf(api.CodeInvalid,
				"these run unmanaged or in maintenance, so the cluster could not stop them: %s. Nothing was changed",
				view.Names(kept))
		}
		notes(draft.Root, stopSet).Change(append(placement(now), cib.Pair{Name: cib.StopProperty, Value: string(cib.PhaseStopping)}))
		return nil
	}})
	return err
}

// activeResources words the services that are active and match, each with its nodes.
func activeResources(now *view.Cluster, matches func(*scheduler.Resource) bool) (active []string) {
	for _, top := range now.Live.Resources {
		for _, r := range top.Primitives() {
			// A fence device holds nothing.
			if len(r.Nodes) > 0 && r.Agent.Class != agents.ClassFence && matches(r) {
				active = append(active, r.ID+" on "+view.Names(r.Nodes))
			}
		}
	}
	return active
}

func checkAllStopped(now *view.Cluster) error {
	const advice = "Fencing is still on, so power nothing off; see systole status, and then run this command again"
	active := activeResources(now, func(*scheduler.Resource) bool { return true })
	lost := slices.IndexFunc(now.Live.Nodes, func(n scheduler.Node) bool { return n.Unclean || n.Pending })
	switch {
	case now.Live.Options.Stop == "":
		return errors.New("someone has started the cluster again meanwhile")
	case now.Live.Options.Stop == cib.PhaseStopped:
		return nil
	case len(active) > 0:
		return fmt.Errorf("these have not stopped: %s. %s", view.Names(active), advice)
	case lost >= 0:
		return fmt.Errorf("%s has not said what it runs. %s", now.Live.Nodes[lost].Name, advice)
	}
	return nil
}

// awaitWatchdogs waits until the cluster counts on no watchdog, and each node has had a heartbeat in which to disarm its own.
func awaitWatchdogs(ctx context.Context, c *ops.Cluster, before *view.Cluster, wait Waiter) error {
	if len(guardedNodes(before)) == 0 {
		return nil
	}
	err := wait.until(ctx, func(ctx context.Context) (string, error) {
		now, err := view.Read(ctx, c)
		if err != nil {
			return "", err
		}
		return phrase.Labelled("the watchdog to be disarmed on ", view.Names(guardedNodes(now))), nil
	})
	if err == nil && !wake.After(ctx, before.Live.Options.Tolerance/3) {
		return ctx.Err()
	}
	return err
}

// guardedNodes lists the online nodes on whose watchdog the cluster counts.
func guardedNodes(now *view.Cluster) (names []string) {
	for _, node := range now.Cluster.Nodes {
		if node.Online && now.Cluster.Fencing.Guards[node.Name].Armed {
			names = append(names, node.Name)
		}
	}
	return names
}

// placement returns where each service runs, and which nodes are online.
func placement(now *view.Cluster) (pairs cib.Pairs) {
	var online []string
	for _, node := range now.Nodes() {
		if node.Kind != "guest" && node.State != view.Offline && node.State != view.Unclean {
			online = append(online, node.Name)
		}
	}
	pairs = cib.Pairs{{Name: wereOnline, Value: strings.Join(online, " ")}}
	for _, config := range now.Config.Resources {
		if r, _ := now.Resource(config.ID); !r.IsFenceDevice() && !config.Agent.IsConnection() {
			pairs = append(pairs, cib.Pair{Name: ranOn + r.ID, Value: strings.Join(homes(r, cib.RoleUnknown), " ")},
				cib.Pair{Name: promotedOn + r.ID, Value: strings.Join(homes(r, cib.RolePromoted), " ")})
		}
	}
	return slices.DeleteFunc(pairs, func(p cib.Pair) bool { return p.Value == "" })
}

// homes lists the node names that a constraint must use to put a
// resource where it is now, in one role or, for RoleUnknown, in any.
func homes(r view.Resource, role cib.Role) []string {
	if r.Kind == cib.KindBundle.String() {
		return r.Hosts(role)
	}
	var nodes []string
	for _, instance := range r.Instances {
		if role == cib.RoleUnknown || instance.Role == role.String() {
			nodes = append(nodes, instance.Node)
		}
	}
	return slices.Compact(slices.SortedFunc(slices.Values(nodes), scheduler.CompareNames))
}

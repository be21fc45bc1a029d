// Package fencing has the procedures that set fencing up and prove it: drills, and shared disks.
package fencing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/wake"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

const pollInterval = 200 * time.Millisecond

// Drill fences one node by each of its ways in turn, as a test.
type Drill struct {
	Cluster *ops.Cluster
	Node    string
	// Patience bounds each wait: for the node's services to move, and for the node to return.
	Patience time.Duration
	// Doing is told of each slow step, and Done of each way's result.
	Doing func(string)
	Done  func(api.Drill)

	ways [][]string
	// online are the nodes that were online at the start, and standby is true if the node was in standby then.
	online  []string
	standby bool
}

// Prepare returns the ways that will be tried, or why the drill cannot be held now. It changes nothing.
func (d *Drill) Prepare(ctx context.Context) ([][]string, error) {
	c, err := view.Read(ctx, d.Cluster)
	if err != nil {
		return nil, err
	}
	d.Node = c.SpellNode(d.Node)
	if err := cmp.Or(d.Cluster.NeedLive(), c.CheckNode(d.Node), d.checkTarget(c)); err != nil {
		return nil, err
	}
	if forecast, err := c.Forecast(view.Scenario{Down: []string{d.Node}}); err != nil || !forecast.After.Live.Quorate {
		return nil, cmp.Or(err, invalid("without %s there would be no quorum", d.Node))
	}
	for _, node := range c.Nodes() {
		if node.Kind != "guest" && node.State != view.Offline && node.State != view.Unclean {
			d.online = append(d.online, node.Name)
		}
	}
	if d.ways, err = api.FenceWays.Call(ctx, d.Cluster, d.Node); err == nil && len(d.ways) == 0 {
		err = invalid("no fence device is for %s, and its watchdog is not armed", d.Node)
	}
	return d.ways, err
}

func invalid(format string, args ...any) error { return api.Errorf(api.CodeInvalid, format, args...) }

func findNode(c *view.Cluster, name string) view.Node {
	nodes := c.Nodes()
	if at := slices.IndexFunc(nodes, func(n view.Node) bool { return n.Name == name }); at >= 0 {
		return nodes[at]
	}
	return view.Node{Name: name, State: view.Offline}
}

func (d *Drill) checkTarget(c *view.Cluster) error {
	node := findNode(c, d.Node)
	d.standby = node.State == view.Standby
	switch {
	case node.Kind == "guest" || node.Kind == "witness":
		return invalid("%s is a %s, which no device fences", d.Node, node.Kind)
	case c.Cluster.Node == d.Node:
		return invalid("this command would go down with %s; run it on another controller", d.Node)
	case !c.Live.Options.Fencing:
		return invalid("fencing is off; see systole property set fencing-enabled=true")
	case c.Live.Options.Maintenance:
		return invalid("the cluster is in maintenance, so the services of %s would not move", d.Node)
	case node.State != view.Online && node.State != view.Standby:
		return invalid("%s is %s, and a drill needs it online", d.Node, node.State)
	}
	return nil
}

// Run holds the drill that Prepare has allowed. It fails if any way does, and tries no more
// once another node has gone down. A node that does not return stays in standby.
func (d *Drill) Run(ctx context.Context) (err error) {
	if err := d.drain(ctx); err != nil {
		return errors.Join(err, d.restore(ctx))
	}
	var failed []string
	for _, way := range d.ways {
		result, others, err := d.try(ctx, way)
		if err != nil {
			return fmt.Errorf("%w; %s stays in standby", err, d.Node)
		}
		if result.Error != "" {
			failed = append(failed, strings.Join(way, " and "))
		}
		if len(others) > 0 {
			break
		}
	}
	if len(failed) > 0 {
		err = api.Errorf(api.CodeFailed, "the drill of %s failed with %s", d.Node, strings.Join(failed, ", and with "))
	}
	return errors.Join(err, d.restore(ctx))
}

func (d *Drill) setStandby(ctx context.Context, toggle change.Switch) error {
	if d.standby {
		return nil
	}
	_, err := change.Commit(ctx, d.Cluster, toggle.Verb+" "+d.Node+" for a fencing drill", func(document *define.Document) error {
		_, err := toggle.Nodes(document, []string{d.Node})
		return err
	})
	return err
}

// restore ends the standby, even if the drill was interrupted.
func (d *Drill) restore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return d.setStandby(ctx, change.Unstandby)
}

// drain moves everything off the node, and fails if anything stays.
func (d *Drill) drain(ctx context.Context) error {
	d.Doing("moving the services off " + d.Node)
	ctx, cancel := context.WithTimeout(ctx, d.Patience)
	defer cancel()
	if err := d.setStandby(ctx, change.Standby); err != nil {
		return err
	}
	if err := d.Cluster.Settle(ctx, nil); err != nil {
		return err
	}
	c, err := view.Read(ctx, d.Cluster)
	if err == nil && findNode(c, d.Node).Running > 0 {
		return invalid("%s was not fenced, since resources still run on it; see systole status", d.Node)
	}
	return err
}

// try fences the node by one way, waits for its return, and records the result. It returns the other nodes that went down.
func (d *Drill) try(ctx context.Context, way []string) (result api.Drill, others []string, err error) {
	before, err := d.Cluster.ReadWithoutHistory(ctx)
	if err != nil {
		return result, nil, err
	}
	d.Doing("fencing " + d.Node + " with " + strings.Join(way, " and "))
	began := time.Now()
	attempt, failure := d.Cluster.Fence(ctx,
		api.FenceRequest{Target: d.Node, Action: cib.TaskReboot, Only: way, Reason: "a drill"})
	result = api.Drill{Node: d.Node, Devices: way, Took: cmp.Or(attempt.Took, time.Since(began))}
	// A machine that lost its power with the target is missed only after the tolerance.
	d.Doing("making sure that no other node has gone down")
	wake.After(ctx, before.Config.Options(began).Tolerance+time.Second)
	after, err := d.await(ctx, "the cluster has no quorum", func(*view.Cluster) bool { return true })
	if err != nil {
		return result, nil, errors.Join(failure, err)
	}
	others = d.casualties(before, after)
	switch {
	case len(others) > 0:
		result.Error = view.Names(others) + " went down"
	case failure != nil:
		result.Error = failure.Error()
	}
	d.Done(result)
	if _, err := api.RecordDrill.Call(ctx, d.Cluster, result); err != nil {
		return result, others, err
	}
	d.Doing("waiting for " + d.Node + " to return; start it if the device leaves it off")
	_, err = d.await(ctx, d.Node+" has not returned", func(c *view.Cluster) bool {
		guard, was := c.Cluster.Fencing.Guards[d.Node], before.Cluster.Fencing.Guards[d.Node]
		return findNode(c, d.Node).State == view.Standby && guard == was && (failure != nil || c.Cluster.Progress.Settled)
	})
	return result, others, err
}

// casualties lists the other nodes that were online, and are silent or have been fenced since.
func (d *Drill) casualties(before *ops.State, after *view.Cluster) (names []string) {
	for _, name := range d.online {
		online := slices.ContainsFunc(after.Cluster.Nodes, func(n api.Node) bool { return n.Name == name && n.Online })
		fenced := slices.ContainsFunc(after.Cluster.Fences, func(f api.Fence) bool {
			isOld := slices.ContainsFunc(before.Cluster.Fences, func(old api.Fence) bool { return old.ID == f.ID })
			return f.Target == name && f.Action != cib.TaskOn && !isOld
		})
		if name != d.Node && (fenced || !online) {
			names = append(names, name)
		}
	}
	return names
}

// await returns the first state with quorum for which something holds.
func (d *Drill) await(ctx context.Context, otherwise string, holds func(*view.Cluster) bool) (*view.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Patience)
	defer cancel()
	for {
		if c, err := view.Read(ctx, d.Cluster); err == nil && c.Live.Quorate && holds(c) {
			return c, nil
		}
		if !wake.After(ctx, pollInterval) {
			return nil, api.Errorf(api.CodeTimeout, "%s", otherwise)
		}
	}
}

package procedure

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
	"systole/internal/phrase"
	"systole/internal/settings"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
)

// home is where a resource, or its promoted role, was when the cluster stopped.
type home struct {
	id    string
	role  cib.Role
	nodes []string
}

func readHomes(root *cib.Element) (all []home) {
	for _, pair := range readNotes(root, stopSet) {
		if id, found := strings.CutPrefix(pair.Name, ranOn); found {
			all = append(all, home{id, cib.RoleUnknown, strings.Fields(pair.Value)})
		} else if id, found := strings.CutPrefix(pair.Name, promotedOn); found {
			all = append(all, home{id, cib.RolePromoted, strings.Fields(pair.Value)})
		}
	}
	return all
}

// promotionPatience is how long a start waits for an agent to allow the promotion where it was.
const promotionPatience = 2 * time.Minute

// Start waits for the nodes of a stopped cluster, turns fencing on again, and brings each service and
// each promoted role back where it was. With force it waits for no node, and those that have not left
// cleanly are fenced. It returns a sentence for each resource that has ended up elsewhere.
func Start(ctx context.Context, c *ops.Cluster, force bool, wait Waiter) (differences []string, err error) {
	if err := needsLive(c, "a start"); err != nil {
		return nil, err
	}
	var now *view.Cluster
	var absent []string
	err = wait.until(ctx, func(ctx context.Context) (what string, err error) {
		if now, err = view.Read(ctx, c); err != nil {
			return "", err
		}
		absent = absentNodes(ctx, c, now)
		if force || c.DryRun != nil || len(absent) == 0 && now.Live.Quorate {
			return "", nil
		}
		return cmp.Or(view.Names(absent), "quorum"), nil
	})
	if api.CodeOf(err) == api.CodeTimeout {
		return nil, fmt.Errorf("%w\nThe cluster stays stopped. To start it without them, add --force", err)
	} else if err != nil {
		return nil, err
	}
	if !now.Live.Quorate {
		return nil, api.Errorf(api.CodeNoQuorum, "nothing can start without quorum: %s", strings.Join(now.Cluster.Problems, "; "))
	}
	wanted := slices.DeleteFunc(readHomes(now.Root), func(h home) bool { return now.Config.Resource(h.id) == nil })
	pinned := slices.DeleteFunc(slices.Clone(wanted), func(h home) bool { return !h.isOpen(now, absent) })
	until := time.Now().Add(wait.Timeout + promotionPatience + ops.UndoPatience)
	err = c.Edit(ctx, "start the cluster", func(root *cib.Element) error {
		dropNotes(root, stopSet)
		return pinHomes(now, pinned, until)(root)
	})
	if err != nil || c.DryRun != nil {
		return nil, err
	}
	err = awaitHomes(ctx, c, pinned, until, wait)
	if err := errors.Join(err, commitCleanup(ctx, c, "finish starting the cluster", unpinHomes)); err != nil {
		return nil, err
	}
	if err := wait.Settle(ctx); err != nil {
		return nil, err
	}
	if now, err = view.Read(ctx, c); err != nil {
		return nil, err
	}
	return strayed(now, wanted), nil
}

// absentNodes lists those that were online when the cluster stopped, and are not back.
func absentNodes(ctx context.Context, c *ops.Cluster, now *view.Cluster) (absent []string) {
	awaited := strings.Fields(readNotes(now.Root, stopSet).Get(wereOnline))
	for _, node := range now.Nodes() {
		if !slices.Contains(awaited, node.Name) {
			continue
		}
		member, _ := ops.MemberNamed(now.Cluster.Identity, node.Name)
		if !member.Online && (node.Kind != "remote" || !listens(ctx, c, now, node.Name)) {
			absent = append(absent, node.Name)
		}
	}
	return absent
}

// listens reports whether the agent of a remote node is up. Nothing connects to it while the cluster is stopped.
func listens(ctx context.Context, c *ops.Cluster, now *view.Cluster, remote string) bool {
	connection := now.Live.Resource(remote)
	if connection == nil {
		return true // It has been removed.
	}
	params, request := now.Live.Params(connection, now.Cluster.Node), api.KnockRequest{Node: remote}
	for server := range strings.FieldsSeq(strings.ReplaceAll(cmp.Or(params.Get("server"), remote), ",", " ")) {
		if address, err := settings.RemoteAddress(server, params.Get("port")); err == nil {
			request.Addresses = append(request.Addresses, address)
		}
	}
	answers, _ := api.Knock.Call(ctx, c, request)
	return answers
}

// isOpen reports whether all of a home's nodes can take work.
func (h home) isOpen(now *view.Cluster, absent []string) bool {
	return !slices.ContainsFunc(h.nodes, func(name string) bool {
		node := now.Live.Node(name)
		return node == nil || node.Standby || slices.Contains(absent, name)
	})
}

// startPin is the suffix of the ids of the constraints that a start makes.
// They have a move's prefix, so that "resource clear" removes them.
const startPin = "-for-start"

// pin adds the constraint that sends a resource back to where it was. The constraint expires, in case this process dies.
func (h home) pin(d *define.Document, now *view.Cluster, until time.Time) error {
	options := cib.Pairs{{Name: "id", Value: "cli-prefer-" + h.id + startPin}, {Name: "score", Value: "-INFINITY"}}
	kind := now.Config.Resource(h.id).Kind
	nodes := h.nodes
	if r, _ := now.Resource(h.id); h.role == cib.RolePromoted {
		nodes = promotedPlaces(r, h.nodes)
	}
	var terms []string
	for _, node := range nodes {
		terms = append(terms, fmt.Sprintf("#uname ne %q", node))
	}
	switch {
	case h.role == cib.RolePromoted:
		options[0].Value = "cli-prefer-" + h.id + "-promoted" + startPin
		options = append(options, cib.Pair{Name: "role", Value: h.role.String()})
	case kind != cib.KindClone && kind != cib.KindBundle:
		// A preference, unlike a ban from all other nodes, lets the resource fail over meanwhile.
		// Clones get bans instead, since a preference would outweigh their promotion scores.
		options[1].Value, terms = "INFINITY", []string{fmt.Sprintf("#uname eq %q", h.nodes[0])}
	}
	_, err := d.AddConstraint(define.Constraint{
		Kind: "rsc_location", Subject: cib.Pairs{{Name: "rsc", Value: h.id}}, Options: options,
		Rule: strings.Join(append(terms, fmt.Sprintf("date lt %q", until.UTC().Format(ops.PinTime))), " and "),
	})
	return err
}

// promotedPlaces returns the node names that a constraint on a resource's promoted role must use for some
// hosts. For a bundle those are the guests on the hosts, so the list is empty until the containers run.
func promotedPlaces(r view.Resource, hosts []string) (nodes []string) {
	if r.Kind != cib.KindBundle.String() {
		return hosts
	}
	for _, instance := range r.Instances {
		if slices.Contains(hosts, instance.Host) {
			nodes = append(nodes, instance.Node)
		}
	}
	return nodes
}

// pinHomes returns an edit that replaces the start's constraints by ones that fit the cluster's present state.
func pinHomes(now *view.Cluster, pinned []home, until time.Time) func(*cib.Element) error {
	return func(root *cib.Element) error {
		_ = unpinHomes(root)
		d := define.Open(root)
		for _, h := range pinned {
			if err := h.pin(d, now, until); err != nil {
				return err
			}
		}
		return nil
	}
}

func unpinHomes(root *cib.Element) error {
	dropChildren(ops.Section(root, "constraints"), func(id string) bool {
		return strings.HasPrefix(id, "cli-prefer-") && strings.HasSuffix(id, startPin)
	})
	return nil
}

// awaitHomes waits until every resource that can return to its former node has done so.
func awaitHomes(ctx context.Context, c *ops.Cluster, pinned []home, until time.Time, wait Waiter) error {
	if err := wait.Settle(ctx); err != nil {
		return err
	}
	now, err := view.Read(ctx, c)
	if err != nil {
		return err
	}
	// Only now is it known which of a bundle's replicas is on which host. For other resources this changes nothing.
	if err := c.Edit(ctx, "promote bundles where they were", pinHomes(now, pinned, until)); err != nil {
		return err
	}
	if err := awaitPromotions(ctx, c, pinned, wait); err != nil {
		return err
	}
	// What waited for a promotion starts now.
	return wait.Settle(ctx)
}

// awaitPromotions waits while an instance that was promoted runs, and its agent has yet to give it a score.
// If that takes too long, the cluster is left to choose.
func awaitPromotions(ctx context.Context, c *ops.Cluster, pinned []home, wait Waiter) error {
	wait.Timeout = min(wait.Timeout, promotionPatience)
	err := wait.until(ctx, func(ctx context.Context) (string, error) {
		now, err := view.Read(ctx, c)
		if err != nil {
			return "", err
		}
		for _, h := range pinned {
			r, _ := now.Resource(h.id)
			unpromoted := homes(r, cib.RoleUnpromoted)
			waits := slices.ContainsFunc(h.nodes, func(node string) bool { return slices.Contains(unpromoted, node) })
			if h.role == cib.RolePromoted && waits {
				return h.id + " to be promoted on " + view.Names(h.nodes), nil
			}
		}
		return "", nil
	})
	if api.CodeOf(err) == api.CodeTimeout {
		return nil
	}
	return err
}

func strayed(now *view.Cluster, wanted []home) (differences []string) {
	for _, h := range wanted {
		r, _ := now.Resource(h.id)
		if is := homes(r, h.role); !slices.Equal(is, h.nodes) && r.State != view.Disabled {
			differences = append(differences, fmt.Sprintf("%s was %s on %s, and now is on %s; see systole explain %[1]s",
				h.id, phrase.Either(h.role == cib.RolePromoted, "promoted",
					"running"), view.Names(h.nodes), cmp.Or(view.Names(is), "no node")))
		}
	}
	return differences
}

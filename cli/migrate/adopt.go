package migrate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/durable"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wake"
	"systole/ops"
	"systole/scheduler"
)

// handoverFile keeps Pacemaker's CIB, with its status, from Prepare to Adopt.
const handoverFile = "migration.xml"

// Prepare writes Systole's settings and key, and keeps the CIB for [Adopt].
func (r *Report) Prepare(root paths.Root) error {
	if len(r.Blockers) > 0 {
		return api.Errorf(api.CodeInvalid, "the cluster cannot be moved as it is")
	}
	config, err := cib.ReadConfig(r.document)
	if err != nil {
		return err
	}
	if !config.Options(time.Now()).Maintenance {
		return api.Errorf(api.CodeInvalid, "Pacemaker would stop the services when it is stopped; first run: "+
			"crm_attribute --name maintenance-mode --update true")
	}
	if err := os.MkdirAll(root.State(), 0o700); err != nil {
		return err
	}
	// A second attempt keeps the key, which may be on the other nodes already.
	if present, err := settings.Load(root); err != nil || present.Cluster != r.Cluster ||
		!slices.EqualFunc(present.Controllers, r.settings.Controllers, settings.Controller.Equal) {
		if err := r.settings.Create(root); err != nil {
			return err
		}
	}
	return durable.WriteFile(root.State(handoverFile), r.document.XML(), 0o600)
}

// Adoption is a new cluster that takes over what Pacemaker left running.
type Adoption struct {
	Root    paths.Root
	Cluster *ops.Cluster
	// Waiting is told what the adoption waits for.
	Waiting func(string)
	// Warn is told of each remote or guest that cannot be taken over as it runs.
	Warn func(string)
}

// Probe gives the new cluster the configuration, in maintenance mode, and waits
// until it knows what runs. It returns what would change when maintenance ends.
// It may be called again.
func (a Adoption) Probe(ctx context.Context) ([]scheduler.Change, error) {
	if err := a.Cluster.NeedLive(); err != nil {
		return nil, err
	}
	before, err := ops.File(a.Root.State(handoverFile)).Read(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, api.Errorf(api.CodeNotFound,
			"there is nothing to adopt; run this on the node where systole migrate prepare was run")
	} else if err != nil {
		return nil, err
	}
	now, err := a.awaitNodes(ctx)
	if err != nil {
		return nil, err
	}
	switch fresh := len(now.Config.Resources) == 0; {
	case fresh:
		// Unfencing and tickets bear on probes, so they come first.
		if err := a.restore(ctx, before.Status); err != nil {
			return nil, err
		}
		if err := a.configure(ctx, before.Root); err != nil {
			return nil, err
		}
	case !now.Config.Options(time.Now()).Maintenance:
		return nil, api.Errorf(api.CodeInvalid, "this cluster manages resources already")
	}
	if now, err = a.connectRemotes(ctx, before); err != nil {
		return nil, err
	}
	if err := a.restoreOnRemotes(ctx, before, now); err != nil {
		return nil, err
	}
	if err := a.dropStaleAttributes(ctx, before, now); err != nil {
		return nil, err
	}
	if now, err = a.settle(ctx); err != nil {
		return nil, err
	}
	return changesAfterMaintenance(now.Root, now.Status)
}

// Finish ends maintenance mode, and replaces the containers whose guests could not be taken over.
func (a Adoption) Finish(ctx context.Context) error {
	now, err := a.Cluster.Read(ctx)
	if err != nil {
		return err
	}
	holds := guestHolds(now.Inspect())
	if err := a.Cluster.Edit(ctx, "take over from Pacemaker", func(root *cib.Element) error {
		return takeOver(root, holds)
	}); err != nil {
		return err
	}
	_, err = a.settle(ctx)
	if len(holds) > 0 {
		if err = errors.Join(err, a.lift(ctx, holds)); err == nil {
			_, err = a.settle(ctx)
		}
	}
	return errors.Join(err, os.Remove(a.Root.State(handoverFile)))
}

// lift removes constraints, also after the context has ended.
func (a Adoption) lift(ctx context.Context, holds []*cib.Element) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ops.UndoPatience)
	defer cancel()
	err := a.Cluster.Edit(ctx, "start the bundles again", func(root *cib.Element) error {
		constraints := ops.Section(root, "constraints")
		constraints.Children = slices.DeleteFunc(constraints.Children, func(e *cib.Element) bool {
			return slices.ContainsFunc(holds, e.Equal)
		})
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w; the bundles stay stopped until you run systole resource clear for each", err)
	}
	return nil
}

func (a Adoption) showProgress(p api.Progress) { a.Waiting(strings.Join(ops.Pending(p), "; ")) }

func (a Adoption) settle(ctx context.Context) (*ops.State, error) {
	if err := a.Cluster.Settle(ctx, a.showProgress); err != nil {
		return nil, err
	}
	return a.Cluster.Read(ctx)
}

// awaitNodes outlasts an agent that is still starting.
func (a Adoption) awaitNodes(ctx context.Context) (*ops.State, error) {
	for {
		state, err := a.Cluster.Read(ctx)
		var waiting string
		if api.CodeOf(err) == api.CodeDenied {
			return nil, err
		} else if err != nil {
			waiting = err.Error()
		} else if i := slices.IndexFunc(state.Cluster.Nodes, func(n api.Node) bool { return !n.Online && !n.Remote }); i >= 0 {
			waiting = state.Cluster.Nodes[i].Name + " has not joined"
		} else if !state.Status.Quorate {
			waiting = "there is no quorum"
		} else {
			return state, nil
		}
		a.Waiting(waiting)
		if !wake.After(ctx, 100*time.Millisecond) {
			return nil, api.Errorf(api.CodeOf(context.Cause(ctx)), "gave up waiting: %s", waiting)
		}
	}
}

func (a Adoption) configure(ctx context.Context, document *cib.Element) error {
	return a.Cluster.Edit(ctx, "import Pacemaker's configuration", func(root *cib.Element) error {
		*root.Ensure("configuration") = *document.Child("configuration").Clone()
		// A copy that a client saved under Pacemaker must not pass for a newer one.
		version := cib.VersionOf(document)
		cib.Version{version[0], version[1] + 1, 0}.Write(root)
		return setMaintenance(root, true)
	})
}

func (a Adoption) restore(ctx context.Context, status *cib.Status) error {
	for _, node := range status.Nodes {
		if node.Remote {
			continue
		}
		if err := a.setAttributes(ctx, node.Name, carried(node.Attributes)); err != nil {
			return err
		}
	}
	for _, ticket := range status.Tickets {
		if _, err := api.SetTicket.Call(ctx, a.Cluster, api.TicketRequest{State: ticket}); err != nil {
			return err
		}
	}
	return nil
}

func (a Adoption) setAttributes(ctx context.Context, node string, attributes cib.Pairs) error {
	for _, pair := range attributes {
		update := api.AttributeUpdate{Node: node, Name: pair.Name, Value: pair.Value}
		if _, err := api.SetAttribute.Call(ctx, a.Cluster, update); err != nil {
			return err
		}
	}
	return nil
}

// restoreOnRemotes gives each remote or guest that still runs a service the attributes that its probes have not set anew.
func (a Adoption) restoreOnRemotes(ctx context.Context, before, now *ops.State) error {
	is := now.Inspect()
	for _, had := range before.Status.Nodes {
		node := is.Node(had.Name)
		if !had.Remote || !serves(node) {
			continue
		}
		missing := slices.DeleteFunc(carried(had.Attributes), func(p cib.Pair) bool { return node.Attributes.Get(p.Name) != "" })
		if err := a.setAttributes(ctx, node.Name, missing); err != nil {
			return err
		}
	}
	return nil
}

func serves(node *scheduler.Node) bool {
	return node != nil && slices.ContainsFunc(node.Running, func(r *scheduler.Resource) bool {
		return r.Agent.Class != "stonith" && !r.Agent.IsConnection()
	})
}

// dropStaleAttributes takes the carried attributes off a node that has lost all
// its services since they were noted. It has probably rebooted, and an old
// promotion score must not speak for its data.
func (a Adoption) dropStaleAttributes(ctx context.Context, before, now *ops.State) error {
	was, is := before.Inspect(), now.Inspect()
	for _, node := range before.Status.Nodes {
		if node.Remote || !serves(was.Node(node.Name)) || is.Node(node.Name) == nil || serves(is.Node(node.Name)) {
			continue
		}
		for _, pair := range carried(node.Attributes) {
			if is.Node(node.Name).Attributes.Get(pair.Name) != pair.Value {
				continue
			}
			if _, err := api.SetAttribute.Call(ctx, a.Cluster, api.AttributeUpdate{
				Node: node.Name, Name: pair.Name, Delete: true,
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

package server

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"time"

	"systole/agent/store"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/settings"
)

// normalize makes a document fit to store: it loses what belongs to the status,
// and has a <node> for each controller.
func normalize(root *cib.Element, controllers []settings.Controller) {
	root.Remove(root.Child("status"))
	for _, name := range []string{
		"have-quorum", "dc-uuid", "execution-date", "cib-last-written", "update-origin", "update-client", "update-user",
	} {
		root.Unset(name)
	}
	root.Set("num_updates", "0").Set("crm_feature_set", cib.FeatureSet)
	if root.Child("configuration") == nil {
		return // validation will say so
	}
	nodes := root.Child("configuration").Ensure("nodes")
	has := func(attribute, value string) bool {
		return slices.ContainsFunc(nodes.Children, func(e *cib.Element) bool { return e.Get(attribute) == value })
	}
	for _, c := range controllers {
		if c.Witness || has("uname", c.Name) {
			continue
		}
		id := c.ID
		for free := len(controllers); has("id", id); free++ {
			id = strconv.Itoa(free + 1)
		}
		nodes.Add("node", "id", id, "uname", c.Name)
	}
}

// raiseEpoch gives next a higher version than current, unless the two are otherwise equal.
func raiseEpoch(current, next *cib.Element) (changed bool) {
	number := func(e *cib.Element, name string) int {
		n, _ := strconv.Atoi(e.Get(name))
		return n
	}
	epoch, given := number(current, "epoch"), number(next, "epoch")
	next.Set("admin_epoch", strconv.Itoa(max(number(current, "admin_epoch"), number(next, "admin_epoch"))))
	next.Set("epoch", strconv.Itoa(max(epoch, given)))
	if next.Equal(current) {
		return false
	}
	next.Set("epoch", strconv.Itoa(max(epoch+1, given)))
	return true
}

// firstDocument is a new cluster's configuration. The scheduler's defaults are
// Pacemaker's; the better ones are written here, where admins see them.
func firstDocument(cluster string) *cib.Element {
	root := cib.NewDocument(cib.Pair{Name: "cluster-name", Value: cluster})
	// A resource stays where it runs unless something prefers another node.
	defaults := cib.Sets{Root: root, Owner: root.Child("configuration").Ensure("rsc_defaults"), Kind: cib.MetaAttributes}
	defaults.SetID, defaults.PairID = "build-resource-defaults", "build-resource-stickiness"
	defaults.Set("resource-stickiness", "1")
	return root
}

// Run has the elected node write the first configuration, and add each new
// controller to it. It returns when the context ends.
func (s *Server) Run(ctx context.Context) error {
	var auditing sync.WaitGroup
	defer auditing.Wait()
	auditing.Go(func() { s.commitLateActs(ctx) })
	var done store.View
	for {
		view := s.Store.View()
		var retry <-chan time.Time
		recorded := view.Term == done.Term && slices.EqualFunc(view.Controllers, done.Controllers, settings.Controller.Equal)
		if view.Leading && !recorded {
			if err := s.recordControllers(ctx, view); err == nil {
				done = view
			} else {
				s.Logger.Debug("cannot record the controllers yet", "error", err)
				retry = time.After(time.Second)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-view.Changed:
		case <-retry:
		}
	}
}

func (s *Server) recordControllers(ctx context.Context, view store.View) error {
	base := view.State.Config()
	request := api.CommitRequest{Base: base.Number, Config: base.Config, Token: rand.Text(), Note: "add the new controllers"}
	if base.Number == 0 {
		request.Config, request.Note = firstDocument(s.Settings.Cluster).CompactXML(), "create the cluster"
	} else if config := s.Runner.World().Config; config != nil && hasAllWorkers(config, view.Controllers) {
		return nil
	}
	_, err := s.commit(ctx, api.Caller{Right: api.RightAdmin, User: "systole", Node: s.Self}, request)
	return err
}

// hasAllWorkers reports whether a configuration has a node for each controller that is no witness.
func hasAllWorkers(config *cib.Config, controllers []settings.Controller) bool {
	return !slices.ContainsFunc(settings.Workers(controllers), func(c settings.Controller) bool {
		return !slices.ContainsFunc(config.Nodes, func(n cib.Node) bool { return n.Name == c.Name })
	})
}

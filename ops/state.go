package ops

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"systole/cib"
	"systole/internal/api"
	"systole/scheduler"
)

var (
	withHistory    = api.ReadRequest{WithStatus: true}
	withoutHistory = api.ReadRequest{WithStatus: true, NoHistory: true}
	briefly        = api.ReadRequest{WithStatus: true, NoHistory: true, Abridged: true}
)

// CIB returns the <cib> element with its <status>, as cibadmin shows it.
func (c *Cluster) CIB(ctx context.Context) (*cib.Element, error) { return c.document(ctx, withHistory) }

func (c *Cluster) document(ctx context.Context, request api.ReadRequest) (*cib.Element, error) {
	root, snapshot, err := c.fetch(ctx, request)
	if err != nil {
		return nil, err
	}
	if c.IsLive() && request.WithStatus {
		cib.WriteStatus(root, &snapshot.Status)
	}
	return c.visible(root)
}

// State is a cluster at one moment, in typed form.
type State struct {
	// Root is the document, as [Cluster.Document] returns it.
	Root   *cib.Element
	Config *cib.Config
	Status *cib.Status
	// Revision and Cluster are zero for a file.
	Revision uint64
	Cluster  api.Cluster
}

// Read returns the configuration and the status.
func (c *Cluster) Read(ctx context.Context) (*State, error) { return c.read(ctx, withHistory) }

// ReadWithoutHistory is a quicker Read, for callers that need not know
// where resources run. The status may lack their histories.
func (c *Cluster) ReadWithoutHistory(ctx context.Context) (*State, error) {
	return c.read(ctx, withoutHistory)
}

// read asks a running cluster for the status in a separate call, so that the
// agent encodes the status while the configuration is being parsed here.
// The configuration is the nearest controller's copy, and is used only if it has the status's revision.
func (c *Cluster) read(ctx context.Context, request api.ReadRequest) (*State, error) {
	if !c.IsLive() {
		return c.readAtOnce(ctx, request)
	}
	var apart errgroup.Group
	var snapshot api.Snapshot
	apart.Go(func() (err error) {
		snapshot, err = api.Read.Call(ctx, c, api.ReadRequest{WithStatus: true, NoHistory: request.NoHistory, Abridged: true})
		return err
	})
	nearest := &Cluster{User: c.User, agent: api.On(c, api.Nearest)}
	state, copyErr := nearest.readAtOnce(ctx, api.ReadRequest{})
	if err := apart.Wait(); err != nil {
		return nil, err
	}
	if copyErr != nil || snapshot.Revision != state.Revision {
		return c.readAtOnce(ctx, request)
	}
	state.Status, state.Cluster = &snapshot.Status, snapshot.Cluster
	return state, nil
}

func (c *Cluster) readAtOnce(ctx context.Context, request api.ReadRequest) (*State, error) {
	root, snapshot, err := c.fetch(ctx, request)
	if err == nil {
		root, err = c.visible(root)
	}
	if err != nil {
		return nil, err
	}
	return c.state(root, snapshot)
}

// State returns the typed form of the draft as it now stands.
func (d *Draft) State() (*State, error) { return d.cluster.state(d.Root, d.snapshot) }

func (c *Cluster) state(root *cib.Element, snapshot *api.Snapshot) (*State, error) {
	config, err := cib.ReadConfig(root)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "%v", err)
	}
	state := &State{Root: root, Config: config, Status: &snapshot.Status, Revision: snapshot.Revision, Cluster: snapshot.Cluster}
	if !c.IsLive() {
		state.Status, err = cib.ReadStatus(root)
	}
	return state, err
}

// Inspect works out where each node and resource now stands.
func (s *State) Inspect() *scheduler.State { return scheduler.Inspect(s.Config, s.Status, time.Now()) }

// Top returns the top-level resource that holds a resource, or is it.
func Top(resource *scheduler.Resource) *scheduler.Resource {
	for resource.Parent != nil {
		resource = resource.Parent
	}
	return resource
}

// Instances returns the resources that an id means: a single resource, or each instance of a resource in a clone or bundle.
func Instances(state *scheduler.State, id string) ([]*scheduler.Resource, error) {
	first := state.Resource(id)
	if first == nil {
		var known []string
		for _, top := range state.Resources {
			known = append(known, top.ID)
			for _, primitive := range top.Primitives() {
				known = append(known, primitive.Config.ID)
			}
		}
		return nil, NotFound("resource", id, slices.Compact(slices.Sorted(slices.Values(known))))
	}
	if first.ID == id {
		return []*scheduler.Resource{first}, nil
	}
	var all []*scheduler.Resource
	var search func(*scheduler.Resource)
	search = func(r *scheduler.Resource) {
		if r.Config.ID == id {
			all = append(all, r)
		}
		for _, child := range r.Children {
			search(child)
		}
	}
	search(Top(first))
	return all, nil
}

// HistoryIDs returns the names under which nodes keep the histories of a
// resource: those of its whole group, clone or bundle, unless exact is set.
func HistoryIDs(state *scheduler.State, id string, exact bool) (ids []string, err error) {
	resources, err := Instances(state, id)
	if err != nil {
		return nil, err
	}
	if !exact {
		resources = []*scheduler.Resource{Top(resources[0])}
	}
	for _, resource := range resources {
		for _, primitive := range resource.Primitives() {
			if !slices.Contains(ids, primitive.HistoryID) {
				ids = append(ids, primitive.HistoryID)
			}
		}
	}
	return ids, nil
}

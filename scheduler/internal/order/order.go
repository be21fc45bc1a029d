// Package order is the scheduler's last stage. It says which step waits for
// which, follows what the steps mean for each other, and sorts those that are
// then needed and possible.
//
// An edge between two steps can do more than order them. It can trigger the
// second if the first is needed, which is how a restart spreads. It can make the
// second require the first, which is how a block spreads. Groups, clones and
// bundles take part through milestones: steps that run nothing, and stand for
// the beginning or the end of a change in their members.
package order

import (
	"systole/cib"
	"systole/scheduler/internal/place"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// Graph is the result of the stage. It has its own copy of each step.
type Graph struct {
	cluster   *state.Cluster
	scores    *score.Scores
	placement *place.Placement
	list      *steps.List
	options   cib.Options

	// resources and nodes are held by index.
	resources []resource
	nodes     []node
	steps     []*step
	// sorted are the steps of the plan, each after those that it waits for.
	sorted []*step

	// probeWaits are the steps that wait for a resource's stop, and so for its probes.
	probeWaits []probeWait
	// walks counts the walks over the graph. Each marks what it has reached with its number.
	walks int32
	// allNames and allHosts are spelled once, for the notifications of all clones.
	allNames, allHosts string

	settling
	// Steps and edges are allocated in batches, since a large plan has many.
	spareSteps []step
	spareEdges []edge
}

// resource holds the steps of one resource.
type resource struct {
	*state.Resource
	// phases are held by the change of role.
	phases [steps.RoleChanges]phase
	// Only a primitive has the rest.
	probes, monitors, reloads, cleanUps []*step
	// listed has each step that the list holds for the primitive, apart from its probes.
	listed    []*step
	migration *migration
}

// phase holds the steps of one change of role of one resource.
type phase struct {
	// begins begin the change, and ends end it. For a primitive they are the same: one
	// step for each node concerned. Any other resource has one milestone in each.
	begins, ends  []*step
	notifications *notifications
}

// node holds the steps of one node. Each may be nil.
type node struct{ fence, unfence, depart *step }

// Build orders the steps of a list.
func Build(c *state.Cluster, scores *score.Scores, placement *place.Placement, list *steps.List) *Graph {
	g := &Graph{
		cluster: c, scores: scores, placement: placement, list: list, options: c.Options(),
		resources: make([]resource, len(c.Resources())), nodes: make([]node, len(c.Nodes())),
		steps: make([]*step, 0, list.Len()+len(c.Resources())), spareSteps: make([]step, list.Len()),
	}
	for i, r := range c.Resources() {
		g.resources[i].Resource = r
	}
	for _, top := range c.TopLevel() {
		g.addResource(g.of(top))
	}
	g.addChores()
	g.addProbes()
	g.addFencing()

	g.orderContainers()
	g.orderConstraints()
	g.orderRemotes()
	g.orderCapacity()
	g.settle()

	// These depend on what is planned, and change nothing about that.
	g.orderInstances()
	g.orderProbesBeforeStops()
	g.addNotifications()
	g.sort()
	return g
}

func (g *Graph) of(r *state.Resource) *resource { return &g.resources[r.Index()] }

func (g *Graph) node(n *state.Node) *node { return &g.nodes[n.Index()] }

func (r *resource) begins(change steps.Purpose) []*step { return r.phases[change].begins }

func (r *resource) ends(change steps.Purpose) []*step { return r.phases[change].ends }

func (r *resource) starts() []*step { return r.begins(steps.Start) }

func (r *resource) stops() []*step { return r.begins(steps.Stop) }

// start returns the one step that begins a resource's start, which every resource has.
func (r *resource) start() *step { return r.starts()[0] }

// addResource adds the steps of a resource and of all that is in it, with the order among those.
func (g *Graph) addResource(r *resource) {
	for _, child := range r.Children() {
		g.addResource(g.of(child))
	}
	switch r.Config().Kind {
	case cib.KindPrimitive:
		g.addPrimitive(r)
	case cib.KindGroup:
		g.addGroup(r)
	case cib.KindClone:
		g.addClone(r)
	case cib.KindBundle:
		g.addBundle(r)
	}
}

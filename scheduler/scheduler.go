// Package scheduler decides what a cluster should do next. It turns a
// configuration, a status and a time into a [Plan]: the actions, their order
// and the reason for each. It does no I/O, reads no clock and changes neither
// input, so the same input always gives the same plan.
package scheduler

import (
	"fmt"
	"time"

	"systole/cib"
)

// Schedule plans the way from the cluster's present state to the one that its
// configuration asks for.
func Schedule(config *cib.Config, status *cib.Status, now time.Time) *Plan {
	c := newCluster(config, status, now)
	c.decide()
	return c.plan()
}

// decide runs the stages. Each uses only what those before it have settled.
func (c *cluster) decide() {
	c.read()
	c.numberGroups()

	c.resolveColocations()
	c.acquit(false)
	c.score()
	c.place()
	c.noteChanges()

	c.listActions()
	c.listProbes()
	c.listFencing()

	c.orderContainers()
	c.orderConstraints()
	c.orderRemotes()
	c.orderUtilization()
	c.settle()

	c.orderInstances()
	c.orderProbes()
	c.listNotifications()
}

// read finds out where things stand.
func (c *cluster) read() {
	c.addNodes()
	c.addResources()
	c.linkNodes()
	c.readMembership()
	c.readHistory()
	c.applyTickets()
}

// cluster is the working state of one run of the scheduler.
type cluster struct {
	config  *cib.Config
	status  *cib.Status
	options cib.Options
	now     time.Time

	// nodes are sorted by name, and know their index.
	nodes      []*node
	nodeByName map[string]*node
	elected    *node
	// controllers lists the nodes that are not remote, each with a score of 0.
	controllers scores
	// troubled holds the nodes that count failures of a resource, by its plain id.
	troubled map[string][]*node
	// late are nodes that came to light while history was being read.
	late []*node
	// restarts are the failures that restart a container.
	restarts []suspect
	suspects []suspect
	chores   []*chore
	// tops are the resources that have no parent, highest priority first.
	tops []*resource
	// byName holds each resource under its id; a cloned one under the id of each
	// instance, and its first instance under the plain id too.
	byName map[string]*resource

	// noQuorum is the policy in force: QuorumIgnore while there is quorum.
	noQuorum cib.QuorumPolicy
	// devices are the fence devices; unfencing is true if any provides it, or a resource requires it.
	devices   []*resource
	unfencing bool
	// removedDevice is true if history tells of a fence device that is no longer configured.
	removedDevice bool

	graph
	matches   map[*cib.Rule][]*node
	spare     []scores
	recheckAt time.Time
	problems  []string
	reported  map[string]bool
	// spelledNodes and spelledHosts are what allNodes has worked out.
	spelledNodes, spelledHosts string
	// explaining keeps the cause of every score, which planning has no use for.
	explaining bool
}

func newCluster(config *cib.Config, status *cib.Status, now time.Time) *cluster {
	c := &cluster{
		config: config, status: status, now: now,
		nodeByName: make(map[string]*node, len(config.Nodes)),
		byName:     make(map[string]*resource, 2*len(config.Resources)),
		matches:    map[*cib.Rule][]*node{},
		reported:   map[string]bool{},
		troubled:   map[string][]*node{},
		noQuorum:   cib.QuorumIgnore,
	}
	c.options = cib.ReadOptions(config.Properties.Fill(nil, c.timely))
	if status.WindingDown {
		c.options.Fencing = false
	}
	if !status.Quorate {
		c.noQuorum = c.options.NoQuorum
		if status.Leaving || status.WindingDown && c.noQuorum == cib.QuorumFence {
			c.noQuorum = cib.QuorumStop
		}
		if c.noQuorum == cib.QuorumFence && !status.WasQuorate {
			// Nodes that are still waiting for their peers have nothing to give up.
			c.noQuorum = cib.QuorumStop
		}
	}
	for _, problem := range config.Problems {
		c.problem("Part of the configuration is ignored: %v.", problem)
	}
	return c
}

func (c *cluster) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !c.reported[text] {
		c.reported[text] = true
		c.problems = append(c.problems, text)
	}
}

// recheck notes that the same input may give another plan from a given time on.
func (c *cluster) recheck(at time.Time) {
	if at.After(c.now) && (c.recheckAt.IsZero() || at.Before(c.recheckAt)) {
		c.recheckAt = at
	}
}

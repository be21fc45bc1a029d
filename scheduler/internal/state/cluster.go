// Package state is the scheduler's first stage. It reads a configuration and a
// status into a [Cluster]: which nodes are up or must be fenced, where each
// resource is active, and what has failed.
//
// Other packages see a Cluster only through its methods, and so cannot change
// what was read. They must not write to the slices that those methods return.
package state

import (
	"fmt"
	"time"

	"systole/cib"
)

// Cluster is where things stand at one moment.
type Cluster struct {
	config  *cib.Config
	status  *cib.Status
	options cib.Options
	now     time.Time
	// quorumPolicy is the no-quorum-policy in force: QuorumIgnore while there is quorum.
	quorumPolicy cib.QuorumPolicy

	nodes      []*Node
	nodeByName map[string]*Node
	elected    *Node
	// failedOn holds the nodes that count failures of a resource, by the resource's configured id.
	failedOn map[string][]*Node

	// all holds every resource at any depth, by its index.
	all      []*Resource
	topLevel []*Resource
	// byID holds each resource under its id. The first instance of a cloned
	// resource is also under the configured id, which has no instance number.
	byID map[string]*Resource

	fenceDevices []*Resource
	// unfencing is true if a device provides unfencing, or a resource requires it.
	unfencing bool
	// removedDevice is true if the history has a fence device that is no longer configured.
	removedDevice bool

	chores []Chore
	// unread are the nodes whose history is still to be read.
	unread []*Node
	// containerFailures are the failures that restart a container. lastFailures are
	// the failed starts and monitors, which a change of parameters may fix.
	containerFailures, lastFailures []Failure

	// ruleMatches caches the nodes on which a rule holds.
	ruleMatches map[*cib.Rule][]*Node
	problems    []string
	reported    map[string]bool
	recheckAt   time.Time
}

// Read finds out where things stand.
func Read(config *cib.Config, status *cib.Status, now time.Time) *Cluster {
	c := ReadConfiguration(config, status, now)
	c.readMembership()
	c.readHistory()
	c.applyTickets()
	c.applyShutdownLocks()
	c.clearObsoleteFailures()
	c.requireFenceDevice()
	c.numberComponents()
	return c
}

// ReadConfiguration is the first part of [Read]. It gives the resources and the
// nodes with their attributes, but no node is online and no resource is active.
func ReadConfiguration(config *cib.Config, status *cib.Status, now time.Time) *Cluster {
	c := &Cluster{
		config: config, status: status, now: now,
		nodeByName:  make(map[string]*Node, len(config.Nodes)),
		byID:        make(map[string]*Resource, 2*len(config.Resources)),
		failedOn:    map[string][]*Node{},
		ruleMatches: map[*cib.Rule][]*Node{},
		reported:    map[string]bool{},
	}
	c.options = cib.ReadOptions(config.Properties.Fill(nil, c.holdsNow))
	c.options.Fencing = c.options.Fencing && !status.WindingDown
	c.quorumPolicy = c.policyInForce()
	for _, problem := range config.Problems {
		c.Problemf("Part of the configuration is ignored: %v.", problem)
	}
	c.addNodes()
	c.addResources()
	c.linkNodes()
	return c
}

func (c *Cluster) policyInForce() cib.QuorumPolicy {
	switch {
	case c.status.Quorate:
		return cib.QuorumIgnore
	case c.status.Leaving, c.options.NoQuorum == cib.QuorumFence && c.status.WindingDown:
		return cib.QuorumStop
	case c.options.NoQuorum == cib.QuorumFence && !c.status.WasQuorate:
		// Nodes that are still waiting for their peers have nothing to give up.
		return cib.QuorumStop
	}
	return c.options.NoQuorum
}

// Config returns the configuration that was read.
func (c *Cluster) Config() *cib.Config { return c.config }

// Status returns the status that was read.
func (c *Cluster) Status() *cib.Status { return c.status }

// Now returns the time at which rules and timeouts are evaluated.
func (c *Cluster) Now() time.Time { return c.now }

// Options returns the cluster options.
func (c *Cluster) Options() cib.Options { return c.options }

// QuorumPolicy returns the no-quorum-policy in force, which is QuorumIgnore while there is quorum.
func (c *Cluster) QuorumPolicy() cib.QuorumPolicy { return c.quorumPolicy }

// Problemf adds a sentence to what the admin is told. Any stage may add one, and no decision reads them.
func (c *Cluster) Problemf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !c.reported[text] {
		c.reported[text] = true
		c.problems = append(c.problems, text)
	}
}

// Problems returns the sentences given to [Cluster.Problemf] so far, each once.
func (c *Cluster) Problems() []string { return c.problems }

// RecheckAt returns the first time at which a rule or a timeout that has been
// evaluated so far gives another answer. It is zero if there is no such time.
func (c *Cluster) RecheckAt() time.Time { return c.recheckAt }

func (c *Cluster) recheck(at time.Time) {
	if at.After(c.now) && (c.recheckAt.IsZero() || at.Before(c.recheckAt)) {
		c.recheckAt = at
	}
}

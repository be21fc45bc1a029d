package controller

import (
	"slices"

	"systole/agent/core/ledger"
)

// gate keeps resources from starting while a node that could hold them has
// neither answered in this term nor been fenced. The plan knows such a node
// only from the ledger's copy, which may lack its latest starts.
type gate struct {
	// keepers are those nodes.
	keepers []*node
	// exempt are the steps that lead to a connection with one of them, and so to
	// its answer.
	exempt map[*step]bool
	// unflushed is true while every action must wait for a node's attributes to spread.
	unflushed bool
	// left is what departed nodes have left running.
	left []ledger.Holding
}

func (n *node) unverified() bool {
	return !n.answered && !n.gone && n.member.MayHold() && n.presence != unseen && n.presence != down
}

func (c *Controller) unverifiedController() *node {
	for _, n := range c.nodes {
		if !n.remote && n.unverified() && c.world.Options.Fencing {
			return n
		}
	}
	return nil
}

func (c *Controller) gate() (g gate) {
	g.unflushed = !c.solo() && slices.ContainsFunc(c.nodes, (*node).unflushed)
	if c.solo() || !c.world.Options.Fencing || c.current == nil {
		return g
	}
	g.left = c.holdings()
	if n := c.unverifiedController(); n != nil {
		g.keepers = []*node{n}
		return g
	}
	for _, n := range c.nodes {
		if n.unverified() && !c.current.fenced[n.name] {
			g.keepers = append(g.keepers, n)
		}
	}
	if len(g.keepers) == 0 || len(c.current.ready) == 0 {
		return g
	}
	g.exempt = map[*step]bool{}
	for i := range c.current.steps {
		if s := &c.current.steps[i]; s.Agent.IsConnection() && c.node(s.Resource).unverified() {
			s.ancestors(g.exempt, func(*step) {})
		}
	}
	return g
}

func (g gate) bars(s *step) bool {
	return len(g.keepers) > 0 && activates(s.Action) && !g.exempt[s] && s.Agent.Class != "stonith"
}

// hopeless returns the remotes that keep a start waiting and will never answer:
// nothing connects to them, or they ignore the hail. Only fencing can open the gate.
func (c *Controller) hopeless() (remotes []*node) {
	if c.dirty || c.current == nil || len(c.current.ready) == 0 {
		return nil
	}
	g := c.gate()
	if !slices.ContainsFunc(c.current.ready, g.bars) {
		return nil
	}
	for _, n := range g.keepers {
		if n.remote && !c.isGuest(n) && c.current.concerns[n.name] == 0 && (n.host == nil || c.world.Now-n.sought > c.patience(n)) {
			remotes = append(remotes, n)
		}
	}
	return remotes
}

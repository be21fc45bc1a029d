package controller

import (
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
)

// gate has the facts about the whole cluster that the safety rules need. It is computed once for all steps.
type gate struct {
	// unanswered are the nodes that could hold resources, and have neither answered in this term nor
	// been fenced. Plans know them only from the ledger's copy, which may lack their latest starts.
	unanswered []*node
	// exempt are the steps that lead to a connection with one of those nodes, and so to its answer.
	exempt map[*step]bool
	// unflushed is a node whose attributes must reach the other controllers before any action begins, or nil.
	unflushed *node
	// left is what departed nodes have left running.
	left []ledger.Holding
	// silentMigrations are the live migrations that were sent to nodes which now have no session.
	silentMigrations []*flight
}

// unanswered reports whether the node may hold resources that no plan knows of.
func (n *node) unanswered() bool {
	if n.answered || n.gone || !n.member.MayHold() {
		return false
	}
	return n.presence != unseen && n.presence != down
}

// unansweredController returns a controller that must answer or be fenced, or nil.
func (c *Controller) unansweredController() *node {
	for _, n := range c.nodes {
		if !n.remote && n.unanswered() && c.world.Options.Fencing {
			return n
		}
	}
	return nil
}

func (e elected) gate() (g gate) {
	if at := slices.IndexFunc(e.nodes, (*node).unflushed); at >= 0 {
		g.unflushed = e.nodes[at]
	}
	if !e.world.Options.Fencing || e.current == nil {
		return g
	}
	for _, n := range e.nodes {
		g.left = append(g.left, n.member.Left...)
		g.silentMigrations = append(g.silentMigrations, n.silentMigrations()...)
		if n.unanswered() && !e.current.fenced[n.name] {
			g.unanswered = append(g.unanswered, n)
		}
	}
	if n := e.unansweredController(); n != nil {
		g.unanswered = []*node{n} // it may hold the connections too, so nothing is exempt
	} else if len(g.unanswered) > 0 && len(e.current.ready) > 0 {
		g.exempt = e.stepsTowardsUnansweredRemotes()
	}
	return g
}

func (c *Controller) stepsTowardsUnansweredRemotes() map[*step]bool {
	steps := map[*step]bool{}
	for i := range c.current.steps {
		if s := &c.current.steps[i]; s.Agent.IsConnection() && c.node(s.Resource).unanswered() {
			s.ancestors(steps, func(*step) {})
		}
	}
	return steps
}

// bars reports whether a step must wait until the unanswered nodes have answered or been fenced.
func (g gate) bars(s *step) bool {
	return len(g.unanswered) > 0 && activates(s.Action) && !g.exempt[s] && s.Agent.Class != "stonith"
}

// leftRunningOn returns the departed node that has left running what a step would start or promote, or "". The
// "pre" notification of such a promotion waits too, since agents publish their current positions in it.
func (g gate) leftRunningOn(s *step) string {
	if len(g.left) == 0 {
		return ""
	}
	promotes := s.Task == cib.TaskPromote || s.notifies(pre) && s.notice().task == cib.TaskPromote
	at := slices.IndexFunc(g.left, func(h ledger.Holding) bool {
		if h.OnlyPromoted {
			return promotes && h.Resource == cib.BaseName(s.Resource)
		}
		return activates(s.Action) && h.Resource == s.Resource
	})
	if at < 0 {
		return ""
	}
	return g.left[at].Node
}

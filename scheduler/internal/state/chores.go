package state

import (
	"slices"

	"systole/cib"
)

// Chore is an action on a resource's history: ActionClearFailures or ActionForget.
type Chore struct {
	Kind     cib.ActionKind
	Resource *Resource
	Node     *Node
	Reason   string
}

type choreKey struct {
	kind cib.ActionKind
	node *Node
}

// Chores lists the cleanups that the histories call for, wherever the resources are placed.
func (c *Cluster) Chores() []Chore { return c.chores }

// ClearsFailuresOn reports whether one of the chores clears the resource's failures on a node.
func (c *condition) ClearsFailuresOn(n *Node) bool {
	return slices.Contains(c.chores, choreKey{cib.ActionClearFailures, n})
}

func (c *Cluster) addChore(kind cib.ActionKind, r *Resource, n *Node, reason string) {
	if key := (choreKey{kind, n}); !slices.Contains(r.chores, key) {
		r.chores, c.chores = append(r.chores, key), append(c.chores, Chore{kind, r, n, reason})
	}
}

package scheduler

import "systole/cib"

// TaskUnlock marks an ActionForget for a node that is down, whose shutdown lock
// has ended. Only the cluster's copy of the history is there to be erased.
const TaskUnlock cib.Task = "unlock"

const taskDelete cib.Task = "delete"

// chore is an action on a resource's history.
type chore struct {
	kind   cib.ActionKind
	r      *resource
	node   *node
	reason string
	step   *step
}

func (c *cluster) housekeeping(kind cib.ActionKind, r *resource, n *node, reason string) {
	for _, known := range r.chores {
		if known.kind == kind && known.node == n {
			return
		}
	}
	added := &chore{kind: kind, r: r, node: n, reason: reason}
	r.chores, c.chores = append(r.chores, added), append(c.chores, added)
}

func (c *cluster) listChores() {
	for _, chore := range c.chores {
		r, n := chore.r, chore.node
		s := c.add(chore.kind, "", r, n)
		s.needed, s.reason, chore.step = true, chore.reason, s
		if chore.kind == cib.ActionForget {
			if s.task = taskDelete; !n.online {
				s.task = TaskUnlock
			}
			for _, stop := range r.phases[stopping].steps {
				if stop.node == n || stop.node.online {
					c.order(stop, s, gates)
				} else {
					c.order(stop, s, plain)
				}
			}
			if n.online {
				c.orderEach([]*step{s}, r.phases[starting].steps, plain)
			}
			if r.anonymous() {
				c.orderEach(r.clone().phases[stopping].ends, []*step{s}, yielding)
			}
			continue
		}
		s.task, s.impossible = "clear_failcount", !n.online && !n.isRemote() || n.unclean || n.reset
		if r.orphan && r.parent == nil {
			c.orderEach([]*step{s}, r.phases[stopping].steps, plain)
		}
		if r.guest != nil {
			c.orderEach([]*step{s}, r.phases[starting].steps, plain)
		}
	}
}

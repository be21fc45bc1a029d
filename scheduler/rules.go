package scheduler

import "systole/cib"

// holds evaluates a rule now, and notes when its answer may change.
func (c *cluster) holds(rule *cib.Rule, in cib.RuleInput) bool {
	in.Now = c.now
	holds := rule.Holds(&in)
	c.recheck(in.NextChange)
	return holds
}

// timely evaluates a rule that has no node or resource to look at.
func (c *cluster) timely(rule *cib.Rule) bool { return c.holds(rule, cib.RuleInput{}) }

// on evaluates rules for a node, or for none if n is nil.
func (c *cluster) on(n *node) func(*cib.Rule) bool {
	if n == nil {
		return c.timely
	}
	return func(rule *cib.Rule) bool { return c.holds(rule, cib.RuleInput{Attributes: n.attrs}) }
}

// matching lists the nodes on which a location rule holds for a resource. Many
// resources share a rule, which is then evaluated only once.
func (c *cluster) matching(rule *cib.Rule, r *resource, submatches []string) []*node {
	shared := !rule.ReadsResource() && !rule.ReadsAgent()
	if nodes, known := c.matches[rule]; known {
		return nodes
	}
	var nodes []*node
	for _, n := range c.nodes {
		in := cib.RuleInput{Attributes: n.attrs}
		if !shared {
			in.Agent, in.Submatches, in.Meta, in.Param = r.Agent, submatches, r.meta.Lookup, c.params(r.definition, n).Lookup
		}
		if c.holds(rule, in) {
			nodes = append(nodes, n)
		}
	}
	if shared {
		c.matches[rule] = nodes
	}
	return nodes
}

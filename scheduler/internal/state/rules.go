package state

import "systole/cib"

// holds evaluates a rule now, and notes when its answer may change.
func (c *Cluster) holds(rule *cib.Rule, in cib.RuleInput) bool {
	in.Now = c.now
	holds := rule.Holds(&in)
	c.recheck(in.NextChange)
	return holds
}

// holdsNow evaluates a rule that has no node or resource to look at.
func (c *Cluster) holdsNow(rule *cib.Rule) bool { return c.holds(rule, cib.RuleInput{}) }

// holdsOn evaluates rules for a node, or for none if n is nil.
func (c *Cluster) holdsOn(n *Node) func(*cib.Rule) bool {
	if n == nil {
		return c.holdsNow
	}
	return func(rule *cib.Rule) bool { return c.holds(rule, cib.RuleInput{Attributes: n.attributes}) }
}

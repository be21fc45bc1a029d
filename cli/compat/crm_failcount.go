package compat

import (
	"cmp"
	"time"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops"
)

func crmFailcount() tool {
	return tool{
		summary: "Show or forget the failures of a resource on a node.",
		flags: []flag{
			{"-G --query --get-value", "Show the fail count"},
			{"-D --delete --delete-attr", "Forget the failures"},
			{"-r --resource --resource-id=RESOURCE", "The resource; required"},
			{"-n --operation=OPERATION", "Count only this operation"},
			{"-I --interval=DURATION", "That operation's interval"},
			{"-N -U --node --uname=NODE", "The node; by default this one"},
			{"-q -Q --quiet", "Show only the count"},
			{"-v --update --attr-value=VALUE", unsupported("a fail count can only be shown or deleted")},
		},
		run: func(c *call) error {
			verb, resource, task := c.last("query", "delete").key, c.value("resource"), cib.Task(c.value("operation"))
			interval, err := c.duration("interval", 0)
			switch {
			case err != nil:
				return err
			case verb == "":
				return usagef("give --query or --delete")
			case resource == "":
				return usagef("name the resource with --resource")
			case task == "" && c.has("interval"):
				return usagef("--interval needs --operation")
			}
			node := c.value("node")
			if node == "" {
				if node, err = c.cluster().LocalNode(c.ctx); err != nil {
					return err
				}
			}
			if verb == "delete" {
				return c.cleanUp(ops.Cleanup{Resource: resource, Node: node, Task: task, Interval: interval})
			}
			attributes, err := c.cluster().Attributes(c.ctx, ops.Attribute{Scope: ops.ScopeTransient, Node: node})
			if err != nil {
				return err
			}
			name, _ := cib.FailCount{Task: task, Interval: interval}.Attributes(resource)
			total := ops.FailCount(attributes, resource, task, interval)
			c.showValue("status", "", phrase.Either(task == "", "fail-count-"+resource, name.Name), total.String())
			return nil
		},
	}
}

// duration reads a flag's value as a length of time, in seconds unless it has a unit.
func (c *call) duration(key string, otherwise time.Duration) (time.Duration, error) {
	length, err := cib.ParseDuration(cmp.Or(c.value(key), "0"))
	if err != nil {
		return 0, usagef("--%s: %v", key, err)
	}
	return cmp.Or(length, otherwise), nil
}

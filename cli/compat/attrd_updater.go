package compat

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
)

func attrdUpdater() tool {
	return tool{
		summary: "Show and change the node attributes that last until a reboot.",
		formats: []string{"xml"},
		flags: []flag{
			{"-n --name=NAME", "The attribute"},
			{"-P --pattern=REGEX", "Change all attributes whose name matches"},
			waitFlag(),
			{"-Q --query", "Show the value; the default"},
			{"-U -v --update=VALUE", "Set the value"},
			{"-B --update-both=VALUE", "Set the value and the delay"},
			{"-Y --update-delay", "Set the delay"},
			{"-D --delete", "Delete the value"},
			{"-R --refresh", "Let the cluster act on all delayed values now"},
			{"-d --delay=DURATION", "How long a change waits before the cluster acts on it"},
			{"-N --node=NODE", "The node; by default this one"},
			{"-A --all", "Show the value of every node"},
			{"-p --private", "Keep a new attribute out of the status"},
			// As in Pacemaker, these have no effect: every value here is transient.
			{"-l -S --lifetime --section=LIFETIME", ""},
			{"-q --quiet", ""},
			{"-s --set=SET", ""},
			{"-z --utilization", unsupported("a node's capacity is permanent; use crm_attribute --utilization")},
		},
		operands: " ",
		run: func(c *call) error {
			verb := c.last("query", "update", "update-both", "update-delay", "delete", "refresh")
			await, err := c.awaitsCluster()
			update := api.AttributeUpdate{
				Node: agentNode(c.value("node")), Name: c.value("name"), Pattern: c.value("pattern"),
				Value: verb.value, Private: c.has("private"), Await: await,
				Delete: verb.key == "delete", Publish: verb.key == "refresh", KeepValue: verb.key == "update-delay",
				SetDelay: verb.key == "update-both" || verb.key == "update-delay",
			}
			isQuery := cmp.Or(verb.key, "query") == "query"
			switch {
			case err != nil:
				return err
			case update.Name != "" && update.Pattern != "":
				return usagef("give only one of --name and --pattern")
			case update.Name == "" && !update.Publish && (isQuery || update.Pattern == ""):
				return usagef("name the attribute with --name")
			case isQuery:
				return c.showTransient(api.AttributeQuery{Node: update.Node, Name: update.Name, AllNodes: c.has("all")})
			case update.SetDelay && !c.has("delay"):
				c.warnf("warning: without --delay, --%s leaves the delay as it is", verb.key)
				update.SetDelay = false
			}
			if update.Delay, err = c.duration("delay", 0); err == nil {
				_, err = api.SetAttribute.Call(c.ctx, ops.Local(), update)
			}
			return err
		},
	}
}

func waitFlag() flag {
	return flag{"-W --wait=UNTIL",
		"With cluster: end only when the other controllers have the change; no and local are the default"}
}

// awaitsCluster reads --wait.
func (c *call) awaitsCluster() (bool, error) {
	until := c.value("wait")
	if !slices.Contains([]string{"", "no", "local", "cluster"}, until) {
		return false, usagef("--wait takes no, local or cluster, not %q", until)
	}
	return until == "cluster", nil
}

// showTransient shows an attribute. One that was deleted, or that only other nodes have, is shown as empty.
func (c *call) showTransient(query api.AttributeQuery) error {
	agent := ops.Local()
	values, err := api.GetAttributes.Call(c.ctx, agent, query)
	if err == nil && len(values) == 0 {
		values, err = c.emptyValue(agent, query)
	}
	for _, v := range values {
		c.printf("name=\"%s\" host=\"%s\" value=\"%s\"\n", v.Name, v.Node, v.Value)
		c.emit(cib.NewElement("attribute", "name", v.Name, "value", v.Value, "host", v.Node))
	}
	return err
}

func (c *call) emptyValue(agent *ops.Cluster, query api.AttributeQuery) ([]api.Attribute, error) {
	elsewhere, err := api.GetAttributes.Call(c.ctx, agent, api.AttributeQuery{Name: query.Name, AllNodes: true, Deleted: true})
	if len(elsewhere) == 0 {
		return nil, cmp.Or(err, exitf(exitConfig, "no node has the attribute %s", query.Name))
	}
	if query.Node == "" {
		query.Node, err = agent.LocalNode(c.ctx)
	}
	return []api.Attribute{{Node: query.Node, Name: query.Name}}, err
}

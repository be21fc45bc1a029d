package compat

import (
	"cmp"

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
			{"-s --set=SET", unsupported("transient attributes are kept in no set")},
		},
		operands: " ",
		run: func(c *call) error {
			verb := c.last("query", "update", "update-both", "update-delay", "delete", "refresh")
			update := api.AttributeUpdate{
				Node: agentNode(c.value("node")), Name: c.value("name"), Value: verb.value, Private: c.has("private"),
				Delete: verb.key == "delete", Publish: verb.key == "refresh", KeepValue: verb.key == "update-delay",
				SetDelay: verb.key == "update-both" || verb.key == "update-delay",
			}
			switch {
			case update.Name == "" && !update.Publish:
				return usagef("Command requires --name argument")
			case cmp.Or(verb.key, "query") == "query":
				return c.showTransient(api.AttributeQuery{Node: update.Node, Name: update.Name, AllNodes: c.has("all")})
			case update.SetDelay && !c.has("delay"):
				c.warnf("Warning: --%s given without required --delay", verb.key)
				update.SetDelay = false
			}
			var err error
			if update.Delay, err = c.duration("delay", 0); err == nil {
				_, err = api.SetAttribute.Call(c.ctx, ops.Local(), update)
			}
			return err
		},
	}
}

func (c *call) showTransient(query api.AttributeQuery) error {
	values, err := api.GetAttributes.Call(c.ctx, ops.Local(), query)
	if err == nil && len(values) == 0 {
		return exitf(exitConfig, "Could not query value of %s: attribute does not exist", query.Name)
	}
	for _, v := range values {
		c.printf("name=\"%s\" host=\"%s\" value=\"%s\"\n", v.Name, v.Node, v.Value)
		c.emit(cib.NewElement("attribute", "name", v.Name, "value", v.Value, "host", v.Node))
	}
	return err
}

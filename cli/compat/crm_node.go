package compat

import (
	"os"
	"slices"

	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
)

func crmNode() tool {
	return tool{
		summary: "Show this node's name and the membership.",
		flags: []flag{
			{"-n --name", "Show this node's name"},
			{"-i --cluster-id", "Show this node's id"},
			{"-N --name-for-id=ID", "Show the name of the node with this id"},
			{"-l --list", "List the controllers: id, name, and member or lost"},
			{"-p --partition", "List the controllers that are online"},
			{"-q --quorum", "Show 1 if there is quorum, and 0 if not"},
			{"-R --remove=NODE", "Forget a remote node that is no longer configured; needs --force"},
			{"-f --force", "Confirm --remove"},
			{"-Q --quiet", ""},
		},
		run: func(c *call) error {
			verb := c.last("name", "cluster-id", "name-for-id", "list", "partition", "quorum", "remove")
			switch inAgent := os.Getenv("OCF_RESKEY_CRM_meta_on_node"); {
			case verb.key == "":
				return usagef("Must specify a command; see --help")
			case verb.key == "name" && inAgent != "":
				c.printf("%s\n", inAgent)
				return nil
			case verb.key == "remove" && !c.has("force"):
				return usagef("--remove deletes the node's attributes, so it needs --force")
			case verb.key == "remove":
				return c.cluster().ForgetNode(c.ctx, verb.value)
			}
			identity, err := api.Identify.Call(c.ctx, ops.Local(), api.None{})
			if err != nil {
				return err
			}
			return c.showMembership(verb, &identity)
		},
	}
}

func (c *call) showMembership(verb setting, identity *api.Identity) error {
	controllers := slices.DeleteFunc(identity.Nodes, func(n api.Node) bool { return n.Remote })
	switch verb.key {
	case "name":
		c.printf("%s\n", identity.Node)
	case "cluster-id":
		if !slices.ContainsFunc(controllers, func(n api.Node) bool { return n.ID == identity.ID }) {
			return exitf(exitProtocol, "%s is a remote node, which has no numeric id", identity.Node)
		}
		c.printf("%s\n", identity.ID)
	case "quorum":
		c.printf("%s\n", phrase.Either(identity.Quorate, "1", "0"))
	case "name-for-id":
		i := slices.IndexFunc(controllers, func(n api.Node) bool { return n.ID == verb.value })
		if i < 0 {
			return exitf(exitNoHost, "Node is not known to cluster")
		}
		c.printf("%s\n", controllers[i].Name)
	case "list":
		for _, n := range controllers {
			c.printf("%s %s %s\n", n.ID, n.Name, phrase.Either(n.Online, "member", "lost"))
		}
	case "partition":
		for _, n := range controllers {
			c.printf("%s", phrase.Either(n.Online, n.Name+" ", ""))
		}
		c.printf("\n")
	}
	return nil
}

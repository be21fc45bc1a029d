package compat

import (
	"os"
	"slices"
	"strconv"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
)

func crmNode() tool {
	return tool{
		summary: "Show this node's name and the membership.",
		formats: []string{"xml"},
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
				return usagef("give a command, such as --name; see --help")
			case verb.key == "name" && inAgent != "" && !c.xml():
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
	withID := func(id string) int { return slices.IndexFunc(controllers, func(n api.Node) bool { return n.ID == id }) }
	switch verb.key {
	case "name":
		c.printf("%s\n", identity.Node)
		c.emit(cib.NewElement("node-info", "nodeid", phrase.Either(withID(identity.ID) < 0, "0", identity.ID), "uname",
			identity.Node))
	case "cluster-id":
		if withID(identity.ID) < 0 {
			return exitf(exitProtocol, "%s is a remote node, which has no numeric id", identity.Node)
		}
		c.printf("%s\n", identity.ID)
		c.emit(cib.NewElement("node-info", "nodeid", identity.ID))
	case "quorum":
		c.printf("%s\n", phrase.Either(identity.Quorate, "1", "0"))
		c.emit(cib.NewElement("cluster-info", "quorum", strconv.FormatBool(identity.Quorate)))
	case "name-for-id":
		i := withID(verb.value)
		if i < 0 {
			return exitf(exitNoHost, "no controller has the id %s", verb.value)
		}
		c.printf("%s\n", controllers[i].Name)
		c.emit(cib.NewElement("node-info", "nodeid", verb.value, "uname", controllers[i].Name))
	default:
		c.listMembers(controllers, verb.key == "partition")
	}
	return nil
}

// listMembers gives each controller a line, or else names those that are online on one line.
func (c *call) listMembers(controllers []api.Node, onlineOnly bool) {
	list := cib.NewElement("nodes")
	for _, n := range controllers {
		state := phrase.Either(n.Online, "member", "lost")
		switch {
		case !onlineOnly:
			c.printf("%s %s %s\n", n.ID, n.Name, state)
		case n.Online:
			c.printf("%s ", n.Name)
		default:
			continue
		}
		list.Add("node", "id", n.ID, "name", n.Name, "state", state)
	}
	if onlineOnly {
		c.printf("\n")
	}
	c.emit(list)
}

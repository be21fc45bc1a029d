package compat

import (
	"cmp"
	"os"
	"slices"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops"
)

// attributeFlags are those that crm_attribute shares with crm_master and crm_standby.
func attributeFlags(more ...flag) []flag {
	return append(more,
		flag{"-G --query --get-value", "Show the value; the default"},
		flag{"-v --update --attr-value=VALUE", "Set the value"},
		flag{"-D --delete --delete-attr", "Delete the value"},
		flag{"-N -U --node --node-uname --uname=NODE", "Use this node's attribute"},
		flag{"-l --lifetime=LIFETIME", "reboot for a transient node attribute, forever for a permanent one"},
		flag{"-i --id --attr-id=ID", "Use the <nvpair> with this id"},
		flag{"-d --default=VALUE", "Show this if there is no value"},
		flag{"-q -Q --quiet", "Show only the value"},
	)
}

func crmAttribute() tool {
	return tool{
		summary: "Show and change cluster options, defaults and node attributes.",
		formats: []string{"xml"},
		flags: attributeFlags(
			flag{"-n --name --attr-name=NAME", "The attribute; a query without it shows all"},
			flag{"-P --pattern=REGEX", "All attributes whose name matches"},
			flag{"-p --promotion[=RESOURCE]",
				"The promotion score of a resource, by default the calling agent's; transient by default"},
			flag{"-t --type=SECTION", "crm_config, rsc_defaults, op_defaults, nodes or status"},
			flag{"-z --utilization", "Use the node's capacity"},
			flag{"-s --set-name=ID", "Use the set with this id"},
			flag{"-L --list-options=KIND", "With cluster: list the cluster options"},
			flag{"-a --all", "With --list-options: list those without effect too"},
			flag{"--score", "Accepted: value++ and value+=N always add"},
			waitFlag(),
			flag{"-! --inhibit-policy-engine", ""},
		),
		// Agents pass stray words, which Pacemaker has always let go.
		operands: " ",
		run: func(c *call) error {
			if c.has("list-options") {
				return c.listClusterOptions(c.value("list-options"))
			}
			name, otherwise := c.value("name"), ops.ScopeProperty
			if c.has("node") || c.has("utilization") {
				otherwise = ops.ScopePermanent
			}
			if c.has("promotion") {
				resource := cmp.Or(c.value("promotion"), os.Getenv("OCF_RESOURCE_INSTANCE"))
				if resource == "" {
					return usagef("-p/--promotion needs a resource, unless a resource agent calls it")
				}
				name, otherwise = promotionScore(resource), ops.ScopeTransient
			}
			return c.attributeCommand(name, otherwise)
		},
	}
}

func promotionScore(resource string) string { return "master-" + resource }

func crmMaster() tool {
	return tool{
		summary: "Show and change a promotion score. Unlike crm_attribute --promotion, it is permanent by default.",
		flags:   attributeFlags(flag{"-r --resource=RESOURCE", "The resource; by default the calling agent's"}),
		run: func(c *call) error {
			resource := cmp.Or(c.value("resource"), os.Getenv("OCF_RESOURCE_INSTANCE"))
			if resource == "" {
				return exitf(exitError, "name the resource with --resource")
			}
			return c.attributeCommand(promotionScore(resource), ops.ScopePermanent)
		},
	}
}

func crmStandby() tool {
	return tool{
		summary: "Show and change whether a node is in standby.",
		flags:   attributeFlags(),
		run: func(c *call) error {
			if c.has("lifetime") || c.attributeVerb() == "update" {
				return c.attributeCommand("standby", ops.ScopePermanent)
			}
			// Either kind of attribute puts a node in standby.
			if c.attributeVerb() == "delete" {
				return cmp.Or(c.attributeCommand("standby", ops.ScopePermanent),
					c.attributeCommand("standby", ops.ScopeTransient))
			}
			permanent, err := c.cluster().Attributes(c.ctx, ops.Attribute{
				Scope: ops.ScopePermanent, Node: agentNode(c.value("node")), Name: "standby",
			})
			switch {
			case err != nil:
				return err
			case len(permanent) > 0:
				return c.attributeCommand("standby", ops.ScopePermanent)
			}
			c.given = append([]setting{{"default", "off"}}, c.given...)
			return c.attributeCommand("standby", ops.ScopeTransient)
		},
	}
}

// agentNode returns the node whose attributes are meant, or "" for this one. An
// agent's own node is in its environment, and in a bundle it may be the host.
func agentNode(named string) string {
	if !slices.Contains([]string{"", "auto", "localhost"}, named) {
		return named
	}
	meta := func(name string) string {
		return cmp.Or(os.Getenv("OCF_RESKEY_CRM_meta_"+name), os.Getenv("CRM_meta_"+name))
	}
	if host := meta("physical_host"); host != "" && meta("container_attribute_target") == "host" {
		return host
	}
	return meta("on_node")
}

func (c *call) attributeVerb() string {
	return cmp.Or(c.last("query", "update", "delete").key, "query")
}

func (c *call) attributeScope(otherwise ops.Scope) (ops.Scope, error) {
	scope := otherwise
	switch section := c.last("type", "lifetime"); section.value {
	case "":
	case "reboot", "status":
		scope = ops.ScopeTransient
	case "forever", "nodes":
		scope = ops.ScopePermanent
	case "crm_config":
		scope = ops.ScopeProperty
	case "rsc_defaults":
		scope = ops.ScopeResourceDefaults
	case "op_defaults":
		scope = ops.ScopeOperationDefaults
	case "tickets":
		return scope, exitf(exitUnimplemented, "Systole does not support --type tickets: use crm_ticket")
	default:
		return scope, exitf(exitProtocol, "--%s cannot be %q", section.key, section.value)
	}
	switch {
	case c.has("utilization") && scope == ops.ScopePermanent:
		return ops.ScopeUtilization, nil
	case c.has("utilization"):
		return scope, exitf(exitUnimplemented, "Systole does not support --utilization other than for a node, and forever")
	}
	return scope, nil
}

func (c *call) attributeCommand(name string, otherwise ops.Scope) error {
	scope, err := c.attributeScope(otherwise)
	if err != nil {
		return err
	}
	a := ops.Attribute{
		Scope: scope, Node: agentNode(c.value("node")), Name: name, Pattern: c.value("pattern"),
		SetID: c.value("set-name"), PairID: c.value("id"),
	}
	if a.Await, err = c.awaitsCluster(); err != nil {
		return err
	}
	if scope == ops.ScopeTransient && c.cluster().IsLive() {
		a.SetID, a.PairID = "", "" // A running cluster keeps each transient attribute once, in no set.
	}
	switch verb := c.attributeVerb(); {
	case a.Name != "" && a.Pattern != "":
		return usagef("--name and --pattern cannot be used together")
	case verb == "query":
		return c.showAttributes(a)
	case a.Name == "" && a.Pattern == "" && (verb == "delete" || a.PairID == ""):
		return usagef("--%s needs --name or --pattern", verb)
	case a.Pattern != "" && scope < ops.ScopePermanent && c.dialect().Pacemaker2:
		return usagef("--pattern changes only the attributes of a node")
	case verb == "update":
		return c.cluster().SetAttribute(c.ctx, a, c.value("update"))
	}
	deleted, err := c.cluster().DeleteAttribute(c.ctx, a)
	for _, entry := range deleted {
		c.infof("Deleted %s %s: id=%s%s name=%s", scope.Section(),
			phrase.Either(scope < ops.ScopePermanent, "option", "attribute"),
			entry.ID, phrase.Labelled(" set=", a.SetID), entry.Name)
	}
	return err
}

func (c *call) showAttributes(a ops.Attribute) error {
	entries, err := c.cluster().Attributes(c.ctx, a)
	switch {
	case err != nil:
		return err
	case len(entries) == 0 && c.has("default"):
		entries = []cib.Entry{{Name: a.Name, Value: c.value("default")}}
	case len(entries) == 0:
		return exitf(exitNoSuch, "Error performing operation: No such device or address")
	}
	for _, entry := range entries {
		c.showValue(a.Scope.Section(), a.PairID, entry.Name, entry.Value)
	}
	return nil
}

func (c *call) showValue(scope, id, name, value string) {
	c.emit(cib.NewElement("attribute", "name", name, "value", value, "scope", scope).SetNonEmpty("id", id))
	if c.has("quiet") {
		c.printf("%s\n", value)
	} else {
		gap := phrase.Either(c.dialect().Pacemaker2 && id == "", " ", "")
		c.printf("scope=%s%s %sname=%s value=%s\n", scope, phrase.Labelled(" id=", id), gap, name, value)
	}
}

// infof writes a line that --quiet leaves out.
func (c *call) infof(format string, args ...any) {
	if !c.has("quiet") {
		c.printf(format+"\n", args...)
	}
}

package cib

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// OptionType is the kind of value that an option takes, named as in agents' metadata.
type OptionType string

// The types of option.
const (
	TypeString   OptionType = "string"
	TypeBoolean  OptionType = "boolean"
	TypeInteger  OptionType = "integer" // A score: INFINITY is one too.
	TypeDuration OptionType = "time"
	TypeChoice   OptionType = "select"
)

// Option describes a cluster option, a meta attribute or a fence device's option.
// These tables give validation, help, the reference and the metadata that pcs reads.
type Option struct {
	// Name is Pacemaker 2's, and Aliases are the other accepted spellings.
	Name    string
	Aliases []string
	Type    OptionType
	// Default is empty if there is none, or if it depends on something else.
	Default string
	Choices []string
	Summary string
	// NoEffect, if set, says why Systole has no use for the option. It is kept, for Pacemaker's sake.
	NoEffect string
}

// Check says what is wrong with a value for the option, if anything.
func (o Option) Check(value string) error {
	var wanted string
	switch o.Type {
	case TypeBoolean:
		wanted = attributeShape{kind: "boolean"}.check(value)
	case TypeInteger:
		wanted = attributeShape{kind: "score"}.check(value)
		if wanted == "" && o.Name == "clone-max" {
			return checkInstanceCount(o.Name, value)
		}
	case TypeString:
		if _, err := ListenAddress(value); o.Name == WebListen && value != "" {
			return err
		}
	case TypeDuration:
		wanted = o.checkDuration(value)
	case TypeChoice:
		if !slices.ContainsFunc(o.Choices, func(choice string) bool { return strings.EqualFold(choice, value) }) {
			wanted = "one of " + strings.Join(o.Choices, ", ")
		}
	}
	if wanted != "" {
		return fmt.Errorf("%s is %q, but must be %s", o.Name, value, wanted)
	}
	return nil
}

// checkInstanceCount refuses more instances of a clone, or replicas of a bundle, than the cluster would run.
func checkInstanceCount(name, value string) error {
	if ScoreOr(value, 0) > MaxInstances {
		return fmt.Errorf("%s is %s, but the limit is %d", name, value, MaxInstances)
	}
	return nil
}

func (o Option) checkDuration(value string) (wanted string) {
	if o.Name == "stonith-watchdog-timeout" {
		value = strings.TrimPrefix(value, "-")
	}
	if d := DurationOr(value, 0); o.Name == "tolerance" && (d < MinTolerance || d > MaxTolerance) {
		return fmt.Sprintf("a duration from %v to %v", MinTolerance, MaxTolerance)
	}
	return attributeShape{kind: "duration"}.check(value)
}

// OptionScope names one table of options.
type OptionScope uint8

// The tables.
const (
	ClusterOptions OptionScope = iota
	ResourceOptions
	OperationOptions
	AlertOptions
	FenceDeviceOptions
)

var optionTables = sync.OnceValue(func() [5][]Option {
	return [...][]Option{clusterOptions(), resourceOptions(), operationOptions(), alertOptions(), fenceDeviceOptions()}
})

// All returns the table, which the caller must not change.
func (s OptionScope) All() []Option { return optionTables()[s] }

// knownOption is a row of a table, with its names in the order in which they prevail.
type knownOption struct {
	*Option
	spellings []string
}

// optionsByName has each table's options under all their names, since every plan looks up dozens.
var optionsByName = sync.OnceValue(func() (byName [5]map[string]knownOption) {
	for scope, table := range optionTables() {
		byName[scope] = map[string]knownOption{}
		for i := range slices.Backward(table) {
			known := knownOption{&table[i], slices.Concat([]string{table[i].Name}, table[i].Aliases)}
			if OptionScope(scope) == ClusterOptions {
				known.spellings = slices.Concat(known.Aliases, []string{known.Name})
			}
			for _, name := range known.spellings {
				byName[scope][name] = known
			}
		}
	}
	return byName
})

// Find returns the option that has a name, or has it as an alias.
func (s OptionScope) Find(name string) (Option, bool) {
	if known, found := optionsByName()[s][name]; found {
		return *known.Option, true
	}
	return Option{}, false
}

// Spellings lists the names under which an option may be written, the one that prevails first.
// That is the newer: Pacemaker 3's name of a cluster option, and the present name of any other.
// The caller must not change the list.
func (s OptionScope) Spellings(name string) []string {
	if known, found := optionsByName()[s][name]; found {
		return slices.Clip(known.spellings)
	}
	return []string{name}
}

// Written returns what the pairs say of an option, under whichever spelling prevails, or "".
func (s OptionScope) Written(pairs Pairs, name string) string {
	for _, spelling := range s.Spellings(name) {
		if value := pairs.Get(spelling); value != "" {
			return value
		}
	}
	return ""
}

// Obeyed returns the pairs without those that another spelling of the same option overrides.
func (s OptionScope) Obeyed(pairs Pairs) Pairs {
	return slices.DeleteFunc(slices.Clone(pairs), func(pair Pair) bool {
		winner, _ := pairs.firstOf(s.Spellings(pair.Name))
		return winner.Name != pair.Name
	})
}

// option makes a table's row. names are the name and then the aliases.
func option(names string, kind OptionType, byDefault, summary string) Option {
	all := strings.Fields(names)
	return Option{Name: all[0], Aliases: all[1:], Type: kind, Default: byDefault, Summary: summary}
}

func choice(names, byDefault, choices, summary string) Option {
	o := option(names, TypeChoice, byDefault, summary)
	o.Choices = strings.Fields(choices)
	return o
}

func unused(names, reason string) Option {
	o := option(names, TypeString, "", "No effect: "+reason)
	o.NoEffect = reason
	return o
}

func clusterOptions() []Option {
	const timers, inputs = "tolerance sets this timer", "a fixed number of scheduler inputs is kept"
	return []Option{
		option("tolerance", TypeDuration, "3s",
			"How long a node may be silent before it is fenced; the other timers follow from it"),
		option("cluster-name", TypeString, "", "The cluster's name, which rules see as #cluster-name"),
		option(WebListen, TypeString, "",
			"The [ADDRESS:]PORT on which each controller serves the HTTP API and the console, over TLS"),
		option("maintenance-mode", TypeBoolean, "false", "Start, stop and monitor nothing"),
		option("stop-all-resources", TypeBoolean, "false", "Stop every resource"),
		choice("no-quorum-policy", "stop", "stop freeze ignore demote fence suicide",
			"What a node without quorum does with its resources"),
		option("symmetric-cluster", TypeBoolean, "true", "Let resources run on nodes that no location constraint names"),
		choice("placement-strategy", "default", "default utilization minimal balanced",
			"How the capacity of nodes bears on placement"),
		option("start-failure-is-fatal", TypeBoolean, "true", "Ban a resource from a node after one failed start"),
		option("enable-startup-probes", TypeBoolean, "true", "Find out what runs on a node when it joins"),
		option("stop-orphan-resources stop-removed-resources", TypeBoolean,
			"true", "Stop resources that were deleted from the configuration"),
		option("stop-orphan-actions cancel-removed-actions", TypeBoolean,
			"true", "Cancel monitors that were deleted from the configuration"),
		option("shutdown-lock", TypeBoolean, "false", "Keep the resources of a node that left cleanly stopped until it returns"),
		option("shutdown-lock-limit", TypeDuration, "0", "How long a shutdown lock lasts; 0 is for ever"),
		option("cluster-recheck-interval", TypeDuration, "15min", "How often to plan again when nothing has happened"),
		option("enable-acl", TypeBoolean, "false", "Hold users other than root and hacluster to the ACLs"),

		option("stonith-enabled fencing-enabled", TypeBoolean, "true",
			"Fence a lost node before its resources start elsewhere; without it they may run twice"),
		choice("stonith-action fencing-action", "reboot", "reboot off poweroff", "What fencing does to a node"),
		option("stonith-timeout fencing-timeout", TypeDuration, "60s", "How long a fence agent may take"),
		option("stonith-watchdog-timeout fencing-watchdog-timeout", TypeDuration, "0",
			"How long until a lost node's watchdog counts as having fenced it; 0 is never, and a negative value derives it"),
		option("have-watchdog", TypeBoolean, "false", "Whether the nodes have a watchdog"),
		option("startup-fencing", TypeBoolean, "true",
			"Fence nodes that were never seen; without it their resources may run twice"),
		option("dc-deadtime", TypeDuration, "20s", "How long to wait for a node that was never seen"),
		option("node-pending-timeout", TypeDuration, "0",
			"How long a node may take to join before it is fenced, in simulations of a Pacemaker CIB; live, tolerance applies"),
		option("concurrent-fencing", TypeBoolean, "true", "Fence several nodes at once"),
		option("priority-fencing-delay", TypeDuration, "0",
			"How long to wait before fencing the node whose resources have the highest priority"),

		option("batch-limit", TypeInteger, "0", "The most actions at once in the cluster; 0 is no limit"),
		option("node-action-limit", TypeInteger, "0", "The most actions at once on a node; 0 is no limit"),
		option("migration-limit", TypeInteger, "-1", "The most live migrations at once on a node; -1 is no limit"),

		choice("node-health-strategy", "none", "none migrate-on-red only-green progressive custom",
			"How #health attributes bear on placement"),
		option("node-health-base", TypeInteger, "0", "Each node's score under the progressive strategy"),
		option("node-health-green", TypeInteger, "0", "The score of a green #health attribute"),
		option("node-health-yellow", TypeInteger, "0", "The score of a yellow #health attribute"),
		option("node-health-red", TypeInteger, "-INFINITY", "The score of a red #health attribute"),

		option("dc-version", TypeString, "", "A note of the software that last ran the cluster"),
		option("cluster-infrastructure", TypeString, "", "A note of the membership layer"),
		option("last-lrm-refresh", TypeString, "", "A note of the last cleanup, which Pacemaker's tools write"),

		unused("election-timeout", timers),
		unused("join-integration-timeout crmd-integration-timeout", timers),
		unused("join-finalization-timeout crmd-finalization-timeout", timers),
		unused("cluster-delay", timers),
		unused("transition-delay crmd-transition-delay", "attributes arrive before the actions that follow them"),
		unused("shutdown-escalation", "a node that leaves waits for its stops, each within its own timeout"),
		unused("fence-reaction fencing-reaction", "a node that learns that it was fenced stops its resources and its agent"),
		unused("stonith-max-attempts fencing-max-attempts", "fencing is tried again until it succeeds"),
		unused("fence-remote-without-quorum", "only a majority fences"),
		unused("load-threshold", "actions are limited by node-action-limit, not by load"),
		unused("cluster-ipc-limit", "there are no queues between daemons"),
		unused("remove-after-stop", "histories are kept until they are cleaned up"),
		unused("pe-error-series-max", inputs),
		unused("pe-warn-series-max", inputs),
		unused("pe-input-series-max", inputs),
	}
}

func resourceOptions() []Option {
	return []Option{
		choice("target-role", "Started", "Started Stopped Promoted Unpromoted Master Slave default",
			"The state to keep the resource in"),
		choice("is-managed", "true", "true false yes no on off y n 1 0 default", "Let the cluster start and stop it"),
		option("maintenance", TypeBoolean, "false", "Neither manage nor monitor it"),
		option("priority", TypeInteger, "0", "Which resources run when not all can"),
		option("critical", TypeBoolean, "true", "Let it move the resources that it is colocated with"),
		option("resource-stickiness", TypeInteger, "", "How much it prefers to stay where it is; 1 for clones, otherwise 0"),
		option("migration-threshold", TypeInteger, "INFINITY", "How many failures ban it from a node; 0 is no limit"),
		option("failure-timeout", TypeDuration, "0", "How long until failures are forgotten; 0 is never"),
		choice("requires", "", "nothing quorum fencing unfencing", "What must hold before it starts; fencing, if that is on"),
		choice("multiple-active", "stop_start", "block stop_only stop_start stop_unexpected",
			"What to do if it is found on several nodes"),
		option("allow-migrate", TypeBoolean, "false", "Move it live, with migrate_to and migrate_from"),
		option("allow-unhealthy-nodes", TypeBoolean, "false", "Let it run whatever a node's health"),
		option("provides", TypeString, "", "On a fence device: unfencing"),
		option("trust-status", TypeBoolean, "", "On a fence device: whether its \"off\" may end the wait for a silent node"),

		option("ordered", TypeBoolean, "", "Start members or instances in turn; true for groups and bundles, false for clones"),
		option("collocated", TypeBoolean, "true", "Keep a group's members on one node"),
		option("clone-max", TypeInteger, "", "How many instances to run; one for each node by default"),
		option("clone-node-max", TypeInteger, "1", "How many instances one node may run"),
		option("clone-min", TypeInteger, "0", "How many instances must be able to run before what is ordered after the clone"),
		option("globally-unique", TypeBoolean, "false", "Whether the instances differ from one another"),
		option("interleave", TypeBoolean, "false", "Order each instance only after the other clone's instance on its node"),
		option("notify", TypeBoolean, "false", "Tell the instances before and after each change"),
		option("promotable", TypeBoolean, "false", "Whether instances can be promoted"),
		option("promoted-max master-max", TypeInteger, "1", "How many instances to promote"),
		option("promoted-node-max master-node-max", TypeInteger, "1", "How many instances to promote on one node"),

		option("container-attribute-target", TypeString, "",
			"host keeps a bundled resource's node attributes on the container's host"),
		option("remote-node", TypeString, "", "The name of the guest node that this resource runs"),
		option("remote-addr", TypeString, "", "The guest's address; its name by default"),
		option("remote-port", TypeInteger, "3121", "The guest's port"),
		option("remote-connect-timeout", TypeDuration, "60s", "How long connecting to the guest may take"),
		option("remote-allow-migrate", TypeBoolean, "true", "Let the guest's connection move without a restart"),

		unused("restart-type", "use a mandatory ordering"),
		unused("isolation isolation-wrapper isolation-host", "use a bundle"),
	}
}

func operationOptions() []Option {
	return []Option{
		option("timeout", TypeDuration, "20s", "How long the agent may take"),
		choice("on-fail", "", "ignore block stop restart standby fence demote restart-container",
			"What a failure leads to; restart, and for a stop fence or block"),
		option("enabled", TypeBoolean, "true", "Whether to run a recurring operation"),
		option("start-delay", TypeDuration, "0", "How long to wait before the operation"),
		option("interval-origin", TypeString, "", "A date that a recurring operation keeps in step with"),
		option("record-pending", TypeBoolean, "true", "Accepted; the status always shows the operations that are running"),
		unused("requires", "set it on the resource"),
		unused("can_fail", "use on-fail=ignore"),
	}
}

func alertOptions() []Option {
	return []Option{
		option("enabled", TypeBoolean, "true", "Whether to send the alert"),
		option("timeout", TypeDuration, "30s", "How long the alert agent may take"),
		option("timestamp-format", TypeString, "%H:%M:%S.%06N", "How to spell CRM_alert_timestamp, as for date(1)"),
	}
}

func fenceDeviceOptions() []Option {
	options := []Option{
		option("pcmk_host_list", TypeString, "", "The nodes that the device can fence"),
		option("pcmk_host_map", TypeString, "", "The device's names for nodes, as in n1:1;n2:2,3"),
		option("pcmk_host_check", TypeString, "", "How to learn what it can fence: static-list, dynamic-list, status or none"),
		option("pcmk_host_argument", TypeString, "", "The parameter that carries the target; plug or port by default, or none"),
		option("pcmk_delay_base", TypeString, "0s", "A wait before fencing, or one for each node, as in n1:0s;n2:5s"),
		option("pcmk_delay_max", TypeDuration, "0s", "The longest wait before fencing, with a random part"),
		option("pcmk_action_limit", TypeInteger, "1", "How many actions the device takes at once; -1 is no limit"),
	}
	for _, action := range [...]string{"reboot", "off", "on", "list", "monitor", "status"} {
		options = append(options,
			option("pcmk_"+action+"_action", TypeString, action, "The agent's action to run for "+action),
			option("pcmk_"+action+"_timeout", TypeDuration, "60s", "How long "+action+" may take"),
			option("pcmk_"+action+"_retries", TypeInteger, "2", "How often "+action+" is tried within its timeout"))
	}
	return options
}

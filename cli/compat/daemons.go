package compat

import (
	"slices"

	"systole/cib"
	"systole/internal/version"
)

const features = "cibsecrets monotonic remote systemd systole"

func pacemakerd() tool {
	return tool{
		summary: "Show the version and the features that agents may rely on.",
		formats: []string{"xml"},
		flags: []flag{
			{"-F --features", "Show the feature set"},
			{"-S --shutdown", unsupported("use systemctl stop systole")},
			{"-s --standby", unsupported("use systole node standby")},
			{"-p --pid-file=FILE", ""},
			{"-f --foreground", unsupported("use systole agent")},
		},
		run: func(c *call) error {
			if !c.has("features") {
				return exitf(exitUnimplemented, "this is Systole, whose daemon is started by systemctl start systole")
			}
			c.printf("Pacemaker %s (Build: systole-%s)\n Supporting v%s: %s\n", pacemakerVersion, version.Number,
				cib.FeatureSet, features)
			c.emit(cib.NewElement("pacemakerd", "version", pacemakerVersion, "build", "systole-"+version.Number, "feature_set",
				cib.FeatureSet))
			return nil
		},
	}
}

// daemon stands in for one of Pacemaker's daemons, which clients run to learn its options.
func daemon(name string, options func() []cib.Option) entry {
	return entry{name, libexec, func() tool {
		const summary = "Describe the options, as an agent describes its parameters."
		return tool{summary: summary, operands: "metadata", run: func(c *call) error {
			if name == "pacemaker-controld" && slices.Equal(c.args, []string{"version"}) { // crmsh asks at every start.
				c.printf("CRM Version: %s (systole-%s)\n", pacemakerVersion, version.Number)
				return nil
			}
			if !slices.Equal(c.args, []string{"metadata"}) {
				return exitf(exitUnimplemented,
					"this is Systole, which has one daemon; only the argument \"metadata\" is supported")
			}
			c.printf("<?xml version=\"1.0\"?>\n")
			list := optionList{name, "Options of Systole", options()}
			c.printXML(list.metadata(func(parameter *cib.Element, option cib.Option) {
				parameter.Child("content").Set("default", option.Default) // Older clients count on one.
			}))
			return nil
		}}
	}}
}

// clusterOptionsOf shares the cluster options among three daemons, as clients
// expect. They add the three lists up, so the scheduler's has nearly all.
func clusterOptionsOf(daemon string) func() []cib.Option {
	return func() (options []cib.Option) {
		for _, option := range cib.ClusterOptions.All() {
			owner := "schedulerd"
			switch option.Name {
			case "enable-acl", "cluster-ipc-limit":
				owner = "based"
			case "tolerance", "dc-version", "cluster-infrastructure", "cluster-name", "dc-deadtime",
				"cluster-recheck-interval", "stonith-watchdog-timeout":
				owner = "controld"
			}
			if owner == daemon {
				options = append(options, option)
			}
		}
		return options
	}
}

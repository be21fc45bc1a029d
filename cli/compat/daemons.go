package compat

import (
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
			{"-f --foreground", unsupported("use systole agent")},
		},
		run: func(c *call) error {
			if !c.has("features") {
				return exitf(exitUnimplemented, "this is Systole, whose daemon is started by systemctl start systole")
			}
			c.printf("Pacemaker %s (Build: systole-%s)\n Supporting v%s: %s\n", pacemakerVersion, version.Number, cib.FeatureSet, features)
			c.emit(cib.NewElement("pacemakerd", "version", pacemakerVersion, "build", "systole-"+version.Number, "feature_set", cib.FeatureSet))
			return nil
		},
	}
}

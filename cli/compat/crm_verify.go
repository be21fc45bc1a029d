package compat

import (
	"errors"
	"os"
	"slices"
	"time"

	"systole/cib"
)

func crmVerify() tool {
	return tool{
		summary: "Check a configuration for errors.",
		formats: []string{"xml"},
		flags: []flag{
			{"-L --live-check", "Check the running cluster's configuration"},
			{"-x --xml-file=FILE", "Check a file"},
			{"-p --xml-pipe", "Check standard input"},
			{"-X --xml-text=XML", "Check this argument"},
			{"-q --quiet", "Show no errors; give only the exit code"},
			{"-S --save-xml=FILE", "Save what was checked"},
		},
		run: runVerify,
	}
}

func runVerify(c *call) error {
	root, err := c.inputXML()
	switch {
	case err != nil && !c.has("xml-text"):
		return exitf(c.either(exitError, exitConfig), "cannot read the configuration: %w", err)
	case err != nil:
		return &failure{c.either(exitProtocol, exitConfig), err}
	case root == nil && !c.has("live-check"):
		return exitf(exitError, "name a configuration, with --live-check, --xml-file, --xml-pipe or --xml-text")
	case root == nil:
		if root, err = c.cluster().CIB(c.ctx); err != nil {
			return err
		}
	case root.Name != "cib":
		return exitf(c.either(exitProtocol, exitConfig), "only a whole <cib> can be checked")
	}
	if path := c.value("save-xml"); path != "" {
		if err := os.WriteFile(path, root.XML(), 0o600); err != nil {
			return &failure{exitCannotCreate, err}
		}
	}
	dropped, _ := cib.Upgrade(root) // Check reports a schema that cannot be upgraded.
	found := cib.Check(root)
	found.Errors = slices.Concat(found.Errors, found.Ignored, cib.Extensions(root))
	if len(found.Errors) == 0 && lacksFenceDevice(root) {
		found.Errors = append(found.Errors, errors.New("no resource will start: fencing is on, and there is no fence device; "+
			"add one, or set stonith-enabled=false"))
	}
	if c.has("quiet") && len(found.Errors) > 0 {
		return exitConfig
	}
	for _, err := range found.Errors {
		c.warnf("error: %v", err)
	}
	if c.has("verbose") || len(found.Errors) > 0 {
		for _, err := range append(dropped, found.Warnings...) {
			c.warnf("warning: %v", err)
		}
	}
	if len(found.Errors) > 0 {
		return exitf(exitConfig, "the configuration is not valid")
	}
	return nil
}

func lacksFenceDevice(root *cib.Element) bool {
	config, err := cib.ReadConfig(root)
	if err != nil {
		return false
	}
	for e := range root.Child("configuration").Child("resources").Walk() {
		if e.Name == "primitive" && config.Resource(e.ID()).Agent.Class == "stonith" {
			return false
		}
	}
	options := config.Options(time.Now())
	return options.Fencing && options.WatchdogTimeout == 0
}

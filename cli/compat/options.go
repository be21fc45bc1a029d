package compat

import (
	"strings"

	"systole/cib"
	"systole/internal/phrase"
)

// optionList is one of the tables that --list-options shows.
type optionList struct {
	// name is what clients know the list by.
	name, title string
	options     []cib.Option
}

// listOptions shows a table of options. Those without effect are shown in text only with --all.
func (c *call) listOptions(list optionList) error {
	c.printf("%s\n", list.title)
	for _, option := range list.options {
		if option.NoEffect != "" && !c.has("all") {
			continue
		}
		values := string(option.Type)
		if option.Type == cib.TypeChoice {
			values = strings.Join(option.Choices, ", ")
		}
		c.printf("\n  * %s: %s\n    * Values: %s%s\n", option.Name, option.Summary, values,
			phrase.Labelled("; default: ", option.Default))
		if len(option.Aliases) > 0 {
			c.printf("    * Also written as: %s\n", strings.Join(option.Aliases, ", "))
		}
	}
	metadata := list.metadata(func(parameter *cib.Element, option cib.Option) {
		parameter.Set("advanced", phrase.Either(option.NoEffect != "", "1", "0"))
		parameter.Set("generated", phrase.Either(isWrittenByCluster(option), "1", "0"))
		if content := parameter.Child("content"); option.Type == cib.TypeDuration {
			content.Set("type", phrase.Either(option.Name == "stonith-watchdog-timeout", "timeout", "duration"))
		} else if option.Type == cib.TypeInteger {
			content.Set("type", "score")
		}
	})
	c.emit(metadata)
	return nil
}

func isWrittenByCluster(option cib.Option) bool {
	return option.Name == "dc-version" || option.Name == "cluster-infrastructure" || option.Name == "last-lrm-refresh"
}

// metadata describes the options as an agent describes its parameters, once for each spelling. finish may add to each.
func (l optionList) metadata(finish func(parameter *cib.Element, option cib.Option)) *cib.Element {
	describe := func(e *cib.Element, text string) *cib.Element {
		e.Add("longdesc", "lang", "en").Text = text
		e.Add("shortdesc", "lang", "en").Text = text
		return e
	}
	root := cib.NewElement("resource-agent", "name", l.name, "version", pacemakerVersion)
	root.Add("version").Text = "1.1"
	parameters := describe(root, l.title).Add("parameters")
	for _, option := range l.options {
		for _, name := range append([]string{option.Name}, option.Aliases...) {
			parameter := describe(parameters.Add("parameter", "name", name), option.Summary)
			content := parameter.Add("content", "type", string(option.Type)).SetNonEmpty("default", option.Default)
			for _, value := range option.Choices {
				content.Add("option", "value", value)
			}
			finish(parameter, option)
		}
	}
	return root
}

func (c *call) listClusterOptions(kind string) error {
	if kind != "cluster" {
		return usagef("--list-options takes cluster, not %q", kind)
	}
	return c.listOptions(optionList{"cluster-options", "Cluster options", cib.ClusterOptions.All()})
}

func (c *call) listResourceOptions(kind string) error {
	switch kind {
	case "primitive":
		return c.listOptions(optionList{"primitive-meta", "Meta attributes of resources", cib.ResourceOptions.All()})
	case "fencing":
		return c.listOptions(optionList{"fence-attributes", "Parameters of every fence device", cib.FenceDeviceOptions.All()})
	}
	return usagef("--list-options takes primitive or fencing, not %q", kind)
}

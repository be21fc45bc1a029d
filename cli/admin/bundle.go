package admin

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops/define"
)

func (a *app) bundleCommand() *cobra.Command {
	const settings = " [container [docker|podman] NAME=VALUE...] [network NAME=VALUE...] [port-map NAME=VALUE...]... " +
		"[storage-map NAME=VALUE...]... [meta NAME=VALUE...]"
	create := verb("create ID"+settings, "Add a set of containers", cobra.MinimumNArgs(2),
		"systole bundle create site container image=nginx replicas=2 network=host",
		"systole bundle create cache container podman image=redis replicas=3 promoted-max=1 network=host \\\n"+
			"  network control-port=3124 storage-map source-dir=/var/lib/redis target-dir=/var/lib/redis\n"+
			"systole resource create redis redis bundle cache")
	disabled := create.Flags().Bool("disabled", false, "do not start it yet")
	update := verb("update ID"+settings, "Change a bundle; NAME= removes a setting", cobra.MinimumNArgs(2),
		"systole bundle update site container image=nginx:1.27 --dry-run",
		"systole bundle update site port-map add port=8080 storage-map remove site-storage-map")
	reset := verb("reset ID"+settings, "Replace all of a bundle's settings, and keep the resource in it", cobra.MinimumNArgs(2),
		"systole bundle reset site container image=nginx replicas=2")
	change := func(cmd *cobra.Command, past string, edit func(*define.Document, define.BundleChange) error) *cobra.Command {
		return a.editing(forceable(completing(cmd, a.ids("bundle"), nil)),
			func(_ context.Context, d *define.Document, args []string) (outcome, error) {
				bundle, err := parseBundle(args)
				if *disabled {
					bundle.Meta = pairsOf("target-role", cib.RoleStopped.String()).Fill(bundle.Meta)
				}
				if err == nil {
					err = edit(d, bundle)
				}
				result, err := done(err, "%s %s", past, bundle.ID)
				return a.expecting(result, err, bundle.ID)
			})
	}
	return group("bundle", "Run containers, with or without a resource inside", create.Example,
		a.bundleApplyCommand(),
		a.elementsCommand("bundle", "site", "bundles", []string{"bundle"}, func(*cib.Element) bool { return true }),
		change(create, "Created", (*define.Document).CreateBundle),
		change(update, "Updated", (*define.Document).UpdateBundle),
		change(reset, "Reset", (*define.Document).ResetBundle),
		a.resourceDeleteCommand("bundle", "site"),
	)
}

func parseBundle(args []string) (bundle define.BundleChange, err error) {
	bundle.ID = args[0]
	for _, c := range clauses(args[1:], "container", "network", "port-map", "storage-map", "meta") {
		var word string
		if len(c.words) > 0 && !isPair(c.words[0]) {
			word, c.words = c.words[0], c.words[1:]
		}
		mappings := map[string]*[]cib.Pairs{"port-map": &bundle.Ports, "storage-map": &bundle.Storage}[c.keyword]
		switch {
		case c.keyword == "" && word == "" && len(c.words) == 0:
		case c.keyword == "container" && slices.Contains([]string{"", "docker", "podman"}, word):
			bundle.Runtime, err = word, addPairs(&bundle.Container, c.words)
		case c.keyword == "network" && word == "":
			err = addPairs(&bundle.Network, c.words)
		case c.keyword == "meta" && word == "":
			err = addPairs(&bundle.Meta, c.words)
		case mappings != nil && (word == "remove" || word == "delete"):
			bundle.Remove = append(bundle.Remove, c.words...)
		case mappings != nil && (word == "" || word == "add"):
			*mappings = append(*mappings, nil)
			err = addPairs(&(*mappings)[len(*mappings)-1], c.words)
		case c.keyword == "":
			err = usagef("settings follow one of the words container, network, port-map, storage-map and meta")
		default:
			err = usagef("%q cannot follow %s", word, c.keyword)
		}
		if err != nil {
			return bundle, err
		}
	}
	return bundle, nil
}

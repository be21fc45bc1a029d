package admin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
)

func (a *app) propertyCommand() *cobra.Command {
	names := func(suffix string) lister {
		return func(context.Context, []string) (names []string) {
			for _, option := range cib.ClusterOptions.All() {
				names = append(names, option.Name+suffix)
			}
			return names
		}
	}
	change := func(cmd *cobra.Command, parse func([]string) (cib.Pairs, error)) *cobra.Command {
		return a.editing(cmd, func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			pairs, err := parse(args)
			if err == nil {
				err = d.SetProperties(pairs)
			}
			result, err := done(err, "Updated the properties")
			result.verify = a.nothingStopped
			return result, err
		})
	}
	set := verb("set NAME=VALUE...", "Set cluster properties", cobra.MinimumNArgs(1),
		"systole property set tolerance=5s", "systole property set maintenance-mode=true")
	remove := verb("unset NAME...", "Return properties to their defaults",
		cobra.MinimumNArgs(1), "systole property unset maintenance-mode")
	describe := verb("describe [NAME]", "Show what properties mean, and their defaults",
		cobra.MaximumNArgs(1), "systole property describe tolerance")
	describe.Aliases = []string{"defaults"}
	describe.RunE = func(_ *cobra.Command, args []string) error { return a.describeProperties(optional(args, 0)) }
	return a.listing(group("property", "Show and set the options of the whole cluster", "systole property\n"+set.Example,
		change(forceable(completing(set, names("="))), parsePairs),
		change(completing(remove, names("")), parseNames),
		completing(describe, names(""), nil),
	), "properties that are set", a.listProperties)
}

// listProperties shows the values that the cluster obeys now.
func (a *app) listProperties(d *define.Document, _ []string) error {
	values := map[string]string{}
	for _, pair := range d.Properties(time.Now()) {
		values[pair.Name] = pair.Value
	}
	return a.show(values, func(p *printer) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			p.line("%s", define.Spell(cib.Pair{Name: name, Value: values[name]}))
		}
	})
}

func (a *app) describeProperties(name string) error {
	var names []string
	shown := []view.Parameter{}
	for _, option := range cib.ClusterOptions.All() {
		spellings := append([]string{option.Name}, option.Aliases...)
		names = append(names, spellings...)
		if name == "" && option.NoEffect == "" || slices.Contains(spellings, name) {
			shown = append(shown, view.Parameter{
				Name: strings.Join(spellings, ", "), Type: string(option.Type),
				Default: option.Default, Choices: option.Choices, Summary: meaning(option),
			})
		}
	}
	if len(shown) == 0 {
		return ops.NotFound("property", name, names)
	}
	return a.show(shown, func(p *printer) { p.parameters(shown, true) })
}

func meaning(option cib.Option) string {
	if option.NoEffect != "" {
		return "No effect: " + option.NoEffect
	}
	return option.Summary
}

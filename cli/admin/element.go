package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
)

// showElements prints parts of the configuration as an outline, or says that there are no such things.
func (a *app) showElements(things string, elements []*cib.Element) error {
	shown := []view.Element{}
	for _, e := range elements {
		shown = append(shown, view.ElementOf(e))
	}
	return a.show(shown, func(p *printer) {
		if len(elements) == 0 {
			p.line("No %s.", things)
		}
		for _, e := range elements {
			p.outline("", e)
		}
	})
}

// outline prints an element in the words that the commands take.
func (p *printer) outline(margin string, e *cib.Element) {
	e = e.Clone()
	words := []string{e.Name, p.bold(e.ID())}
	switch e.Name {
	case "operations", "storage":
		words = nil
	case "primitive", "template":
		if agent := ops.AgentOf(e); agent.Class != "" {
			words = append(words, agent.String())
		}
		e.Attrs = slices.DeleteFunc(e.Attrs, func(a cib.Attr) bool {
			return a.Name == "class" || a.Name == "provider" || a.Name == "type"
		})
	case "op":
		words = []string{"op", e.Get("name")}
		e.Unset("name")
	case string(cib.InstanceAttributes), string(cib.MetaAttributes), string(cib.Utilization):
		if len(e.Children)+len(define.Options(e)) == 0 {
			return
		}
		words[0] = strings.NewReplacer(string(cib.InstanceAttributes), "params", "_attributes", "").Replace(e.Name)
		if margin != "" {
			words = words[:1]
		}
	}
	if e.ID() == "" && len(words) > 1 {
		words = words[:1]
	}
	if words != nil {
		words = append(words, define.Options(e)...)
		for pair := range e.Named("nvpair") {
			words = append(words,
				define.Spell(cib.Pair{Name: cmp.Or(pair.Get("name"), "id-ref"), Value: cmp.Or(pair.Get("value"), pair.Get("id-ref"))}))
		}
		if rule := e.Child("rule"); rule != nil {
			words = append(words, "rule", cib.RuleText(rule))
		}
		p.line("%s%s", margin, strings.Join(words, " "))
		margin += "  "
	}
	for child := range e.Elements() {
		if child.Name != "nvpair" && child.Name != "rule" {
			p.outline(margin, child)
		}
	}
}

// sectionCommand makes a command such as "alert" show a section of the
// configuration, when it is given no verb or the verb "config".
func (a *app) sectionCommand(noun *cobra.Command, section, things string) *cobra.Command {
	return a.listing(noun, things, func(d *define.Document, _ []string) error {
		return a.showElements(things, slices.Collect(d.Section(section).Elements()))
	})
}

// listing makes a command such as "constraint" show a list, when it is given no verb or the verb "config".
func (a *app) listing(noun *cobra.Command, things string, show func(*define.Document, []string) error) *cobra.Command {
	path, _, _ := strings.Cut(noun.Example, "\n")
	config := verb("config", "Show the "+things, cobra.NoArgs, path+" config")
	config.Aliases = []string{"list", "show"}
	noun.AddCommand(a.reading(config, show))
	return a.reading(noun, show)
}

func (a *app) resourceConfigCommand() *cobra.Command {
	return a.elementsCommand("resource", "web", "resources", define.ResourceKinds(), func(*cib.Element) bool { return true })
}

// elementsCommand makes the verb that shows the named resources, or else the outermost ones that it selects.
func (a *app) elementsCommand(noun, example, things string, kinds []string, selects func(*cib.Element) bool) *cobra.Command {
	cmd := verb("config [ID]...", "Show how "+things+" are configured, without secrets",
		cobra.ArbitraryArgs, "systole "+noun+" config "+example)
	cmd.Aliases = []string{"show"}
	return a.reading(completing(cmd, a.ids(kinds...)), func(d *define.Document, args []string) error {
		var chosen []*cib.Element
		covered := map[*cib.Element]bool{}
		for e, parent := range d.Section("resources").Walk() {
			covered[e] = covered[parent]
			if len(args) == 0 && !covered[e] && slices.Contains(kinds, e.Name) && selects(e) {
				chosen, covered[e] = append(chosen, e), true
			}
		}
		if err := checkNoun(d, noun, args); err != nil {
			return err
		}
		for _, id := range args {
			e, _, _ := d.Resource(id)
			chosen = append(chosen, e)
		}
		define.MaskPrivate(cmd.Context(), d.Root, chosen...)
		return a.showElements(things, chosen)
	})
}

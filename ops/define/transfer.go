package define

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/secrets"
	"systole/ops"
	"systole/stack"
)

// Mask returns a copy of a document without its secrets, and the values that it took
// out: all that [MaskEvident] and [MaskPrivate] do.
func Mask(ctx context.Context, root *cib.Element, hidden []string) (masked *cib.Element, taken []string) {
	masked = root.Clone()
	MaskEvident(masked, hidden)
	MaskPrivate(ctx, masked, masked)
	return masked, differing(nil, root, masked)
}

// MaskEvident blanks the secrets that can be recognised without asking an agent: those that [cib.Redact] knows
// by name, texts that embed a password, the web addresses of alert recipients, and the places that stacks hide.
func MaskEvident(root *cib.Element, hidden []string) {
	cib.Redact(root)
	stack.Hide(root, hidden)
	for e := range root.Walk() {
		for i, attr := range e.Attrs {
			free := attr.Name == "value" || attr.Name == "options" || attr.Name == "run-command"
			isAlertURL := e.Name == "recipient" && attr.Name == "value" && strings.Contains(attr.Value, "://")
			if isAlertURL || free && len(secrets.Embedded(attr.Value)) > 0 {
				e.Attrs[i].Value = cib.Redacted
			}
		}
	}
}

// MaskPrivate blanks, in some parts of a document, the parameters that an agent calls
// private. It runs the agents of those parts, all at once, to ask them.
func MaskPrivate(ctx context.Context, root *cib.Element, parts ...*cib.Element) {
	var cache agents.Cache
	described, templates := map[*cib.Element]*agents.Lookup{}, map[string]*cib.Element{}
	for template := range cmp.Or(root.Child("configuration"), root).Child("resources").Named("template") {
		templates[template.ID()] = template
	}
	for e := range (&cib.Element{Children: parts}).Walk() {
		agent := ops.AgentOf(cmp.Or(templates[e.Get("template")], e))
		if agent.Class == agents.ClassOCF && e.Child(string(cib.InstanceAttributes)) != nil {
			described[e] = cache.Start(agent)
		}
	}
	for resource, lookup := range described {
		metadata, err := lookup.Wait(ctx)
		if err != nil {
			continue // Without the agent, the names must do.
		}
		for pair := range resource.Walk() {
			if parameter := metadata.Parameter(pair.Get("name")); pair.Name == "nvpair" && parameter != nil && parameter.Private {
				pair.Set("value", cib.Redacted)
			}
		}
	}
}

// differing appends the values in original that masked, a tree of the same shape, has replaced.
func differing(values []string, original, masked *cib.Element) []string {
	for _, attr := range original.Attrs {
		if masked.Get(attr.Name) != attr.Value {
			values = append(values, attr.Value)
		}
	}
	for i, child := range original.Children {
		values = differing(values, child, masked.Children[i])
	}
	return values
}

// Diff shows how two configurations differ, as a unified diff. A secret that differs shows as changed, but not how.
func Diff(
	ctx context.Context, beforeName string, before *cib.Element, afterName string, after *cib.Element, hidden []string,
) string {
	from, _ := Mask(ctx, before.Child("configuration"), hidden)
	to, _ := Mask(ctx, after.Child("configuration"), hidden)
	// guess is the new document with the old secrets filled in. It differs
	// from the new document exactly where a secret has changed.
	guess := to.Clone()
	_ = cib.Unredact(guess, before.Child("configuration"))
	markChanged(to, guess, after.Child("configuration"))
	return udiff.Unified(beforeName, afterName, string(from.XML()), string(to.XML()))
}

func markChanged(shown, guess, actual *cib.Element) {
	for i, attr := range actual.Attrs {
		if was := guess.Get(attr.Name); was != attr.Value && was != cib.Redacted {
			shown.Attrs[i].Value += " (changed)"
		}
	}
	for i, child := range actual.Children {
		markChanged(shown.Children[i], guess.Children[i], child)
	}
}

// Import replaces the configuration by that of another <cib>. Secrets that an export left out keep their
// values, and each new or changed primitive is checked against its agent. Attributes that resource agents
// have written also keep their values; Import returns those for which the source had another.
func (d *Document) Import(ctx context.Context, source *cib.Element, written cib.AgentState) (kept []cib.AttributeKey, err error) {
	if source.Name != "cib" || source.Child("configuration") == nil {
		return nil, invalid("%v", source.Errorf("this is not a <cib> with a <configuration>"))
	}
	next, current := source.Child("configuration").Clone(), d.Root.Ensure("configuration")
	if err := cib.Unredact(next, current); err != nil {
		return nil, invalid("%v", err)
	}
	imported := cib.NewElement("cib").Append(next)
	if err := cib.Validate(imported); err != nil {
		return nil, invalid("%v", err)
	}
	kept = written.Keep(imported, d.Root)
	faults := slices.Concat(d.checkImportedPrimitives(ctx, next), d.checkImportedNodes(next))
	earlier := d.Doubts()
	replace(d.Root, current, next)
	d.Builder = cib.NewBuilder(d.Root)
	return kept, d.doubt(errors.Join(append(faults, d.newDoubts(earlier)...)...))
}

// checkImportedPrimitives checks those that are new, or have another agent or other parameters, against their agents.
func (d *Document) checkImportedPrimitives(ctx context.Context, next *cib.Element) (faults []error) {
	if d.Force {
		return nil
	}
	known, imported := map[string]*cib.Element{}, cib.NewBuilder(next)
	for e := range d.Section("resources").Walk() {
		known[e.ID()] = e
	}
	for e := range next.Child("resources").Walk() {
		if e.Name != "primitive" || e.Get("template") != "" {
			continue
		}
		params, old := imported.Values(e, cib.InstanceAttributes), known[e.ID()]
		if old != nil && ops.AgentOf(old) == ops.AgentOf(e) && slices.Equal(d.Values(old, cib.InstanceAttributes), params) {
			continue
		}
		metadata, err := d.metadata(ctx, ops.AgentOf(e))
		if err == nil {
			err = CheckParameters(metadata, params)
		}
		if err != nil {
			faults = append(faults, e.Errorf("%v", err))
		}
	}
	return faults
}

func (d *Document) checkImportedNodes(next *cib.Element) (faults []error) {
	nodes := d.NodeNames()
	for e := range next.Child("nodes").Named("node") {
		if name := e.Get("uname"); len(nodes) > 0 && e.Get("type") != "remote" && !slices.Contains(nodes, name) {
			faults = append(faults, e.Errorf("%s is not a controller here, and an import does not add one; "+
				"see systole cluster node add", name))
		}
	}
	return faults
}

package confine

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
)

// view is one configuration as remotes see it. Nobody changes it once it is made.
type view struct {
	original, text []byte
	// secrets has the blanked values, by the id of their element.
	secrets map[string]string
	bundles map[string]bool
}

func newView(original []byte) (*view, error) {
	root, err := cib.Parse(original)
	if err != nil {
		return nil, err
	}
	v := &view{original: original, secrets: map[string]string{}, bundles: map[string]bool{}}
	ids, devices := map[string][]*cib.Element{}, map[string]bool{}
	for e := range root.Walk() {
		ids[e.ID()] = append(ids[e.ID()], e)
		if e.Name == "template" && e.Get("class") == "stonith" {
			devices[e.ID()] = true
		}
	}
	followed := map[string]bool{"": true}
	var hide func(e *cib.Element)
	hide = func(e *cib.Element) {
		if ref := e.Get("id-ref"); !followed[ref] {
			followed[ref] = true
			for _, target := range ids[ref] {
				hide(target)
			}
		}
		// Fence agents share no name for a secret, so only the cluster's own options stay.
		secret := e.Name == "recipient" || e.Name == "nvpair" && !strings.HasPrefix(e.Get("name"), "pcmk_")
		if value, present := e.Lookup("value"); secret && present && value != cib.Redacted {
			v.secrets[e.ID()] = value
			e.Set("value", cib.Redacted)
		}
		for child := range e.Elements() {
			if child.Name != "meta_attributes" {
				hide(child)
			}
		}
	}
	// The remote needs no resource's password: those of its own come with its orders.
	for e := range root.Child("configuration").Child("resources").Walk() {
		if e.Name == "nvpair" && cib.LooksSecret(e.Get("name")) {
			hide(e)
		}
	}
	for e := range root.Walk() {
		switch {
		case e.Name == "bundle":
			v.bundles[e.ID()] = true
		case e.Name == "alert", e.Get("class") == "stonith", devices[e.Get("template")]:
			hide(e)
		}
	}
	v.text = root.CompactXML()
	return v, nil
}

// fetch reads the cluster with this controller's own right.
func (g *Guard) fetch(ctx context.Context, request api.ReadRequest) (*view, api.Snapshot, error) {
	snapshot, err := api.Read.Call(ctx, g.as(g.config.Self), request)
	if err != nil {
		return nil, snapshot, err
	}
	v := g.view.Load()
	if v == nil || !bytes.Equal(v.original, snapshot.Config) {
		if v, err = newView(snapshot.Config); err != nil {
			return nil, snapshot, err
		}
		g.view.Store(v)
	}
	return v, snapshot, nil
}

func (g *Guard) read(ctx context.Context, _ api.Caller, request api.ReadRequest) (api.Snapshot, error) {
	v, snapshot, err := g.fetch(ctx, request)
	if err != nil {
		return api.Snapshot{}, err
	}
	snapshot.Config = v.text
	// A digest of a device's parameters would let its password be guessed at leisure.
	for i := range snapshot.Status.Nodes {
		node := &snapshot.Status.Nodes[i]
		node.Attributes = slices.DeleteFunc(node.Attributes, func(p cib.Pair) bool { return strings.HasPrefix(p.Name, "#digests-") })
		for _, history := range node.Resources {
			for j := range history.Operations {
				if history.Agent.Class == "stonith" {
					history.Operations[j].Digests = cib.Digests{}
				}
			}
		}
	}
	return snapshot, nil
}

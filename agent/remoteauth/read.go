package remoteauth

import (
	"context"
	"slices"
	"strings"

	"systole/cib"
	"systole/executor/secrets"
	"systole/internal/api"
)

// view is one configuration as remotes see it. Nobody changes it once it is made.
type view struct {
	revision       uint64
	text, abridged []byte
	// secrets has the blanked values, by the id of their element.
	secrets map[string]string
	bundles map[string]bool
	// resources is that section with nothing blanked.
	resources *cib.Element
}

func newView(snapshot api.Snapshot) (*view, error) {
	root, err := cib.Parse(snapshot.Config)
	if err != nil {
		return nil, err
	}
	v := &view{revision: snapshot.Revision, secrets: map[string]string{}, bundles: map[string]bool{}}
	v.resources = root.Child("configuration").Child("resources").Clone()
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
			if child.SetKind() != cib.MetaAttributes {
				hide(child)
			}
		}
	}
	// The remote needs no resource's password: those of its own come with its orders.
	for e := range root.Child("configuration").Child("resources").Walk() {
		if e.IsPair() && (cib.LooksSecret(e.Get("name")) || len(secrets.Embedded(e.Get("value"))) > 0) {
			hide(e)
		}
		// A container's environment and command line can hold a secret under any name.
		for _, name := range []string{"options", "run-command"} {
			if isRuntime := e.Name == "docker" || e.Name == "podman"; isRuntime && e.Get(name) != "" {
				e.Set(name, cib.Redacted)
			}
		}
		if e.IsPair() && (e.Get("name") == "run_opts" || e.Get("name") == "run_cmd") {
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
	v.text, v.abridged = root.CompactXML(), cib.Abridge(root).CompactXML()
	return v, nil
}

// fetch reads the cluster with this controller's own right. It asks for the whole
// configuration only when that has changed.
func (g *Guard) fetch(ctx context.Context, request api.ReadRequest) (*view, api.Snapshot, error) {
	request.Abridged = true
	snapshot, err := api.Read.Call(ctx, g.as(g.config.Self), request)
	if v := g.view.Load(); err != nil || v != nil && v.revision == snapshot.Revision {
		return v, snapshot, err
	}
	request.Abridged = false
	if snapshot, err = api.Read.Call(ctx, g.as(g.config.Self), request); err != nil {
		return nil, snapshot, err
	}
	v, err := newView(snapshot)
	if err == nil {
		g.view.Store(v)
	}
	return v, snapshot, err
}

func (g *Guard) read(ctx context.Context, _ api.Caller, request api.ReadRequest) (api.Snapshot, error) {
	v, snapshot, err := g.fetch(ctx, request)
	if err != nil {
		return api.Snapshot{}, err
	}
	if snapshot.Config = v.text; request.Abridged {
		snapshot.Config = v.abridged
	}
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

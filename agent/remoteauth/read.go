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
	resources := root.Child("configuration").Child("resources")
	v := &view{revision: snapshot.Revision, bundles: map[string]bool{}, resources: resources.Clone()}
	b := blanker{ids: map[string][]*cib.Element{}, followed: map[string]bool{"": true}, blanked: map[string]string{}}
	deviceTemplates := map[string]bool{}
	for e := range root.Walk() {
		b.ids[e.ID()] = append(b.ids[e.ID()], e)
		if e.Name == "template" && e.Get("class") == "stonith" {
			deviceTemplates[e.ID()] = true
		}
	}
	// The remote node needs no passwords from here, since those of its own resources come with its orders.
	for e := range resources.Walk() {
		if mayHoldSecret(e) {
			b.blank(e)
		}
	}
	for e := range root.Walk() {
		switch {
		case e.Name == "bundle":
			v.bundles[e.ID()] = true
		case e.Name == "docker", e.Name == "podman":
			blankCommand(e)
		case e.Name == "alert", e.Get("class") == "stonith", deviceTemplates[e.Get("template")]:
			b.blank(e)
		}
	}
	v.secrets, v.text, v.abridged = b.blanked, root.CompactXML(), cib.Abridge(root).CompactXML()
	return v, nil
}

// mayHoldSecret reports whether a resource's pair is named like a secret, embeds one, or is a container's command line.
func mayHoldSecret(e *cib.Element) bool {
	if !e.IsPair() {
		return false
	}
	name := e.Get("name")
	return cib.LooksSecret(name) || name == "run_opts" || name == "run_cmd" || len(secrets.Embedded(e.Get("value"))) > 0
}

// blankCommand hides a bundle's environment and command line, which can hold a secret under any name.
func blankCommand(runtime *cib.Element) {
	for _, name := range []string{"options", "run-command"} {
		if runtime.Get(name) != "" {
			runtime.Set(name, cib.Redacted)
		}
	}
}

// blanker hides values in a document, and in what they refer to.
type blanker struct {
	ids      map[string][]*cib.Element
	followed map[string]bool
	// blanked has the hidden values, by the id of their element.
	blanked map[string]string
}

// blank hides the parameters and recipients in an element.
func (b blanker) blank(e *cib.Element) {
	if ref := e.Get("id-ref"); !b.followed[ref] {
		b.followed[ref] = true
		for _, target := range b.ids[ref] {
			b.blank(target)
		}
	}
	// Fence agents have no common name for a secret parameter, so only the pcmk_ options are shown.
	secret := e.Name == "recipient" || e.IsPair() && !strings.HasPrefix(e.Get("name"), "pcmk_")
	if value, present := e.Lookup("value"); secret && present && value != cib.Redacted {
		b.blanked[e.ID()] = value
		e.Set("value", cib.Redacted)
	}
	for child := range e.Elements() {
		if child.SetKind() != cib.MetaAttributes {
			b.blank(child)
		}
	}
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
	snapshot.Config = v.text
	if request.Abridged {
		snapshot.Config = v.abridged
	}
	// A digest of a device's parameters would allow its password to be guessed offline.
	for i := range snapshot.Status.Nodes {
		node := &snapshot.Status.Nodes[i]
		node.Attributes = slices.DeleteFunc(node.Attributes, func(p cib.Pair) bool {
			return strings.HasPrefix(p.Name, "#digests-")
		})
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

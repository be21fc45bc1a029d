package remoteauth

import (
	"context"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
)

// commit accepts an edit only if it changes nothing but what the remote node may
// change. It then restores the secrets that were hidden from the node.
func (g *Guard) commit(ctx context.Context, caller api.Caller, request api.CommitRequest) (reply api.CommitReply, err error) {
	if len(request.Stacks) > 0 {
		return reply, deny(caller, "change a stack")
	}
	v, snapshot, err := g.fetch(ctx, api.ReadRequest{})
	switch {
	case err != nil:
		return reply, err
	case snapshot.Revision != request.Base:
		return reply, api.Errorf(api.CodeConflict,
			"the configuration is now at revision %d, not %d", snapshot.Revision, request.Base)
	}
	proposed, err := cib.Parse(request.Config)
	if err != nil {
		return reply, api.Errorf(api.CodeInvalid, "%v", err)
	}
	current, err := cib.Parse(v.text)
	if err != nil {
		return reply, err
	}
	r := rights{remote: caller.Node, view: v, isRemote: g.config.IsRemote}
	if where := difference(r.fixed(current), r.fixed(proposed.Clone())); where != "" {
		return reply, deny(caller, "change %s, only node attributes, its own property sets and its own bans", where)
	}
	for e := range proposed.Walk() {
		if secret, blanked := v.secrets[e.ID()]; blanked && e.Get("value") == cib.Redacted {
			e.Set("value", secret)
		}
	}
	if resources := proposed.Child("configuration").Child("resources"); resources != nil {
		*resources = *v.resources // It was found to be unchanged.
	}
	request.Config = proposed.CompactXML()
	return api.Commit.Call(ctx, g.as(caller), request)
}

// difference names the first section in which two documents differ, or returns "".
func difference(before, after *cib.Element) string {
	if before.Equal(after) {
		return ""
	}
	for _, pair := range [][2]*cib.Element{{before, after}, {after, before}} {
		for section := range pair[0].Child("configuration").Elements() {
			if other := pair[1].Child("configuration").Child(section.Name); other == nil || !section.Equal(other) {
				return "<" + section.Name + ">"
			}
		}
	}
	return "<cib>"
}

// rights are what one remote may change in one configuration.
type rights struct {
	remote   string
	view     *view
	isRemote func(node string) bool
}

// fixed removes from a document all that the remote node may change, so that the rest can be compared.
func (r rights) fixed(root *cib.Element) *cib.Element {
	drop(root, func(e *cib.Element) bool { return e.Name == "status" })
	configuration := root.Child("configuration")
	drop(configuration.Child("crm_config"), func(set *cib.Element) bool {
		return set.ID() != cib.BootstrapOptions && r.emptied(set, cib.PropertySet, func(name string) bool {
			return !isClusterOption(name)
		})
	})
	drop(configuration.Child("nodes"), func(node *cib.Element) bool {
		name := node.Get("uname")
		drop(node, func(set *cib.Element) bool {
			return r.emptied(set, cib.InstanceAttributes, func(attribute string) bool {
				return mayWrite(r.remote, name, attribute)
			})
		})
		// A remote has an entry only to hold its attributes.
		isRemoteEntry := node.Name == "node" && node.ID() == name && node.Get("type") == "remote"
		return r.isRemote(name) && isRemoteEntry && r.plain(node, "id", "uname", "type")
	})
	drop(configuration.Child("constraints"), r.ownBan)
	return root
}

// emptied removes the pairs that may be changed from a set, and reports whether
// nothing else is in it.
func (r rights) emptied(set *cib.Element, kind cib.SetKind, mayChange func(name string) bool) bool {
	if set.SetKind() != kind {
		return false
	}
	drop(set, func(pair *cib.Element) bool {
		return pair.Name == "nvpair" && r.plain(pair, "id", "name", "value") && mayChange(pair.Get("name"))
	})
	return r.plain(set, "id")
}

// ownBan reports whether a constraint is what crm_resource --ban makes for the remote itself.
func (r rights) ownBan(e *cib.Element) bool {
	isBan := e.Name == "rsc_location" && strings.HasPrefix(e.ID(), "cli-ban-") && e.Get("score") == "-INFINITY"
	return isBan && e.Get("node") == r.remote && r.plain(e, "id", "rsc", "role", "node", "score")
}

// plain reports whether an element has no content and no attributes but
// the given ones, and its id is not that of a hidden secret.
func (r rights) plain(e *cib.Element, attributes ...string) bool {
	_, secret := r.view.secrets[e.ID()]
	return !secret && len(e.Children) == 0 && e.Text == "" &&
		!slices.ContainsFunc(e.Attrs, func(a cib.Attr) bool { return !slices.Contains(attributes, a.Name) })
}

func drop(parent *cib.Element, which func(*cib.Element) bool) {
	if parent != nil {
		parent.Children = slices.DeleteFunc(parent.Children, which)
	}
}

func isClusterOption(name string) bool {
	_, known := cib.ClusterOptions.Find(name)
	return known || cib.IsReserved(name)
}

package define

import (
	"context"
	"slices"
	"strings"

	"systole/cib"
)

// MaskAllButHarmless returns a copy of a document that can be shared, and the values that it
// has hidden, which must be kept out of accompanying files too. A secret can have any name, so
// it hides what [Mask] does and also every value that is not known to be harmless.
func MaskAllButHarmless(ctx context.Context, root *cib.Element, hidden []string) (masked *cib.Element, taken []string) {
	masked, taken = Mask(ctx, root, hidden)
	placing := placingAttributes(masked)
	var unknown []string
	hide := func(e *cib.Element, attribute string) {
		if value := e.Get(attribute); value != "" && value != cib.Redacted {
			unknown = append(unknown, value)
			e.Set(attribute, cib.Redacted)
		}
	}
	for e, owner := range masked.Walk() {
		for pair := range e.Named("nvpair") {
			if !isHarmless(owner, e.SetKind(), pair, placing) {
				hide(pair, "value")
			}
		}
		hide(e, "description")
		switch e.Name {
		case "docker", "podman":
			hide(e, "options")
			hide(e, "run-command")
		case "recipient":
			hide(e, "value")
		}
	}
	// A value such as "postgres" that is still visible elsewhere in the
	// document is no secret, and blanking it would garble ids.
	shown := string(masked.CompactXML())
	slices.Sort(unknown)
	unknown = slices.DeleteFunc(slices.Compact(unknown), func(value string) bool { return strings.Contains(shown, value) })
	return masked, append(taken, unknown...)
}

// placingAttributes returns the names of the node attributes that rules, colocations and fence levels read.
func placingAttributes(root *cib.Element) map[string]bool {
	names := map[string]bool{}
	for e := range root.Child("configuration").Walk() {
		for _, attribute := range []string{"attribute", "score-attribute", "node-attribute", "target-attribute"} {
			if name := e.Get(attribute); name != "" {
				names[name] = true
			}
		}
	}
	return names
}

// isHarmless reports whether a pair is known to hold no secret.
func isHarmless(owner *cib.Element, kind cib.SetKind, pair *cib.Element, placing map[string]bool) bool {
	name, value := pair.Get("name"), pair.Get("value")
	if _, err := cib.ParseBool(value); err == nil || value == cib.KeptOnNode || kind == cib.Utilization {
		return true
	}
	if scope, holdsOptions := cib.ScopeOf(owner, kind); holdsOptions {
		_, known := scope.Find(name)
		return known
	}
	if owner.Name == "node" || owner.Name == "transient_attributes" {
		return placing[name] || hasAnyPrefix(name, "#", "master-", "fail-count-", "last-failure-", "shutdown") ||
			strings.HasSuffix(name, "-status")
	}
	return hasAnyPrefix(name, "pcmk_") || slices.Contains(locatingParameters(), name)
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// locatingParameters lists the parameter names that agents use for addresses, paths and identifiers, which are no secrets.
func locatingParameters() []string {
	return strings.Fields(`ip ipaddr addr address cidr_netmask nic interface server host hostname host_list node_list
		port ipport pgport plug device devices directory fstype volgrpname vgname drbd_resource
		config configfile conf binary datadir pgdata bindir pidfile pid socket image
		reconnect_interval dampen multiplier rep_mode OCF_CHECK_LEVEL`)
}

package view

import (
	"slices"

	"systole/cib"
)

// Tally counts a cluster's nodes and services.
type Tally struct {
	// Nodes leaves out guests, which are counted as the resources that they are.
	Nodes  int `json:"nodes"`
	Online int `json:"online"`
	// Services counts each primitive once, however it is grouped or cloned, and each bundle.
	Services int `json:"services"`
	// Running counts the services with an instance that is known to be up.
	Running int `json:"running"`
}

// Tally counts the overview's nodes and services.
func (o Overview) Tally() (t Tally) {
	for _, node := range o.Nodes {
		if node.Kind == "guest" {
			continue
		}
		t.Nodes++
		if node.State != Offline && node.State != Unclean && node.State != Joining {
			t.Online++
		}
	}
	bundles := map[string]bool{}
	for _, r := range o.Resources {
		bundles[r.ID] = r.Kind == cib.KindBundle.String()
		isConnection := r.Agent == "ocf:pacemaker:remote"
		isService := r.Kind == cib.KindPrimitive.String() && !bundles[r.Parent] && !isConnection
		if !isService && !bundles[r.ID] {
			continue
		}
		t.Services++
		if slices.ContainsFunc(r.Instances, Instance.IsUp) {
			t.Running++
		}
	}
	return t
}

// IsUp reports whether the instance is known to run: it has not failed, its node is not lost, and it is not starting or stopping.
func (i Instance) IsUp() bool { return i.Condition().InService() }

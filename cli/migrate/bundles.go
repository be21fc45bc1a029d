package migrate

import (
	"slices"
	"strings"

	"systole/cib"
	"systole/executor/container"
	"systole/internal/api"
	"systole/ops"
	"systole/scheduler"
)

// checkContainer refuses options that a container could never be started with again.
func (r *Report) checkContainer(resource *cib.Resource) {
	var options string
	switch agent := resource.Agent; {
	case resource.Bundle != nil:
		options = resource.Bundle.Options
	case agent.Provider == "heartbeat" && (agent.Type == "docker" || agent.Type == "podman"):
		options = everywhere(resource.Params).Get("run_opts")
	}
	if err := container.CheckOptions(options); err != nil {
		r.block(resource.ID, "%v", err)
	}
}

// guestBundles returns the bundles that hold a resource, and so have a guest's agent in each container.
func guestBundles(state *scheduler.State) []*scheduler.Resource {
	return slices.DeleteFunc(slices.Clone(state.Resources), func(r *scheduler.Resource) bool {
		return len(r.Replicas) == 0 || r.Replicas[0].Inner == nil
	})
}

// guestHolds returns the constraints that stop the containers in which Pacemaker's guests run.
// Left to find out that they do not answer, the cluster would count that against their hosts, and
// start them there no more.
func guestHolds(state *scheduler.State) (holds []*cib.Element) {
	for _, bundle := range guestBundles(state) {
		if !slices.ContainsFunc(bundle.Replicas, func(r scheduler.Replica) bool { return len(r.Connection.Nodes) > 0 }) {
			holds = append(holds, ops.Hold(bundle.ID, "adoption"))
		}
	}
	return holds
}

// refuseGuests returns an error for a container with Systole in it, which Pacemaker could not talk to.
func refuseGuests(state *scheduler.State) error {
	var active []string
	for _, bundle := range guestBundles(state) {
		if slices.ContainsFunc(bundle.Replicas, func(r scheduler.Replica) bool { return len(r.Container.Nodes) > 0 }) {
			active = append(active, bundle.ID)
		}
	}
	if len(active) == 0 {
		return nil
	}
	return api.Errorf(api.CodeInvalid,
		"Pacemaker cannot take over a bundle's guests while Systole runs in them, so nothing was changed. "+
			"First run: systole resource disable %s --wait, and enable that again under Pacemaker", strings.Join(active, " "))
}

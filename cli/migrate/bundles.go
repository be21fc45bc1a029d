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

// whyNotAdoptable returns what, in its options, keeps a replica's container from being taken over as it runs.
func whyNotAdoptable(replica scheduler.Replica) error {
	return container.CheckAdoption(everywhere(replica.Container.Config.Params).Get("run_opts"))
}

// checkGuests says of each bundle that holds a resource what the adoption will do to its containers.
func (r *Report) checkGuests(state *scheduler.State) {
	for _, bundle := range guestBundles(state) {
		if err := whyNotAdoptable(bundle.Replicas[0]); err != nil {
			r.note(bundle.ID, "adopt replaces each container, since %v, and what runs inside is not stopped by its agent; "+
				"to have it stop cleanly, disable the bundle before maintenance mode, and enable it after adopt", err)
			continue
		}
		r.note(bundle.ID, "adopt starts Systole in its running containers, in place of pacemaker-remoted; "+
			"from then on, the bundle must be stopped for the way back")
	}
}

// forgetGuestsOutOfReach takes the connections that the adoption cannot make out of the roles that probes will find.
func forgetGuestsOutOfReach(state *scheduler.State, roles map[string]map[string]cib.Role) {
	for _, bundle := range guestBundles(state) {
		for _, replica := range bundle.Replicas {
			if len(replica.Connection.Nodes) > 0 && whyNotAdoptable(replica) != nil {
				delete(roles[replica.Connection.Nodes[0]], replica.Connection.HistoryID)
			}
		}
	}
}

// guestHolds returns the constraints that stop the containers in which Pacemaker's guests still run.
// Left to find out that they do not answer, the cluster would count that against their hosts, and
// start them there no more.
func guestHolds(state *scheduler.State) (holds []*cib.Element) {
	isPacemakers := func(r scheduler.Replica) bool { return len(r.Container.Nodes) > 0 && len(r.Connection.Nodes) == 0 }
	for _, bundle := range guestBundles(state) {
		if slices.ContainsFunc(bundle.Replicas, isPacemakers) {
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

package migrate

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/ops"
	"systole/scheduler"
)

// forecast plays the adoption through: probes that find what Pacemaker knows to
// be running or connected, and then the end of maintenance.
func forecast(document *cib.Element, config *cib.Config, status *cib.Status) ([]scheduler.Change, error) {
	now := time.Now()
	before := scheduler.Inspect(config, status, now)
	found := running(before)
	forgetGuestsOutOfReach(before, found)
	fresh := *status
	fresh.Nodes = slices.Clone(status.Nodes)
	for i := range fresh.Nodes {
		fresh.Nodes[i].Attributes, fresh.Nodes[i].Resources = carried(fresh.Nodes[i].Attributes), nil
	}
	held, err := edited(document, func(root *cib.Element) error { return setMaintenance(root, true) })
	if err != nil {
		return nil, err
	}
	simulation := scheduler.Simulate(held, &fresh, now)
	answer := func(action *cib.Action) cib.ExitCode {
		switch role := found[action.Node][action.Resource]; {
		case !action.IsProbe():
			return action.Expect
		case role == cib.RolePromoted:
			return cib.ExitPromoted
		case role != cib.RoleUnknown:
			return cib.ExitOK
		}
		return cib.ExitNotRunning
	}
	// Each round sees one level further: a remote's connection, a container on it, that guest's connection, and its resource.
	for range 4 {
		simulation.Run(simulation.Plan(), answer)
	}
	return changesAfterMaintenance(document, simulation.Status)
}

// running gives the role of each active primitive, by node and by its name there.
func running(state *scheduler.State) map[string]map[string]cib.Role {
	roles := map[string]map[string]cib.Role{}
	for _, node := range state.Nodes {
		roles[node.Name] = map[string]cib.Role{}
		for _, resource := range node.Running {
			roles[node.Name][resource.HistoryID] = resource.Role
		}
	}
	return roles
}

// setMaintenance sets the option in the set that outranks all others.
func setMaintenance(root *cib.Element, on bool) error {
	sets := cib.Sets{Root: root, Owner: ops.Section(root, "crm_config"), Kind: cib.PropertySet, SetID: cib.BootstrapOptions}
	_, _, err := sets.Put("maintenance-mode", strconv.FormatBool(on))
	return err
}

// takeOver ends maintenance mode, with some constraints in force.
func takeOver(root *cib.Element, holds []*cib.Element) error {
	root.Ensure("configuration").Ensure("constraints").Append(holds...)
	return setMaintenance(root, false)
}

// edited reads the configuration of a changed copy of a document.
func edited(document *cib.Element, change func(*cib.Element) error) (*cib.Config, error) {
	document = document.Clone()
	if err := change(document); err != nil {
		return nil, err
	}
	return cib.ReadConfig(document)
}

// changesAfterMaintenance plays [Adoption.Finish] through. It leaves out the starts of fence
// devices, which touch no service.
func changesAfterMaintenance(document *cib.Element, status *cib.Status) ([]scheduler.Change, error) {
	config, err := edited(document, func(root *cib.Element) error { return takeOver(root, nil) })
	if err != nil {
		return nil, err
	}
	simulation, changes := scheduler.Simulate(config, status, time.Now()), []scheduler.Change{}
	if holds := guestHolds(simulation.Inspect()); len(holds) > 0 {
		if simulation.Config, err = edited(document, func(root *cib.Element) error { return takeOver(root, holds) }); err != nil {
			return nil, err
		}
		plan := simulation.Plan()
		for _, change := range plan.Changes() {
			if change.Verb == scheduler.Stop || change.Verb == scheduler.Demote {
				change.Reason = "while the containers of Pacemaker's guests are replaced"
			}
			// What the holds keep from starting does so in the next plan.
			if !change.Blocked {
				changes = append(changes, change)
			}
		}
		simulation.Run(plan, func(action *cib.Action) cib.ExitCode { return action.Expect })
		simulation.Config = config
	}
	return slices.DeleteFunc(append(changes, simulation.Plan().Changes()...), func(change scheduler.Change) bool {
		id := cib.BaseName(change.Resource)
		return config.Resource(id) != nil && config.Resource(id).Agent.Class == "stonith"
	}), nil
}

// carried keeps the transient attributes that agents and admins have set, and those of unfencing.
func carried(attributes cib.Pairs) cib.Pairs {
	return slices.DeleteFunc(slices.Clone(attributes), func(p cib.Pair) bool {
		return strings.HasPrefix(p.Name, "fail-count-") || strings.HasPrefix(p.Name, "last-failure-") ||
			slices.Contains([]string{"shutdown", "terminate", "probe_complete", "#feature-set", "#attrd-protocol"}, p.Name)
	})
}

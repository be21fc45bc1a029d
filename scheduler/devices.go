package scheduler

import (
	"time"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// FenceDevices lists the fence devices that are enabled. A device can be used
// whether or not it is started.
func FenceDevices(config *cib.Config, status *cib.Status, now time.Time) []cib.FenceDevice {
	c := state.ReadConfiguration(config, status, now)
	locations := c.Locations()
	var devices []cib.FenceDevice
	for _, r := range c.FenceDevices() {
		if r.InstanceNumber() > 0 || r.TargetRole() == cib.RoleStopped {
			continue
		}
		device := cib.FenceDevice{
			ID: r.Config().ID, Agent: r.Agent(), Params: c.Params(r, c.Elected()), Unfences: r.ProvidesUnfencing(),
			Meta: r.Meta(),
		}
		for _, n := range c.Nodes() {
			if n.IsController() && !mayUse(n, r, locations, c.Options().Symmetric) {
				device.Banned = append(device.Banned, n.Name())
			}
		}
		devices = append(devices, device)
	}
	return devices
}

// mayUse reports whether the location constraints let a node use a fence device.
func mayUse(n *state.Node, device *state.Resource, locations []state.Location, symmetric bool) bool {
	sum, allowed := cib.Score(0), symmetric
	for _, l := range locations {
		if !l.Resource.Contains(device) {
			continue
		}
		if value, scored := l.ScoreOn(n); scored {
			sum, allowed = sum.Add(value), true
		}
	}
	return allowed && sum >= 0
}

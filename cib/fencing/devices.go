package fencing

import (
	"cmp"
	"slices"

	"systole/cib"
)

// truthfulAgents answer "off" only when the device reports, in so many words, that the machine or
// outlet has no power. The others also say it of a machine that is paused or migrating, or of
// an answer that they cannot read.
var truthfulAgents = []string{
	"fence_ipmilan", "fence_ipmilanplus", "fence_idrac", "fence_ilo3", "fence_ilo4", "fence_ilo5", "fence_imm",
	"fence_redfish", "fence_ilo", "fence_ilo2", "fence_drac", "fence_drac5", "fence_rsa", "fence_rsb",
	"fence_eaton_snmp", "fence_lindypdu", "fence_netio", "fence_raritan",
	"fence_aliyun", "fence_aws", "fence_azure_arm",
}

// TrustsStatus reports whether a device's "off" may end the wait for a silent node.
func TrustsStatus(device cib.FenceDevice) bool {
	o := Options(device.Params)
	asShipped := o.Get("pcmk_status_action") == "" && !cib.BoolOr(o.Get("missing_as_off"), false)
	return cib.BoolOr(device.Meta.Get("trust-status"), asShipped && slices.Contains(truthfulAgents, device.Agent.Type))
}

// DiskAgent is the agent of a device that fences through shared disks. Systole does its work itself.
const DiskAgent = "fence_sbd"

// IsDisk reports whether an agent stands for shared disks.
func IsDisk(agent cib.Agent) bool { return agent.Type == DiskAgent || agent.Type == "external/sbd" }

// isWatchdog reports whether an agent stands for the nodes' own watchdogs. Its device only says which nodes have one.
func isWatchdog(agent cib.Agent) bool { return agent.Type == "fence_watchdog" }

// IsBuiltIn reports whether a fence agent need not be installed.
func IsBuiltIn(agent cib.Agent) bool { return IsDisk(agent) || isWatchdog(agent) }

// Guarding is how a node is to fence itself.
type Guarding struct {
	// Watchdog is true if its watchdog counts as fencing with no shared disk.
	Watchdog bool
	// Shared is true if it watches shared disks. Disks is then the device's list of them, or "" for sbd's.
	Shared bool
	Disks  string
}

// GuardingOf returns how a node is to fence itself.
func GuardingOf(t Topology, cluster cib.Options, node string) Guarding {
	g := Guarding{Watchdog: cluster.Fencing && cluster.WatchdogTimeout != 0}
	for _, device := range t.Devices {
		switch o := Options(device.Params); {
		case isWatchdog(device.Agent):
			g.Watchdog = g.Watchdog && o.MayFence(node)
		case IsDisk(device.Agent) && cluster.Fencing && !g.Shared && o.MayFence(node):
			g.Shared, g.Disks = true, DiskList(device)
		}
	}
	return g
}

// DiskList returns the list of disks among a device's parameters, which may be empty.
func DiskList(device cib.FenceDevice) string {
	return cmp.Or(device.Params.Get("devices"), device.Params.Get("sbd_device"))
}

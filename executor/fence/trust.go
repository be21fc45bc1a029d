package fence

import (
	"errors"
	"slices"
	"strings"

	"systole/cib"
	"systole/executor/agents"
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
	o := options(device.Params)
	asShipped := o.get("pcmk_status_action") == "" && !cib.BoolOr(o.get("missing_as_off"), false)
	return cib.BoolOr(device.Meta.Get("trust-status"), asShipped && slices.Contains(truthfulAgents, device.Agent.Type))
}

// ErrNoTarget is the flaw of a device that would fence the same machine whichever node it is asked to.
var ErrNoTarget = errors.New("it does not say whom it fences, so it could power off the wrong node; " +
	"name its node in pcmk_host_list")

var errNoUnfencing = errors.New("its agent needs each node to be unfenced, and it lacks meta provides=unfencing")

// CheckTargets returns ErrNoTarget for a device that can neither be given its target nor list its own, and has no host list.
func CheckTargets(params cib.Pairs, metadata *agents.Metadata) error {
	o := options(params)
	check := o.hostCheck(metadata)
	listsItsOwn := check == checkDynamic && metadata.Supports(string(taskList)) && !o.hasFixedTarget(metadata)
	if IsBuiltIn(metadata.Agent) || check == checkStatic || listsItsOwn || o.passesTarget(metadata) {
		return nil
	}
	return ErrNoTarget
}

// passesTarget reports whether the agent acts on the node that it is given.
func (o options) passesTarget(metadata *agents.Metadata) bool {
	if o.hasFixedTarget(metadata) {
		return false
	}
	argument := o.hostArgument(metadata)
	// An admin may know of a parameter that the metadata leaves out, or name the board's address by the node.
	chosen := argument == o.get("pcmk_host_argument") && !slices.Contains([]string{"", "plug", "port"}, argument)
	byAddress := argument != "" && cib.BoolOr(o.get("port_as_ip"), false)
	byName := metadata.Parameter("nodename") != nil || metadata.Parameter("nodeid") != nil
	nameIsPassed := byName && o.get("nodename") == ""
	return chosen || byAddress || isTarget(metadata.Parameter(argument)) || nameIsPassed
}

// isTarget is false for the plug or port of the stock agents for a machine's own board, which is the board's address.
func isTarget(p *agents.Parameter) bool {
	return p != nil && !strings.HasSuffix(p.Usage, "[ip]") && !strings.Contains(p.Summary, "port-as-ip")
}

// NeedsUnfencing reports whether an agent cuts a node off from its data, and must let each node in first.
func NeedsUnfencing(metadata *agents.Metadata) bool {
	on, _ := metadata.Action(string(cib.TaskOn))
	return on.Automatic
}

// flaw says why a device may not be used to fence, if it may not. Without unfencing,
// a node has no access for the agent to take away, and it would report success.
func (d *device) flaw() error {
	if NeedsUnfencing(d.metadata) && !d.Unfences {
		return errNoUnfencing
	}
	return CheckTargets(d.Params, d.metadata)
}

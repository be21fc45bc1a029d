package fence

import (
	"errors"
	"slices"
	"strings"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
)

// ErrNoTarget is the flaw of a device that would fence the same machine whichever node it is asked to.
var ErrNoTarget = errors.New("it does not say whom it fences, so it could power off the wrong node; " +
	"name its node in pcmk_host_list")

var errNoUnfencing = errors.New("its agent needs each node to be unfenced, and it lacks meta provides=unfencing")

// CheckTargets returns ErrNoTarget for a device that can neither be given its target nor list its own, and has no host list.
func CheckTargets(params cib.Pairs, metadata *agents.Metadata) error {
	o := optionsOf(params)
	check := o.hostCheck(metadata)
	listsItsOwn := check == fencing.CheckDynamic && metadata.Supports(string(fencing.TaskList)) && !o.hasFixedTarget(metadata)
	if fencing.IsBuiltIn(metadata.Agent) || check == fencing.CheckStatic || listsItsOwn || o.passesTarget(metadata) {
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
	chosen := argument == o.Get("pcmk_host_argument") && !slices.Contains([]string{"", "plug", "port"}, argument)
	byAddress := argument != "" && cib.BoolOr(o.Get("port_as_ip"), false)
	byName := metadata.Parameter("nodename") != nil || metadata.Parameter("nodeid") != nil
	nameIsPassed := byName && o.Get("nodename") == ""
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

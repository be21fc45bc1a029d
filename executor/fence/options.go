package fence

import (
	"strings"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
)

// options are a device's options, with those whose meaning depends on its agent's metadata.
type options struct{ fencing.Options }

func optionsOf(params cib.Pairs) options { return options{fencing.Options(params)} }

// hostCheck says how to learn whom the device can fence.
func (o options) hostCheck(metadata *agents.Metadata) string {
	switch {
	case o.HostCheck() != "":
		return o.HostCheck()
	case metadata.Supports(string(fencing.TaskList)):
		return fencing.CheckDynamic
	case metadata.Supports(string(fencing.TaskStatus)):
		return fencing.CheckStatus
	default:
		return fencing.CheckNone
	}
}

// sentAs returns the action that the agent is in fact asked for: off, for a reboot that it cannot or may not do.
func (o options) sentAs(action cib.Task, metadata *agents.Metadata) cib.Task {
	if action == cib.TaskReboot && o.command(action, metadata) == o.command(cib.TaskOff, metadata) {
		return cib.TaskOff
	}
	return action
}

func (o options) timeoutAsSent(action cib.Task, metadata *agents.Metadata, otherwise time.Duration) time.Duration {
	return o.Timeout(o.sentAs(action, metadata), o.Timeout(action, otherwise))
}

// command returns the word that asks the agent for an action.
func (o options) command(action cib.Task, metadata *agents.Metadata) string {
	if override := o.Get("pcmk_" + string(action) + "_action"); override != "" {
		return override
	}
	if action == cib.TaskReboot && (o.Get("action") == string(cib.TaskOff) || !metadata.Supports(string(action))) {
		return o.command(cib.TaskOff, metadata)
	}
	return string(action)
}

func (o options) isFixed(name string) bool { return o.Get(name) != "" && o.Get(name) != "dynamic" }

// hasFixedTarget reports whether the device's own parameters say which plug the agent works on.
func (o options) hasFixedTarget(metadata *agents.Metadata) bool {
	if argument := o.Get("pcmk_host_argument"); argument != "" && !strings.EqualFold(argument, "none") {
		return o.isFixed(argument)
	}
	// Beside a plug that does not replace it, a port is something else, such as a TCP port.
	plug := metadata.Parameter("plug")
	return o.isFixed("plug") || o.isFixed("port") && (plug == nil || plug.Obsoletes == "port")
}

// hostArgument names the key that carries the target's plug, or is "" if the
// agent is not to be told, or the device's own parameters tell it.
func (o options) hostArgument(metadata *agents.Metadata) string {
	switch argument := o.Get("pcmk_host_argument"); {
	case strings.EqualFold(argument, "none"), o.hasFixedTarget(metadata):
		return ""
	case argument != "":
		return argument
	case metadata.Parameter("plug") != nil:
		return "plug"
	default:
		return "port"
	}
}

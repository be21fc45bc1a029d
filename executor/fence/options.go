package fence

import (
	"cmp"
	"iter"
	"strconv"
	"strings"
	"time"
	"unicode"

	"systole/cib"
	"systole/executor/agents"
)

// The harmless actions of a fence agent, beside its monitor.
const (
	taskStatus cib.Task = "status"
	taskList   cib.Task = "list"
)

// The values of pcmk_host_check.
const (
	checkStatic  = "static-list"
	checkDynamic = "dynamic-list"
	checkStatus  = "status"
	checkNone    = "none"
)

// options reads the pcmk_* options among a device's parameters.
type options cib.Pairs

func (o options) get(name string) string { return strings.TrimSpace(cib.Pairs(o).Get(name)) }

func (o options) number(name string, otherwise int) int {
	if n, err := strconv.Atoi(o.get(name)); err == nil {
		return n
	}
	return otherwise
}

func duration(text string) time.Duration { return max(cib.DurationOr(text, 0), 0) }

// hostCheck says how to learn whom the device can fence, or "" if that depends on
// metadata that was not given.
func (o options) hostCheck(metadata *agents.Metadata) string {
	switch {
	case o.get("pcmk_host_check") != "":
		return strings.ToLower(o.get("pcmk_host_check"))
	case o.get("pcmk_host_list") != "" || o.get("pcmk_host_map") != "":
		return checkStatic
	case metadata == nil:
		return ""
	case metadata.Supports(string(taskList)):
		return checkDynamic
	case metadata.Supports(string(taskStatus)):
		return checkStatus
	default:
		return checkNone
	}
}

// mayFence is false if the options alone rule a node out.
func (o options) mayFence(node string) bool {
	if o.hostCheck(nil) != checkStatic {
		return true
	}
	_, mapped := perNode(o.get("pcmk_host_map"), node)
	return mapped || listed(o.get("pcmk_host_list"), node)
}

// plug returns what the device calls a node.
func (o options) plug(node string) string {
	plug, _ := perNode(o.get("pcmk_host_map"), node)
	return cmp.Or(plug, node)
}

// names yields the names in a list, which commas, semicolons or spaces part.
func names(list string) iter.Seq[string] {
	return strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

func listed(list, name string) bool {
	for n := range names(list) {
		if strings.EqualFold(n, name) {
			return true
		}
	}
	return false
}

// entries yields the nodes and values of a map such as "n1:1;n2:2,3". Semicolons or
// spaces part the entries, unless a backslash comes first.
func entries(text string) iter.Seq2[string, string] {
	return func(yield func(node, value string) bool) {
		var entry []rune
		escaped := false
		for _, r := range text + " ;" {
			switch {
			case escaped:
				entry, escaped = append(entry, r), false
			case r == '\\':
				escaped = true
			case r == ';' || unicode.IsSpace(r):
				line := string(entry)
				if i := strings.IndexAny(line, ":="); i > 0 && !yield(line[:i], line[i+1:]) {
					return
				}
				entry = entry[:0]
			default:
				entry = append(entry, r)
			}
		}
	}
}

// perNode finds a node's value in a map.
func perNode(text, node string) (string, bool) {
	for name, value := range entries(text) {
		if strings.EqualFold(name, node) {
			return value, true
		}
	}
	return "", false
}

// delay returns the bounds of the wait before an action.
func (o options) delay(action cib.Task, node string) (shortest, longest time.Duration) {
	if action != cib.TaskOff && action != cib.TaskReboot {
		return 0, 0
	}
	base := o.get("pcmk_delay_base")
	if strings.ContainsAny(base, ":=") {
		base, _ = perNode(base, node)
	}
	shortest = duration(base)
	longest = cmp.Or(duration(o.get("pcmk_delay_max")), shortest)
	return min(shortest, longest), longest
}

func (o options) timeout(action cib.Task, otherwise time.Duration) time.Duration {
	return cmp.Or(duration(o.get("pcmk_"+string(action)+"_timeout")), otherwise)
}

// sentAs returns the action that the agent is in fact asked for: off, for a reboot that it cannot or may not do.
func (o options) sentAs(action cib.Task, metadata *agents.Metadata) cib.Task {
	if action == cib.TaskReboot && o.command(action, metadata) == o.command(cib.TaskOff, metadata) {
		return cib.TaskOff
	}
	return action
}

func (o options) timeoutAsSent(action cib.Task, metadata *agents.Metadata, otherwise time.Duration) time.Duration {
	return o.timeout(o.sentAs(action, metadata), o.timeout(action, otherwise))
}

// longestTimeout bounds timeoutAsSent, whatever the agent's metadata says.
func (o options) longestTimeout(action cib.Task, otherwise time.Duration) time.Duration {
	own := o.timeout(action, otherwise)
	if action == cib.TaskReboot {
		return max(own, o.timeout(cib.TaskOff, own))
	}
	return own
}

// checkTimeout is the time allowed for asking whether the device knows a node.
func (o options) checkTimeout(otherwise time.Duration) time.Duration {
	if check := o.hostCheck(nil); check == checkStatic || check == checkNone {
		return 0
	}
	return max(o.timeout(taskList, otherwise), o.timeout(taskStatus, otherwise))
}

func (o options) attempts(action cib.Task) int {
	return max(1, o.number("pcmk_"+string(action)+"_retries", 2))
}

// command returns the word that asks the agent for an action.
func (o options) command(action cib.Task, metadata *agents.Metadata) string {
	if override := o.get("pcmk_" + string(action) + "_action"); override != "" {
		return override
	}
	if action == cib.TaskReboot && (o.get("action") == string(cib.TaskOff) || !metadata.Supports(string(action))) {
		return o.command(cib.TaskOff, metadata)
	}
	return string(action)
}

func (o options) isFixed(name string) bool { return o.get(name) != "" && o.get(name) != "dynamic" }

// hasFixedTarget reports whether the device's own parameters say which plug the agent works on.
func (o options) hasFixedTarget(metadata *agents.Metadata) bool {
	if argument := o.get("pcmk_host_argument"); argument != "" && !strings.EqualFold(argument, "none") {
		return o.isFixed(argument)
	}
	// Beside a plug that does not replace it, a port is something else, such as a TCP port.
	plug := metadata.Parameter("plug")
	return o.isFixed("plug") || o.isFixed("port") && (plug == nil || plug.Obsoletes == "port")
}

// hostArgument names the key that carries the target's plug, or is "" if the
// agent is not to be told, or the device's own parameters tell it.
func (o options) hostArgument(metadata *agents.Metadata) string {
	switch argument := o.get("pcmk_host_argument"); {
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

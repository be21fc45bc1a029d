package fencing

import (
	"cmp"
	"iter"
	"strconv"
	"strings"
	"time"
	"unicode"

	"systole/cib"
)

// The harmless actions of a fence agent, beside its monitor.
const (
	TaskStatus cib.Task = "status"
	TaskList   cib.Task = "list"
)

// The values of pcmk_host_check.
const (
	CheckStatic  = "static-list"
	CheckDynamic = "dynamic-list"
	CheckStatus  = "status"
	CheckNone    = "none"
)

// Options reads the pcmk_* options among a device's parameters.
type Options cib.Pairs

// Get returns an option, without the spaces around it.
func (o Options) Get(name string) string { return strings.TrimSpace(cib.Pairs(o).Get(name)) }

// Number returns an option that is a whole number.
func (o Options) Number(name string, otherwise int) int {
	if n, err := strconv.Atoi(o.Get(name)); err == nil {
		return n
	}
	return otherwise
}

func duration(text string) time.Duration { return max(cib.DurationOr(text, 0), 0) }

// HostCheck says how to learn whom the device can fence, or is "" if that depends on what its agent supports.
func (o Options) HostCheck() string {
	switch {
	case o.Get("pcmk_host_check") != "":
		return strings.ToLower(o.Get("pcmk_host_check"))
	case o.Get("pcmk_host_list") != "" || o.Get("pcmk_host_map") != "":
		return CheckStatic
	}
	return ""
}

// MayFence is false if the options alone rule a node out.
func (o Options) MayFence(node string) bool {
	if o.HostCheck() != CheckStatic {
		return true
	}
	_, mapped := perNode(o.Get("pcmk_host_map"), node)
	return mapped || Listed(o.Get("pcmk_host_list"), node)
}

// Plug returns what the device calls a node.
func (o Options) Plug(node string) string {
	plug, _ := perNode(o.Get("pcmk_host_map"), node)
	return cmp.Or(plug, node)
}

// Names yields the names in a list, which commas, semicolons or spaces part.
func Names(list string) iter.Seq[string] {
	return strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// Listed reports whether a list of hosts has a name, in any letter case.
func Listed(list, name string) bool {
	for n := range Names(list) {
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

// Delay returns the bounds of the wait before an action.
func (o Options) Delay(action cib.Task, node string) (shortest, longest time.Duration) {
	if action != cib.TaskOff && action != cib.TaskReboot {
		return 0, 0
	}
	base := o.Get("pcmk_delay_base")
	if strings.ContainsAny(base, ":=") {
		base, _ = perNode(base, node)
	}
	shortest = duration(base)
	longest = cmp.Or(duration(o.Get("pcmk_delay_max")), shortest)
	return min(shortest, longest), longest
}

// Timeout returns the time that an action is allowed.
func (o Options) Timeout(action cib.Task, otherwise time.Duration) time.Duration {
	return cmp.Or(duration(o.Get("pcmk_"+string(action)+"_timeout")), otherwise)
}

// LongestTimeout bounds the timeout of the action that is in fact sent, whatever the agent's metadata says.
func (o Options) LongestTimeout(action cib.Task, otherwise time.Duration) time.Duration {
	own := o.Timeout(action, otherwise)
	if action == cib.TaskReboot {
		return max(own, o.Timeout(cib.TaskOff, own))
	}
	return own
}

// CheckTimeout is the time allowed for asking whether the device knows a node.
func (o Options) CheckTimeout(otherwise time.Duration) time.Duration {
	if check := o.HostCheck(); check == CheckStatic || check == CheckNone {
		return 0
	}
	return max(o.Timeout(TaskList, otherwise), o.Timeout(TaskStatus, otherwise))
}

// Attempts returns how often an action is tried.
func (o Options) Attempts(action cib.Task) int {
	return max(1, o.Number("pcmk_"+string(action)+"_retries", 2))
}

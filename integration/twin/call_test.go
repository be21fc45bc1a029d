package twin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// call is one run of the agent.
type call struct {
	// task is "probe" for a monitor without an interval, and names the half of a notification.
	task, code string
	// definition has the agent's name and its parameters, and meta its CRM_meta_ variables.
	definition, meta map[string]string
}

func (c call) String() string { return c.task + "=" + c.code + "(" + spell(c.definition) + ")" }

func spell(pairs map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		words = append(words, name+"="+pairs[name])
	}
	return strings.Join(words, " ")
}

func parseCalls(text string) (calls []call) {
	c := call{definition: map[string]string{}, meta: map[string]string{}}
	for line := range strings.Lines(text) {
		if _, err := fmt.Sscanf(line, "call %s %s\n", &c.task, &c.code); err == nil {
			calls = append(calls, c.named())
			c = call{definition: map[string]string{}, meta: map[string]string{}}
			continue
		}
		name, value, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		value = strings.Trim(value, "'\" \n")
		if option, is := strings.CutPrefix(name, "OCF_RESKEY_CRM_meta_"); is {
			c.meta[option] = value
		} else if parameter, is := strings.CutPrefix(name, "OCF_RESKEY_"); is && parameter != "crm_feature_set" {
			c.definition[parameter] = value
		} else if name == "OCF_RESOURCE_TYPE" {
			c.definition["agent"] = value
		}
	}
	return calls
}

func (c call) named() call {
	switch interval := c.meta["interval"]; {
	case c.task == "monitor" && (interval == "" || interval == "0"):
		c.task = "probe"
	case c.task == "notify":
		c.task = c.meta["notify_type"] + "-" + c.meta["notify_operation"]
	}
	return c
}

func (c call) isReload() bool { return strings.HasPrefix(c.task, "reload") }

func (c call) foundRunning() bool { return c.code == "0" || c.code == "8" }

// differences lists the names whose values differ.
func differences(systole, pacemaker map[string]string) (found []string) {
	names := slices.Concat(slices.Collect(maps.Keys(systole)), slices.Collect(maps.Keys(pacemaker)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if systole[name] != pacemaker[name] {
			found = append(found, fmt.Sprintf("%s is %q, and Pacemaker has %q", name, systole[name], pacemaker[name]))
		}
	}
	return found
}

func has(calls []call, task string) bool {
	return slices.ContainsFunc(calls, func(c call) bool { return c.task == task })
}

func withoutTasks(calls []call, tasks ...string) []call {
	return slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return slices.Contains(tasks, c.task) })
}

func sameTasks(ours, theirs []call) bool { return slices.Equal(tasks(ours), tasks(theirs)) }

func tasks(calls []call) (words []string) {
	for _, c := range calls {
		words = append(words, strings.TrimSuffix(c.task+"="+c.code, "=0"))
	}
	return words
}

package scheduler

import (
	"fmt"
	"strconv"
	"strings"

	"systole/cib"
)

// Label names an action in a few words: start web on node1.
func Label(a *cib.Action) string {
	task := string(a.Task)
	switch {
	case a.Kind == cib.ActionCancel:
		task = "cancel " + task
	case a.Kind == cib.ActionFence:
		return "fence (" + task + ") " + a.Node
	case a.IsProbe():
		task = "probe"
	case a.Task == cib.TaskNotify:
		task = "notify (" + a.Meta.Get("notify_type") + "-" + a.Meta.Get("notify_operation") + ")"
	}
	words := []string{task}
	if a.Instance != "" {
		words = append(words, a.Instance)
	}
	if a.Interval > 0 {
		words = append(words, "every", a.Interval.String())
	}
	if a.Node != "" {
		words = append(words, "on", a.Node)
	}
	return strings.Join(words, " ")
}

// Graphviz draws the plan in the DOT language. Milestones are dashed.
func (p *Plan) Graphviz() string {
	var out strings.Builder
	out.WriteString("digraph plan {\n")
	for i := range p.Actions {
		a := &p.Actions[i]
		style := "bold"
		if a.Kind == cib.ActionMilestone {
			style = "dashed"
		}
		fmt.Fprintf(&out, "  %d [label=%s tooltip=%s style=%s]\n", a.ID, strconv.Quote(Label(a)), strconv.Quote(a.Reason), style)
		for _, first := range a.After {
			fmt.Fprintf(&out, "  %d -> %d\n", first, a.ID)
		}
	}
	out.WriteString("}\n")
	return out.String()
}

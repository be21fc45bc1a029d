package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
)

// Step is one action of a plan that a person would recognise.
type Step struct {
	ID       int    `json:"id"`
	Task     string `json:"task"`
	Resource string `json:"resource,omitempty"`
	Node     string `json:"node"`
	Reason   string `json:"reason,omitempty"`
	// After lists the steps that it waits for. Stage is the length of the longest chain of them.
	After []int         `json:"after"`
	Stage int           `json:"stage"`
	State api.StepState `json:"state"`
}

// maxEdges bounds the steps that one step is shown to wait for. Through a
// milestone, each instance of a large clone waits for every other's.
const maxEdges = 32

// Steps leaves out a plan's milestones and bookkeeping, and keeps the order that they carried.
func Steps(plan []api.Step) []Step {
	steps := []Step{}
	// ends holds the shown steps that stand for each action, and next the first stage after it.
	ends, next := map[int][]int{}, map[int]int{}
	for _, planned := range plan {
		a := &planned.Action
		step := Step{ID: a.ID, Task: taskName(a), Resource: a.Resource, Node: a.Node,
			Reason: a.Reason, After: []int{}, State: planned.State}
		for _, id := range a.After {
			step.After, step.Stage = append(step.After, ends[id]...), max(step.Stage, next[id])
		}
		slices.Sort(step.After)
		step.After = slices.Compact(step.After)
		step.After = step.After[max(0, len(step.After)-maxEdges):]
		ends[a.ID], next[a.ID] = step.After, step.Stage
		if step.Task != "" {
			ends[a.ID], next[a.ID] = []int{a.ID}, step.Stage+1
			steps = append(steps, step)
		}
	}
	return steps
}

func taskName(a *cib.Action) string {
	switch {
	case a.Kind == cib.ActionFence && a.Task == cib.TaskOn:
		return "unfence"
	case a.Kind == cib.ActionFence:
		return "fence"
	case a.Kind == cib.ActionDepart:
		return "leave"
	case a.IsProbe():
		return "probe"
	case a.Kind == cib.ActionRun:
		return string(a.Task)
	}
	return ""
}

// Graphviz draws steps in the DOT language.
func Graphviz(steps []Step) string {
	var dot strings.Builder
	dot.WriteString("digraph plan {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n")
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	for _, step := range steps {
		label := step.Task + " " + cmp.Or(step.Resource, step.Node)
		if step.Resource != "" {
			label += "\non " + step.Node
		}
		colour := "black"
		if step.State == api.StepFailed || step.Task == "fence" {
			colour = "red"
		}
		fmt.Fprintf(&dot, "  %d [label=\"%s\", tooltip=\"%s\", color=%s];\n", step.ID, escape(label), escape(step.Reason), colour)
		for _, id := range step.After {
			fmt.Fprintf(&dot, "  %d -> %d;\n", id, step.ID)
		}
	}
	return dot.String() + "}\n"
}

// Event is one line of the timeline.
type Event struct {
	Sequence uint64        `json:"sequence"`
	At       time.Time     `json:"at"`
	Kind     api.EventKind `json:"kind"`
	Node     string        `json:"node,omitempty"`
	Resource string        `json:"resource,omitempty"`
	Text     string        `json:"text"`
	Cause    string        `json:"cause,omitempty"`
	Failed   bool          `json:"failed,omitempty"`
	// Act is the admin's act that led to it, and Next a command that shows more.
	Act  string `json:"act,omitempty"`
	Next string `json:"next,omitempty"`
}

// Events gives events their stable form.
func Events(events []api.Event) []Event {
	shown := make([]Event, len(events))
	for i, e := range events {
		shown[i] = Event{e.Sequence, e.At, e.Kind, e.Node, e.Resource, e.Text, e.Cause, e.Failed, e.Act, ""}
		// The plan knows a move only as a ban from the other nodes.
		if !e.Failed && strings.Contains(e.Act, ": "+MoveNote) {
			shown[i].Cause = "it was asked to move"
		}
		if e.Failed && e.Resource != "" {
			shown[i].Next = logsCommand(e.Resource, e.Node)
		}
	}
	return shown
}

// Fence is one attempt to fence a node.
type Fence struct {
	Target  string         `json:"target"`
	Action  cib.Task       `json:"action"`
	State   api.FenceState `json:"state"`
	Origin  string         `json:"origin"`
	Reason  string         `json:"reason"`
	Runner  string         `json:"runner,omitempty"`
	Devices []string       `json:"devices,omitempty"`
	Error   string         `json:"error,omitempty"`
	Began   time.Time      `json:"began"`
	Ended   time.Time      `json:"ended,omitzero"`
}

// Fences gives attempts their stable form.
func Fences(attempts []api.Fence) []Fence {
	shown := make([]Fence, len(attempts))
	for i, f := range attempts {
		shown[i] = Fence{f.Target, f.Action, f.State, f.Origin, f.Reason, f.Runner, f.Devices, f.Error, f.Began, f.Ended}
	}
	return shown
}

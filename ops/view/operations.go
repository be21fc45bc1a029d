package view

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/scheduler"
)

// RollProperty begins the names of the properties that hold the progress of a roll.
const RollProperty = cib.ReservedPrefix + "roll-"

// MoveNote begins the note of the change with which a move begins.
const MoveNote = "move "

// HasMajorityWithout reports whether the cluster would keep quorum if these nodes shut down.
func (c *Cluster) HasMajorityWithout(nodes []string) bool {
	return c.hasMajority(Scenario{Down: nodes})
}

// LostIn lists the services that run now, but that in the later state are stopped or have no promoted instance.
func (c *Cluster) LostIn(later *Cluster) []string { return c.lostIn(later) }

// procedureProblems tells of a stop of the cluster, or a roll, that has not ended.
func (c *Cluster) procedureProblems() (problems []Problem) {
	switch c.Live.Options.Stop {
	case cib.PhaseStopping:
		problems = append(problems, Problem{
			Severity: Warning, Text: "The cluster is being stopped, and a node that goes silent is still fenced.",
			Next: "to finish that: systole cluster stop; to undo it: systole cluster start",
		})
	case cib.PhaseStopped:
		problems = append(problems, Problem{
			Severity: Warning, Text: "The cluster is stopped: no service runs, and no node is fenced.", Next: "systole cluster start",
		})
	}
	roll := func(name string) string { return c.Live.Options.Pairs.Get(RollProperty + name) }
	at := phrase.Labelled(" at ", roll("node"))
	switch {
	case roll("stopped") != "":
		problems = append(problems, Problem{
			Severity: Warning, Text: "A roll has stopped" + at + ": " + roll("stopped"),
			Next: "once that is mended, run its command again with --resume; to give it up: systole cluster roll --abandon",
		})
	case roll("id") != "":
		problems = append(problems, Problem{
			Severity: Warning, Text: "A roll is under way" + at + phrase.Labelled(", which is ", roll("step")) + ".",
			Next: "if its command has been killed, run that again with --resume",
		})
	}
	return problems
}

// slowAfter is how long an action may run before status reports it. A third of the action's timeout applies if that is shorter.
const slowAfter = 5 * time.Second

// slowActionProblems tells of the actions that take long, and of what follows if they time out.
func (c *Cluster) slowActionProblems() (problems []Problem) {
	const most = 5
	progress := c.Cluster.Progress
	for i, age := range progress.Ages {
		a := &progress.Running[i]
		// A start may well take minutes, but a stop that hangs ends in a fencing.
		isStop := a.Task == cib.TaskStop
		slow := age >= a.Timeout/2 || isStop && age >= min(slowAfter, a.Timeout/3)
		if a.Kind != cib.ActionRun || a.Timeout == 0 || !slow || len(problems) == most {
			continue
		}
		id := c.ConfiguredID(a.Resource)
		problem := Problem{
			Severity: Warning, Resource: id,
			Text: fmt.Sprintf("The %s of %s on %s has run for %s, and times out after %s.",
				a.Task, id, a.Node, age.Round(time.Second), a.Timeout),
		}
		switch {
		case !isStop:
		case c.failedStopFences(a):
			problem.Text += " Then " + a.Node + " is fenced."
			problem.Next = "to call the fencing off, and see to it yourself: systole resource update " + id + " op stop on-fail=block"
		default:
			problem.Text += " No fencing follows, and nothing starts it elsewhere until it is cleaned up."
		}
		problems = append(problems, problem)
	}
	return problems
}

// failedStopFences reports whether a stop that is under way would lead to fencing if it failed.
func (c *Cluster) failedStopFences(stop *cib.Action) bool {
	simulation := scheduler.Simulate(c.Config, c.Status, c.Now)
	if simulation.Inject(stop.Resource, cib.TaskStop, 0, stop.Node, cib.ExitError) != nil {
		return c.Live.Options.Fencing
	}
	return slices.ContainsFunc(simulation.Plan().Actions, func(a cib.Action) bool {
		return a.Kind == cib.ActionFence && a.Node == stop.Node
	})
}

// ToolsAdvice is the advice for a node that lacks the programs which agents call.
const ToolsAdvice = "install the package systole-pacemaker-tools there, or run: systole compat link"

var missingTool = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(crm_\w+|attrd_updater|cibadmin|stonith_admin)\b.*(not found|No such file)` +
		`|couldn't find command: \S*crm_`)
})

// failureAdvice says what to do about a failure.
func failureAdvice(f *failure) string {
	first := logsCommand(f.resource, phrase.Either(len(slices.Compact(slices.Clone(f.nodes))) == 1, f.nodes[0], ""))
	if missingTool().MatchString(f.cause) {
		first = ToolsAdvice
	}
	return first + "; once it is mended: systole resource cleanup " + f.resource
}

// toolProblems names the nodes that lack the tools which an agent that may run there calls.
func (c *Cluster) toolProblems(reports []api.Examination) (problems []Problem) {
	for _, e := range reports {
		callers := slices.DeleteFunc(slices.Clone(e.AgentsWithoutTools), func(agent string) bool {
			return !slices.ContainsFunc(c.resources(), func(r Resource) bool { return r.Agent == agent && c.mayRun(r, e.Node) })
		})
		if len(callers) > 0 {
			text := fmt.Sprintf("%s lacks crm_attribute and the other tools that %s calls.", e.Node, Names(callers))
			problems = append(problems, Problem{Severity: Error, Text: text, Next: ToolsAdvice})
		}
	}
	return problems
}

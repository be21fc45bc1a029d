package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops/define"
	"systole/ops/procedure"
)

func tasksOf(words []string) (tasks []cib.Task) {
	for _, word := range words {
		tasks = append(tasks, cib.Task(strings.ToLower(word)))
	}
	return tasks
}

func (a *app) resourceDebugCommand() *cobra.Command {
	cmd := verb("debug ID ACTION", "Run one action of a resource's agent, with a shell trace", cobra.ExactArgs(2),
		"systole resource debug web monitor", "systole resource debug web start --node n2")
	cmd.Long = `Runs monitor, validate-all, start, stop, promote or demote once, and prints all that the
agent printed, with a trace if it is a shell script. Secrets are blanked.

A start or promotion that could run something twice is refused. While an action that
changes the resource runs, the cluster leaves the resource alone. It then probes it on
that node, and manages it again: what it finds in the wrong state, it stops or starts.
The command exits with 10 if the agent reports anything but success.`
	node := a.nodeFlag(cmd, "run it on `NODE`, not where the resource runs or has last failed")
	addWaitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c := a.cluster()
		result, err := procedure.Debug(cmd.Context(), c, args[0], tasksOf(args)[1], *node, a.waiter(cmd, c))
		if err != nil {
			return err
		}
		summary := fmt.Sprintf("%s of %s on %s took %.2fs: %s (%d)%s",
			result.Action, result.Resource, result.Node, result.Seconds, result.Answer, result.Code, phrase.Labelled(": ", result.Reason))
		err = a.show(result, func(p *printer) {
			p.agentOutput(result.Output)
			if result.Succeeded {
				p.line("%s", summary)
			}
		})
		if err == nil && !result.Succeeded {
			return problemsf("%s", summary)
		}
		return err
	}
	return completing(cmd, a.resources(), nil)
}

func (a *app) resourceTraceCommand() *cobra.Command {
	cmd := verb("trace ID [ACTION]...", "Log a shell trace of the actions that the cluster runs", cobra.MinimumNArgs(1),
		"systole resource trace web", "systole resource trace db start promote")
	cmd.Long = `Has the cluster run the named actions, or all, with a shell trace, which "systole logs"
then shows. Nothing is restarted. Each run of a traced monitor is logged, which soon
pushes older entries out, so end it with "systole resource untrace".`
	return a.editing(completing(cmd, a.resources(), nil),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return done(d.Trace(args[0], tasksOf(args[1:])), "Tracing %s; see: systole logs %[1]s", args[0])
		})
}

func (a *app) resourceUntraceCommand() *cobra.Command {
	cmd := verb("untrace ID", "End the tracing of a resource", cobra.ExactArgs(1), "systole resource untrace web")
	return a.editing(completing(cmd, a.resources(), nil),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return done(d.Untrace(args[0]), "No longer tracing %s", args[0])
		})
}

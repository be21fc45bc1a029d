package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/ops/view"
	"systole/scheduler"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := verb("explain ID", "Say why a resource is where it is, or why it does not run", cobra.ExactArgs(1),
		"systole explain web", "systole explain db:1", "systole explain web --input last")
	a.inputFlag(cmd)
	return a.viewing(completing(cmd, a.resources(), nil), func(cluster *view.Cluster, args []string) error {
		explanation, err := cluster.Explain(args[0])
		if err != nil {
			return err
		}
		return a.show(explanation, func(p *printer) {
			for _, line := range explanation.Lines {
				p.line("%s", strings.Join(p.wrap(line, 2), "\n  "))
			}
			if len(explanation.Scores) == 0 {
				return
			}
			p.line("\n%s", p.bold("Scores of "+explanation.ScoresOf))
			var rows [][]string
			for _, score := range explanation.Scores {
				rows = append(rows, []string{view.Names(score.Nodes), score.Score, score.Causes[0]})
				for _, cause := range score.Causes[1:] {
					rows = append(rows, []string{"", "", cause})
				}
			}
			p.table("  ", rows)
		})
	})
}

// keptInputs lists the scheduler inputs that this node kept while it was the elected one, oldest first.
func keptInputs(context.Context, []string) (names []string) {
	entries, _ := os.ReadDir(paths.FromEnvironment().State("inputs"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// inputFlag adds --input, which stands in for --file.
func (a *app) inputFlag(cmd *cobra.Command) {
	input := cmd.Flags().String("input", "", "replay a scheduler input that this node kept: `NAME`, its beginning, or last")
	_ = cmd.RegisterFlagCompletionFunc("input", lister(keptInputs).complete)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *input == "" {
			return nil
		}
		folder := paths.FromEnvironment().State("inputs")
		for _, name := range slices.Backward(keptInputs(cmd.Context(), nil)) {
			if *input == "last" || strings.HasPrefix(name, *input) {
				a.file = folder + "/" + name
				return nil
			}
		}
		a.started = true
		return api.Errorf(api.CodeNotFound, "%s has no input %q; only the elected node keeps them, and only root reads them",
			folder, *input)
	}
}

func (a *app) simulateCommand() *cobra.Command {
	cmd := verb("simulate", "Show what would happen if a node or an operation failed", cobra.NoArgs,
		"systole simulate --fail-node n1", "systole simulate --fail-op web:monitor --fail-op web:start@n1",
		"systole simulate --file cib.xml --graphviz | dot -Tsvg >plan.svg", "systole simulate --input last --steps")
	cmd.Long = `Plays events out on a copy of the running cluster, of a file or of a kept scheduler
input, until nothing is left to do. With no event, it shows what is about to happen anyway.`
	var scenario view.Scenario
	for name, flag := range map[string]struct {
		nodes *[]string
		usage string
	}{
		"fail-node": {&scenario.Fail, "`NODE` vanishes, and must be fenced"},
		"down-node": {&scenario.Down, "`NODE` is gone, with nothing left running on it"},
		"up-node":   {&scenario.Up, "`NODE` joins"},
	} {
		cmd.Flags().StringSliceVar(flag.nodes, name, nil, flag.usage)
		_ = cmd.RegisterFlagCompletionFunc(name, a.nodes().complete)
	}
	faults := cmd.Flags().StringSlice("fail-op", nil,
		"`ID:ACTION[@NODE]` fails: a monitor at once, any other action whenever it is tried")
	at := cmd.Flags().String("at", "", "evaluate date rules and timeouts as of `TIME`")
	steps := cmd.Flags().Bool("steps", false, "list every action, not only the changes")
	graphviz := cmd.Flags().Bool("graphviz", false, "print the plan in the DOT language")
	a.inputFlag(cmd)
	return a.viewing(cmd, func(cluster *view.Cluster, _ []string) error {
		for _, text := range *faults {
			operation, node, _ := strings.Cut(text, "@")
			id, task, _ := strings.Cut(operation, ":")
			if !slices.Contains(strings.Fields("monitor start stop promote demote migrate_to migrate_from reload reload-agent"), task) {
				return usagef("expected ID:ACTION[@NODE], such as web:monitor or web:start@n1, but found %q", text)
			}
			scenario.Faults = append(scenario.Faults, view.Fault{Resource: id, Task: cib.Task(task), Node: node})
		}
		if *at != "" {
			then, err := cib.ParseTime(*at)
			if err != nil {
				return usagef("--at: %v", err)
			}
			cluster = view.At(cluster.State, then)
		}
		forecast, err := cluster.Forecast(scenario)
		if err != nil {
			return err
		}
		if *graphviz {
			_, err := io.WriteString(a.stdout, view.Graphviz(forecast.Steps))
			return err
		}
		after := forecast.After.Overview()
		return a.show(struct {
			view.Forecast
			After view.Overview `json:"after"`
		}{forecast, after}, func(p *printer) {
			p.forecast(forecast)
			if *steps {
				p.steps(forecast.Steps)
			}
			p.line("\n%s", p.bold("Afterwards"))
			p.resources("  ", slices.DeleteFunc(after.Resources, func(r view.Resource) bool { return r.Folded }))
			p.newErrors(cluster, forecast)
		})
	})
}

func (p *printer) forecast(forecast view.Forecast) {
	if len(forecast.Changes) == 0 {
		p.line("Nothing would stop or start.")
		return
	}
	p.line("%s", p.bold("The cluster would"))
	var rows [][]string
	for _, change := range forecast.Changes {
		verb, where := strings.ToLower(string(change.Verb)), "on "+cmp.Or(change.To, change.From)
		switch {
		case change.Resource == "":
			where = ""
		case change.From != "" && change.To != "" && change.From != change.To:
			where = change.From + " -> " + change.To
		}
		if change.Blocked {
			verb = p.bad("be unable to " + verb)
		} else if change.Verb != scheduler.Start && change.Verb != scheduler.Promote {
			verb = p.caution(verb)
		}
		rows = append(rows, []string{verb, cmp.Or(change.Resource, change.From), where, p.faint(change.Reason)})
	}
	p.table("  ", rows)
	if !forecast.Settles {
		p.line("  %s", p.bad("and go on like this without settling"))
	}
}

// newErrors prints the errors at the end of a forecast that the cluster does not have already.
func (p *printer) newErrors(now *view.Cluster, forecast view.Forecast) {
	if problems := view.NewErrors(now, forecast.After); len(problems) > 0 {
		p.line("\n%s", p.bold("That would leave"))
		p.problems(problems)
	}
}

func (p *printer) steps(steps []view.Step) {
	p.line("\n%s", p.bold("Steps"))
	var rows [][]string
	for _, step := range slices.SortedStableFunc(slices.Values(steps), func(a, b view.Step) int { return a.Stage - b.Stage }) {
		note := p.faint(step.Reason)
		if step.State == api.StepFailed {
			note = p.bad("fails")
		}
		rows = append(rows, []string{fmt.Sprintf("%d.", step.Stage+1), step.Task, step.Resource, step.Node, note})
	}
	p.table("  ", rows)
}

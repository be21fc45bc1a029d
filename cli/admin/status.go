package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops/view"
)

// viewing makes cmd a command that shows something of the cluster's state.
func (a *app) viewing(cmd *cobra.Command, show func(*view.Cluster, []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, err := a.view(cmd.Context())
		if err != nil {
			return err
		}
		return show(cluster, args)
	}
	return cmd
}

// nothingStopped is the check, after --wait, of a change that may bear on any resource.
func (a *app) nothingStopped(ctx context.Context) (string, error) {
	cluster, err := a.view(ctx)
	if err != nil {
		return "", err
	}
	for _, problem := range cluster.Problems() {
		if problem.Severity == view.Error && problem.Resource != "" {
			a.warn("%s", problem.Text)
		}
	}
	return "", nil
}

func (a *app) statusCommand() *cobra.Command {
	cmd := verb("status", "Show what runs where, problems first", cobra.NoArgs,
		"systole status", "systole status --watch", "systole status --check --output json")
	full := cmd.Flags().Bool("full", false, "show everything, even if it does not fit the screen")
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again whenever it changes")
	check := cmd.Flags().Bool("check", false, "exit with 10 if there is an error, or else with 11 if there is a warning")
	usage := cmd.Flags().Bool("usage", false, "also ask each node what memory and processor time its OCF and LSB resources use")
	wait := addWaitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if *wait > 0 {
			if err := a.settle(ctx, a.cluster(), time.Duration(*wait)); err != nil {
				return err
			}
		}
		if *watch {
			return a.watch(ctx, *full, *usage)
		}
		overview, err := a.readStatus(ctx, *usage)
		if err != nil {
			return err
		}
		if err := a.show(overview, func(p *printer) { p.statusAndUsage(overview, a.screenRows(*full)) }); err != nil {
			return err
		}
		if !*check || len(overview.Problems) == 0 {
			return nil
		}
		worst := overview.Problems[0]
		if worst.Severity == view.Warning {
			return exitError{exitWarnings, errors.New(worst.Text)}
		}
		return problemsf("%s", worst.Text)
	}
	return cmd
}

// screenRows is how many lines a status may take, or 0 for any number.
func (a *app) screenRows(full bool) int {
	if _, rows := terminalSize(a.stdout); rows > 0 && !full {
		return max(rows, 20) - 2
	}
	return 0
}

// watchInterval is the longest that a watched status goes without being read again.
const watchInterval = time.Second

// watch redraws the status on a terminal, and elsewhere prints it again each time it differs.
func (a *app) watch(ctx context.Context, full, usage bool) error {
	var last []byte
	for news := view.Follow(a.cluster()); ctx.Err() == nil; _, _ = news.Next(ctx, watchInterval) {
		p := newPrinter(a.stdout)
		switch overview, err := a.readStatus(ctx, usage); {
		case ctx.Err() != nil:
			return nil
		case err != nil && last == nil:
			return err
		case a.output.json && err != nil:
			_ = writeJSON(&p.out, map[string]string{"error": err.Error()})
		case a.output.json:
			_ = writeJSON(&p.out, overview)
		case err != nil:
			p.line("%s %v", p.bad("error:"), err)
		default:
			p.statusAndUsage(overview, a.screenRows(full))
		}
		if bytes.Equal(p.out.Bytes(), last) {
			continue
		}
		last = p.out.Bytes()
		heading := "-- " + time.Now().Format(time.TimeOnly) + "\n"
		if columns, _ := terminalSize(a.stdout); a.output.json {
			heading = ""
		} else if columns > 0 {
			heading = "\x1b[H\x1b[2J" + heading
		}
		if _, err := fmt.Fprintf(a.stdout, "%s%s", heading, last); err != nil {
			return err
		}
	}
	return nil
}

// status prints an overview. If the rows are limited, it leaves out healthy resources until the rest fits.
func (p *printer) status(o view.Overview, rows int) {
	hosts := slices.DeleteFunc(slices.Clone(o.Nodes), func(n view.Node) bool { return n.Kind == "guest" })
	quorum := p.bad("no quorum")
	if o.Quorate {
		quorum = "quorate, " + cmp.Or(o.Elected, "nobody") + " elected"
	}
	p.line("Cluster %s: %s (%s)", p.bold(o.Cluster), p.verdict(o), quorum)

	if len(o.Problems) > 0 {
		p.line("\n%s", p.bold("Problems"))
		for i := range o.Problems {
			if rows > 0 && i > 0 && p.lines > rows/3 {
				p.line("  and %d more: systole status --full", len(o.Problems)-i)
				break
			}
			p.problems(o.Problems[i : i+1])
		}
	}
	if len(o.Activity) > 0 {
		p.line("\n%s\n  %s", p.bold("In progress"), view.Names(o.Activity))
	}

	p.line("\n%s", p.bold("Nodes"))
	p.table("  ", p.nodeGroups(hosts))
	if len(o.Tickets) > 0 {
		p.line("\n%s", p.bold("Tickets"))
		p.table("  ", ticketRows(o.Tickets))
	}
	p.line("\n%s", p.bold("Resources"))
	resources := slices.DeleteFunc(slices.Clone(o.Resources), func(r view.Resource) bool { return r.Folded })
	if rows == 0 || len(p.resourceRows(resources, true)) <= rows-p.lines {
		p.resources("  ", resources)
		return
	}
	room := max(3, rows-p.lines-1)
	if len(resources) > room {
		well := func(r view.Resource) int {
			return slices.Index([]view.ResourceState{view.Disabled, view.Started}, r.State)
		}
		slices.SortStableFunc(resources, func(a, b view.Resource) int { return well(a) - well(b) })
		for i := range resources {
			resources[i].Depth = 0
		}
	}
	shown, hidden := resources[:min(room, len(resources))], resources[min(room, len(resources)):]
	p.table("  ", p.resourceRows(shown, false))
	started := slices.DeleteFunc(slices.Clone(hidden), func(r view.Resource) bool { return r.State != view.Started })
	if len(hidden) > 0 {
		p.line("  and %d more, %d of them started: systole status --full", len(hidden), len(started))
	}
}

func (p *printer) verdict(o view.Overview) string {
	switch errorCount := view.CountErrors(o.Problems); {
	case errorCount > 0:
		return p.bad(count(errorCount, "problem"))
	case len(o.Activity) > 0:
		return p.caution("changing")
	case len(o.Problems) > 0:
		return p.caution(count(len(o.Problems), "warning"))
	}
	return p.good("healthy")
}

func (p *printer) problems(problems []view.Problem) {
	const margin = "\n           "
	for _, problem := range problems {
		label := p.caution("warning") + "  "
		if problem.Severity == view.Error {
			label = p.bad("error") + "    "
		}
		p.line("  %s%s", label, strings.Join(p.wrap(problem.Text, len(margin)), margin))
		if problem.Next != "" {
			p.line("%s%s", margin[1:], p.faint("-> "+problem.Next))
		}
	}
}

func (p *printer) nodeState(state view.NodeState) string {
	switch state {
	case view.Online:
		return p.good(string(state))
	case view.Unclean:
		return p.bad(string(state))
	default:
		return p.caution(string(state))
	}
}

// nodeGroups has one row for each state and kind of node.
func (p *printer) nodeGroups(nodes []view.Node) (rows [][]string) {
	for len(nodes) > 0 {
		first := nodes[0]
		var names []string
		nodes = slices.DeleteFunc(nodes, func(n view.Node) bool {
			alike := n.State == first.State && n.Kind == first.Kind
			if alike {
				names = append(names, n.Name)
			}
			return alike
		})
		text := view.Names(names)
		if first.Kind != "controller" {
			text += p.faint(" (" + first.Kind + ")")
		}
		rows = append(rows, []string{p.nodeState(first.State), text})
	}
	return rows
}

func (p *printer) resourceState(state view.ResourceState) string {
	switch state {
	case view.Started:
		return p.good(string(state))
	case view.Disabled:
		return p.faint(string(state))
	case view.Stopped, view.Failed, view.Blocked:
		return p.bad(string(state))
	default:
		return p.caution(string(state))
	}
}

func (p *printer) resources(margin string, resources []view.Resource) {
	if len(resources) == 0 {
		p.line("%sNone yet; see: systole resource create --help", margin)
	}
	p.table(margin, p.resourceRows(resources, true))
}

func (p *printer) resourceRows(resources []view.Resource, withReplicas bool) (rows [][]string) {
	for _, r := range resources {
		what := r.Agent[strings.LastIndexByte(r.Agent, '/')+1:] // an image without its registry
		if r.Kind != cib.KindPrimitive.String() {
			what = strings.TrimSuffix(r.Kind+" of "+what, " of ")
		}
		where := places(r)
		if r.State == view.Degraded && len(r.Instances) < r.Wanted {
			where += fmt.Sprintf(" (%d of %d)", len(r.Instances), r.Wanted)
		}
		margin := strings.Repeat("  ", r.Depth)
		rows = append(rows, []string{margin + r.ID, p.faint(what), p.resourceState(r.State), where})
		for _, instance := range r.Instances {
			if state := strings.ToLower(instance.Condition().Word()); withReplicas && instance.Replica != "" {
				if instance.Failed {
					state = p.bad(state)
				}
				rows = append(rows, []string{margin + "  " + instance.Replica, p.faint("replica"), state, instance.Host})
			}
		}
	}
	return rows
}

func (a *app) resourceListCommand() *cobra.Command {
	cmd := verb("status [ID]", "Show where resources run", cobra.MaximumNArgs(1), "systole resource status web")
	cmd.Aliases = []string{"list"}
	return a.viewing(completing(cmd, a.resources(), nil), func(cluster *view.Cluster, args []string) error {
		resources, err := cluster.Within(optional(args, 0))
		if err != nil {
			return err
		}
		return a.show(resources, func(p *printer) {
			p.resources("", slices.DeleteFunc(resources, func(r view.Resource) bool { return r.Folded && r.ID != optional(args, 0) }))
		})
	})
}

func (a *app) showNodes(cluster *view.Cluster, _ []string) error {
	nodes := cluster.Nodes()
	return a.show(nodes, func(p *printer) {
		var rows [][]string
		for _, n := range nodes {
			rows = append(rows, []string{n.Name, n.Kind, p.nodeState(n.State), strconv.Itoa(n.Running),
				cmp.Or(n.Version, "-"), cmp.Or(n.Host, strings.Join(n.Addresses, ", "))})
		}
		p.list("nodes", rows, "NODE", "KIND", "STATE", "RUNNING", "VERSION", "AT")
	})
}

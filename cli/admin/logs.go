package admin

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/internal/wake"
	"systole/ops/view"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := verb("logs [ID]", "Show Systole's log and the agents' output, from all nodes", cobra.MaximumNArgs(1),
		"systole logs web", "systole logs web --node n2 --action start --last 1", "systole logs --follow")
	cmd.Long = `Shows what each node has logged, merged by time: Systole's own messages, and each run
of an agent with all that it printed. A recurring monitor appears when its answer changes.
Secrets are blanked. A node that is down cannot be asked, but has its log when it is back.`
	follow := cmd.Flags().BoolP("follow", "w", false, "go on printing entries as they come; as JSON, one a line")
	window := addWindowFlags(cmd, 100)
	node := a.nodeFlag(cmd, "only those of `NODE`")
	action := cmd.Flags().String("action", "", "only the runs of `ACTION`, such as start, monitor or probe")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, filter := cmd.Context(), view.LogFilter{Resource: optional(args, 0), Node: *node, Action: strings.ToLower(*action)}
		if filter.Since, filter.Last, err = window.bounds(); err != nil {
			return err
		}
		follower := view.FollowLogs(a.cluster(), filter)
		logs, err := follower.Next(ctx)
		if err != nil {
			return err
		}
		if len(logs.Entries) == 0 {
			a.warnIfUnknown(ctx, filter.Resource, "")
		}
		if *follow {
			return a.followLogs(ctx, follower, logs)
		}
		a.warnOfSilentNodes(logs.Missing, nil)
		return a.show(logs, func(p *printer) {
			p.logEntries(logs.Entries, new(string))
			if len(logs.Entries) == 0 {
				p.line("No entries.")
			}
		})
	}
	return completing(cmd, a.resources(), nil)
}

// warnOfSilentNodes names the nodes whose log is missing, unless that has been said.
func (a *app) warnOfSilentNodes(missing, said []view.SilentNode) {
	for _, silent := range missing {
		if !slices.ContainsFunc(said, func(earlier view.SilentNode) bool { return earlier.Node == silent.Node }) {
			a.warn("the log of %s is missing: %s", silent.Node, silent.Error)
		}
	}
}

func (a *app) followLogs(ctx context.Context, follower *view.LogFollower, logs view.Logs) error {
	var day string
	var said []view.SilentNode
	for lost := false; ; {
		a.warnOfSilentNodes(logs.Missing, said)
		said = logs.Missing
		if err := stream(a, logs.Entries, func(p *printer) { p.logEntries(logs.Entries, &day) }); err != nil {
			return err
		}
		if !wake.After(ctx, view.LogPause) {
			return nil
		}
		next, err := follower.Next(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil && !lost {
			a.warn("%v; still trying", err)
		}
		logs, lost = next, err != nil
	}
}

// stream prints the next items of an endless output: as JSON one a line, or else as text writes them.
func stream[T any](a *app, items []T, text func(*printer)) error {
	if !a.output.json {
		return a.show(nil, text)
	}
	for _, item := range items {
		if err := json.NewEncoder(a.stdout).Encode(item); err != nil {
			return err
		}
	}
	return nil
}

func (p *printer) logEntries(entries []view.LogEntry, day *string) {
	for _, entry := range entries {
		text := entry.Text
		if entry.Level == "warn" || entry.Level == "error" {
			text = p.bad(text)
		}
		p.line("%s  %s  %s", p.dated(entry.At, day), p.bold(entry.Node), text)
		p.agentOutput(entry.Output)
	}
}

func (p *printer) agentOutput(output string) {
	for line := range strings.Lines(output) {
		p.line("    %s %s", p.faint("|"), strings.TrimRight(line, "\r\n"))
	}
}

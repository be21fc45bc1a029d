package admin

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
	"systole/scheduler"
)

const nothingChanged = "This was a dry run: nothing was changed."

// addCheckFlag adds --dry-run to a change of the cluster itself, which has no difference to show.
func addCheckFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("dry-run", false, "change nothing; make the checks, and say what would be done")
}

// would ends such a dry run, unless its checks have failed.
func (a *app) would(err error, deed string) error {
	if err != nil {
		return err
	}
	return a.say("Would " + deed + ". " + nothingChanged)
}

// supposing is the outcome of a dry run that changes the status, not the configuration.
func supposing(change func(*scheduler.Simulation)) (outcome, error) {
	return outcome{scenario: view.Scenario{Change: change}}, nil
}

// dryRun makes a change on a copy. It shows how the configuration would differ, and what would follow.
func (a *app) dryRun(ctx context.Context, c *ops.Cluster, change changeFunc, args []string) error {
	var edited *cib.Element
	c.DryRun = func(edit ops.Change) { edited = edit.After }
	result, err := change(ctx, c, args)
	if err != nil {
		return err
	}
	a.warnAll(result.warnings)
	now, err := view.Read(ctx, c)
	if err != nil {
		return err
	}
	var diff string
	changed := now
	if edited != nil {
		hidden, err := c.HiddenPlaces(ctx)
		if err != nil {
			return err
		}
		diff = define.Diff(ctx, "now", now.Root, "after", edited, hidden)
		if changed, err = now.With(edited); err != nil {
			return err
		}
	}
	forecast, err := changed.Forecast(result.scenario)
	if err != nil {
		return err
	}
	return a.show(struct {
		Diff     string             `json:"diff"`
		Changes  []scheduler.Change `json:"changes"`
		Problems []view.Problem     `json:"problems"`
	}{diff, forecast.Changes, view.NewErrors(now, forecast.After)}, func(p *printer) {
		if edited != nil {
			p.diff(diff)
			p.line("")
		}
		p.forecast(forecast)
		p.newErrors(now, forecast)
		p.line("\n%s", nothingChanged)
	})
}

// diff prints a unified diff.
func (p *printer) diff(diff string) {
	if diff == "" {
		p.line("No difference in the configuration.")
	}
	for line := range strings.Lines(diff) {
		switch line = strings.TrimSuffix(line, "\n"); line[0] {
		case '+':
			line = p.good(line)
		case '-':
			line = p.bad(line)
		case '@':
			line = p.faint(line)
		}
		p.line("%s", line)
	}
}

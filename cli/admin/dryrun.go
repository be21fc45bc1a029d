package admin

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"systole/ops"
	"systole/ops/change"
	"systole/ops/view"
)

const nothingChanged = "This was a dry run: nothing was changed."

// addCheckFlag adds --dry-run to a change of the cluster itself, which has no difference to show.
func addCheckFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("dry-run", false, "change nothing; make the checks, and say what would be done")
}

// would ends such a dry run, unless its checks have failed.
func (a *app) would(err error, intent string) error {
	if err != nil {
		return err
	}
	return a.say("Would " + intent + ". " + nothingChanged)
}

// shared converts an outcome from package change into this package's own.
func shared(result change.Outcome, err error) (outcome, error) {
	return outcome{message: result.Message, warnings: result.Warnings, scenario: result.Scenario}, err
}

// dryRun makes a change on a copy. It shows how the configuration would differ, and what would follow.
func (a *app) dryRun(ctx context.Context, c *ops.Cluster, makeChange changeFunc, args []string) error {
	preview, err := change.DryRun(ctx, c, func() (view.Scenario, error) {
		result, err := makeChange(ctx, c, args)
		if err == nil {
			a.warnAll(result.warnings)
		}
		return result.scenario, err
	})
	if err != nil {
		return err
	}
	return a.show(preview, func(p *printer) {
		if preview.Edited {
			p.diff(preview.Diff)
			p.line("")
		}
		p.forecast(preview.Forecast)
		p.newErrors(preview.Now, preview.Forecast)
		p.line("\n%s", nothingChanged)
	})
}

// diff prints a unified diff.
func (p *printer) diff(diff string) {
	if diff == "" {
		p.line("No difference in the configuration.")
	}
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(line, "\n")
		switch line[0] {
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

package admin

import (
	"context"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"systole/cib"
	"systole/cli/ops"
)

// dryRun makes a change on a copy, and shows how the configuration would differ.
func (a *app) dryRun(ctx context.Context, c *ops.Cluster, change changeFunc, args []string) error {
	var before, after *cib.Element
	c.DryRun = func(edit ops.Change) {
		if before == nil {
			before = edit.Before
		}
		after = edit.After
	}
	if _, err := change(ctx, c, args); err != nil {
		return err
	}
	report := struct {
		Diff string `json:"diff"`
	}{}
	if after != nil {
		report.Diff = udiff.Unified("now", "after", string(before.Child("configuration").XML()), string(after.Child("configuration").XML()))
	}
	return a.show(report, func(p *printer) { p.diff(report.Diff) })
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

package admin

import (
	"bytes"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/internal/paths"
	"systole/ops/view"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := verb("report [FILE]", "Write a support archive, without secrets", cobra.MaximumNArgs(1),
		"systole report", "systole report /tmp/incident.tar.gz")
	cmd.Long = `Writes the status, the timeline, the audit trail, the configuration and its history, the
doctor's findings, and each node's log and scheduler inputs into a .tar.gz. Keys are left
out, and so is each value that is not known to be harmless; names and addresses are not.`
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := time.Now().Format("systole-report-20060102-150405.tar.gz")
		if len(args) > 0 {
			path = args[0]
		}
		var archive bytes.Buffer
		bar := a.newProgress()
		missing, err := view.Report(cmd.Context(), a.cluster(), paths.FromEnvironment(), &archive, bar.show)
		bar.clear()
		if err != nil {
			return err
		}
		if err := createPrivate(path, archive.Bytes()); err != nil {
			return err
		}
		for line := range strings.Lines(missing) {
			a.warn("the report lacks %s", strings.TrimSpace(line))
		}
		return a.show(map[string]string{"file": path}, func(p *printer) { p.line("Wrote %s", path) })
	}
	return cmd
}

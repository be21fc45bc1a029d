package admin

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops/view"
)

// reasonFlag is the value of --reason.
type reasonFlag string

func (f *reasonFlag) Type() string   { return "text" }
func (f *reasonFlag) String() string { return string(*f) }

func (f *reasonFlag) Set(value string) error {
	if len(value) > api.MaxReason {
		return fmt.Errorf("it may have at most %d bytes", api.MaxReason)
	}
	*f = reasonFlag(value)
	return nil
}

func (a *app) auditCommand() *cobra.Command {
	cmd := verb("audit", "Show who changed what, when, where and why", cobra.NoArgs,
		"systole audit", "systole audit --since 7d --output json", "systole audit --routine")
	cmd.Long = `Shows the commands that changed the cluster, through any tool. No command clears the
trail. Give the reason for a change with --reason, or in SYSTOLE_REASON for other tools.`
	window := addWindowFlags(cmd, 50)
	routine := cmd.Flags().Bool("routine", false, "also what resource agents and unattended scripts have changed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		since, last, err := window.bounds()
		if err != nil {
			return err
		}
		acts, err := view.Audit(cmd.Context(), a.cluster(), api.AuditRequest{Since: since, Last: last, Routine: *routine})
		if err != nil {
			return err
		}
		return a.show(acts, func(p *printer) {
			var rows [][]string
			for _, act := range acts {
				what := act.What
				if act.Revision > 0 {
					what += p.faint(fmt.Sprintf(" (revision %d)", act.Revision))
				}
				rows = append(rows, []string{
					act.At.Local().Format(time.DateTime), act.Who, act.Node + phrase.Labelled(" from ", act.Address),
					cmp.Or(act.Program, "-"), what + phrase.Labelled("; reason: ", act.Reason),
				})
			}
			p.list("changes", rows, "WHEN", "WHO", "WHERE", "WITH", "WHAT")
		})
	}
	return cmd
}

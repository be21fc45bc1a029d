package admin

import (
	"strings"

	"github.com/spf13/cobra"

	"systole/ops/view"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := verb("doctor", "Look for what is wrong, and for what would go wrong in a failure",
		cobra.NoArgs, "systole doctor", "systole doctor --file cib.xml")
	cmd.Long = `Checks the status, the configuration, fencing, links, clocks, disks, versions and
agents, and plays out the loss of each node. It changes nothing. It exits with 10 if
it finds an error; warnings alone do not count.`
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		bar := a.newProgress()
		checks, err := view.Doctor(cmd.Context(), a.cluster(), bar.show)
		bar.clear()
		if err != nil {
			return err
		}
		if err := a.show(checks, func(p *printer) {
			for _, check := range checks {
				if len(check.Problems) == 0 {
					p.line("%s: %s, %s", p.bold(check.Name), p.good("ok"), check.Summary)
				} else {
					p.line("%s:", p.bold(check.Name))
					p.problems(check.Problems)
				}
			}
		}); err != nil {
			return err
		}
		var failed []string
		for _, check := range checks {
			if view.CountErrors(check.Problems) > 0 {
				failed = append(failed, check.Name)
			}
		}
		if len(failed) > 0 {
			return problemsf("these checks failed: %s", strings.Join(failed, ", "))
		}
		return nil
	}
	return cmd
}

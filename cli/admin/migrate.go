package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/cli/compat"
	"systole/cli/migrate"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/view"
	"systole/scheduler"
)

func (a *app) migrateCommand() *cobra.Command {
	cmd := group("migrate", "Move a running cluster from Pacemaker, or back, and stop no service",
		"systole migrate check\nsystole migrate prepare\nsystole migrate adopt",
		a.migrateCheck(), a.migratePrepare(), a.migrateAdopt(), a.migrateBack())
	cmd.Long = `Move a running cluster from Pacemaker, or back, and stop no service.

Begin with check, which changes nothing. Each step says what comes next.`
	return cmd
}

// assessing makes a command that begins with a report on the Pacemaker cluster.
func (a *app) assessing(cmd *cobra.Command, then func(*migrate.Report) (next string, err error)) *cobra.Command {
	conf := cmd.Flags().String("corosync-conf", filepath.Join(string(paths.FromEnvironment()), compat.CorosyncConf),
		"read the nodes from `FILE`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		text, err := os.ReadFile(*conf)
		if err != nil {
			return api.Errorf(api.CodeNotFound, "%v; run this on one of Pacemaker's nodes, or give --corosync-conf", err)
		}
		document, err := a.pacemakersCIB(cmd.Context())
		if err != nil {
			return err
		}
		report, err := migrate.Assess(paths.FromEnvironment(), string(text), document)
		if err != nil {
			return err
		}
		var next string
		if len(report.Blockers) > 0 {
			err = problemsf("the cluster cannot be moved as it is")
		} else if next, err = then(report); err != nil {
			return err
		}
		return cmp.Or(a.show(report, func(p *printer) { p.migration(report, next) }), err)
	}
	return cmd
}

// pacemakersCIB reads the file that --file names, or else asks the running Pacemaker.
func (a *app) pacemakersCIB(ctx context.Context) (*cib.Element, error) {
	if a.file != "" {
		return ops.File(a.file).Document(ctx)
	}
	program := "/usr/sbin/cibadmin"
	if _, err := os.Stat(program + compat.SetAsideSuffix); err == nil {
		program += compat.SetAsideSuffix
	}
	var complaint strings.Builder
	query := exec.CommandContext(ctx, program, "--query")
	query.Stderr = &complaint
	output, err := query.Output()
	if err != nil {
		return nil, api.Errorf(api.CodeUnreachable, "cannot ask Pacemaker for its CIB (%s); start it, or give a saved CIB with --file",
			cmp.Or(strings.Join(strings.Fields(complaint.String()), " "), err.Error()))
	}
	return cib.Parse(output)
}

func (p *printer) migration(report *migrate.Report, next string) {
	p.line("Cluster %s: %s", p.bold(report.Cluster), strings.Join(report.Nodes, " "))
	list := func(title string, findings []migrate.Finding) {
		if len(findings) > 0 {
			p.line("\n%s", title)
		}
		for _, finding := range findings {
			p.line("  %s: %s", finding.Place, finding.Text)
		}
	}
	list(p.bad("In the way"), report.Blockers)
	list(p.caution("Will differ"), report.Notes)
	if p.line(""); report.Planned {
		p.forecast(view.Forecast{Changes: report.Changes, Settles: true})
	} else {
		p.line("There is no plan to show: that takes a valid CIB with its status.")
	}
	if next != "" {
		p.line("\n%s", next)
	}
}

func (a *app) migrateCheck() *cobra.Command {
	return a.assessing(&cobra.Command{
		Use: "check", Args: cobra.NoArgs,
		Short:   "Report what would not carry over, and what Systole would do",
		Example: "systole migrate check\nsystole migrate check --file cib.xml --corosync-conf corosync.conf",
	}, func(*migrate.Report) (string, error) {
		return "Next, on this node:\n  crm_attribute --name maintenance-mode --update true\n  systole migrate prepare", nil
	})
}

func (a *app) migratePrepare() *cobra.Command {
	return a.assessing(&cobra.Command{
		Use: "prepare", Args: cobra.NoArgs,
		Short:   "Write Systole's settings and key, and keep Pacemaker's CIB for adopt",
		Example: "crm_attribute --name maintenance-mode --update true\nsystole migrate prepare",
	}, func(report *migrate.Report) (string, error) {
		root := paths.FromEnvironment()
		// sbd stops with Corosync, and refuses --now.
		disableSBD := phrase.Either(migrate.StartsSBD(root), " && systemctl disable sbd", "")
		return fmt.Sprintf(`Wrote %s. Next:
  1. Copy that folder to the other nodes.
  2. On every node: systemctl disable --now pacemaker corosync%s
  3. On every node: systole compat link --force && systemctl enable --now systole
  4. On this node:  systole migrate adopt`, root.Settings(), disableSBD), report.Prepare(root)
	})
}

func (a *app) migrateAdopt() *cobra.Command {
	cmd := &cobra.Command{
		Use: "adopt", Args: cobra.NoArgs,
		Short: "Take over the services that Pacemaker left running",
		Long: `Give the new cluster Pacemaker's configuration, and probe for what runs. If no
service would then stop, start or move, end maintenance mode. Otherwise show what
would, and stay in it: mend the configuration and run this again, or use --force.`,
		Example: "systole migrate adopt",
	}
	force := cmd.Flags().Bool("force", false, "end maintenance mode even if services would stop, start or move")
	timeout := cmd.Flags().Duration("timeout", 10*time.Minute, "give up after `DURATION`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		bar := a.newProgress()
		adoption := migrate.Adoption{Root: paths.FromEnvironment(), Cluster: a.cluster(), Waiting: bar.show,
			Warn: func(text string) { bar.clear(); a.warn("%s", text) }}
		changes, err := adoption.Probe(ctx)
		adopted := len(changes) == 0 || *force
		if err == nil && adopted {
			err = adoption.Finish(ctx)
		}
		if bar.clear(); err != nil {
			return err
		}
		if !adopted {
			err = problemsf("the cluster stays in maintenance mode; mend the configuration and run this again, or use --force")
		}
		return cmp.Or(a.show(struct {
			Adopted bool               `json:"adopted"`
			Changes []scheduler.Change `json:"changes"`
		}{adopted, changes}, func(p *printer) {
			switch {
			case !adopted:
				p.forecast(view.Forecast{Changes: changes, Settles: true})
			case len(changes) == 0:
				p.line("Systole is in charge. No service was stopped or started.")
			default:
				p.line("Systole is in charge. See what it did with: systole events")
			}
		}), err)
	}
	return cmd
}

func (a *app) migrateBack() *cobra.Command {
	return &cobra.Command{
		Use: "back SCRIPT", Args: cobra.ExactArgs(1),
		Short:   "Enter maintenance mode, and write the script that hands the cluster to Pacemaker",
		Example: "systole migrate back /root/to-pacemaker.sh",
		RunE: func(cmd *cobra.Command, args []string) error {
			// The file comes first, so that a bad path leaves the cluster as it is.
			file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
			if err != nil {
				return api.Errorf(api.CodeInvalid, "%v", err)
			}
			script, err := migrate.Release(cmd.Context(), a.cluster())
			if err == nil {
				_, err = file.Write(script)
			}
			if err = cmp.Or(err, file.Close()); err != nil {
				return errors.Join(err, os.Remove(args[0]))
			}
			return a.show(struct {
				Script string `json:"script"`
			}{args[0]}, func(p *printer) {
				p.line(`The cluster is in maintenance mode. Next:
  1. On every node: systemctl disable --now systole && systole compat unlink
  2. On every node: systemctl enable --now corosync pacemaker (with sbd, first: systemctl enable sbd)
  3. On this node:  sh %s`, args[0])
			})
		},
	}
}

// Package admin is the native command line: a thin face on ops that parses
// arguments and prints results.
//
// Every command keeps the same conventions. What it prints goes through
// [app.show], which honours --output. A command that changes something is built
// with [app.changing], which gives it --dry-run and --wait. An error is returned,
// never printed, and its [api.Code] becomes the exit code.
package admin

import (
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/internal/version"
	"systole/ops"
)

// app is what the commands of one run share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// output and file are the values of --output and --file.
	output outputFlag
	file   string
	// reason is the value of --reason.
	reason  reasonFlag
	distant distantFlags
	// started is false until the command line has been accepted.
	started bool
}

// section is a heading of the top-level help, with its commands.
type section struct {
	title    string
	commands []*cobra.Command
}

func (a *app) sections() []section {
	return []section{
		{"See what is happening:", []*cobra.Command{
			a.statusCommand(),
			a.eventsCommand(),
			a.logsCommand(),
			a.auditCommand(),
			a.explainCommand(),
			a.simulateCommand(),
			a.dashboardCommand(),
			a.demoCommand(),
		}},
		{"Say what should run:", []*cobra.Command{
			a.resourceCommand(),
			a.constraintCommand(),
			a.bundleCommand(),
			a.stackCommand(),
			a.tagCommand(),
			a.agentsCommand(),
			a.configCommand(),
		}},
		{"Look after the cluster:", []*cobra.Command{
			a.nodeCommand(),
			a.fenceCommand(),
			a.propertyCommand(),
			a.attributeCommand(),
			a.ticketCommand(),
			a.alertCommand(),
			a.aclCommand(),
			a.accessTokenCommand(),
			a.doctorCommand(),
			a.reportCommand(),
		}},
		{"Build the cluster:", []*cobra.Command{
			a.clusterCommand(),
			a.remoteCommand(),
		}},
		{"Come from Pacemaker:", []*cobra.Command{
			a.migrateCommand(),
			a.compatCommand(),
		}},
	}
}

// Main runs the command line in args, which leaves out the program's name, and
// returns the exit code. The extra commands are those that cli may not import.
func Main(args []string, extra ...*cobra.Command) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.root(extra...)
	cmd, _, _ := root.Find(args)
	args, err := joinWait(cmd, args)
	if err == nil {
		root.SetArgs(hideNegatives(args))
		cmd, err = root.ExecuteC()
	}
	if err == nil {
		return exitOK
	}
	return a.fail(cmd, err)
}

func (a *app) root(extra ...*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   "systole",
		Short: "Keep services running when machines fail",
		Long:  "Systole keeps services running when machines fail.",
		Example: `systole demo                  # watch a real failover, without root or set-up
systole status                # what runs where, problems first
systole explain web           # why web is where it is`,
		Version:       version.Number,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(suggestFlag)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().VarP(&a.output, "output", "o", "print as `FORMAT`: text or json")
	root.PersistentFlags().StringVarP(&a.file, "file", "f", "", "work on the CIB in `FILE`, not on the running cluster")
	root.PersistentFlags().Var(&a.reason, "reason", "record `TEXT` in the audit trail as the reason for the change")
	a.addDistantFlags(root)
	_ = root.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))

	cobra.EnableCommandSorting = false
	for _, section := range a.sections() {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			a.addSharedBehaviour(cmd, interruptible)
			root.AddCommand(cmd)
		}
	}
	extra = append(extra, a.manualCommand())
	// An extra command gives signals a meaning of its own.
	for _, cmd := range extra {
		a.addSharedBehaviour(cmd, context.WithCancel)
		root.AddCommand(cmd)
	}
	root.Example = indent(root.Example)
	return root
}

// interruptible ends a context at the first Ctrl-C, and leaves the second to end the process.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// addSharedBehaviour gives a command, and those below it, the behaviour that all commands share.
func (a *app) addSharedBehaviour(cmd *cobra.Command, newContext func(context.Context) (context.Context, context.CancelFunc)) {
	cmd.Example = indent(cmd.Example)
	for _, child := range cmd.Commands() {
		a.addSharedBehaviour(child, newContext)
	}
	if cmd.HasSubCommands() && cmd.Args == nil {
		cmd.Args = knownVerb
	} else if cmd.Args != nil {
		cmd.Args = namingArguments(cmd.Args)
	}
	run := cmd.RunE
	if run == nil {
		run = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.started = true
		restoreNegatives(args)
		if err := a.connect(cmd); err != nil {
			return err
		}
		ctx, stop := newContext(cmd.Context())
		defer stop()
		cmd.SetContext(api.WithOrigin(ctx, api.Origin{Reason: string(a.reason)}))
		return run(cmd, args)
	}
}

// group makes a noun that only holds verbs.
func group(use, short, example string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: example}
	cmd.AddCommand(verbs...)
	return cmd
}

// cluster returns the file that --file names, or else the cluster that the environment does.
func (a *app) cluster() *ops.Cluster {
	if a.file != "" {
		return ops.File(a.file)
	}
	if a.distant.client != nil {
		return ops.Live(a.distant.client)
	}
	return ops.Open()
}

// indent puts two spaces before each line, unless the text has them already.
func indent(text string) string {
	if text == "" || strings.HasPrefix(text, "  ") {
		return text
	}
	return "  " + strings.ReplaceAll(text, "\n", "\n  ")
}

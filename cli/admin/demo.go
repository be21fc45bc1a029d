package admin

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"systole/cli/demo"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a real failover on this computer, without root or set-up",
		Long: `Starts three real agents on loopback in a temporary folder, runs a small web
service, cuts the power of its node, and shows the fencing, the new owner and the
outage that a client measured. Then it removes all that it made.`,
		Example: "systole demo\nsystole demo --keep",
	}
	keep := cmd.Flags().Bool("keep", false, "leave the cluster running, with more resources and the console, to explore it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := a.stdout
		if a.output.json {
			out = io.Discard
		}
		p := newPrinter(out)
		result, err := demo.Run(cmd.Context(), demo.Options{Keep: *keep, Out: out, Say: func(format string, args ...any) {
			p.line(p.bold("== "+format)+"\n", args...)
			_ = p.flush()
		}})
		if err != nil {
			return err
		}
		return a.show(result, func(*printer) {})
	}
	// part is one of the programs that the demo's cluster is made of.
	part := func(use string, words int, run func(*cobra.Command, []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Hidden: true, Args: cobra.ExactArgs(words), RunE: run}
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "stop FOLDER", Short: "End a demo that was kept, and remove its folder", Args: cobra.ExactArgs(1),
			Example: "systole demo stop /tmp/systole-demo-123456",
			RunE:    func(_ *cobra.Command, args []string) error { return demo.Stop(args[0]) },
		},
		part("machine FOLDER NODE", 2, func(cmd *cobra.Command, args []string) error {
			return demo.RunMachine(cmd.Context(), args[0], args[1], a.stdin)
		}),
		part("serve NODE PORT PIDFILE", 3, func(cmd *cobra.Command, args []string) error {
			return demo.Serve(cmd.Context(), args[0], args[1], args[2])
		}),
		part("fence FOLDER", 1, func(_ *cobra.Command, args []string) error {
			const statusOff = 2
			off, err := demo.Fence(args[0], a.stdin, a.stdout)
			if err == nil && off {
				return exitError{statusOff, errors.New("the node is off")}
			}
			return err
		}),
	)
	return cmd
}

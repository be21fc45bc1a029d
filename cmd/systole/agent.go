package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"systole/agent"
	"systole/agent/supervisor"
	"systole/executor/container"
	"systole/internal/gcpace"
	"systole/internal/paths"
	"systole/web"
)

// exitExpelled is the exit code after which systemd must not restart the agent.
const exitExpelled = 100

// exitSettings is the exit code for wrong settings, after which it does not either.
const exitSettings = 78

func agentCommand() *cobra.Command {
	var node, metrics string
	var level slog.Level
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run this node's agent in the foreground",
		Long: `Run this node's agent in the foreground.

SIGTERM moves the node's resources away, and leaves the cluster.
SIGHUP restarts the agent from the binary on disk; resources keep running.`,
		Example: "  systole agent\n  SYSTOLE_ROOT=/tmp/n1 systole agent --node n1",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			supervisor.Signals() // From here on a signal waits for the agent, and does not end it.
			gcpace.Agent.Apply()
			// The path is taken now, since an upgrade replaces the file behind it.
			binary, err := os.Executable()
			if err == nil && node == "" {
				node, err = os.Hostname()
			}
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("metrics") {
				metrics = agent.MetricsAddress(paths.FromEnvironment())
			}
			log := supervisor.OpenLog(level)
			if err := container.CheckBinary(); err != nil {
				log.Warn(err.Error())
			}
			err = agent.Run(cmd.Context(), agent.Options{
				Node: node, Root: paths.FromEnvironment(), Logger: log.Logger, LogProblems: log.Problems, Metrics: metrics,
				Web: func(ctx context.Context, host agent.WebHost) { web.Serve(ctx, web.Host(host)) },
			})
			log.Flush()
			switch {
			case errors.Is(err, agent.ErrRestart):
				return fmt.Errorf("cannot restart from %s: %w", binary, supervisor.Reexecute(binary))
			case errors.Is(err, agent.ErrExpelled):
				log.Error(err.Error())
				log.Flush()
				os.Exit(exitExpelled)
			case errors.Is(err, agent.ErrSettings):
				log.Error(err.Error())
				log.Flush()
				os.Exit(exitSettings)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&node, "node", "", "the node to be, if not the one with this host's name")
	cmd.Flags().StringVar(&metrics, "metrics", "", "serve /metrics and /health on `ADDRESS:PORT`; SYSTOLE_METRICS does the same")
	cmd.Flags().TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	return cmd
}

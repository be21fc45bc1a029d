package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/view"
)

// defaultWait is how long a bare --wait waits.
const defaultWait = 10 * time.Minute

// waitFlag is the value of --wait or another flag that takes a span of time: zero if it is not given.
type waitFlag time.Duration

func (f *waitFlag) Type() string { return "timeout" }

func (f *waitFlag) String() string {
	if *f == 0 {
		return ""
	}
	return time.Duration(*f).String()
}

func (f *waitFlag) Set(value string) error {
	span, err := parseSpan(value)
	*f = waitFlag(span)
	return err
}

// parseSpan reads a positive duration, as the configuration spells it.
func parseSpan(text string) (time.Duration, error) {
	span := cib.DurationOr(text, 0)
	if span <= 0 {
		return 0, errors.New("it is a duration such as 90s, 5m or 2d")
	}
	return span, nil
}

// joinWait turns "--wait 90s" into "--wait=90s", since a flag whose value is optional does
// not take the next word. It refuses a bare number where that could also be an argument.
func joinWait(cmd *cobra.Command, args []string) ([]string, error) {
	i := slices.Index(args, "--wait") + 1
	// An id, which begins with a letter, could be read as an ISO 8601 period.
	if i == 0 || i == len(args) || strings.IndexAny(args[i], "0123456789") != 0 || new(waitFlag).Set(args[i]) != nil {
		return args, nil
	}
	takesNumber := slices.ContainsFunc(strings.Fields(cmd.Use), func(word string) bool {
		return word == "REVISION" || word == "LEVEL" || word == "[SCORE]"
	})
	if _, err := strconv.Atoi(args[i]); err == nil && takesNumber {
		return nil, fmt.Errorf("write --wait=%s if %[1]s is the timeout, and otherwise put --wait last", args[i])
	}
	return slices.Concat(args[:i-1], []string{"--wait=" + args[i]}, args[i+1:]), nil
}

// outcome is what a change did.
type outcome struct {
	// message is one line for the user, such as "Created web".
	message string
	// ids are those of the constraints that it made, for the JSON output.
	ids []string
	// warnings say why it may not have the effect that was meant.
	warnings []string
	// scenario holds the events that a dry run simulates, in addition to the edits of the configuration.
	scenario view.Scenario
	// final is true if this machine has left the cluster, so that there is nothing to wait for.
	final bool
	// verify, if not nil, is asked after --wait whether the change had its effect.
	verify func(context.Context) (message string, err error)
}

// done returns an outcome that has only a message, or err if that is not nil.
func done(err error, format string, args ...any) (outcome, error) {
	return outcome{message: fmt.Sprintf(format, args...)}, err
}

// changeFunc makes a change. In a dry run, the cluster only records its edits.
type changeFunc func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error)

// changing makes cmd a command that changes the cluster, with --dry-run and --wait.
func (a *app) changing(cmd *cobra.Command, change changeFunc) *cobra.Command {
	dryRun, wait := addDryRunFlag(cmd), addWaitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, c := cmd.Context(), a.cluster()
		if *dryRun {
			return a.dryRun(ctx, c, change, args)
		}
		result, err := change(ctx, c, args)
		if err != nil {
			return err
		}
		return a.conclude(ctx, c, result, time.Duration(*wait))
	}
	return cmd
}

func addDryRunFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("dry-run", false, "change nothing; show the difference, and what would stop and start")
}

func addWaitFlag(cmd *cobra.Command) *waitFlag {
	wait := new(waitFlag)
	cmd.Flags().Var(wait, "wait", "wait until the cluster has acted, for at most `TIMEOUT`")
	cmd.Flags().Lookup("wait").NoOptDefVal = strings.TrimSuffix(defaultWait.String(), "0s")
	return wait
}

// changeReport is what a change prints as JSON.
type changeReport struct {
	Message string   `json:"message"`
	Effect  string   `json:"effect,omitempty"`
	IDs     []string `json:"result,omitempty"`
}

// say prints the outcome of a change that has nothing to wait for.
func (a *app) say(message string) error {
	return a.show(changeReport{Message: message}, func(p *printer) { p.line("%s", message) })
}

// tell prints a line while a command is at work, unless it is empty or would spoil the JSON.
func (a *app) tell(text string) error {
	if a.output.json || text == "" {
		return nil
	}
	return a.say(text)
}

// conclude prints a change's outcome, and waits for its effect if wait is not zero.
func (a *app) conclude(ctx context.Context, c *ops.Cluster, result outcome, wait time.Duration) error {
	report := changeReport{Message: result.message, IDs: result.ids}
	err := a.tell(result.message)
	a.warnAll(result.warnings)
	if err == nil && wait > 0 && c.IsLive() && !result.final {
		err = a.settle(ctx, c, wait)
		if err == nil && result.verify != nil {
			report.Effect, err = result.verify(ctx)
		}
	}
	if err != nil {
		return err
	}
	if a.output.json {
		return writeJSON(a.stdout, report)
	}
	return a.tell(report.Effect)
}

// settle waits until the cluster has nothing left to do, and shows progress on standard error.
func (a *app) settle(ctx context.Context, c *ops.Cluster, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	bar := a.newProgress()
	defer bar.clear()
	return c.Settle(ctx, bar.report)
}

// progress shows what a command is waiting for: in one line that is rewritten on
// a terminal, and elsewhere in a line for each change.
type progress struct {
	a     *app
	began time.Time
	last  string
}

func (a *app) newProgress() *progress { return &progress{a: a, began: time.Now()} }

func (b *progress) report(left api.Progress) { b.show(view.Names(ops.Pending(left))) }

func (b *progress) show(text string) {
	text = strings.Join(strings.Fields(text), " ")
	columns, _ := terminalSize(b.a.stderr)
	if text == "" || b.a.output.json || columns == 0 && text == b.last {
		return
	}
	b.clear()
	b.last = text
	p := newPrinter(b.a.stderr)
	if columns > 0 {
		// The precision keeps the line from wrapping, so that clear can erase it.
		p.line("%.*s", columns-1, fmt.Sprintf("waiting (%s): %s", time.Since(b.began).Round(time.Second), text))
	} else {
		p.line("waiting: %s", text)
	}
	_ = p.flush()
}

func (b *progress) clear() {
	if columns, _ := terminalSize(b.a.stderr); columns > 0 && b.last != "" {
		fmt.Fprint(b.a.stderr, "\x1b[A\x1b[2K")
	}
	b.last = ""
}

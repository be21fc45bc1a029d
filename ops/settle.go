package ops

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
)

const (
	// progressInterval is how often a wait reports what is left.
	progressInterval = 250 * time.Millisecond
	// retryPause is the pause before a cluster between two elected nodes is asked again.
	retryPause = 50 * time.Millisecond
)

// UnsettledError says what the cluster was still doing when a wait ran out. Its
// kind is CodeTimeout.
type UnsettledError struct{ Progress api.Progress }

func (e *UnsettledError) Error() string {
	return "timed out before the cluster settled: " + strings.Join(Pending(e.Progress), "; ")
}

func (e *UnsettledError) Unwrap() error { return context.DeadlineExceeded }

// Pending words what a cluster still has to do, one phrase for each thing.
// For each rule that holds actions back, only the first action is named.
func Pending(progress api.Progress) []string {
	var phrases []string
	for _, action := range progress.Running {
		if action.Kind == cib.ActionFence {
			phrases = append(phrases, fmt.Sprintf("fencing (%s) of %s", action.Task, action.Node))
		} else {
			phrases = append(phrases, fmt.Sprintf("%s of %s on %s", action.Task, action.Resource, action.Node))
		}
	}
	if waiting := progress.Remaining - len(progress.Running); waiting > 0 {
		phrases = append(phrases, fmt.Sprintf("%d more to come", waiting))
	}
	worded := map[string]bool{}
	for _, held := range progress.Held {
		if held.Behind == "" && !held.IsProblem && !worded[held.Rule] {
			phrases, worded[held.Rule] = append(phrases, held.String()), true
		}
	}
	return append(phrases, progress.Waiting...)
}

// Settle waits until the cluster has nothing left to do, or the context ends. It keeps waiting through elections. If report
// is not nil, it is called a few times a second with what is left. For a file or a dry run, Settle returns at once.
func (c *Cluster) Settle(ctx context.Context, report func(api.Progress)) error {
	if !c.IsLive() || c.DryRun != nil {
		return nil
	}
	last := api.Progress{Waiting: []string{"the cluster has not answered"}}
	for reached := false; ; reached = true {
		progress, err := api.Settle.Call(ctx, c, api.SettleRequest{Patience: progressInterval})
		// An agent that has answered once and is now unreachable is restarting.
		passing := api.MayPass(err) && (reached || api.CodeOf(err) != api.CodeUnreachable)
		switch {
		case err == nil && progress.Settled:
			return nil
		case err == nil:
			last = progress
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return &UnsettledError{last}
		case ctx.Err() == nil && passing:
			last = api.Progress{Waiting: []string{err.Error()}}
			time.Sleep(retryPause)
		default:
			return err
		}
		if report != nil {
			report(last)
		}
	}
}

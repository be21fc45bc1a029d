// Package driver is the contract between the executor and the packages that
// each know how to run one class of resource.
package driver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"systole/cib"
	"systole/executor/process"
)

// Driver runs the actions of one class of resource.
type Driver interface {
	// Run carries out one action, once, and returns when it has ended or ctx has.
	// The deadline of ctx is the action's timeout. Calls for one resource never
	// overlap. The action is read-only.
	Run(ctx context.Context, action *cib.Action) Result
}

// Watcher is a Driver that learns of failures by itself.
type Watcher interface {
	// Watch is called once, and lasts until ctx ends. It calls suspect with the
	// name of a resource whose state may have changed, and the executor then runs
	// that resource's monitors at once. A false alarm costs one monitor, and no
	// more. suspect does not wait for the monitor, and may be called from anywhere.
	Watch(ctx context.Context, suspect func(resource string))
}

// Result is how an action ended. The zero Result is success.
type Result struct {
	Outcome cib.Outcome
	Code    cib.ExitCode
	// Reason explains a failure in one line.
	Reason string
	// Stdout and Stderr are the end of what the agent printed.
	Stdout, Stderr string
	// Unrunnable is true if the agent, or a program that it needs, could not be executed.
	Unrunnable bool
}

// Exit is the result of an action that ran to its end.
func Exit(code cib.ExitCode) Result { return Result{Code: code} }

// Exitf is Exit with a reason.
func Exitf(code cib.ExitCode, format string, args ...any) Result {
	return Result{Code: code, Reason: fmt.Sprintf(format, args...)}
}

// NoVerdict is the result of an action that err kept from finding anything out.
// It never says that a resource is stopped.
func NoVerdict(ctx context.Context, err error) Result {
	result := Result{Outcome: cib.OutcomeError, Code: cib.ExitError, Reason: err.Error()}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		result.Outcome = cib.OutcomeTimeout
	}
	return result
}

// NotRun is the result of an action whose program did not run to its end.
func NotRun(ctx context.Context, err error) Result {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, process.ErrUnrunnable):
		return Result{Outcome: cib.OutcomeNotInstalled, Code: cib.ExitNotInstalled, Reason: err.Error(), Unrunnable: true}
	case errors.Is(err, fs.ErrPermission):
		return Result{Outcome: cib.OutcomeError, Code: cib.ExitNoPermission, Reason: err.Error()}
	default:
		return NoVerdict(ctx, err)
	}
}

// Succeeded reports whether the action ran to its end and answered 0.
func (r Result) Succeeded() bool { return r.Outcome == cib.OutcomeDone && r.Code.Plain() == cib.ExitOK }

// Running reports whether a monitor found its resource running well, in either role.
func (r Result) Running() bool {
	return (&cib.Operation{Outcome: r.Outcome, Code: r.Code}).AnswersRunning()
}

// Output returns what the agent printed: its standard output, and then its standard error.
func (r Result) Output() string {
	if r.Stdout != "" && !strings.HasSuffix(r.Stdout, "\n") {
		return r.Stdout + "\n" + r.Stderr
	}
	return r.Stdout + r.Stderr
}

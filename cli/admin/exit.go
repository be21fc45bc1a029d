package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
)

// The exit codes. They are stable: scripts depend on them.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitInvalid     = 3
	exitNotFound    = 4
	exitDenied      = 5
	exitUnreachable = 6
	exitNoQuorum    = 7
	exitTimeout     = 8
	exitUnknown     = 9
	exitProblems    = 10
	exitWarnings    = 11
	exitInterrupted = 130
)

// exitCode describes one way for a command to end.
type exitCode struct {
	code          int
	name, meaning string
}

func exitCodes() []exitCode {
	return []exitCode{
		{exitOK, "ok", "It worked."},
		{exitFailed, "failed", "It failed for a reason that has no code of its own."},
		{exitUsage, "usage", "The command line is wrong. Nothing was changed."},
		{exitInvalid, "invalid", "The request or a file is wrong. Nothing was changed."},
		{exitNotFound, "not-found", "It names something that does not exist. Nothing was changed."},
		{exitDenied, "denied", "This user or node may not do that. Nothing was changed."},
		{exitUnreachable, "unreachable", "The agent on this node is not running. Nothing was changed."},
		{exitNoQuorum, "no-quorum", "This node is not in touch with a majority. Nothing was changed."},
		{exitTimeout, "timeout", "The wait ran out. The change was made, and the cluster is still at work."},
		{exitUnknown, "unknown", "The reply was lost, so the change may or may not have been made."},
		{exitProblems, "problems",
			"The command ran and found something wrong: a check failed, or a resource did not reach the state asked for."},
		{exitWarnings, "warnings", "status --check found no error, but a warning, such as a node that is offline."},
		{exitInterrupted, "interrupted", "A signal ended the command."},
	}
}

// exitError is an error that chooses its own exit code.
type exitError struct {
	code int
	error
}

// usagef reports a command line that cobra accepted and the command cannot.
func usagef(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// problemsf reports that a command ran, has printed its result, and found something wrong.
func problemsf(format string, args ...any) error {
	return exitError{exitProblems, fmt.Errorf(format, args...)}
}

func exitCodeOf(err error) int {
	if own, ok := errors.AsType[exitError](err); ok {
		return own.code
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	_, unreadable := errors.AsType[*ops.FileError](err)
	if _, faulty := errors.AsType[*cib.Error](err); faulty || unreadable {
		return exitInvalid
	}
	switch api.CodeOf(err) {
	case api.CodeInvalid:
		return exitInvalid
	case api.CodeNotFound:
		return exitNotFound
	case api.CodeDenied:
		return exitDenied
	case api.CodeUnreachable:
		return exitUnreachable
	case api.CodeNoQuorum:
		return exitNoQuorum
	case api.CodeTimeout:
		return exitTimeout
	case api.CodeUnknown:
		return exitUnknown
	default:
		return exitFailed
	}
}

// fail prints an error on standard error, as JSON if that was asked for, and returns its exit code.
func (a *app) fail(cmd *cobra.Command, err error) int {
	code := exitCodeOf(err)
	if !a.started {
		code = exitUsage
	}
	if a.output.json {
		var kind string
		for _, known := range exitCodes() {
			if known.code == code {
				kind = known.name
			}
		}
		_ = writeJSON(a.stderr, struct {
			Error string `json:"error"`
			Kind  string `json:"kind"`
			Code  int    `json:"code"`
		}{err.Error(), kind, code})
		return code
	}
	p := newPrinter(a.stderr)
	p.line("%s %s", p.bad("error:"), err)
	if code == exitUsage {
		p.line("usage: %s\nSee %s --help for examples.", cmd.UseLine(), cmd.CommandPath())
	}
	_ = p.flush()
	return code
}

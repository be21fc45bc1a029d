package compat

import (
	"errors"
	"fmt"
	"io/fs"

	"systole/cib"
	"systole/cli/compat/dialect"
	"systole/internal/api"
)

// exitCode is one of Pacemaker's exit codes. Returned as an error, it ends a
// tool without a message.
type exitCode int

const (
	exitOK            exitCode = 0
	exitError         exitCode = 1
	exitInvalidParam  exitCode = 2
	exitUnimplemented exitCode = 3
	exitNoPrivilege   exitCode = 4
	exitNotInstalled  exitCode = 5
	exitNotConfigured exitCode = 6
	exitNotRunning    exitCode = 7
	exitUsage         exitCode = 64
	exitData          exitCode = 65
	exitNoInput       exitCode = 66
	exitNoHost        exitCode = 68
	exitUnavailable   exitCode = 69
	exitSoftware      exitCode = 70
	exitCannotCreate  exitCode = 73
	exitIO            exitCode = 74
	exitProtocol      exitCode = 76
	exitConfig        exitCode = 78
	exitDisconnected  exitCode = 102
	exitOld           exitCode = 103
	exitDigest        exitCode = 104
	exitNoSuch        exitCode = 105
	exitNoQuorum      exitCode = 106
	exitUnsafe        exitCode = 107
	exitExists        exitCode = 108
	exitMultiple      exitCode = 109
	exitExpired       exitCode = 110
	exitNotYet        exitCode = 111
	exitIndeterminate exitCode = 112
	exitUnsatisfied   exitCode = 113
	exitTimeout       exitCode = 124
)

// Error words the code as the <status> of XML output does.
func (code exitCode) Error() string { return dialect.ExitStatus(int(code)).Text }

// failure is an error with the exit code that it calls for.
type failure struct {
	code exitCode
	err  error
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

// exitf makes an error that ends the tool with the given code.
func exitf(code exitCode, format string, args ...any) error {
	return &failure{code, fmt.Errorf(format, args...)}
}

func usagef(format string, args ...any) error { return exitf(exitUsage, format, args...) }

// exitCodeOf gives any error its exit code.
func exitCodeOf(err error) exitCode {
	if err == nil {
		return exitOK
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f.code
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	if _, ok := errors.AsType[*cib.AmbiguousError](err); ok {
		return exitMultiple
	}
	switch api.CodeOf(err) {
	case api.CodeInvalid:
		return exitConfig
	case api.CodeNotFound:
		return exitNoSuch
	case api.CodeDenied:
		return exitNoPrivilege
	case api.CodeConflict:
		return exitOld
	case api.CodeNoQuorum:
		return exitNoQuorum
	case api.CodeUnreachable, api.CodeUnknown:
		return exitDisconnected
	case api.CodeTimeout:
		return exitTimeout
	case api.CodeUnsupported:
		return exitUnimplemented
	}
	switch _, inDocument := errors.AsType[*cib.Error](err); {
	case inDocument:
		return exitConfig
	case errors.Is(err, fs.ErrNotExist):
		return exitNoSuch
	case errors.Is(err, fs.ErrPermission), errors.Is(err, cib.ErrDenied):
		return exitNoPrivilege
	}
	return exitError
}

// either returns the exit code that the call's dialect gives, where Pacemaker 2 and 3 differ.
func (c *call) either(pacemaker2, pacemaker3 exitCode) exitCode {
	if c.dialect().Pacemaker2 {
		return pacemaker2
	}
	return pacemaker3
}

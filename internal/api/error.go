package api

import (
	"context"
	"errors"
	"fmt"
)

// Code is the kind of a failed call. Tools turn it into an exit code.
type Code uint8

// The kinds of failure.
const (
	CodeFailed Code = iota
	// CodeInvalid means that the request is wrong. Nothing was changed.
	CodeInvalid
	// CodeNotFound means that the request names something that does not exist.
	CodeNotFound
	// CodeDenied: the caller lacks the right.
	CodeDenied
	// CodeConflict: the configuration has changed since the caller read it.
	CodeConflict
	// CodeNoQuorum: there is no elected node, and nothing was changed.
	CodeNoQuorum
	// CodeUnreachable: the call was never delivered.
	CodeUnreachable
	// CodeUnknown: the call was delivered but its reply was lost, so it may have taken effect.
	CodeUnknown
	// CodeTimeout: the time ran out.
	CodeTimeout
	// CodeUnsupported: the agent does not know the call.
	CodeUnsupported
)

// Error is a failure that keeps its kind across the wire.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an [*Error].
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// CodeOf returns the kind of any error.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return CodeTimeout
	}
	return CodeFailed
}

// MayPass reports whether a failure is of a kind that an election or a restart of an agent causes.
func MayPass(err error) bool {
	code := CodeOf(err)
	return code == CodeNoQuorum || code == CodeUnreachable || code == CodeUnknown
}

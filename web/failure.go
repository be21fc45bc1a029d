package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/stacks"
)

// Failure is the body of each reply that is no success. It follows RFC 9457.
type Failure struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail" doc:"The cause, and often what to do about it"`
	Field  string `json:"field,omitempty" doc:"The part of the request that is at fault, such as body.node or query.wait"`
	Kind   string `json:"kind" enum:"failed,invalid,not-found,denied,conflict,no-quorum,unreachable,unknown,timeout,unsupported"`
}

func (f *Failure) Error() string { return f.Detail }

// statuses has the HTTP status of each kind of error.
func statuses() map[api.Code]int {
	return map[api.Code]int{
		api.CodeFailed:      http.StatusInternalServerError,
		api.CodeInvalid:     http.StatusUnprocessableEntity,
		api.CodeNotFound:    http.StatusNotFound,
		api.CodeDenied:      http.StatusForbidden,
		api.CodeConflict:    http.StatusConflict,
		api.CodeNoQuorum:    http.StatusServiceUnavailable,
		api.CodeUnreachable: http.StatusServiceUnavailable,
		api.CodeUnknown:     http.StatusBadGateway,
		api.CodeTimeout:     http.StatusGatewayTimeout,
		api.CodeUnsupported: http.StatusNotImplemented,
	}
}

// failure makes the error for a request that is refused before it reaches the cluster.
func failure(status int, format string, args ...any) *Failure {
	code := api.CodeInvalid
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusMisdirectedRequest:
		code = api.CodeDenied
	case http.StatusConflict:
		code = api.CodeConflict
	case http.StatusTooManyRequests:
		code = api.CodeUnreachable
	}
	return &Failure{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...), Kind: code.String()}
}

// badField makes the error for one part of a request.
func badField(field, format string, args ...any) *Failure {
	f := failure(http.StatusBadRequest, "%s: %s", field, fmt.Sprintf(format, args...))
	f.Field = field
	return f
}

func failureOf(err error) *Failure {
	if f, ready := errors.AsType[*Failure](err); ready {
		return f
	}
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return failure(http.StatusRequestEntityTooLarge, "the body of this request may have %d KiB at most", tooLarge.Limit>>10)
	}
	code := api.CodeOf(err)
	switch {
	case errors.As(err, new(*cib.Error)), errors.As(err, new(*ops.FileError)):
		code = api.CodeInvalid
	case errors.Is(err, stacks.ErrChanged), errors.As(err, new(*stacks.Shortfall)), errors.As(err, new(*change.UndrainedError)):
		code = api.CodeConflict
	}
	status := statuses()[code]
	return &Failure{Status: status, Title: http.StatusText(status), Detail: err.Error(), Kind: code.String()}
}

func refuse(w http.ResponseWriter, err error) {
	f := failureOf(err)
	switch f.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(f.Status)
	_ = json.NewEncoder(w).Encode(f) // A client that has gone needs no answer.
}

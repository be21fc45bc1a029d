package cib

import (
	"strconv"
	"time"
)

// String words an outcome as Pacemaker's tools do.
func (o Outcome) String() string {
	names := [...]string{
		"pending", "complete", "Cancelled", "Timed Out", "NOT SUPPORTED", "Error", "Hard error", "Fatal error",
		"Not installed", "Internal communication failure", "Cannot execute now", "No fence device", "CIB secrets unavailable",
	}
	if i := int(o - OutcomePending); i >= 0 && i < len(names) {
		return names[i]
	}
	return "outcome " + strconv.Itoa(int(o))
}

// String words an exit code as Pacemaker's tools do.
func (c ExitCode) String() string {
	names := [...]string{
		"ok", "error", "invalid parameter", "unimplemented feature", "insufficient privileges", "not installed",
		"not configured", "not running", "promoted", "promoted (failed)",
	}
	switch {
	case c >= 0 && int(c) < len(names):
		return names[c]
	case c == ExitDegraded:
		return "OCF_DEGRADED"
	case c == ExitDegradedPromoted:
		return "promoted (degraded)"
	}
	return "unknown"
}

// Plain folds the degraded codes into the healthy ones that they stand for.
func (c ExitCode) Plain() ExitCode {
	switch c {
	case ExitDegraded:
		return ExitOK
	case ExitDegradedPromoted:
		return ExitPromoted
	default:
		return c
	}
}

// AsExpected reports whether the operation ended as its plan expected. A probe
// that finds a resource running is not as expected, although it has not failed.
func (o *Operation) AsExpected() bool {
	return o.Outcome == OutcomeDone && o.Code.Plain() == o.Expect
}

// LastSlot is the history slot of a resource's last one-off operation.
func LastSlot(resource string) string { return resource + "_last_0" }

// FailureSlot is the history slot of a resource's last unexpected result.
func FailureSlot(resource string) string { return resource + "_last_failure_0" }

// OperationKey spells RESOURCE_TASK_MILLISECONDS. It is also the history slot
// of a recurring operation.
func OperationKey(resource string, task Task, interval time.Duration) string {
	return resource + "_" + string(task) + "_" + strconv.FormatInt(interval.Milliseconds(), 10)
}

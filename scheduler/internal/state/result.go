package state

import (
	"fmt"

	"systole/cib"
)

// result is what one entry of a history amounts to.
type result uint8

const (
	// failedOnce is a failure that may not recur if the operation is tried
	// again. Any result that the tables below do not list is one.
	failedOnce result = iota
	// failedHere will not work on this node, and failedEverywhere on none.
	failedHere
	failedEverywhere
	// cannotProbe is a probe that cannot run on this node, so the resource is not running there.
	cannotProbe
	underWay
	succeeded
)

// resultOfOutcome covers the ways in which an agent can give no answer.
var resultOfOutcome = map[cib.Outcome]result{
	cib.OutcomePending:      underWay,
	cib.OutcomeNotInstalled: failedHere,
	cib.OutcomeErrorHard:    failedHere,
	cib.OutcomeNoDevice:     failedHere,
	cib.OutcomeNoSecrets:    failedHere,
	cib.OutcomeErrorFatal:   failedEverywhere,
}

// resultOfCode covers an agent's answers that are errors, as the OCF standard classes them.
var resultOfCode = map[cib.ExitCode]result{
	cib.ExitInvalidParameter: failedHere,
	cib.ExitUnimplemented:    failedHere,
	cib.ExitNoPermission:     failedHere,
	cib.ExitNotInstalled:     failedHere,
	cib.ExitNotConfigured:    failedEverywhere,
}

func answered(op *cib.Operation) bool {
	return op.Outcome == cib.OutcomeDone || op.Outcome == cib.OutcomeError
}

// resultOf judges one of a primitive's operations.
func (r *Resource) resultOf(op *cib.Operation) result {
	code := op.Code
	if op.Task == cib.TaskMonitor {
		code = code.Plain() // Only a monitor can find a resource degraded.
	}
	switch {
	case op.Unavailable():
		return cannotProbe
	case !answered(op):
		return resultOfOutcome[op.Outcome]
	case r.accepts(op, code):
		return succeeded
	case code == cib.ExitUnimplemented && op.Interval > 0:
		return failedOnce // The resource may well run without this monitor.
	}
	return resultOfCode[code]
}

// accepts reports whether an agent's answer is a healthy state, and one that the cluster expects or allows.
func (r *Resource) accepts(op *cib.Operation, code cib.ExitCode) bool {
	healthy := code == cib.ExitOK || code == cib.ExitPromoted || code == cib.ExitNotRunning
	// A probe may find any state, and an admin may stop what is not managed.
	foreseen := code == op.Expect || op.IsProbe() || code == cib.ExitNotRunning && !r.managed
	return healthy && foreseen
}

func describeFailure(op *cib.Operation, n *Node) string {
	task, ending := string(op.Task), op.Code.String()
	if op.IsProbe() {
		task = "probe"
	}
	if !answered(op) {
		ending = op.Outcome.String()
	}
	return fmt.Sprintf("its %s failed on %s (%s)", task, n.name, ending)
}

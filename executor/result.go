package executor

import (
	"context"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/driver"
	"systole/executor/process"
)

// operation turns a driver's answer into a result. It is called without the lock.
func (e *Executor) operation(a *cib.Action, answer driver.Result, took time.Duration) cib.Operation {
	result := a.Operation()
	result.Outcome, result.Code, result.Took = answer.Outcome, answer.Code, took
	result.Reason = process.LastLine(strings.ReplaceAll(e.blankPrivate(a, answer.Reason), "\n", "; "))
	if result.Reason == "" && !result.AsExpected() && !a.IsProbe() {
		result.Reason = process.LastLine(e.blankPrivate(a, answer.Stderr))
	}
	result.Digests.All = digest(a, nil)
	return result
}

// describePatience is how long the report of a failure may wait for its agent's metadata,
// which the resource's probe or start has usually read already.
const describePatience = 200 * time.Millisecond

// blankPrivate hides in a text the parameters that an OCF agent calls private. While
// the agent has not said which those are, it hides them all.
func (e *Executor) blankPrivate(a *cib.Action, text string) string {
	repeats := func(p cib.Pair) bool { return len(p.Value) > 3 && strings.Contains(text, p.Value) }
	if a.Agent.Class != agents.ClassOCF || !slices.ContainsFunc(a.Params, repeats) {
		return text
	}
	ctx, cancel := context.WithTimeout(context.Background(), describePatience)
	defer cancel()
	metadata, err := e.metadata.Start(a.Agent).Wait(ctx)
	late := err != nil && ctx.Err() != nil
	if err != nil && !late {
		return text
	}
	private := func(name string) bool { p := metadata.Parameter(name); return p != nil && p.Private }
	for _, p := range a.Params {
		if repeats(p) && (late || private(p.Name)) {
			text = strings.ReplaceAll(text, p.Value, cib.Redacted)
		}
	}
	return text
}

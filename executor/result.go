package executor

import (
	"context"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/driver"
	"systole/executor/ocf"
	"systole/executor/process"
)

// reason gives the line that explains a result, without the agent's private parameters.
func (e *Executor) reason(told *cib.Action, answer driver.Result, result *cib.Operation) string {
	reason := process.LastLine(strings.ReplaceAll(e.blankPrivate(told, answer.Reason), "\n", "; "))
	if reason == "" && !result.AsExpected() && !result.IsProbe() {
		return ocf.Complaint(e.blankPrivate(told, answer.Stderr))
	}
	return reason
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

package api

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"systole/cib"
)

// The methods that any node answers for itself, whether it is a controller or a remote. Call them through [On].
var (
	// ReadLog returns entries of the node's log, oldest first.
	ReadLog = Method[LogQuery, LogPage]{"read-log", RightAdmin, Here, true}
	// RunAction runs one action of an agent with a shell trace, outside the cluster's control.
	RunAction = Method[cib.Action, ActionResult]{"run-action", RightAdmin, Here, false}
	// SupportFiles returns the node's files for a support report. They may hold secrets.
	SupportFiles = Method[None, []File]{"support-files", RightAdmin, Here, true}
	// ReadUsage measures the node's OCF and LSB resources that have a process in their cgroup.
	ReadUsage = Method[None, []Usage]{"read-usage", RightAdmin, Here, true}
	// StartJob starts a command as root, unless a job of that id runs or has succeeded in this boot.
	StartJob = Method[Job, None]{"start-job", RightAdmin, Here, true}
	// ReadJob returns the state of the job with an id.
	ReadJob = Method[string, JobState]{"read-job", RightAdmin, Here, true}
)

// DebugAction is [RunAction] for an action that changes its resource, which is then probed on that node.
// It fails with CodeInvalid if the action was not run, and with CodeUnknown if it may have been.
var DebugAction = Method[cib.Action, ActionResult]{"debug-action", RightAdmin, Elected, false}

// Job is a command that outlives the call that starts it, and a restart of the agent.
type Job struct {
	ID      string
	Command []string
	// Reboot asks for the machine to be rebooted, in place of a command.
	Reboot bool
}

// JobState is the state of a job. A node forgets all jobs when it reboots.
type JobState struct {
	// Boot is the node's current boot.
	Boot         uint64
	Begun, Ended bool
	// The remaining fields are set once the job has ended. Output is the end of what it printed.
	Code         int
	Output       string
	ShuttingDown bool
}

// Nearest, given to [On], has a read answered by the first controller that it reaches, from that controller's own copy. This
// saves a round trip, but the copy may be out of date. The snapshot's Quorate is true only if it is current.
const Nearest = "."

// On returns a transport whose calls are answered by one node. They reach it through the given transport.
func On(t Transport, node string) Transport {
	return TransportFunc(func(ctx context.Context, call Call) ([]byte, error) {
		call.To = node
		return t.RoundTrip(ctx, call)
	})
}

// AskEach calls ask for many nodes at once, with patience as the timeout of
// each call. It returns the answers and the errors by node.
func AskEach[T any](
	ctx context.Context, nodes []string, patience time.Duration, ask func(context.Context, string) (T, error),
) (map[string]T, map[string]error) {
	const atOnce = 32
	var mutex sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	answers, failures := map[string]T{}, map[string]error{}
	for _, node := range nodes {
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			answer, err := ask(ctx, node)
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				failures[node] = cmp.Or(ctx.Err(), err)
			} else {
				answers[node] = answer
			}
			return nil
		})
	}
	_ = asking.Wait() // No question fails the others.
	return answers, failures
}

// Usage is what the processes of one resource use on one node.
type Usage struct {
	// Resource is the id in the node's history.
	Resource  string
	Processes int
	// Memory is in bytes, and CPU the processor time since the resource's start.
	Memory uint64
	CPU    time.Duration
}

// LogEntry is one message of Systole's, or one run of an agent.
type LogEntry struct {
	// Sequence grows with each entry of one node.
	Sequence uint64    `json:"sequence"`
	At       time.Time `json:"at"`
	Node     string    `json:"node"`
	// Level is debug, info, warn or error.
	Level string `json:"level"`
	// Resource and Action are set if the entry is about them. A monitor that runs once has the action "probe".
	Resource string `json:"resource,omitempty"`
	Action   string `json:"action,omitempty"`
	Text     string `json:"text"`
	// Output is what the agent printed, without secrets.
	Output string `json:"output,omitempty"`
}

// LogQuery selects entries of one node's log. An empty field matches all.
type LogQuery struct {
	// After is the Next of an earlier page.
	After uint64
	Since time.Time
	// Resources are ids without instance numbers.
	Resources []string
	Action    string
	// Last keeps only that many of the newest.
	Last int
}

// LogPage is the answer to a [LogQuery].
type LogPage struct {
	Entries []LogEntry
	// Next is the After with which to ask for later entries.
	Next uint64
}

// ActionResult is how an agent's run ended.
type ActionResult struct {
	Outcome cib.Outcome
	Code    cib.ExitCode
	Reason  string
	Took    time.Duration
	// Output is what the agent printed, without secrets.
	Output string
}

// File is one file of a node, or the reason why it could not be read.
type File struct {
	Name    string
	Content []byte
	Error   string
}

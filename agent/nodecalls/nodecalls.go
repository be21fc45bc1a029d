// Package nodecalls answers the calls that are about one machine, such as for its log.
// Controllers and remote nodes answer them alike.
package nodecalls

import (
	"context"
	"os"
	"os/exec"
	"time"

	"systole/agent/logbook"
	"systole/cib"
	"systole/executor"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/settings"
)

// Node is what the handlers need of the machine.
type Node struct {
	Name string
	Root paths.Root
	Book *logbook.Book
}

// Handle adds the handlers to a mux.
func (n Node) Handle(mux api.Mux) {
	n.Book.SetNode(n.Name)
	api.ReadLog.Handle(mux, func(_ context.Context, _ api.Caller, query api.LogQuery) (api.LogPage, error) {
		return n.Book.Read(query), nil
	})
	api.RunAction.Handle(mux, n.runAction)
	api.SupportFiles.Handle(mux, n.supportFiles)
}

// runAction lets the agent finish even if the caller hangs up, since half a start is worse than a whole one.
func (n Node) runAction(ctx context.Context, _ api.Caller, action cib.Action) (api.ActionResult, error) {
	action.Meta = cib.Pairs{{Name: cib.TraceMeta, Value: cib.TraceAll}}.Fill(action.Meta)
	began := time.Now()
	answer := executor.Once(context.WithoutCancel(ctx), executor.Config{Root: n.Root, Node: n.Name}, &action)
	result := api.ActionResult{
		Outcome: answer.Outcome, Code: answer.Code, Reason: answer.Reason, Took: time.Since(began), Output: answer.Stdout + answer.Stderr,
	}
	return result, nil
}

// The bounds of a node's share of a support report.
const (
	reportedInputs  = 10
	reportedJournal = "20000"
)

func (n Node) supportFiles(ctx context.Context, _ api.Caller, _ api.None) ([]api.File, error) {
	return SupportFiles(ctx, n.Root), nil
}

// SupportFiles reads a node's settings, its latest scheduler inputs and its journal.
func SupportFiles(ctx context.Context, root paths.Root) (files []api.File) {
	add := func(name string, content []byte, err error) {
		file := api.File{Name: name, Content: content}
		if err != nil {
			file.Error = err.Error()
		}
		files = append(files, file)
	}
	if !settings.IsRemote(root) {
		content, err := os.ReadFile(root.Settings(settings.FileName))
		add(settings.FileName, content, err)
	}
	inputs, _ := os.ReadDir(root.State("inputs")) // Only a node that has been the elected one has any.
	for _, input := range inputs[max(0, len(inputs)-reportedInputs):] {
		content, err := os.ReadFile(root.State("inputs", input.Name()))
		add("inputs/"+input.Name(), content, err)
	}
	if _, err := os.Stat("/run/systemd/system"); err == nil && root == "/" {
		content, err := exec.CommandContext(ctx,
			"journalctl", "--unit=systole", "--lines="+reportedJournal, "--output=short-iso-precise", "--no-pager").Output()
		add("journal.txt", content, err)
	}
	return files
}

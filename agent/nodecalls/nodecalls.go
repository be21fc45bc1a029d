// Package nodecalls answers the calls that are about one machine, such as for its log.
// Controllers and remote nodes answer them alike.
package nodecalls

import (
	"context"
	"time"

	"systole/cib"
	"systole/executor"
	"systole/executor/cgroup"
	"systole/executor/container"
	"systole/internal/api"
	"systole/internal/host"
	"systole/internal/logbook"
	"systole/internal/paths"
)

// Node is what the handlers need of the machine.
type Node struct {
	Name string
	Root paths.Root
	Boot uint64
	Book *logbook.Book
	// Cgroups is the executor's.
	Cgroups *cgroup.Tree
}

// Handle adds the handlers to a mux.
func (n Node) Handle(mux api.Mux) {
	n.Book.SetNode(n.Name)
	api.ReadLog.Handle(mux, func(_ context.Context, _ api.Caller, query api.LogQuery) (api.LogPage, error) {
		return n.Book.Read(query), nil
	})
	api.RunAction.Handle(mux, n.runAction)
	api.AdoptGuest.Handle(mux, func(ctx context.Context, _ api.Caller, guest api.Guest) (api.None, error) {
		return api.None{}, container.Adopt(ctx, guest.Engine, guest.Container, guest.Credential)
	})
	api.SupportFiles.Handle(mux, n.supportFiles)
	api.ReadUsage.Handle(mux, n.readUsage)
	api.StartJob.Handle(mux, n.startJob)
	api.ReadJob.Handle(mux, n.readJob)
}

// runAction lets the agent finish even if the caller hangs up, since half a start is worse than a whole one.
func (n Node) runAction(ctx context.Context, _ api.Caller, action cib.Action) (api.ActionResult, error) {
	action.Trace()
	began := time.Now()
	answer := executor.Once(context.WithoutCancel(ctx), executor.Config{Root: n.Root, Node: n.Name, Cgroups: n.Cgroups}, &action)
	result := api.ActionResult{
		Outcome: answer.Outcome, Code: answer.Code, Reason: answer.Reason, Took: time.Since(began), Output: answer.Output(),
	}
	return result, nil
}

func (n Node) supportFiles(ctx context.Context, _ api.Caller, _ api.None) ([]api.File, error) {
	return host.SupportFiles(ctx, n.Root), nil
}

func (n Node) readUsage(context.Context, api.Caller, api.None) (all []api.Usage, _ error) {
	for _, usage := range n.Cgroups.Usage() {
		all = append(all, api.Usage(usage))
	}
	return all, nil
}

package executor

import (
	"context"

	"systole/cib"
	"systole/internal/api"
)

// dropScore deletes the promotion score that a container's resource kept on this host, once
// the container has stopped. The next container may come up without the data that earned it.
// The result of the stop is held back meanwhile, so that no promotion can follow it first.
func (e *Executor) dropScore(a *cib.Action, result *cib.Operation) {
	if a.HostScore == "" || !result.AsExpected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout(a))
	defer cancel()
	deletion := api.AttributeUpdate{Name: a.HostScore, Delete: true, SetDelay: true}
	if _, err := api.SetAttribute.Call(ctx, api.Local(e.config.Root.Socket()), deletion); err != nil {
		e.log.Warn("cannot delete the promotion score of a stopped container",
			"resource", a.Resource, "attribute", a.HostScore, "error", err)
	}
}

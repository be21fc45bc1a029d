package server

import (
	"context"

	"systole/cib"
	"systole/internal/api"
)

// debugAction runs an action by hand, and then has the resource probed there, so that the cluster
// learns what the action did even if the caller has gone.
func (s *Server) debugAction(ctx context.Context, caller api.Caller, action cib.Action) (api.ActionResult, error) {
	id, _ := cib.SplitInstance(action.Resource)
	for node, member := range s.Store.View().State.Members {
		for _, left := range member.Left {
			activates := action.Task == cib.TaskPromote || action.Task == cib.TaskStart && !left.OnlyPromoted
			if activates && (left.Resource == action.Resource || left.Resource == id) {
				return api.ActionResult{},
					api.Errorf(api.CodeInvalid, "%s left the cluster with %s still running, so it could run twice", node, id)
			}
		}
	}
	ctx = context.WithoutCancel(ctx)
	result, err := api.RunAction.Call(ctx, api.On(s.as(caller), action.Node), action)
	if api.CodeOf(err) == api.CodeUnreachable {
		// CodeUnreachable would tell the caller that this node was not reached, which is untrue.
		return result, api.Errorf(api.CodeInvalid, "%v", err)
	}
	if err == nil {
		_, err = api.Cleanup.Call(ctx, s.as(caller),
			api.CleanupRequest{Resources: []string{action.Resource}, Node: action.Node, Refresh: true})
	}
	if err != nil {
		// With any other code, the call could be repeated on the next elected node, and the action run twice.
		return result, api.Errorf(api.CodeUnknown, "%v", err)
	}
	return result, nil
}

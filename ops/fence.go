package ops

import (
	"context"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
)

// electionPatience is how long a cluster may be without an elected node before a wait for it ends.
const electionPatience = time.Minute

// Fence fences or unfences a node, or confirms that it is off. A failed attempt is an error.
func (c *Cluster) Fence(ctx context.Context, request api.FenceRequest) (api.Fence, error) {
	before, unread := api.Read.Call(ctx, c, briefly)
	attempt, err := act(ctx, c, api.FenceNode, request)
	// If the reply was lost, look for the attempt in the history. That needs a complete history from before the request.
	if api.CodeOf(err) == api.CodeUnknown && unread == nil && before.Status.Quorate {
		attempt, err = c.awaitFence(ctx, request, before.Cluster.Fences, err)
	}
	if err == nil && attempt.State != api.FenceDone {
		err = api.Errorf(api.CodeFailed, "fencing (%s) of %s failed: %s", attempt.Action, request.Target, attempt.Error)
	}
	return attempt, err
}

// awaitFence finds out from the next elected node how a request ended, after its reply was lost. That always happens if the
// target is the elected node. It returns the original error if no attempt was recorded, or if no node is elected in time.
func (c *Cluster) awaitFence(ctx context.Context, request api.FenceRequest, earlier []api.Fence, lost error) (api.Fence, error) {
	for heard := time.Now(); ctx.Err() == nil && time.Since(heard) < electionPatience; time.Sleep(retryPause) {
		snapshot, err := api.Read.Call(ctx, c, briefly)
		if err != nil || !snapshot.Status.Quorate {
			continue
		}
		heard = time.Now()
		attempts := slices.DeleteFunc(snapshot.Cluster.Fences, func(f api.Fence) bool {
			return !strings.EqualFold(f.Target, request.Target) || (f.Action == cib.TaskOn) != (request.Action == cib.TaskOn) ||
				slices.ContainsFunc(earlier, func(old api.Fence) bool { return old.ID == f.ID && old.State != api.FencePending })
		})
		first := func(state api.FenceState) int {
			return slices.IndexFunc(attempts, func(f api.Fence) bool { return f.State == state })
		}
		switch {
		case len(attempts) == 0:
			return api.Fence{}, lost
		case first(api.FenceDone) >= 0:
			return attempts[first(api.FenceDone)], nil
		case first(api.FencePending) < 0:
			return attempts[len(attempts)-1], nil
		}
	}
	return api.Fence{}, lost
}

// FenceHistory returns the attempts against a node, or against all for "", oldest first.
func (c *Cluster) FenceHistory(ctx context.Context, node string) ([]api.Fence, error) {
	snapshot, err := api.Read.Call(ctx, c, briefly)
	return slices.DeleteFunc(snapshot.Cluster.Fences, func(f api.Fence) bool {
		return node != "" && !strings.EqualFold(f.Target, node)
	}), err
}

// ForgetFences drops the ended attempts against a node, or against all for "".
func (c *Cluster) ForgetFences(ctx context.Context, node string) error {
	_, err := act(ctx, c, api.ForgetFences, node)
	return err
}

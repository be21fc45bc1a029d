package ops

import (
	"context"
	"slices"
	"strings"

	"systole/internal/api"
)

// Fence fences or unfences a node, or confirms that it is off. A failed attempt is an error.
func (c *Cluster) Fence(ctx context.Context, request api.FenceRequest) (api.Fence, error) {
	attempt, err := act(ctx, c, api.FenceNode, request)
	if err == nil && attempt.State != api.FenceDone {
		err = api.Errorf(api.CodeFailed, "fencing (%s) of %s failed: %s", attempt.Action, request.Target, attempt.Error)
	}
	return attempt, err
}

// FenceHistory returns the attempts against a node, or against all for "", oldest first.
func (c *Cluster) FenceHistory(ctx context.Context, node string) ([]api.Fence, error) {
	snapshot, err := api.Read.Call(ctx, c, withoutHistory)
	return slices.DeleteFunc(snapshot.Cluster.Fences, func(f api.Fence) bool { return node != "" && !strings.EqualFold(f.Target, node) }), err
}

// ForgetFences drops the ended attempts against a node, or against all for "".
func (c *Cluster) ForgetFences(ctx context.Context, node string) error {
	_, err := act(ctx, c, api.ForgetFences, node)
	return err
}

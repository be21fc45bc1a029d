package ops

import (
	"context"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
)

// Cleanup selects the histories to forget, so that their resources are probed again.
type Cleanup struct {
	// Resource and Node select all if they are empty.
	Resource, Node string
	// Exact selects only the named member or instance, and not its whole group, clone or bundle.
	Exact bool
	// Task and Interval select the resources on which that operation failed.
	Task     cib.Task
	Interval time.Duration
	// Refresh forgets histories that hold no failure too.
	Refresh bool
}

// Cleanup forgets the selected histories, and says which they were.
func (c *Cluster) Cleanup(ctx context.Context, selection Cleanup) ([]api.Cleaned, error) {
	request := api.CleanupRequest{Node: selection.Node, Task: selection.Task,
		Interval: selection.Interval, Refresh: selection.Refresh}
	if selection.Resource != "" || selection.Node != "" {
		state, err := c.Read(ctx)
		if err != nil {
			return nil, err
		}
		if selection.Node != "" {
			node, err := FindNode(state.Root, selection.Node)
			if err != nil {
				return nil, err
			}
			request.Node = node.Get("uname")
		}
		if selection.Resource != "" {
			request.Resources, err = HistoryIDs(state.Inspect(), selection.Resource, selection.Exact)
			if err != nil || len(request.Resources) == 0 {
				return nil, err
			}
		}
	}
	return act(ctx, c, api.Cleanup, request)
}

// Fail makes the cluster act as if a monitor had found the resource failed on the node.
func (c *Cluster) Fail(ctx context.Context, request api.FailRequest) error {
	_, err := act(ctx, c, api.Fail, request)
	return err
}

// FailCount sums the failures of a resource on a node: of one operation, or of
// all if the task is empty. The instances of a unique clone count together.
func FailCount(attributes []cib.Entry, resource string, task cib.Task, interval time.Duration) (total cib.Score) {
	exact, _ := cib.FailCount{Task: task, Interval: interval}.Attributes("")
	operation := strings.TrimPrefix(exact.Name, "fail-count-#")
	for _, attribute := range attributes {
		name, counts := strings.CutPrefix(attribute.Name, "fail-count-")
		id, of, _ := strings.Cut(name, "#")
		base := cib.BaseName(id)
		if counts && slices.Contains([]string{id, base}, resource) && (task == "" || of == operation) {
			total = total.Add(cib.ScoreOr(attribute.Value, 0))
		}
	}
	return total
}

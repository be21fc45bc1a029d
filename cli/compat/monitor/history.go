package monitor

import (
	"slices"

	"systole/cib"
	"systole/scheduler"
)

type nodeHistory struct {
	node      *scheduler.Node
	resources []history
}

// history is what is worth showing of one resource on one node.
type history struct {
	id string
	// resource is nil if it is no longer configured.
	resource   *scheduler.Resource
	failures   scheduler.FailCount
	operations []*cib.Operation
}

func (h *history) threshold() cib.Score {
	if h.resource == nil {
		return 0
	}
	return h.resource.Threshold
}

// histories returns the operations or else the fail counts of the online nodes.
func (r *Report) histories() (nodes []nodeHistory) {
	if r.Status == nil {
		return nil
	}
	counts := map[[2]string]scheduler.FailCount{}
	for _, count := range r.State.FailCounts {
		counts[[2]string{count.Node, count.Resource}] = count
	}
	for i := range r.Status.Nodes {
		state := &r.Status.Nodes[i]
		node := nodeHistory{node: r.State.Node(state.Name)}
		if node.node == nil || !node.node.Online || !r.showsNode(state.Name) {
			continue
		}
		for j := range state.Resources {
			record := &state.Resources[j]
			h := history{id: record.ID, failures: counts[[2]string{node.node.Name, record.ID}]}
			if r.shows(Operations) {
				h.operations = Operated(record, false)
			}
			hasNothingToShow := len(h.operations) == 0 && (r.shows(Operations) || h.failures.Count == 0)
			if hasNothingToShow || !r.showsHistory(h.id) {
				continue
			}
			h.resource = r.State.Resource(h.id)
			if h.resource != nil && h.resource.Kind == cib.KindPrimitive {
				h.id = h.resource.HistoryID
			}
			node.resources = append(node.resources, h)
		}
		if len(node.resources) > 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Operated returns a history's operations in the order in which they ran. Unless
// all are wanted, it leaves out notifications and probes that found nothing.
func Operated(record *cib.History, all bool) []*cib.Operation {
	return slices.DeleteFunc(record.InOrder(), func(op *cib.Operation) bool {
		return !all && (op.Task == cib.TaskNotify || op.IsProbe() && op.Code == cib.ExitNotRunning)
	})
}

package view

import (
	"slices"
	"time"

	"systole/cib"
	"systole/internal/api"
)

// FailCount is how often a resource has failed on a node.
type FailCount struct {
	Resource  string    `json:"resource"`
	Node      string    `json:"node"`
	Count     cib.Score `json:"count"`
	Threshold cib.Score `json:"threshold"`
	Last      time.Time `json:"last"`
}

// FailCounts lists the fail counts of a resource and all that is in it, or of every resource for "".
func (c *Cluster) FailCounts(id string) ([]FailCount, error) {
	within, err := c.Within(id)
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, r := range within {
		wanted[r.ID] = true
	}
	counts := []FailCount{}
	for _, f := range c.Live.FailCounts {
		if wanted[c.ConfiguredID(f.Resource)] {
			counts = append(counts, FailCount{f.Resource, f.Node, f.Count, f.Threshold, time.Unix(f.Last, 0)})
		}
	}
	return counts, nil
}

// repeatsFailedFencing reports whether one of the elected node's problems is a failed attempt
// that is also in the fencing history. The problem made from the history has more detail.
func (c *Cluster) repeatsFailedFencing(text string) bool {
	return slices.ContainsFunc(c.Cluster.Fences, func(attempt api.Fence) bool {
		return attempt.State == api.FenceFailed && text == "fencing "+attempt.Target+" failed: "+attempt.Error
	})
}

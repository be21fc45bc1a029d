package view

import (
	"cmp"
	"context"
	"slices"

	"systole/internal/api"
	"systole/ops"
	"systole/scheduler"
)

// Usage is what the OCF and LSB resources use of their nodes. One without a process in a cgroup is not listed.
type Usage struct {
	Resources []ResourceUsage `json:"resources"`
	// Missing lists the nodes that are online and did not answer.
	Missing []SilentNode `json:"missing"`
}

// ResourceUsage is what the processes of one resource use on one node.
type ResourceUsage struct {
	Resource  string `json:"resource"`
	Node      string `json:"node"`
	Processes int    `json:"processes"`
	// MemoryBytes is resident memory, with what the processes share counted once.
	MemoryBytes uint64 `json:"memory_bytes"`
	// CPUSeconds is the processor time since the resource's start.
	CPUSeconds float64 `json:"cpu_seconds"`
}

// ReadUsage asks each node that is online. Nodes measure only when they are asked.
func ReadUsage(ctx context.Context, c *ops.Cluster) (Usage, error) {
	identity, err := api.Identify.Call(ctx, c, api.None{})
	if err != nil {
		return Usage{}, err
	}
	var nodes []string
	for _, node := range identity.Nodes {
		if node.Online && !node.Witness {
			nodes = append(nodes, node.Name)
		}
	}
	byNode, missing := askEach(ctx, nodes, func(ctx context.Context, node string) ([]api.Usage, error) {
		return api.ReadUsage.Call(ctx, api.On(c, node), api.None{})
	})
	usage := Usage{Resources: []ResourceUsage{}, Missing: missing}
	for node, all := range byNode {
		for _, u := range all {
			usage.Resources = append(usage.Resources, ResourceUsage{u.Resource, node, u.Processes, u.Memory, u.CPU.Seconds()})
		}
	}
	slices.SortFunc(usage.Resources, func(a, b ResourceUsage) int {
		return cmp.Or(scheduler.CompareNames(a.Resource, b.Resource), scheduler.CompareNames(a.Node, b.Node))
	})
	return usage, ctx.Err()
}

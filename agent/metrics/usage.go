package metrics

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"systole/internal/api"
)

// usagePatience bounds the wait for the remote nodes. Those that have not answered by then are left out.
const usagePatience = 3 * time.Second

// readUsage measures this node's resources. Remote nodes serve no metrics, so the elected node reports theirs too.
func readUsage(ctx context.Context, agent api.Transport, identity api.Identity) map[string][]api.Usage {
	nodes := []string{identity.Node}
	for _, node := range identity.Nodes {
		if node.Remote && node.Online && identity.Elected == identity.Node {
			nodes = append(nodes, node.Name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, usagePatience)
	defer cancel()
	byNode, _ := api.AskEach(ctx, nodes, usagePatience, func(ctx context.Context, node string) ([]api.Usage, error) {
		return api.ReadUsage.Call(ctx, api.On(agent, node), api.None{})
	})
	return byNode
}

func (p *page) usage(byNode map[string][]api.Usage) {
	nodes := slices.Sorted(maps.Keys(byNode))
	each := func(kind, name, help string, value func(api.Usage) float64) {
		p.begin(kind, name, help)
		for _, node := range nodes {
			for _, usage := range byNode[node] {
				p.addText(strconv.FormatFloat(value(usage), 'f', -1, 64), "resource", usage.Resource, "node", node)
			}
		}
	}
	each("gauge", "resource_processes", "How many processes the resource's cgroup holds.",
		func(u api.Usage) float64 { return float64(u.Processes) })
	each("gauge", "resource_memory_bytes", "The resident memory of the resource's processes, with what they share counted once.",
		func(u api.Usage) float64 { return float64(u.Memory) })
	each("counter", "resource_cpu_seconds_total", "The processor time that the resource has used since its start.",
		func(u api.Usage) float64 { return u.CPU.Seconds() })
}

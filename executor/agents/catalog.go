package agents

import (
	"context"

	"systole/cib"
)

// Catalog tells of the agents that another machine has.
type Catalog interface {
	List() []cib.Agent
	// Describe takes any name that [Resolve] does.
	Describe(ctx context.Context, name string) (*Metadata, error)
}

// elsewhere stands in for this machine's agents, unless it is nil.
var elsewhere Catalog

// UseCatalog has [List], [Resolve] and [Describe] answer from a catalog for the rest of the process.
// A command that works on a distant cluster calls it first, since the agents that count are that cluster's.
func UseCatalog(catalog Catalog) { elsewhere = catalog }

func listElsewhere(class string) (found []cib.Agent) {
	for _, agent := range elsewhere.List() {
		if class == "" || agent.Class == class {
			found = append(found, agent)
		}
	}
	return found
}

func resolveElsewhere(name string) (cib.Agent, error) {
	metadata, err := elsewhere.Describe(context.Background(), name)
	if err != nil {
		return cib.Agent{}, err
	}
	return metadata.Agent, nil
}

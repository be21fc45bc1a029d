package stacks

import (
	"maps"
	"slices"

	"systole/cib"
	"systole/stack"
)

// Status is a stack as all faces report it.
type Status struct {
	Name string `json:"name"`
	// State is applied, drifted, removing (something has yet to stop) or deleted (only snapshots are left).
	State       string            `json:"state"`
	Description string            `json:"description,omitempty"`
	Parameters  map[string]string `json:"parameters"`
	Owns        []Owned           `json:"owns"`
	Drift       []stack.Drift     `json:"drift"`
	Outputs     []string          `json:"outputs"`
	Snapshots   []string          `json:"snapshots"`
}

// Owned is an object or a setting that a stack owns.
type Owned struct {
	Subject string `json:"subject"`
	stack.Origin
	Leaving bool `json:"leaving,omitempty"`
}

// StatusOf compares a stack with the configuration.
func StatusOf(s *stack.Stack, root *cib.Element) Status {
	status := Status{Name: s.Name, State: "applied", Description: s.Description, Parameters: map[string]string{}, Owns: []Owned{},
		Drift: append([]stack.Drift{}, s.Drift(root)...), Outputs: []string{},
		Snapshots: slices.AppendSeq([]string{}, maps.Keys(s.Snapshots))}
	slices.Sort(status.Snapshots)
	switch {
	case len(s.Leaving()) > 0:
		status.State = "removing"
	case s.Deleted:
		status.State = "deleted"
	case len(status.Drift) > 0:
		status.State = "drifted"
	}
	for _, p := range s.Parameters {
		status.Parameters[p.Name] = p.Value
	}
	for _, o := range s.Objects {
		status.Owns = append(status.Owns, Owned{o.ID(), o.Origin, o.Leaving})
	}
	for _, setting := range s.Settings {
		status.Owns = append(status.Owns, Owned{Subject: setting.String(), Origin: setting.Origin})
	}
	for _, e := range s.Output().Entries() {
		status.Outputs = append(status.Outputs, e.Name())
	}
	return status
}

package ops

import (
	"context"

	"systole/cib"
	"systole/internal/api"
	"systole/stack"
)

// Stacks returns the cluster's stacks, and the revision at which they were read. A file has none.
func (c *Cluster) Stacks(ctx context.Context) (all []*stack.Stack, revision uint64, err error) {
	if !c.IsLive() {
		return nil, 0, nil
	}
	reply, err := api.Stacks.Call(ctx, c, api.None{})
	for _, stored := range reply.Stacks {
		s, err := stack.FromRecord(stored.Name, stored.Record)
		if err != nil {
			return nil, 0, err
		}
		all = append(all, s)
	}
	return all, reply.Revision, err
}

// AgentState names what resource agents have written. A file has no record of that.
func (c *Cluster) AgentState(ctx context.Context) (cib.AgentState, error) {
	if !c.IsLive() {
		return nil, nil
	}
	return api.AgentState.Call(ctx, c, api.None{})
}

// HiddenPlaces returns where the stacks have put secrets, as [stack.Hide] takes them.
// There are none for a caller who may not read the stacks.
func (c *Cluster) HiddenPlaces(ctx context.Context) (places []string, err error) {
	all, _, err := c.Stacks(ctx)
	if api.CodeOf(err) == api.CodeDenied {
		return nil, nil
	}
	for _, s := range all {
		places = append(places, s.SecretPlaces()...)
	}
	return places, err
}

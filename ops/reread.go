package ops

import (
	"context"

	"systole/internal/api"
)

// Reread is [Cluster.Read] for those who read again and again. While the configuration is that
// of the last state, which may be nil, the new state shares it, so nobody may change its Root.
func (c *Cluster) Reread(ctx context.Context, last *State) (*State, error) {
	if last == nil || !c.IsLive() {
		return c.Read(ctx)
	}
	snapshot, err := api.Read.Call(ctx, c, api.ReadRequest{WithStatus: true, Abridged: true})
	if err != nil {
		return nil, err
	}
	read := *last
	// A cluster that was forced on, or restored, may use a revision's number a second time.
	if snapshot.Revision != last.Revision || snapshot.Cluster.Changed.Token != last.Cluster.Changed.Token {
		configured, err := c.readAtOnce(ctx, api.ReadRequest{})
		if err != nil {
			return nil, err
		}
		if configured.Revision != snapshot.Revision {
			return c.readAtOnce(ctx, withHistory)
		}
		read = *configured
	}
	read.Status, read.Cluster = &snapshot.Status, snapshot.Cluster
	return &read, nil
}

package ops

import (
	"context"

	"systole/internal/api"
)

// Reread is like [Cluster.Read], for callers that poll. If the configuration has not changed
// since last, which may be nil, the new state shares it. So callers must not change its Root.
func (c *Cluster) Reread(ctx context.Context, last *State) (*State, error) {
	if last == nil || !c.IsLive() {
		return c.Read(ctx)
	}
	snapshot, err := api.Read.Call(ctx, c, api.ReadRequest{WithStatus: true, Abridged: true})
	if err != nil {
		return nil, err
	}
	read := *last
	// After a restore or a forced recovery, a revision number may be used a second time, so the token is compared too.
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

package change

import (
	"context"
	"fmt"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
)

// UndrainedError says that a node could not be removed, since a resource has not left it.
type UndrainedError struct{ Node, Resource string }

func (e *UndrainedError) Error() string {
	return fmt.Sprintf(
		"%s is still active on %s, so the node stays, drained as far as it can be; see systole status",
		e.Resource,
		e.Node,
	)
}

// RemoveRemote moves a remote or guest node's resources away, removes it and revokes its credential.
func RemoveRemote(ctx context.Context, c *ops.Cluster, name string, settle func(context.Context) error) (Outcome, error) {
	live := c.IsLive() && c.DryRun == nil
	if live {
		if err := drainRemote(ctx, c, name, settle); err != nil {
			return Outcome{}, err
		}
	}
	err := c.Edit(ctx, "remove the node "+name, func(root *cib.Element) error { return define.Open(root).RemoveRemote(name) })
	if err == nil && live {
		// A connection that is still being stopped would fail without its credential.
		if err = settle(ctx); err == nil {
			_, err = api.RevokeCredential.Call(ctx, c, name)
		}
	}
	return Done(err, "Removed the node %s", name)
}

func drainRemote(ctx context.Context, c *ops.Cluster, name string, settle func(context.Context) error) error {
	drain := func(root *cib.Element) error { return define.Open(root).DrainRemote(name) }
	if err := c.Edit(ctx, "drain the node "+name, drain); err != nil {
		return err
	}
	if err := settle(ctx); err != nil {
		return err
	}
	state, err := c.Read(ctx)
	if err != nil {
		return err
	}
	if node := state.Inspect().Node(name); node != nil && len(node.Running) > 0 {
		return &UndrainedError{Node: name, Resource: node.Running[0].ID}
	}
	return nil
}

// RevokeRemote revokes a remote node's credential. A dry run treats the node as lost if it is connected.
func RevokeRemote(ctx context.Context, c *ops.Cluster, name string) (Outcome, error) {
	if c.DryRun == nil {
		_, err := api.RevokeCredential.Call(ctx, c, name)
		return Done(err, "Revoked the credential of %s", name)
	}
	if _, err := api.CheckRemoteName.Call(ctx, c, name); err != nil {
		return Outcome{}, err
	}
	state, err := c.Read(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if node := state.Inspect().Node(name); node == nil || !node.Online {
		return Outcome{}, nil
	}
	return Outcome{Scenario: view.Scenario{Fail: []string{name}}}, nil
}

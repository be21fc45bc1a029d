package membership

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"systole/internal/api"
	"systole/internal/host"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wake"
	"systole/ops"
	"systole/ops/procedure"
	"systole/ops/view"
)

// Leave takes this machine out of its cluster: its resources move, the others remove it, and
// it forgets the cluster. With force it leaves even if services would stop, and a machine that
// cannot reach its cluster only forgets it. It returns whether the cluster has removed the node.
func Leave(ctx context.Context, c *ops.Cluster, root paths.Root, force bool, wait procedure.Waiter) (removed bool, err error) {
	if host.CheckBlank(root) == nil {
		return false, api.Errorf(api.CodeNotFound, "this machine belongs to no cluster")
	}
	if err := host.CheckWritable(root); err != nil {
		return false, api.Errorf(api.CodeDenied, "%v", err)
	}
	identity, err := api.Identify.Call(ctx, c, api.None{})
	switch connected := err == nil && identity.Quorate; {
	case connected && settings.IsRemote(root):
		return false,
			api.Errorf(api.CodeInvalid, "a remote node cannot remove itself; first run this on a controller: systole remote remove %s",
				identity.Node)
	case connected:
		err = leaveRunning(ctx, c, root, identity, force, wait)
		removed = err == nil
	case force || settings.IsRemote(root):
		err = nil
		if c.DryRun == nil {
			err = host.StopAgent(ctx, root)
		}
	default:
		err = api.Errorf(api.CodeNoQuorum, "this machine is not in touch with its cluster, which so cannot remove it. "+
			"To have it only forget the cluster, add --force")
	}
	if err != nil || c.DryRun != nil {
		return removed, err
	}
	return removed, host.Forget(ctx, root)
}

func leaveRunning(
	ctx context.Context, c *ops.Cluster, root paths.Root, identity api.Identity, force bool, wait procedure.Waiter,
) error {
	self := identity.Node
	others := slices.DeleteFunc(slices.Clone(identity.Nodes), func(n api.Node) bool {
		return n.Remote || !n.Online || n.Name == self
	})
	if len(others) == 0 {
		return api.Errorf(api.CodeInvalid,
			"%s is the only controller that runs; to end the cluster, run: systole cluster destroy", self)
	}
	if c.DryRun != nil {
		return procedure.Drain(ctx, c, self, force, wait)
	}
	// Once its agent has ended, the node has only this token with which to ask for its removal.
	request := api.InviteRequest{Purpose: api.LeaveCluster, Node: self, Lifetime: 2*wait.Timeout + api.DefaultTokenLifetime}
	request.Lifetime = min(request.Lifetime, api.MaxTokenLifetime)
	invitation, err := api.Invite.Call(ctx, api.On(c, others[0].Name), request)
	if err != nil {
		return err
	}
	token, err := keys.ParseToken(invitation.Token)
	if err != nil {
		return err
	}
	if err := procedure.Drain(ctx, c, self, force, wait); err != nil {
		return err
	}
	wait.Tell("stopping the agent")
	if err := host.StopAgent(ctx, root); err != nil {
		return err
	}
	sponsor := inviterAt(settings.Controller{Addresses: invitation.Addresses}.MeshAddresses(), token)
	redemption := api.Redemption{Secret: token.Secret, Purpose: api.LeaveCluster, Node: self}
	if _, err := api.Redeem.Call(ctx, sponsor, redemption); err != nil {
		return fmt.Errorf("%s has stopped its agent, but is not removed: %w\n"+
			"On another controller run: systole cluster node remove %[1]s\nThen here: systole cluster leave --force", self, err)
	}
	return nil
}

// Destroy stops all services, and has every controller forget the cluster. It returns the nodes
// that still have its files: the remote nodes, and the controllers that did not answer.
func Destroy(ctx context.Context, c *ops.Cluster, root paths.Root, wait procedure.Waiter) (remaining []string, err error) {
	before, err := view.Read(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := procedure.Stop(ctx, c, wait); err != nil || c.DryRun != nil {
		return nil, err
	}
	self := before.Cluster.Node
	for _, node := range before.Nodes() {
		switch {
		case node.Name == self, node.Kind == "guest":
		case node.Kind == "remote", dissolve(ctx, c, node.Name) != nil:
			remaining = append(remaining, node.Name)
		}
	}
	if err := dissolve(ctx, c, self); err != nil {
		return remaining, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait.Timeout)
	defer cancel()
	wait.Tell("stopping the agent")
	for {
		if _, err := os.Stat(root.Settings(settings.FileName)); errors.Is(err, os.ErrNotExist) {
			return remaining, nil
		}
		if !wake.After(ctx, 50*time.Millisecond) {
			return remaining, api.Errorf(api.CodeTimeout, "the agent of %s has not ended; see systole logs", self)
		}
	}
}

// dissolve tells a controller to forget the cluster. It retries briefly,
// since the controller may not yet know that the cluster has stopped.
func dissolve(ctx context.Context, c *ops.Cluster, node string) (err error) {
	for range 100 {
		if _, err = api.Dissolve.Call(ctx, api.On(c, node), api.None{}); api.CodeOf(err) != api.CodeConflict {
			break
		}
		wake.After(ctx, 50*time.Millisecond)
	}
	return err
}

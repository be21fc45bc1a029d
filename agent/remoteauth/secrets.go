package remoteauth

import (
	"context"

	"systole/cib"
	"systole/internal/api"
)

// heldSecrets answers only while the plan has an action of that resource running on the caller.
func (g *Guard) heldSecrets(ctx context.Context, caller api.Caller, resource string) ([]api.Secret, error) {
	progress, err := api.Settle.Call(ctx, g.as(g.config.Self), api.SettleRequest{})
	if err != nil {
		return nil, err
	}
	for _, a := range progress.Running {
		runsOnCaller := a.Kind == cib.ActionRun && a.Node == caller.Node && a.Agent.Class != "stonith"
		if runsOnCaller && resource != "" && cib.BaseName(a.Resource) == resource {
			return api.HeldSecrets.Call(ctx, g.as(g.config.Self), resource)
		}
	}
	return nil, deny(caller, "have the secrets of %.80q, which it is not acting on", resource)
}

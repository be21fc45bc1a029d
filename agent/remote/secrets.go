package remote

import (
	"context"
	"log/slog"
	"time"

	"systole/executor/secrets"
	"systole/internal/api"
)

// fetchPatience bounds how long an action waits for its secrets. Without an answer, it uses those that the node has.
const fetchPatience = 5 * time.Second

// secretKeeper has the secrets of the resources that are probed or run on a remote node, and no others.
type secretKeeper struct {
	folder secrets.Folder
	links  api.Transport
	log    *slog.Logger
}

// fetch asks the cluster for a resource's secrets.
func (k secretKeeper) fetch(ctx context.Context, resource string) {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	held, err := api.HeldSecrets.Call(ctx, k.links, resource)
	if err == nil {
		err = k.folder.Update(held...)
	}
	if err != nil {
		k.log.Warn("cannot fetch the secrets of a resource", "resource", resource, "error", err)
	}
}

// store takes a new value of a secret that the node has.
func (k secretKeeper) store(_ context.Context, _ api.Caller, secret api.Secret) (api.None, error) {
	if _, held := k.folder.Held(secret.Resource, secret.Name); !held {
		return api.None{}, nil
	}
	return api.None{}, k.folder.Update(secret)
}

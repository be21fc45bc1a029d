package ops

import (
	"bytes"
	"context"

	"systole/cib"
	"systole/executor/secrets"
	"systole/internal/api"
)

// PutSecret stores a secret on the nodes, or removes one that has no value. With a CIB file, it does so on this node alone.
// It says which nodes missed it, and will fetch it before they next start the resource.
func (c *Cluster) PutSecret(ctx context.Context, secret api.Secret) (missed string, err error) {
	if !c.IsLive() {
		return "", secrets.Local().Write(secret)
	}
	return act(ctx, c, api.PutSecret, secret)
}

// Stash makes a primitive's parameter refer to the nodes' files, and takes its value out of the stacks' records too.
func (d *Draft) Stash(ctx context.Context, parameters cib.Sets, name string) error {
	value := parameters.Values().Get(name)
	if _, _, err := parameters.Put(name, cib.KeptOnNode); err != nil || value == cib.KeptOnNode {
		return err
	}
	// If these are of a later revision than the draft, its commit fails, and the edit begins again.
	all, _, err := d.cluster.Stacks(ctx)
	if err != nil {
		return err
	}
	for _, s := range all {
		before, _ := s.Record()
		s.Stash(cib.ParameterKey{Resource: parameters.Owner.ID(), Name: name}, value)
		record, err := s.Record()
		if err != nil {
			return err
		}
		if !bytes.Equal(before, record) {
			d.Stacks = append(d.Stacks, api.Stack{Name: s.Name, Record: record})
		}
	}
	return nil
}

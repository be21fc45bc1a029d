package ops

import (
	"bytes"
	"context"

	"systole/cib"
	"systole/executor/secrets"
	"systole/internal/api"
)

// PutSecret stores a secret on the nodes, or removes it if it has no value. With a CIB file, it does so on this node alone.
// It returns the nodes that could not be reached, which will fetch the secret before they next start the resource.
func (c *Cluster) PutSecret(ctx context.Context, secret api.Secret) (missed string, err error) {
	if !c.IsLive() {
		return "", secrets.Local().Write(secret)
	}
	return act(ctx, c, api.PutSecret, secret)
}

// Stash replaces a parameter's value by a reference to the secret files
// on the nodes. It also removes the value from the stacks' records.
func (d *Draft) Stash(ctx context.Context, parameters cib.Sets, name string) error {
	value := parameters.Values().Get(name)
	if _, _, err := parameters.Put(name, cib.KeptOnNode); err != nil || value == cib.KeptOnNode {
		return err
	}
	// If the stacks are from a later revision than the draft, the commit fails and the edit is repeated.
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

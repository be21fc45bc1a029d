package state

import (
	"slices"
	"strings"

	"systole/cib"
)

// Difference is how an operation's parameters differ from those that it ran with.
type Difference uint8

// The differences, from the least to the greatest.
const (
	Unchanged Difference = iota
	// Reloadable differences are all in parameters that the agent can take up while the resource runs.
	Reloadable
	Changed
)

// usualSecrets are the parameters that count as secret where an agent has named none.
const usualSecrets = "passwd password"

// Compare compares the parameters that an operation ran with against the
// resource's present definition. host is as for [Cluster.CallParams].
func (c *Cluster) Compare(r *Resource, op *cib.Operation, n, host *Node) Difference {
	difference := c.compareDigests(r, op, n, host)
	if difference != Unchanged && c.status.Blanked && op.Digests.Secure == c.digestWithoutSecrets(r, op, n, host) {
		return Unchanged
	}
	return difference
}

func (c *Cluster) compareDigests(r *Resource, op *cib.Operation, n, host *Node) Difference {
	k, recorded := c.Call(r, op.Task, op.Interval, n), op.Digests
	canReload := recorded.Restart != ""
	switch {
	case canReload && recorded.Restart != cib.Digest(only(c.CallParams(r, k, n, host), recorded.RestartNames)):
		return Changed
	case recorded.All == c.callDigest(r, k, n, host):
		return Unchanged
	case !canReload || k.hasOwnParams():
		// A reload is not given the parameters of a start, so it cannot put them in force.
		return Changed
	case recorded.All == c.callDigest(r, c.Call(r, cib.TaskReloadAgent, 0, n), n, host):
		// The history entry is that of a reload, which has replaced the start's and includes the reload's own parameters.
		return Unchanged
	}
	return Reloadable
}

func (c *Cluster) callDigest(r *Resource, k *Call, n, host *Node) string {
	if k.digest == "" || !k.paramsFixed {
		k.digest = cib.Digest(cib.Digested(c.CallParams(r, k, n, host), k.interval, k.meta))
	}
	return k.digest
}

// digestWithoutSecrets leaves out the parameters that a shared copy of a CIB has blanked.
func (c *Cluster) digestWithoutSecrets(r *Resource, op *cib.Operation, n, host *Node) string {
	k := c.Call(r, op.Task, op.Interval, n)
	params := cib.Digested(c.CallParams(r, k, n, host), k.interval, k.meta)
	if cib.CompareVersions(op.FeatureSet, "3.16.0") < 0 {
		params = c.Params(r, n) // Older histories cover only the parameters that the resource's agent is given.
		if r.IsFenceDevice() {
			params = withoutFencerOptions(params)
		}
	}
	if op.Digests.SecureNames == "" {
		return cib.Digest(without(params, usualSecrets))
	}
	return cib.Digest(without(params, op.Digests.SecureNames))
}

// DeviceDigests gives the entries by which a node's attributes record that a
// device unfenced it: one for all parameters, and one without the secrets.
func (c *Cluster) DeviceDigests(device *Resource, n *Node) (all, secure string) {
	params, prefix := c.Params(device, n), device.id+":"+device.Agent().Type+":"
	return prefix + cib.Digest(params) + ",", prefix + cib.Digest(withoutFencerOptions(without(params, usualSecrets))) + ","
}

// only keeps the parameters that are in a list of names, with spaces between them.
func only(params cib.Pairs, names string) cib.Pairs {
	list := strings.Fields(names)
	return slices.DeleteFunc(slices.Clone(params), func(p cib.Pair) bool { return !slices.Contains(list, p.Name) })
}

// without is the opposite of only.
func without(params cib.Pairs, names string) cib.Pairs {
	list := strings.Fields(names)
	return slices.DeleteFunc(slices.Clone(params), func(p cib.Pair) bool { return slices.Contains(list, p.Name) })
}

// withoutFencerOptions drops the parameters of a fence device that its agent never sees.
func withoutFencerOptions(params cib.Pairs) cib.Pairs {
	return slices.DeleteFunc(without(params, "provides stonith-timeout"), func(p cib.Pair) bool {
		return strings.HasPrefix(p.Name, "pcmk_")
	})
}

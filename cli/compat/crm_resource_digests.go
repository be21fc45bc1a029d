package compat

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
)

// lastOperation returns the last one-off operation of the resource on --node, or a start if there is none.
func (v *resourceCall) lastOperation() cib.Operation {
	for _, node := range v.state.Status.Nodes {
		for _, history := range node.Resources {
			if node.Name != v.node || history.ID != v.resource().HistoryID {
				continue
			}
			isLast := func(op cib.Operation) bool { return op.ID == cib.LastSlot(history.ID) }
			if i := slices.IndexFunc(history.Operations, isLast); i >= 0 {
				return history.Operations[i]
			}
		}
	}
	return cib.Operation{Task: cib.TaskStart}
}

// digests shows the digests that the resource's last operation on a node would have now.
func (v *resourceCall) digests(string) error {
	overrides, err := namedValues(v.args)
	switch {
	case err != nil:
		return err
	case v.node == "":
		return usagef("--digests needs --node")
	case v.resource().Kind != cib.KindPrimitive:
		return exitf(exitUnimplemented, "only a primitive has digests")
	}
	const metaPrefix, timeout = "CRM_meta_", "CRM_meta_timeout"
	last, interval := v.lastOperation(), cib.DurationOr(overrides.Get(metaPrefix+"interval")+"ms", 0)
	action := v.seen.Action(v.resource(), last.Task, interval, v.node)
	params := slices.DeleteFunc(overrides.Fill(action.Params), func(p cib.Pair) bool {
		return strings.HasPrefix(p.Name, metaPrefix)
	})
	if interval > 0 { // Of the meta attributes, only a recurring operation's timeout is part of a digest.
		milliseconds := cmp.Or(overrides.Get(timeout), strconv.FormatInt(action.Timeout.Milliseconds(), 10))
		params = append(params, cib.Pair{Name: timeout, Value: milliseconds})
	}
	result := cib.NewElement("digests", "resource", v.resource().ID, "node", v.node, "task", string(last.Task),
		"interval", strconv.FormatInt(interval.Milliseconds(), 10)+"ms")
	show := func(kind, words string, leaveOut func(name string) bool) {
		kept := slices.DeleteFunc(slices.Clone(params), func(p cib.Pair) bool { return leaveOut(p.Name) })
		v.printf("%s (%s parameters)\n", cib.Digest(kept), words)
		e := result.Add("digest", "type", kind, "hash", cib.Digest(kept)).Add("parameters")
		for _, pair := range kept {
			e.Set(pair.Name, pair.Value)
		}
	}
	show("all", "all", func(string) bool { return false })
	private := strings.Fields(cmp.Or(last.Digests.SecureNames, "passwd password user"))
	show("nonprivate", "non-private", func(name string) bool {
		_, isFenceOption := cib.FenceDeviceOptions.Find(name)
		return name == timeout || isFenceOption || slices.Contains(private, name)
	})
	if last.Digests.Restart != "" {
		restarting := strings.Fields(last.Digests.RestartNames)
		show("nonreloadable", "non-reloadable", func(name string) bool { return !slices.Contains(restarting, name) })
	}
	v.emit(result)
	return nil
}

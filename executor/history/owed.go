package history

import (
	"slices"

	"systole/cib"
)

// owed returns the "post" notifications that a resource waits for after an
// action. The node keeps them because no plan outlives its elected node.
func owed(record cib.Record, a *cib.Action) []cib.Action {
	half, about := a.Meta.Get("notify_type"), a.Meta.Get("notify_operation")
	switch {
	case a.Task == cib.TaskStop:
		return nil
	case a.Task == cib.TaskStart && a.Meta.Get("notify_start_resource") != "":
		half, about = "pre", string(cib.TaskStart)
	case a.Task != cib.TaskNotify:
		return record.Owed
	}
	rest := slices.DeleteFunc(slices.Clone(record.Owed), func(post cib.Action) bool { return post.Meta.Get("notify_operation") == about })
	if half != "pre" {
		return rest
	}
	post := *a
	post.Task, post.Meta = cib.TaskNotify, cib.Pairs{{Name: "notify_type", Value: "post"}, {Name: "notify_operation", Value: about}}.Fill(a.Meta)
	return append(rest, post)
}

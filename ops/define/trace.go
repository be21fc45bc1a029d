package define

import (
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/phrase"
)

// Trace turns on a shell trace for some of a resource's actions, or for all if tasks is empty. This replaces
// any earlier choice. For a group, clone or bundle it applies to each primitive inside. Nothing is restarted.
func (d *Document) Trace(id string, tasks []cib.Task) error {
	var names []string
	for _, task := range tasks {
		if !slices.Contains(plannedTasks(), task) {
			return invalid("the cluster runs no action %q", task)
		}
		names = append(names, string(task))
	}
	if len(tasks) == 0 {
		return d.setTrace(id, cib.TraceAll, func(string) bool { return true })
	}
	return d.setTrace(id, strings.Join(names, ","), func(task string) bool { return slices.Contains(names, task) })
}

// Untrace ends the tracing of a resource.
func (d *Document) Untrace(id string) error {
	return d.setTrace(id, "", func(string) bool { return false })
}

func (d *Document) setTrace(id, meta string, traced func(task string) bool) error {
	resource, _, err := d.Resource(id)
	if err != nil {
		return err
	}
	for primitive := range cib.NewElement("").Append(resource).Walk() {
		if primitive.Name != "primitive" {
			continue
		}
		d.SetPairs(primitive, cib.MetaAttributes, cib.Pairs{{Name: cib.TraceMeta, Value: meta}})
		for op := range primitive.Child("operations").Named("op") {
			// Only recurring operations get the parameter. On any other it would
			// count as the resource's own, and cause a restart.
			if cib.DurationOr(op.Get("interval"), 0) > 0 {
				on := phrase.Either(traced(op.Get("name")), "1", "")
				d.SetPairs(op, cib.InstanceAttributes, cib.Pairs{{Name: cib.TraceParameter, Value: on}})
			}
		}
	}
	return nil
}

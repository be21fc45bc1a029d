package alert

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"systole/cib"
)

// Event is something that alert agents may be told of.
type Event struct {
	kind cib.AlertKind
	// details are its CRM_alert_ variables, without that prefix.
	details cib.Pairs
}

func event(kind cib.AlertKind, namesAndValues ...string) Event {
	e := Event{kind: kind}
	for pair := range slices.Chunk(namesAndValues, 2) {
		e.details = append(e.details, cib.Pair{Name: pair[0], Value: pair[1]})
	}
	return e
}

// Node is the event of a node that has joined the cluster, or was lost to it.
func Node(name, id string, member bool) Event {
	state := "lost"
	if member {
		state = "member"
	}
	return event(cib.AlertNode, "node", name, "nodeid", id, "desc", state)
}

// Fencing is the event of an attempt to fence a node. failure is "" if it succeeded.
func Fencing(target string, action cib.Task, runner, failure string) Event {
	outcome, code := "OK", "0"
	if failure != "" {
		outcome, code = failure, "1"
	}
	return event(cib.AlertFencing, "node", target, "task", string(action), "rc", code,
		"desc", fmt.Sprintf("Operation %s of %s by %s: %s", action, target, runner, outcome))
}

// Resource is the event of an operation's result. A probe that only confirms that
// a resource is stopped is no event.
func Resource(node, resource string, result cib.Operation) (Event, bool) {
	description := result.Code.String()
	if result.Outcome != cib.OutcomeDone {
		description = result.Outcome.String()
	}
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return event(cib.AlertResource, "node", node, "rsc", resource, "task", string(result.Task), "desc", description,
		"interval", number(result.Interval.Milliseconds()), "exec_time", number(result.Took.Milliseconds()),
		"rc", number(int64(result.Code)), "target_rc", number(int64(result.Expect)), "status", number(int64(result.Outcome)),
	), result.Task != cib.TaskMonitor || result.Interval > 0 || !result.AsExpected()
}

// Attribute is the event of a transient attribute's new value, "" if it was deleted.
func Attribute(node, id, name, value string) Event {
	return event(cib.AlertAttribute, "node", node, "nodeid", id, "attribute_name", name, "attribute_value", value)
}

func (e Event) interests(alert *cib.Alert) bool {
	return slices.Contains(alert.Kinds, e.kind) && (e.kind != cib.AlertAttribute ||
		len(alert.Attributes) == 0 || slices.Contains(alert.Attributes, e.details.Get("attribute_name")))
}

// variables returns what an alert's agent finds in its environment.
func (e Event) variables(alert *cib.Alert, version string, sequence int, at time.Time) []string {
	var variables []string
	for _, p := range alert.Variables {
		variables = append(variables, p.Name+"="+p.Value)
	}
	common := event(e.kind, "kind", string(e.kind), "version", version, "recipient", alert.Recipient,
		"node_sequence", strconv.Itoa(sequence), "timestamp", timestamp(alert.TimestampFormat, at),
		"timestamp_epoch", strconv.FormatInt(at.Unix(), 10), "timestamp_usec", strconv.Itoa(at.Nanosecond()/1000))
	for _, p := range slices.Concat(common.details, e.details) {
		variables = append(variables, "CRM_alert_"+p.Name+"="+p.Value)
	}
	return variables
}

// timestamp formats a time as date(1) does, where %3N and %03N are milliseconds.
func timestamp(format string, at time.Time) string {
	fraction := fmt.Sprintf("%09d", at.Nanosecond())
	replacements := []string{"%%", "%%", "%N", fraction}
	for digits := 1; digits <= len(fraction); digits++ {
		width := strconv.Itoa(digits)
		replacements = append(replacements, "%"+width+"N", fraction[:digits], "%0"+width+"N", fraction[:digits])
	}
	return timefmt.Format(at, strings.NewReplacer(replacements...).Replace(format))
}

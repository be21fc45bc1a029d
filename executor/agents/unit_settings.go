package agents

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"systole/cib"
)

// unitMargin is how much longer than systemd the cluster waits, so that systemd is the first to give up.
const unitMargin = 10 * time.Second

// suggestUnitTimeouts lengthens the suggested start and stop to what systemd itself allows the unit and its parts.
// A stop that the cluster gives up on fences the node. Where systemd cannot be asked, the suggestions stay.
func suggestUnitTimeouts(ctx context.Context, metadata *Metadata) {
	agent := Concrete(metadata.Agent)
	if agent.Class != ClassSystemd || !SystemdRuns() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	units := []string{UnitName(agent.Type)}
	for _, parts := range unitProperty(ctx, "ConsistsOf", units) {
		units = append(units, strings.Fields(parts)...)
	}
	for i, action := range metadata.Actions {
		property, applies := map[string]string{"start": "TimeoutStartUSec", "stop": "TimeoutStopUSec"}[action.Name]
		if !applies {
			continue
		}
		longest := cib.DurationOr(action.Timeout, 0)
		for _, span := range unitProperty(ctx, property, units) {
			longest = max(longest, parseSpan(span)+unitMargin)
		}
		metadata.Actions[i].Timeout = fmt.Sprintf("%.0fs", longest.Seconds())
	}
}

// unitProperty returns a line for each of the units that has the property.
func unitProperty(ctx context.Context, property string, units []string) []string {
	output, _ := exec.CommandContext(ctx, "systemctl",
		append([]string{"show", "--value", "--property=" + property, "--"}, units...)...).Output()
	return strings.Split(string(output), "\n")
}

// parseSpan reads a time as systemctl shows it, such as "1h 30min". It gives 0 for "infinity".
func parseSpan(text string) (total time.Duration) {
	for word := range strings.FieldsSeq(text) {
		if days, inDays := strings.CutSuffix(word, "d"); inDays {
			total += 24 * cib.DurationOr(days+"h", 0)
		} else {
			total += cib.DurationOr(word, 0)
		}
	}
	return total
}

// StartedAtBoot returns the ids of the primitives, among some resources and inside them, whose units this node's
// systemd is set to start by itself. A node that boots would run them beside the node that the cluster has chosen.
func StartedAtBoot(ctx context.Context, resources []*cib.Resource) (ids []string) {
	for _, r := range resources {
		// A clone is meant to run on every node, and a bundle's resource runs in its containers.
		if r.Kind == cib.KindGroup {
			ids = append(ids, StartedAtBoot(ctx, r.Children)...)
		}
		if agent := Concrete(r.Agent); agent.Class == ClassSystemd && SystemdRuns() {
			if unitProperty(ctx, "UnitFileState", []string{UnitName(agent.Type)})[0] == "enabled" {
				ids = append(ids, r.ID)
			}
		}
	}
	return ids
}

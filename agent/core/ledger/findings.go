package ledger

import (
	"slices"

	"systole/agent/core/watchdog"
	"systole/internal/api"
)

// Promise returns the watchdog timeout and the shared disks that the node has reported.
func (m Member) Promise() watchdog.Promise {
	return watchdog.Promise{Watchdog: m.Watchdog, Disks: m.Disks}
}

// maxFindings bounds the findings, since those of deleted devices stay. The oldest go first.
const maxFindings = 10000

// Assess drops some findings, and then sets others. A finding replaces the one of its kind for its device and node.
type Assess struct{ Drop, Set []api.DeviceFinding }

func (s *State) assess(c Assess) {
	changed := slices.Concat(c.Drop, c.Set)
	if len(changed) == 0 {
		return
	}
	kept := slices.DeleteFunc(slices.Clone(s.Findings), func(old api.DeviceFinding) bool {
		return slices.ContainsFunc(changed, func(f api.DeviceFinding) bool {
			return f.Device == old.Device && f.Node == old.Node && f.Kind == old.Kind
		})
	})
	kept = append(kept, c.Set...)
	s.Findings = kept[max(0, len(kept)-maxFindings):]
}

package pair

import (
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
)

// Record returns the commands that the survivor adds to its log. done is its fencing of the peer, or nil if it needed none.
func Record(s Situation, done *api.Fence, now time.Time) (commands []ledger.Command) {
	if s.fencedByOrder() {
		commands = append(commands, ledger.Command{Conclude: s.Result})
	}
	for _, a := range s.Logged.Attempts {
		// The elected node may have logged an attempt that was never committed.
		// No node has begun that, and a peer that is off runs none.
		uncommitted := a.Runner == s.Self &&
			!slices.ContainsFunc(s.Applied.Attempts, func(b ledger.Attempt) bool { return b.ID == a.ID })
		if a.Open() && done != nil && (uncommitted || a.Runner == s.Peer) {
			commands = append(commands, ledger.Command{Conclude: &ledger.Conclude{
				ID: a.ID, At: now, Error: "the pair was parted before it ended",
			}})
		}
	}
	if done != nil {
		fence := *done
		fence.Target, fence.Boot, fence.Origin, fence.State = s.Peer, s.Logged.Members[s.Peer].Boot, s.Self, api.FenceDone
		commands = append(commands, ledger.Command{Intend: &ledger.Attempt{Fence: fence}})
	}
	return append(commands, ledger.Command{FirstShot: &ledger.FirstShot{Node: s.Self}})
}

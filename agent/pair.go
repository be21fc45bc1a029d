package agent

import "systole/agent/pair"

// keepPair lets a cluster of two go on when one is lost.
func (d *daemon) keepPair() {
	d.pair = pair.NewRunner(pair.Config{
		Self: d.Self, Identity: d.claim.Identity, Store: d.Store, Heartbeats: d.Heartbeats, Runner: d.Runner, Fences: d.Fences, Logger: d.Logger,
	})
	d.server.ConfirmAlone = d.pair.Confirm
	d.tasks = append(d.tasks, d.pair.Run)
}

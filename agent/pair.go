package agent

import "systole/agent/pair"

// keepPair lets a cluster of two go on when one is lost.
func (d *daemon) keepPair() {
	half := pair.NewRunner(pair.Config{Self: d.Self, Store: d.Store, Heartbeats: d.Heartbeats, Runner: d.Runner, Fences: d.Fences})
	d.tasks = append(d.tasks, half.Run)
}

package fence

import (
	"time"

	"systole/cib"
)

// Slowest returns the longest that any device has taken to answer this node.
func (r *Runner) Slowest() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.slowest
}

func (r *Runner) noteAnswer(took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.slowest = max(r.slowest, took)
}

// LongestDelay returns how long a runner's devices may wait on purpose before its first way has
// fenced a target: by pcmk_delay_base and pcmk_delay_max, and by the stock agents' own delay.
func LongestDelay(t Topology, target Target, runner string, action cib.Task) (total time.Duration) {
	if ways := Candidates(t, target, runner); len(ways) > 0 {
		for _, device := range ways[0] {
			o := options(device.Params)
			_, longest := o.delay(action, target.Name)
			total += longest + duration(o.get("delay"))
		}
	}
	return total
}

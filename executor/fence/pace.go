package fence

import "time"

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

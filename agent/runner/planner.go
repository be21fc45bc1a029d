package runner

import (
	"context"
	"slices"
	"time"

	"systole/agent/core/controller"
)

// The scheduler cannot be interrupted, so a job that the controller has dropped runs on to its end.
// The next job waits for it, unless the next is for another configuration and the dropped one has
// run for overtakeAfter: the admin may just have removed what made it slow.
const (
	overtakeAfter  = time.Second
	maxRunningJobs = 4
)

// planner runs the controllers' jobs beside the runner's goroutine, which owns it.
type planner struct {
	running []runningJob
	// next is the latest job, if it has yet to begin, and owner the controller that wants it.
	next  *controller.Job
	owner *controller.Controller
}

type runningJob struct {
	*controller.Job
	began time.Duration
}

func (p *planner) mayBegin(now time.Duration) bool {
	mustWaitFor := func(job runningJob) bool { return job.Revision() == p.next.Revision() || now-job.began < overtakeAfter }
	return p.next != nil && len(p.running) < maxRunningJobs && !slices.ContainsFunc(p.running, mustWaitFor)
}

// plan takes a new job, if there is one, and begins the latest job if it may.
func (r *Runner) plan(ctx context.Context, job *controller.Job) {
	p, now := &r.planner, r.core.World.Now
	if job != nil {
		p.next, p.owner = job, r.core.Controller
	}
	if !p.mayBegin(now) {
		return
	}
	job, owner := p.next, p.owner
	p.next, p.owner, p.running = nil, nil, append(p.running, runningJob{job, now})
	// Not one of r.tasks: an agent that ends does not wait for the scheduler.
	go func() {
		job.Run()
		r.post(ctx, func() {
			p.running = slices.DeleteFunc(p.running, func(running runningJob) bool { return running.Job == job })
			owner.JobDone(job)
		})
	}()
}

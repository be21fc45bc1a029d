package controller

import (
	"slices"
	"sync"
	"time"

	"systole/agent/core/fencer"
	"systole/cib"
	"systole/internal/api"
	"systole/scheduler"
)

// A plan is made in a [Job], which the agent runs beside the loop that calls Advance,
// so that status, changes and fencing never wait for the scheduler.
//
// While a job runs, messages from sessions and changes of attributes are postponed, as if they were
// still on the network. So the job's plan matches what the controller knows when it arrives, however
// busy the nodes are. An event that cannot be postponed, such as the loss of a node or a change to
// the configuration, makes the controller drop the job and begin another.

// refreshAfter is how long a plan may go on being carried out once its own
// results have changed the history. Some actions are seen to be needed only by
// the next plan, and they should not wait for an unrelated slow start.
const refreshAfter = 250 * time.Millisecond

// Changes to the configuration that come faster than plans can be made must not keep every plan
// from being used. After maxDrops jobs in a row have been dropped for them, the next job is
// kept, unless it takes longer than slowJobTolerances times the tolerance.
const (
	maxDrops          = 3
	slowJobTolerances = 3
)

// planning says whether the current plan may be carried on, and when the next is due.
type planning struct {
	// invalid is true once something has happened that the latest plan or job did not expect.
	invalid bool
	// historyChanged is true once an expected result has changed the history. Another plan is then due at refreshAt.
	historyChanged bool
	refreshAt      time.Duration
	// recheckAt is the plan's RecheckAt, converted from the wall clock to the monotonic one.
	recheckAt time.Duration

	// job is the one whose plan is awaited, or nil. It began at jobBegan.
	job      *Job
	jobBegan time.Duration
	jobDone  bool
	// postponed are the messages that have come since the job began, oldest first.
	postponed []func()
	// drops counts the jobs in a row that were dropped for a change to the configuration.
	drops int
}

// Job is one run of the scheduler. It shares nothing with the controller that either may change.
type Job struct {
	input  Input
	config *cib.Config

	plan *scheduler.Plan
	// inspect gives the state that the plan was made from.
	inspect         func() *scheduler.State
	allowsMigration bool
}

// Revision returns the number of the configuration that the job plans for.
func (j *Job) Revision() uint64 { return j.input.Revision.Number }

// Run makes the plan. Any goroutine may call it.
func (j *Job) Run() {
	j.plan = scheduler.Schedule(j.config, j.input.Status, j.input.At)
	j.inspect = sync.OnceValue(j.plan.Inspect)
	j.allowsMigration = allowsMigration(j.config)
	if j.allowsMigration && len(j.plan.Actions) > 0 {
		j.inspect() // each start will need it
	}
}

// JobDone takes a job that has been run. One that has been dropped is ignored.
func (c *Controller) JobDone(job *Job) {
	if job == c.job {
		c.jobDone = true
	}
}

// planIsValid reports whether more of the current plan may begin.
func (c *Controller) planIsValid() bool { return !c.invalid && c.job == nil }

func (c *Controller) invalidatePlan() { c.invalid = true }

// noteHistoryChanged has the plan made again soon.
func (c *Controller) noteHistoryChanged() {
	if !c.historyChanged {
		// Planning for a large cluster should leave time for carrying the plan out.
		c.historyChanged, c.refreshAt = true, c.world.Now+refreshAfter+time.Duration(len(c.nodes))*time.Millisecond
	}
}

// takeNews runs a function that processes a message: now, or once the running job is over.
func (c *Controller) takeNews(take func()) {
	if c.job != nil {
		c.postponed = append(c.postponed, take)
		return
	}
	take()
}

// reviewConfiguration invalidates the plan if the configuration or a ticket has changed.
func (c *Controller) reviewConfiguration(before World) {
	sameTicket := func(a, b cib.TicketState) bool {
		return a.ID == b.ID && a.Granted == b.Granted && a.Standby == b.Standby
	}
	now := c.world
	switch {
	case !slices.EqualFunc(now.Ledger.Tickets, before.Ledger.Tickets, sameTicket),
		now.Options.Maintenance != before.Options.Maintenance:
		c.invalidatePlan()
	case now.Ledger.Config().Number == before.Ledger.Config().Number:
	case c.job == nil:
		c.invalidatePlan()
	case c.drops < maxDrops:
		c.drops++
		c.invalidatePlan()
	default:
		c.takeNews(c.invalidatePlan)
	}
}

func (c *Controller) mustPlan() bool {
	if c.job != nil || c.awaitedController() != nil {
		return false
	}
	if c.invalid {
		return true
	}
	recheckAt := c.current.plan.RecheckAt
	switch {
	case c.world.Now >= c.recheckAt:
		return true
	case !recheckAt.IsZero() && !c.world.Wall.Before(recheckAt):
		return true
	}
	return c.historyChanged && (c.current.remaining == 0 || c.world.Now >= c.refreshAt)
}

// awaitedController returns a controller without whose answer no plan can be made.
func (c *Controller) awaitedController() *node {
	for _, n := range c.nodes {
		if !n.remote && n.presence == awaited {
			return n
		}
	}
	return nil
}

func (c *Controller) beginJob() {
	input := Input{Revision: c.world.Ledger.Config(), Status: c.status(forPlanning), At: c.world.Wall}
	c.planning = planning{job: &Job{input: input, config: c.world.Config}, jobBegan: c.world.Now, drops: c.drops}
	c.out.Job = c.job
}

// concludeJob makes the job's plan the current one, or drops the job if it is out of date. It
// then processes the postponed messages, and reports whether it has done all that.
func (c *Controller) concludeJob() bool {
	job := c.job
	switch {
	case job == nil:
		return false
	case c.jobIsOutOfDate():
		c.job = nil
		c.invalidatePlan()
	case c.jobDone:
		c.job, c.drops = nil, 0
		c.takeUp(job)
		c.dispatch()
	default:
		return false
	}
	postponed := c.postponed
	c.postponed = nil
	for _, take := range postponed {
		take()
	}
	return true
}

func (c *Controller) jobIsOutOfDate() bool {
	if c.invalid || c.historyChanged {
		return true
	}
	slow := c.world.Now-c.jobBegan > slowJobTolerances*c.world.Peers.Timing.Tolerance
	return slow && c.job.Revision() != c.world.Ledger.Config().Number
}

// takeUp makes a job's plan the current one.
func (c *Controller) takeUp(job *Job) {
	c.orderAfterProbes(job.plan)
	c.orderHandovers(job.plan)
	c.announceArrivals(job.plan)
	next := newTransition(job)
	c.recheckAt = c.world.Now + recheckInterval(c.world.Options)
	planned := job.input
	planned.Actions = next.remaining
	c.out.Planned = &planned

	c.finishing = slices.DeleteFunc(c.transitions(), func(t *transition) bool { return !c.trimReplaced(t, next) })
	c.current = next
	if next.remaining > 0 {
		c.lastBusy = next
	} else {
		c.throttle.sweep(c.world.Now)
	}
	c.timeline.act.plannedWith(c.jobBegan, next.remaining+c.inFlight > 0)
	c.markMovesToAbsentRemotes(next)
	c.resolve(next)
	c.adoptFlights(next)
	c.demands = slices.DeleteFunc(c.demands, func(d fencer.Demand) bool { return !next.demands(d) })
	c.policy.planTakenUp(next)
}

func recheckInterval(options cib.Options) time.Duration {
	if options.RecheckInterval <= 0 {
		return 24 * time.Hour
	}
	return options.RecheckInterval
}

// adoptFlights matches the actions in flight with a new plan, which was made as if they had not begun. An action that the
// plan would begin now becomes one of its steps. Any other holds back its group until it ends and the plan is made again.
func (c *Controller) adoptFlights(t *transition) {
	if c.inFlight == 0 && len(c.finishing) == 0 {
		return
	}
	for _, old := range c.finishing {
		for i := range old.steps {
			if s := &old.steps[i]; !s.ended() && s.Kind != cib.ActionMilestone {
				t.markBusy(s.Resource, s.Node)
			}
		}
	}
	ready := map[place][]*step{}
	for _, s := range t.ready {
		ready[place{s.Node, s.Resource}] = append(ready[place{s.Node, s.Resource}], s)
	}
	for _, n := range c.nodes {
		for _, f := range n.flights {
			if !c.belongsToReplacedPlan(f) {
				t.adopt(f, ready[place{n.name, f.Action.Resource}])
			}
		}
	}
}

func (c *Controller) belongsToReplacedPlan(f *flight) bool {
	return f.step != nil && !f.step.ended() && slices.Contains(c.finishing, f.step.transition)
}

// adopt assigns an order in flight to the step that would do the same, if there is one among the given steps.
func (t *transition) adopt(f *flight, candidates []*step) {
	f.step, f.recheck = nil, false
	if !f.node.attached {
		return // the plan has seen it in the history, as pending
	}
	at := slices.IndexFunc(candidates, func(s *step) bool { return s.state == api.StepWaiting && sameAction(s.Action, &f.Action) })
	if at < 0 {
		t.markBusy(f.Action.Resource, f.Action.Node)
		return
	}
	f.step = candidates[at]
	f.step.begin()
}

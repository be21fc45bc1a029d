package procedure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
	"systole/scheduler"
)

func (r *roller) advance(ctx context.Context) error {
	switch r.state.step {
	case stepDraining:
		return r.drain(ctx)
	case stepWorking:
		return r.work(ctx)
	case stepRebooting:
		return r.reboot(ctx)
	case stepReturning:
		return r.bringBack(ctx)
	}
	return r.takeNext(ctx)
}

// takeNext waits until the cluster can do without the next node, and records what must be healthy again afterwards.
func (r *roller) takeNext(ctx context.Context) error {
	next := rollState{id: r.state.id, step: stepDraining}
	err := r.wait.until(ctx, func(ctx context.Context) (string, error) {
		now, err := view.Read(ctx, r.cluster)
		if err != nil {
			return "", err
		}
		order := inRollOrder(now, r.state.waiting)
		next.node, next.waiting, next.began = order[0], order[1:], time.Now().Unix()
		if err := now.CheckNode(next.node); err != nil {
			return "", err
		}
		next.noteHealth(now)
		why, err := obstacleToDrain(now, next.node)
		return cmp.Or(obstacleToRoll(now), why), err
	})
	if err != nil {
		return err
	}
	return r.save(ctx, "roll: "+next.node+" is "+string(next.step), next)
}

func (s *rollState) noteHealth(now *view.Cluster) {
	s.instances, s.scored = nil, nil
	for _, config := range now.Config.Resources {
		if r, _ := now.Resource(config.ID); config.Kind == cib.KindClone || config.Kind == cib.KindBundle {
			s.instances = append(s.instances, cib.Pair{Name: r.ID, Value: strconv.Itoa(len(r.Instances))})
		}
	}
	if node := now.Live.Node(s.node); node != nil {
		s.wasInStandby, s.scored = node.Standby, promotableOn(node)
	}
}

// promotableOn lists the resources that run on a node, and whose agent would let them be promoted there.
func promotableOn(node *scheduler.Node) (ids []string) {
	for _, r := range node.Running {
		if cib.ScoreOr(node.Attributes.Get("master-"+r.HistoryID), 0) > 0 {
			ids = append(ids, r.HistoryID)
		}
	}
	return ids
}

func (r *roller) drain(ctx context.Context) error {
	node := r.state.node
	if err := r.movePrimaries(ctx); err != nil {
		return err
	}
	if err := Drain(ctx, r.cluster, node, false, r.wait); err != nil {
		return err
	}
	// The services must really be up elsewhere, not only in the forecast.
	err := r.wait.until(ctx, func(ctx context.Context) (string, error) {
		now, err := view.Read(ctx, r.cluster)
		if err != nil {
			return "", err
		}
		return obstacleToRoll(now), nil
	})
	if err != nil {
		return err
	}
	job, err := r.readJob(ctx, r.jobID(stepWorking))
	if err != nil {
		return err
	}
	r.say("%s is drained", node)
	return r.enter(ctx, stepWorking, job.Boot)
}

// movePrimaries moves the node's promoted roles to nodes that the roll
// will not visit later. If that is not possible, the drain moves them.
func (r *roller) movePrimaries(ctx context.Context) error {
	now, err := view.Read(ctx, r.cluster)
	if err != nil || len(r.state.waiting) == 0 {
		return err
	}
	for _, id := range primariesOn(now, r.state.node) {
		resource, _ := now.Resource(id)
		for _, target := range resource.Hosts(cib.RoleUnpromoted) {
			if slices.Contains(r.state.waiting, target) {
				continue
			}
			_, err := Move(ctx, r.cluster, id, target, r.wait)
			if err == nil {
				break
			}
			if api.CodeOf(err) != api.CodeInvalid {
				return err
			}
		}
	}
	return nil
}

func (r *roller) jobID(step rollStep) string {
	return r.state.id + "-" + strings.Fields(string(step))[0]
}

func (r *roller) readJob(ctx context.Context, id string) (api.JobState, error) {
	return api.ReadJob.Call(ctx, api.On(r.cluster, r.state.node), id)
}

// runJob starts a job on the current node, unless the node has rebooted
// since its step began. It then waits until over returns true.
func (r *roller) runJob(
	ctx context.Context, job api.Job, what string, over func(api.JobState) bool,
) (state api.JobState, err error) {
	started := false
	err = r.wait.until(ctx, func(ctx context.Context) (_ string, err error) {
		state, err = r.readJob(ctx, job.ID)
		switch {
		case api.CodeOf(err) == api.CodeUnreachable:
			return what, nil
		case err != nil, !state.Begun && state.Boot != r.state.boot:
			return "", err
		case !started:
			_, err = api.StartJob.Call(ctx, api.On(r.cluster, r.state.node), job)
			started = err == nil
			return what, err
		}
		return phrase.Either(over(state), "", what), nil
	})
	return state, err
}

func (r *roller) work(ctx context.Context) error {
	node, boot := r.state.node, r.state.boot
	if len(r.Command) > 0 {
		// If the command reboots its node, wait until the node is back.
		over := func(job api.JobState) bool { return job.Ended && !job.ShuttingDown }
		job, err := r.runJob(ctx, api.Job{ID: r.jobID(stepWorking), Command: r.Command}, "the command on "+node, over)
		switch {
		case err != nil:
			return err
		case job.Code != 0:
			return fmt.Errorf("the command failed on %s, with the exit code %d:\n%s", node, job.Code, strings.TrimSpace(job.Output))
		case !job.Begun:
			return r.afterUnaskedReboot(ctx, job.Boot)
		}
		r.say("%s has run the command%s", node, phrase.Labelled(":\n", strings.TrimSpace(job.Output)))
		boot = job.Boot
	}
	if r.Reboot {
		return r.enter(ctx, stepRebooting, boot)
	}
	return r.enter(ctx, stepReturning, boot)
}

// afterUnaskedReboot handles a node that has rebooted before its command was seen to end. If the node left cleanly,
// the command rebooted it. If it was fenced, the command may be half done, and a resumed roll runs it again.
func (r *roller) afterUnaskedReboot(ctx context.Context, boot uint64) error {
	node := r.state.node
	fences, err := r.cluster.FenceHistory(ctx, node)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(fences, func(f api.Fence) bool { return f.Action != cib.TaskOn && f.Boot >= r.state.boot }) {
		return cmp.Or(r.enter(ctx, stepWorking, boot), fmt.Errorf("%s was fenced before its command had ended", node))
	}
	r.say("%s has rebooted while it ran the command", node)
	return r.enter(ctx, stepReturning, boot)
}

func (r *roller) reboot(ctx context.Context) error {
	node := r.state.node
	if local, _ := r.cluster.LocalNode(ctx); local == node {
		return r.handOver(ctx)
	}
	// The shutdown itself may end the job with a signal.
	const lowestSignalCode = 128
	refused := func(job api.JobState) bool { return job.Ended && job.Code != 0 && job.Code < lowestSignalCode }
	job, err := r.runJob(ctx, api.Job{ID: r.jobID(stepRebooting), Reboot: true}, node+" to reboot", refused)
	if err != nil {
		return err
	}
	if refused(job) {
		return fmt.Errorf("%s did not reboot: %s", node, strings.TrimSpace(job.Output))
	}
	r.say("%s has rebooted", node)
	return r.enter(ctx, stepReturning, job.Boot)
}

// handOver starts a job on another controller that resumes the roll. It
// prefers a controller that the roll will not visit later.
func (r *roller) handOver(ctx context.Context) error {
	identity, err := api.Identify.Call(ctx, r.cluster, api.None{})
	if err != nil {
		return err
	}
	var successor string
	for _, node := range identity.Nodes {
		able := node.Online && !node.Remote && node.Name != r.state.node
		if able && (successor == "" || slices.Contains(r.state.waiting, successor)) {
			successor = node.Name
		}
	}
	if successor == "" {
		return fmt.Errorf("no other controller is online to reboot %s, and to go on meanwhile", r.state.node)
	}
	command := []string{"systole", "cluster", "roll", "--resume", "--reboot", "--wait=" + r.wait.Timeout.String()}
	command = append(command, "--reason="+api.OriginOf(ctx).Reason, "--")
	job := api.Job{ID: r.jobID(stepRebooting) + "-" + r.state.node, Command: append(command, r.Command...)}
	if _, err := api.StartJob.Call(ctx, api.On(r.cluster, successor), job); err != nil {
		return err
	}
	r.successor = successor
	return nil
}

// bringBack lets the node work again, and waits until the cluster is as healthy as it was.
func (r *roller) bringBack(ctx context.Context) error {
	node := r.state.node
	err := r.wait.until(ctx, func(ctx context.Context) (string, error) {
		now, err := view.Read(ctx, r.cluster)
		if err != nil {
			return "", err
		}
		if member, _ := ops.MemberNamed(now.Cluster.Identity, node); !member.Online {
			return node + " to be online", nil
		}
		if live := now.Live.Node(node); live != nil && isDrained(*live) {
			return node + " to leave standby", r.cluster.Edit(ctx, "undrain "+node, r.undrain)
		}
		if missing, err := r.missingVote(ctx); missing != "" || err != nil {
			return missing, err
		}
		return r.state.missingHealth(now)
	})
	if err != nil {
		return err
	}
	r.say("%s is back, and the cluster is healthy", node)
	return r.save(ctx, "roll: "+node+" is done", rollState{id: r.state.id, waiting: r.state.waiting})
}

func (r *roller) undrain(root *cib.Element) error {
	if r.state.wasInStandby {
		return define.Open(root).SetNodePairs(r.state.node, cib.InstanceAttributes, cib.Pairs{{Name: drainedAttribute}})
	}
	return markDrained(r.state.node, false)(root)
}

func (r *roller) missingVote(ctx context.Context) (string, error) {
	membership, err := api.ShowMembership.Call(ctx, r.cluster, api.None{})
	voteless := slices.ContainsFunc(membership.Controllers, func(c api.Controller) bool {
		return c.Name == r.state.node && !c.Votes
	})
	return phrase.Either(voteless, r.state.node+" to get its vote back", ""), err
}

// missingHealth says what is not yet as healthy as before the node was
// drained, or returns "". A new failure on the node is an error.
func (s rollState) missingHealth(now *view.Cluster) (string, error) {
	for _, failure := range now.Live.Failures {
		if op := failure.Operation; failure.Node == s.node && op.Changed >= s.began {
			return "", fmt.Errorf("the %s of %s has failed on %s; see systole logs %[2]s --node %[3]s, and clean it up once it is mended",
				op.Task, failure.Resource, s.node)
		}
	}
	if progress := now.Cluster.Progress; !progress.Settled {
		return cmp.Or(view.Names(ops.Pending(progress)), "the cluster to settle"), nil
	}
	for _, before := range s.instances {
		count, _ := strconv.Atoi(before.Value)
		if r, known := now.Resource(before.Name); known && r.State != view.Disabled && len(r.Instances) < count {
			return fmt.Sprintf("%s to have %d instances again", r.ID, count), nil
		}
	}
	// A database's agent gives a replica its score once that has caught up.
	if node := now.Live.Node(s.node); node != nil {
		for _, r := range node.Running {
			if slices.Contains(s.scored, r.HistoryID) && !slices.Contains(promotableOn(node), r.HistoryID) {
				return r.HistoryID + " to be fit for promotion on " + s.node + " again", nil
			}
		}
	}
	return obstacleToRoll(now), nil
}

// AbandonRoll forgets a roll that was interrupted. It returns the roll's current node, which is left as it is.
func AbandonRoll(ctx context.Context, c *ops.Cluster) (node string, err error) {
	err = c.Edit(ctx, "give up the roll", func(root *cib.Element) error {
		state := readRoll(root)
		if state.id == "" {
			return api.Errorf(api.CodeNotFound, "there is no roll to give up")
		}
		node = state.node
		dropNotes(root, rollSet)
		return nil
	})
	return node, err
}

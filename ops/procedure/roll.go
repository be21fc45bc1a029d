package procedure

import (
	"cmp"
	"context"
	"crypto/rand"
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

// Roll takes nodes out of service one at a time, for a command, a reboot or both.
type Roll struct {
	// Nodes are all but the guests if empty.
	Nodes []string
	// Command runs on each node, as root. It is not stored, so a roll that is resumed needs it again.
	Command []string
	Reboot  bool
	// Resume goes on with the roll that was cut short.
	Resume bool
	// Done, if set, is told of each step that has ended.
	Done func(text string)
}

// rollStep is how far a roll has come with its present node.
type rollStep string

const (
	stepDraining  rollStep = "draining"
	stepWorking   rollStep = "running the command"
	stepRebooting rollStep = "rebooting"
	stepReturning rollStep = "returning"
)

// rollState is the progress of a roll. It is kept in the configuration, so that any controller can resume it.
type rollState struct {
	id string
	// waiting have yet to be taken. node is the one in hand, or empty between two.
	waiting []string
	node    string
	step    rollStep
	// boot is the node's when its step began, and began when it was taken (Unix time).
	boot  uint64
	began int64
	// wasInStandby keeps the node there afterwards.
	wasInStandby bool
	// instances has how many of each clone ran before the node was drained, and scored the promotion scores that it had.
	instances cib.Pairs
	scored    []string
}

const rollSet = cib.ReservedPrefix + "cluster-roll"

func readRoll(root *cib.Element) (s rollState) {
	pairs := readNotes(root, rollSet)
	get := func(name string) string { return pairs.Get(view.RollProperty + name) }
	s = rollState{
		id: get("id"), waiting: strings.Fields(get("waiting")), node: get("node"), step: rollStep(get("step")),
		wasInStandby: get("standby") != "", scored: strings.Fields(get("scored")),
	}
	s.boot, _ = strconv.ParseUint(get("boot"), 10, 64)
	s.began, _ = strconv.ParseInt(get("began"), 10, 64)
	for word := range strings.FieldsSeq(get("instances")) {
		id, count, _ := strings.Cut(word, "=")
		s.instances = append(s.instances, cib.Pair{Name: id, Value: count})
	}
	return s
}

func (s rollState) write(root *cib.Element) {
	dropNotes(root, rollSet)
	if s.node == "" && len(s.waiting) == 0 {
		return
	}
	var instances []string
	for _, pair := range s.instances {
		instances = append(instances, pair.Name+"="+pair.Value)
	}
	sets := notes(root, rollSet)
	for _, pair := range []cib.Pair{
		{Name: "id", Value: s.id}, {Name: "waiting", Value: strings.Join(s.waiting, " ")},
		{Name: "node", Value: s.node}, {Name: "step", Value: string(s.step)},
		{Name: "boot", Value: strconv.FormatUint(s.boot, 10)}, {Name: "began", Value: strconv.FormatInt(s.began, 10)},
		{Name: "standby", Value: phrase.Either(s.wasInStandby, "true", "")},
		{Name: "instances", Value: strings.Join(instances, " ")}, {Name: "scored", Value: strings.Join(s.scored, " ")},
	} {
		if pair.Value != "" {
			sets.Set(view.RollProperty+pair.Name, pair.Value)
		}
	}
}

// roller carries a roll out.
type roller struct {
	Roll
	cluster *ops.Cluster
	wait    Waiter
	state   rollState
}

// Run carries the roll out. It stops at the first trouble, and leaves the node in hand as it is.
// The waiter's timeout holds for each wait.
func (r Roll) Run(ctx context.Context, c *ops.Cluster, wait Waiter) error {
	if err := c.NeedLive(); err != nil {
		return err
	}
	roller := &roller{Roll: r, cluster: c, wait: wait}
	if err := roller.begin(ctx); err != nil {
		return err
	}
	for roller.state.node != "" || len(roller.state.waiting) > 0 {
		if err := roller.advance(ctx); err != nil {
			return fmt.Errorf("%w\nThe roll has stopped%s. To go on, run the same command with --resume, on any controller",
				err, phrase.Labelled(" at ", roller.state.node))
		}
	}
	return nil
}

// Order returns the nodes in the order in which the roll would take them, if it may begin.
func (r Roll) Order(now *view.Cluster) ([]string, error) {
	if state := readRoll(now.Root); state.id != "" {
		return nil, api.Errorf(api.CodeInvalid, "a roll has not ended; go on with it by --resume, or give it up by --abandon")
	}
	if why := trouble(now); why != "" {
		return nil, api.Errorf(api.CodeInvalid, "the cluster is not healthy, so no roll begins: %s", why)
	}
	var nodes []string
	for _, name := range r.Nodes {
		if err := now.CheckNode(now.SpellNode(name)); err != nil {
			return nil, err
		}
	}
	for _, node := range now.Nodes() {
		named := slices.ContainsFunc(r.Nodes, func(name string) bool { return strings.EqualFold(name, node.Name) })
		switch {
		case len(r.Nodes) > 0 && !named, len(r.Nodes) == 0 && node.Kind == "guest":
		case node.State != view.Online && node.State != view.Standby:
			return nil, api.Errorf(api.CodeInvalid, "%s is %s; mend that, or name the other nodes with --node", node.Name, node.State)
		default:
			nodes = append(nodes, node.Name)
		}
	}
	// A node that could never be drained is better found before the others have been through it.
	for _, node := range nodes {
		if why, err := obstacleToDrain(now, node); err != nil || why != "" {
			return nil, cmp.Or(err, api.Errorf(api.CodeInvalid, "no roll begins, since %s", why))
		}
	}
	return inRollOrder(now, nodes), nil
}

// inRollOrder puts the nodes with promoted resources last, so that those move only once, and
// among equals the node that runs this command, which its reboot would end.
func inRollOrder(now *view.Cluster, nodes []string) []string {
	weight := func(node string) int {
		if node == now.Cluster.Node {
			return 2*len(primariesOn(now, node)) + 1
		}
		return 2 * len(primariesOn(now, node))
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b string) int { return weight(a) - weight(b) })
}

// primariesOn lists the top-level resources that are promoted on a node.
func primariesOn(now *view.Cluster, node string) (ids []string) {
	for _, config := range now.Config.Resources {
		if r, _ := now.Resource(config.ID); r.Promotable && slices.Contains(r.Hosts(cib.RolePromoted), node) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// trouble says why no node should be taken out of a cluster, or returns "".
func trouble(now *view.Cluster) string {
	problems := now.Problems()
	switch {
	case now.Live.Options.Maintenance:
		return "it is in maintenance"
	case view.CountErrors(problems) > 0:
		return problems[0].Text
	}
	return ""
}

func (r *roller) begin(ctx context.Context) error {
	now, err := view.Read(ctx, r.cluster)
	if err != nil {
		return err
	}
	if r.Resume {
		if r.state = readRoll(now.Root); r.state.id == "" {
			return api.Errorf(api.CodeNotFound, "there is no roll to resume")
		}
		return nil
	}
	order, err := r.Order(now)
	if err != nil {
		return err
	}
	return r.save(ctx, "begin to roll "+view.Names(order), rollState{id: strings.ToLower(rand.Text()), waiting: order})
}

// save commits the next state, unless someone else has changed the roll meanwhile.
func (r *roller) save(ctx context.Context, note string, next rollState) error {
	at := func(s rollState) string { return fmt.Sprint(s.id, s.waiting, s.node, s.step) }
	err := r.wait.until(ctx, func(ctx context.Context) (string, error) {
		return "", r.cluster.Edit(ctx, note, func(root *cib.Element) error {
			// The next state is there already if the reply to an earlier try was lost.
			stored := readRoll(root)
			ended := stored.id == "" && next.node == "" && len(next.waiting) == 0
			if at(stored) != at(r.state) && at(stored) != at(next) && !ended {
				return api.Errorf(api.CodeInvalid, "someone else has changed or given up this roll")
			}
			next.write(root)
			return nil
		})
	})
	if err == nil {
		r.state = next
	}
	return err
}

// enter saves the present node's next step.
func (r *roller) enter(ctx context.Context, step rollStep, boot uint64) error {
	next := r.state
	next.step, next.boot = step, boot
	return r.save(ctx, "roll: "+next.node+" is "+string(step), next)
}

func (r *roller) say(format string, args ...any) {
	if r.Done != nil {
		r.Done(fmt.Sprintf(format, args...))
	}
}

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

// takeNext waits until the next node can be spared, and notes what must hold again afterwards.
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
		return cmp.Or(trouble(now), why), err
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
		return trouble(now), nil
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

// movePrimaries sends the node's promoted roles to nodes that will not be taken later. Where that
// cannot be, the drain moves them.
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

// runJob starts a job unless the node has rebooted since its step began, and waits until the job is over as a test says.
func (r *roller) runJob(ctx context.Context, job api.Job, what string, over func(api.JobState) bool) (state api.JobState, err error) {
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
		// A command that reboots its node is waited for until the node is back.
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

// afterUnaskedReboot deals with a node that has rebooted before its command was seen to end. If it left cleanly,
// the command did that. If it was fenced, the command may be half done, and a resumed roll runs it again.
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
		r.say("%s reboots now, which ends this command. To finish, run it with --resume, on any controller", node)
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
	voteless := slices.ContainsFunc(membership.Controllers, func(c api.Controller) bool { return c.Name == r.state.node && !c.Votes })
	return phrase.Either(voteless, r.state.node+" to get its vote back", ""), err
}

// missingHealth says what has yet to be as it was before the node was drained. A new failure on the node is an error.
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
	return trouble(now), nil
}

// AbandonRoll forgets a roll that was cut short. It returns the node that the roll had in hand, which stays as it is.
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

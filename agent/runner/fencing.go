package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"systole/agent/core"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib/fencing"
	"systole/executor/fence"
	"systole/internal/wake"
)

func (r *Runner) fence(ctx context.Context, out *core.Output) {
	world := r.core.World.World
	for _, off := range out.Off {
		r.config.Heartbeats.SawOff(off.Node, off.Boot)
	}
	for _, question := range out.Ask {
		r.tasks.Go(func() { r.ask(ctx, world.Policy, question) })
	}
	for _, attempt := range out.Attempts {
		r.tasks.Go(func() {
			result := r.attempt(ctx, world, attempt)
			r.post(ctx, func() { r.core.Result = &result })
			r.conclude(ctx, result)
		})
	}
	if out.Detained {
		r.config.Logger.Error("this node cannot leave without quorum while it runs services that it may not stop; " +
			"unless quorum returns, its watchdog resets it")
	}
	if out.FenceSelf {
		r.tasks.Go(func() {
			r.config.Logger.Error("fencing this node, since it has no quorum and no-quorum-policy says so")
			if _, err := r.FenceNow(ctx, r.config.Self, ledger.Member{}); err != nil {
				r.config.Logger.Error("this node could not fence itself, so it only stops its resources", "error", err)
			}
		})
	}
}

func (r *Runner) ask(ctx context.Context, policy *fencer.Policy, question fencer.Question) {
	limited, cancel := context.WithTimeout(ctx, policy.Timeout)
	defer cancel()
	on, err := r.config.Fences.Power(limited, question.Device, policy.Target(question.Node))
	r.post(ctx, func() {
		switch now := r.config.Heartbeats.Now(); {
		case errors.Is(err, fence.ErrNoStatus):
			r.core.Inquiry.Answer(now, question, fencer.PowerUnknown)
		case err != nil:
			r.config.Logger.Debug("no power status", "device", question.Device.ID, "node", question.Node, "error", err)
			r.core.Inquiry.Fail(now, question, err)
		case on:
			r.core.Inquiry.Answer(now, question, fencer.PowerOn)
		default:
			r.core.Inquiry.Answer(now, question, fencer.PowerOff)
		}
	})
}

// attempt runs a committed attempt, and kills its agents at its deadline.
func (r *Runner) attempt(ctx context.Context, world fencer.World, a ledger.Attempt) ledger.Conclude {
	ctx, cancel := context.WithTimeout(ctx, a.NotAfter-r.config.Heartbeats.Now())
	defer cancel()
	if ctx.Err() != nil {
		return ledger.Conclude{ID: a.ID, At: time.Now(), Error: "its deadline had passed before it could begin"}
	}
	proof := fencer.Proof{Target: ledger.Boot{Node: a.Target, Boot: a.Boot}, Attempt: a.ID}
	return r.carryOut(ctx, world.Order(a.Target, a.Action, a.Only), proof)
}

// carryOut tries each of an order's lists of devices, until one is proved to have fenced the target.
func (r *Runner) carryOut(ctx context.Context, order fencing.Order, blank fencer.Proof) ledger.Conclude {
	result, began := ledger.Conclude{ID: blank.Attempt}, time.Now()
	verify := func(ctx context.Context, report fencing.Report) error {
		proof := blank
		proof.Report, proof.Reported = report, r.config.Heartbeats.Now()
		err := r.prove(ctx, &proof)
		if errors.Is(err, fencer.ErrRanOn) {
			result.Findings = append(result.Findings, proof.Findings(r.present())...)
		}
		return err
	}
	devices, err := r.config.Fences.Fence(ctx, order, verify)
	result.Devices, result.At, result.Took = devices, time.Now(), time.Since(began)
	if err != nil {
		result.Error = err.Error()
	}
	return result
}

// present returns the world as of this moment, which may be later than the core's last turn.
func (r *Runner) present() fencer.World {
	w := r.World().World
	w.Ledger, w.Peers = r.config.Store.View().State, r.config.Heartbeats.View()
	w.Now, w.Wall = r.config.Heartbeats.Now(), time.Now()
	return w
}

// prove waits until a device's report of success has been confirmed or disproved.
func (r *Runner) prove(ctx context.Context, proof *fencer.Proof) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	remoteHeard, obeyed := proof.Reported, fence.Obeyed(ctx, proof.Report.Disks, proof.Target.Node, proof.Target.Boot)
	for {
		select {
		case <-obeyed:
			proof.Obeyed, obeyed = r.config.Heartbeats.Now(), nil
		default:
		}
		w := r.present()
		seen := w.Peers.Peer(proof.Target.Node)
		if !slices.ContainsFunc(w.Peers.Peers, func(p liveness.Peer) bool { return p.Name == seen.Name }) {
			seen = r.seeRemote(ctx, seen.Name, &remoteHeard)
			w = r.present()
			seen.Silence = w.Now - remoteHeard
		}
		if fenced, err := proof.Judge(w, seen); fenced || err != nil {
			return err
		}
		if !wake.After(ctx, w.Peers.Timing.Interval()/4) {
			return errors.New("there was no time left to see " + seen.Name + " go down")
		}
	}
}

// seeRemote calls a remote node, which sends no heartbeats here, and notes when it last answered.
func (r *Runner) seeRemote(ctx context.Context, node string, heard *time.Duration) liveness.Peer {
	ctx, cancel := context.WithTimeout(ctx, r.World().Peers.Timing.Suspicion())
	defer cancel()
	boot, err := r.SeeRemote(ctx, node)
	if err != nil {
		return liveness.Peer{Name: node, Verdict: liveness.Silent}
	}
	*heard = r.config.Heartbeats.Now()
	return liveness.Peer{Name: node, Verdict: liveness.Heard, Last: liveness.Heartbeat{Boot: boot}}
}

// conclude sends an attempt's result to the elected node, and retries for as long as that takes.
func (r *Runner) conclude(ctx context.Context, result ledger.Conclude) {
	for {
		changed := r.config.Store.View().Changed
		limited, cancel := context.WithTimeout(ctx, proposalTimeout)
		err := r.config.Store.Propose(limited, ledger.Command{Conclude: &result})
		cancel()
		if err == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(r.World().Peers.Timing.Interval()):
		}
	}
}

var errUnconfigured = errors.New("the cluster has no configuration yet")

// FenceNow runs the fence devices against a node from here, without committing an attempt. Only half of
// a pair, or a node that fences itself, may do that. logged is as in [fencer.Proof].
func (r *Runner) FenceNow(ctx context.Context, node string, logged ledger.Member) (devices []string, err error) {
	w := r.present()
	if w.Policy == nil {
		return nil, errUnconfigured
	}
	order := w.Order(node, w.Policy.Action, nil)
	ctx, cancel := context.WithTimeout(ctx, w.Budget(order)+2*logged.Grace)
	defer cancel()
	target := ledger.Boot{Node: node, Boot: w.Ledger.Members[node].Boot}
	result := r.carryOut(ctx, order, fencer.Proof{Target: target, Logged: logged})
	if result.Error != "" {
		return nil, errors.New(result.Error)
	}
	return result.Devices, nil
}

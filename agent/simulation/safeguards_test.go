package simulation

import (
	"slices"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/api"
)

// Each of these scenarios needs a safeguard that only one seed in hundreds does. integration/mutants takes that out.

func TestADeposedLeaderThatHasNotHeardOfItGivesNoOrders(t *testing.T) {
	scenario(t, shape{size: 3}, func(w *world) {
		deposed, term := w.raft.leader, w.raft.term
		// Only the streams of the consensus are held up. Heartbeats and sessions pass.
		late := arrivals{small: w.now + time.Second, bulky: w.now + time.Second}
		for i, m := range w.controllers {
			deposed.arrivals[i] = late
			m.agent.arrivals[slices.Index(w.controllers, deposed.machine)] = late
		}
		w.await(func() bool { return w.raft.term > term })
		for deposed.view.Leading && w.violation == "" {
			deposed.cleanUp(api.CleanupRequest{Refresh: true, Resources: []string{"web"}})
			w.runFor(10 * time.Millisecond)
		}
	})
}

func TestANewLeaderStartsNothingThatASilentRemoteMayJustHaveStarted(t *testing.T) {
	scenario(t, shape{size: 3, remotes: 1, unprobed: true}, func(w *world) {
		remote, leader := w.byName["n4"], w.raft.leader
		prefer := func(m *machine) {
			w.administer(func() { w.prefers["ip"] = m.name })
			w.change(time.Second)
		}
		prefer(leader.machine)
		w.recover()
		w.runFor(2 * time.Second)
		w.administer(func() { w.prefers["ip"] = remote.name })
		w.await(func() bool { return remote.active["ip"] == cib.RoleStarted })
		w.isolate(remote)
		prefer(leader.machine)
		leader.handOver(func(error) {})
		w.runFor(2 * time.Second)
	})
}

func TestNothingIsPromotedWhileThePromotedInstanceIsProbedAgain(t *testing.T) {
	scenario(t, shape{size: 3}, func(w *world) {
		promoted := w.holder(database, cib.RolePromoted)
		w.electOtherThan(promoted)
		promoted.probeDelay = 500 * time.Millisecond
		w.raft.leader.cleanUp(api.CleanupRequest{Refresh: true, Node: promoted.name, Resources: []string{database}})
		w.await(func() bool { return len(promoted.queues[database]) > 0 })
		w.administer(func() { w.standby[promoted.name] = true })
		w.runFor(time.Second)
		w.administer(func() { w.standby[promoted.name] = false })
	})
}

func TestAMigrationThatNoLeaderHasSeenEndIsFoundOnItsTarget(t *testing.T) {
	scenario(t, shape{size: 3}, func(w *world) {
		source := w.holder("vm", cib.RoleStarted)
		w.electOtherThan(source)
		target := w.followers()[1-slices.Index(w.followers(), source)]
		w.administer(func() { w.prefers["vm"] = target.name })
		w.await(func() bool { return len(source.queues["vm"]) > 0 })
		w.pause(source, 100*time.Millisecond)
		w.administer(func() { w.prefers["vm"] = source.name })
		w.await(func() bool { return target.active["vm"] == cib.RoleStarted })
		// Without quorum the source stops what it has left, and its history no longer tells of the migration.
		w.isolate(source)
		w.raft.leader.machine.powerOff("fault")
		w.runFor(3 * w.tolerance)
	})
}

func TestAPromotionUnderANewLeaderSeesWhatWasWrittenUnderTheLast(t *testing.T) {
	scenario(t, shape{size: 3}, func(w *world) {
		promoted := w.holder(database, cib.RolePromoted)
		w.lag = time.Second
		before := w.unique()
		w.administer(func() { w.standby[promoted.name] = true })
		w.await(func() bool {
			return slices.ContainsFunc(w.controllers, func(m *machine) bool { return m.position.value > before })
		})
		w.raft.leader.handOver(func(error) {})
		w.runFor(2 * time.Second)
		w.lag = 0
		w.administer(func() { w.standby[promoted.name] = false })
	})
}

func TestANodeWhoseSessionBreaksDoesNotLeaveInTheMiddleOfAnAction(t *testing.T) {
	scenario(t, shape{size: 3}, func(w *world) {
		from := w.holder("ip", cib.RoleStarted)
		to := w.controllers[(slices.Index(w.controllers, from)+1)%w.size]
		w.electOtherThan(to)
		to.startDelay = 10 * time.Second
		w.administer(func() { w.prefers["ip"] = to.name })
		w.await(func() bool { return to.active["ip"] == cib.RoleStarted })
		to.startDelay = 0
		w.administer(func() { w.maintenance = true })
		w.runFor(time.Second)
		to.agent.leave()
		w.runFor(time.Second)
		if to.session != nil {
			to.session.sever()
		}
		if w.runFor(time.Second); to.agent == nil {
			w.violate("%s has left while it was starting ip", to.name)
		}
	})
}

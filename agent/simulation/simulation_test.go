package simulation

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"systole/agent/core/fencer"
	"systole/cib"
	"systole/internal/api"
)

var (
	seeds     = flag.Uint64("seeds", 440, "how many fault schedules to run")
	firstSeed = flag.Uint64("first", 0, "the first seed")
	rounds    = flag.Uint64("rounds", 1, "run so many times the usual seeds of each scenario")
	tracing   = flag.Bool("steps", false, "print every step; use with -seeds 1")
	kinds     = flag.String("shapes", "", "run only the seeds whose shapes, as printed, match this expression")
	only      = flag.String("faults", "", "draw only the faults whose names match this expression, to meet their mixtures sooner")
	sought    = flag.String("seek", "", "stop at the first violation that has this text, and ignore others")
)

func TestMain(m *testing.M) {
	flag.Parse()
	wanted := regexp.MustCompile(*only)
	drawn = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !wanted.MatchString(f.name) })
	useLargeHeap()
	m.Run()
}

// useLargeHeap collects garbage only at a fixed size, and asks for huge pages up to there.
// A seed keeps little and allocates much, so at the usual settings a third of its time goes to memory.
func useLargeHeap() {
	size := (64 + 32*runtime.GOMAXPROCS(0)) << 20
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // a kernel without them is only slower
	runtime.GC()
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(int64(size))
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	var next, failed, shots, activations atomic.Uint64
	var workers sync.WaitGroup
	limit, wanted := uint64(10), regexp.MustCompile(*kinds)
	if *sought != "" {
		limit = 1
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1) - 1; n < *seeds && failed.Load() < limit; n = next.Add(1) - 1 {
				seed := *firstSeed + n
				if !wanted.MatchString(fmt.Sprintf("%+v", shapeOf(seed))) {
					continue
				}
				w := simulate(seed, nil)
				shots.Add(uint64(w.shots))
				activations.Add(uint64(w.activations))
				if w.violation != "" && strings.Contains(w.violation, *sought) {
					failed.Add(1)
					t.Errorf("seed %d on %+v: %.400s\nsee it with: -first %[1]d -seeds 1 -steps", seed, w.shape, w.violation)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds, %d fencings, %d starts and promotions", *seeds, shots.Load(), activations.Load())
}

func TestASeedAlwaysRunsTheSameWay(t *testing.T) {
	for seed := range uint64(2 * len(shapes)) {
		var runs [2][]string
		for i := range runs {
			simulate(seed, func(line string) { runs[i] = append(runs[i], line) })
		}
		if !slices.Equal(runs[0], runs[1]) {
			t.Errorf("seed %d ran in two ways", seed)
		}
	}
}

// quiet fails the test if a disturbance of a healthy cluster fences, starts or promotes anything.
func quiet(t *testing.T, disturb func(*world)) {
	t.Helper()
	for seed := range *rounds * uint64(2*len(shapes)) {
		var trace []string
		w := newWorld(seed, shapeOf(seed), func(line string) { trace = append(trace, line) })
		w.recover()
		w.runFor(2 * time.Second)
		before := w.activations
		trace = nil
		disturb(w)
		w.runFor(10 * time.Second)
		if trouble := w.unhealthy(); w.violation != "" || trouble != "" || w.shots > 0 || w.activations != before {
			t.Fatalf("seed %d: %s%s\n%s", seed, w.violation, trouble, strings.Join(trace, "\n"))
		}
	}
}

func TestAFreezeUnderTheToleranceChangesNothing(t *testing.T) {
	quiet(t, func(w *world) {
		for _, m := range w.controllers {
			w.pause(m, 2500*time.Millisecond)
			w.runFor(4 * time.Second)
		}
	})
}

func TestAFreezeOfEveryNodeAtOnceAccusesNobody(t *testing.T) {
	quiet(t, func(w *world) {
		for _, m := range w.machines {
			if !w.watchdogs && !w.disked {
				w.pause(m, time.Minute)
			}
		}
		w.runFor(time.Minute)
	})
}

func TestAStepOfTheWallClockChangesNothing(t *testing.T) {
	quiet(t, func(w *world) {
		w.wallStep = time.Hour
		w.runFor(5 * time.Second)
		w.wallStep = -time.Hour
	})
}

func TestOneBadLinkFencesNobody(t *testing.T) {
	quiet(t, func(w *world) {
		if w.paired() {
			return // it has no other
		}
		a, b := w.controllers[0], w.controllers[1]
		w.cut[route{a, b}], w.cut[route{b, a}] = true, true
		w.runFor(time.Minute)
	})
}

func TestRestartingEveryAgentRestartsNoService(t *testing.T) {
	quiet(t, func(w *world) {
		for _, m := range w.controllers {
			m.agent.restart()
			w.runFor(3 * time.Second)
		}
	})
}

func TestNoChangeOfTheToleranceDisturbsAnything(t *testing.T) {
	quiet(t, func(w *world) {
		for _, tolerance := range []time.Duration{time.Minute, 500 * time.Millisecond, time.Minute, 3 * time.Second} {
			w.administer(func() { w.tolerance = tolerance })
			w.runFor(w.between(3*time.Second, 4*time.Second))
		}
	})
}

func TestForgettingAnyHistoryRestartsNothing(t *testing.T) {
	quiet(t, func(w *world) {
		a, requests := w.raft.leader, []api.CleanupRequest{{Refresh: true}}
		for _, m := range w.machines {
			requests = append(requests, api.CleanupRequest{Refresh: true, Node: m.name})
			for _, id := range slices.Sorted(maps.Keys(m.active)) {
				requests = append(requests, api.CleanupRequest{Refresh: true, Resources: []string{id}})
			}
		}
		for _, request := range requests {
			a.cleanUp(request)
			w.runFor(w.between(0, time.Second))
		}
	})
}

func TestASurvivingReplicaIsToldOfEachChangeOnce(t *testing.T) {
	for seed := range *rounds * 40 {
		var trace []string
		w := newWorld(seed, shape{size: 3, bundled: true, answersStatus: true, policy: cib.QuorumStop},
			func(line string) { trace = append(trace, line) })
		w.recover()
		victim, survivor := w.byName["dbs-0"], w.byName["dbs-1"]
		if survivor.active[database] == cib.RolePromoted {
			victim, survivor = survivor, victim
		}
		if seed%2 == 1 && victim.host != w.raft.leader.machine {
			victim = victim.host
			w.isolate(victim) // a promotion would wait for the probes of a node that came back, and be announced anew
		}
		// In a tie, a later plan might choose the replica that has just been started again.
		survivor.lead, survivor.told, trace = 1, nil, nil
		w.cutPower(victim)
		// Something else makes the controller plan again and again.
		for range 30 {
			w.runFor(w.between(0, 100*time.Millisecond))
			w.administer(func() {})
		}
		w.runFor(30 * time.Second)
		clear(w.cut)
		w.recover()
		told := slices.Sorted(slices.Values(survivor.told))
		want := []string{"post-demote", "post-promote", "post-start", "post-stop", "pre-demote", "pre-promote", "pre-start", "pre-stop"}
		if w.violation != "" || !slices.Equal(told, want) {
			t.Fatalf("seed %d: %s told %v\n%s", seed, w.violation, survivor.told, strings.Join(trace, "\n"))
		}
	}
}

func TestAGuestThatDiedDuringMaintenanceIsRecovered(t *testing.T) {
	for seed := range *rounds * 10 {
		w := newWorld(seed, shape{size: 3, bundled: true, policy: cib.QuorumStop}, nil)
		w.recover()
		w.administer(func() { w.maintenance = true })
		w.runFor(5 * time.Second)
		guest := w.byName["dbs-1"]
		w.administer(func() { w.standby[guest.host.name] = true })
		w.cutPower(guest)
		w.runFor(5 * time.Second)
		if w.recover(); w.violation != "" {
			t.Errorf("seed %d: %s", seed, w.violation)
		}
	}
}

// holder returns the machine on which a resource has a role.
func (w *world) holder(id string, role cib.Role) *machine {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.active[id] == role })]
}

func (w *world) isolate(m *machine) {
	out, in := w.routes(m)
	for _, r := range append(out, in...) {
		w.cut[r] = true
	}
}

func TestARoleInsideABundleIsHeldWhileItsHostIsAway(t *testing.T) {
	for seed := range *rounds * 20 {
		w := newWorld(seed, shape{size: 3, bundled: true, policy: cib.QuorumStop}, nil)
		w.recover()
		// With no node to spare, the promotion follows no start of a container.
		spare := slices.IndexFunc(w.controllers, func(m *machine) bool {
			return m != w.byName["dbs-0"].host && m != w.byName["dbs-1"].host
		})
		w.administer(func() { w.standby[w.controllers[spare].name] = true })
		w.recover()
		w.administer(func() { w.maintenance = true })
		w.runFor(time.Second)
		host := w.holder(database, cib.RolePromoted).host
		if seed%2 == 1 {
			w.raft.leader.cleanUp(api.CleanupRequest{Refresh: true}) // so that the role is unknown for a moment
			w.runFor(w.between(0, 100*time.Millisecond))
		}
		host.agent.leave()
		if w.runFor(5 * time.Second); host.agent != nil {
			t.Fatalf("seed %d: %s has not left", seed, host.name)
		}
		w.endMaintenance()
		w.runFor(20 * time.Second)
		if w.recover(); w.violation != "" {
			t.Errorf("seed %d: %s", seed, w.violation)
		}
	}
}

func TestANodeWithoutQuorumKeepsItsWatchdogWhileItsServicesRun(t *testing.T) {
	for seed := range *rounds * 10 {
		w := newWorld(seed, shape{size: 3, watchdogs: true, policy: cib.QuorumStop}, nil)
		w.recover()
		maintenance := seed%2 == 0
		w.administer(func() { w.maintenance = maintenance })
		w.runFor(time.Second)
		m := w.holder("web", cib.RoleStarted)
		w.isolate(m)
		w.after(0, m.agent.leave)
		w.runFor(2 * time.Second)
		w.endMaintenance()
		w.runFor(20 * time.Second)
		clear(w.cut)
		if w.recover(); w.violation != "" {
			t.Errorf("seed %d: %s", seed, w.violation)
		}
	}
}

func TestAWatchdogIsWaitedForThoughTheEndOfTheAgentFeedsIt(t *testing.T) {
	for seed := range *rounds * 10 {
		w := newWorld(seed, shape{size: 3, watchdogs: true, policy: cib.QuorumIgnore}, nil)
		w.recover()
		m := w.holder("web", cib.RoleStarted)
		w.electOtherThan(m)
		elected := w.raft.leader
		demand := &fencer.Demand{Target: m.name, Action: cib.TaskReboot, Since: w.raft.state.Index}
		elected.core.Controller.RequestFence(demand)
		for deadline := w.now + time.Minute; m.resetAt-w.now > 100*time.Millisecond && w.now < deadline; {
			w.runFor(10 * time.Millisecond)
		}
		m.endAgent()
		w.runFor(20 * time.Second)
		if w.recover(); w.violation != "" || demand.Met(w.raft.state) == nil {
			t.Errorf("seed %d: %s; met by %v", seed, w.violation, demand.Met(w.raft.state))
		}
	}
}

func TestANodeDoesNotLeaveWithWhatIsMigratingToIt(t *testing.T) {
	for seed := range *rounds * 100 {
		w := newWorld(seed, shape{size: 3, policy: cib.QuorumStop}, nil)
		w.recover()
		target := w.controllers[slices.IndexFunc(w.controllers, func(m *machine) bool { return m.active["vm"] == cib.RoleUnknown })]
		w.administer(func() { w.standby[target.name] = true })
		w.recover()
		// It has nothing else to stop, and leaves as soon as the machine has arrived.
		// The source's result is still under way.
		w.lateness = 50
		w.administer(func() { w.standby[target.name], w.prefers["vm"] = false, target.name })
		for deadline := w.now + time.Minute; target.active["vm"] == cib.RoleUnknown && w.now < deadline; {
			w.runFor(time.Millisecond)
		}
		target.agent.leave()
		if w.runFor(10 * time.Second); w.violation != "" || target.agent == nil && target.active["vm"] != cib.RoleUnknown {
			t.Fatalf("seed %d: %s is gone with %v; %s", seed, target.name, target.active, w.violation)
		}
	}
}

func TestWhatALostNodeMigratesLateIsStoppedAsItWasStarted(t *testing.T) {
	scenario(t, shape{size: 3}, func(w *world) {
		source := w.holder("vm", cib.RoleStarted)
		w.electOtherThan(source)
		w.dark, w.mayHaveFailed = true, true
		w.administer(func() { w.prefers["vm"] = w.raft.leader.name })
		w.await(func() bool { return len(source.queues["vm"]) > 0 })
		w.pause(source, w.tolerance+time.Second)
		w.administer(func() { w.definitions["vm"] = definition{version: 1} })
		w.runFor(w.tolerance + 2*time.Second)
		w.dark = false
	})
}

func TestAResourceThatIsRemovedAndCleanedUpWhileItMigratesIsStopped(t *testing.T) {
	scenario(t, shape{size: 3}, func(w *world) {
		source := w.holder("vm", cib.RoleStarted)
		w.electOtherThan(source)
		w.administer(func() { w.prefers["vm"] = w.raft.leader.name })
		w.await(func() bool { return len(source.queues["vm"]) > 0 })
		w.pause(source, w.tolerance-300*time.Millisecond)
		w.administer(func() { w.definitions["vm"] = definition{absent: true} })
		w.runFor(50 * time.Millisecond)
		w.raft.leader.cleanUp(api.CleanupRequest{Refresh: true})
		w.runFor(w.tolerance)
	})
}

package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 420, "how many fault schedules to run")
	firstSeed = flag.Uint64("first", 0, "the first seed")
	tracing   = flag.Bool("steps", false, "print every step; use with -seeds 1")
)

func TestPromisesHoldUnderFaults(t *testing.T) {
	var next, failed, shots, activations atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1) - 1; n < *seeds && failed.Load() < 10; n = next.Add(1) - 1 {
				var trace func(string)
				if *tracing {
					trace = func(line string) { fmt.Println(line) }
				}
				seed := *firstSeed + n
				w := simulate(seed, trace)
				shots.Add(uint64(w.shots))
				activations.Add(uint64(w.activations))
				if w.violation != "" {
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
	for seed := range uint64(14) {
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
	for seed := range uint64(14) {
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
			if !w.watchdogs {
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

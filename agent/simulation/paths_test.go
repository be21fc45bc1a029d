package simulation

import (
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
)

// paths is what the network between the controllers does, short of a cut. The mesh is not run here. It is
// modelled as its own tests find it: a link stalls, and is made again in another way if one is left.
type paths struct {
	// roundTrip is added between all nodes.
	roundTrip time.Duration
	// noUDP and noTCP have the routes on which a firewall drops that protocol.
	noUDP, noTCP map[route]bool
	// stalledUntil is when the mesh has worked around a fault of a route.
	stalledUntil map[route]time.Duration
}

// streamsPass reports whether a link between two machines carries bytes now.
func (w *world) streamsPass(a, b *machine) bool {
	there, back := route{a, b}, route{b, a}
	overTCP, overUDP := !w.noTCP[there] && !w.noTCP[back], !w.noUDP[there] && !w.noUDP[back]
	return (overTCP || overUDP) && w.now >= max(w.stalledUntil[there], w.stalledUntil[back])
}

// stall stops the streams of some routes for as long as the mesh takes to give up a link and make another.
func (w *world) stall(routes []route) {
	if w.stalledUntil == nil {
		w.stalledUntil = map[route]time.Duration{}
	}
	for _, r := range routes {
		w.stalledUntil[r] = w.now + w.tolerance/3 + 12*w.roundTrip + w.between(0, 500*time.Millisecond)
	}
}

// someRoutes returns the routes between controllers that lead to a machine, or from it, or all.
func (w *world) someRoutes(m *machine) (routes []route) {
	kind := w.IntN(3)
	for _, from := range w.controllers {
		for _, to := range w.controllers {
			if from != to && []bool{to == m, from == m, true}[kind] {
				routes = append(routes, route{from, to})
			}
		}
	}
	return routes
}

func setOf(routes []route) map[route]bool {
	set := map[route]bool{}
	for _, r := range routes {
		set[r] = true
	}
	return set
}

func blockUDP(w *world, m *machine) { w.noUDP = setOf(w.someRoutes(m)) }

func blockTCP(w *world, m *machine) {
	routes := w.someRoutes(m)
	w.noTCP = setOf(routes)
	w.stall(routes)
}

// dropLargePackets spares the heartbeats, which are small.
func dropLargePackets(w *world, m *machine) { w.stall(w.someRoutes(m)) }

func lengthenRoundTrip(w *world, _ *machine) { w.roundTrip = w.between(0, 500*time.Millisecond) }

// mendPaths leaves the round trip, since a site does not move.
func (w *world) mendPaths() { w.paths = paths{roundTrip: w.roundTrip} }

func TestAFaultThatLeavesAPathChangesNothing(t *testing.T) {
	for name, cause := range map[string]func(*world, *machine){"UDP": blockUDP, "TCP": blockTCP, "large packets": dropLargePackets} {
		t.Run(name, func(t *testing.T) {
			quiet(t, func(w *world) {
				cause(w, w.controllers[w.IntN(w.size)])
				w.runFor(15 * time.Second)
			})
		})
	}
}

func TestALongRoundTripWithLossChangesNothing(t *testing.T) {
	quiet(t, func(w *world) {
		w.roundTrip, w.loss = 500*time.Millisecond, 10
		w.runFor(20 * time.Second)
	})
}

// onEachSize runs a scenario on settled clusters of 2, 3 and 5. The scenario returns what went wrong, or "".
func onEachSize(t *testing.T, scenario func(w *world) string) {
	t.Helper()
	for seed := range *rounds * 18 {
		var trace []string
		s := shape{size: []int{2, 3, 5}[seed%3], answersStatus: seed%2 == 0, policy: cib.QuorumStop}
		w := newWorld(seed, s, func(line string) { trace = append(trace, line) })
		w.recover()
		w.runFor(2 * time.Second)
		trace = nil
		if wrong := scenario(w); wrong != "" || w.violation != "" {
			t.Fatalf("seed %d, on %d nodes: %s%s\n%s", seed, s.size, wrong, w.violation, strings.Join(trace, "\n"))
		}
	}
}

func TestADeafNodeIsFencedSoonAfterTheTolerance(t *testing.T) {
	onEachSize(t, func(w *world) string {
		deaf := w.holder("web", cib.RoleStarted)
		_, in := w.routes(deaf)
		for _, r := range in {
			w.cut[r] = true
		}
		w.runFor(w.tolerance + time.Second)
		// In a pair the fault is the same for both, and the node with more work survives.
		if w.shots != 1 || deaf.powered && !w.paired() {
			return "the deaf node has not been fenced"
		}
		return ""
	})
}

func TestAPortThatComesBackLateIsWaitedFor(t *testing.T) {
	onEachSize(t, func(w *world) string {
		if w.paired() {
			return "" // it has no majority without the late node
		}
		for _, m := range w.controllers {
			w.isolate(m)
		}
		w.runFor(w.between(w.tolerance/2, 20*time.Second)) // a shorter outage is not noticed as one
		clear(w.cut)
		w.isolate(w.controllers[w.IntN(w.size)])
		w.runFor(w.tolerance - 500*time.Millisecond)
		clear(w.cut)
		if w.recover(); w.shots > 0 {
			return "a node was fenced"
		}
		return ""
	})
}

func TestADistantClusterFailsOver(t *testing.T) {
	onEachSize(t, func(w *world) string {
		w.roundTrip, w.loss = 500*time.Millisecond, 5
		w.runFor(3 * time.Second)
		leader := w.raft.leader.machine
		leader.powerOff("fault")
		for deadline := w.now + failoverLimit; len(w.missingServices(nil)) > 0; w.runFor(time.Second) {
			if w.now > deadline || w.violation != "" {
				return "there was no failover"
			}
		}
		if slices.ContainsFunc(w.controllers, func(m *machine) bool { return m != leader && !m.powered }) {
			return "a second node was fenced"
		}
		return ""
	})
}

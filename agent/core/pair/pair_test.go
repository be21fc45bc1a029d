package pair

import (
	"errors"
	"strings"
	"testing"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/internal/api"
	"systole/scheduler"
)

func after(state *ledger.State, commands ...ledger.Command) *ledger.State {
	for _, command := range commands {
		state, _ = state.Apply(state.Index+1, 1, command)
	}
	return state
}

func shotFor(node string) ledger.Command {
	return ledger.Command{FirstShot: &ledger.FirstShot{Node: node}}
}

// working is the situation of a, which holds the first shot, as b falls silent.
func working() Situation {
	arrivals := []ledger.Arrival{{Node: "a", Boot: 1}, {Node: "b", Boot: 1}}
	state := after(&ledger.State{}, ledger.Command{Admit: &ledger.Admit{Arrivals: arrivals}}, shotFor("a"))
	return Situation{
		Self: "a", Identity: liveness.Identity{Boot: 1},
		Surroundings: Surroundings{
			Timing: liveness.DefaultTiming, Options: cib.Options{Fencing: true, StartupFencing: true},
			Other:   liveness.Peer{Verdict: liveness.Silent},
			Devices: Devices{Measured: true},
		},
		Answered: 3 * time.Second,
		Half:     Half{Peer: "b", PeerBoot: 1, Votes: true, PeerVotes: true, Armed: 1, Applied: state, Logged: state},
	}
}

func TestHowLongANodeWaitsBeforeItGoesOn(t *testing.T) {
	const never = time.Minute
	commit := func(s *Situation, command ledger.Command) {
		s.Applied = after(s.Applied, command)
		s.Logged = s.Applied
	}
	second := func(s *Situation) { commit(s, shotFor("b")) }
	order := ledger.Command{Intend: &ledger.Attempt{
		Fence: api.Fence{Runner: "a", Target: "b", Boot: 1, Action: cib.TaskOff, State: api.FencePending}, NotAfter: time.Hour,
	}}
	departure := func(node string) ledger.Command {
		return ledger.Command{Depart: &ledger.Depart{Boots: []ledger.Boot{{Node: node, Boot: 1}}}}
	}
	for name, c := range map[string]struct {
		change func(*Situation)
		wait   time.Duration
		fence  bool
	}{
		"with the first shot": {func(*Situation) {}, 3 * time.Second, true},
		"without it":          {second, 6 * time.Second, true},
		"having passed it on": {func(s *Situation) { s.Logged = after(s.Logged, shotFor("b")) }, 12 * time.Second, true},
		"and back, uncommitted": {
			func(s *Situation) { s.Logged = after(s.Logged, shotFor("b"), shotFor("a")) }, 12 * time.Second, true,
		},
		"with a delay that is set": {
			func(s *Situation) { second(s); s.Options.PriorityFencingDelay = 15 * time.Second }, 18 * time.Second, true,
		},
		"with a slow device":      {func(s *Situation) { second(s); s.Slowest = 5 * time.Second }, 13 * time.Second, true},
		"while the peer's delays": {func(s *Situation) { second(s); s.PeersDelay = 4 * time.Second }, 10 * time.Second, true},
		"being given it":          {func(s *Situation) { second(s); s.Logged = after(s.Logged, shotFor("a")) }, 9 * time.Second, true},
		"before any drill":        {func(s *Situation) { second(s); s.Measured = false }, 13 * time.Second, true},
		"after a slow drill":      {func(s *Situation) { second(s); s.PeersTime = 9 * time.Second }, 21 * time.Second, true},
		"with its devices dark":   {func(s *Situation) { second(s); s.Answered = 0 }, never, false},
		"once they are back":      {func(s *Situation) { second(s); s.Answered = 13 * time.Second }, 26 * time.Second, true},
		"after a crash, when heard": {func(s *Situation) {
			s.Shooting, s.Other = true, liveness.Peer{Verdict: liveness.Heard, Last: liveness.Heartbeat{Boot: 1}}
		}, never, false},
		"for a peer that has booted": {func(s *Situation) { second(s); s.Other.Last.Boot = 2 }, 3 * time.Second, true},
		"when the device says off":   {func(s *Situation) { second(s); s.Other.Off = true }, 0, true},
		"with fencing off":           {func(s *Situation) { s.Options.Fencing = false }, 3 * time.Second, false},
		"after a crash in the shot":  {func(s *Situation) { s.Shooting, s.InTouch = true, true }, 0, true},
		"for a departed peer":        {func(s *Situation) { commit(s, departure("b")) }, 300 * time.Millisecond, false},
		"for one that may not know":  {func(s *Situation) { s.Logged = after(s.Logged, departure("b")) }, 3 * time.Second, true},
		"for a lost store":           {func(s *Situation) { s.Kin, s.Other.Verdict = Replaced, liveness.Heard }, 0, false},
		"for one lost in a reboot":   {func(s *Situation) { s.Kin, s.PeerBoot = Replaced, 2 }, 0, true},
		"for a peer that yields":     {func(s *Situation) { s.Kin, s.Other.Verdict = Yielded, liveness.Heard }, 0, false},
		"for one that yields before it was ever admitted": {func(s *Situation) {
			s.Applied = after(&ledger.State{}, ledger.Command{Admit: &ledger.Admit{Arrivals: []ledger.Arrival{{Node: "a", Boot: 1}}}})
			s.Logged, s.Kin, s.Other.Verdict = s.Applied, Yielded, liveness.Heard
		}, 0, false},
		"for a restarting agent": {func(s *Situation) {
			commit(s, ledger.Command{Restart: &ledger.Restart{Node: "b", Boot: 1, Grace: 30 * time.Second}})
		}, 30 * time.Second, true},
		"while its order runs": {func(s *Situation) { commit(s, order) }, never, false},
		"once that has worked": {func(s *Situation) { commit(s, order); s.Result = &ledger.Conclude{ID: s.Applied.Index} }, 0, false},
		"once that has failed": {
			func(s *Situation) { commit(s, order); s.Result = &ledger.Conclude{ID: s.Applied.Index, Error: "no"} }, 3 * time.Second, true,
		},
		"while Raft works":       {func(s *Situation) { s.InTouch = true }, never, false},
		"having begun to depart": {func(s *Situation) { s.Logged = after(s.Logged, departure("a")) }, never, false},
		"having booted alone":    {func(s *Situation) { s.Boot, s.Other.Off = 2, true }, never, false},
		"without its vote":       {func(s *Situation) { s.Votes = false }, never, false},
		"as the only voter":      {func(s *Situation) { s.Boot, s.PeerVotes, s.Held = 2, false, true }, 20 * time.Second, true},
		"beside another lineage": {func(s *Situation) { s.Boot, s.PeerVotes, s.Held, s.Kin = 2, false, true, Foreign }, never, false},
	} {
		s, step := working(), Step{}
		for c.change(&s); s.Other.Silence < never; s.Other.Silence += 100 * time.Millisecond {
			if step = new(Machine).Advance(s); step.Alone != nil {
				break
			}
		}
		if fence := step.Alone != nil && step.Alone.Fence; s.Other.Silence != c.wait || fence != c.fence {
			t.Errorf("%s: it waits %s, and fences: %t", name, s.Other.Silence, fence)
		}
	}
}

func TestAFailedFenceIsReportedAndTriedAgainUntilThePeerIsHeard(t *testing.T) {
	s, m := working(), &Machine{}
	s.Other.Off = true
	m.Failed(0, errors.New("no route"))
	if step := m.Advance(s); step.Alone != nil || !strings.Contains(step.Problem, "no route") {
		t.Errorf("at once: %+v", step)
	}
	if s.Now = time.Second; m.Advance(s).Alone == nil {
		t.Error("it is not tried again")
	}
	if s.Other = (liveness.Peer{Verdict: liveness.Heard}); m.Advance(s) != (Step{}) {
		t.Error("it goes on against a peer that is heard")
	}
}

func TestTheSurvivorClosesOnlyAttemptsThatCannotAct(t *testing.T) {
	attempt := func(runner, target string) ledger.Command {
		return ledger.Command{Intend: &ledger.Attempt{
			Fence: api.Fence{Runner: runner, Target: target, Action: cib.TaskOff, State: api.FencePending},
		}}
	}
	s := working()
	s.Applied = after(s.Applied, attempt("a", "running"), attempt("b", "the peer's"))
	s.Logged = after(s.Applied, attempt("a", "uncommitted"))
	state := after(s.Logged, Record(s, &api.Fence{Action: cib.TaskOff}, time.Time{})...)
	if !state.UnderFire("running") || state.UnderFire("the peer's") || state.UnderFire("uncommitted") ||
		state.Members["b"].Standing != ledger.Fenced {
		t.Errorf("%+v", state.Attempts)
	}
}

func TestTheFirstShotFollowsTheMoreValuableWork(t *testing.T) {
	plain, promoted := &scheduler.Resource{}, &scheduler.Resource{Role: cib.RolePromoted}
	prized := &scheduler.Resource{Meta: cib.Pairs{{Name: "priority", Value: "10"}}}
	device := &scheduler.Resource{Agent: cib.Agent{Class: "stonith"}}
	type work = []*scheduler.Resource
	for name, c := range map[string]struct {
		a, b, guest work
		want        string
	}{
		"a tie leaves it":            {work{plain}, work{plain}, nil, "a"},
		"work beats none":            {work{device, device}, work{plain}, nil, "b"},
		"promoted beats more":        {work{plain, plain}, work{promoted}, nil, "b"},
		"priority beats promoted":    {work{promoted}, work{prized}, nil, "b"},
		"a guest counts as its host": {work{plain, plain}, work{plain}, work{promoted}, "b"},
	} {
		state := &scheduler.State{Nodes: []scheduler.Node{
			{Name: "a", Running: c.a}, {Name: "b", Running: c.b}, {Name: "guest", Container: "box", Host: "b", Running: c.guest},
		}}
		for self, peer := range map[string]string{"a": "b", "b": "a"} {
			if got := Deserving(state, working().Applied, self, peer); got != c.want {
				t.Errorf("%s, as %s sees it: %s", name, self, got)
			}
		}
	}
}

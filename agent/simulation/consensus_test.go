package simulation

import (
	"slices"
	"testing"
	"time"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/cib"
)

func TestNoFaultOfADiskDisturbsAService(t *testing.T) {
	quiet(t, func(w *world) {
		for _, cause := range []func(*world, *machine){stallDisks, failDisk, slowDisks, stallDisks} {
			cause(w, w.controllers[w.IntN(w.size)])
			w.administer(func() {})
			w.runFor(5 * w.tolerance)
		}
		w.mendDisks()
	})
}

// scenario runs some seeds of a story on a healthy cluster, and expects it to recover afterwards.
func scenario(t *testing.T, s shape, story func(w *world)) {
	t.Helper()
	s.policy = cib.QuorumStop
	for seed := range *rounds * 20 {
		w := newWorld(seed, s, nil)
		w.recover()
		story(w)
		clear(w.cut)
		w.mendDisks()
		if w.recover(); w.violation != "" {
			t.Fatalf("seed %d: %s", seed, w.violation)
		}
	}
}

// change has an admin make a change, and expects it to be committed within a limit.
func (w *world) change(limit time.Duration) {
	revision := w.raft.state.Config().Number
	w.unsaved = true
	for deadline := w.now + limit; w.raft.state.Config().Number == revision && w.violation == ""; w.runFor(50 * time.Millisecond) {
		if w.now > deadline {
			w.violate("no change is accepted within %s", limit)
		}
	}
}

// await runs until the moment at which something holds, and expects that within a minute.
func (w *world) await(holds func() bool) {
	for deadline := w.now + time.Minute; !holds() && w.violation == ""; w.runFor(100 * time.Microsecond) {
		if w.now > deadline {
			w.violate("the scenario has not come to its next step")
		}
	}
}

func (w *world) followers() []*machine {
	return slices.DeleteFunc(slices.Clone(w.controllers), func(m *machine) bool { return m == w.raft.leader.machine })
}

func TestDisksThatAreSlowerThanTheStallLimitStillElect(t *testing.T) {
	for _, size := range []int{2, 3, 5} {
		scenario(t, shape{size: size, bare: true}, func(w *world) {
			for _, m := range w.controllers {
				m.sync = 2 * time.Second
			}
			w.raft.leader.machine.powerOff("fault")
			w.change(40 * time.Second)
		})
	}
}

func TestAnOldImageAndANodeThatIsBehindAreNoMajority(t *testing.T) {
	scenario(t, shape{size: 3, bare: true}, func(w *world) {
		knowing, restored, behind := w.raft.leader.machine, w.followers()[0], w.followers()[1]
		old := restored.copyImage()
		w.change(time.Second)
		w.runFor(2 * time.Second)
		w.isolate(behind)
		w.runFor(500 * time.Millisecond)
		w.change(time.Second)
		knowing.powerOff("fault")
		restored.powerOff("fault")
		w.runFor(100 * time.Millisecond)
		clear(w.cut)
		restored.image = old
		restored.powerOn()
		w.unsaved = true
		w.runFor(5 * time.Second)
	})
}

func TestAChangeSurvivesAPowerCutOfAllAsSoonAsItIsAcknowledged(t *testing.T) {
	scenario(t, shape{size: 3, bare: true}, func(w *world) {
		for _, m := range w.controllers {
			m.sync = 400 * time.Millisecond
		}
		w.change(5 * time.Second)
		for _, m := range w.controllers {
			m.powerOff("fault")
		}
	})
}

func TestHalfOfAPairThatHasYieldedNeverGoesOnAlone(t *testing.T) {
	scenario(t, shape{size: 2, bare: true}, func(w *world) {
		sick, healthy := w.controllers[0], w.controllers[1]
		healthy.sync, sick.failsUntil, w.unsaved = 10*time.Millisecond, w.now+time.Minute, true
		// The link is cut before the news that the other has gone on can arrive.
		for deadline := w.now + 5*time.Second; (healthy.unsynced == nil || healthy.unsynced.Image == nil) && w.now < deadline; {
			w.runFor(time.Millisecond)
		}
		w.isolate(sick)
		w.raft.saving = nil // an admin who has asked the sick node goes to the other
		w.change(2 * time.Second)
		healthy.powerOff("fault")
		sick.failsUntil = 0
		w.runFor(15 * time.Second)
	})
}

func TestALeaderThatLearnsLateOfItsElectionAcknowledgesNothing(t *testing.T) {
	scenario(t, shape{size: 2, bare: true}, func(w *world) {
		w.runFor(2 * time.Second)
		sound, late := w.raft.leader.machine, w.followers()[0]
		term := w.raft.term + 1
		sound.sync, late.sync = 150*time.Millisecond, 10*time.Millisecond
		sound.agent.handOver(func(error) {})
		// Its disk stalls on the entry that opens its term, until the other half has gone on alone.
		w.await(func() bool { return late.unsynced != nil && len(late.unsynced.Entries) > 0 })
		w.await(func() bool {
			late.stalledUntil = w.now + time.Millisecond
			if sound.unsynced != nil && sound.unsynced.Image != nil {
				w.isolate(late)
			}
			return w.raft.stateTerm > term
		})
		w.await(func() bool { return late.agent.view.Leading })
		late.agent.propose(ledger.Command{FirstShot: &ledger.FirstShot{Node: late.name}}, func(err error) {
			if err == nil {
				w.violate("acknowledged is durable: %s acknowledged a change after it was deposed", late.name)
			}
		})
		w.runFor(time.Second)
	})
}

func TestTheSurvivorOfAPairGoesOnOnceItsStalledDiskAnswers(t *testing.T) {
	scenario(t, shape{size: 2, bare: true}, func(w *world) {
		survivor := w.controllers[w.IntN(2)]
		survivor.stalledUntil = w.now + w.between(time.Second, 20*time.Second)
		survivor.peer().powerOff("fault")
		w.change(30 * time.Second)
	})
}

func TestAPairWithOneVerySlowDiskSettlesOnTheOther(t *testing.T) {
	scenario(t, shape{size: 2, bare: true}, func(w *world) {
		w.controllers[w.IntN(2)].sync = 2 * time.Second
		w.change(10 * time.Second)
		w.runFor(10 * time.Second)
		term := w.raft.term
		for range 10 {
			w.change(time.Second)
			w.runFor(3 * time.Second)
		}
		if w.raft.term != term {
			w.violate("it went through %d more elections", w.raft.term-term)
		}
	})
}

func TestAClusterIsNotHealthyWhileAnOldStoreHoldsANodesVote(t *testing.T) {
	scenario(t, shape{size: 3, bare: true}, func(w *world) {
		reinstalled := w.followers()[0]
		reinstalled.powerOff("fault")
		reinstalled.image, reinstalled.sync = consensus.Image{}, 500*time.Millisecond
		w.recover()
		w.raft.leader.machine.powerOff("fault")
		w.change(10 * time.Second)
	})
}

func TestAStoreWithoutAVoteIsNamedThoughMessagesToItWereLost(t *testing.T) {
	scenario(t, shape{size: 3, bare: true}, func(w *world) {
		leader, reinstalled, slow := w.raft.leader, w.followers()[0], w.followers()[1]
		reinstalled.powerOff("fault")
		reinstalled.image, slow.sync = consensus.Image{}, 500*time.Millisecond
		reinstalled.powerOn()
		w.await(func() bool { return leader.view.Trouble.Wait == consensus.Votes })
		leader.consult(func() { leader.node.Lost(reinstalled.name) })
		if leader.view.Trouble.Wait != consensus.Votes {
			w.violate("the cluster counts as healthy while %s has no vote", reinstalled.name)
		}
	})
}

func TestAClusterIsFoundedAgainIfItsFounderIsRolledBackBeforeAnyOtherHasACopy(t *testing.T) {
	for seed := range *rounds * 10 {
		w := newWorld(seed, shape{size: 3, bare: true, policy: cib.QuorumStop}, nil)
		w.roundTrip = 200 * time.Millisecond
		founder := w.controllers[0]
		w.await(func() bool { return len(founder.image.Marks) > 0 })
		old := founder.copyImage()
		w.await(func() bool { return w.controllers[1].hasSeenAfter(founder.name, old.Marks[len(old.Marks)-1]) })
		founder.powerOff("fault")
		founder.image = old
		if w.recover(); w.violation != "" {
			t.Errorf("seed %d: %s", seed, w.violation)
		}
	}
}

func TestOneSlowFollowerOnADistantSiteHoldsUpNoElection(t *testing.T) {
	scenario(t, shape{size: 3, bare: true}, func(w *world) {
		w.roundTrip, w.followers()[w.IntN(2)].sync = 400*time.Millisecond, 500*time.Millisecond
		w.runFor(3 * time.Second)
		w.recover()
		w.raft.leader.machine.powerOff("fault")
		w.change(8 * time.Second)
	})
}

func TestHalfOfANewPairWhoseDiskFailsBeforeItIsAdmittedIsNotFenced(t *testing.T) {
	met := 0
	for seed := range *rounds * 40 {
		w := newWorld(seed, shape{size: 2, bare: true, policy: cib.QuorumStop}, nil)
		w.lateness = 30 // so that the two are often admitted one after the other
		w.await(func() bool { return len(w.raft.admitted) > 0 })
		w.lateness = 0
		for _, m := range w.controllers {
			if w.raft.state.Members[m.name].Standing == "" {
				m.failsUntil, w.unsaved = w.now+5*time.Second, true
				met++
			}
		}
		w.runFor(6 * time.Second)
		if w.recover(); w.violation != "" {
			t.Errorf("seed %d: %s", seed, w.violation)
		}
	}
	if met == 0 {
		t.Error("both were always admitted together")
	}
}

func TestHalvesWhoseDisksStallTogetherDoNotBothYield(t *testing.T) {
	scenario(t, shape{size: 2, bare: true}, func(w *world) {
		w.roundTrip, w.unsaved = 20*time.Millisecond, true
		for _, m := range w.controllers {
			m.stalledUntil = w.now + 5*time.Second
		}
		w.runFor(4 * time.Second)
		if w.controllers[0].armed.Store == 0 && w.controllers[1].armed.Store == 0 {
			w.violate("neither half may go on alone")
		}
	})
}

// growPair forms a pair on slow disks, adds a third controller, and returns as the leader writes its vote.
func growPair(seed uint64) *world {
	w := newWorld(seed, shape{size: 3, growing: true, bare: true, policy: cib.QuorumStop}, nil)
	third := w.controllers[2]
	w.runFor(time.Second)
	reseat := ledger.Reseat{Roster: w.fullRoster(), Joining: []string{third.name}}
	w.raft.leader.propose(ledger.Command{Reseat: &reseat}, func(error) {})
	w.runFor(3 * time.Second)
	w.roundTrip = 20 * time.Millisecond
	for _, m := range w.controllers {
		m.sync = 20 * time.Millisecond
	}
	third.powerOn()
	isChange := func(e consensus.Entry) bool { return e.Membership }
	w.await(func() bool {
		write := w.raft.leader.machine.unsynced
		return write != nil && slices.ContainsFunc(write.Entries, isChange) && third.image.Base.Index > 0
	})
	return w
}

func TestAPairOutlivesTheLossOfEitherHalfAsAThirdNodeGetsItsVote(t *testing.T) {
	for seed := range *rounds * 40 {
		w := growPair(seed)
		w.runFor(w.between(0, 70*time.Millisecond))
		w.controllers[seed%2].powerOff("fault")
		w.change(25 * time.Second)
		if w.recover(); w.violation != "" {
			t.Errorf("seed %d: %s", seed, w.violation)
		}
	}
}

func TestHalfOfAPairKeepsWhatItsPartnerCommitsWithAThirdNodeWhileItIsFenced(t *testing.T) {
	for seed := range *rounds * 10 {
		w := growPair(seed)
		leader := w.raft.leader.machine
		follower := leader.peer()
		// The leader commits the vote, and can tell nobody.
		w.await(func() bool { return len(leader.agent.view.Voters) == 3 })
		w.isolate(leader)
		w.cutAfter, w.mayHaveFailed = time.Second, true
		w.await(func() bool { return w.shots > 0 })
		clear(w.cut)
		w.isolate(follower)
		w.pause(follower, w.cutAfter) // so that it does not notice that it has lost the third node
		w.change(w.cutAfter)
		w.runFor(w.lastCut - w.now + 100*time.Millisecond)
		clear(w.cut)
		if w.recover(); w.violation != "" {
			t.Errorf("seed %d: %s", seed, w.violation)
		}
	}
}

func TestAClusterIsNotHealthyUntilANewStoreKnowsOfItsVote(t *testing.T) {
	scenario(t, shape{size: 3, bare: true}, func(w *world) {
		leader, reinstalled := w.raft.leader, w.followers()[0]
		w.roundTrip = 50 * time.Millisecond
		reinstalled.powerOff("fault")
		reinstalled.image = consensus.Image{}
		reinstalled.powerOn()
		w.await(func() bool { return leader.view.Trouble.Wait == consensus.Votes })
		w.await(func() bool { return leader.view.Trouble.Wait == consensus.NoWait && len(leader.view.Voters) == 3 })
		w.isolate(leader.machine)
		leader.machine.powerOff("fault")
		w.raft.saving = nil
		w.change(10 * time.Second)
	})
}

// The leader's disk misses that its partner's vote has been taken away, and the entries that it has sent the partner since.
func TestAPairThatDiffersOnWhoVotesStillElects(t *testing.T) {
	scenario(t, shape{size: 2, bare: true}, func(w *world) {
		w.runFor(2 * time.Second)
		returning := w.followers()[0]
		forgetful := returning.peer()
		forgetful.sync = 10 * time.Millisecond
		returning.agent.leave()
		w.await(func() bool { return len(forgetful.agent.view.Voters) == 1 })
		forgetful.stalledUntil = w.now + time.Minute
		w.await(func() bool { return returning.agent == nil })
		returning.startAgent()
		w.runFor(500 * time.Millisecond)
		forgetful.settleWrite(false)
		forgetful.endAgent()
		forgetful.stalledUntil = 0
		forgetful.startAgent()
	})
}

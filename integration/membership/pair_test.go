package membership

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
)

func confirm(t *testing.T, on, target *lab.Node) error {
	_, err := api.FenceNode.Call(t.Context(), on.Cluster(), api.FenceRequest{Target: target.Name, Confirm: true})
	return err
}

func TestASplitPairFencesTheIdleNode(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	var fenced []string
	for i, serving := range l.Controllers {
		idle := l.Controllers[1-i]
		serve(t, l, serving)
		awaitFirstShot(t, l, serving)
		mark := len(l.Journal())
		l.Cut(serving, idle)
		idle.AwaitOff()
		awaitVoters(t, serving, serving.Name)
		l.Heal()
		idle.Reboot()
		l.AwaitOnline(l.Controllers...)
		l.Settle()
		fenced = append(fenced, idle.Name)
		expectFenced(t, l, fenced...)
		if moves := l.Journal()[mark:].Of("web"); len(moves) > 0 {
			t.Fatalf("the service was disturbed: %s", moves)
		}
	}
}

// The ledger's copy of what runs where is up to a second late.
func TestLosingTheNodeThatAServiceHasJustLeftDoesNotRestartIt(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	left := l.Leader()
	serving := l.Controllers[1-slices.Index(l.Controllers, left)]
	serve(t, l, left)
	time.Sleep(2 * time.Second) // for the copy that is to be outdated
	l.Create(lab.Location("web", serving.Name, "INFINITY"))
	l.AwaitActive("web", serving.Name)
	l.Settle()
	mark := len(l.Journal())
	left.PowerOff()
	awaitVoters(t, serving, serving.Name)
	if l.Settle(); len(l.Journal()[mark:].Of("web")) > 0 {
		t.Fatalf("the service was disturbed: %s", l.Journal()[mark:])
	}
}

func TestAFixedDelayDoesNotProtectTheIdleNode(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 2})
	serving, idle := l.Controllers[0], l.Controllers[1]
	serving.StartAgent()
	idle.StartAgent()
	l.AwaitOnline(serving, idle)
	l.Create(lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1 n2", "pcmk_delay_base", "n1:0s;n2:4s"))
	serve(t, l, serving)
	awaitFirstShot(t, l, serving)
	l.Cut(serving, idle)
	awaitVoters(t, serving, serving.Name)
	expectFenced(t, l, idle.Name)
}

func TestTheSurvivorTakesOverAndTheOtherCannotGoOnAlone(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	first, second := l.Controllers[0], l.Controllers[1]
	set(t, first, "dc-deadtime", "4s")
	serve(t, l, first)
	first.PowerOff()
	l.AwaitActive("web", second.Name)
	expectFenced(t, l, first.Name)
	set(t, second, "written", "by-the-survivor")
	if history := l.State().Cluster.Fences; len(history) == 0 || history[len(history)-1].Runner != second.Name {
		t.Fatalf("the fence is not in the history: %+v", history)
	}

	if events := second.Systole("events"); !strings.Contains(events, "n1 is fenced by power") {
		t.Fatalf("the fence is not in the timeline:\n%s", events)
	}

	second.PowerOff()
	first.Reboot()
	awaitProblem(t, first, "so it stays idle")
	if err := confirm(t, first, second); api.CodeOf(err) != api.CodeNoQuorum {
		t.Fatalf("a node that lacks changes took a confirmation: %v", err)
	}
	expectFenced(t, l, first.Name)

	// The only voter fences a peer that it does not see.
	first.PowerOff()
	second.Reboot()
	l.AwaitActive("web", second.Name)
	expectFenced(t, l, first.Name, first.Name)

	first.Reboot()
	l.AwaitOnline(first, second)
	second.PowerOff()
	l.AwaitActive("web", first.Name)
	if !configured(l, "by-the-survivor") {
		t.Fatal("the survivor's change is lost")
	}
}

func TestEitherNodeOfAPairStopsAndRestartsWithoutFencing(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	serve(t, l, l.Leader())
	for range 2 {
		leaving := l.AwaitOwner("web")
		leaving.StopAgent()
		staying := l.AwaitOwner("web", leaving)
		awaitVoters(t, staying, staying.Name)
		set(t, staying, "without", leaving.Name)

		check := undisturbed(t, l)
		staying.Agent().Signal(syscall.SIGHUP)
		testenv.Eventually(t, "the restart", func() bool { return strings.Contains(staying.Log("agent"), "restarting in place") })
		leaving.StartAgent()
		l.AwaitOnline(l.Controllers...)
		check()
	}
	expectFenced(t, l)
}

func TestAnAdminConfirmsWhatTheDeviceCannot(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	dead, survivor := l.Controllers[0], l.Controllers[1]
	serve(t, l, dead)
	l.Hook("power", `[ $action = status ] || [ $action = metadata ] || exit 1`)
	dead.PowerOff()
	awaitProblem(t, survivor, "fencing it failed")
	if started := l.Journal().Only("start").Nodes(); started[len(started)-1] != dead.Name {
		t.Fatalf("started without a fence: %s", l.Journal())
	}
	l.Hook("power", `[ $action = status ] || { note trying; exec sleep 600; }`)
	testenv.Eventually(t, "the device hangs", func() bool { return len(l.Journal().Only("trying")) > 0 })
	if err := confirm(t, survivor, dead); err != nil {
		t.Fatal(err)
	}
	l.AwaitActive("web", survivor.Name)
}

func TestEitherNodeOfAPairIsFencedOnceOnRequest(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	var fenced []string
	for _, pick := range []func() *lab.Node{func() *lab.Node { return l.Followers()[0] }, l.Leader} {
		target := pick()
		other := l.Controllers[1-slices.Index(l.Controllers, target)]
		serve(t, l, target)
		// The call ends with the elected node, if that is the target.
		_, err := api.FenceNode.Call(t.Context(), other.Cluster(), api.FenceRequest{Target: target.Name})
		if api.CodeOf(err) != api.CodeUnknown && err != nil {
			t.Fatal(err)
		} else {
			t.Logf("fencing %s: %v", target, err)
		}
		l.AwaitActive("web", other.Name)
		target.Reboot()
		l.AwaitOnline(l.Controllers...)
		fenced = append(fenced, target.Name)
		expectFenced(t, l, fenced...)
	}
}

func TestAReinstalledHalfOfAPairCatchesUp(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	serving, wiped := l.Controllers[0], l.Controllers[1]
	serve(t, l, serving)
	wiped.Agent().Signal(syscall.SIGKILL)
	wiped.Agent().Wait()
	wiped.Run("rm", "-r", "/var/lib/systole/store")
	wiped.StartAgent()
	testenv.Eventually(t, "the pair goes on", func() bool { return strings.Contains(serving.Log("agent"), "going on without") })
	if !wiped.IsOn() { // on a machine so busy that the restart took the tolerance
		wiped.Reboot()
	}
	awaitVoters(t, wiped, "n1", "n2")
	l.AwaitOnline(serving, wiped)
	serving.PowerOff()
	l.AwaitActive("web", wiped.Name)
}

func TestAForcedNodeAndItsPeerNeverMergeByThemselves(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	forced, other := l.Controllers[0], l.Controllers[1]
	set(t, forced, "dc-deadtime", "4s")
	serve(t, l, other)
	refused(t, forced, "force", "cluster", "force", "--yes")
	forced.PowerOff()
	set(t, other, "written", "then-given-up")
	other.PowerOff()

	forced.Reboot()
	awaitProblem(t, forced, "systole cluster force")
	refused(t, forced, "--yes", "cluster", "force")
	retry(t, forced, "cluster", "force", "--yes")
	l.AwaitActive("web", forced.Name)

	check := undisturbed(t, l)
	other.Reboot()
	awaitProblem(t, other, "never merge by themselves")
	awaitProblem(t, forced, "never merge by themselves")
	outlast()
	retry(t, other, "cluster", "rejoin", "--yes")
	l.AwaitOnline(forced, other)
	check()
	if configured(l, "then-given-up") {
		t.Fatal("the lineages merged")
	}
}

func TestANodeThatReachesOnlyTheWitnessDisplacesNobody(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3, Setup: []string{"--witness", "n1"}})
	l.StartCluster()
	witness, elected := l.Controllers[0], l.Leader()
	serving := l.Controllers[1]
	if elected == witness {
		t.Fatal("the witness is elected")
	}
	if serving == elected {
		serving = l.Controllers[2]
	}
	serve(t, l, serving)
	check := undisturbed(t, l)
	l.Cut(serving, elected)
	outlast()
	set(t, serving, "written", "through-the-witness")
	check()

	// With the witness, the other node has a majority, and needs no first shot.
	serving.PowerOff()
	l.AwaitActive("web", elected.Name)
	expectFenced(t, l, serving.Name)
}

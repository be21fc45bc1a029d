package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
)

// serving returns a cluster of three, and the follower on which web runs.
func serving(t *testing.T) (*lab.Lab, *lab.Node) {
	t.Helper()
	l := lab.Start(t, 3)
	owner := l.Followers()[0]
	l.Create(lab.Journalled("web"), lab.Location("web", owner.Name, "100"))
	l.Settle()
	return l, owner
}

func awaitFile(t *testing.T, l *lab.Lab, name string) {
	t.Helper()
	testenv.Eventually(t, name+" exists", func() bool {
		_, err := os.Stat(filepath.Join(l.Folder, name))
		return err == nil
	})
}

func TestAnotherNodeRunsTheDeviceWhenTheFirstCannot(t *testing.T) {
	t.Parallel()
	l, owner := serving(t)
	leader := l.Leader()
	l.Hook("power", fmt.Sprintf(`[ $node != %s ] || { echo "no route to the switch" >&2; exit 1; }`, leader))
	owner.Unplug()
	l.AwaitOwner("web", owner)
	history := l.State().Cluster.Fences
	last := history[len(history)-1]
	if last.State != api.FenceDone || last.Runner == leader.Name || !strings.Contains(last.Reason, "silent for") {
		t.Errorf("the history is %+v", history)
	}
}

func TestWhenFencingFailsNothingMovesUntilAnAdminConfirms(t *testing.T) {
	t.Parallel()
	l, owner := serving(t)
	l.Hook("power", `echo "wrong password" >&2; exit 1`)
	confirm := func() error {
		_, err := l.Leader().Cluster().Fence(t.Context(), api.FenceRequest{Target: owner.Name, Confirm: true})
		return err
	}
	if confirm() == nil {
		t.Error("a running node was confirmed to be off")
	}
	owner.PowerOff()
	l.AwaitProblem("wrong password")
	expectEvents(t, l.Journal().Of("web"), "start web "+owner.Name)
	if err := confirm(); err != nil {
		t.Fatal(err)
	}
	l.AwaitOwner("web", owner)
}

func TestAFailedStopIsFollowedByFencing(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	owner := l.Leader()
	l.Create(lab.Journalled("web"), lab.Location("web", owner.Name, "100"))
	l.Settle()
	l.Hook("web", fmt.Sprintf(`[ $action-$node != stop-%s ] || exit 1`, owner))
	owner.Agent().Signal(syscall.SIGTERM)
	l.AwaitOwner("web", owner)
	if fenced := l.Fenced(); !slices.Equal(slices.Compact(fenced), []string{owner.Name}) {
		t.Errorf("fenced: %v", fenced)
	}
}

func TestALevelIsAllOffThenAllOnAndTheNextLevelIsTheFallback(t *testing.T) {
	t.Parallel()
	l, owner := serving(t)
	device := func(id string) string {
		l.Hook(id, fmt.Sprintf(`case $action in off | on | reboot) echo "$action %s" >>/mnt/calls ;; esac`, id))
		return lab.Primitive(id, "stonith:fence_lab", "", "pcmk_host_list", owner.Name, "hook", id)
	}
	l.Create(device("left"), device("right"),
		`<fencing-level id="first" index="1" target-pattern="n[0-9]" devices="power"/>`,
		`<fencing-level id="second" index="2" target-pattern="n[0-9]" devices="left,right"/>`)
	l.Settle()
	l.Hook("power", `[ $action != reboot ] || exit 1`)
	owner.Unplug()
	l.AwaitOwner("web", owner)
	if calls, _ := os.ReadFile(filepath.Join(l.Folder, "calls")); string(calls) != "off left\noff right\non left\non right\n" {
		t.Errorf("the devices were called as:\n%s", calls)
	}
}

func TestEachBootIsUnfencedOnceBeforeItGetsWork(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	l.Create(`<primitive id="disk" class="stonith" type="fence_lab">
		<instance_attributes id="disk-i"><nvpair id="disk-h" name="pcmk_host_list" value="n1 n2 n3"/></instance_attributes>
		<meta_attributes id="disk-m"><nvpair id="disk-p" name="provides" value="unfencing"/></meta_attributes></primitive>`)
	node := l.Followers()[0]
	l.Create(lab.Journalled("web"), lab.Location("web", node.Name, "INFINITY"))
	l.Settle()
	if unfenced := l.Journal().Only("unfenced").Nodes(); len(unfenced) != 3 {
		t.Fatalf("unfenced: %v", unfenced)
	}
	node.PowerOff()
	l.AwaitOwner("web", node)
	l.Settle()
	mark := len(l.Journal())
	node.Reboot()
	l.AwaitActive("web", node.Name)
	expectEvents(t, l.Journal()[mark:].Only("unfenced", "start"), fmt.Sprintf("unfenced - %s, start web %[1]s", node))
}

// Incident: a fence result arrived after its target had rebooted, and shut it down.
func TestALaterBootGetsNoWorkUntilASlowFencingHasEnded(t *testing.T) {
	t.Parallel()
	l, owner := serving(t)
	// The device has cut the power, and takes its time to say so.
	l.Hook("power", `[ $action != reboot ] || { : >/mnt/shot; until [ -e /mnt/answer ]; do sleep 0.05; done; exit 0; }`)
	owner.PowerOff()
	awaitFile(t, l, "shot")
	owner.Reboot()
	testenv.Eventually(t, "the new boot follows the elected node", func() bool {
		identity, _ := api.Identify.Call(t.Context(), owner.Cluster(), api.None{})
		return identity.Elected != ""
	})
	time.Sleep(time.Second) // nothing may happen
	expectEvents(t, l.Journal().Only("start"), "start web "+owner.Name)

	owner.WriteFile("/mnt/answer", "", 0o644)
	l.AwaitOnline(owner)
	l.Settle()
	l.AwaitActive("web", owner.Name)
	if history := l.State().Cluster.Fences; len(history) != 1 || !owner.IsOn() {
		t.Errorf("the history is %+v", history)
	}
}

func TestADeviceThatCallsALivingNodeOffIsNotBelieved(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	l.Hook("power", `[ $action != status ] || exit 2`)
	l.StartCluster()
	l.AwaitProblem(`power said "off" of a running node`)
	frozen := l.Followers()[0]
	frozen.Freeze()
	time.Sleep(time.Second)
	frozen.Thaw()
	l.Settle()
	expectEvents(t, l.Journal(), "")
}

// Incident: a starved node was shot.
func TestAShortFreezeChangesNothingAndALongOneSilencesALeader(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	setOptions(t, l, "tolerance", "6s")
	owner := l.Leader()
	l.Create(lab.Journalled("web"), lab.Location("web", owner.Name, "100"))
	l.Settle()
	owner.Freeze()
	time.Sleep(3 * time.Second)
	owner.Thaw()
	l.Settle()
	expectEvents(t, l.Journal(), "start web "+owner.Name)

	// A fabric fence cuts the node off from its data, and leaves it running. When it
	// wakes, it may only stop what it holds.
	l.Hook("power", `[ $action != reboot ] || { note fenced; note off; exit 0; }`)
	owner.Freeze()
	l.AwaitOwner("web", owner)
	mark := len(l.Journal())
	owner.Thaw()
	if code := owner.Agent().Wait(); code != 100 {
		t.Errorf("the fenced agent ended with %d", code)
	}
	expectEvents(t, l.Journal()[mark:], "stop web "+owner.Name)
}

func TestTheSideWithoutQuorumFollowsItsPolicy(t *testing.T) {
	t.Parallel()
	for policy, want := range map[cib.QuorumPolicy]string{
		cib.QuorumStop:   "demote db, stop db, stop web",
		cib.QuorumDemote: "demote db, stop web",
		cib.QuorumFreeze: "",
		cib.QuorumIgnore: "",
		cib.QuorumFence:  "off -",
	} {
		t.Run(string(policy), func(t *testing.T) {
			t.Parallel()
			l, owner := serving(t)
			l.Create(lab.Wrap("clone", "db-clone", lab.Journalled("db"), "promotable", "true", "clone-max", "1"),
				lab.Location("db-clone", owner.Name, "100"))
			setOptions(t, l, "no-quorum-policy", string(policy))
			l.AwaitPromoted("db")
			l.Settle()
			// The majority cannot fence it, so it is left to its own policy.
			l.Hook("power", fmt.Sprintf(`[ $node = %s ] || exit 1`, owner))
			mark := len(l.Journal())
			owner.Unplug()
			did := func() string {
				var done []string
				for _, event := range l.Journal()[mark:] {
					if policy != cib.QuorumFence || event.What == "off" {
						done = append(done, event.What+" "+event.Resource)
					}
				}
				slices.Sort(done)
				return strings.Join(done, ", ")
			}
			testenv.Eventually(t, "it acts alone", func() bool {
				return (!owner.IsOn() || strings.Contains(owner.Log("agent"), "acts alone")) && did() == want
			})
			time.Sleep(500 * time.Millisecond) // nothing more may happen
			if got := did(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

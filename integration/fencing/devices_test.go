package fencing

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"systole/integration/hardware"
	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestRealBoardsAreRefusedWithoutTheirNodeAndProvedByADrill(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{hardware.BoardHost}})
	hardware.InstallBoards(t, l)
	startBare(l)
	n1 := l.Node("n1")
	board := func(more ...string) string {
		return lab.Primitive("ipmi1", "stonith:fence_ipmilan", "", append(more, "ip", hardware.BoardAddress(0))...)
	}
	for _, blind := range [][]string{
		{"cibadmin", "--create", "--scope", "resources", "--xml-text", board()},
		{"cibadmin", "--create", "--scope", "resources", "--xml-text", board("pcmk_host_check", "status")},
		{"systole", "fence", "create", "ipmi1", "fence_ipmilan", "ip=192.0.2.101", "--force"},
	} {
		if result := n1.Try(blind...); result.Code == 0 || !strings.Contains(result.Stderr, "does not say whom it fences") {
			t.Errorf("%v: %s", blind, result)
		}
	}
	page, err := os.ReadFile("../../docs/getting-started.md")
	testenv.Must(t, err)
	var said string
	for _, command := range regexp.MustCompile(`systole fence (create|check|test).*`).FindAllString(string(page), -1) {
		switch {
		case strings.Contains(command, "create"):
			// The simulator does not say which ciphers it has, which ipmitool takes a long time to find out.
			command += " cipher=3"
			if strings.Contains(command, "ipmi3") {
				says(t, n1, "n3 cannot be fenced", "status")
			}
		case strings.Contains(command, "test"):
			serve(l, l.Node("n2"))
			command += " --yes"
		}
		said += n1.RunInput(hardware.BoardPassword+"\n", "sh", "-c", command)
	}
	if strings.Count(said, "ok, power on") != 3 || !strings.Contains(said, "ipmi2: ok, n2 went down within") {
		t.Errorf("the page's commands said:\n%s", said)
	}
	expectFenced(t, l, "n2")
	if got := l.Journal().Of("web").Only("stop").Nodes(); len(got) == 0 || got[0] != "n2" {
		t.Errorf("n2 was not drained first: %s", l.Journal())
	}
	l.AwaitActive("web", "n2")
	says(t, n1, "has yet to prove it for n1, n3", "doctor")
}

func TestASuccessThatLeavesTheNodeRunningLeadsToTheNextLevel(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	owner := l.Followers()[0]
	l.Hook("idle", `[ $action != reboot ] || exit 0`)
	l.Create(lab.Primitive("idle", "stonith:fence_lab", "", "pcmk_host_list", owner.Name, "hook", "idle"),
		`<fencing-level id="first" index="1" target="`+owner.Name+`" devices="idle"/>`,
		`<fencing-level id="second" index="2" target="`+owner.Name+`" devices="power"/>`)
	serve(l, owner)
	l.Hook("web", fmt.Sprintf(`[ $action-$node != stop-%s ] || exit 1`, owner))
	l.Leader().Systole("node", "standby", owner.Name)
	l.AwaitOwner("web", owner) // the lab fails the test if web ran twice
	expectFenced(t, l, owner.Name)
	says(t, l.Leader(), "idle reported that it had fenced "+owner.Name+", which ran on", "status")
}

func TestADeviceThatCallsARunningNodeOffFencesNothing(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	l.Hook("power", `case $action-$target in status-n3) exit 2 ;; reboot-n3) echo "already off"; exit 0 ;; esac`)
	l.StartCluster()
	n1, n3 := l.Node("n1"), l.Node("n3")
	serve(l, n3)
	says(t, n1, `n3 cannot be fenced, so nothing would fail over from there: power said "off" of a running node`, "status")
	says(t, n1, "be unable to fence", "simulate", "--fail-node", "n3")
	says(t, n1, "Without n3, these would be down: web; n3 cannot be fenced", "doctor")
	n1.Systole("property", "set", "no-quorum-policy=freeze")
	n3.Unplug()
	says(t, n1, "no fence device can fence n3", "status")
	if got := l.Journal().Of("web").String(); got != "start web n3" {
		t.Errorf("web went through: %s", got)
	}
}

func TestAnOffDuringAPauseEndsNoWaitUnlessTheDeviceIsTrusted(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	installAgent(l, "fence_virsh")
	startBare(l)
	l.Hook("power", `[ $action != status ] || { echo $target >>/mnt/asked; [ ! -e /mnt/moving ] || exit 2; }`)
	l.Create(lab.Primitive("host", "stonith:fence_virsh", "", "pcmk_host_list", "n1 n2 n3"))
	l.Leader().Systole("property", "set", "tolerance=20s")
	owner := l.Followers()[0]
	serve(l, owner)
	testenv.Eventually(t, "each node is asked about", func() bool { return len(shared(l, "asked")) >= 3 })
	owner.WriteFile("/mnt/moving", "", 0o644)
	owner.Freeze()
	time.Sleep(3 * time.Second) // a trusted device is asked after 2 s
	if asked := shared(l, "asked"); len(asked) != 3 {
		t.Errorf("the device was asked about %v", asked)
	}
	l.Leader().Systole("fence", "update", "host", "meta", "trust-status=true")
	owner.AwaitOff()
	says(t, l.Leader(), "its power device says that it is off", "fence", "history")
}

// fence_scsi is such an agent: "off" takes a node's key away, and succeeds if it has none.
func TestUnfencingFollowsFromTheMetadataAndARejoinIsNoLie(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	installAgent(l, "fence_keys", `echo '</parameters><actions>'`,
		`echo '</parameters><actions><action name="on" automatic="1" on_target="1"/>'`)
	l.Hook("power", `case $action in
		on) sleep 0.5; : >/mnt/key-$target; note unfenced; exit ;;
		off | reboot) rm -f /mnt/key-$target; note off; exit ;;
		status) echo $target >>/mnt/asked; [ -e /mnt/key-$target ] || exit 2; exit ;;
		esac`)
	l.Hook("web", `[ $action != start ] || [ -e /mnt/key-$node ] || echo $node >>/mnt/keyless`)
	startBare(l)
	owner := l.Followers()[0]
	l.Create(lab.Primitive("keys", "stonith:fence_keys", "", "pcmk_host_list", "n1 n2 n3"))
	serve(l, owner)
	testenv.Eventually(t, "each node is asked about", func() bool { return len(shared(l, "asked")) >= 3 })
	l.Leader().Systole("fence", "node", owner.Name, "--yes")
	owner.Agent().Wait()
	owner.StartAgent()
	l.AwaitOnline(owner)
	l.AwaitActive("web", owner.Name)
	testenv.Eventually(t, "the new boot is asked about", func() bool { return len(shared(l, "asked")) >= 4 })
	l.Settle()
	if cluster := l.State().Cluster; len(cluster.Fencing.Findings)+len(cluster.Problems)+len(shared(l, "keyless")) > 0 {
		t.Errorf("found %v and %v; started without a key on %v", cluster.Fencing.Findings, cluster.Problems, shared(l, "keyless"))
	}
}

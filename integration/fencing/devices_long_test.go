//go:build long

package fencing

import (
	"fmt"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestARemoteThatStillAnswersHasNotBeenFenced(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"r1"}})
	l.StartCluster()
	n1, r1 := l.Node("n1"), l.Node("r1")
	r1.RunInput(n1.Systole("remote", "credential", "r1"), "systole", "remote", "join", "-")
	r1.StartAgent()
	n1.Systole("remote", "add", "r1", r1.Address)
	l.Hook("idle", `[ $action != reboot ] || exit 0`)
	l.Create(lab.Primitive("idle", "stonith:fence_lab", "", "pcmk_host_list", "r1", "hook", "idle"),
		`<fencing-level id="first" index="1" target="r1" devices="idle"/>`,
		`<fencing-level id="second" index="2" target="r1" devices="power"/>`)
	serve(l, r1)
	l.Hook("web", `[ $action-$node != stop-r1 ] || exit 1`)
	n1.Systole("node", "standby", "r1")
	l.AwaitOwner("web", r1) // the lab fails the test if web ran twice
	says(t, n1, "idle reported that it had fenced r1, which ran on", "status")
}

// The cluster cannot vet a device whose agent is installed only later.
func TestADeviceThatGotInIsStillHeldToTheRules(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	startBare(l)
	n1 := l.Node("n1")
	l.Create(lab.Primitive("board", "stonith:fence_board", ""),
		lab.Primitive("keys", "stonith:fence_keys", "", "pcmk_host_list", "n2"))
	installAgent(l, "fence_board", "plug -n", "board -n", " list monitor", " monitor", "hook=power", "hook=power target=n1")
	installAgent(l, "fence_keys", `<actions>'`, `<actions><action name="on" automatic="1"/>'`)
	says(t, n1, "The fence device board is never used", "status")
	if result := n1.Try("systole", "fence", "node", "n3", "--yes"); result.Code == 0 {
		t.Error(result)
	}
	expectFenced(t, l)
	testenv.Eventually(t, "the device unfences", func() bool {
		return strings.Contains(n1.Run("cibadmin", "--query"), `value="unfencing"`)
	})
	n1.Systole("property", "set", "dc-deadtime=30s") // the flawed device stands in the way of no other change
}

func TestAStackWithADeviceThatUnfencesDoesNotDrift(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1 := l.Node("n1")
	installAgent(l, "fence_keys", `<actions>'`, `<actions><action name="on" automatic="1"/>'`)
	n1.WriteFile("/tmp/keys.yaml", `heat_template_version: wallaby
resources:
  keys:
    type: Systole::FenceDevice
    properties: {agent: fence_keys, hosts: [n1, n2, n3]}
`, 0o644)
	n1.Systole("stack", "apply", "keys", "--template", "/tmp/keys.yaml")
	revision := l.State().Revision
	if again := n1.Systole("stack", "apply", "keys", "--template", "/tmp/keys.yaml"); l.State().Revision != revision ||
		strings.Contains(again, "changed") {
		t.Errorf("the second apply said: %s", again)
	}
}

func TestADrillNamesTheNodeThatWentDownInstead(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 5})
	l.StartCluster()
	followers := l.Followers()
	target, victim := followers[0], followers[1]
	l.Hook("power",
		fmt.Sprintf(`[ $action-$target != reboot-%s ] || [ -e /mnt/once ] || { : >/mnt/once; target=%s; }`, target, victim))
	result := l.Leader().Try("systole", "fence", "test", target.Name, "--yes")
	if result.Code == 0 || !strings.Contains(result.Stdout, "power: failed: "+victim.Name+" went down") {
		t.Error(result)
	}
	expectFenced(t, l, victim.Name)
	says(t, l.Leader(), target.Name+" cannot be fenced", "doctor")
}

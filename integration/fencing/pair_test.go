package fencing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
)

// pairLab is a pair whose device's "off" ends no wait. The first node that it returns runs web, and holds the first shot.
func pairLab(t *testing.T, parameters ...string) (l *lab.Lab, serving, idle *lab.Node) {
	t.Parallel()
	l = lab.New(t, lab.Options{Controllers: 2})
	startBare(l)
	l.Create(lab.Primitive("power", "stonith:fence_lab", "", append(parameters, "pcmk_host_list", "n1 n2")...))
	serving, idle = l.Node("n2"), l.Node("n1")
	serve(l, serving)
	awaitFirstShot(t, l, serving)
	return l, serving, idle
}

func awaitFirstShot(t *testing.T, l *lab.Lab, holder *lab.Node) {
	t.Helper()
	for _, n := range l.Controllers {
		testenv.Eventually(t, n.Name+" knows that "+holder.Name+" has the first shot", func() bool {
			membership, _ := api.ShowMembership.Call(t.Context(), n.Cluster(), api.None{})
			return membership.FirstShot == holder.Name
		})
	}
}

// slowBoards has each board take a command at once, and cut the power so much later, whatever becomes of its caller.
// Until the file "dark" is gone, no board can be reached.
func slowBoards(t *testing.T, l *lab.Lab, lag time.Duration) {
	l.Hook("power", `[ $action = metadata ] || while [ -e /mnt/dark ]; do sleep 0.05; done
		[ $action != reboot ] || { echo $target >>/mnt/commands; while do_status; do sleep 0.05; done; exit 0; }`)
	for _, n := range l.Controllers {
		done := make(chan struct{})
		t.Cleanup(func() { <-done })
		go func() {
			defer close(done)
			for t.Context().Err() == nil && !strings.Contains(fmt.Sprint(shared(l, "commands")), n.Name) {
				time.Sleep(20 * time.Millisecond)
			}
			select {
			case <-time.After(lag):
				n.PowerOff()
			case <-t.Context().Done():
			}
		}()
	}
}

func expectCommands(t *testing.T, l *lab.Lab, want string) {
	t.Helper()
	if got := strings.Join(shared(l, "commands"), " "); got != want {
		t.Errorf("the boards were told to cut %q, want %q", got, want)
	}
}

func TestASlowBoardCostsOneNodeAndCallsWaitForIt(t *testing.T) {
	l, serving, idle := pairLab(t)
	slowBoards(t, l, 7*time.Second)
	idle.Unplug()
	time.Sleep(time.Second)
	// As DRBD's handler and a database's agent would.
	attribute := serving.Spawn("attribute", "crm_attribute", "--node", serving.Name, "--lifetime", "forever", "--name", "role",
		"--update", "only")
	serving.Run("stonith_admin", "--fence", idle.Name)
	if code := attribute.Wait(); code != 0 || idle.IsOn() {
		t.Errorf("the attribute's write ended with %d, and the other node is on: %t\n%s", code, idle.IsOn(),
			serving.Log("attribute"))
	}
	expectCommands(t, l, idle.Name)
}

func TestAShotThatHasNotLeftIsCalledOff(t *testing.T) {
	l, serving, idle := pairLab(t)
	slowBoards(t, l, 0)
	idle.WriteFile("/mnt/dark", "", 0o644)
	idle.Unplug()
	testenv.Eventually(t, "the first shot is fired", func() bool {
		return strings.Contains(serving.Log("agent"), "fencing the other node")
	})
	idle.Plug()
	l.AwaitOnline(serving, idle)
	l.Settle()
	idle.Run("rm", "/mnt/dark")
	time.Sleep(time.Second) // nothing may happen
	expectCommands(t, l, "")
}

func TestWhenBothStopsFailTheLastNodeStaysOn(t *testing.T) {
	l, serving, _ := pairLab(t)
	slowBoards(t, l, 500*time.Millisecond)
	l.Create(lab.Wrap("clone", "both", lab.Journalled("stuck")))
	l.AwaitActive("stuck", "n1", "n2")
	l.Settle()
	l.Hook("stuck", `[ $action != stop ] || exit 1`)
	serving.Try("systole", "resource", "disable", "both")
	testenv.Eventually(t, "a board is told to cut", func() bool { return len(shared(l, "commands")) > 0 })
	last := other(l, l.Node(shared(l, "commands")[0]))
	other(l, last).AwaitOff()
	says(t, last, "is not fenced while it is the last controller", "status")
	expectCommands(t, l, other(l, last).Name)
}

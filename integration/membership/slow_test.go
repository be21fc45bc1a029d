package membership

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func slowLab(t *testing.T, size int) *lab.Lab {
	l := lab.New(t, lab.Options{Controllers: size, SlowDisks: true})
	l.StartCluster()
	return l
}

func TestTheElectedNodeIsReplacedOnSlowDisks(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			l := slowLab(t, size)
			elected := l.Leader()
			serve(t, l, elected)
			for _, n := range l.Controllers {
				n.SlowDisk(400 * time.Millisecond)
			}
			elected.PowerOff()
			l.AwaitOwner("web", elected)
			expectFenced(t, l, elected.Name)
		})
	}
}

func TestAnElectedNodeWhoseDiskHangsGivesWayAndIsNotFenced(t *testing.T) {
	t.Parallel()
	l := slowLab(t, 3)
	elected := l.Leader()
	serve(t, l, elected)
	check := undisturbed(t, l)
	elected.StallDisk(8 * time.Second)
	set(t, elected, "written", "while-it-hangs")
	awaitProblem(t, elected, "the disk hangs")
	testenv.Eventually(t, "another node is elected", func() bool { return l.Leader() != elected })
	testenv.Eventually(t, "the problem goes", func() bool { return len(membership(elected).Problems) == 0 })
	check()
}

func TestTheSurvivorOfAPairGoesOnOnceItsDiskAnswers(t *testing.T) {
	t.Parallel()
	l := slowLab(t, 2)
	survivor, lost := l.Controllers[0], l.Controllers[1]
	serve(t, l, lost)
	survivor.StallDisk(4 * time.Second)
	lost.PowerOff()
	l.AwaitActive("web", survivor.Name)
}

func TestHalfOfAPairThatIsRolledBackToWhenItWasAloneDoesNotLead(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	healthy, restored := l.Controllers[0], l.Controllers[1]
	healthy.StopAgent()
	awaitVoters(t, restored, restored.Name)
	restored.Run("cp", "-a", "/var/lib/systole", "/mnt/image")
	healthy.StartAgent()
	awaitVoters(t, healthy, "n1", "n2")
	serve(t, l, healthy)
	restored.StopAgent()
	set(t, healthy, "written", "after-the-image")

	check := undisturbed(t, l)
	restored.PowerOff()
	restored.PowerOn()
	restored.Sh("rm -r /var/lib/systole; cp -a /mnt/image /var/lib/systole")
	restored.StartAgent()
	awaitVoters(t, restored, "n1", "n2")
	l.AwaitOnline(healthy, restored)
	check()
	if !configured(l, "after-the-image") || !strings.Contains(restored.Log("agent"), "it is an old image") {
		t.Fatal("the old image was not recognised")
	}
}

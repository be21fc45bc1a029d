package network

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// site is a settled cluster that runs the service web on a node that is not elected.
type site struct {
	*lab.Lab
	t              *testing.T
	leader, server *lab.Node
}

func start(t *testing.T, options lab.Options) *site {
	t.Helper()
	t.Parallel()
	s := &site{Lab: lab.New(t, options), t: t}
	s.StartCluster()
	s.leader, s.server = s.Leader(), s.Followers()[0]
	s.Create(lab.Journalled("web"), lab.Location("web", s.server.Name, "100"))
	s.AwaitActive("web", s.server.Name)
	s.Settle()
	return s
}

func (s *site) expectFenced(nodes ...string) {
	s.t.Helper()
	if fenced := s.Fenced(); !slices.Equal(fenced, nodes) {
		s.t.Fatalf("fenced were %v, not %v", fenced, nodes)
	}
}

// expectRecovery crashes web, and waits until it has been started again.
func (s *site) expectRecovery() {
	s.t.Helper()
	starts := len(s.Journal().Only("start"))
	s.server.Crash("web")
	testenv.Eventually(s.t, "web is started again", func() bool { return len(s.Journal().Only("start")) > starts })
}

// expectLargeChange commits, through the node that serves, a change that fills many packets.
func (s *site) expectLargeChange() {
	s.t.Helper()
	testenv.Eventually(s.t, "a large change is accepted", func() bool {
		note := strings.Repeat("x", 20000)
		return s.server.Try("crm_attribute", "--type", "rsc_defaults", "--name", "note", "--update", note).Code == 0
	})
}

func (s *site) awaitNoProblem() {
	s.t.Helper()
	testenv.Eventually(s.t, "status names no problem", func() bool { return len(s.State().Cluster.Problems) == 0 })
}

// awaitLinksCheck waits until the doctor has some words under its check of the links.
func (s *site) awaitLinksCheck(words string) {
	s.t.Helper()
	testenv.Eventually(s.t, "the doctor says: "+words, func() bool {
		_, links, _ := strings.Cut(s.server.Try("systole", "doctor").Stdout, "\nlinks")
		links, _, _ = strings.Cut(links, "\nclocks")
		return strings.Contains(strings.Join(strings.Fields(links), " "), words)
	})
}

func TestAFaultThatLeavesAPathIsSurvivedAndNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, words string
		size        int
		// drop is told whether a packet is to the node that was elected, or from it.
		drop func(p lab.Packet, to, from bool) bool
	}{
		{"no UDP to the leader", "gets no UDP from", 3, func(p lab.Packet, to, _ bool) bool { return p.UDP && to }},
		{"no UDP from half of a pair", "gets no UDP from", 2, func(p lab.Packet, _, from bool) bool { return p.UDP && from }},
		{"no TCP to the leader", "has no TCP connection", 3, func(p lab.Packet, to, _ bool) bool { return p.TCP && to }},
		{"no TCP in a pair", "has no TCP connection", 2, func(p lab.Packet, _, _ bool) bool { return p.TCP }},
		{"no packet over 576 bytes", "large packets are lost", 3, func(p lab.Packet, _, _ bool) bool { return p.Size > 576 }},
		{"no large packet one way", "large packets are lost", 2, func(p lab.Packet, to, _ bool) bool { return p.Size > 1400 && to }},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := start(t, lab.Options{Controllers: c.size, Impairable: true})
			s.Impair(lab.Impairment{Drop: func(p lab.Packet) bool { return c.drop(p, p.To == s.leader, p.From == s.leader) }})
			s.AwaitProblem(c.words)
			s.awaitLinksCheck(c.words)
			s.expectLargeChange()
			s.expectRecovery()
			s.Impair(lab.Impairment{})
			s.awaitNoProblem()
			s.expectFenced()
		})
	}
}

func TestANodeThatReceivesNothingIsFencedForThat(t *testing.T) {
	s := start(t, lab.Options{Controllers: 3, Impairable: true})
	s.Impair(lab.Impairment{Drop: func(p lab.Packet) bool { return p.To == s.server }})
	s.AwaitOwner("web", s.server)
	s.expectFenced(s.server.Name)
	if reason := s.State().Cluster.Fences[0].Reason; !strings.Contains(reason, "has received none") {
		t.Errorf("it was fenced because %s", reason)
	}
}

func TestAPortThatComesBackLateIsWaitedFor(t *testing.T) {
	s := start(t, lab.Options{Controllers: 3})
	s.Partition(s.Controllers[:1], s.Controllers[1:2], s.Controllers[2:])
	s.AwaitActive("web")
	s.server.Unplug()
	s.Heal()
	s.Leader()
	s.server.Plug()
	s.AwaitActive("web", s.server.Name)
	s.expectFenced()
}

func TestADistantClusterThatLosesPacketsFailsOver(t *testing.T) {
	s := start(t, lab.Options{Controllers: 3, Impairable: true})
	s.Impair(lab.Impairment{RoundTrip: 500 * time.Millisecond, Jitter: 50 * time.Millisecond, Loss: 0.01})
	s.expectLargeChange()
	s.server.PowerOff()
	s.AwaitOwner("web", s.server)
	s.expectFenced(s.server.Name)
}

func TestACopyOfALiveNodeIsRefusedAndNamed(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 3} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			s := start(t, lab.Options{Controllers: size, Others: []string{"copy"}})
			twin := s.Node("copy")
			twin.StartCopyOf(s.server, false)
			s.AwaitProblem("a second machine is named " + s.server.Name)
			testenv.Eventually(t, "the copy's own status says why", func() bool {
				return strings.Contains(strings.Join(strings.Fields(twin.Try("systole", "status").Stdout), " "), "a second machine is named")
			})
			s.expectLargeChange()
			s.expectRecovery()
			s.expectFenced()

			s.server.PowerOff()
			s.AwaitOwner("web", s.server, twin)
			s.server.Reboot()
			s.AwaitActive("web", s.server.Name)
			if slices.Contains(s.Journal().Only("start").Nodes(), twin.Name) {
				t.Error("the copy has started a resource")
			}
		})
	}
}

func TestACopyOfAFrozenNodeGetsNoWorkBeforeThatIsFenced(t *testing.T) {
	s := start(t, lab.Options{Controllers: 3, Others: []string{"copy"}})
	s.server.Unplug()
	s.Node("copy").StartCopyOf(s.server, true)
	s.server.Freeze()
	s.server.AwaitOff()
	s.AwaitOwner("web", s.server) // the lab fails the test if web ever ran twice
}

func TestTheOriginalTakesItsPlaceBackFromACopyThatWasAdmittedWhileItWasAway(t *testing.T) {
	s := start(t, lab.Options{Controllers: 3, Others: []string{"copy"}})
	s.server.StopAgent()
	s.server.Unplug()
	s.server.StartAgent()
	testenv.Eventually(t, "the original acts alone", func() bool { return strings.Contains(s.server.Log("agent"), "acts alone") })
	twin := s.Node("copy")
	twin.StartCopyOf(s.server, false)
	s.AwaitActive("web", twin.Name)
	twin.StopAgent()

	s.server.Plug()
	s.AwaitActive("web", s.server.Name)
	s.server.Run("attrd_updater", "--name", "mark", "--update", "seen")
	testenv.Eventually(t, "the original's attributes count", func() bool {
		return strings.Contains(s.leader.Try("attrd_updater", "--query", "--name", "mark", "--node", s.server.Name).Stdout, "seen")
	})
}

func TestAMachineThatReplacesOneWithServicesWaitsForAnAdmin(t *testing.T) {
	s := start(t, lab.Options{Controllers: 3, Others: []string{"copy"}})
	s.leader.Run("crm_attribute", "--name", "maintenance-mode", "--update", "true")
	s.Settle()
	s.server.StopAgent()
	twin := s.Node("copy")
	twin.StartCopyOf(s.server, false)
	s.AwaitProblem(s.server.Name + " is now another machine")

	s.server.PowerOff()
	s.leader.Systole("fence", "confirm", s.server.Name, "--yes")
	s.leader.Run("crm_attribute", "--name", "maintenance-mode", "--delete")
	s.AwaitActive("web", twin.Name)
}

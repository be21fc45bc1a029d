package operator

import (
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// blank returns a lab whose machines know of no cluster. The first has made itself one.
func blank(t *testing.T, others ...string) *lab.Lab {
	t.Helper()
	l := lab.New(t, lab.Options{Controllers: 3, Others: others, NoSetup: true})
	n1 := l.Node("n1")
	mentions(t, n1.Systole("cluster", "init", "shop"), `n1 \(192.0.2.1\)`, "systole agent")
	n1.StartAgent()
	l.AwaitOnline(n1)
	return l
}

func token(sponsor *lab.Node, flags ...string) string {
	return strings.TrimSpace(sponsor.Systole(append([]string{"cluster", "token"}, flags...)...))
}

func join(l *lab.Lab, node *lab.Node, command string) {
	node.Sh(command)
	node.StartAgent()
	l.AwaitOnline(node)
}

func TestMachinesJoinByTokenAndLeaveAgain(t *testing.T) {
	t.Parallel()
	l := blank(t, "w", "r1")
	n1, n2, n3, w, r1 := l.Node("n1"), l.Node("n2"), l.Node("n3"), l.Node("w"), l.Node("r1")
	n1.Sh(`systole fence create power fence_lab "pcmk_host_list=n1 n2 n3 r1"; systole resource create web ocf:lab:Journal --wait`)
	says(t, n1, "systole cluster token --witness", 3, "second one join first")

	// A machine that has joined and never starts strands nobody.
	n2.Sh(token(n1))
	n1.Systole("resource", "meta", "web", "priority=1")
	n2.StartAgent()
	l.AwaitOnline(n2)
	join(l, w, token(n2, "--witness"))
	join(l, n3, token(w, "--node", "n3"))
	join(l, r1, token(n3, "--remote"))
	says(t, n1, "systole cluster show", 0, `(?s)n1 .*voter.*n2 .*voter.*w .*voter, witness.*n3 .*voter`)
	r1.Run("test", "!", "-e", "/etc/systole/cluster.key")
	if events := l.Journal().String(); events != "start web n1" {
		t.Errorf("growing has caused: %s", events)
	}

	n1.Systole("resource", "move", "web", "r1")
	mentions(t, n2.Systole("logs", "web"), "r1 +start of web")
	mentions(t, n2.Systole("resource", "debug", "web", "monitor"), "monitor of web on r1 .*ok")
	// An input is written a second after its plan, and this cluster may be younger than that.
	testenv.Eventually(t, "n1 has kept a whole scheduler input", func() bool {
		return n1.Try("sh", "-c", "gzip -t /var/lib/systole/inputs/*.xml.gz").Code == 0
	})
	mentions(t, n2.Sh("systole report /tmp/r.tar.gz >/dev/null; tar -tzf /tmp/r.tar.gz"),
		"nodes/r1/log.txt", "nodes/w/log.txt", "nodes/n1/inputs/")
	says(t, r1, "systole cluster leave --yes", 3, "systole remote remove r1")
	n1.Systole("remote", "remove", "r1")
	says(t, r1, "systole cluster leave --yes", 0, "forgotten")

	// A reinstalled machine takes its old place.
	n2.StopAgent()
	n2.Systole("cluster", "leave", "--force")
	says(t, n1, "systole logs --node n2", 0, "n2 is not heard from")
	join(l, n2, token(n1))

	n1.Systole("resource", "move", "web", "n3")
	says(t, n3, "systole cluster leave", 2, "--yes")
	n3.Systole("cluster", "leave", "--yes")
	l.AwaitOwner("web", n3)
	lacks(t, n1.Systole("cluster", "show")+n1.Systole("node", "list"), "n3")
	mentions(t, n1.Systole("audit", "--last", "0"), "add the controller n3=192.0.2.3", "remove the controller n3", "add the node r1")
	says(t, n1, "systole cluster show", 0, `n2 .*voter`)

	n1.Systole("cluster", "destroy", "--yes")
	if active := l.Active("web"); len(active) > 0 {
		t.Errorf("web still runs on %v", active)
	}
	for _, node := range l.Nodes {
		node.Agent().Wait()
		if left := node.Sh("find /etc/systole /var/lib/systole -type f"); left != "" {
			t.Errorf("%s still has:\n%s", node, left)
		}
	}
	nobodyIsFenced(t, l)
}

func TestAPairThatIsGrowingOutlivesTheLossOfEitherNode(t *testing.T) {
	t.Parallel()
	l := blank(t)
	n1, n2, n3 := l.Node("n1"), l.Node("n2"), l.Node("n3")
	n1.Sh(`systole fence create power fence_lab "pcmk_host_list=n1 n2 n3"; systole resource create web ocf:lab:Journal --wait`)
	join(l, n2, token(n1))
	l.Settle()
	n3.Sh(token(n1))
	n1.PowerOff()
	l.AwaitOwner("web", n1)
	n3.StartAgent()
	n1.Reboot()
	l.AwaitOnline(n1, n2, n3)
	says(t, n3, "systole cluster show", 0, `(?s)n1 .* voter.*n2 .* voter.*n3 .* voter`)
}

func TestAJoinThatCannotWorkChangesNothing(t *testing.T) {
	t.Parallel()
	l := blank(t, "other")
	n1, n2, n3, other := l.Node("n1"), l.Node("n2"), l.Node("n3"), l.Node("other")
	used := token(n1)
	join(l, n2, used)
	other.Systole("cluster", "init", "other")
	other.StartAgent()
	says(t, other, "systole status", 0, "other elected")
	short, good := token(n1, "--expires", "1s"), token(n1)
	expiry := time.Now().Add(time.Second)

	state := func() string {
		return n1.Sh("cat /etc/systole/cluster.toml; systole config history") +
			n3.Sh("find /etc/systole /var/lib/systole 2>/dev/null || true")
	}
	before := state()
	refused := func(command string, code int, pattern string) {
		t.Helper()
		result := n3.Try("sh", "-c", command)
		if mentions(t, result.Stderr, pattern); result.Code != code {
			t.Errorf("%s: %s", pattern, result)
		}
	}
	refused(used, 5, "used already, by n2")
	refused(good[:len(good)-3], 3, "mistyped or cut short")
	refused(strings.Replace(token(other), other.Address, n1.Address, 1), 5, "not the controller that made this token")
	refused(token(n1, "--node", "n4"), 5, "for the node n4")
	refused(good+" --node N2", 3, "the name N2 is taken")
	refused(token(n1, "--remote")+" --node n2", 3, "the name n2 is taken")
	refused(good+" --address 192.0.2.33", 3, "this machine has only 192.0.2.3")
	refused(strings.Replace(good, n1.Address, n1.Address+":5411", 1), 6, "cannot reach the controller")
	says(t, n2, token(n1), 3, "belongs to a cluster already")
	time.Sleep(time.Until(expiry))
	refused(short, 5, "expired")

	for _, fault := range []struct {
		node          *lab.Node
		rule, pattern string
	}{
		{n3, "ip saddr 192.0.2.2 tcp dport 5410 reject", "between n2 and n3: TCP does not reach 192.0.2.3:5410"},
		{n1, "ip saddr 192.0.2.3 udp dport 5410 drop", "between n1 and n3: UDP does not pass"},
		{n3, "udp length > 1200 drop", "those of 1400 bytes are lost"},
	} {
		fault.node.RunInput("table inet wall { chain in { type filter hook input priority 0; "+fault.rule+"; }; }", "nft", "-f", "-")
		refused(good, 3, fault.pattern)
		fault.node.Run("nft", "delete", "table", "inet", "wall")
	}
	mentions(t, n3.Sh(good+" --dry-run"), "Would join the cluster shop")
	if after := state(); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}

	// None of that has used the token up.
	words := strings.Fields(good)
	n3.RunInput(strings.ToUpper(words[4])+"\r\n", "systole", "cluster", "join", words[3], "-")
	n3.StartAgent()
	l.AwaitOnline(n3)
	lacks(t, n1.Log("agent")+n1.Systole("audit", "--output", "json"), words[4])
}

package membership

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
	"systole/ops"
)

// membership returns what a node knows, or nothing if it does not answer.
func membership(n *lab.Node) api.Membership {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	m, _ := api.ShowMembership.Call(ctx, n.Cluster(), api.None{})
	return m
}

func voters(n *lab.Node) (names []string) {
	for _, c := range membership(n).Controllers {
		if c.Votes {
			names = append(names, c.Name)
		}
	}
	return names
}

func awaitVoters(t *testing.T, n *lab.Node, names ...string) {
	t.Helper()
	testenv.Eventually(t, n.Name+" counts the votes of "+strings.Join(names, ", "), func() bool {
		return slices.Equal(voters(n), names) && membership(n).Elected != ""
	})
}

func awaitProblem(t *testing.T, n *lab.Node, words string) {
	t.Helper()
	testenv.Eventually(t, n.Name+" reports: "+words, func() bool {
		return strings.Contains(strings.Join(membership(n).Problems, "\n"), words)
	})
}

// retry runs a command until it succeeds, since an election may come at any time on a busy machine.
func retry(t *testing.T, n *lab.Node, arguments ...string) {
	t.Helper()
	testenv.Eventually(t, n.Name+": "+strings.Join(arguments, " "), func() bool {
		result := n.Try(append([]string{"systole"}, arguments...)...)
		if result.Code != 0 {
			t.Log(result)
		}
		return result.Code == 0
	})
}

func refused(t *testing.T, n *lab.Node, words string, arguments ...string) {
	t.Helper()
	if result := n.Try(append([]string{"systole"}, arguments...)...); result.Code == 0 || !strings.Contains(result.Stderr, words) {
		t.Fatalf("%v should be refused with %q: %s", arguments, words, result)
	}
}

// rehearse expects words of a dry run.
func rehearse(t *testing.T, n *lab.Node, words string, arguments ...string) {
	t.Helper()
	testenv.Eventually(t, "a dry run says: "+words, func() bool {
		result := n.Try(slices.Concat([]string{"systole"}, arguments, []string{"--dry-run"})...)
		t.Log(result)
		return result.Code == 0 && strings.Contains(result.Stdout, words)
	})
}

func property(name string) ops.Attribute { return ops.Attribute{Scope: ops.ScopeProperty, Name: name} }

func set(t *testing.T, n *lab.Node, name, value string) {
	t.Helper()
	testenv.Eventually(t, "set "+name, func() bool { return n.Cluster().SetAttribute(t.Context(), property(name), value) == nil })
}

func configured(l *lab.Lab, text string) bool {
	return strings.Contains(string(l.State().Root.XML()), text)
}

// serve starts web on a node, where nothing but its stickiness then keeps it.
func serve(t *testing.T, l *lab.Lab, n *lab.Node) {
	t.Helper()
	if !configured(l, `id="web"`) {
		l.Create(lab.Journalled("web"), lab.Location("web", n.Name, "INFINITY"))
	} else {
		l.Create(lab.Location("web", n.Name, "INFINITY"))
	}
	l.AwaitActive("web", n.Name)
	testenv.Eventually(t, "the constraint goes", func() bool {
		return n.Cluster().Edit(t.Context(), "", func(root *cib.Element) error {
			root.Child("configuration").Child("constraints").Children = nil
			return nil
		}) == nil
	})
	l.Settle()
}

// undisturbed fails the test if anything is started, stopped or fenced between now and the returned call.
func undisturbed(t *testing.T, l *lab.Lab) func() {
	mark := len(l.Journal())
	return func() {
		t.Helper()
		l.Settle()
		if since := l.Journal()[mark:].Only("start", "stop", "fenced"); len(since) > 0 {
			t.Fatalf("the services were disturbed: %s", since)
		}
	}
}

// outlast waits for longer than any node would before it fenced a silent peer.
// A test that shows that nothing happens has no condition to wait on.
func outlast() { time.Sleep(7 * time.Second) }

func awaitFirstShot(t *testing.T, l *lab.Lab, holder *lab.Node) {
	t.Helper()
	for _, n := range l.Controllers {
		testenv.Eventually(t, holder.Name+" has the first shot", func() bool { return membership(n).FirstShot == holder.Name })
	}
}

func expectFenced(t *testing.T, l *lab.Lab, names ...string) {
	t.Helper()
	if fenced := l.Fenced(); !slices.Equal(fenced, names) {
		t.Fatalf("fenced %v, not %v", fenced, names)
	}
}

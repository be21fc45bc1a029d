// Package services tests units, containers and bundles on machines that each have
// their own systemd, Docker and Podman.
package services

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
	"systole/scheduler"
)

// alone returns a settled cluster of one machine.
func alone(t testing.TB) (*lab.Lab, *lab.Node) {
	l := lab.New(t, lab.Options{Controllers: 1, Machines: true, NoLinks: true})
	l.StartCluster()
	return l, l.Node("n1")
}

// primitive is lab.Primitive with operations, each spelled as XML attributes.
func primitive(id, agent string, operations []string, parameters ...string) string {
	var ops strings.Builder
	for i, attributes := range operations {
		fmt.Fprintf(&ops, `<op id="%s-op%d" %s/>`, id, i, attributes)
	}
	return strings.Replace(lab.Primitive(id, agent, "", parameters...),
		"</primitive>", "<operations>"+ops.String()+"</operations></primitive>", 1)
}

// rarely is a monitor that no test lives to see repeated: only an event can run it.
const rarely = `name="monitor" interval="1h" timeout="60s"`

func inspect(l *lab.Lab) *scheduler.State { return l.State().Inspect() }

func await(t testing.TB, l *lab.Lab, resource string, role cib.Role) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(resource, " is ", role), func() bool {
		r := inspect(l).Resource(resource)
		return r != nil && r.Role == role && !r.Failed && r.Pending == ""
	})
}

// awaitFailure waits for a failure of a resource's task, and returns it.
func awaitFailure(t testing.TB, l *lab.Lab, resource string, task cib.Task) (failure cib.Operation) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("a failed ", task, " of ", resource), func() bool {
		return slices.ContainsFunc(inspect(l).Failures, func(f scheduler.Failure) bool {
			failure = f.Operation
			return f.Resource == resource && f.Operation.Task == task
		})
	})
	return failure
}

func expectNoFailures(t testing.TB, l *lab.Lab) {
	t.Helper()
	l.Settle()
	if failures := inspect(l).Failures; len(failures) > 0 {
		t.Errorf("failures: %+v", failures)
	}
}

func awaitCommand(t testing.TB, n *lab.Node, script string) {
	t.Helper()
	testenv.Eventually(t, script, func() bool { return n.Try("sh", "-ec", script).Code == 0 })
}

// BenchmarkNotice times how long the death of a unit or a container goes unseen,
// though it is monitored only once an hour.
func BenchmarkNotice(b *testing.B) {
	l, n := alone(b)
	n.StartDocker(lab.BusyboxImage)
	n.StartPodman(lab.BusyboxImage)
	addUnit(n, "idle.service", "ExecStart=/bin/sleep infinity")
	l.Create(primitive("unit", "systemd:idle", []string{rarely}), sleeper("docker", "docker", ""), sleeper("podman", "podman", ""))
	for resource, pid := range map[string][]string{
		"unit":   {"systemctl", "show", "--value", "--property=MainPID", "idle"},
		"docker": {"docker", "inspect", "--format={{.State.Pid}}", "docker"},
		"podman": {"podman", "inspect", "--format={{.State.Pid}}", "podman"},
	} {
		var times []time.Duration
		for range 10 {
			l.Settle()
			times = append(times, timeToNotice(b, n, strings.TrimSpace(n.Privileged(pid...))))
		}
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, resource+"-median-ms")
		b.ReportMetric(times[len(times)-1].Seconds()*1000, resource+"-worst-ms")
	}
	b.ReportMetric(0, "ns/op")
}

// timeToNotice kills a process, and waits until the elected node logs a failure.
// The time includes that of starting the kill.
func timeToNotice(b *testing.B, n *lab.Node, pid string) time.Duration {
	seen := len(n.Log("agent"))
	began := time.Now()
	n.Run("kill", "-KILL", pid)
	for !strings.Contains(n.Log("agent")[seen:], "on n1 failed") {
		if time.Sleep(500 * time.Microsecond); time.Since(began) > testenv.Patience {
			b.Fatal("the failure was never noticed")
		}
	}
	return time.Since(began)
}

package integration

import (
	"testing"

	"systole/integration/lab"
)

func TestANodeWhoseLogNobodyReadsGoesOnAndSaysSo(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1})
	n := l.Controllers[0]
	// The agent holds both ends of the pipe, which is full before it starts.
	n.Spawn("agent", "sh", "-c", `mkfifo /run/log && exec 3<>/run/log
		dd if=/dev/zero of=/run/log bs=1 oflag=nonblock 2>/dev/null
		exec systole agent 2>&3`)
	l.AwaitOnline(n)
	setOptions(t, l, "stonith-enabled", "false")
	l.Create(lab.Journalled("web"))
	l.AwaitActive("web", n.Name)
	l.AwaitProblem("nothing is reading the log of n1")
}

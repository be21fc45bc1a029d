//go:build long

package integration

import (
	"fmt"
	"slices"
	"testing"

	"systole/integration/lab"
)

// Incident: one power-off reset all 28 nodes.
func TestAmongThirtyNodesOnlyTheFailedOneIsFenced(t *testing.T) {
	l := lab.Start(t, 30)
	for i := range 30 {
		l.Create(lab.Primitive(fmt.Sprint("r", i), "ocf:lab:Journal", "60s"))
	}
	l.Settle()
	var failed []string
	for _, fault := range []func(*lab.Node){(*lab.Node).PowerOff, func(n *lab.Node) { n.Unplug() }, (*lab.Node).Freeze} {
		for _, n := range []func() *lab.Node{l.Leader, func() *lab.Node { return l.Followers()[0] }} {
			victim := n()
			failed = append(failed, victim.Name)
			fault(victim)
			victim.AwaitOff()
			for i := range 30 {
				l.AwaitOwner(fmt.Sprint("r", i), victim)
			}
			l.Settle()
		}
	}
	if fenced := slices.Compact(l.Fenced()); !slices.Equal(fenced, failed) {
		t.Errorf("%v failed, and %v were fenced", failed, fenced)
	}
}

//go:build long

package operator

import (
	"slices"
	"testing"

	"systole/integration/lab"
)

func TestARollTakesAPairItsWitnessAndARemoteNode(t *testing.T) {
	l := serving(t, lab.Options{Controllers: 2, Others: []string{"w", "r1"}})
	n1 := l.Node("n1")
	reboots := l.StandInForReboots()
	roll := func(want ...string) {
		t.Helper()
		before := len(l.Journal())
		if result := reboots.Roll(n1, "--reboot"); result.Code != 0 {
			t.Fatal(result)
		}
		says(t, n1, "systole status --check", 0, "healthy")
		events := l.Journal()[before:]
		if got := events.Only("off").Nodes(); !slices.Equal(got, want) || len(events.Only("promote")) != 1 {
			t.Errorf("%v were rebooted, not %v, with the promotions: %s", got, want, events.Only("promote"))
		}
	}
	roll("n1", "n2")

	join(l, l.Node("w"), token(n1, "--witness"))
	join(l, l.Node("r1"), token(n1, "--remote"))
	l.Settle()
	roll("n2", "w", "r1", "n1")
	nobodyIsFenced(t, l)
}

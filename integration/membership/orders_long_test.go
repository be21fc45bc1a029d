//go:build long

package membership

import (
	"slices"
	"testing"
)

func TestEveryOrderOfLossStopSplitAndReturnLosesNoChange(t *testing.T) { sufferOrders(t, 2, orders(3)) }

// orders returns every sequence of events of a length that can happen to a pair.
func orders(length int, down ...string) (all [][]string) {
	if length == 0 {
		return [][]string{nil}
	}
	follow := func(event string, down ...string) {
		for _, rest := range orders(length-1, down...) {
			all = append(all, append([]string{event}, rest...))
		}
	}
	for _, name := range []string{"n1", "n2"} {
		if slices.Contains(down, name) {
			follow("return "+name, slices.DeleteFunc(slices.Clone(down), func(d string) bool { return d == name })...)
			continue
		}
		follow("off "+name, append(slices.Clone(down), name)...)
		follow("stop "+name, append(slices.Clone(down), name)...)
		if len(down) == 0 {
			// Either may be the one that is fenced; what then cannot happen is passed over.
			follow("split "+name, name)
		}
	}
	return all
}

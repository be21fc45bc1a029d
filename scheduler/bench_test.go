package scheduler_test

import (
	"fmt"
	"strings"
	"testing"
)

// The shapes of a large cluster. Each gives ten resources for every remote node.
var shapes = map[string]func(remotes int) []string{
	// Each remote has services of its own, which can move to the next.
	"services": func(remotes int) (lines []string) {
		for i := range remotes {
			lines = append(lines, fmt.Sprintf("group g%d", i))
			for j := range 9 {
				lines = append(lines, fmt.Sprintf("  primitive s%d-%d", i, j), "    op name=monitor interval=10s")
			}
			for rank, score := range []int{100, 50} {
				lines = append(lines, fmt.Sprintf("rsc_location rsc=g%d node=far%d score=%d resource-discovery=exclusive", i,
					(i+rank)%remotes, score))
			}
		}
		return lines
	},
	// Every remote runs the same clones.
	"clones": func(remotes int) (lines []string) {
		for j := range 9 {
			lines = append(lines, strings.Split(fmt.Sprintf(`clone c%[1]d
  meta clone-max=%[2]d interleave=true
  primitive w%[1]d
    op name=monitor interval=10s
rsc_location rsc=c%[1]d resource-discovery=exclusive
  rule score=0
    expression attribute=#kind operation=eq value=remote`, j, remotes), "\n")...)
			if j%3 > 0 {
				lines = append(lines, fmt.Sprintf("rsc_order first=c%d then=c%d", j-1, j),
					fmt.Sprintf("rsc_colocation rsc=c%d with-rsc=c%d score=INFINITY", j, j-1))
			}
		}
		return lines
	},
}

// BenchmarkSchedule plans the first start of a large cluster, and the loss of one remote node.
func BenchmarkSchedule(b *testing.B) {
	for _, shape := range []string{"services", "clones"} {
		for _, remotes := range []int{100, 1000} {
			b.Run(fmt.Sprintf("%s/remotes=%d", shape, remotes), func(b *testing.B) {
				config := append(shapes[shape](remotes), "defaults resource-stickiness=1")
				for i := range remotes {
					config = append(config, fmt.Sprintf("primitive far%d type=remote", i), "  op name=monitor interval=30s")
				}
				cluster := newBench(b, []string{"a", "b", "c", "d", "e"}, config)
				measure := func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						cluster.Plan()
					}
				}
				b.Run("cold", measure)
				cluster.settle()
				cluster.must(cluster.NodeFail("far7"))
				b.Run("failover", measure)
			})
		}
	}
}

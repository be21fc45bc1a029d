package scheduler_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// times writes a line for each number from first up to, but not including, end. In the
// pattern, <N> stands for the number, and <P> and <Q> for the two before it.
func times(first, end int, pattern string) (lines []string) {
	for i := first; i < end; i++ {
		numbers := strings.NewReplacer("<N>", strconv.Itoa(i), "<P>", strconv.Itoa(i-1), "<Q>", strconv.Itoa(i-2))
		lines = append(lines, numbers.Replace(pattern))
	}
	return lines
}

func primitives(count int) []string { return times(0, count, "primitive r<N>") }

func resourceSet(options string, first, end int) []string {
	return append([]string{"  resource_set " + options}, times(first, end, "    resource_ref r<N>")...)
}

func line(format string, args ...any) []string { return []string{fmt.Sprintf(format, args...)} }

// constraintShape is a configuration on which a careless scheduler takes time that grows much faster than its size.
type constraintShape struct {
	// large is the size for the benchmark.
	large  int
	config func(size int) []string
	// running is how many primitives run on three nodes.
	running func(size int) int
}

func all(size int) int { return size }

func onePerNode(int) int { return 3 }

var constraintShapes = map[string]constraintShape{
	"apart": {300, func(n int) []string {
		return slices.Concat(primitives(n), line("rsc_colocation score=-100"), resourceSet("", 0, n))
	}, all},
	"never-together": {300, func(n int) []string {
		return slices.Concat(primitives(n), line("rsc_colocation score=-INFINITY"), resourceSet("", 0, n))
	}, onePerNode},
	"preferred-chain": {10000, func(n int) []string {
		return slices.Concat(primitives(n), line("rsc_colocation score=100"), resourceSet("", 0, n))
	}, all},
	"preferred-ladder": {10000, func(n int) []string {
		return slices.Concat(primitives(n),
			times(1, n, "rsc_colocation rsc=r<N> with-rsc=r<P> score=500000"),
			times(2, n, "rsc_colocation rsc=r<N> with-rsc=r<Q> score=9000"))
	}, all},
	"required-ladder": {10000, func(n int) []string {
		return slices.Concat(primitives(n), line("property placement-strategy=utilization"),
			times(1, n, "rsc_colocation rsc=r<N> with-rsc=r<P> score=INFINITY"),
			times(2, n, "rsc_colocation rsc=r<N> with-rsc=r<Q> score=INFINITY"))
	}, all},
	"group": {10000, func(n int) []string {
		return slices.Concat(line("property placement-strategy=balanced"), line("group g"), times(0, n, "  primitive r<N>"))
	}, all},
	"cloned-group": {3000, func(n int) []string {
		return slices.Concat(line("clone copies"), line("  group g"), times(0, n, "    primitive r<N>"))
	}, func(n int) int { return 3 * n }},
	"ordered-chain": {10000, func(n int) []string {
		return slices.Concat(primitives(n), line("rsc_order"), resourceSet("", 0, n))
	}, all},
	"ordered-sets": {1000, func(n int) []string {
		return slices.Concat(primitives(n), line("rsc_order"), resourceSet("sequential=false", 0, n/2),
			resourceSet("sequential=false", n/2, n))
	}, all},
	"any-of-a-set": {1000, func(n int) []string {
		firsts := resourceSet("sequential=false require-all=false", 0, n/2)
		return slices.Concat(primitives(n), line("rsc_order"), firsts, resourceSet("sequential=false", n/2, n))
	}, all},
	"anonymous-clone": {10000, func(n int) []string {
		return []string{
			"clone copies", fmt.Sprintf("  meta clone-max=%d notify=true promotable=true ordered=true", n), "  primitive r",
		}
	}, onePerNode},
	"unique-clone": {10000, func(n int) []string {
		return []string{"clone copies", fmt.Sprintf("  meta clone-max=%d clone-node-max=%[1]d ordered=true", n), "  primitive r"}
	}, all},
	"bundle": {2000, func(n int) []string {
		return []string{
			"bundle web", fmt.Sprintf("  podman image=web replicas=%d", n), "  network control-port=3121", "  primitive r",
		}
	}, func(int) int { return 3 * 3 }},
}

// lifeOf takes a cluster through its first start, the loss of a node, that node's return while another
// is emptied, and the return of the other. It calls plan before each of those is settled.
func lifeOf(cluster *bench, plan func(phase string)) {
	for _, phase := range []struct {
		name     string
		commands []string
	}{
		{"cold", nil},
		{"failover", []string{"lose a"}},
		{"rejoin", []string{"join a", "attribute b standby=on"}},
		{"return", []string{"attribute b standby=off"}},
	} {
		for _, command := range phase.commands {
			cluster.do(strings.Fields(command))
		}
		plan(phase.name)
		cluster.settle()
	}
}

// TestConstraintShapes uses a size at which a search of every path would never end.
func TestConstraintShapes(t *testing.T) {
	const size = 80
	for name, shape := range constraintShapes {
		t.Run(name, func(t *testing.T) {
			cluster := newBench(t, []string{"a", "b", "c"}, shape.config(size))
			lifeOf(cluster, func(phase string) {
				if problems := cluster.Plan().Problems; len(problems) > 0 {
					t.Errorf("%s: %q", phase, problems)
				}
			})
			running := 0
			for _, n := range cluster.Inspect().Nodes {
				running += len(n.Running)
			}
			if want := shape.running(size); running != want {
				t.Errorf("%d primitives run, want %d", running, want)
			}
		})
	}
}

// BenchmarkConstraintShapes plans for each shape at its large size.
func BenchmarkConstraintShapes(b *testing.B) {
	for name, shape := range constraintShapes {
		b.Run(fmt.Sprintf("%s=%d", name, shape.large), func(b *testing.B) {
			cluster := newBench(b, []string{"a", "b", "c"}, shape.config(shape.large))
			lifeOf(cluster, func(phase string) {
				b.Run(phase, func(b *testing.B) {
					for b.Loop() {
						cluster.Plan()
					}
				})
			})
		})
	}
}

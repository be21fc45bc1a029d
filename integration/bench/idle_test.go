//go:build long

package bench

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
)

var idleFor = flag.Duration("idle", time.Minute, "how long an idle cluster is measured")

// usage is what all of a node's processes have used, with the children that they have waited for.
type usage struct {
	processor    time.Duration
	bytesWritten int
}

func usageOf(n *lab.Node) (sum usage) {
	const tick = 10 * time.Millisecond
	// A process may end before it is read.
	for line := range strings.Lines(n.Try("sh", "-c", "cat /proc/[0-9]*/stat /proc/[0-9]*/io").Stdout) {
		if _, stat, isStat := strings.Cut(line, ") "); isStat {
			for _, count := range strings.Fields(stat)[11:15] { // utime, stime, cutime and cstime
				ticks, _ := strconv.Atoi(count)
				sum.processor += time.Duration(ticks) * tick
			}
		} else if strings.HasPrefix(line, "write_bytes") {
			sum.bytesWritten += int(field(line, "write_bytes"))
		}
	}
	return sum
}

// runDaemons starts resources that each leave a daemon behind.
func (c *cluster) runDaemons(count int, monitor string) {
	var resources []string
	for i := range count {
		id := fmt.Sprint("daemon", i)
		c.Hook(id, `[ "$action" != start ] || setsid -f sleep infinity </dev/null >/dev/null 2>&1`)
		resources = append(resources, service(id, monitor))
	}
	c.toStart(count, func() { c.create("resources", resources...) })
	c.settle()
}

// BenchmarkIdle measures whole nodes of a cluster in which 300 daemons run and nothing happens.
// With hourly monitors that is the stack's own cost. With frequent ones it is mostly the resource agent's.
func BenchmarkIdle(b *testing.B) {
	var results figures
	defer results.print()
	for _, monitor := range []string{"1h", "10s"} {
		for _, s := range []stack{pacemaker, systole} {
			b.Run(monitor+"/"+string(s), func(b *testing.B) {
				c := startRacer(b, s, lab.Options{Controllers: *nodes})
				c.runDaemons(300, monitor)
				measured, roles := []*lab.Node{c.elected(), c.follower()}, []string{"The elected node", "A follower"}
				time.Sleep(15 * time.Second) // The last events and scheduler inputs are written a little later.
				before := []usage{usageOf(measured[0]), usageOf(measured[1])}
				time.Sleep(*idleFor)
				for i, n := range measured {
					after, row := usageOf(n), roles[i]+", monitors every "+monitor
					results.add(s, row+": share of a core (%)", 100*(after.processor-before[i].processor).Seconds()/idleFor.Seconds())
					results.add(s, row+": bytes written to disk", float64(after.bytesWritten-before[i].bytesWritten))
				}
			})
		}
	}
}

//go:build long

package bench

import (
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
)

// BenchmarkLifecycle times, in milliseconds, the commands that cannot be repeated on one cluster.
// It forms a cluster by tokens, deploys applications, and takes the cluster apart again.
func BenchmarkLifecycle(b *testing.B) {
	var results figures
	defer results.print()
	for _, size := range sizes {
		b.Run(size.name, func(b *testing.B) {
			c := &cluster{tb: b, Lab: lab.New(b, lab.Options{Controllers: 3, Others: []string{"r1", "n4"}, NoSetup: true})}
			c.first = c.Controllers[0]
			timed := func(row string, command func()) {
				began := time.Now()
				command()
				results.add(systole, size.name+": systole "+row, 1000*time.Since(began).Seconds())
			}
			run := func(n *lab.Node, line string) (output string) {
				timed(line, func() { output = n.Systole(strings.Fields(line)...) })
				return output
			}
			join := func(n *lab.Node, as, flags string) {
				invitation := run(c.first, "cluster token"+flags)
				timed("cluster join, as "+as, func() { n.Sh(invitation) })
				n.StartAgent()
				c.AwaitOnline(n)
			}

			run(c.first, "cluster init lab")
			c.first.StartAgent()
			c.AwaitOnline(c.first)
			c.create("resources", lab.Power("n1", "n2", "n3", "n4", "r1"))
			join(c.Node("n2"), "a founder", "")
			join(c.Node("n3"), "a founder", "")
			join(c.Node("r1"), "a remote", " --remote")
			c.deploy(size.applications)

			late := c.Node("n4")
			join(late, "a late controller", "")
			c.settle()
			timed("fence test, with a node that boots at once", func() {
				drill := c.first.Spawn("drill", "systole", "fence", "test", late.Name, "--yes")
				late.AwaitOff()
				late.Reboot()
				if drill.Wait() != 0 {
					b.Fatal(c.first.Log("drill"))
				}
			})
			c.settle()
			run(late, "cluster leave --yes")
			c.settle()
			run(c.first, "cluster roll -- true")
			run(c.first, "cluster stop")
			run(c.first, "cluster start")
			run(c.first, "cluster destroy --yes")
		})
	}
}

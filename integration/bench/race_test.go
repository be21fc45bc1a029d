//go:build long

package bench

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
)

var (
	nodes = flag.Int("nodes", 3, "how many controllers race")
	runs  = flag.Int("runs", 1, "how often each scenario runs; the figures are medians")
)

type record func(row string, value float64)

// lose runs a service on a node, makes the node fail, and times the service's start elsewhere.
func (c *cluster) lose(n *lab.Node, fail func(*lab.Node)) float64 {
	c.create("resources", service("web", "10s"))
	c.create("constraints", lab.Location("web", n.Name, "100"))
	c.AwaitActive("web", n.Name)
	c.settle()
	took := c.toStart(1, func() { fail(n) })
	if fenced := slices.Compact(c.Fenced()); !slices.Equal(fenced, []string{n.Name}) {
		c.tb.Fatalf("%s failed, and %v were fenced", n, fenced)
	}
	return took.Seconds()
}

func unplug(n *lab.Node) { n.Unplug() }

func react(c *cluster, note record) {
	var times []float64
	for _, id := range []string{"a", "b", "c", "d", "web"} {
		times = append(times, c.toStart(1, func() { c.create("resources", service(id, "1s")) }).Seconds())
		c.settle()
	}
	note("New resource to started (s)", median(times))

	c.create("constraints", lab.Location("web", "n1", "100"),
		`<rsc_location id="up" rsc="web"><rule id="up-r" score="1000">
			<expression id="up-e" attribute="up" operation="eq" value="1"/></rule></rsc_location>`)
	c.AwaitActive("web", "n1")
	second := c.Controllers[1]
	times = nil
	for _, value := range []string{"1", "0", "1", "0", "1"} {
		c.settle()
		times = append(times, c.toStart(1, func() { second.Run("attrd_updater", "-n", "up", "-U", value) }).Seconds())
	}
	note("Attribute change to service moved (s)", median(times))

	began := time.Now()
	repeated(second, 200, "attrd_updater -n k$i -U $i")
	c.await("the attributes arrive", func() bool { return strings.Count(c.first.Run("cibadmin", "-Q"), `name="k`) == 200 })
	note("200 attrd_updater calls (s)", time.Since(began).Seconds())

	c.settle()
	c.toStart(1, func() { c.create("resources", service("slow", "10s", "takes", "10")) })
	note("Restart beside an unrelated 10 s start (s)", c.toStart(1, func() { second.Crash("web") }).Seconds())
}

func many(c *cluster, note record) {
	var resources []string
	for i := range 300 {
		resources = append(resources, service(fmt.Sprint("r", i), "600s"))
	}
	note("Deploy 300 resources (s)", c.toStart(len(resources), func() { c.create("resources", resources...) }).Seconds())
	c.settle()
	n := c.follower()
	held := strings.Count(strings.Join(c.Journal().Only("start").Nodes(), " ")+" ", n.Name+" ")
	note("Drain one node (s)", c.toStart(held, func() {
		c.first.Run("crm_attribute", "--node", n.Name, "--name", "standby", "--update", "on")
	}).Seconds())
	c.settle()
	note("crm_mon on 300 resources (s)", repeated(c.first, 5, "crm_mon --output-as=xml").Seconds())
	note("The elected node's memory (MiB)", mebibytes(c.elected()))
}

// BenchmarkRace runs each scenario on a fresh cluster of each stack, one after the other.
func BenchmarkRace(b *testing.B) {
	var results figures
	defer results.print()
	for _, scenario := range []struct {
		name string
		run  func(*cluster, record)
	}{
		{"crash", func(c *cluster, note record) {
			note("Cold start to a formed cluster (s)", c.formed.Seconds())
			note("Power loss to service elsewhere (s)", c.lose(c.follower(), (*lab.Node).PowerOff))
		}},
		{"leader", func(c *cluster, note record) {
			note("The elected node's power loss (s)", c.lose(c.elected(), (*lab.Node).PowerOff))
		}},
		{"split", func(c *cluster, note record) { note("The elected node cut off (s)", c.lose(c.elected(), unplug)) }},
		{"react", react},
		{"many", many},
	} {
		for _, s := range slices.Repeat([]stack{pacemaker, systole}, *runs) {
			b.Run(scenario.name+"/"+string(s), func(b *testing.B) {
				c := startRacer(b, s, lab.Options{Controllers: *nodes})
				scenario.run(c, func(row string, value float64) { results.add(s, row, value) })
			})
		}
	}
}

func BenchmarkCutOffWithAShortTolerance(b *testing.B) {
	var results figures
	defer results.print()
	roles := map[string]func(*cluster) *lab.Node{"A follower": (*cluster).follower, "The elected node": (*cluster).elected}
	for row, pick := range roles {
		for range max(*runs, 3) {
			b.Run(row, func(b *testing.B) {
				c := start(b, systole, *nodes)
				c.first.Systole("property", "set", "tolerance=500ms", "--wait")
				time.Sleep(2 * time.Second) // a new tolerance costs one election
				results.add(systole, row+" cut off, tolerance=500ms (s)", c.lose(pick(c), unplug))
			})
		}
	}
}

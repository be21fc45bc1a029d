//go:build long

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"systole/integration/lab"
	"systole/integration/recipe"
	"systole/internal/testenv"
)

// deployment is a service on three nodes, ready for a fault, and a machine for its client.
type deployment struct {
	*lab.Lab
	// server is the node that serves the client.
	server      *lab.Node
	startClient func() *recipe.Client
	// polling is the interval at which the stack looks at the service or its peers.
	polling time.Duration
}

const clientMachine = "client"

var outageLab = lab.Options{Controllers: 3, Others: []string{clientMachine}}

type fault struct {
	name, row string
	cause     func(deployment)
}

var (
	powerLoss = fault{"power", "Power loss", func(d deployment) { d.server.PowerOff() }}
	cutOff    = fault{"cut", "Cut off", func(d deployment) { d.server.Unplug() }}
)

// raceOutages times each fault on fresh deployments under each stack, of which Systole is the last.
func raceOutages(b *testing.B, stacks []stack, deploy func(testing.TB, stack) deployment, faults ...fault) {
	var results figures
	defer results.printOutages(stacks)
	for _, f := range faults {
		for _, s := range slices.Repeat(stacks, *runs) {
			b.Run(f.name+"/"+string(s), func(b *testing.B) {
				d := deploy(b, s)
				time.Sleep(rand.N(d.polling))
				outage := d.startClient().Outage(func() { f.cause(d) }).Seconds()
				b.ReportMetric(outage, "s")
				results.add(s, f.row, outage)
				if nodes := holders(d.Lab); len(nodes) > 1 {
					b.Logf("the address is on %v at once", nodes)
					if s == systole {
						b.Fail()
					}
				}
			})
		}
	}
}

// printOutages shows each stack's median and range, and the best peer's median over Systole's.
func (f *figures) printOutages(stacks []stack) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprint(table, "\nThe client's outage (s)")
	for _, s := range stacks {
		fmt.Fprint(table, "\t", s)
	}
	fmt.Fprintln(table, "\tRatio")
	for _, row := range f.rows {
		fmt.Fprint(table, row, "\t")
		medians := map[stack]float64{}
		for _, s := range stacks {
			if times := f.values[row][s]; len(times) > 0 {
				medians[s] = median(times)
				fmt.Fprintf(table, "%.2f (%.2f to %.2f)", medians[s], slices.Min(times), slices.Max(times))
			}
			fmt.Fprint(table, "\t")
		}
		ours, measured := medians[systole]
		delete(medians, systole)
		if measured && len(medians) > 0 {
			fmt.Fprintf(table, "%.1fx", slices.Min(slices.Collect(maps.Values(medians)))/ours)
		}
		fmt.Fprintln(table)
	}
}

// applyRecipe gives either stack the configuration that the recipe renders.
func (c *cluster) applyRecipe(arguments ...string) {
	var rendered struct{ Configuration string }
	output := recipe.Stack(c.first, "render", append(arguments, "--output", "json")...)
	testenv.Must(c.tb, json.Unmarshal([]byte(output), &rendered))
	c.first.RunInput(rendered.Configuration, "cibadmin", "--modify", "--allow-create", "--scope", "configuration", "--xml-pipe")
}

// holders lists the nodes that are on and have the service's address.
func holders(l *lab.Lab) []*lab.Node {
	return slices.DeleteFunc(slices.Clone(l.Controllers), func(n *lab.Node) bool {
		return !strings.Contains(n.Try("ip", "address").Stdout, lab.ServiceAddress)
	})
}

func awaitHolder(tb testing.TB, l *lab.Lab) *lab.Node {
	var nodes []*lab.Node
	testenv.Eventually(tb, "one node has the address", func() bool { nodes = holders(l); return len(nodes) == 1 })
	return nodes[0]
}

package web

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/testenv"
	"systole/ops"
	"systole/ops/access"
	"systole/ops/view"
	"systole/scheduler"
)

// largeCluster simulates 200 remote nodes with ten resources each, until all run.
func largeCluster(b *testing.B) (*cib.Element, *scheduler.Simulation) {
	var resources, constraints strings.Builder
	for i := range 200 {
		fmt.Fprintf(&resources, `<primitive id="r%d" class="ocf" provider="pacemaker" type="remote"/>`, i)
		for j := range 10 {
			fmt.Fprintf(&resources, `<primitive id="app%d-%d" class="ocf" provider="test" type="Idle">`+
				`<operations><op id="m%[1]d-%[2]d" name="monitor" interval="60s"/></operations></primitive>`, i, j)
			for k := range 2 {
				fmt.Fprintf(
					&constraints,
					`<rsc_location id="l%d-%d-%d" rsc="app%[1]d-%[2]d" node="r%[4]d" score="%d" resource-discovery="exclusive"/>`,
					i,
					j,
					k,
					(i+k)%200,
					100-50*k,
				)
			}
		}
	}
	root, err := cib.ParseString(`<cib><configuration><nodes><node id="1" uname="n1"/></nodes><resources>` +
		`<primitive id="power" class="stonith" type="fence_test"/>` + resources.String() +
		`</resources><constraints>` + constraints.String() + `</constraints></configuration></cib>`)
	testenv.Must(b, err)
	config, err := cib.ReadConfig(root)
	testenv.Must(b, err)
	simulation := scheduler.Simulate(config, &cib.Status{Quorate: true}, time.Now())
	testenv.Must(b, simulation.NodeUp("n1"))
	for range 4 {
		simulation.Run(simulation.Plan(), nil)
	}
	return root, simulation
}

// BenchmarkOneLook gives the cost of one reading of a large cluster, which all consoles share.
func BenchmarkOneLook(b *testing.B) {
	root, simulation := largeCluster(b)
	whole, abridged := root.CompactXML(), cib.Abridge(root).CompactXML()
	agent, revision := api.Mux{}, uint64(1)
	api.Read.Handle(agent, func(_ context.Context, _ api.Caller, request api.ReadRequest) (api.Snapshot, error) {
		snapshot := api.Snapshot{Revision: revision, Config: whole}
		if request.Abridged {
			snapshot.Config = abridged
		}
		if request.WithStatus {
			snapshot.Status = *simulation.Status
		}
		return snapshot, nil
	})
	cluster := ops.Live(access.Guard(agent, access.Token{Role: access.Admin}, "n1"))
	w, seen := &watcher{cluster: cluster, follower: view.Follow(cluster)}, &sighting{}
	look := func(commits uint64) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				revision += commits
				w.look(b.Context(), seen, 0)
				testenv.Must(b, seen.err)
			}
		}
	}
	b.Run("idle", look(0))
	b.Run("after-a-commit", look(1))
	testenv.Must(b, simulation.NodeFail("r7"))
	b.Run("in-a-failover", look(0))
}

//go:build long

package scale

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/wire"
	"systole/ops/define"
)

func BenchmarkRemotes200(b *testing.B)  { measure(b, realSite, 3, 200, 5) }
func BenchmarkRemotes1000(b *testing.B) { measure(b, realSite, 5, 1000, 10) }

// timeStatus runs "systole status" on each controller in turn, a moment apart, for as long as more says.
func (f *farm) timeStatus(more func(runs int) bool) (times []time.Duration) {
	const pause = 250 * time.Millisecond
	for ; len(times) == 0 || more(len(times)); time.Sleep(pause) {
		began := time.Now()
		f.run(f.controllers[len(times)%len(f.controllers)], "status")
		times = append(times, time.Since(began).Round(time.Millisecond))
	}
	return times
}

// measure starts everything at once, loses the elected node, and then loses a remote.
func measure(b *testing.B, where site, controllers, remotes, resourcesEach int) {
	report := func(unit string, took time.Duration) {
		b.ReportMetric(float64(took.Milliseconds()), unit)
		b.Logf("%s: %s", unit, took)
	}
	b.ReportMetric(0, "ns/op")
	reportStatus := func(when string, times []time.Duration) {
		b.Log("status,", when, times)
		slices.Sort(times)
		report("status-"+when+"-median-ms", times[len(times)/2])
		report("status-"+when+"-slowest-ms", times[len(times)-1])
	}
	f, resources := newFarm(b, controllers, where), remotes*resourcesEach
	addresses := f.startRemotes(remotes)
	storm, calm := context.WithCancel(b.Context())
	defer calm()
	inStorm := make(chan []time.Duration, 1)
	began := time.Now()
	f.populate(addresses, resourcesEach)
	go func() { inStorm <- f.timeStatus(func(int) bool { return storm.Err() == nil }) }()
	f.settle()
	calm()
	report("start-all-ms", time.Since(began))
	reportStatus("starting", <-inStorm)
	f.expect(resources)

	first := f.elected()
	reportStatus("settled", f.timeStatus(func(runs int) bool { return runs < 21 }))
	b.ReportMetric(f.memory(first, "VmRSS"), "elected-MiB")
	b.ReportMetric(f.memory(first, "VmHWM"), "elected-peak-MiB")

	began = time.Now()
	f.powerOff(first)
	f.elected()
	report("elected-again-ms", time.Since(began))
	f.settle()
	report("settled-again-ms", time.Since(began))
	time.Sleep(2 * wire.DefaultTolerance) // time enough for a false accusation
	f.settle()
	f.expect(resources, first)
	for resource, at := range f.started {
		if at.After(began) {
			b.Fatalf("%s was restarted after the elected node's loss", resource)
		}
	}

	f.powerOff("r0")
	f.await("the remote's resources run elsewhere", func() bool {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		return len(f.owners) == resources
	})
	f.settle()
	f.expect(resources, first, "r0")
	var last time.Duration
	for j := range resourcesEach {
		last = max(last, f.started[fmt.Sprint("app0-", j)].Sub(f.fenced["r0"]))
	}
	report("fenced-to-started-ms", last)
}

// BenchmarkIdleRemote gives the memory of a remote's agent, in a process of its own.
func BenchmarkIdleRemote(b *testing.B) {
	f := newFarm(b, 1, site{})
	address := f.enrol("r")
	f.startProcess("r")
	f.edit(func(d *define.Document) error { return d.AddRemote(define.Remote{Name: "r", Address: address}) })
	f.run(f.controllers[0], "property", "set", "stonith-enabled=false", "--wait")
	f.await("the remote answers", func() bool {
		_, err := api.Identify.Call(b.Context(), f.cluster("r"), api.None{})
		return err == nil
	})
	time.Sleep(30 * time.Second)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(f.memory("r", "VmHWM"), "peak-MiB")
}

func (f *farm) run(node string, arguments ...string) {
	command := exec.Command(f.binary, arguments...)
	command.Env = append(os.Environ(), paths.RootVariable+"="+string(f.root(node)))
	if output, err := command.CombinedOutput(); err != nil {
		f.b.Errorf("%v: %v: %.2000s", arguments, err, output)
	}
}

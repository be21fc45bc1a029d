//go:build long

package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"systole/integration/lab"
)

var soakFor = flag.Duration("soak", 30*time.Minute, "how long the soak lasts")

// BenchmarkSoak kills a service several times a second and a node every half
// minute, changes the configuration and attributes all along, and prints what
// the two controllers that stay up hold.
func BenchmarkSoak(b *testing.B) {
	const metrics = "127.0.0.1:9641"
	l := lab.New(b, lab.Options{Controllers: 3})
	for _, n := range l.Controllers {
		n.StartAgent("SYSTOLE_METRICS=" + metrics)
	}
	l.Create(lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1 n2 n3"))
	var services []string
	for i := range 10 {
		services = append(services, fmt.Sprint("s", i))
		l.Create(lab.Journalled(services[i]))
	}
	l.Settle()
	victim, watched := l.Followers()[0], []*lab.Node{l.Leader(), l.Followers()[1]}

	fmt.Printf("\n%8s%6s%12s%12s%13s%12s\n", "minute", "node", "RSS (MiB)", "goroutines", "descriptors", "disk (MiB)")
	random, began := rand.New(rand.NewPCG(1, 1)), time.Now()
	for round, reportAt := 0, time.Duration(0); time.Since(began) < *soakFor+time.Second; round++ {
		if time.Since(began) >= reportAt {
			reportAt += *soakFor / 10
			for _, n := range watched {
				page, _ := n.Get("http://" + metrics + "/metrics")
				descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.Agent().PID()))
				disk := field(n.Sh("du -sk /var/lib/systole | sed 's/^/size /'"), "size")
				fmt.Printf("%8.0f%6s%12.1f%12.0f%13d%12.1f\n", time.Since(began).Minutes(), n,
					procField(n, "status", "VmRSS")/1024, field(page, "systole_goroutines"), len(descriptors), disk/1024)
			}
		}
		n := watched[random.IntN(len(watched))]
		n.Sh(fmt.Sprintf("rm -f /run/resource-agents/Journal.%s; attrd_updater -n load -U %d",
			services[random.IntN(len(services))], round))
		if round%4 == 0 {
			n.Run("crm_attribute", "--name", "note", "--update", strconv.Itoa(round))
		}
		if round%100 == 99 {
			victim.PowerOff()
		} else if round%100 == 10 && !victim.IsOn() {
			victim.Reboot()
		}
		time.Sleep(300 * time.Millisecond)
	}
	b.ReportMetric(float64(len(l.Journal().Only("start"))), "starts")
	b.ReportMetric(float64(len(l.Fenced())), "fencings")
}

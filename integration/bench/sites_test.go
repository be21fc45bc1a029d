//go:build long

package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
)

// site is how a real site differs from an ideal one.
type site struct {
	// sync is added to each fsync, and roundTrip between any two nodes, give or take a tenth.
	sync, roundTrip time.Duration
	// deviceCall is how long the fence device takes to answer.
	deviceCall time.Duration
}

// timeToAdapt lets a stack's timers follow the site's delays, as they would have long before a real fault.
const timeToAdapt = 10 * time.Second

// startRacer keeps Pacemaker from throttling itself, since each node would take the whole machine's load for its own.
func startRacer(tb testing.TB, s stack, options lab.Options) *cluster {
	c := startLab(tb, s, options)
	if s == pacemaker {
		c.first.Run("crm_attribute", "--name", "load-threshold", "--update", "10000%")
	}
	return c
}

func (s site) start(tb testing.TB, under stack) *cluster {
	c := startRacer(tb, under, lab.Options{Controllers: *nodes, SlowDisks: s.sync > 0, Impairable: s.roundTrip > 0})
	if s.sync > 0 {
		for _, n := range c.Controllers {
			n.SlowDisk(s.sync)
		}
	}
	if s.roundTrip > 0 {
		c.Impair(lab.Impairment{RoundTrip: s.roundTrip, Jitter: s.roundTrip / 10})
	}
	if s.deviceCall > 0 {
		slowDevice(c.Lab, s.deviceCall)
	}
	if s != (site{}) {
		time.Sleep(timeToAdapt)
	}
	return c
}

func slowDevice(l *lab.Lab, call time.Duration) {
	l.Hook("power", fmt.Sprintf(`[ "$action" = metadata ] || sleep %g`, call.Seconds()))
}

// sleeper gives ocf:lab:Journal a daemon, whose end its monitor notices.
const sleeper = `case $action in
start) setsid sleep infinity </dev/null >/dev/null 2>&1 & echo $! >/run/sleeper ;;
stop) pkill -F /run/sleeper ;;
monitor) pgrep -F /run/sleeper --runstates R,S,D >/dev/null 2>&1 || exit 7 ;;
esac`

// killDaemon gives the mean of five kills, one at a random moment in each fifth of the monitor's interval.
func killDaemon(c *cluster) float64 {
	const kills, interval = 5, 10 * time.Second
	c.Hook("daemon", sleeper)
	c.create("constraints", strings.Replace(lab.Location("daemon", c.first.Name, "100"), " rsc=", " rsc-pattern=", 1))
	c.toStart(1, func() { c.create("resources", service("daemon", interval.String())) })
	var sum time.Duration
	for phase := time.Duration(0); phase < interval; phase += interval / kills {
		time.Sleep(phase + rand.N(interval/kills))
		c.await("the daemon runs", func() bool { return c.first.Try("pgrep", "-F", "/run/sleeper").Code == 0 })
		sum += c.toStart(1, func() { c.first.Run("pkill", "-KILL", "-F", "/run/sleeper") })
	}
	return sum.Seconds() / kills
}

func powerOffElected(c *cluster) float64 { return c.lose(c.elected(), (*lab.Node).PowerOff) }

func deafenFollower(c *cluster) float64 {
	return c.lose(c.follower(), func(deaf *lab.Node) {
		for _, n := range c.Controllers {
			if n != deaf {
				c.CutOneWay(n, deaf)
			}
		}
	})
}

// changeOnFollower gives the median of nine changes.
func changeOnFollower(c *cluster) float64 {
	n := c.follower()
	var times []float64
	for i := range 9 {
		time.Sleep(time.Second) // Each change finds the cluster at rest.
		times = append(times, repeated(n, 1, "crm_attribute --type rsc_defaults --name mark --update "+strconv.Itoa(i)).Seconds())
	}
	return median(times)
}

// BenchmarkRealSites races the stacks with slow disks, distant nodes and a slow fence device.
func BenchmarkRealSites(b *testing.B) {
	const ms = time.Millisecond
	var results figures
	defer results.print()
	for _, scenario := range []struct {
		name, row string
		site      site
		seconds   func(*cluster) float64
	}{
		{"daemon", "A daemon is killed, with a monitor every 10 s", site{}, killDaemon},
		{"fsync30", "The elected node's power loss, 30 ms for each fsync", site{sync: 30 * ms}, powerOffElected},
		{"fsync200", "The same, 200 ms for each fsync", site{sync: 200 * ms}, powerOffElected},
		{"rtt80", "The same, a round trip of 80 ms", site{roundTrip: 80 * ms}, powerOffElected},
		{"rtt250", "The same, a round trip of 250 ms", site{roundTrip: 250 * ms}, powerOffElected},
		{"device", "The same, 1 s for each call of the fence device", site{deviceCall: time.Second}, powerOffElected},
		{"deaf", "The serving node stops receiving", site{}, deafenFollower},
		{
			"change", "A change from a follower, a round trip of 40 ms and 10 ms for each fsync",
			site{sync: 10 * ms, roundTrip: 40 * ms}, changeOnFollower,
		},
	} {
		for _, s := range slices.Repeat([]stack{pacemaker, systole}, *runs) {
			b.Run(scenario.name+"/"+string(s), func(b *testing.B) {
				seconds := scenario.seconds(scenario.site.start(b, s))
				b.ReportMetric(seconds, "s")
				results.add(s, scenario.row+" (s)", seconds)
			})
		}
	}
}

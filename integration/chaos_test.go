package integration

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
)

var (
	chaosFaults = flag.Int("chaos.faults", 6, "how many faults each cluster of the chaos test meets")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "the seed of the first cluster's faults")
	chaosSizes  = flag.String("chaos.sizes", "3", "the size of each cluster, one digit each")
)

const chaosTolerance = time.Second

// access is one client's read or write of a property. A write has a value to write.
type access struct{ write string }

// register is what the configuration must behave like: one value, read and written atomically.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		if write := input.(access).write; write != "" {
			return true, write
		}
		return output == state, state
	},
}

type ledgerClients struct {
	mu      sync.Mutex
	began   time.Time
	history []porcupine.Operation
}

func (c *ledgerClients) run(ctx context.Context, id int, n *lab.Node) {
	for i := 0; ctx.Err() == nil; i++ {
		op := porcupine.Operation{ClientId: id, Input: access{}, Call: int64(time.Since(c.began))}
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		var err error
		if i%2 == 0 {
			value := fmt.Sprintf("%s-%d", n, i)
			op.Input, err = access{value}, putProperty(limited, n.Cluster(), "register", value)
		} else {
			op.Output, err = readRegister(limited, n)
		}
		cancel()
		if op.Return = int64(time.Since(c.began)); err != nil {
			op.Return = math.MaxInt64 // a write that failed may still take effect, at any time
		}
		if err == nil || i%2 == 0 {
			c.mu.Lock()
			c.history = append(c.history, op)
			c.mu.Unlock()
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func readRegister(ctx context.Context, n *lab.Node) (string, error) {
	snapshot, err := api.Read.Call(ctx, n.Cluster(), api.ReadRequest{})
	if err != nil || !snapshot.Status.Quorate {
		return "", fmt.Errorf("no quorum, or: %w", err)
	}
	root, err := cib.Parse(snapshot.Config)
	for e := range root.Walk() {
		if e.Get("name") == "register" {
			return e.Get("value"), nil
		}
	}
	return "", err
}

// linearizable leaves out the failed writes that nobody read. Any order may put
// those last, so they change nothing but the time that the search takes.
func (c *ledgerClients) linearizable() porcupine.CheckResult {
	read := map[any]bool{}
	for _, op := range c.history {
		read[op.Output] = true
	}
	history := slices.DeleteFunc(slices.Clone(c.history), func(op porcupine.Operation) bool {
		return op.Return == math.MaxInt64 && !read[op.Input.(access).write]
	})
	return porcupine.CheckOperationsTimeout(register, history, 5*time.Minute)
}

type chaosFault struct {
	name  string
	cause func(l *lab.Lab, n, other *lab.Node)
}

func signalAgent(signal syscall.Signal) func(*lab.Lab, *lab.Node, *lab.Node) {
	return func(_ *lab.Lab, n, _ *lab.Node) { n.Agent().Signal(signal) }
}

func hookFault(name, code string) func(*lab.Lab, *lab.Node, *lab.Node) {
	return func(l *lab.Lab, n, _ *lab.Node) { l.Hook(name, fmt.Sprintf(code, n)) }
}

var chaosMenu = []chaosFault{
	{"power loss", func(_ *lab.Lab, n, _ *lab.Node) { n.PowerOff() }},
	{"isolation", func(_ *lab.Lab, n, _ *lab.Node) { n.Unplug() }},
	{"freeze", func(_ *lab.Lab, n, _ *lab.Node) { n.Freeze() }},
	{"partial partition", func(l *lab.Lab, n, other *lab.Node) { l.Cut(n, other) }},
	{"one-way partition", func(l *lab.Lab, n, _ *lab.Node) {
		for _, peer := range l.Controllers {
			if peer != n {
				l.CutOneWay(peer, n)
			}
		}
	}},
	{"crash of the agent", signalAgent(syscall.SIGKILL)},
	{"restart in place", signalAgent(syscall.SIGHUP)},
	{"clean departure", signalAgent(syscall.SIGTERM)},
	{"death of a service", func(_ *lab.Lab, n, _ *lab.Node) {
		n.Try("sh", "-c", "rm -f /run/resource-agents/Journal.web /run/resource-agents/Journal.db")
	}},
	{"failing starts", hookFault("ip", `[ $action-$node != start-%s ] || exit 1`)},
	{"failing stops", hookFault("web", `[ $action-$node != stop-%s ] || exit 1`)},
	{"failing fencing", hookFault("power", `[ $node != %s ] || exit 1`)},
	{"late fencing", hookFault("power", `[ $action != reboot ] || sleep 2 # %s`)},
}

// chaosHardships are what a cluster must bear without fencing anyone.
var chaosHardships = []chaosFault{
	{"slow disk", func(_ *lab.Lab, n, _ *lab.Node) { n.SlowDisk(200 * time.Millisecond) }},
	{"slow disks", func(l *lab.Lab, _, _ *lab.Node) {
		for _, n := range l.Controllers {
			n.SlowDisk(50 * time.Millisecond)
		}
	}},
	{"stalled disk", func(_ *lab.Lab, n, _ *lab.Node) { n.StallDisk(3 * chaosTolerance) }},
	{"latency", func(l *lab.Lab, _, _ *lab.Node) {
		l.Impair(lab.Impairment{RoundTrip: chaosTolerance / 8, Jitter: chaosTolerance / 80})
	}},
	{"loss", func(l *lab.Lab, _, _ *lab.Node) { l.Impair(lab.Impairment{Loss: 0.05}) }},
}

// pickChaos returns a fault, and whether it gives cause to fence.
func pickChaos(random *rand.Rand) (fault chaosFault, harmful bool) {
	at := random.IntN(len(chaosMenu) + len(chaosHardships))
	return slices.Concat(chaosMenu, chaosHardships)[at], at < len(chaosMenu)
}

// runCopy runs a copy of a controller's machine beside it, for a while.
func runCopy(l *lab.Lab, original *lab.Node) {
	twin := l.Node("copy")
	twin.StartCopyOf(original, false)
	time.Sleep(4 * chaosTolerance)
	twin.PowerOff()
	twin.PowerOn()
	twin.Run("rm", "-r", "/etc/systole", "/var/lib/systole")
}

// chaosThings is how many different things each resource may be told to hold.
const chaosThings = 3

// chaosEdit returns a command that changes what a resource holds, removes one or adds it.
func chaosEdit(random *rand.Rand) string {
	number := random.IntN(chaosThings)
	switch random.IntN(4) {
	case 0:
		return `cibadmin --delete --xml-text '<primitive id="files"/>'`
	case 1:
		return "cibadmin --modify --allow-create --scope resources --xml-text '" +
			lab.Journalled("files", "holds", fmt.Sprint("mount", number)) + "'"
	default:
		return fmt.Sprint("crm_resource --resource ip --set-parameter holds --parameter-value address", number)
	}
}

// thingsAreInOrder reports whether each thing that the configuration names is held once, and no other at all.
func thingsAreInOrder(l *lab.Lab, config []byte) bool {
	for number := range chaosThings {
		for _, thing := range []string{fmt.Sprint("address", number), fmt.Sprint("mount", number)} {
			if len(l.Active(thing)) != bytes.Count(config, []byte(`"`+thing+`"`)) {
				return false
			}
		}
	}
	return true
}

// TestChaos has clients write, and admins change and remove resources, while faults come in
// overlapping rounds. The lab checks the agents' journal for anything that was held twice.
func TestChaos(t *testing.T) {
	t.Parallel()
	for i, size := range *chaosSizes {
		seed := *chaosSeed + uint64(i)
		t.Run(fmt.Sprintf("seed %d on %c nodes", seed, size), func(t *testing.T) {
			t.Parallel()
			chaos(t, rand.New(rand.NewPCG(seed, 0)), int(size-'0'))
		})
	}
}

func chaos(t *testing.T, random *rand.Rand, size int) {
	l := lab.New(t, lab.Options{Controllers: size, Others: []string{"copy"}, SlowDisks: true, Impairable: true})
	l.StartCluster()
	setOptions(t, l, "tolerance", chaosTolerance.String(), "dc-deadtime", "5s", "fencing-timeout", "5s")
	l.Create(lab.Wrap("group", "site", lab.Journalled("ip", "takes", "0.1", "holds", "address0")+lab.Journalled("web")),
		lab.Wrap("clone", "db-clone", lab.Journalled("db", "takes", "0.1"), "promotable", "true", "notify", "true"),
		lab.Journalled("files", "holds", "mount0"))
	recoverFromChaos(t, l)

	clients := &ledgerClients{began: time.Now()}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for id, n := range l.Controllers {
		running.Go(func() { clients.run(ctx, id, n) })
	}
	rounds := 0
	for left := *chaosFaults; left > 0; rounds++ {
		fenced, suspects := len(l.Fenced()), map[string]bool{}
		if rounds%10 == 9 {
			original := l.Controllers[random.IntN(size)]
			t.Logf("round %d: a copy of %s", rounds, original)
			runCopy(l, original)
			left--
		}
		for range min(left, 1+random.IntN(3)) {
			order := random.Perm(size)
			fault, harmful := pickChaos(random)
			// A cut has two ends, and half of a pair cannot tell which of them it is.
			for i, at := range order {
				name := l.Controllers[at].Name
				suspects[name] = suspects[name] || harmful && (i == 0 || i == 1 && (size == 2 || fault.name == "partial partition"))
			}
			if n := l.Controllers[order[0]]; n.IsOn() {
				t.Logf("%s round %d: %s of %s", time.Now().Format("15:04:05.000"), rounds, fault.name, n)
				fault.cause(l, n, l.Controllers[order[1]])
				left--
			}
			// It may fail, or take effect though it seems to: the configuration will tell.
			edit := chaosEdit(random)
			t.Logf("meanwhile, on %s: %s", l.Controllers[order[1]], edit)
			running.Go(func() { l.Controllers[order[1]].Try("timeout", "-s", "KILL", "2", "sh", "-c", edit) })
			time.Sleep(time.Duration(random.Int64N(int64(2 * chaosTolerance))))
		}
		recoverFromChaos(t, l)
		for _, name := range l.Fenced()[fenced:] {
			if !suspects[name] {
				t.Errorf("round %d: %s was fenced without cause", rounds, name)
			}
		}
	}
	stop()
	running.Wait()
	if result := clients.linearizable(); result != porcupine.Ok {
		t.Errorf("the configuration's history is not linearizable: %s", result)
	}
	t.Logf("%d faults in %d rounds, %d fencings, %d reads and writes", *chaosFaults, rounds, len(l.Fenced()), len(clients.history))
}

// recoverFromChaos ends the faults, and does what admins would until all is well.
func recoverFromChaos(t *testing.T, l *lab.Lab) {
	t.Helper()
	l.Heal()
	l.Impair(lab.Impairment{})
	for _, name := range []string{"ip", "web", "power"} {
		l.Hook(name, "")
	}
	for _, n := range l.Controllers {
		n.SlowDisk(0)
		n.StallDisk(0)
		if n.IsOn() {
			n.Plug()
			n.Thaw()
		}
	}
	testenv.Eventually(t, "the cluster recovers, and nothing is left behind", func() bool {
		for _, n := range l.Controllers {
			if !n.IsOn() {
				n.Reboot()
			} else if !n.Agent().Runs() {
				n.StartAgent()
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		cluster := l.Controllers[0].Cluster()
		cleaned, err := api.Cleanup.Call(ctx, cluster, api.CleanupRequest{})
		if err != nil || len(cleaned) > 0 {
			return false
		}
		snapshot, err := api.Read.Call(ctx, cluster, api.ReadRequest{WithStatus: true})
		return err == nil && snapshot.Cluster.Progress.Settled &&
			!slices.ContainsFunc(snapshot.Cluster.Nodes, func(n api.Node) bool { return !n.Online }) &&
			thingsAreInOrder(l, snapshot.Config) &&
			len(l.Active("web")) == 1 && len(l.Promoted("db")) == 1 && len(l.Active("db")) == len(l.Controllers)
	})
}

package membership

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
)

// pair is two nodes with a short tolerance, a service, and a client on each that
// keeps raising one counter in the configuration.
type pair struct {
	*lab.Lab
	t *testing.T
	// acknowledged is the highest value that a client was told is committed.
	acknowledged atomic.Int64
}

func newPair(t *testing.T) *pair {
	p := &pair{Lab: lab.Start(t, 2), t: t}
	set(t, p.Controllers[0], "tolerance", "1s")
	set(t, p.Controllers[0], "dc-deadtime", "2s")
	serve(t, p.Lab, p.Controllers[0])
	ctx, cancel := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	t.Cleanup(func() { cancel(); clients.Wait() })
	for _, n := range p.Controllers {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
				p.raise(ctx, n)
			}
		})
	}
	return p
}

func (p *pair) raise(ctx context.Context, n *lab.Node) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var found int64
	before := p.acknowledged.Load()
	if n.Cluster().Edit(ctx, "", func(root *cib.Element) error {
		configuration := root.Child("configuration").Ensure("op_defaults")
		if len(configuration.Children) == 0 {
			configuration.Add("meta_attributes", "id", "counters").Add("nvpair", "id", "counter", "name", "counter", "value", "0")
		}
		counter := configuration.Children[0].Children[0]
		found, _ = strconv.ParseInt(counter.Get("value"), 10, 64)
		counter.Set("value", fmt.Sprint(found+1))
		return nil
	}) != nil {
		return
	}
	if found < before {
		p.t.Errorf("%s raised the counter from %d, though %d had been acknowledged", n, found, before)
	}
	for old := p.acknowledged.Load(); old <= found && !p.acknowledged.CompareAndSwap(old, found+1); {
		old = p.acknowledged.Load()
	}
}

// progresses reports whether more changes are acknowledged within a time.
func (p *pair) progresses(within time.Duration) bool {
	from := p.acknowledged.Load()
	for deadline := time.Now().Add(within); p.acknowledged.Load() < from+3; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func runs(n *lab.Node) bool { return n.IsOn() && n.Agent().Runs() }

// mend heals the pair and starts what is down, until both nodes are at work.
func (p *pair) mend() {
	p.t.Helper()
	p.Heal()
	testenv.Eventually(p.t, "the pair recovers", func() bool {
		for _, n := range p.Controllers {
			if !runs(n) {
				n.Reboot()
			}
		}
		for _, n := range p.Controllers {
			seen := membership(n).Controllers
			if len(seen) != 2 || !seen[0].Online || !seen[1].Online || len(voters(n)) != 2 {
				return false
			}
		}
		return p.progresses(time.Second) && len(p.Active("web")) == 1
	})
}

// suffer does one of "off", "stop", "return" to a node, or "split".
func (p *pair) suffer(event string) {
	verb, name, _ := strings.Cut(event, " ")
	switch verb {
	case "split":
		p.Cut(p.Controllers[0], p.Controllers[1])
		// A node that was still joining is not fenced, so this is no wait for a condition.
		for range 300 {
			if p.Controllers[0].IsOn() && p.Controllers[1].IsOn() {
				time.Sleep(10 * time.Millisecond)
			}
		}
		p.Heal()
	case "off":
		p.Node(name).PowerOff()
	case "stop":
		n := p.Node(name)
		if runs(n) {
			n.Agent().Signal(syscall.SIGTERM)
		}
		testenv.Eventually(p.t, name+" stops", func() bool { return !runs(n) })
	case "return":
		if n := p.Node(name); !runs(n) {
			n.Reboot()
		}
	}
}

// sufferOrders puts a pair through orders of events. Each event comes either on the
// heels of the last, or once the pair has had time to go on.
func sufferOrders(t *testing.T, seed uint64, orders [][]string) {
	p, random := newPair(t), rand.New(rand.NewPCG(seed, 0))
	for _, order := range orders {
		t.Log(order)
		for _, event := range order {
			p.suffer(event)
			if random.IntN(3) > 0 && slices.ContainsFunc(p.Controllers, runs) {
				p.progresses(3 * time.Second)
			}
		}
		p.mend()
		if t.Failed() {
			return
		}
	}
	t.Logf("%d orders, %d acknowledged changes, %d fences", len(orders), p.acknowledged.Load(), len(p.Fenced()))
}

func TestSomeOrdersOfLossStopSplitAndReturnLoseNoChange(t *testing.T) {
	t.Parallel()
	sufferOrders(t, 1, [][]string{
		{"off n1", "off n2", "return n1"},
		{"stop n1", "off n2", "return n1"},
		{"split", "stop n1", "stop n2"},
		{"stop n2", "return n2", "split"},
		{"off n2", "return n2", "off n1"},
	})
}

// The steps of a join show in the log of the node that is joined.
func TestALinkCutAtEachStepOfAJoinRunsNothingTwice(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	for _, step := range []struct{ side, words string }{
		{"stayer", "connected to a controller"},
		{"returner", "setting this node's store aside"},
		{"stayer", "gets its vote"},
		{"stayer", "is online"},
	} {
		stayer := p.AwaitOwner("web")
		returner := p.Controllers[1-slices.Index(p.Controllers, stayer)]
		returner.PowerOff()
		awaitVoters(t, stayer, stayer.Name)
		watched := map[string]*lab.Node{"stayer": stayer, "returner": returner}[step.side]
		seen := strings.Count(watched.Log("agent"), step.words)
		returner.Reboot()
		deadline := time.Now().Add(testenv.Patience)
		for ; strings.Count(watched.Log("agent"), step.words) == seen; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the join never came to %q", step.words)
			}
		}
		p.Cut(stayer, returner)
		time.Sleep(3 * time.Second) // for the second shot, if the returner believes that it may take one
		testenv.Eventually(t, "one side goes on", func() bool { return p.progresses(time.Second) && len(p.Active("web")) == 1 })
		p.mend()
	}
}

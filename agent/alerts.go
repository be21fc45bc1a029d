package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/runner"
	"systole/cib"
	"systole/executor/alert"
	"systole/internal/api"
	"systole/internal/version"
	"systole/internal/wake"
)

// alerts reports events to alert agents. Every controller reports on nodes and fencing, and on its
// own resources and attributes. The elected node also reports on those of remote nodes.
type alerts struct {
	*alert.Sender
	began time.Time
	// These are used only on the runner's goroutine.
	revision uint64
	ledger   *ledger.State
	members  map[string]bool

	mu sync.Mutex
	// ids has the id of each node whose attributes this controller reports on.
	ids        map[string]string
	attributes map[string]cib.Pairs
}

// prepareAlerts must be called before the parts that report to the alerts are made.
func (d *daemon) prepareAlerts() {
	ctx, cancel := context.WithCancel(context.Background())
	d.alerts = &alerts{Sender: alert.NewSender(ctx, version.Number, d.Logger), began: time.Now(), ledger: &ledger.State{}}
	d.tasks = append(d.tasks, func(running context.Context) error {
		<-running.Done()
		// The last alerts, such as for the stops of a leaving node, get a second to be delivered.
		defer time.AfterFunc(time.Second, cancel).Stop()
		d.alerts.Wait()
		cancel()
		return nil
	})
}

func (a *alerts) result(node, resource string, result cib.Operation) {
	if event, is := alert.Resource(node, resource, result); is && result.Task != "" {
		a.Send(event)
	}
}

func (a *alerts) remoteResults(s controller.Session, updates []cib.Update) {
	for _, update := range updates {
		if s.Via != "" {
			a.result(s.Node, update.Record.History.ID, update.Result)
		}
	}
}

func (d *daemon) followAlerts() {
	a, configured := d.alerts, false
	d.Runner.Observe(func(turn runner.Turn) {
		state := turn.World.Ledger
		if revision := state.Config(); revision.Number != a.revision {
			root, _ := cib.Parse(revision.Config) // status tells of one that cannot be read
			list := cib.ReadAlerts(root, time.Now())
			a.revision, configured = revision.Number, len(list) > 0
			a.Configure(list)
		}
		if configured {
			a.compareMembers(turn, d.published)
			a.compareFences(state)
		} else {
			a.members = nil
		}
		a.ledger = state
	})
}

func (a *alerts) compareMembers(turn runner.Turn, published func(node string) cib.Pairs) {
	first, state := a.members == nil, turn.World.Ledger
	if first {
		a.members = map[string]bool{}
	}
	ids := map[string]string{}
	see := func(name, id string, member bool) {
		if member != a.members[name] && !first {
			a.Send(alert.Node(name, id, member))
		}
		a.members[name] = member
	}
	for _, c := range turn.Store.Controllers {
		peer, member := turn.World.Peers.Peer(c.Name), state.Members[c.Name]
		see(c.Name, c.ID, member.Standing == ledger.Admitted && member.Boot == peer.Last.Boot && peer.Verdict != liveness.Lost)
		if c.Name == turn.World.Self {
			ids[c.Name] = c.ID
		}
	}
	for name, member := range state.Members {
		if member.Remote {
			if see(name, name, member.Standing == ledger.Admitted); turn.Elected() != nil {
				ids[name] = name
			}
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	known := map[string]cib.Pairs{}
	for name := range ids {
		known[name] = a.attributes[name]
		if a.ids[name] == "" {
			known[name] = published(name)
		}
	}
	a.ids, a.attributes = ids, known
}

func (a *alerts) compareFences(state *ledger.State) {
	if state == a.ledger {
		return
	}
	for _, attempt := range state.Attempts {
		// Attempts that ended before this agent began come from replaying the log, and are not reported.
		if attempt.Open() || attempt.Ended.Before(a.began) ||
			slices.ContainsFunc(a.ledger.Attempts, func(old ledger.Attempt) bool { return old.ID == attempt.ID && !old.Open() }) {
			continue
		}
		failure := attempt.Error
		if attempt.State == api.FenceFailed && failure == "" {
			failure = "failed"
		}
		a.Send(alert.Fencing(attempt.Target, attempt.Action, attempt.Origin, failure))
	}
}

func (a *alerts) compareAttributes(node string, published func(node string) cib.Pairs) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := a.ids[node]
	if id == "" {
		return
	}
	before, now := a.attributes[node], published(node)
	a.attributes[node] = now
	for _, p := range now {
		if !slices.Contains(before, p) {
			a.Send(alert.Attribute(node, id, p.Name, p.Value))
		}
	}
	for _, p := range before {
		if _, kept := now.Lookup(p.Name); !kept {
			a.Send(alert.Attribute(node, id, p.Name, ""))
		}
	}
}

func (d *daemon) attributesChanged(node string) {
	if node == d.Self {
		wake.Nudge(d.numbering.recheck)
	}
	d.Runner.AttributesChanged(node)
	d.alerts.compareAttributes(node, d.published)
}

package lab

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/internal/testenv"
)

// Event is one line of the journal.
type Event struct {
	At time.Time
	// What is an action of ocf:lab:Journal (start, stop, promote, demote, notify,
	// reload, migrate_to, migrate_from), or died, off, fenced or unfenced.
	What string
	// Resource is "-" for what happens to a whole node.
	Resource, Node string
	// Detail is a notification's kind ("pre-start"), the node that ran a fence
	// agent, or "shared" where other nodes may do the same at the same time.
	Detail string
}

// String gives "start web n1".
func (e Event) String() string { return e.What + " " + e.Resource + " " + e.Node }

// Events is a part of the journal, in the order in which it happened.
type Events []Event

// Only keeps the events of those kinds.
func (events Events) Only(kinds ...string) Events {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return !slices.Contains(kinds, e.What) })
}

// Of keeps the events of one resource.
func (events Events) Of(resource string) Events {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Resource != resource })
}

// Nodes lists the node of each event.
func (events Events) Nodes() (names []string) {
	for _, e := range events {
		names = append(names, e.Node)
	}
	return names
}

// String gives "stop web n1, start web n2".
func (events Events) String() string {
	lines := make([]string, len(events))
	for i, e := range events {
		lines[i] = e.String()
	}
	return strings.Join(lines, ", ")
}

// Journal returns all that has happened. It only grows, so its length marks a moment.
func (l *Lab) Journal() (events Events) {
	l.t.Helper()
	content, err := os.ReadFile(l.path("journal"))
	if !errors.Is(err, os.ErrNotExist) {
		l.must(err)
	}
	for line := range strings.Lines(string(content)) {
		fields := strings.Fields(line)
		if len(fields) < 4 || !strings.HasSuffix(line, "\n") {
			continue
		}
		seconds, err := strconv.ParseFloat(fields[0], 64)
		l.must(err)
		events = append(events, Event{
			time.UnixMicro(int64(seconds * 1e6)), fields[1], fields[2], fields[3], strings.Join(fields[4:], " "),
		})
	}
	return events
}

// Fenced lists the nodes that fence_lab has powered off, in order.
func (l *Lab) Fenced() []string { return l.Journal().Only("fenced").Nodes() }

// placement says on which nodes each resource is in some state.
type placement map[string]map[string]bool

func (p placement) enter(e Event) error {
	if p[e.Resource] == nil {
		p[e.Resource] = map[string]bool{}
	}
	p[e.Resource][e.Node] = true
	if len(p[e.Resource]) > 1 && e.Detail != "shared" {
		return fmt.Errorf("%s ran twice: %q put it on %v at once", e.Resource, e, p.nodes(e.Resource))
	}
	return nil
}

func (p placement) leave(e Event) {
	for resource, nodes := range p {
		if e.Resource == "-" || e.Resource == resource {
			delete(nodes, e.Node)
		}
	}
}

func (p placement) nodes(resource string) []string { return slices.Sorted(maps.Keys(p[resource])) }

type world struct{ active, promoted placement }

// replay finds where everything is, and whether anything was ever active or
// promoted twice. Every lab checks that when it is taken down.
func replay(events Events) (w world, twice error) {
	w = world{placement{}, placement{}}
	for _, e := range events {
		switch e.What {
		case "start", "migrate_from":
			twice = errors.Join(twice, w.active.enter(e))
		case "promote":
			twice = errors.Join(twice, w.promoted.enter(e))
		case "demote":
			w.promoted.leave(e)
		case "stop", "migrate_to", "died", "off":
			w.active.leave(e)
			w.promoted.leave(e)
		}
	}
	return w, twice
}

func (l *Lab) world() world {
	l.t.Helper()
	w, err := replay(l.Journal())
	l.must(err)
	return w
}

// Active lists the nodes on which a resource of ocf:lab:Journal has begun to
// start and not yet stopped, sorted by name.
func (l *Lab) Active(resource string) []string { return l.world().active.nodes(resource) }

// Promoted is Active for the promoted role.
func (l *Lab) Promoted(resource string) []string { return l.world().promoted.nodes(resource) }

// AwaitOwner waits until the resource is active on one node, other than those
// given, and returns that node.
func (l *Lab) AwaitOwner(resource string, except ...*Node) *Node {
	l.t.Helper()
	return l.awaitOne(resource, "runs", l.Active, except)
}

// AwaitPromoted is AwaitOwner for the promoted role.
func (l *Lab) AwaitPromoted(resource string, except ...*Node) *Node {
	l.t.Helper()
	return l.awaitOne(resource, "is promoted", l.Promoted, except)
}

func (l *Lab) awaitOne(resource, state string, where func(string) []string, except []*Node) *Node {
	l.t.Helper()
	var nodes []string
	testenv.Eventually(l.t, fmt.Sprintf("%s %s on one node, not among %v", resource, state, except), func() bool {
		nodes = where(resource)
		return len(nodes) == 1 && !slices.Contains(except, l.Node(nodes[0]))
	})
	return l.Node(nodes[0])
}

// AwaitActive waits until the resource is active on exactly these nodes.
func (l *Lab) AwaitActive(resource string, nodes ...string) {
	l.t.Helper()
	nodes = slices.Sorted(slices.Values(nodes))
	testenv.Eventually(l.t, fmt.Sprintf("%s runs on %v", resource, nodes), func() bool {
		return slices.Equal(l.Active(resource), nodes)
	})
}

// Crash makes a resource of ocf:lab:Journal die on the node, behind the cluster's back.
func (n *Node) Crash(resource string) {
	n.lab.t.Helper()
	n.Run("sh", "-ec", `echo "$(date +%s.%N) died $0 $1" >>/mnt/journal; rm "/run/resource-agents/Journal.$0"`, resource, n.Name)
}

// Hook sets shell code that ocf:lab:Journal runs before each action of a
// resource, with $action, $node, $resource and the function note. Under the name
// "power", fence_lab runs it, with $action, $node and $target. To make starts
// fail on one node:
//
//	l.Hook("web", `[ $action-$node != start-n1 ] || exit 1`)
func (l *Lab) Hook(name, code string) {
	l.t.Helper()
	path := l.path("hooks", name)
	l.must(os.WriteFile(path+".new", []byte(code+"\n"), 0o644))
	l.must(os.Rename(path+".new", path))
}

// Package metrics serves a controller's view of the cluster to Prometheus, and
// says whether the node is healthy. It shows names and states, never a parameter.
//
// It writes the text format itself: linking Prometheus's client would add over a
// millisecond to the start of every tool that a resource agent calls.
package metrics

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/version"
	"systole/scheduler"
)

const (
	// freshness is how long one reading of the cluster is reused, so that frequent requests cannot overload it.
	freshness = time.Second
	// patience is the timeout of one reading.
	patience = 8 * time.Second
)

// Handler serves /metrics and /health from a node's own API.
func Handler(agent api.Transport) http.Handler {
	var mu sync.Mutex
	var read time.Time
	var page []byte
	var failure error
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if time.Since(read) > freshness {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), patience)
			page, failure = gather(ctx, agent)
			read = time.Now()
			cancel()
		}
		page, failure := page, failure
		mu.Unlock()
		if failure != nil {
			http.Error(w, failure.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = w.Write(page) // A scraper that has gone needs no answer.
	})
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, r *http.Request) {
		switch identity, err := api.Identify.Call(r.Context(), agent, api.None{}); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case !identity.Quorate:
			http.Error(w, "no quorum", http.StatusServiceUnavailable)
		case !slices.ContainsFunc(identity.Nodes, func(n api.Node) bool { return n.Name == identity.Node && n.Online }):
			http.Error(w, "not admitted", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	return mux
}

// page is a set of metrics in Prometheus's text format.
type page struct {
	bytes.Buffer
	name string
}

func (p *page) gauge(name, help string) { p.begin("gauge", name, help) }

func (p *page) begin(kind, name, help string) {
	p.name = "systole_" + name
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", p.name, help, kind)
}

// add gives the last metric a sample. The labels alternate between names and values.
func (p *page) add(value int64, labels ...string) { p.addText(strconv.FormatInt(value, 10), labels...) }

func (p *page) addText(value string, labels ...string) {
	var pairs []string
	for label := range slices.Chunk(labels, 2) {
		pairs = append(pairs, label[0]+`="`+escaper().Replace(label[1])+`"`)
	}
	p.WriteString(strings.TrimSuffix(p.name+"{"+strings.Join(pairs, ",")+"}", "{}") + " " + value + "\n")
}

var escaper = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`) })

func (p *page) single(name, help string, value int64) {
	p.gauge(name, help)
	p.add(value)
}

func bit(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

func gather(ctx context.Context, agent api.Transport) ([]byte, error) {
	snapshot, err := api.Read.Call(ctx, agent, api.ReadRequest{WithStatus: true})
	if err != nil {
		return nil, err
	}
	root, err := cib.Parse(snapshot.Config)
	if err != nil {
		return nil, err
	}
	config, err := cib.ReadConfig(root)
	if err != nil {
		return nil, err
	}
	cluster, state := snapshot.Cluster, scheduler.Inspect(config, &snapshot.Status, time.Now())
	var p page
	p.gauge("info", "Always 1, with the names of this node, its cluster and its version.")
	p.add(1, "cluster", cluster.Cluster, "node", cluster.Node, "version", version.Number)
	p.single("quorate", "Whether this node is in touch with a majority.", bit(state.Quorate))
	p.single("elected", "Whether this node is the elected one.", bit(state.Quorate && cluster.Elected == cluster.Node))
	p.single("goroutines", "How many goroutines this node's agent has.", int64(runtime.NumGoroutine()))
	// What a node without quorum believes of the rest would raise false alarms.
	if state.Quorate {
		p.single("config_revision", "The revision of the configuration.", int64(snapshot.Revision))
		p.single("problems", "How many problems the cluster reports of itself, such as a full disk.", int64(len(cluster.Problems)))
		p.single("actions_remaining", "How many actions of the current plan have not ended.", int64(cluster.Progress.Remaining))
		p.single("fencing_enabled", "Whether fencing is on.", bit(state.Options.Fencing))
		p.single("maintenance", "Whether the whole cluster is in maintenance.", bit(state.Options.Maintenance))
		p.nodes(state, cluster.Nodes)
		p.resources(state)
		p.fences(cluster.Fences)
	}
	p.usage(readUsage(ctx, agent, cluster.Identity))
	return p.Bytes(), nil
}

func (p *page) nodes(state *scheduler.State, members []api.Node) {
	nodes := slices.DeleteFunc(slices.Clone(state.Nodes), func(n scheduler.Node) bool { return n.Kind == scheduler.Guest })
	for _, member := range members {
		if member.Witness {
			nodes = slices.DeleteFunc(nodes, func(n scheduler.Node) bool { return n.Name == member.Name })
			nodes = append(nodes, scheduler.Node{Name: member.Name, Online: member.Online})
		}
	}
	each := func(name, help string, holds func(scheduler.Node) bool) {
		p.gauge(name, help)
		for _, node := range nodes {
			p.add(bit(holds(node)), "node", node.Name)
		}
	}
	each("node_online", "Whether the node is a member.", func(n scheduler.Node) bool { return n.Online && !n.Unclean })
	each("node_unclean", "Whether the node is lost and not yet fenced.", func(n scheduler.Node) bool { return n.Unclean })
	each("node_standby", "Whether the node is in standby.", func(n scheduler.Node) bool { return n.Standby })
	each("node_maintenance", "Whether the node is in maintenance.", func(n scheduler.Node) bool { return n.Maintenance })
}

// tally counts the instances of one configured primitive.
type tally struct {
	active, promoted             int64
	enabled, promotable, blocked bool
}

func (p *page) resources(state *scheduler.State) {
	var ids []string
	tallies := map[string]*tally{}
	for _, top := range state.Resources {
		for _, r := range top.Primitives() {
			if r.Orphan && len(r.Nodes) == 0 {
				continue
			}
			t := tallies[r.Config.ID]
			if t == nil {
				t = &tally{}
				ids, tallies[r.Config.ID] = append(ids, r.Config.ID), t
			}
			healthy := len(r.Nodes) > 0 && !r.Failed
			t.active, t.promoted = t.active+bit(healthy), t.promoted+bit(healthy && r.Role == cib.RolePromoted)
			t.enabled, t.promotable, t.blocked = r.TargetRole != cib.RoleStopped, r.Promotable, t.blocked || r.Blocked
		}
	}
	each := func(name, help string, value func(*tally) (int64, bool)) {
		p.gauge(name, help)
		for _, id := range ids {
			if value, applies := value(tallies[id]); applies {
				p.add(value, "resource", id)
			}
		}
	}
	each("resource_enabled", "Whether the resource is meant to run.", func(t *tally) (int64, bool) { return bit(t.enabled), true })
	each("resource_active", "How many instances of the resource run and have not failed.",
		func(t *tally) (int64, bool) { return t.active, true })
	each("resource_promoted", "How many instances of a promotable resource are promoted.",
		func(t *tally) (int64, bool) { return t.promoted, t.promotable })
	each("resource_blocked", "Whether the resource waits for an admin.",
		func(t *tally) (int64, bool) { return bit(t.blocked), true })
	p.gauge("resource_running", "Always 1, for each node that the resource is active on.")
	for _, node := range state.Nodes {
		for _, r := range node.Running {
			p.add(1, "resource", r.HistoryID, "node", node.Name)
		}
	}
	p.gauge("resource_failures", "The resource's fail count on the node, if it has one.")
	for _, failures := range state.FailCounts {
		p.add(int64(failures.Count), "resource", failures.Resource, "node", failures.Node)
	}
}

func (p *page) fences(history []api.Fence) {
	p.gauge("fence_last_timestamp_seconds", "When an attempt to fence the node last ended with the result.")
	seen := map[[2]string]bool{}
	for _, attempt := range slices.Backward(history) {
		key := [2]string{attempt.Target, string(attempt.State)}
		if attempt.State != api.FencePending && attempt.Action != cib.TaskOn && !seen[key] {
			seen[key] = true
			p.add(attempt.Ended.Unix(), "node", key[0], "result", key[1])
		}
	}
}

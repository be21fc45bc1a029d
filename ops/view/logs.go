package view

import (
	"context"
	"maps"
	"slices"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
	"systole/scheduler"
)

// LogEntry is one message of Systole's, or one run of an agent with its output.
type LogEntry = api.LogEntry

// LogFilter selects log entries. An empty field matches all.
type LogFilter struct {
	// Resource stands for all that is inside it too.
	Resource, Node string
	// Action is a task such as start, or "probe".
	Action string
	Since  time.Time
	// Last keeps only that many of the newest entries at the first reading.
	Last int
}

// Logs is the merged log of several nodes.
type Logs struct {
	// Entries are in the order of their times, which each node takes from its own clock.
	Entries []LogEntry `json:"entries"`
	// Missing lists the nodes that did not answer.
	Missing []SilentNode `json:"missing"`
}

// SilentNode is a node that did not answer, and why.
type SilentNode struct {
	Node  string `json:"node"`
	Error string `json:"error"`
}

// LogPause is how long a face that follows the log should wait between two readings.
const LogPause = 500 * time.Millisecond

// ReadLogs returns Systole's log and the agents' output from all nodes.
func ReadLogs(ctx context.Context, c *ops.Cluster, filter LogFilter) (Logs, error) {
	return FollowLogs(c, filter).Next(ctx)
}

// LogFollower reads the nodes' logs from where it last left off.
type LogFollower struct {
	cluster *ops.Cluster
	filter  LogFilter
	// resources are the ids that the filter's resource covers. after holds the position reached in each node's log.
	resources []string
	after     map[string]uint64
}

// FollowLogs returns a follower whose first reading is that of [ReadLogs].
func FollowLogs(c *ops.Cluster, filter LogFilter) *LogFollower {
	return &LogFollower{cluster: c, filter: filter}
}

// Next returns the entries since the last reading. It does not wait for any.
func (f *LogFollower) Next(ctx context.Context) (Logs, error) {
	identity, err := api.Identify.Call(ctx, f.cluster, api.None{})
	if err != nil {
		return Logs{}, err
	}
	nodes, err := nodesToAsk(identity, f.filter.Node)
	if err != nil {
		return Logs{}, err
	}
	first := f.after == nil
	if first {
		f.after, f.resources = map[string]uint64{}, loggedIDs(ctx, f.cluster, f.filter.Resource)
	}
	pages, missing := askEach(ctx, nodes, func(ctx context.Context, node string) (api.LogPage, error) {
		query := api.LogQuery{After: f.after[node], Since: f.filter.Since, Resources: f.resources, Action: f.filter.Action}
		if query.After == 0 {
			query.Last = f.filter.Last
		}
		return api.ReadLog.Call(ctx, api.On(f.cluster, node), query)
	})
	logs := Logs{Entries: []LogEntry{}, Missing: missing}
	for _, node := range slices.Sorted(maps.Keys(pages)) {
		logs.Entries = append(logs.Entries, pages[node].Entries...)
	}
	slices.SortStableFunc(logs.Entries, func(a, b LogEntry) int { return a.At.Compare(b.At) })
	if first && f.filter.Last > 0 {
		logs.Entries = logs.Entries[max(0, len(logs.Entries)-f.filter.Last):]
	}
	if err := ScrubEntries(ctx, f.cluster, logs.Entries); err != nil {
		return Logs{}, err
	}
	for node, page := range pages {
		f.after[node] = page.Next
	}
	return logs, ctx.Err()
}

// ScrubEntries blanks in log entries what [Scrubber] does.
func ScrubEntries(ctx context.Context, c *ops.Cluster, entries []LogEntry) error {
	if len(entries) == 0 {
		return nil
	}
	scrub, err := Scrubber(ctx, c)
	if err != nil {
		return err
	}
	for i := range entries {
		entries[i].Text, entries[i].Output = scrub(entries[i].Text), scrub(entries[i].Output)
	}
	return nil
}

// nodesToAsk lists the one node that is named, or else all controllers and the remotes that are online.
func nodesToAsk(identity api.Identity, name string) (nodes []string, err error) {
	if name != "" {
		node, err := ops.MemberNamed(identity, name)
		return []string{node.Name}, err
	}
	for _, node := range identity.Nodes {
		if node.Online || !node.Remote {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes, nil
}

// loggedIDs returns the ids under which nodes log a resource and all that is inside it.
// A resource that has been deleted, or a cluster that has not formed, still has its log.
func loggedIDs(ctx context.Context, c *ops.Cluster, id string) []string {
	if id == "" {
		return nil
	}
	ids := []string{id}
	if state, err := c.ReadWithoutHistory(ctx); err == nil {
		inside, _ := ops.HistoryIDs(state.Inspect(), id, true)
		ids = append(ids, inside...)
	}
	for i := range ids {
		ids[i], _ = cib.SplitInstance(ids[i])
	}
	return ids
}

// askEach calls many nodes at once, and returns the answers by node.
func askEach[T any](
	ctx context.Context, nodes []string, ask func(context.Context, string) (T, error),
) (map[string]T, []SilentNode) {
	const patience = 20 * time.Second
	answers, failures := api.AskEach(ctx, nodes, patience, ask)
	silent := []SilentNode{}
	for node, err := range failures {
		silent = append(silent, SilentNode{node, err.Error()})
	}
	slices.SortFunc(silent, func(a, b SilentNode) int { return scheduler.CompareNames(a.Node, b.Node) })
	return answers, silent
}

// logsCommand is the command that shows what a resource's agent printed on a node, or on all for "".
func logsCommand(resource, node string) string {
	return "systole logs " + resource + phrase.Labelled(" --node ", node)
}

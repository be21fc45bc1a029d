package view

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/host"
	"systole/internal/logbook"
	"systole/internal/paths"
	"systole/ops"
)

// reportedLogBudget is how many log entries a report holds, shared among the nodes.
const reportedLogBudget = 100000

// nodeShare is what one node gives to a report.
type nodeShare struct {
	files []api.File
	log   []LogEntry
}

// addNodes adds each node's files and log, under nodes/NAME. If this node's agent is down, it adds what is on this machine.
func (r *report) addNodes(ctx context.Context, c *ops.Cluster, root paths.Root) {
	identity, err := api.Identify.Call(ctx, c, api.None{})
	if !r.note("the other nodes", err) {
		r.addNode(ctx, "local", nodeShare{host.SupportFiles(ctx, root), logbook.New(root).Read(api.LogQuery{}).Entries})
		return
	}
	nodes, _ := nodesToAsk(identity, "")
	shares, silent := askEach(ctx, nodes, func(ctx context.Context, node string) (nodeShare, error) {
		files, err := api.SupportFiles.Call(ctx, api.On(c, node), api.None{})
		if err != nil {
			return nodeShare{}, err
		}
		page, err := api.ReadLog.Call(ctx, api.On(c, node), api.LogQuery{Last: reportedLogBudget / len(nodes)})
		return nodeShare{files, page.Entries}, err
	})
	for _, node := range silent {
		r.note("nodes/"+node.Node, errors.New(node.Error))
	}
	for _, node := range slices.Sorted(maps.Keys(shares)) {
		r.addNode(ctx, node, shares[node])
	}
}

func (r *report) addNode(ctx context.Context, node string, share nodeShare) {
	for _, file := range share.files {
		// The name is cleaned, so that a node cannot write outside its own folder.
		name := path.Join("nodes", node, path.Clean("/"+file.Name))
		switch {
		case file.Error != "":
			r.note(name, errors.New(file.Error))
		case strings.HasPrefix(file.Name, "inputs/"):
			document, err := parseInput(file)
			r.addDocument(ctx, strings.TrimSuffix(name, ".gz"), document, err)
		default:
			r.add(name, file.Content, nil)
		}
	}
	var log bytes.Buffer
	for _, entry := range share.log {
		// If the stacks' secrets could not be read, they cannot be blanked in the output of agents.
		if r.unknown != nil && (entry.Resource != "" || strings.Contains(entry.Text, "kind="+string(api.EventResource))) {
			continue
		}
		fmt.Fprintf(&log, "%s %s %s\n", entry.At.Format(time.RFC3339Nano), entry.Level, entry.Text)
		for line := range strings.Lines(entry.Output) {
			fmt.Fprintf(&log, "    | %s\n", strings.TrimRight(line, "\r\n"))
		}
	}
	r.add(path.Join("nodes", node, "log.txt"), log.Bytes(), nil)
}

func parseInput(file api.File) (*cib.Element, error) {
	text, err := ops.ReadLimited(bytes.NewReader(file.Content), file.Name)
	if err != nil {
		return nil, err
	}
	return cib.ParseString(text)
}

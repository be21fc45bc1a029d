package server

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/internal/durable"
	"systole/internal/version"
)

// examineSelf is the part of [api.Examine] that each controller does.
var examineSelf = api.Method[api.None, api.Examination]{Name: "examine-self", Right: api.RightAdmin, Repeatable: true}

// examinePatience bounds the wait for one controller, whose disk may hang.
const examinePatience = 15 * time.Second

func (s *Server) handleExamine() {
	api.Examine.Handle(s.Mux, s.examine)
	examineSelf.Handle(s.Mux, s.examineSelf)
}

func (s *Server) examine(ctx context.Context, caller api.Caller, _ api.None) ([]api.Examination, error) {
	ctx, cancel := context.WithTimeout(ctx, examinePatience)
	defer cancel()
	peers := s.Heartbeats.View().Peers
	all := make([]api.Examination, len(peers))
	var asking sync.WaitGroup
	for i, peer := range peers {
		asking.Go(func() {
			asked := time.Now()
			e, err := examineSelf.Call(ctx, s.Peer(peer.Name, caller), api.None{})
			if err != nil {
				e.Error = err.Error()
			} else {
				// Its clock was read at some moment between the question and the answer.
				e.Skew = max(0, time.Until(e.Clock)) + min(0, e.Clock.Sub(asked))
			}
			e.Node = peer.Name
			all[i] = e
		})
	}
	asking.Wait()
	return all, nil
}

func (s *Server) examineSelf(ctx context.Context, _ api.Caller, _ api.None) (api.Examination, error) {
	e := api.Examination{Version: version.Number, Clock: time.Now(), NetworkFaults: s.NetworkProblems()}
	for _, link := range s.Mesh.Links() {
		if !link.Up && link.Address != "" {
			e.BrokenLinks = append(e.BrokenLinks, api.BrokenLink{Peer: link.Peer, Address: link.Address, Error: link.Error})
		}
	}
	if config := s.Runner.World().Config; config != nil {
		e.MissingAgents = missingAgents(nil, config.Resources)
		e.StartedAtBoot = agents.StartedAtBoot(ctx, config.Resources)
		e.AgentsWithoutTools = agentsWithoutTools(config.Resources)
	}
	var disk unix.Statfs_t
	trial, began := s.Root.State("trial-"+rand.Text()), time.Now()
	err := durable.WriteFile(trial, []byte("trial\n"), 0o600)
	e.Sync = time.Since(began)
	if err == nil {
		err = errors.Join(os.Remove(trial), unix.Statfs(s.Root.State(), &disk))
	}
	e.FreeBytes = disk.Bavail * uint64(disk.Bsize)
	if err != nil {
		e.DiskError = err.Error()
	}
	return e, nil
}

func missingAgents(missing []string, resources []*cib.Resource) []string {
	for _, r := range resources {
		if name := r.Agent.String(); r.Kind == cib.KindPrimitive && !fencing.IsBuiltIn(r.Agent) && !slices.Contains(missing, name) {
			if _, err := agents.Resolve(name); err != nil {
				missing = append(missing, name)
			}
		}
		missing = missingAgents(missing, r.Children)
	}
	return missing
}

var toolCall = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[^#]*\b(crm_(attribute|master|mon|node|resource)|attrd_updater|cibadmin|` +
		`ocf_promotion_score|corosync-cmapctl)\b`)
})

// callsTools reports whether a script calls one of Pacemaker's tools by its own name. "systole crm_attribute" needs no link.
func callsTools(script string) bool {
	for line := range strings.Lines(script) {
		if call := toolCall().FindString(line); call != "" && !strings.Contains(call, "systole") {
			return true
		}
	}
	return false
}

// agentsWithoutTools lists the configured agents that call Pacemaker's tools, if this node has none.
func agentsWithoutTools(resources []*cib.Resource) (names []string) {
	if _, err := exec.LookPath("crm_attribute"); err == nil {
		return nil
	}
	read := map[cib.Agent]bool{}
	for queue := slices.Clone(resources); len(queue) > 0; queue = queue[1:] {
		r := queue[0]
		// An agent inside a bundle runs in the container.
		if r.Kind != cib.KindBundle {
			queue = append(queue, r.Children...)
		}
		mayCallTools := r.Agent.Class == agents.ClassOCF || r.Agent.Class == agents.ClassFence
		if !mayCallTools || read[r.Agent] {
			continue
		}
		read[r.Agent] = true
		path, _ := agents.Path(r.Agent) // A missing agent is reported as such.
		if script, err := os.ReadFile(path); err == nil && callsTools(string(script)) {
			names = append(names, r.Agent.String())
		}
	}
	return names
}

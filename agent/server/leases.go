package server

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/agent/guard"
	"systole/agent/nodecalls"
	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/api"
	"systole/internal/wake"
)

// renewalsPerTimeout is how often a remote node's lease is renewed within one timeout of its watchdog.
const renewalsPerTimeout = 8

func (s *Server) renew(ctx context.Context, node string, grant *guard.Grant) (guard.Answer, error) {
	remote := nodecalls.Client(func(ctx context.Context) (net.Conn, error) { return s.dialRemote(ctx, node) })
	return guard.Renew.Call(ctx, api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = s.ownCaller()
		return remote.RoundTrip(ctx, call)
	}), grant)
}

func (s *Server) ownCaller() api.Caller {
	return api.Caller{Right: api.RightAdmin, User: "root", Node: s.Self}
}

// SeeRemote returns the boot of a remote node, if it answers.
func (s *Server) SeeRemote(ctx context.Context, node string) (boot uint64, err error) {
	answer, err := s.renew(ctx, node, nil)
	return answer.Boot, err
}

// Leases renews the leases of the remote nodes that fence themselves, while this node is the elected one.
type Leases struct {
	server *Server
	// answers are those of the last round, by node.
	answers atomic.Pointer[map[string]guard.Answer]
}

// NewLeases returns leases that have yet to be run.
func NewLeases(server *Server) *Leases {
	l := &Leases{server: server}
	l.answers.Store(new(map[string]guard.Answer))
	return l
}

// Problems says what keeps remote nodes from fencing themselves.
func (l *Leases) Problems() (problems []string) {
	answers := *l.answers.Load()
	for node := range answers {
		problems = append(problems, answers[node].Problems...)
	}
	slices.Sort(problems)
	return problems
}

// Run renews the leases until the context ends.
func (l *Leases) Run(ctx context.Context) error {
	for {
		interval := cib.WatchdogTimeout(l.server.Heartbeats.View().Timing.Tolerance) / renewalsPerTimeout
		round, cancel := context.WithTimeout(ctx, 2*interval)
		l.answers.Store(new(l.server.renewLeases(round, *l.answers.Load())))
		cancel()
		if !wake.After(ctx, interval) {
			return nil
		}
	}
}

// renewLeases renews the leases. Each runs from the node's answer in the previous round, which came before this node last
// verified that it is the leader. So no lease starts later than the commit of an attempt to fence its node.
func (s *Server) renewLeases(ctx context.Context, earlier map[string]guard.Answer) map[string]guard.Answer {
	world := s.Runner.World()
	if view := s.Store.View(); !view.Leading || world.Config == nil || len(s.grants(world, view.State, earlier)) == 0 {
		return nil
	}
	if s.Store.Verify(ctx) != nil {
		return earlier
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	answers := map[string]guard.Answer{}
	for node, grant := range s.grants(world, s.Store.View().State, earlier) {
		calls.Go(func() {
			if answer, err := s.renew(ctx, node, &grant); err == nil && grant.Terms.Binding() {
				mu.Lock()
				defer mu.Unlock()
				answers[node] = answer
			}
		})
	}
	calls.Wait()
	return answers
}

// grants returns the terms of the lease for each remote node that needs one, or had one in the last round.
func (s *Server) grants(world controller.World, state *ledger.State, earlier map[string]guard.Answer) map[string]guard.Grant {
	grants, topology := map[string]guard.Grant{}, world.Policy.Topology
	hasAgent := func(d cib.FenceDevice) bool { return !fencing.IsBuiltIn(d.Agent) }
	builtIn := fencing.Topology{Devices: slices.DeleteFunc(slices.Clone(topology.Devices), hasAgent)}
	for node, member := range state.Members {
		if !member.Remote || member.Standing != ledger.Admitted || state.UnderFire(node) {
			continue
		}
		if connection := world.Config.Resource(node); connection == nil || !connection.Agent.IsConnection() {
			continue // a guest is fenced by its host
		}
		grant := guard.Grant{Boot: member.Boot, Terms: guard.TermsOf(fencing.GuardingOf(builtIn, world.Options, node))}
		// A remote node that has a fence device gets no lease, so that a long outage of the controllers does not reset it.
		grant.Terms.Alone = grant.Terms.Alone && len(fencing.Candidates(topology, world.Policy.Target(node), "")) == 0
		grant.Terms.Admitted, grant.Terms.Tolerance, grant.Terms.Committed = true, world.Options.Tolerance, member.Promise()
		answer, answered := earlier[node]
		if answer.Boot == member.Boot {
			grant.Heard = answer.Clock
		}
		if grant.Terms.Binding() || answered {
			grants[node] = grant
		}
	}
	return grants
}

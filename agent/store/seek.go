package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"systole/internal/api"
	"systole/internal/settings"
	"systole/internal/wire"
)

// report is what a store says of itself to any controller that asks.
type report struct {
	ID      raft.ServerID
	Durable bool
	// Empty is true if it has never held an entry, nor taken another store's place.
	Empty   bool
	Lineage wire.Lineage
	// Leads is true if Raft has elected it, and Acts if it also acts on that.
	Leads, Acts bool
	// Controllers are the names in its settings, sorted.
	Controllers []string
}

// survey is the reports that came in one round.
type survey struct {
	// by is the member that asked, and at the end of its log when it did.
	by      *member
	at      uint64
	reports map[string]report
}

func (s *Store) tellReport(context.Context, api.Caller, api.None) (report, error) {
	m := s.current()
	if m == nil {
		return report{}, api.Errorf(api.CodeUnreachable, "its store is not running")
	}
	return s.reportOf(m), nil
}

func (s *Store) reportOf(m *member) report {
	id := m.volume.self()
	return report{
		ID: m.id, Durable: m.volume.durable(), Empty: !id.Rejoining && m.raft.LastIndex() == 0,
		Lineage: id.Lineage, Leads: m.raft.State() == raft.Leader, Acts: s.View().Leading,
		Controllers: slices.Sorted(slices.Values(settings.Names(s.View().Controllers))),
	}
}

// seek asks the other controllers how they stand, for as long as this node has
// no leader or some node has no vote, and takes the step that follows.
func (s *Store) seek(ctx context.Context) {
	for rounds := 0; ctx.Err() == nil; {
		view, m := s.View(), s.current()
		var changed <-chan struct{}
		var again <-chan time.Time
		switch wary := s.isWary(); {
		case m == nil:
		case !wary && view.Leader != "" && m.votes() && len(view.Voters) == len(view.Controllers):
			for _, about := range []topic{topicStanding, topicLineage, topicDamage} {
				s.report(about, "")
			}
			rounds, changed = 0, view.Changed
		case !wary && rounds == 0 && m.votes() && view.Leader == "" && !m.raft.LastContact().IsZero():
			rounds, again = 1, time.After(2*m.timing.election) // most likely an election, which needs no help
		default:
			// A node that has its place asks only those that have none.
			asked := settings.Names(view.Controllers)
			if !wary && view.Leader != "" && m.votes() {
				asked = slices.DeleteFunc(asked, func(node string) bool { return slices.Contains(view.Voters, node) })
			}
			s.step(ctx, m, s.survey(ctx, m, asked))
			rounds++
			again = time.After(m.timing.beat * time.Duration(min(rounds, 40)) / 4)
		}
		select {
		case <-changed:
		case <-again:
		case <-s.restarted:
			rounds = 0
		case <-ctx.Done():
		}
	}
}

func (s *Store) isWary() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.wary
}

func (s *Store) survey(ctx context.Context, m *member, nodes []string) map[string]report {
	ctx, cancel := context.WithTimeout(ctx, m.timing.lease)
	defer cancel()
	result := survey{m, m.raft.LastIndex(), map[string]report{}}
	var mutex sync.Mutex
	var asking sync.WaitGroup
	for _, node := range nodes {
		if node == s.self {
			continue
		}
		asking.Go(func() {
			r, err := surveyCall.Call(ctx, s.client(node, wire.SurveyService), api.None{})
			if err != nil {
				return
			}
			mutex.Lock()
			defer mutex.Unlock()
			if result.reports[node] = r; r.Acts && m.heeds(r.Lineage) {
				cancel()
			}
		})
	}
	asking.Wait()
	s.update(func() { s.surveyed = result })
	return result.reports
}

func (s *Store) step(ctx context.Context, m *member, reports map[string]report) {
	own, view := s.reportOf(m), s.View()
	var leader string
	var foreign, silent []string
	for _, c := range view.Controllers {
		switch r, answered := reports[c.Name]; {
		case c.Name == s.self:
		case !answered:
			silent = append(silent, c.Name)
		case r.Durable && own.Lineage.ID != "" && r.Lineage.Parent == own.Lineage.ID:
			s.log.Info("the other node has gone on alone; setting this node's log aside to catch up", "node", c.Name)
			_ = s.setAside(m) // a disk that fails is reported
			return
		case !own.Lineage.Related(r.Lineage):
			foreign = append(foreign, c.Name)
		case r.Leads && m.heeds(r.Lineage):
			leader = c.Name
		}
	}
	s.report(topicLineage, describeRift(s.self, foreign))
	if len(foreign) == 0 || reports[leader].Acts {
		s.update(func() { s.wary = false })
	}

	s.mutex.Lock()
	retired := s.retired
	s.mutex.Unlock()
	_, listed := settings.Find(view.Controllers, s.self)
	known, _ := m.leader()
	switch {
	case !listed:
		s.report(topicStanding, s.self+" has been removed from the cluster; stop its agent")
	case retired:
	case known != "" && (m.votes() || !own.Durable && m.lists(m.id)):
		s.report(topicStanding, "")
		if m.votes() {
			s.report(topicDamage, "")
		}
	case leader != "":
		s.apply(ctx, m, leader)
	case own.Empty:
		s.report(topicStanding, s.considerFounding(m, own, reports, silent))
	case time.Since(m.transport.epoch) > m.timing.patience:
		s.report(topicStanding, s.describeWait(m, silent))
	}
}

func (s *Store) apply(ctx context.Context, m *member, leader string) {
	ctx, cancel := context.WithTimeout(ctx, 4*m.timing.patience)
	defer cancel()
	_, err := joinCall.Call(ctx, s.client(leader, callService), application{m.id})
	if api.CodeOf(err) == api.CodeDenied {
		s.report(topicStanding, fmt.Sprintf("%s: %s says: %v", s.self, leader, err))
	}
}

// considerFounding begins a new cluster if every controller has an empty store,
// and this is the first of them. Otherwise it says what is being waited for.
func (s *Store) considerFounding(m *member, own report, reports map[string]report, silent []string) string {
	servers := []raft.Server{voter(own.ID)}
	for _, name := range own.Controllers {
		switch r, answered := reports[name]; {
		case !answered:
		case !slices.Equal(r.Controllers, own.Controllers):
			return fmt.Sprintf("%s and %s list different controllers; give them the same %s", s.self, name, s.root.Settings(settings.FileName))
		case !r.Empty:
			return s.patiently(m, s.self+" has an empty store, and waits for the other controllers to elect one that it can catch up from")
		default:
			servers = append(servers, voter(r.ID))
		}
	}
	if len(silent) > 0 {
		return s.patiently(m, fmt.Sprintf("a new cluster forms once every controller has started: %s waits for %s", s.self, s.withReasons(silent)))
	}
	if own.Controllers[0] == s.self {
		s.log.Info("every controller has an empty store; founding the cluster")
		_ = s.found(m, servers) // a disk that fails is reported
	}
	return ""
}

// patiently returns a sentence, unless the member has only just started.
func (s *Store) patiently(m *member, sentence string) string {
	if time.Since(m.transport.epoch) < m.timing.patience {
		return ""
	}
	return sentence
}

func voter(id raft.ServerID) raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: id, Address: raft.ServerAddress(id)}
}

func (s *Store) describeWait(m *member, silent []string) string {
	// Half of a pair has its own way on when the other is silent, and says so itself.
	plainlySilent := len(silent) == 1 && s.withReasons(silent) == silent[0]
	if m.raft.State() == raft.Leader || plainlySilent && s.View().Peer(s.self) != "" {
		return ""
	}
	sentence := s.self + " has no majority"
	if len(silent) > 0 {
		sentence += ": it does not reach " + s.withReasons(silent)
	}
	return sentence + "; if the others are off for good, see: systole cluster force --help"
}

// withReasons lists nodes, with what keeps each from this one, if that is more than silence.
func (s *Store) withReasons(nodes []string) string {
	described := slices.Clone(nodes)
	for _, link := range s.mesh.Links() {
		if at := slices.Index(nodes, link.Peer); at >= 0 && link.Refused {
			described[at] = fmt.Sprintf("%s (%s)", link.Peer, link.Error)
		}
	}
	return strings.Join(described, ", ")
}

func describeRift(self string, foreign []string) string {
	if len(foreign) == 0 {
		return ""
	}
	return fmt.Sprintf("%s and %s have gone on separately, and never merge by themselves; on the side whose changes are to be dropped, run: systole cluster rejoin",
		self, strings.Join(foreign, ", "))
}

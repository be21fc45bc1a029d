package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/raft"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/wire"
)

// armedFile, in the folder that a reboot empties, holds the id of a store and
// the boot in which it has been in step with its peer's.
const armedFile = "store.armed"

// Kin is how the other store of a pair stands to this one.
type Kin int

// The kinds of kin.
const (
	// Unseen: it did not answer when it was last asked.
	Unseen Kin = iota
	// Related: it shares this store's history, or has none.
	Related
	// Replaced: the store that had its vote is lost, and can never go on alone.
	Replaced
	// Foreign: it has gone on separately.
	Foreign
)

// Half is how this store stands in a cluster of two.
type Half struct {
	Peer string
	Kin  Kin
	// Votes and PeerVotes are by the end of this store's log, committed or not.
	Votes, PeerVotes bool
	// Led is true if there is a leader, and InTouch if Raft also works between the two.
	Led, InTouch bool
	// Armed is the boot given to [Store.Arm], or 0. Held is as [Store.Hold] left it.
	Armed uint64
	Held  bool
	// Shooting is true if the agent ended in the middle of [Store.GoAlone].
	Shooting bool
	// Applied is committed. Logged is the state after every entry, up to End.
	Applied, Logged *ledger.State
	End             uint64
}

// Half returns how this store stands, if it is running and one of two.
func (s *Store) Half() (Half, bool) {
	s.mutex.Lock()
	m, view, surveyed := s.running(), s.View(), s.surveyed
	h := Half{Armed: s.armed, Held: s.held, Led: view.led(s.self), Applied: view.State}
	s.mutex.Unlock()
	if h.Peer = view.Peer(s.self); m == nil || h.Peer == "" {
		return h, false
	}
	voters, id := m.voters(), m.volume.self()
	peerID, peerVotes := voters[h.Peer]
	h.Votes, h.PeerVotes, h.Shooting = m.votes(), peerVotes, id.Shooting
	h.InTouch = view.Leader == h.Peer || view.Leading && peerVotes && m.transport.responsive(peerID, view.Term)
	var err error
	if h.Logged, h.End, err = m.logged(); err != nil || len(voters) > 2 {
		return h, false
	}
	switch r, answered := surveyed.reports[h.Peer]; {
	case !answered || surveyed.by != m:
	case !id.Lineage.Related(r.Lineage):
		h.Kin = Foreign
	case peerVotes && r.ID != peerID && surveyed.at == h.End && !r.Leads:
		h.Kin = Replaced
	default:
		h.Kin = Related
	}
	return h, true
}

func (v View) led(self string) bool { return v.Leading || v.Leader != "" && v.Leader != self }

// Peer returns the other controller, if there are exactly two.
func (v View) Peer(self string) string {
	switch {
	case len(v.Controllers) != 2:
	case v.Controllers[0].Name == self:
		return v.Controllers[1].Name
	case v.Controllers[1].Name == self:
		return v.Controllers[0].Name
	}
	return ""
}

// logged returns the state after every entry in the log, and the last one's index.
func (m *member) logged() (*ledger.State, uint64, error) {
	state, end := m.volume.machine.current(), m.raft.LastIndex()
	var entry raft.Log
	for index := state.Index + 1; index <= end; index++ {
		_, err := m.volume.read(index, &entry)
		if errors.Is(err, raft.ErrLogNotFound) {
			// A snapshot may end in entries that are not commands.
			if saved := m.volume.latestSnapshot(); saved != nil && index <= saved.Index && m.volume.machine.current() == state {
				continue
			}
		}
		if err != nil {
			return nil, 0, err
		}
		state, _ = applyEntry(state, &entry)
	}
	return state, end, nil
}

// Arm notes, for one boot, that the store votes and is in touch with a leader.
// The note is dropped if the store is replaced or its disk fails, since the
// other node may then go on without fencing this one.
func (s *Store) Arm(boot uint64) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	m, view := s.running(), s.View()
	if m == nil || !m.votes() || !view.led(s.self) || m.volume != s.volume || m.volume.failure() != nil {
		return errNoLeader
	}
	s.armed = boot
	marker := fmt.Appendln(nil, m.volume.self().Store, boot)
	return errors.Join(os.MkdirAll(s.root.Run(), 0o755), os.WriteFile(s.root.Run(armedFile), marker, 0o600))
}

// armedFor returns the boot for which a volume is armed, or 0.
func (s *Store) armedFor(v *volume) (boot uint64) {
	var id string
	marker, _ := os.ReadFile(s.root.Run(armedFile))
	if _, err := fmt.Sscan(string(marker), &id, &boot); err != nil || id != v.self().Store {
		return 0
	}
	return boot
}

func (s *Store) disarm() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.armed = 0
	_ = os.Remove(s.root.Run(armedFile)) // it may never have been written
}

// Hold keeps this node from acting as the leader, until Release.
func (s *Store) Hold() { s.update(func() { s.held = true }) }

// Release undoes Hold.
func (s *Store) Release() { s.update(func() { s.held = false }) }

// GoAlone makes this node the only voter of a pair, if its log still ends at
// end. With Raft stopped and the intent on the disk, it calls fence. If that
// succeeds, the commands that it returns are committed before the node leads.
func (s *Store) GoAlone(end uint64, fence func() ([]ledger.Command, error)) error {
	m := s.current()
	return s.offline(m, func(v *volume) error {
		if m.raft.LastIndex() != end || !m.votes() {
			return ErrOvertaken
		}
		if err := v.amend(func(id *identity) { id.Shooting = true }); err != nil {
			return err
		}
		commands, err := fence()
		if err != nil {
			return errors.Join(err, v.amend(func(id *identity) { id.Shooting = false }))
		}
		lineage := v.self().Lineage
		if len(m.voters()) > 1 {
			lineage = wire.Lineage{ID: randomID(), Parent: lineage.ID}
		}
		if err := s.decree(m, lineage, []raft.Server{voter(m.id)}, commands); err != nil {
			return err
		}
		s.Release()
		return nil
	})
}

// ForgetShot drops the intent of a GoAlone that was cut short, and is not to be resumed.
func (s *Store) ForgetShot() error {
	if m := s.current(); m != nil {
		return m.volume.amend(func(id *identity) { id.Shooting = false })
	}
	return nil
}

// Retire is the last step of a clean stop, after the departure is committed.
// The node hands over, and in a pair gives up its vote so that the other can go on.
func (s *Store) Retire(ctx context.Context) error {
	s.update(func() { s.retired = true })
	m, view := s.current(), s.View()
	if m == nil || !m.votes() || len(view.Voters) == 1 {
		return nil
	}
	if err := s.Handover(ctx); err != nil || view.Peer(s.self) == "" {
		return err
	}
	_, err := askLeader(ctx, s, retireCall, s.dismiss, m.id)
	return err
}

func (s *Store) dismiss(ctx context.Context, caller api.Caller, id raft.ServerID) (api.None, error) {
	m, view, err := s.leading()
	switch {
	case err != nil || id == m.id:
		return api.None{}, cmp.Or(err, errNoLeader)
	case nodeOf(id) != caller.Node || view.State.Members[caller.Node].MayHold():
		return api.None{}, api.Errorf(api.CodeInvalid, "%s has not departed, so it keeps its vote", caller.Node)
	}
	s.membership.Lock()
	defer s.membership.Unlock()
	return api.None{}, s.remove(ctx, m, id)
}

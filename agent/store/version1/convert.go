package version1

import (
	"errors"
	"slices"

	"systole/agent/core/consensus"
	"systole/internal/codec"
)

// following returns the entries after a snapshot.
func (db *database) following(base consensus.Snapshot) ([]*entry, error) {
	at := slices.IndexFunc(db.entries, func(e *entry) bool { return e.Index >= base.Index })
	switch {
	case len(db.entries) == 0 && base.Index < db.identity.Applied, at >= 0 && db.entries[at].Index > base.Index+1:
		return nil, errors.New("the snapshot that the log follows is missing")
	case at < 0:
		return nil, nil
	case db.entries[at].Index > base.Index:
		return db.entries[at:], nil
	case db.entries[at].Term != base.Term:
		return nil, nil // a crash has left the log that the snapshot replaces
	}
	return db.entries[at+1:], nil
}

// convert returns the state after all that is surely committed, and the entries after that.
func (db *database) convert(base consensus.Snapshot, self consensus.StoreID) (consensus.Snapshot, []consensus.Entry, error) {
	old, err := db.following(base)
	if err != nil {
		return base, nil, err
	}
	entries, changes := make([]consensus.Entry, len(old)), make([][]consensus.Change, len(old))
	membership, committed, lastChange := base.Membership, db.committed, uint64(0)
	for i, e := range old {
		entries[i] = consensus.Entry{Index: e.Index, Term: e.Term}
		if e.Type == kindCommand && len(e.Data) > 0 {
			entries[i] = consensus.CommandEntry(e.Index, e.Term, e.Data[1:])
		}
		if e.Type != kindConfiguration {
			continue
		}
		next, err := codec.Unmarshal[configuration](e.Data)
		if err != nil {
			return base, nil, err
		}
		changes[i] = membership.ChangesTo(next.servers())
		// A leader logged one step at a time, once the last was committed. Anything
		// else was written by a node that founded the cluster or went on alone, and is final.
		committed, lastChange = max(committed, lastChange), e.Index
		if len(changes[i]) == 1 && len(membership.Servers) > 0 {
			entries[i] = changes[i][0].Entry(e.Index, e.Term)
		} else {
			committed = max(committed, e.Index)
		}
		membership.Servers = next.servers()
	}
	// In format 1 a membership counted from when it was logged, so an only voter's whole log is committed.
	alone := !slices.ContainsFunc(membership.Servers, func(s consensus.Server) bool { return s.Votes && s.Store != self })
	for len(entries) > 0 && (alone || entries[0].Index <= committed) {
		base, _ = base.Apply(entries[0])
		if !entries[0].Membership {
			for _, change := range changes[0] {
				base.Membership = base.Membership.Apply(change)
			}
		}
		entries, changes = entries[1:], changes[1:]
	}
	return base, entries, nil
}

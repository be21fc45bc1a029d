package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"systole/agent/core/consensus"
	"systole/internal/settings"
	"systole/internal/wire"
)

// View is what this node knows at one moment. Nothing in it may be changed.
type View struct {
	consensus.View
	// Problems are what is wrong with this node's store, as sentences for an admin.
	Problems []string
	// Changed is closed when there is a newer view.
	Changed <-chan struct{}
}

// View returns the current view. It never blocks.
func (s *Store) View() View { return *s.view.Load() }

// Settings returns the current settings.
func (s *Store) Settings() settings.Settings {
	current, view := s.opened, s.View()
	current.Revision, current.Controllers = view.Revision, view.Controllers
	return current
}

// await waits until a view satisfies a condition.
func (s *Store) await(ctx context.Context, holds func(View) bool) (View, error) {
	for {
		view := s.View()
		if holds(view) {
			return view, nil
		}
		select {
		case <-view.Changed:
		case <-ctx.Done():
			return view, context.Cause(ctx)
		}
	}
}

// topic is what a problem is about. Each has one sentence at most.
type topic int

const (
	topicDisk topic = iota
	topicDamage
	topicProbe
	topicSpace
	topicSettings
	topicStanding
	topicLineage
	topicPair
)

// publish makes the node's view the store's, and tells the mesh what it must know of it.
func (s *Store) publish(view consensus.View) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	old := s.View()
	s.mesh.SetFloor(view.State.Protocol)
	s.mesh.SetLineage(wire.Lineage{ID: view.Lineage, Parent: view.Parent})
	if view.Revision > max(old.Revision, s.opened.Revision) {
		s.mesh.SetControllers(view.Revision, view.Controllers)
	}
	s.setProblem(topicDisk, s.describeDisk(view.Trouble.Disk))
	if wait := s.describeWait(view); view.Trouble.Wait == consensus.Votes {
		// Each new store passes through this, so it is a problem in status, and no warning in the log.
		s.problems[topicStanding] = wait
	} else {
		s.setProblem(topicStanding, wait)
	}
	s.setProblem(topicLineage, describeRift(s.self, view.Trouble.Foreign))
	s.setProblem(topicPair, view.Trouble.Pair)
	if view.Leader != "" {
		s.setProblem(topicDamage, "")
	}
	if old.Trouble.Disk != nil && view.Trouble.Disk == nil {
		s.log.Info("the disk works again")
	}
	s.replaceView(view)
}

// report sets the sentence on a topic, or clears it with "".
func (s *Store) report(about topic, sentence string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.problems[about] != sentence {
		s.setProblem(about, sentence)
		s.replaceView(s.View().View)
	}
}

func (s *Store) setProblem(about topic, sentence string) {
	switch {
	case sentence == "":
		delete(s.problems, about)
	case sentence != s.problems[about]:
		s.problems[about] = sentence
		s.log.Warn(sentence)
	}
}

func (s *Store) replaceView(view consensus.View) {
	stale := s.changed
	s.changed = make(chan struct{})
	next := View{View: view, Changed: s.changed}
	for _, about := range slices.Sorted(maps.Keys(s.problems)) {
		next.Problems = append(next.Problems, s.problems[about])
	}
	s.view.Store(&next)
	close(stale)
}

func (s *Store) describeDisk(fault error) string {
	if fault == nil {
		return ""
	}
	return fmt.Sprintf("%s; the node has no vote until that is mended", s.explain(fault))
}

func (s *Store) explain(cause error) string {
	folder := s.root.State()
	switch {
	case errors.Is(cause, syscall.ENOSPC), errors.Is(cause, syscall.EDQUOT):
		return fmt.Sprintf("%s: the disk of %s is full", s.self, folder)
	case errors.Is(cause, syscall.EROFS):
		return fmt.Sprintf("%s: the disk of %s is read-only", s.self, folder)
	}
	return fmt.Sprintf("%s: %v (%s)", s.self, cause, folder)
}

func (s *Store) describeWait(view consensus.View) string {
	nodes := s.withReasons(view.Trouble.Nodes)
	switch view.Trouble.Wait {
	case consensus.Removed:
		return s.self + " has been removed from the cluster; stop its agent"
	case consensus.SettingsDiffer:
		return fmt.Sprintf("%s and %s list different controllers; give them the same %s",
			s.self, nodes, s.root.Settings(settings.FileName))
	case consensus.Founding:
		return fmt.Sprintf("a new cluster forms once every controller has started: %s waits for %s", s.self, nodes)
	case consensus.CatchingUp:
		return s.self + " has an empty store, and waits for the other controllers to elect one that it can catch up from"
	case consensus.Votes:
		return fmt.Sprintf("%s cannot vote before catching up, on a disk that is quick enough; "+
			"until then fewer nodes can be spared", nodes)
	case consensus.NoMajority:
		if view.Partner != "" && nodes == view.Partner {
			return "" // half of a pair has its own way on when the other is silent, and says so itself
		}
		if nodes != "" {
			nodes = ": it does not reach " + nodes
		}
		return s.self + " has no majority" + nodes + "; if the others are off for good, see: systole cluster force --help"
	default:
		return ""
	}
}

// withReasons lists nodes, with what keeps each from this one, if that is more than silence.
func (s *Store) withReasons(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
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
	return fmt.Sprintf("%s and %s have gone on separately, and never merge by themselves; "+
		"on the side whose changes are to be dropped, run: systole cluster rejoin", self, strings.Join(foreign, ", "))
}

// reword describes the wait again, since a link may have been refused after it began.
func (s *Store) reword() {
	if s.View().Trouble.Wait != consensus.NoWait {
		s.post(func() { s.report(topicStanding, s.describeWait(s.View().View)) })
	}
}

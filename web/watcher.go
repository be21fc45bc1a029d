package web

import (
	"context"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"systole/internal/api"
	"systole/internal/settings"
	"systole/ops"
	"systole/ops/access"
	"systole/ops/view"
)

const (
	// A watcher reads the cluster after each event. It also reads at these intervals, since some changes cause no event.
	idleInterval = 700 * time.Millisecond
	busyInterval = 150 * time.Millisecond
	// However fast events come, a watcher works for only so many milliseconds a second, after a first burst.
	workPerSecond = 500
	workBurst     = 500
	// readTimeout ends a read that waits for a node which will never answer.
	readTimeout = 30 * time.Second
	// Routine events and notable ones are kept apart, so that the former cannot push the latter out.
	maxRoutineEvents = 200
	maxNotableEvents = 200
	maxSteps         = 500
	maxFences        = 20
)

// State is a cluster as the console shows it.
type State struct {
	view.Overview
	Complete    bool         `json:"complete" doc:"If false, resources has only those that changed since the state before"`
	Tally       view.Tally   `json:"tally"`
	Maintenance bool         `json:"maintenance"`
	Plan        []view.Step  `json:"plan" doc:"The running plan, or the last. Of a long one, only some unfinished steps"`
	Steps       int          `json:"steps"`
	StepsDone   int          `json:"steps_done"`
	Fences      []view.Fence `json:"fences" doc:"The latest attempts, oldest first"`
	Consoles    []Console    `json:"consoles" doc:"Where the other controllers serve the same, to the same tokens"`
}

// Console is a controller's web address.
type Console struct {
	Node string `json:"node"`
	URL  string `json:"url"`
}

// sighting is the result of a watcher's latest read of the cluster. It is never changed once it is published.
type sighting struct {
	state  State
	events []view.Event
	// timelines counts how often the events were read afresh.
	timelines uint64
	// at is when the last read that succeeded began, and err why later ones have failed.
	at  time.Time
	err error
	// version counts the changes of state. listed is the version in which the list of resources
	// last changed, and changed has the version in which each resource last changed.
	version, listed uint64
	changed         []uint64
	// outdated is closed when there is a newer sighting.
	outdated chan struct{}
}

// watcher reads the cluster once for all streams that have the same
// rights, so that the cost does not grow with their number.
type watcher struct {
	cluster    *ops.Cluster
	sharedPort int
	latest     atomic.Pointer[sighting]
	// follower and read are used only by the watcher's goroutine.
	follower *view.Follower
	read     *ops.State
	// streams and stop are guarded by the mutex of [watchers].
	streams int
	stop    context.CancelFunc
}

// watchers has one watcher for each ACL role that has a stream open, and under "" one for all other roles.
type watchers struct {
	mutex  sync.Mutex
	byRole map[string]*watcher
}

// watch returns the watcher for a token's streams. It runs until the last of them has left.
func (s *Server) watch(token access.Token) (w *watcher, leave func()) {
	all, role := &s.watchers, token.Role.ACL()
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byRole == nil {
		all.byRole = map[string]*watcher{}
	}
	if all.byRole[role] == nil {
		ctx, stop := context.WithCancel(s.lifetime)
		started := &watcher{
			cluster:    ops.Live(access.Guard(s.config.Agent, token, s.config.Node)),
			sharedPort: s.config.SharedPort,
			stop:       stop,
		}
		started.latest.Store(&sighting{outdated: make(chan struct{})})
		all.byRole[role] = started
		go started.run(ctx)
	}
	w = all.byRole[role]
	w.streams++
	return w, func() {
		all.mutex.Lock()
		defer all.mutex.Unlock()
		w.streams--
		if w.streams == 0 {
			w.stop()
			delete(all.byRole, role)
		}
	}
}

func (w *watcher) run(ctx context.Context) {
	w.follower = view.Follow(w.cluster)
	allowance := rate.NewLimiter(workPerSecond, workBurst)
	for patience := time.Duration(0); ctx.Err() == nil; {
		last := w.latest.Load()
		next := *last
		next.outdated = make(chan struct{})
		took := w.look(ctx, &next, patience)
		w.latest.Store(&next)
		close(last.outdated)

		patience = idleInterval
		if next.err == nil && len(next.state.Activity) > 0 {
			patience = busyInterval
		}
		_ = allowance.WaitN(ctx, min(int(took.Milliseconds()), workBurst)) // The loop sees the context's end.
	}
}

// look waits for an event for up to patience, and then updates a sighting. It returns how long the reading took.
func (w *watcher) look(ctx context.Context, seen *sighting, patience time.Duration) (took time.Duration) {
	// The watcher may run inside the agent, which a panic in a view must not end.
	defer func() {
		if fault := recover(); fault != nil {
			seen.err, took = fmt.Errorf("the cluster cannot be shown: %v", fault), idleInterval
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	events, _ := w.follower.Next(ctx, patience) // An ACL role may not read them, and the read below reports any other fault.
	seen.events = keepEvents(seen.events, events)
	began := time.Now()
	w.read, seen.err = w.cluster.Reread(ctx, w.read)
	if seen.err != nil {
		return time.Since(began)
	}
	state := w.describe(ctx, w.read)
	// Read the events afresh: a node without quorum numbers its own, and
	// the majority has used those numbers for other events.
	if state.Quorate && !seen.state.Quorate && seen.version > 0 {
		w.follower, seen.events = view.Follow(w.cluster), nil
		seen.timelines++
	}
	seen.at = began
	seen.advance(state)
	return time.Since(began)
}

func (w *watcher) describe(ctx context.Context, read *ops.State) State {
	now := view.At(read, time.Now())
	now.Stamps = true
	fences := now.Cluster.Fences
	state := State{
		Overview: now.Overview(), Maintenance: now.Live.Options.Maintenance, Plan: []view.Step{},
		Fences: view.Fences(fences[max(0, len(fences)-maxFences):]), Consoles: w.consoles(now.Cluster.Nodes),
	}
	state.Tally = state.Overview.Tally()
	if state.Quorate {
		// Reading the plan may have to wait for an election. The status is useful without it, so the wait is short.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		plan, _ := api.CurrentPlan.Call(ctx, w.cluster, api.None{})
		state.setPlan(view.Steps(plan))
	}
	return state
}

func (s *State) setPlan(steps []view.Step) {
	unfinished := slices.DeleteFunc(slices.Clone(steps), func(step view.Step) bool { return step.State == api.StepDone })
	s.Plan, s.Steps, s.StepsDone = steps, len(steps), len(steps)-len(unfinished)
	if len(steps) > maxSteps {
		s.Plan = unfinished[:min(len(unfinished), maxSteps)]
	}
}

func (w *watcher) consoles(nodes []api.Node) []Console {
	consoles := []Console{}
	for _, node := range nodes {
		addresses := settings.Controller{Addresses: node.Addresses}.MeshAddresses()
		if w.sharedPort != 0 && len(addresses) > 0 {
			consoles = append(
				consoles,
				Console{node.Name, "https://" + net.JoinHostPort(hostOf(addresses[0]), strconv.Itoa(w.sharedPort))},
			)
		}
	}
	return consoles
}

// advance takes a new state, and notes what in it has changed.
func (s *sighting) advance(state State) {
	if reflect.DeepEqual(s.state, state) {
		return
	}
	before, changed := s.state.Resources, slices.Clone(s.changed)
	s.state = state
	s.version++
	if s.version == 1 || !slices.EqualFunc(before, state.Resources, func(a, b view.Resource) bool { return a.ID == b.ID }) {
		s.listed, s.changed = s.version, make([]uint64, len(state.Resources))
		return
	}
	for i := range state.Resources {
		if !reflect.DeepEqual(before[i], state.Resources[i]) {
			changed[i] = s.version
		}
	}
	s.changed = changed
}

// since returns the state for a stream that has been sent an earlier version, or none for 0.
func (s *sighting) since(version uint64) State {
	state := s.state
	state.Complete = version < s.listed
	if !state.Complete {
		state.Resources = []view.Resource{}
		for i, resource := range s.state.Resources {
			if s.changed[i] > version {
				state.Resources = append(state.Resources, resource)
			}
		}
	}
	return state
}

func keepEvents(kept, news []view.Event) []view.Event {
	if len(news) == 0 {
		return kept
	}
	var events []view.Event
	room := map[bool]int{false: maxRoutineEvents, true: maxNotableEvents}
	for _, event := range slices.Backward(slices.Concat(kept, news)) {
		isNotable := event.Failed || event.Kind == api.EventFence || event.Kind == api.EventNode
		if room[isNotable] > 0 {
			room[isNotable]--
			events = append(events, event)
		}
	}
	slices.Reverse(events)
	return events
}

// Package alert runs alert agents: programs that are told of the cluster's events.
// They run without privileges, and nothing ever waits for one.
package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"systole/cib"
	"systole/executor/process"
)

// backlog is how many events may wait for one recipient. Later ones are dropped.
const backlog = 1024

// Sender tells alert agents of events. Each recipient hears them in order, and
// a slow one holds up no other.
type Sender struct {
	ctx     context.Context
	log     *slog.Logger
	version string
	workers sync.WaitGroup

	mu       sync.Mutex
	alerts   []cib.Alert
	sequence int
	// queues has an entry for each recipient whose agent is at work.
	queues map[string]*queue
}

type queue struct {
	waiting []delivery
	dropped int
}

type delivery struct {
	alert     *cib.Alert
	variables []string
}

// NewSender returns a Sender whose agents are killed when ctx ends. They see
// version as CRM_alert_version.
func NewSender(ctx context.Context, version string, log *slog.Logger) *Sender {
	return &Sender{ctx: ctx, log: log, version: version, queues: map[string]*queue{}}
}

// Configure sets the alerts for the events that follow.
func (s *Sender) Configure(alerts []cib.Alert) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alerts = alerts
}

// Send queues an event for the alerts that select it, and returns at once.
func (s *Sender) Send(e Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for i := range s.alerts {
		alert := &s.alerts[i]
		if !e.interests(alert) || s.ctx.Err() != nil {
			continue
		}
		q := s.queues[alert.ID]
		if q == nil {
			q = &queue{}
			s.queues[alert.ID] = q
			s.workers.Go(func() { s.drain(alert.ID, q) })
		}
		if s.sequence++; len(q.waiting) < backlog {
			q.waiting = append(q.waiting, delivery{alert, e.variables(alert, s.version, s.sequence, now)})
		} else {
			q.dropped++
		}
	}
}

// Wait returns once no agent is at work.
func (s *Sender) Wait() { s.workers.Wait() }

func (s *Sender) drain(id string, q *queue) {
	for {
		s.mu.Lock()
		if len(q.waiting) == 0 || s.ctx.Err() != nil {
			delete(s.queues, id)
			s.mu.Unlock()
			return
		}
		next, dropped := q.waiting[0], q.dropped
		q.waiting, q.dropped = q.waiting[1:], 0
		s.mu.Unlock()

		if dropped > 0 {
			s.log.Warn("an alert agent cannot keep up, and has missed events", "alert", id, "missed", dropped)
		}
		if err := s.deliver(next); err != nil && s.ctx.Err() == nil {
			s.log.Warn("an alert agent failed", "alert", id, "error", err)
		}
	}
}

func (s *Sender) deliver(d delivery) error {
	account, err := unprivileged()
	if err != nil {
		return err
	}
	// The daemon's own environment is not for an unprivileged program to read.
	env := append([]string{"PATH=" + process.SystemPath}, d.variables...)
	if slices.ContainsFunc(d.variables, func(v string) bool { return strings.HasPrefix(v, "PATH=") }) {
		env = d.variables
	}
	ctx, cancel := context.WithTimeout(s.ctx, d.alert.Timeout)
	defer cancel()
	exit, err := process.Run(ctx, process.Command{Path: d.alert.Path, Env: env, User: account, Tied: true})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("%s exited with %d: %s", d.alert.Path, exit.Code, process.LastLine(exit.Stderr))
	}
	return err
}

// unprivileged returns the account that agents run as, or nil if this process is
// not root and so has no privileges to give up.
func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	for _, name := range []string{"hacluster", "nobody"} {
		if account, err := user.Lookup(name); err == nil {
			uid, errUser := strconv.ParseUint(account.Uid, 10, 32)
			gid, errGroup := strconv.ParseUint(account.Gid, 10, 32)
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(errUser, errGroup)
		}
	}
	return nil, errors.New("there is no user hacluster or nobody to run it as")
}

package store

import (
	"context"
	"time"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/agent/core/pair"
	"systole/internal/api"
	"systole/internal/wake"
)

// Devices are the fence devices with which half of a pair acts against the other.
type Devices interface {
	FenceNow(ctx context.Context, node string, logged ledger.Member) (devices []string, err error)
	ReachDevices(ctx context.Context, node string) error
}

// FenceWith gives half of a pair the means to fence the other. Call it before Run.
func (s *Store) FenceWith(devices Devices) { s.devices = devices }

// Observe tells half of a pair what it can see outside the store. It never blocks, and only the latest counts.
func (s *Store) Observe(surroundings *pair.Surroundings) {
	s.surroundings.Store(surroundings)
	wake.Nudge(s.observed)
}

// Confirm takes an admin's word that the other node of a pair is off, when no node is elected to record it.
func (s *Store) Confirm(record api.Fence) error {
	return s.call(context.Background(), func(reply func(error)) { s.node.Confirm(record, reply) })
}

// useDevices begins work on the devices, in place of any that is under way.
func (s *Store) useDevices(ctx context.Context, work func(context.Context)) {
	s.callOff()
	ctx, cancel := context.WithCancel(ctx)
	s.callOff = cancel
	s.tasks.Go(func() {
		defer cancel()
		work(ctx)
	})
}

func (s *Store) reach(ctx context.Context, call *pair.Call) {
	s.useDevices(ctx, func(ctx context.Context) {
		err := s.devices.ReachDevices(ctx, call.Target)
		s.post(func() { s.node.Reached(s.now(), call, err) })
	})
}

func (s *Store) shoot(running context.Context, shot *consensus.Shot) {
	done := shot.Fence
	s.useDevices(running, func(ctx context.Context) {
		var err error
		done.Began = time.Now()
		done.Devices, err = s.devices.FenceNow(ctx, done.Target, shot.Logged)
		done.Ended = time.Now()
		// An agent that ends meanwhile leaves the intent on the disk, for the next.
		if err == nil || running.Err() == nil {
			s.post(func() { s.node.Fenced(s.now(), shot, done, err) })
		}
	})
}

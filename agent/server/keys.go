package server

import (
	"context"
	"maps"
	"slices"
	"time"

	"systole/internal/api"
	"systole/internal/keys"
)

// keyStep is the part of a key rotation that each controller does. After each step, every two
// controllers have a key in common, so an interrupted rotation does no harm.
var keyStep = api.Method[keyOrder, api.None]{Name: "key-step", Right: api.RightAdmin, Repeatable: true}

type keyOrder struct {
	Secret keys.Secret
	Phase  keyPhase
}

type keyPhase uint8

const (
	// phaseCheck changes nothing: it shows that the controller is there.
	phaseCheck keyPhase = iota
	phaseAccept
	phaseUse
	phaseOnly
)

func (s *Server) handleKeys() {
	keyStep.Handle(s.Mux, s.stepKey)
	api.RotateKey.Handle(s.Mux, func(ctx context.Context, caller api.Caller, _ api.None) (api.Rotation, error) {
		secret, remotes := keys.NewSecret(), s.remoteNodes()
		last := phaseOnly
		if len(remotes) > 0 {
			last = phaseUse
		}
		return api.Rotation{Key: secret.String(), Remotes: remotes}, s.spreadKey(ctx, caller, secret, last)
	})
	api.RetireKeys.Handle(s.Mux, func(ctx context.Context, caller api.Caller, _ api.None) (api.Rotation, error) {
		secret := s.Keys.Secrets()[0]
		return api.Rotation{Key: secret.String()}, s.spreadKey(ctx, caller, secret, phaseOnly)
	})
	api.CheckRotateKey.Handle(s.Mux, func(ctx context.Context, caller api.Caller, _ api.None) (api.Rotation, error) {
		return api.Rotation{Remotes: s.remoteNodes()}, s.spreadKey(ctx, caller, keys.NewSecret(), phaseCheck)
	})
	api.CheckRetireKeys.Handle(s.Mux, func(ctx context.Context, caller api.Caller, _ api.None) (api.Rotation, error) {
		return api.Rotation{}, s.spreadKey(ctx, caller, s.Keys.Secrets()[0], phaseCheck)
	})
}

// remoteNodes lists the remote and guest nodes that may hold a credential.
func (s *Server) remoteNodes() []string {
	members, config := s.Store.View().State.Members, s.Runner.World().Config
	return slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(node string) bool {
		removed := !members[node].MayHold() && config != nil && config.Resource(node) == nil
		return !members[node].Remote || removed
	})
}

// spreadKey takes every controller through each phase before any begins the next.
func (s *Server) spreadKey(ctx context.Context, caller api.Caller, secret keys.Secret, last keyPhase) error {
	s.rekeying.Lock()
	defer s.rekeying.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxPatience)
	defer cancel()
	for phase := phaseCheck; phase <= last; phase++ {
		for _, c := range s.Store.View().Controllers {
			if _, err := keyStep.Call(ctx, s.Peer(c.Name, caller), keyOrder{secret, phase}); err != nil && phase == phaseCheck {
				return api.Errorf(api.CodeInvalid, "the key is unchanged, since every controller must take part: %s: %v", c.Name, err)
			} else if err != nil {
				return api.Errorf(api.CodeFailed,
					"the change of key was cut short at %s: %v; the cluster still works, so mend that and run the command again", c.Name, err)
			}
		}
		// Gossip picks up the new keys by itself, and packets under the old ones may still be under way.
		if phase == phaseAccept || phase == phaseUse {
			time.Sleep(s.Heartbeats.View().Timing.Suspicion())
		}
	}
	return nil
}

func (s *Server) stepKey(_ context.Context, _ api.Caller, order keyOrder) (api.None, error) {
	held := s.Keys.Secrets()
	others := slices.DeleteFunc(slices.Clone(held), func(secret keys.Secret) bool { return secret == order.Secret })
	next := held
	switch order.Phase {
	case phaseCheck:
		if len(others) >= keys.MaxSecrets {
			return api.None{}, api.Errorf(api.CodeInvalid, "it already accepts %d keys; first run: systole cluster key retire", len(held))
		}
	case phaseAccept:
		if len(others) == len(held) {
			next = append(others, order.Secret)
		}
	case phaseUse:
		next = append([]keys.Secret{order.Secret}, others...)
	case phaseOnly:
		next = []keys.Secret{order.Secret}
	}
	if slices.Equal(next, held) {
		return api.None{}, nil
	}
	return api.None{}, s.Keys.Replace(s.Root, next)
}

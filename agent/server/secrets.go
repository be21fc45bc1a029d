package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/inputs"
	"systole/cib"
	"systole/executor/secrets"
	"systole/internal/api"
	"systole/internal/settings"
	"systole/internal/wake"
)

// Secrets are kept in files on each controller that runs resources, and never in the ledger.
// The elected node gives a new value to all controllers that it can reach. One that was away
// asks the others when it hears them again, and keeps the latest version.

const (
	// secretPatience bounds the wait for one node's disk and link.
	secretPatience = 10 * time.Second
	// catchUpPatience bounds how long an action waits for the secrets of other controllers.
	catchUpPatience = 2 * time.Second
	// secretCheckEvery is how often a controller looks whether it has peers to ask.
	secretCheckEvery = time.Second
)

// secretKeeping is the state of a controller's secrets.
type secretKeeping struct {
	// putting lets the elected node spread one value at a time.
	putting sync.Mutex

	mu sync.Mutex
	// asked has the peers whose secrets this node has taken since it last began to hear them.
	asked map[string]bool
}

func (s *Server) handleSecrets() {
	folder := secrets.In(s.Root)
	api.PutSecret.Handle(s.Mux, s.putSecret)
	api.StoreSecret.Handle(s.Mux, func(_ context.Context, _ api.Caller, secret api.Secret) (api.None, error) {
		return api.None{}, folder.Update(secret)
	})
	api.HeldSecrets.Handle(s.Mux, func(ctx context.Context, _ api.Caller, resource string) ([]api.Secret, error) {
		if resource == "" {
			return folder.List()
		}
		s.CatchUpSecrets(ctx)
		return folder.Of(resource), nil
	})
}

// asSelf returns a transport to any node, for calls that this agent makes on its own behalf.
func (s *Server) asSelf(node string) api.Transport {
	return api.On(api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = api.Caller{Right: api.RightAdmin, User: "systole", Node: s.Self}
		return s.RoundTrip(ctx, call)
	}), node)
}

// secretHolders returns the nodes that a new secret goes to. It must reach the admitted controllers. The others fetch it
// before they next start anything: controllers that are only heard, and remote nodes.
func (s *Server) secretHolders() (required, others []string) {
	view, peers := s.Store.View(), s.Heartbeats.View()
	for _, name := range settings.Names(settings.Workers(view.Controllers)) {
		if name == s.Self || view.State.Members[name].Standing == ledger.Admitted {
			required = append(required, name)
		} else if peers.Peer(name).Reachable() {
			others = append(others, name)
		}
	}
	for name, member := range view.State.Members {
		if member.Remote && member.Standing == ledger.Admitted {
			others = append(others, name)
		}
	}
	return required, others
}

// onEach calls some nodes at once, and names those that fail.
func (s *Server) onEach(ctx context.Context, nodes []string, call func(ctx context.Context, node string) error) error {
	ctx, cancel := context.WithTimeout(ctx, secretPatience)
	defer cancel()
	failures := make([]error, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() {
			if err := call(ctx, node); err != nil {
				failures[i] = fmt.Errorf("%s: %w", node, err)
			}
		})
	}
	calls.Wait()
	return errors.Join(failures...)
}

func (s *Server) putSecret(ctx context.Context, _ api.Caller, secret api.Secret) (missed string, err error) {
	if err := secrets.CheckNames(secret); err != nil {
		return "", api.Errorf(api.CodeInvalid, "%v", err)
	}
	if len(secret.Value) > api.MaxSecretSize {
		return "", api.Errorf(api.CodeInvalid, "a secret may have at most %d KiB", api.MaxSecretSize>>10)
	}
	s.secrets.putting.Lock()
	defer s.secrets.putting.Unlock()
	if err := s.Store.Verify(ctx); err != nil {
		return "", err
	}
	required, others := s.secretHolders()
	if len(required) == 0 {
		return "", api.Errorf(api.CodeFailed, "no controller that runs resources is online")
	}
	if secret.Version, err = s.nextVersion(ctx, required, secret); err != nil {
		return "", api.Errorf(api.CodeFailed, "nothing was changed, since not every controller answers: %v", err)
	}
	store := func(ctx context.Context, node string) error {
		_, err := api.StoreSecret.Call(ctx, s.asSelf(node), secret)
		return err
	}
	if err := s.onEach(ctx, required, store); err != nil {
		return "", api.Errorf(api.CodeFailed, "not every controller has taken the secret: %v", err)
	}
	if err := s.onEach(ctx, others, store); err != nil {
		missed = err.Error()
	}
	return missed, nil
}

// nextVersion returns a version above that of every node that has the secret. It is
// based on the clock, so that it is also above that of a node that is away.
func (s *Server) nextVersion(ctx context.Context, holders []string, secret api.Secret) (uint64, error) {
	var mu sync.Mutex
	version := uint64(time.Now().UnixMilli())
	err := s.onEach(ctx, holders, func(ctx context.Context, node string) error {
		held, err := api.HeldSecrets.Call(ctx, s.asSelf(node), secret.Resource)
		mu.Lock()
		defer mu.Unlock()
		for _, other := range held {
			version = max(version, other.Version+1)
		}
		return err
	})
	return version, err
}

// heldByCluster returns the secrets of this node, or on a witness those of a controller that runs resources.
func (s *Server) heldByCluster(ctx context.Context) ([]api.Secret, error) {
	s.CatchUpSecrets(ctx)
	if required, _ := s.secretHolders(); len(required) > 0 && !slices.Contains(required, s.Self) {
		return api.HeldSecrets.Call(ctx, s.asSelf(required[0]), "")
	}
	return secrets.In(s.Root).List()
}

func (s *Server) savedSecrets(ctx context.Context) ([]api.Secret, error) {
	held, err := s.heldByCluster(ctx)
	return slices.DeleteFunc(held, func(secret api.Secret) bool { return secret.Value == "" }), err
}

// restoreSecrets distributes a backup's secrets that the cluster lacks. An
// existing secret is kept, since the password may have been changed.
func (s *Server) restoreSecrets(ctx context.Context, caller api.Caller, saved []api.Secret) error {
	if len(saved) == 0 {
		return nil
	}
	held, err := s.savedSecrets(ctx)
	for _, secret := range saved {
		isHeld := slices.ContainsFunc(held, func(own api.Secret) bool {
			return own.Resource == secret.Resource && own.Name == secret.Name
		})
		if err == nil && !isHeld {
			_, err = s.putSecret(ctx, caller, secret)
		}
	}
	return err
}

// CatchUpSecrets fetches newer secrets from the controllers that this node has just
// begun to hear. If there are no such controllers, it returns at once.
func (s *Server) CatchUpSecrets(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	// A peer that cannot be asked now is asked again at the next check.
	_ = s.onEach(ctx, s.peersToAsk(), func(ctx context.Context, node string) error {
		held, err := api.HeldSecrets.Call(ctx, s.asSelf(node), "")
		if err == nil {
			err = secrets.In(s.Root).Update(held...)
		}
		s.secrets.mu.Lock()
		defer s.secrets.mu.Unlock()
		s.secrets.asked[node] = err == nil
		return err
	})
}

func (s *Server) peersToAsk() (nodes []string) {
	s.secrets.mu.Lock()
	defer s.secrets.mu.Unlock()
	if s.secrets.asked == nil {
		s.secrets.asked = map[string]bool{}
	}
	view := s.Heartbeats.View()
	for _, peer := range view.Peers {
		switch {
		case peer.Name == s.Self || peer.Witness || view.Peer(s.Self).Witness:
		case !peer.Reachable():
			delete(s.secrets.asked, peer.Name)
		case !s.secrets.asked[peer.Name]:
			nodes = append(nodes, peer.Name)
		}
	}
	return nodes
}

// KeepSecrets catches up with the secrets of peers, and takes stashed values out of the kept scheduler inputs.
// A cluster that has no secrets costs it no call and no write. It returns when the context ends.
func (s *Server) KeepSecrets(ctx context.Context) error {
	heldAtStart, _ := secrets.In(s.Root).List()
	scrubber := inputs.Scrubber{Folder: s.Root.State("inputs")}
	var stashed []cib.ParameterKey
	var revision uint64
	var failing bool
	for wake.After(ctx, wake.InStep(secretCheckEvery)) {
		if config := s.Store.View().State.Config(); config.Number != revision {
			revision, stashed = config.Number, stashedIn(config.Config)
		}
		if len(stashed)+len(heldAtStart) == 0 {
			s.peersToAsk() // It forgets the peers that have gone silent.
			continue
		}
		s.CatchUpSecrets(ctx)
		err := scrubber.Scrub(stashed)
		if err != nil && !failing {
			s.Logger.Warn("cannot take stashed values out of the scheduler inputs", "error", err)
		}
		failing = err != nil
	}
	return nil
}

func stashedIn(document []byte) []cib.ParameterKey {
	if !bytes.Contains(document, []byte(cib.KeptOnNode)) {
		return nil
	}
	root, err := cib.Parse(document)
	if err != nil {
		return nil
	}
	return cib.StashedIn(root)
}

package runner

import (
	"bytes"
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
	"systole/stack"
)

// stackSecrets knows the values that stacks hide. An executor cannot tell them from other
// parameters, so each order names them, and the executor keeps them out of the agent's output.
type stackSecrets struct {
	// places are where the records in stacks have secrets.
	stacks []api.Stack
	places []string
	// values are what the configuration of that revision holds at those places.
	revision uint64
	values   map[string]bool
}

// mark returns the orders with their secret parameters named.
func (s *stackSecrets) mark(state *ledger.State, orders []cib.Order) []cib.Order {
	s.follow(state)
	if len(s.values) == 0 {
		return orders
	}
	marked := slices.Clone(orders)
	for i := range marked {
		action := &marked[i].Action
		for _, param := range action.Params {
			if s.values[param.Value] {
				action.SecretParams = append(slices.Clip(action.SecretParams), param.Name)
			}
		}
	}
	return marked
}

func (s *stackSecrets) follow(state *ledger.State) {
	config := state.Config()
	if config.Number == s.revision {
		return
	}
	s.revision, s.values = config.Number, nil
	sameRecord := func(a, b api.Stack) bool { return bytes.Equal(a.Record, b.Record) }
	if !slices.EqualFunc(s.stacks, state.Stacks, sameRecord) {
		s.stacks, s.places = state.Stacks, secretPlaces(state.Stacks)
	}
	if len(s.places) == 0 {
		return
	}
	// The core reports a configuration that cannot be read, and makes no order from it.
	if root, err := cib.Parse(config.Config); err == nil {
		s.values = stack.ValuesAt(root, s.places)
	}
}

func secretPlaces(stacks []api.Stack) (places []string) {
	for _, stored := range stacks {
		// A record that cannot be read is reported by every stack command, and must not stop a recovery.
		if s, err := stack.FromRecord(stored.Name, stored.Record); err == nil {
			places = append(places, s.SecretPlaces()...)
		}
	}
	return places
}

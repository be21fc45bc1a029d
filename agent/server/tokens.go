package server

import (
	"context"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
)

func (s *Server) handleTokens() {
	api.AddToken.Handle(s.Mux, func(ctx context.Context, caller api.Caller, token api.Token) (api.None, error) {
		token.Created, token.Creator = time.Now(), caller.User
		return api.None{}, s.changeToken(ctx, ledger.TokenChange{Add: &token})
	})
	api.RevokeToken.Handle(s.Mux, s.revokeToken)
	api.ListTokens.Handle(s.Mux, func(context.Context, api.Caller, api.None) ([]api.Token, error) {
		return s.Store.View().State.Tokens, nil
	})
	api.FindToken.Handle(s.Mux, func(_ context.Context, _ api.Caller, hash string) (api.Token, error) {
		state := s.Store.View().State
		if i := state.Token(hash); i >= 0 {
			return state.Tokens[i], nil
		}
		return api.Token{}, api.Errorf(api.CodeNotFound, "this cluster has no such token")
	})
	api.WebAuthority.Handle(s.Mux, func(context.Context, api.Caller, api.None) ([]byte, error) {
		return s.Keys.WebAuthority().Raw, nil
	})
}

// revokeToken names the token by its hash in the log, so that a repeated command cannot hit a later token of that name.
func (s *Server) revokeToken(ctx context.Context, _ api.Caller, name string) (api.None, error) {
	for _, token := range slices.Backward(s.Store.View().State.Tokens) {
		if token.Name == name {
			return api.None{}, s.changeToken(ctx, ledger.TokenChange{Revoke: token.Hash})
		}
	}
	return api.None{}, api.Errorf(api.CodeNotFound, "there is no token %s; systole token list shows them", name)
}

func (s *Server) changeToken(ctx context.Context, change ledger.TokenChange) error {
	return s.Store.Propose(ctx, ledger.Command{Protocol: ledger.TokenProtocol, Token: &change})
}

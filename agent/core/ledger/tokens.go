package ledger

import (
	"slices"

	"systole/internal/api"
)

// MaxTokens bounds the access tokens. The oldest that has ended makes room for a new one.
const MaxTokens = 1000

// TokenProtocol is the first protocol version whose ledger has access tokens.
const TokenProtocol = 2

// TokenChange adds an access token, or revokes the one with the hash Revoke.
type TokenChange struct {
	Add    *api.Token
	Revoke string
}

// Token returns the place in Tokens of the token with a hash, or -1.
func (s *State) Token(hash string) int {
	return slices.IndexFunc(s.Tokens, func(t api.Token) bool { return t.Hash == hash })
}

func (s *State) changeToken(c TokenChange) error {
	if c.Add != nil {
		return s.addToken(*c.Add)
	}
	if i := s.Token(c.Revoke); i >= 0 {
		s.Tokens = slices.Clone(s.Tokens)
		s.Tokens[i].Revoked = true
	}
	return nil
}

// addToken adds a token. It takes the token's time of creation as the present time, so that all controllers decide alike.
func (s *State) addToken(token api.Token) error {
	if s.Token(token.Hash) >= 0 {
		return nil
	}
	if slices.ContainsFunc(s.Tokens, func(t api.Token) bool { return t.Name == token.Name && t.ValidAt(token.Created) }) {
		return api.Errorf(api.CodeInvalid, "there is a token %s already; revoke it, or choose another name", token.Name)
	}
	kept := slices.Clone(s.Tokens)
	if len(kept) >= MaxTokens {
		ended := slices.IndexFunc(kept, func(t api.Token) bool { return !t.ValidAt(token.Created) })
		if ended < 0 {
			return api.Errorf(api.CodeInvalid, "there are %d valid tokens, which is the most; revoke one", MaxTokens)
		}
		kept = slices.Delete(kept, ended, ended+1)
	}
	s.Tokens = append(kept, token)
	return nil
}

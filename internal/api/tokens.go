package api

import "time"

// The methods for the access tokens of the HTTP API.
var (
	// AddToken stores a token. Its Created and Creator are filled in.
	AddToken = Method[Token, None]{"add-token", RightAdmin, Elected, true}
	// RevokeToken revokes the token with a name.
	RevokeToken = Method[string, None]{"revoke-token", RightAdmin, Elected, true}
	// ListTokens returns the tokens, those that have ended included, oldest first.
	ListTokens = Method[None, []Token]{"list-tokens", RightAdmin, ElectedOrHere, true}
	// FindToken returns the token with a hash, from this controller's own copy, so that it needs no quorum.
	FindToken = Method[string, Token]{"find-token", RightAdmin, Here, true}
	// WebAuthority returns the certificate that signs the cluster's own web certificates, in DER.
	WebAuthority = Method[None, []byte]{"web-authority", RightAdmin, Here, true}
)

// Token is what the cluster keeps of an access token: never the token itself.
type Token struct {
	Name, Role string
	// Hash is the SHA-256 of the token's secret, in hexadecimal.
	Hash             string
	Creator          string
	Created, Expires time.Time
	Revoked          bool
}

// ValidAt reports whether the token is accepted at a time.
func (t Token) ValidAt(now time.Time) bool { return !t.Revoked && now.Before(t.Expires) }

package ledger

import (
	"fmt"
	"testing"
	"time"

	"systole/internal/api"
)

func TestTokensSurviveRepeatedCommandsAndAreBounded(t *testing.T) {
	state, now := &State{}, time.Unix(1e9, 0)
	apply := func(change TokenChange) (err error) {
		state, err = state.Apply(state.Index+1, 1, Command{Token: &change})
		return err
	}
	add := func(name, hash string) error {
		return apply(TokenChange{Add: &api.Token{Name: name, Hash: hash, Created: now, Expires: now.Add(time.Hour)}})
	}
	if add("a", "1") != nil || add("a", "2") == nil {
		t.Fatal("a name is for one valid token")
	}
	before := state
	if apply(TokenChange{Revoke: "1"}) != nil || add("a", "1") != nil || state.Tokens[0].ValidAt(now) ||
		!before.Tokens[0].ValidAt(now) {
		t.Fatalf("a revoked token came back, or an earlier state changed: %+v", state.Tokens)
	}
	if add("a", "2") != nil || apply(TokenChange{Revoke: "1"}) != nil || !state.Tokens[state.Token("2")].ValidAt(now) {
		t.Fatalf("a repeated revocation hit the name's next token: %+v", state.Tokens)
	}
	for i := range MaxTokens - 1 {
		if err := add(fmt.Sprint("t", i), fmt.Sprint("h", i)); err != nil {
			t.Fatal(err)
		}
	}
	if add("more", "m") == nil || len(state.Tokens) != MaxTokens || state.Token("1") >= 0 {
		t.Fatalf("%d tokens, with the revoked one at %d", len(state.Tokens), state.Token("1"))
	}
	now = now.Add(time.Hour)
	if err := add("more", "m"); err != nil {
		t.Errorf("expired tokens make no room: %v", err)
	}
}

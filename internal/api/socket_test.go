package api

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheSocketAndNotTheClientSaysWhoCalls(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "api.sock")
	listener, err := ListenLocal(socket)
	if err != nil {
		t.Fatal(err)
	}
	seen := make(chan Call, 1)
	go ServeLocal(t.Context(), listener, "n1", TransportFunc(func(_ context.Context, call Call) ([]byte, error) {
		seen <- call
		return nil, nil
	}))
	claimed := Call{Method: "any", Caller: Caller{User: "alice", Node: "n2", Remote: true}, Origin: Origin{Person: "alice"}}
	if _, err := Local(socket).RoundTrip(t.Context(), claimed); err != nil {
		t.Fatal(err)
	}
	call := <-seen
	if caller := call.Caller; caller.User != "root" || caller.Node != "n1" || caller.Remote || call.Origin.Person != "alice" {
		t.Errorf("the agent's own user is taken for %+v, with the origin %+v", caller, call.Origin)
	}
}

func TestAUserOutsideTheClientGroupIsRefused(t *testing.T) {
	for _, uid := range []string{"65534", "4000000"} {
		if caller, err := identifyUser(uid); err == nil {
			t.Errorf("the user %s is let in as %+v", uid, caller)
		}
	}
}

func TestOnlyRootMayActForSomeoneElse(t *testing.T) {
	claim := Origin{Person: "alice", Token: "deploy", Address: "192.0.2.9", Resource: "db", Program: "pcs", Reason: "why not"}
	bob := Caller{Right: RightAgent, User: "bob"}
	if got := believable(Call{Method: Commit.Name, Caller: bob, Origin: claim}); got != (Origin{Program: "pcs", Reason: "why not"}) {
		t.Errorf("bob is believed that %+v", got)
	}
	if got := believable(Call{Method: SetAttribute.Name, Caller: bob, Origin: claim}); got.Resource != "db" || got.Person != "" {
		t.Errorf("as an agent that sets an attribute, bob is believed that %+v", got)
	}
}

func TestACallThatTheEndOfTheAgentCutsShortMayHaveTakenEffect(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "api.sock")
	listener, err := ListenLocal(socket)
	if err != nil {
		t.Fatal(err)
	}
	serving, end := context.WithCancelCause(t.Context())
	go ServeLocal(serving, listener, "n1", TransportFunc(func(ctx context.Context, _ Call) ([]byte, error) {
		end(errors.New("the agent ends"))
		return nil, context.Cause(ctx)
	}))
	if _, err := Local(socket).RoundTrip(t.Context(), Call{Method: "any"}); CodeOf(err) != CodeUnknown {
		t.Errorf("the call fails with the code %d: %v", CodeOf(err), err)
	}
}

func TestAnAgentThatEndsLeavesARepeatableCallUnanswered(t *testing.T) {
	for repeatable, want := range map[bool]Code{true: CodeUnknown, false: CodeNoQuorum} {
		socket := filepath.Join(t.TempDir(), "api.sock")
		listener, err := ListenLocal(socket)
		if err != nil {
			t.Fatal(err)
		}
		serving, end := context.WithCancel(t.Context())
		go ServeLocal(serving, listener, "n1", TransportFunc(func(context.Context, Call) ([]byte, error) {
			end()
			return nil, Errorf(CodeNoQuorum, "this node is no longer the elected one")
		}))
		if _, err := Local(socket).RoundTrip(t.Context(), Call{Method: "any", Repeatable: repeatable}); CodeOf(err) != want {
			t.Errorf("with Repeatable %t the call fails with the code %d, want %d: %v", repeatable, CodeOf(err), want, err)
		}
	}
}

func TestOnlyARepeatableCallGoesToTheNextAgent(t *testing.T) {
	for _, repeatable := range []bool{true, false} {
		socket := filepath.Join(t.TempDir(), "api.sock")
		first, err := ListenLocal(socket)
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			serving, end := context.WithCancel(t.Context())
			ServeLocal(serving, first, "n1", TransportFunc(func(ctx context.Context, _ Call) ([]byte, error) {
				err := os.WriteFile(RestartPath(socket), nil, 0o600)
				end()
				return nil, errors.Join(err, ctx.Err())
			}))
			time.Sleep(10 * restartPoll)
			if next, err := ListenLocal(socket); err == nil {
				ServeLocal(t.Context(), next, "n1", TransportFunc(func(context.Context, Call) ([]byte, error) { return nil, nil }))
			}
		}()
		_, err = Local(socket).RoundTrip(t.Context(), Call{Method: "any", Repeatable: repeatable})
		if (err == nil) != repeatable {
			t.Errorf("with Repeatable %t the call gives %v", repeatable, err)
		}
		if _, err := Local(socket).RoundTrip(t.Context(), Call{Method: "any"}); err != nil {
			t.Errorf("a later call gives %v", err)
		}
	}
}

package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"systole/internal/api"
	"systole/ops/access"
	"systole/ops/view"
)

// A stream may miss any number of states, and must still end up with the latest.
func TestAStreamsChangesAddUpToTheState(t *testing.T) {
	resources := rapid.Custom(func(t *rapid.T) (all []view.Resource) {
		for i := range rapid.IntRange(2, 3).Draw(t, "count") {
			all = append(all, view.Resource{ID: fmt.Sprint(i), Wanted: rapid.IntRange(0, 1).Draw(t, "wanted")})
		}
		return all
	})
	rapid.Check(t, func(t *rapid.T) {
		var seen sighting
		var sent cursor
		var shown []view.Resource
		for range 20 {
			seen.advance(State{Overview: view.Overview{Resources: resources.Draw(t, "resources")}})
			if rapid.Bool().Draw(t, "missed") {
				continue
			}
			if state := sent.advance(&seen).State; state != nil && state.Complete {
				shown = slices.Clone(state.Resources)
			} else if state != nil {
				for _, changed := range state.Resources {
					shown[slices.IndexFunc(shown, func(r view.Resource) bool { return r.ID == changed.ID })] = changed
				}
			}
			if !reflect.DeepEqual(shown, seen.state.Resources) {
				t.Fatalf("the stream has %v, and the cluster %v", shown, seen.state.Resources)
			}
		}
	})
}

func TestRoutineEventsPushNoFencingOut(t *testing.T) {
	kept := []view.Event{{Sequence: 1, Kind: api.EventFence}}
	for i := range uint64(1000) {
		kept = keepEvents(kept, []view.Event{{Sequence: i + 2, Kind: api.EventResource}})
	}
	if len(kept) != maxRoutineEvents+1 || kept[0].Kind != api.EventFence || kept[maxRoutineEvents].Sequence != 1001 {
		t.Errorf("%d events are kept, the first of them %+v", len(kept), kept[0])
	}
}

// alone returns a server that takes any token for an admin's, and has no agent.
func alone(ctx context.Context) *Server {
	return New(ctx, Config{
		Agent: api.TransportFunc(func(context.Context, api.Call) ([]byte, error) {
			return nil, api.Errorf(api.CodeUnreachable, "no agent")
		}),
		Authenticate: func(context.Context, string) (access.Token, error) {
			return access.Token{Role: access.Admin}, nil
		},
	})
}

func TestOneClientsFloodLeavesOthersTheirShare(t *testing.T) {
	server := alone(t.Context())
	ask := func(client string) *httptest.ResponseRecorder {
		request, recorder := httptest.NewRequest(http.MethodGet, "http://127.0.0.1/api/v1/session", nil), httptest.NewRecorder()
		request.RemoteAddr = client + ":1"
		server.ServeHTTP(recorder, request)
		return recorder
	}
	asked := 0
	for ; asked < 100*requestBurst && ask("192.0.2.1").Code != http.StatusTooManyRequests; asked++ {
	}
	if asked < requestBurst || asked == 100*requestBurst || ask("192.0.2.2").Code == http.StatusTooManyRequests {
		t.Errorf("a client was refused after %d requests, or another with it", asked)
	}
}

func TestNoMoreThanTheMostRequestsAreOpen(t *testing.T) {
	limits := newLimits()
	var leave func()
	for i := range maxRequests + 1 {
		next, err := limits.enter()
		if (err != nil) != (i == maxRequests) {
			t.Fatalf("request %d: %v", i, err)
		} else if err == nil {
			leave = next
		}
	}
	leave()
	if _, err := limits.enter(); err != nil {
		t.Errorf("after one has ended: %v", err)
	}
}

// FuzzRequests checks that no query or body gets past binding to anything but a refusal that names its field.
func FuzzRequests(f *testing.F) {
	f.Add("dry_run=true&wait=5s", `{"id": "a", "agent": "b", "operations": [{"action": "monitor"}], "clone": {}}`)
	f.Add("revision=-1;%", "\ufeff[null]")
	f.Add("", `{"id": "a", "agent": "b", "operations": [null], "parameters": {"a": 1}}`)
	f.Fuzz(func(t *testing.T, query, body string) {
		request := httptest.NewRequest(http.MethodPost, "/", nil)
		request.URL.RawQuery = query
		var in struct{ Body NewResource }
		if err := bind(request, []byte(body), &in, new(changeOptions)); err != nil {
			if refusal := failureOf(err); refusal.Status != http.StatusBadRequest || refusal.Field == "" {
				t.Fatalf("%+v", refusal)
			}
		} else if in.Body.ID == "" || in.Body.Agent == "" {
			t.Fatalf("accepted without what is required: %+v", in.Body)
		}
	})
}

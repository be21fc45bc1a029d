package distant

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"systole/internal/api"
	"systole/internal/testenv"
)

func TestAddressesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"n1": "https://n1:5480", " n1:9 ": "https://n1:9", "HTTPS://n1/": "https://n1", "[::1]": "https://[::1]:5480",
		"https://proxy/cluster/": "https://proxy/cluster", "http://127.0.0.1:5480": "http://127.0.0.1:5480",
		"http://n1": "unencrypted", "ftp://n1": "HOST[:PORT]", "": "HOST[:PORT]", "https://n1/#systole1_A_B": "SYSTOLE_TOKEN",
	} {
		client, err := Open(text, "token")
		if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "systole1_")) {
			t.Errorf("%q: %v", text, err)
		} else if err == nil && client.servers[0].url != want+"/api/v1" {
			t.Errorf("%q is %s", text, client.servers[0].url)
		}
	}
}

func TestACallWhoseFateIsUnknownIsRepeatedOnlyIfThatIsHarmless(t *testing.T) {
	dying := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dying.Close()
	var calls atomic.Int32
	living := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer living.Close()
	client, err := Open(dying.URL+","+living.URL, "token")
	testenv.Must(t, err)
	if _, err := client.RoundTrip(t.Context(), api.Call{Method: "fence"}); api.CodeOf(err) != api.CodeUnknown || calls.Load() != 0 {
		t.Errorf("a fencing was sent %d more times: %v", calls.Load(), err)
	}
	if _, err := client.RoundTrip(t.Context(), api.Call{Method: "read", Repeatable: true}); err != nil || calls.Load() != 1 {
		t.Errorf("a read did not go on to the next controller: %v", err)
	}
}

func TestARequestThatIsRefusedForItsRateIsSentAgain(t *testing.T) {
	var calls atomic.Int32
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer busy.Close()
	client, err := Open(busy.URL, "token")
	testenv.Must(t, err)
	if _, err := client.RoundTrip(t.Context(), api.Call{Method: "fence"}); err != nil || calls.Load() != 2 {
		t.Errorf("after %d calls: %v", calls.Load(), err)
	}
}

// Package dashboard serves a live, read-only page of a cluster. The page and its
// scripts are embedded and hold no data; the data is behind a token.
package dashboard

import (
	"crypto/subtle"
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"strconv"
	"time"

	"systole/internal/api"
	"systole/ops"
	"systole/ops/view"
)

//go:embed assets
var assets embed.FS

const (
	// patience is how long a request waits for an event. Not all that the page shows makes one.
	patience = time.Second
	// maxEvents bounds the timeline on the page.
	maxEvents = 200
)

// state is all that the page shows.
type state struct {
	Overview view.Overview `json:"overview"`
	Plan     []view.Step   `json:"plan"`
	Events   []view.Event  `json:"events"`
}

// Handler serves the dashboard of a cluster to those who have the token.
func Handler(cluster *ops.Cluster, token string) http.Handler {
	files, _ := fs.Sub(assets, "assets")
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.Handle("GET /api/state", guarded(token, func(r *http.Request) (state, error) { return readState(r, cluster) }))
	mux.Handle("GET /api/explain", guarded(token, func(r *http.Request) (view.Explanation, error) {
		now, err := view.Read(r.Context(), cluster)
		if err != nil {
			return view.Explanation{}, err
		}
		explanation, err := now.Explain(r.FormValue("resource"))
		explanation.Instances = nil // A large clone's would be megabytes, and the page has no use for it.
		return explanation, err
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func guarded[Reply any](token string, answer func(*http.Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "open the whole address that systole dashboard printed, with its token", http.StatusUnauthorized)
			return
		}
		switch reply, err := answer(r); {
		case api.CodeOf(err) == api.CodeNotFound:
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply) // A page that has gone needs no answer.
		}
	}
}

// readState first waits for an event that is newer than the page's last, if the page names one.
func readState(r *http.Request, cluster *ops.Cluster) (state, error) {
	ctx := r.Context()
	if after, err := strconv.ParseUint(r.FormValue("after"), 10, 64); err == nil {
		if _, err := api.Events.Call(ctx, cluster, api.EventsRequest{After: after, Patience: patience}); err != nil {
			return state{}, err
		}
	}
	events, err := view.Follow(cluster).Next(ctx, 0)
	if err != nil {
		return state{}, err
	}
	now, err := view.Read(ctx, cluster)
	if err != nil {
		return state{}, err
	}
	var plan []api.Step
	if now.Live.Quorate {
		plan, err = api.CurrentPlan.Call(ctx, cluster, api.None{})
	}
	return state{now.Overview(), view.Steps(plan), events[max(0, len(events)-maxEvents):]}, err
}

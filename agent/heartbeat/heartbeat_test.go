package heartbeat

import (
	"testing"
	"time"

	"systole/agent/core/liveness"
)

func TestTheNextBeatComesAfterAnIntervalOrWhenASilenceRunsOut(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		silence time.Duration
		cued    bool
		want    time.Duration
	}{
		"heard":                   {99 * ms, false, 100 * ms},
		"heard, and a cue is due": {99 * ms, true, 105 * ms},
		"nearly suspected":        {298 * ms, true, 2 * ms},
		"just suspected":          {300 * ms, false, 100 * ms},
		"nearly lost":             {2990 * ms, true, 10 * ms},
		"lost":                    {time.Hour, false, 100 * ms},
	} {
		view := liveness.View{Timing: liveness.DefaultTiming, Peers: []liveness.Peer{{Name: "n1"}, {Name: "n2", Silence: c.silence}}}
		if got := untilNextBeat(view, c.cued); got != c.want {
			t.Errorf("%s: waits %s, want %s", name, got, c.want)
		}
	}
}

package inputs

import (
	"log/slog"
	"testing"

	"systole/agent/core/controller"
)

func TestAFullQueueDropsItsOldestInputs(t *testing.T) {
	k := NewKeeper(t.TempDir(), slog.Default())
	const count = 3 * backlog
	for actions := 1; actions <= count; actions++ {
		k.Keep(controller.Input{Actions: actions})
	}
	k.Keep(controller.Input{})
	if len(k.queue) != backlog {
		t.Fatalf("%d inputs wait, not %d", len(k.queue), backlog)
	}
	for want := count - backlog + 1; want <= count; want++ {
		if got := (<-k.queue).Actions; got != want {
			t.Fatalf("input %d waits in the place of %d", got, want)
		}
	}
}

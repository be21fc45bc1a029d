package boot

import (
	"log/slog"
	"os"
	"testing"

	"systole/agent/core/liveness"
	"systole/internal/paths"
)

func TestBootsAndIncarnationsOnlyGrow(t *testing.T) {
	root := paths.Root(t.TempDir())
	begin := func() *Claim {
		t.Helper()
		claim, err := Begin(root, slog.Default())
		if err != nil {
			t.Fatal(err)
		}
		return claim
	}
	first := begin()
	if _, err := Begin(root, slog.Default()); err == nil {
		t.Error("two agents ran at once")
	}
	_ = first.Release()

	restarted := begin()
	if restarted.Boot != first.Boot || restarted.Incarnation <= first.Incarnation {
		t.Errorf("a restart went from %v to %v", first.Identity, restarted.Identity)
	}
	_ = restarted.Release()

	// The last boot began while the clock was far ahead.
	future := liveness.Identity{Boot: 2 * first.Boot}
	if err := write(root.State(fileName), future); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(root.Run()); err != nil {
		t.Fatal(err)
	}
	if rebooted := begin(); rebooted.Boot <= future.Boot {
		t.Errorf("boot %d came after %d", rebooted.Boot, future.Boot)
	}
}

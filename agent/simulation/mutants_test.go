//go:build long

package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestTheSimulationCatchesAMissingSafeguard builds the simulation with one
// safeguard taken out of the product, and expects a broken promise.
func TestTheSimulationCatchesAMissingSafeguard(t *testing.T) {
	for _, m := range []struct{ name, file, safeguard, without, caught string }{
		{"the term check", "cib/order.go", "Stamp(f)) <= 0", "Stamp(f)) < -1", "one voice"},
		{"the running instance's parameters", "executor/instance/instance.go", "if i == nil || redefines(", "if true || redefines(", "is left behind"},
		{"the wait for fencing", "agent/core/controller/dispatch.go", "!c.dropDemandIfMet(s.Action)", "!c.dropDemandIfMet(s.Action) && false", "never twice"},
		{"the wait for answers in a new term", "agent/core/controller/gate.go", "if n.answered || n.gone", "if true || n.gone", "never twice"},
		{"pending starts on a lost node", "agent/core/controller/status.go", "if withFlights &&", "if false &&", "never twice"},
		{"the wait for a watchdog", "agent/core/fencer/fencer.go", "case !f.waited(w, a):", "case !f.waited(w, a) && !a.Watchdog:", "never twice"},
		{"the wait for a shared disk", "agent/core/fencer/proof.go", "return 2*(timeout+member.Grace) + margin", "return 0", "never twice"},
		{"the bar on admission under fire", "agent/core/ledger/members.go", "return s.UnderFire(node) ||", "return", "was shot while it was admitted"},
		{"the wait for probes", "agent/core/controller/probes.go", "if len(probes) == 0 {", "if len(probes) >= 0 {", "never twice"},
		{"the search for a migration gone astray", "agent/core/controller/migration.go", "if !c.current.allowsMigration {", "if true {", "never twice: vm"},
		{"the notifications that are owed", "agent/core/controller/elected.go", "e.sendOwedNotifications(t)", "", "a notification was dropped"},
		{"the wait for attributes after a welcome", "agent/core/controller/session.go", "return n.flushing &&", "return false &&", "attributes follow actions"},
		{"the bar on another machine's boot", "agent/core/ledger/members.go", "return otherMachine &&", "return otherMachine && false &&", "one machine to a name"},
		{"a pair's check that it is in step", "agent/core/pair/pair.go", "s.Votes && s.PeerVotes && s.Ready()", "s.Votes && s.PeerVotes", "acknowledged is durable"},
		{"a pair's fencing", "agent/core/pair/pair.go", `s.Options.Fencing, fmt.Sprintf("silent for %s", `, `false, fmt.Sprintf("silent for %s", `, "acknowledged is durable"},
	} {
		t.Run(m.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("../..", m.file))
			if err != nil {
				t.Fatal(err)
			}
			source, err := os.ReadFile(original)
			if err != nil || !strings.Contains(string(source), m.safeguard) {
				t.Fatalf("%s does not hold %q: %v", m.file, m.safeguard, err)
			}
			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			replacements, _ := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: mutant}})
			for path, content := range map[string][]byte{mutant: []byte(strings.Replace(string(source), m.safeguard, m.without, 1)), overlay: replacements} {
				if err := os.WriteFile(path, content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			output, _ := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-run", "PromisesHold", ".", "-seeds", "20000", "-seek", m.caught).CombinedOutput()
			if !strings.Contains(string(output), m.caught) {
				t.Fatalf("it went unnoticed:\n%s", output)
			}
			caught, _, _ := strings.Cut(string(output[max(0, strings.Index(string(output), "seed ")):]), "\n")
			t.Log(caught)
		})
	}
}

package mutants

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"systole/internal/testenv"
)

// mutant replaces a safeguard in a file. The simulation must then report a violation that has the words caught.
type mutant struct {
	name, file, safeguard, without, caught string
	// scenario is the test that catches it. Without one, seeds are tried in turn. They
	// begin at one that has caught it before, which spares the search while that still does.
	scenario string
	seed     int
}

const (
	consensus  = "agent/core/consensus/"
	controller = "agent/core/controller/"
)

var mutants = []mutant{
	{
		name: "the term check", file: "cib/order.go", seed: 618,
		safeguard: "Stamp(f)) <= 0", without: "Stamp(f)) < -1", caught: "one voice",
	},
	{
		name: "the running instance's parameters", file: "executor/instance/instance.go",
		safeguard: "if i == nil || redefines(", without: "if true || redefines(", caught: "is left behind",
	},
	{
		name: "the wait for fencing", file: controller + "dispatch.go",
		safeguard: "!c.dropDemandIfMet(s.Action)", without: "!c.dropDemandIfMet(s.Action) && false", caught: "never twice",
	},
	{
		name: "the wait for answers in a new term", file: controller + "gate.go", seed: 801,
		safeguard: "if n.answered || n.gone", without: "if true || n.gone", caught: "never twice",
	},
	{
		name: "pending starts on a lost node", file: controller + "status.go",
		safeguard: "if withFlights &&", without: "if false &&", caught: "never twice",
	},
	{
		name: "the wait for probes", file: controller + "probes.go", seed: 6835,
		safeguard: "if len(probes) == 0 {", without: "if len(probes) >= 0 {", caught: "never twice",
	},
	{
		name: "the search for a migration gone astray", file: controller + "migration.go", seed: 1178,
		safeguard: "if !c.current.allowsMigration {", without: "if true {", caught: "never twice: vm",
	},
	{
		name: "the notifications that are owed", file: controller + "elected.go",
		safeguard: "e.sendOwedNotifications(t)", caught: "a notification was dropped",
	},
	{
		name: "the wait for attributes after a welcome", file: controller + "session.go", seed: 515,
		safeguard: "return n.flushing &&", without: "return false &&", caught: "attributes follow actions",
	},
	{
		name: "the wait for a watchdog", file: "agent/core/fencer/fencer.go", seed: 55,
		safeguard: "case !f.waited(w, a):", without: "case !f.waited(w, a) && !a.Watchdog:", caught: "never twice",
	},
	{
		name: "the wait for a shared disk", file: "agent/core/fencer/disks.go", seed: 41,
		safeguard: "return 2*timeout + margin", without: "return 0", caught: "never twice",
	},
	{
		name: "the bar on admission under fire", file: "agent/core/ledger/members.go", seed: 26,
		safeguard: "return s.UnderFire(node) ||", without: "return", caught: "was shot while it was admitted",
	},
	{
		name: "the bar on another machine's boot", file: "agent/core/ledger/members.go", seed: 472,
		safeguard: "return otherMachine &&", without: "return otherMachine && false &&", caught: "one machine to a name",
	},
	{
		name: "a pair's check that it is in step", file: "agent/core/pair/pair.go", seed: 66,
		safeguard: "s.Votes && s.PeerVotes && s.Ready()", without: "s.Votes && s.PeerVotes", caught: "acknowledged is durable",
	},
	{
		name: "a pair's fencing", file: "agent/core/pair/pair.go", seed: 3213,
		safeguard: `s.Options.Fencing, fmt.Sprintf("silent for %s", `, without: `false, fmt.Sprintf("silent for %s", `,
		caught: "acknowledged is durable",
	},
	{
		name: "the wait for the disk", file: consensus + "replica.go",
		safeguard: "n.routeWhenDurable(response)", without: "n.route(response)",
		scenario: "APowerCutOfAll", caught: "acknowledged is durable",
	},
	{
		name: "the promise of a half that yields", file: consensus + "pair.go",
		safeguard: "n.setArmed(Arming{})\n\t\th.yields = true", without: "h.yields = true",
		scenario: "HasYielded", caught: "one voice",
	},
	{
		name: "the allowance for slow disks and networks", file: consensus + "timing.go",
		safeguard: "return max(first, min(first<<min(max(n.election.terms-1, 0), 6), 2*n.tolerance))",
		without:   "return min(first, n.beat())",
		scenario:  "OneSlowFollower", caught: "no change is accepted",
	},
	{
		name: "the check for an old image", file: consensus + "lineage.go",
		safeguard: "rolledBack := h.Saw.Store == store &&", without: "rolledBack := false &&",
		scenario: "AnOldImage", caught: "acknowledged is durable",
	},
}

// overlay writes the mutated file, and returns the description with which the go command builds from it.
func (m mutant) overlay(t *testing.T) string {
	original, err := filepath.Abs(filepath.Join("../..", m.file))
	testenv.Must(t, err)
	source, err := os.ReadFile(original)
	if err != nil || !strings.Contains(string(source), m.safeguard) {
		t.Fatalf("%s does not hold %q: %v", m.file, m.safeguard, err)
	}
	mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: mutated}})
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(mutated, []byte(strings.Replace(string(source), m.safeguard, m.without, 1)), 0o600))
	testenv.Must(t, os.WriteFile(overlay, replacements, 0o600))
	return overlay
}

func TestTheSimulationCatchesAMissingSafeguard(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			output, _ := exec.Command("go", "test", "-overlay", m.overlay(t), "-vet=off", "-ldflags=-s -w",
				"-run", cmp.Or(m.scenario, "PromisesHold"), "systole/agent/simulation",
				"-first", fmt.Sprint(m.seed), "-seeds", "20000", "-seek", m.caught).CombinedOutput()
			_, violation, _ := strings.Cut(string(output), "seed ")
			violation, _, _ = strings.Cut(violation, "\n")
			if !strings.Contains(violation, m.caught) {
				t.Fatalf("it went unnoticed:\n%.2000s", output)
			}
			t.Log("seed " + violation)
		})
	}
}

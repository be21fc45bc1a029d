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

// mutant takes a safeguard out. The simulation must then report a violation that has the words caught.
type mutant struct {
	name, caught string
	// safeguard is text in file, and switched takes its place. There, OFF is true in this mutant's run and false
	// in the others', so that one build serves them all.
	file, safeguard, switched string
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
		name: "the term check", file: "cib/order.go", scenario: "ADeposedLeader",
		safeguard: "Stamp(f)) <= 0", switched: "Stamp(f)) <= 0 && !OFF", caught: "one voice",
	},
	{
		name: "the running instance's parameters", file: "executor/instance/instance.go",
		safeguard: "if i == nil || redefines(", switched: "if OFF || i == nil || redefines(", caught: "is left behind",
	},
	{
		name: "the wait for fencing", file: controller + "dispatch.go",
		safeguard: "!c.dropDemandIfMet(s.Action)", switched: "!c.dropDemandIfMet(s.Action) && !OFF", caught: "never twice",
	},
	{
		name: "the wait for answers in a new term", file: controller + "gate.go", scenario: "ASilentRemote",
		safeguard: "if n.answered || n.gone", switched: "if OFF || n.answered || n.gone", caught: "never twice",
	},
	{
		name: "pending starts on a lost node", file: controller + "status.go", seed: 1267,
		safeguard: "if withFlights &&", switched: "if !OFF && withFlights &&", caught: "never twice",
	},
	{
		name: "the wait for probes", file: controller + "probes.go", scenario: "IsProbedAgain",
		safeguard: "if len(probes) == 0 {", switched: "if OFF || len(probes) == 0 {", caught: "never twice",
	},
	{
		name: "the search for a migration gone astray", file: controller + "migration.go", scenario: "NoLeaderHasSeenEnd",
		safeguard: "if !c.current.allowsMigration {", switched: "if OFF || !c.current.allowsMigration {", caught: "never twice: vm",
	},
	{
		name: "the notifications that are owed", file: controller + "elected.go",
		safeguard: "e.sendOwedNotifications(t)", switched: "if !OFF { e.sendOwedNotifications(t) }",
		caught: "a notification was dropped",
	},
	{
		name: "the wait for attributes after a welcome", file: controller + "session.go", scenario: "APromotionUnderANewLeader",
		safeguard: "return n.flushing &&", switched: "return !OFF && n.flushing &&", caught: "attributes follow actions",
	},
	{
		name: "the wait for a watchdog", file: "agent/core/fencer/fencer.go", seed: 280,
		safeguard: "case !f.waited(w, a):", switched: "case !f.waited(w, a) && !(OFF && a.Watchdog):", caught: "never twice",
	},
	{
		name: "the saving of an attempt to fence", file: consensus + "view.go", scenario: "ADiskIsWaitedForThough",
		safeguard: "next.InTerm = ", switched: "if OFF { next.SavedAttempt = n.head.State.LastAttempt() }; next.InTerm = ",
		caught: "would forget the attempt",
	},
	{
		name: "the wait for a shared disk", file: "agent/core/fencer/disks.go", scenario: "ADiskIsWaitedForThough",
		safeguard: "return 2*timeout + margin", switched: "if OFF { return 0 }; return 2*timeout + margin", caught: "never twice",
	},
	{
		name: "the hold on an inherited watchdog", file: "agent/core/watchdog/keeper.go", scenario: "OnAnOldLedger",
		safeguard: "return behind &&", switched: "return !OFF && behind &&", caught: "never twice",
	},
	{
		name: "the bar on admission under fire", file: "agent/core/ledger/members.go",
		safeguard: "return s.UnderFire(node) ||", switched: "return !OFF && s.UnderFire(node) ||",
		caught: "was shot while it was admitted",
	},
	{
		name: "the bar on another machine's boot", file: "agent/core/ledger/members.go", scenario: "ACopyOfASilentNode",
		safeguard: "return otherMachine &&", switched: "return !OFF && otherMachine &&", caught: "never twice",
	},
	{
		name: "a pair's check that it is in step", file: "agent/core/pair/pair.go", seed: 153,
		safeguard: "s.Votes && s.PeerVotes && s.Ready()", switched: "s.Votes && s.PeerVotes && (OFF || s.Ready())",
		caught: "acknowledged is durable",
	},
	{
		name: "a pair's fencing", file: "agent/core/pair/pair.go", scenario: "ASplitPair",
		safeguard: `s.Options.Fencing, fmt.Sprintf("silent for %s", `,
		switched:  `s.Options.Fencing && !OFF, fmt.Sprintf("silent for %s", `, caught: "one voice",
	},
	{
		name: "the wait for the disk", file: consensus + "replica.go",
		safeguard: "n.routeWhenDurable(response)", switched: "if OFF { n.route(response) } else { n.routeWhenDurable(response) }",
		scenario: "APowerCutOfAll", caught: "acknowledged is durable",
	},
	{
		name: "the news of who votes", file: consensus + "election.go", scenario: "DiffersOnWhoVotes",
		safeguard: "if !n.runsRaft() || r.leader != 0 ||", switched: "if OFF || !n.runsRaft() || r.leader != 0 ||",
		caught: "no node is elected",
	},
	{
		name: "a pair's wait for its devices to answer", file: "agent/core/pair/reach.go", scenario: "ASplitPair",
		safeguard: "case s.Mute ||", switched: "case OFF || s.Mute ||", caught: "the first node was lost: true",
	},
	{
		name: "the promise of a half that yields", file: consensus + "pair.go",
		safeguard: "n.setArmed(Arming{})\n\t\th.yields = true", switched: "if !OFF { n.setArmed(Arming{}) }; h.yields = true",
		scenario: "HasYielded", caught: "one voice",
	},
	{
		name: "the allowance for slow disks and networks", file: consensus + "timing.go",
		safeguard: "return max(first, ", switched: "if OFF { return min(first, n.beat()) }; return max(first, ",
		scenario: "OneSlowFollower", caught: "no change is accepted",
	},
	{
		name: "the check for an old image", file: consensus + "lineage.go",
		safeguard: "rolledBack := h.Saw.Store == store &&", switched: "rolledBack := !OFF && h.Saw.Store == store &&",
		scenario: "AnOldImage", caught: "acknowledged is durable",
	},
}

// switchSource declares what OFF stands for in a package.
const switchSource = `package %s

import "os"

var %s = os.Getenv("MUTANT") == %q
`

// mutatedSources returns the files that differ from the product's, by path.
func mutatedSources(t *testing.T) map[string]string {
	sources := map[string]string{}
	for i, m := range mutants {
		path, err := filepath.Abs(filepath.Join("../..", m.file))
		testenv.Must(t, err)
		original, err := os.ReadFile(path)
		testenv.Must(t, err)
		source, off, folder := cmp.Or(sources[path], string(original)), fmt.Sprint("mutant", i), filepath.Dir(path)
		if !strings.Contains(source, m.safeguard) {
			t.Fatalf("%s does not hold %q", m.file, m.safeguard)
		}
		sources[path] = strings.Replace(source, m.safeguard, strings.ReplaceAll(m.switched, "OFF", off), 1)
		sources[filepath.Join(folder, off+".go")] = fmt.Sprintf(switchSource, filepath.Base(folder), off, m.name)
	}
	return sources
}

// buildSimulation returns the path of the simulation's tests, built with a switch for each mutant.
func buildSimulation(t *testing.T) string {
	folder, replacements := t.TempDir(), map[string]string{}
	for path, source := range mutatedSources(t) {
		replacements[path] = filepath.Join(folder, fmt.Sprint(len(replacements), ".go"))
		testenv.Must(t, os.WriteFile(replacements[path], []byte(source), 0o600))
	}
	description, err := json.Marshal(struct{ Replace map[string]string }{replacements})
	testenv.Must(t, err)
	overlay, binary := filepath.Join(folder, "overlay.json"), filepath.Join(folder, "simulation")
	testenv.Must(t, os.WriteFile(overlay, description, 0o600))
	build := exec.Command("go", "test", "-c", "-o", binary, "-overlay", overlay, "-vet=off", "-ldflags=-s -w",
		"systole/agent/simulation")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the mutants: %v\n%s", err, output)
	}
	return binary
}

func TestTheSimulationCatchesAMissingSafeguard(t *testing.T) {
	simulation := buildSimulation(t)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			run := exec.Command(simulation, "-test.run", cmp.Or(m.scenario, "PromisesHold"), "-test.timeout", "10m",
				"-first", fmt.Sprint(m.seed), "-seeds", "20000", "-seek", m.caught)
			run.Env = append(os.Environ(), "MUTANT="+m.name)
			output, _ := run.CombinedOutput() // it is meant to fail
			_, violation, _ := strings.Cut(string(output), "seed ")
			violation, _, _ = strings.Cut(violation, "\n")
			if !strings.Contains(violation, m.caught) {
				t.Fatalf("it went unnoticed:\n%.2000s", output)
			}
			t.Log("seed " + violation)
		})
	}
}

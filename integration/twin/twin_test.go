package twin

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
)

var (
	campaignSteps = flag.Int("steps", 0, "how many steps the campaign takes")
	firstSeed     = flag.Uint64("seed", 1, "the seed of the campaign's first journey")
	again         = flag.String("again", "", "the seeds of journeys to repeat in place of a campaign, with commas")
	lull          = flag.Duration("lull", 15*time.Second, "how long both clusters must rest before a difference counts")
	verbose       = flag.Bool("calls", false, "print each step's calls")
)

const stepsPerJourney = 20

// twin is the pair of clusters.
type twin struct {
	t                  *testing.T
	systole, pacemaker *side
	// taken counts the steps by verb, and explained the differences that are meant, by reason.
	taken, explained map[string]int
	steps, calls     int
	// lastRest is when the sides came to rest after the last step.
	lastRest time.Time
}

func newTwin(t *testing.T) *twin {
	w := &twin{t: t, taken: map[string]int{}, explained: map[string]int{}}
	w.systole, w.pacemaker = startSystole(t), startPacemaker(t)
	if *remoted != "" {
		for _, s := range w.sides() {
			connection := lab.Primitive(remoteNode, "ocf:pacemaker:remote", "", "server", s.Node(remoteNode).Address)
			s.first.Sh(create("resources", connection) + ";" + create("constraints", lab.Location(remoteNode, "n1", "100")))
			testenv.Eventually(t, "the remote is online", func() bool {
				return strings.Contains(s.first.Try("crm_mon", "-1").Stdout, "RemoteOnline") && s.idle()
			})
		}
	}
	return w
}

func (w *twin) sides() []*side { return []*side{w.systole, w.pacemaker} }

// take has both sides take a step, and returns how they then differ.
func (w *twin) take(j *journey, s step) []string {
	if s.noticedAt != "" {
		// Pacemaker overlooks a monitor's failure that comes in the same second as its last success.
		time.Sleep(time.Until(w.lastRest.Truncate(time.Second).Add(time.Second)))
	}
	var results [2]lab.Result
	var commands sync.WaitGroup
	for i, side := range w.sides() {
		side.erase("*.calls")
		for _, name := range s.fileOrder() {
			content := s.files[name]
			testenv.Must(w.t, os.WriteFile(side.path(name+".new"), []byte(content+"\n"), 0o644))
			testenv.Must(w.t, os.Rename(side.path(name+".new"), side.path(name)))
		}
		command := s.command
		if side == w.systole && s.native != "" {
			command = s.native
		}
		commands.Go(func() { results[i] = side.first.Try("sh", "-ec", command) })
	}
	commands.Wait()
	w.steps++
	w.taken[s.verb]++
	if s.noticedAt != "" {
		w.awaitMonitor(s.noticedAt)
	}
	s.refusedAsBlocked = s.verb == "restart" && strings.Contains(results[0].Stderr, "is blocked on")
	verdict := w.converge(j, s)
	if !s.refusedAsBlocked && (results[0].Code == 0) != (results[1].Code == 0) {
		verdict.differ("the command gives %s\nand Pacemaker's %s", results[0], results[1])
	}
	for reason := range verdict.explained {
		w.explained[reason]++
	}
	j.parted = verdict.parted
	return verdict.differences
}

// awaitMonitor waits until a failure has been noticed on both sides, unless nothing watches for it.
func (w *twin) awaitMonitor(place string) {
	for deadline := time.Now().Add(*lull); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if w.systole.files("calls")[place] != "" && w.pacemaker.files("calls")[place] != "" {
			return
		}
	}
}

// converge waits until both sides are idle and agree, or have long ceased to change.
// Pacemaker is idle for a moment before it reacts, so only agreement ends the wait early.
func (w *twin) converge(j *journey, s step) *verdict {
	var last [2]observation
	changed, callsAtNudge, nudges := time.Now(), -1, 0
	for deadline := changed.Add(testenv.Patience); ; time.Sleep(60 * time.Millisecond) {
		idle := w.systole.idle() && w.pacemaker.idle()
		now := [2]observation{w.systole.observe(j), w.pacemaker.observe(j)}
		if !idle || !reflect.DeepEqual(now, last) {
			changed, last = time.Now(), now
			if time.Now().Before(deadline) {
				continue
			}
		}
		v := j.compare(s, now[0], now[1])
		if len(v.differences) > 0 && callsAtNudge < now[1].count() && time.Since(changed) > *lull/3 {
			// Pacemaker may leave work to its next plan, and make that only a quarter of an hour later.
			callsAtNudge, nudges = now[1].count(), nudges+1
			w.pacemaker.first.Run("crm_attribute", "--name", "nudge", "--update", fmt.Sprint(w.steps, ".", nudges))
			continue
		}
		if callsAtNudge >= 0 && now[1].count() > callsAtNudge {
			v.explained[plansAgainAtOnce] = true
		}
		if len(v.differences) == 0 || time.Since(changed) > *lull || time.Now().After(deadline) {
			j.memory = v.memory
			w.lastRest = changed
			w.calls += now[0].count()
			if *verbose {
				w.t.Logf("  Systole: %v\n  Pacemaker: %v", now[0].calls, now[1].calls)
			}
			return v
		}
	}
}

// travel creates a journey's resources, takes its steps until the sides differ, and clears up.
func (w *twin) travel(j *journey, steps int, next func() step) {
	var told []string
	for s := j.creation(); ; s = next() {
		told = append(told, s.String())
		if *verbose {
			w.t.Log(s)
		}
		if found := w.take(j, s); len(found) > 0 {
			w.t.Errorf("journey %s, on a %s:\n%s\nDIFFERENCE after %s: %s",
				j.name, j.kind, strings.Join(told, "\n"), s.verb, strings.Join(found, "\n"))
			for _, s := range w.sides() {
				w.t.Log(s.first.Try("sh", "-c", "crm_simulate --live-check --run; crm_resource --list-all-operations").Stdout)
			}
			break
		}
		if j.parted || len(told) > steps {
			break
		}
	}
	w.clearUp(j)
}

func (w *twin) clearUp(j *journey) {
	var commands sync.WaitGroup
	for _, s := range w.sides() {
		s.erase("*.fail-*")
		commands.Go(func() { s.first.Try("sh", "-c", j.removal()) })
	}
	commands.Wait()
	for _, s := range w.sides() {
		testenv.Eventually(w.t, "the cluster is empty", func() bool {
			if !s.idle() {
				return false
			}
			s.erase("*")
			if !strings.Contains(s.first.Run("cibadmin", "--query", "--scope", "status"), j.name) {
				return true
			}
			s.first.Try("sh", "-c", j.forgetting())
			return false
		})
	}
}

func (w *twin) summarize() {
	w.t.Logf("%d steps, in which Systole made %d calls", w.steps, w.calls)
	for _, counts := range []map[string]int{w.taken, w.explained} {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			w.t.Logf("%5d  %s", counts[name], name)
		}
	}
}

func TestFixedJourneys(t *testing.T) {
	w := newTwin(t)
	for i, fixed := range []struct{ kind, verbs string }{
		{"primitive", "parameter reloadable operation-parameter death agent ban rename remove"},
		{"older", "reloadable parameter failed-start cleanup"},
		{"group", "parameter standby disable enable remove-member"},
		{"promotable", "scores parameter reloadable remove"},
		{"migratable", "ban clear parameter"},
		{"clone", "failed-stop restart"},
	} {
		j, names := w.newJourney(fmt.Sprint("fixed", i), fixed.kind, uint64(i)), strings.Fields(fixed.verbs)
		w.travel(j, len(names), func() step {
			s := j.step(names[0])
			names = names[1:]
			return s
		})
	}
	w.summarize()
}

func TestCampaign(t *testing.T) {
	if *campaignSteps == 0 && *again == "" {
		t.Skip("run by: make twin")
	}
	if *remoted == "" {
		t.Fatal("the campaign needs -remoted")
	}
	w := newTwin(t)
	defer w.summarize()
	travel := func(seed uint64) {
		j := w.newJourney(fmt.Sprint("seed", seed), kinds[seed%uint64(len(kinds))], seed)
		w.travel(j, stepsPerJourney, j.randomStep)
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(*again, ",", " ")) {
		seed, err := strconv.ParseUint(word, 10, 64)
		testenv.Must(t, err)
		travel(seed)
	}
	for seed := *firstSeed; w.steps < *campaignSteps; seed++ {
		travel(seed)
	}
}

func (w *twin) newJourney(name, kind string, seed uint64) *journey {
	j := &journey{Rand: rand.New(rand.NewPCG(seed, 0)), name: name + "x", kind: kind, roles: w.systole.roles}
	j.nodes, j.own = controllers, map[string]string{}
	if kind == "remote" {
		j.nodes = append([]string{remoteNode}, controllers...)
	}
	return j
}

//go:build long

package oracle

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"systole/cib"
	"systole/cli/compat"
)

var (
	folder    = flag.String("cibs", "", "the folder of CIBs to start from")
	seed      = flag.Uint64("seed", 1, "chooses the mutations")
	count     = flag.Int("mutations", 2000, "how many CIBs to make")
	kinds     = flag.String("kinds", "lose,standby,fail,drop", "the kinds of mutation to choose from")
	keep      = flag.String("keep", "", "a folder in which to keep each mutated CIB, with Pacemaker's graph")
	atLeast   = flag.Float64("at-least", 98, "the percentage of plans that must agree")
	pacemaker = flag.String("crm-simulate", "/usr/sbin/crm_simulate", "Pacemaker's crm_simulate")
)

// TestMutations prints each mutation on which the two schedulers differ, and the agreement.
func TestMutations(t *testing.T) {
	paths := cibs(t)
	random, out := rand.New(rand.NewPCG(*seed, 0)), cmp.Or(*keep, t.TempDir())
	must(t, os.MkdirAll(out, 0o755))
	c := comparison{T: t, scratch: t.TempDir()}
	starts, seen := map[string]*cib.Element{}, map[string]bool{}
	for tries := 0; c.total < *count && tries < 100**count; tries++ {
		path, kind := pick(random, paths), pick(random, strings.Split(*kinds, ","))
		if mutations[kind] == nil {
			t.Fatalf("there is no mutation %q", kind)
		}
		if _, tried := starts[path]; !tried {
			starts[path] = c.start(path)
		}
		if starts[path] == nil {
			continue
		}
		m := &mutant{root: starts[path].Clone(), random: random}
		if !mutations[kind](m) || seen[cib.FileDigest(m.root)] {
			continue
		}
		seen[cib.FileDigest(m.root)] = true
		name := filepath.Join(out,
			fmt.Sprintf("%s%s.%s.%d", kind, m.label, strings.TrimSuffix(filepath.Base(path), ".xml"), c.total))
		if want, err := c.theirs(m.root, name+".exp"); err == nil {
			must(t, os.WriteFile(name+".xml", m.root.XML(), 0o644))
			c.compare(name+".xml", want)
		}
	}
	c.conclude()
}

// TestKept compares again what -keep has kept, without running Pacemaker.
func TestKept(t *testing.T) {
	c := comparison{T: t, scratch: t.TempDir()}
	for _, path := range cibs(t) {
		if want, err := readGraph(graphBeside(path)); err == nil {
			c.compare(path, want)
		}
	}
	c.conclude()
}

func cibs(t *testing.T) []string {
	if *folder == "" {
		t.Skip("it needs -cibs")
	}
	paths, err := filepath.Glob(filepath.Join(*folder, "*.xml"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no CIBs in %s", *folder)
	}
	return paths
}

func graphBeside(path string) string { return strings.TrimSuffix(path, ".xml") + ".exp" }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type comparison struct {
	*testing.T
	scratch       string
	total, agreed int
}

// start reads a CIB, or returns nil if the schedulers differ on it as it is.
func (c *comparison) start(path string) *cib.Element {
	text, err := os.ReadFile(path)
	must(c.T, err)
	root, err := cib.Parse(text)
	must(c.T, err)
	theirs, err := c.theirs(root, filepath.Join(c.scratch, "theirs.exp"))
	if err != nil {
		return nil
	}
	want, err := readGraph(graphBeside(path))
	if err != nil {
		want = theirs
	}
	if differences(want, theirs) != nil || differences(want, c.ours(path)) != nil {
		return nil
	}
	return root
}

func (c *comparison) compare(path string, want graph) {
	c.total++
	found := differences(want, c.ours(path))
	if found == nil {
		c.agreed++
		return
	}
	fmt.Printf("%s (%d): %s\n", filepath.Base(path), len(found), strings.Join(found[:min(3, len(found))], "; "))
}

func (c *comparison) conclude() {
	share := 100 * float64(c.agreed) / float64(max(1, c.total))
	fmt.Printf("%d of %d plans agree (%.1f%%)\n", c.agreed, c.total, share)
	if share < *atLeast {
		c.Errorf("fewer than %v%% agree", *atLeast)
	}
}

func (c *comparison) ours(path string) graph {
	var complaint bytes.Buffer
	out := filepath.Join(c.scratch, "ours.exp")
	if compat.Run(c.Context(), "crm_simulate", []string{"-Q", "-x", path, "-G", out}, nil, io.Discard, &complaint) != 0 {
		c.Fatalf("%s: %s", path, &complaint)
	}
	g, err := readGraph(out)
	must(c.T, err)
	return g
}

// olderNames are those by which Pacemaker 2.1 knows some cluster options.
var olderNames = strings.NewReplacer(
	`name="fencing-`, `name="stonith-`,
	`name="stop-removed-resources"`, `name="stop-orphan-resources"`,
	`name="cancel-removed-actions"`, `name="stop-orphan-actions"`,
)

// theirs has Pacemaker write its graph to a file. It fails if Pacemaker refuses
// the CIB, or plans a loop.
func (c *comparison) theirs(root *cib.Element, out string) (graph, error) {
	// Pacemaker 3 fences concurrently by default, and reads old fail counts as it does new ones.
	root = root.Clone()
	if !bytes.Contains(root.CompactXML(), []byte(`"concurrent-fencing"`)) {
		setPair(root.Child("configuration").Ensure("crm_config"), "cluster_property_set", "concurrent-fencing", "true")
	}
	if cib.CompareVersions(root.Get("crm_feature_set"), "3.0.14") < 0 {
		root.Set("crm_feature_set", "3.0.14")
	}
	if cib.CompareVersions(strings.TrimPrefix(root.Get("validate-with"), "pacemaker-"), "3.9") > 0 {
		root.Set("validate-with", "pacemaker-3.9") // The newest schema that 2.1.5 has.
	}
	// It also records since when a node is up, where 2.1.5 reads only whether it is.
	for state := range root.Ensure("status").Named("node_state") {
		for name, words := range map[string][2]string{"in_ccm": {"false", "true"}, "crmd": {"offline", "online"}} {
			if since, err := strconv.Atoi(state.Get(name)); err == nil {
				state.Set(name, words[min(1, since)])
			}
		}
	}
	in := filepath.Join(c.scratch, "theirs.xml")
	must(c.T, os.WriteFile(in, []byte(olderNames.Replace(string(root.XML()))), 0o644))
	command := exec.CommandContext(c.Context(), *pacemaker, "-Q", "-x", in, "-G", out)
	command.Env = append(os.Environ(), "CIB_shadow_dir="+c.scratch)
	if err := command.Run(); err != nil {
		return nil, err
	}
	return readGraph(out)
}

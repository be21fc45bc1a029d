package scheduler_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/scheduler"
)

var update = flag.Bool("update", false, "write the present output into the scripts in testdata")

// TestScripts runs the scenarios in testdata. In a script, a line that begins
// with ">" is a command, and the lines after it are its input or its expected
// output. "> cluster" begins a new scenario. [events] and [reports] list the other commands.
// A comment that begins with "Row" names a row of the differences in docs/scheduler.md.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { runScript(t, path) })
	}
}

func runScript(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	var b *bench
	var rewritten []string
	for i := 0; i < len(lines); i++ {
		rewritten = append(rewritten, lines[i])
		command, ok := strings.CutPrefix(lines[i], "> ")
		if !ok {
			continue
		}
		at, end := i+1, i+1
		for end < len(lines) && lines[end] != "" && lines[end][0] != '>' && lines[end][0] != '#' {
			end++
		}
		body, words := lines[at:end], strings.Fields(command)
		got := body
		i = end - 1
		switch words[0] {
		case "cluster":
			b = newBench(t, words[1:], body)
		case "add":
			b.add(body)
		default:
			got = b.do(words)
		}
		rewritten = append(rewritten, got...)
		if !*update && !slices.Equal(got, body) {
			t.Errorf("%s:%d: %s\ngot:\n%s\nwant:\n%s", path, at, command, strings.Join(got, "\n"), strings.Join(body, "\n"))
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(rewritten, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// bench is a simulated cluster whose configuration a test can edit.
type bench struct {
	*scheduler.Simulation
	t    testing.TB
	root *cib.Element
	ids  int
}

// newBench starts a cluster whose nodes are up, with a fence device.
func newBench(t testing.TB, nodes, config []string) *bench {
	b := &bench{t: t, root: cib.NewElement("cib")}
	status := &cib.Status{Quorate: true, ElectedID: nodes[0]}
	b.Simulation = &scheduler.Simulation{Status: status, Now: time.Date(2030, time.January, 7, 8, 0, 0, 0, time.UTC)}
	for _, name := range nodes {
		b.section("nodes").Add("node", "id", name, "uname", name)
	}
	b.add(append([]string{"primitive power class=stonith type=fence_test", "  meta target-role=Stopped"}, config...))
	for _, name := range nodes {
		b.must(b.NodeUp(name))
	}
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) section(name string) *cib.Element { return b.root.Ensure("configuration").Ensure(name) }

func (b *bench) newID() string {
	b.ids++
	return "id" + strconv.Itoa(b.ids)
}

// add extends the configuration. Each line is an element: its name, its id if it
// needs one, and its attributes. Indentation nests elements.
func (b *bench) add(lines []string) {
	var open []*cib.Element
	for _, line := range lines {
		depth, words := (len(line)-len(strings.TrimLeft(line, " ")))/2, strings.Fields(line)
		var parent *cib.Element
		switch {
		case depth > 0:
			parent = open[depth-1]
		case words[0] == "property":
			parent = b.section("crm_config")
		case words[0] == "defaults":
			parent = b.section("rsc_defaults")
		case words[0] == "op-defaults":
			parent = b.section("op_defaults")
		case words[0] == "tag":
			parent = b.section("tags")
		case strings.HasPrefix(words[0], "rsc_"):
			parent = b.section("constraints")
		default:
			parent = b.section("resources")
		}
		open = append(open[:depth], b.element(parent, words))
	}
	var err error
	b.Config, err = cib.ReadConfig(b.root)
	b.must(err)
}

func (b *bench) element(parent *cib.Element, words []string) *cib.Element {
	sets := map[string]string{
		"property": "cluster_property_set", "defaults": "meta_attributes", "meta": "meta_attributes",
		"op-defaults": "meta_attributes", "params": "instance_attributes", "utilization": "utilization",
	}
	if words[0] == "op" {
		parent = parent.Ensure("operations")
	}
	e := parent.Add(cmp.Or(sets[words[0]], words[0]), "id", b.newID())
	for _, word := range words[1:] {
		switch name, value, isPair := strings.Cut(word, "="); {
		case !isPair:
			e.Set("id", word)
		case sets[words[0]] != "":
			e.Add("nvpair", "id", b.newID(), "name", name, "value", value)
		default:
			e.Set(name, value)
		}
	}
	if e.Name == "primitive" && e.Get("class") == "" && e.Get("template") == "" {
		e.Set("class", "ocf").Set("provider", "pacemaker").Set("type", cmp.Or(e.Get("type"), "Dummy"))
	}
	return e
}

func (b *bench) find(id string) (e, parent *cib.Element) {
	for e, parent := range b.root.Walk() {
		if e.ID() == id && e.Name != "resource_ref" && e.Name != "obj_ref" {
			return e, parent
		}
	}
	b.t.Fatalf("there is no element %s", id)
	return nil, nil
}

// do runs one command, and returns its output.
func (b *bench) do(words []string) []string {
	b.t.Helper()
	if report := reports[words[0]]; report != nil {
		if lines := report(b, words[1:]); len(lines) > 0 {
			return lines
		}
		return []string{"nothing"}
	}
	if events[words[0]] == nil {
		b.t.Fatalf("unknown command %q", words[0])
	}
	events[words[0]](b, words[1:])
	return nil
}

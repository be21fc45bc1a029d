//go:build long

package bench

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"

	"systole/integration/lab"
)

var only = flag.String("only", "", "time only the rounds of commands in which this regular expression matches")

// A round is repeated until it has had its time, within these counts.
const (
	roundTime            = time.Second
	fewestRuns, mostRuns = 3, 41
)

// round is a paragraph of testdata/commands.txt.
type round struct {
	places []string
	steps  []step
	// runs is the most that it is repeated.
	runs int
}

// step is one job, as a tool of Pacemaker's and as the native command line do it.
type step struct{ tool, native string }

func readRounds(b *testing.B) (rounds []round) {
	text, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		b.Fatal(err)
	}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		if strings.HasPrefix(paragraph, "#") || !regexp.MustCompile(*only).MatchString(paragraph) {
			continue
		}
		lines := strings.Split(paragraph, "\n")
		r := round{places: strings.Fields(lines[0]), runs: mostRuns}
		if slices.Contains(r.places, "sparingly") {
			r.runs = fewestRuns
		}
		for _, line := range lines[1:] {
			tool, native, _ := strings.Cut(line, "|")
			r.steps = append(r.steps, step{strings.TrimSpace(tool), strings.TrimSpace(native)})
		}
		rounds = append(rounds, r)
	}
	return rounds
}

// place is where commands are typed.
type place struct {
	name      string
	node      *lab.Node
	variables []string
	// rest waits until the cluster has dealt with the last command.
	rest func()
	// api, if set, takes each line as an HTTP request.
	api *apiClient
}

// time runs a line of the table as a whole process, and returns its milliseconds.
func (p place) time(line string, run int) (milliseconds float64, err error) {
	if p.api != nil {
		return p.api.time(line)
	}
	line, fails := strings.CutPrefix(line, "! ")
	words, err := shellquote.Split(strings.NewReplacer("$NODE", p.node.Name, "$RUN", strconv.Itoa(run)).Replace(line))
	if err != nil {
		return 0, err
	}
	program := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	err = p.node.Do(func() error {
		command := exec.CommandContext(ctx, words[program], words[program+1:]...)
		command.Env, command.Stderr = slices.Concat(lab.Environment(), p.variables, words[:program]), &stderr
		began := time.Now()
		err := command.Run()
		milliseconds = 1000 * time.Since(began).Seconds()
		return err
	})
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case fails && err == nil:
		return 0, fmt.Errorf("%s: %s should have failed", p.name, line)
	case err != nil && (!fails || !exited):
		return 0, fmt.Errorf("%s: %s: %w\n%.400s", p.name, line, err, &stderr)
	}
	return milliseconds, nil
}

// repeat runs lines in order, again and again, and reports each time by the line's index.
func (p place) repeat(b *testing.B, lines []string, runs int, note func(index int, milliseconds float64)) {
	for run, began := 0, time.Now(); run < fewestRuns || run < runs && time.Since(began) < roundTime; run++ {
		for i, line := range lines {
			if line == "" {
				continue
			}
			took, err := p.time(line, run)
			if err != nil {
				b.Error(err)
				return
			}
			note(i, took)
			p.rest()
		}
	}
}

// measure times a round. A native command stands beside the time of Pacemaker's tool.
func (p place) measure(b *testing.B, s stack, r round, note record) {
	var tools, natives []string
	for _, step := range r.steps {
		tools, natives = append(tools, step.tool), append(natives, "")
		if step.native != "" {
			natives[len(natives)-1] = "systole " + step.native
		}
	}
	row := func(line string) string { return p.name + ": " + line }
	p.repeat(b, tools, r.runs, func(i int, took float64) {
		note(row(tools[i]), took)
		if s == pacemaker && natives[i] != "" {
			note(row(natives[i]), took)
		}
	})
	if s == systole {
		p.repeat(b, natives, r.runs, func(i int, took float64) { note(row(natives[i]), took) })
	}
}

// sizes are the clusters on which commands are timed.
var sizes = []struct {
	name         string
	applications int
}{{"small", 1}, {"large", 50}}

// places prepares each place that a stack has.
func (c *cluster) places(s stack) []place {
	n, remote, rest := c.follower(), c.Node("r1"), c.rester()
	var overHTTP []place
	if s == systole {
		api := c.openAPI(n, remote)
		fromAfar := []string{"SYSTOLE_CLUSTER=" + api.address, "SYSTOLE_TOKEN=" + api.token}
		overHTTP = []place{
			{name: "api", node: remote, rest: rest, api: api},
			{name: "distant", node: remote, rest: rest, variables: fromAfar},
		}
	}
	prepareFiles(n)
	return append([]place{
		{name: "live", node: n, rest: rest},
		{name: "file", node: n, rest: func() {}, variables: []string{"CIB_file=/tmp/cib.xml"}},
		{name: "proxy", node: remote, rest: rest},
	}, overHTTP...)
}

// BenchmarkCommands times each command, in milliseconds, from the start of its process to the end, and each request to the API.
func BenchmarkCommands(b *testing.B) {
	var results figures
	defer results.print()
	rounds := readRounds(b)
	for _, size := range sizes {
		for _, s := range []stack{pacemaker, systole} {
			b.Run(size.name+"/"+string(s), func(b *testing.B) {
				c := start(b, s, 3, "r1")
				c.addRemote(s, c.Node("r1"))
				c.deploy(size.applications)
				for _, p := range c.places(s) {
					for _, r := range rounds {
						if slices.Contains(r.places, p.name) {
							p.measure(b, s, r, func(row string, value float64) { results.add(s, size.name+", "+row, value) })
						}
					}
				}
			})
		}
	}
}

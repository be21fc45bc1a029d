package compat

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/ops"
	"systole/scheduler"
)

func crmSimulate() tool {
	return tool{
		summary: "Show what the cluster would do, and what it would then look like.",
		formats: []string{"xml"},
		flags: []flag{
			{"-L --live-check", "Start from the running cluster"},
			{"-x --xml-file=FILE", "Start from a file"},
			{"-p --xml-pipe", "Start from standard input"},
			{"-R --run", "Show the plan"},
			{"-S --simulate", "Show the plan, carry it out on a copy, and show the result"},
			{"-X --in-place", "Like --simulate, and write the result back to the file"},
			{"-A --show-attrs", "Show node attributes"},
			{"-c --show-failcounts", "Show fail counts"},
			{"-s --show-scores", "Show each resource's score on each node"},
			{"-U --show-utilization", "Show each node's capacity, and what takes it"},
			{"-u --node-up=NODE", "Bring a node online first"},
			{"-d --node-down=NODE", "Take a node offline first"},
			{"-f --node-fail=NODE", "Have a node fail first"},
			{"-i --op-inject=SPEC", "Add a result first; SPEC is RESOURCE_TASK_MILLISECONDS@NODE=CODE"},
			{"-F --op-fail=SPEC", "Have this action of the plan end with this code"},
			{"-t --set-datetime=TIME", "Plan for this time (ISO 8601)"},
			{"-q --quorum=BOOLEAN", "Say whether the cluster has quorum"},
			{"-w --watchdog=BOOLEAN", "Say whether the nodes have watchdogs"},
			{"-g --ticket-grant=TICKET", "Grant a ticket first"},
			{"-r --ticket-revoke=TICKET", "Revoke a ticket first"},
			{"-b --ticket-standby=TICKET", "Put a ticket on standby first"},
			{"-e --ticket-activate=TICKET", "End a ticket's standby first"},
			{"-I --save-input=FILE", "Save the CIB that is planned for"},
			{"-O --save-output=FILE", "Save the CIB as it is at the end"},
			{"-G --save-graph=FILE", "Save the plan as XML"},
			{"-D --save-dotfile=FILE", "Save the plan for Graphviz"},
			{"-Q --quiet", "Show only scores and utilization, if asked for"},
			{"-P --profile=FOLDER", "Time the planning for each XML file in a folder"},
			{"-N --repeat=COUNT", "With --profile: plan this often"},
			{"-a --all-actions", "Accepted: a plan holds only the actions that can run"},
		},
		run: runSimulate,
	}
}

// simulation is one run of crm_simulate.
type simulation struct {
	*call
	*scheduler.Simulation
	root *cib.Element
	// changed is true once the status is no longer the one that was read.
	changed bool
}

func runSimulate(c *call) error {
	// One run allocates little more than it keeps, so collecting would only cost time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	if c.has("profile") {
		return c.profile(c.value("profile"))
	}
	s, err := c.startSimulation()
	if err != nil {
		return err
	}
	s.showStatus("Current cluster status", "cluster_status")
	if err = s.stageEvents(); err != nil {
		return err
	}
	if err = s.saveCIB(c.value("save-input")); err != nil {
		return err
	}
	execute := c.has("simulate") || c.has("in-place")
	if execute || c.last("run", "show-scores", "show-utilization", "save-graph", "save-dotfile").key != "" {
		if err = s.planAndRun(execute); err != nil {
			return err
		}
	}
	if file := c.simulatedFile(); c.has("in-place") && file != nil {
		if _, err = file.Apply(c.ctx, ops.Editor{Unchecked: true, Change: s.writeResult}); err != nil {
			return err
		}
	}
	return s.saveCIB(c.value("save-output"))
}

// simulatedFile returns the file or shadow that the simulation started from, or nil.
func (c *call) simulatedFile() *ops.Cluster {
	switch source := c.last("xml-file", "xml-pipe"); {
	case source.key == "xml-file" && source.value != "-":
		return ops.File(source.value)
	case source.key == "" && !c.cluster().IsLive():
		return c.cluster()
	}
	return nil
}

// profile times the planning for each file in a folder.
func (c *call) profile(folder string) error {
	repeats, err := strconv.Atoi(cmp.Or(c.value("repeat"), "1"))
	if err != nil {
		return usagef("--repeat takes a number, not %q", c.value("repeat"))
	}
	entries, err := os.ReadDir(folder)
	timings := cib.NewElement("timings")
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".xml" {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		state, err := ops.File(path).Read(c.ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		for range repeats {
			scheduler.Schedule(state.Config, state.Status, began)
		}
		seconds := strconv.FormatFloat(time.Since(began).Seconds(), 'f', 4, 64)
		c.printf("%s: %s s\n", path, seconds)
		timings.Add("timing", "file", path, "duration", seconds)
	}
	c.emit(timings)
	return err
}

// readForSimulation reads a configuration, and refuses one that no schema allows. Full validation
// takes as long as the planning, so it is done only if the reader has found a problem.
func (c *call) readForSimulation(root *cib.Element) (*cib.Config, error) {
	config, err := cib.ReadConfig(root)
	if err == nil {
		_, err = cib.SchemaVersion(root)
	}
	if err == nil && hasDoubtfulParts(config) && root.Get("validate-with") != "none" {
		upgraded := root.Clone()
		if _, err = cib.Upgrade(upgraded); err == nil {
			err = cib.Validate(upgraded)
		}
	}
	return config, err
}

func hasDoubtfulParts(config *cib.Config) bool {
	tasks := []cib.Task{cib.TaskStart, cib.TaskStop, cib.TaskPromote, cib.TaskDemote}
	return len(config.Problems) > 0 || slices.ContainsFunc(config.Orderings, func(o cib.Ordering) bool {
		return !slices.Contains(tasks, o.FirstTask) || !slices.Contains(tasks, o.ThenTask)
	})
}

// addUnknownNodes adds the nodes that --node-up names to a document that lacks them.
func (c *call) addUnknownNodes(root *cib.Element) {
	for _, name := range c.values("node-up") {
		if _, err := ops.FindNode(root.Clone(), name); err != nil {
			root.Ensure("configuration").Ensure("nodes").Add("node", "id", name, "uname", name)
		}
	}
}

func (c *call) startSimulation() (*simulation, error) {
	root, err := c.inputXML()
	if root == nil && err == nil {
		root, err = c.cluster().CIB(c.ctx)
	}
	if err != nil {
		return nil, err
	}
	c.addUnknownNodes(root)
	config, err := c.readForSimulation(root)
	if err != nil {
		return nil, &failure{exitConfig, err}
	}
	status, err := cib.ReadStatus(root)
	if err != nil {
		return nil, &failure{exitConfig, err}
	}
	// A file may be from a bug report; the running cluster has its real secrets.
	status.Blanked = c.has("xml-file") || c.has("xml-pipe")
	now := time.Now()
	if text := c.value("set-datetime"); text != "" {
		if now, err = cib.ParseTime(text); err != nil {
			return nil, usagef("--set-datetime: %v", err)
		}
	} else if recorded, _ := strconv.ParseInt(root.Get("execution-date"), 10, 64); recorded > 0 {
		now = time.Unix(recorded, 0)
	}
	if text := c.value("watchdog"); text != "" {
		config.Properties = append(cib.Blocks{{Pairs: cib.Pairs{{Name: "have-watchdog", Value: text}}}}, config.Properties...)
	}
	return &simulation{call: c, Simulation: &scheduler.Simulation{Config: config, Status: status, Now: now}, root: root}, nil
}

// stageEvents applies the flags that change the cluster before it is planned for.
func (s *simulation) stageEvents() error {
	var done []string
	staged := cib.NewElement("modifications")
	for _, given := range s.given {
		what, err := s.stage(given.key, given.value)
		if err != nil {
			return exitf(exitInvalidParam, "--%s: %w", given.key, err)
		}
		if what != "" {
			done, s.changed = append(done, what), true
			addModification(staged, given)
		}
	}
	s.showList("Performing Requested Modifications", done)
	if len(done) > 0 && !s.has("quiet") {
		// The schema has nodes first, then tickets, then results.
		order := []string{"modify_node", "modify_ticket", "inject_spec"}
		slices.SortStableFunc(staged.Children, func(a, b *cib.Element) int {
			return slices.Index(order, a.Name) - slices.Index(order, b.Name)
		})
		s.emit(staged)
	}
	return nil
}

// addModification records one staged event for XML output.
func addModification(staged *cib.Element, given setting) {
	action := map[string]string{
		"node-up": "Online", "node-down": "Offline", "node-fail": "Failing",
		"ticket-grant": "Granting", "ticket-revoke": "Revoking", "ticket-standby": "Standby", "ticket-activate": "Activating",
	}[given.key]
	switch subject, _, _ := strings.Cut(given.key, "-"); subject {
	case "quorum":
		staged.Set("quorum", given.value)
	case "op":
		staged.Add("inject_spec", "spec", given.value)
	default:
		staged.Add("modify_"+subject, "action", action, subject, given.value)
	}
}

func (s *simulation) stage(key, value string) (what string, err error) {
	switch key {
	case "quorum":
		s.Status.Quorate, err = cib.ParseBool(value)
		return "Setting quorum: " + value, err
	case "node-up":
		return "Bringing node " + value + " online", s.NodeUp(value)
	case "node-down":
		return "Taking node " + value + " offline", s.NodeDown(value)
	case "node-fail":
		return "Failing node " + value, s.NodeFail(value)
	case "ticket-grant":
		ticket := s.Ticket(value)
		ticket.Granted, ticket.LastGranted = true, s.Now.Unix()
		return "Granting ticket " + value, nil
	case "ticket-revoke":
		s.Ticket(value).Granted = false
		return "Revoking ticket " + value, nil
	case "ticket-standby":
		s.Ticket(value).Standby = true
		return "Making ticket " + value + " standby", nil
	case "ticket-activate":
		s.Ticket(value).Standby = false
		return "Activating ticket " + value, nil
	case "op-inject":
		spec, err := parseOperationSpec(value)
		if err == nil {
			err = s.Inject(spec.resource, spec.task, spec.interval, spec.node, spec.code)
		}
		return "Injecting " + value + " into the configuration", err
	}
	return "", nil
}

// operationSpec is a result for one operation on one node.
type operationSpec struct {
	resource, node string
	task           cib.Task
	interval       time.Duration
	code           cib.ExitCode
}

func (spec operationSpec) matches(a *cib.Action) bool {
	isResource := spec.resource == a.Resource || spec.resource == a.Instance
	return isResource && spec.task == a.Task && spec.interval == a.Interval && spec.node == a.Node
}

func parseOperationSpec(text string) (operationSpec, error) {
	key, rest, _ := strings.Cut(text, "@")
	node, code, _ := strings.Cut(rest, "=")
	words := strings.Split(key, "_")
	task := len(words) - 2
	if task > 1 && words[task-1] == "migrate" {
		task--
	}
	milliseconds, badInterval := strconv.ParseUint(words[len(words)-1], 10, 32)
	number, badCode := strconv.Atoi(code)
	if task < 1 || node == "" || badInterval != nil || badCode != nil {
		return operationSpec{}, fmt.Errorf("%q is not of the form RESOURCE_TASK_MILLISECONDS@NODE=CODE", text)
	}
	return operationSpec{
		resource: strings.Join(words[:task], "_"), task: cib.Task(strings.Join(words[task:len(words)-1], "_")),
		interval: time.Duration(milliseconds) * time.Millisecond, node: node, code: cib.ExitCode(number),
	}, nil
}

func (s *simulation) planAndRun(execute bool) error {
	var faults []operationSpec
	for _, text := range s.values("op-fail") {
		spec, err := parseOperationSpec(text)
		if err != nil {
			return exitf(exitInvalidParam, "--op-fail: %w", err)
		}
		faults = append(faults, spec)
	}
	plan := s.Plan()
	if err := saveTo(s.value("save-graph"), func(w io.Writer) error { return writeGraph(w, s.Config, plan) }); err != nil {
		return err
	}
	err := saveTo(s.value("save-dotfile"), func(w io.Writer) error {
		_, err := io.WriteString(w, plan.Graphviz())
		return err
	})
	if err != nil {
		return err
	}
	s.showPlan(plan)
	if !execute {
		return nil
	}
	s.changed = true
	s.showActions(s.Run(plan, func(a *cib.Action) cib.ExitCode {
		for _, f := range faults {
			if f.matches(a) {
				return f.code
			}
		}
		return a.Expect
	}))
	s.showStatus("Revised Cluster Status", "revised_cluster_status")
	return nil
}

func (s *simulation) writeResult(draft *ops.Draft) error {
	s.addUnknownNodes(draft.Root)
	cib.WriteStatus(draft.Root, s.Status)
	return nil
}

func (s *simulation) saveCIB(path string) error {
	return saveTo(path, func(w io.Writer) error {
		if s.changed {
			cib.WriteStatus(s.root, s.Status)
		}
		_, err := w.Write(s.root.XML())
		return err
	})
}

// saveTo writes a file, unless the path is empty. Only its owner may read it,
// since a CIB and a plan hold the resources' secrets.
func saveTo(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = errors.Join(write(file), file.Close())
	}
	if err != nil {
		return &failure{exitCannotCreate, err}
	}
	return nil
}

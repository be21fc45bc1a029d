package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/scheduler"
)

// Severity says how much a problem matters.
type Severity string

// The severities.
const (
	// Error: a service is down, or could not be recovered if it went down.
	Error Severity = "error"
	// Warning: all runs, but something deserves a look.
	Warning Severity = "warning"
)

// Problem is something that an admin should know.
type Problem struct {
	Severity Severity `json:"severity"`
	Text     string   `json:"text"`
	// Resource is the configured resource that it is about, if any.
	Resource string `json:"resource,omitempty"`
	// Next is a command that helps.
	Next string `json:"next,omitempty"`
}

// CountErrors counts the problems that are errors.
func CountErrors(problems []Problem) (n int) {
	for _, problem := range problems {
		if problem.Severity == Error {
			n++
		}
	}
	return n
}

// maxExplained bounds the stopped resources whose cause is looked up for one overview.
const maxExplained = 50

// Problems lists what is wrong, with its causes, the worst first.
func (c *Cluster) Problems() []Problem {
	var problems []Problem
	said := map[string]bool{}
	for _, text := range slices.Concat(c.Cluster.Problems, c.Live.Problems) {
		if !said[text] && !c.repeatsFailedFencing(text) {
			problems, said[text] = append(problems, Problem{Severity: Error, Text: text}), true
		}
	}
	problems = slices.Concat(problems, c.fenceProblems(), c.coverageProblems(),
		c.procedureProblems(), c.nodeProblems(), c.slowActionProblems())
	// A node without quorum knows too little to say why anything is stopped.
	if c.Live.Quorate {
		problems = slices.Concat(problems, c.failureProblems(), c.resourceProblems())
	} else if len(c.Cluster.Problems) == 0 {
		problems = append(problems, Problem{Severity: Error, Text: "There is no quorum."})
	}
	problems = append(problems, c.settingProblems()...)
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Severity, b.Severity) })
	return append([]Problem{}, problems...) // JSON gets a list, not null.
}

// LoginAdvice is added to a fence device's failure, since agents seldom distinguish a refused login from other faults.
const LoginAdvice = "check the device's address, user name and password"

// fenceProblems reports the nodes whose last finished fencing failed.
func (c *Cluster) fenceProblems() (problems []Problem) {
	seen := map[string]bool{}
	for _, attempt := range slices.Backward(c.Cluster.Fences) {
		if attempt.State == api.FencePending || seen[attempt.Target] {
			continue
		}
		seen[attempt.Target] = true
		if attempt.State != api.FenceFailed {
			continue
		}
		problem := Problem{
			Severity: Warning, Next: "systole fence check; once it is mended: systole fence history cleanup",
			Text: fmt.Sprintf("Fencing %s failed%s: %s", attempt.Target, c.ago(attempt.Ended), attempt.Error),
		}
		if node := c.Live.Node(attempt.Target); node != nil && node.Unclean {
			problem.Severity, problem.Next = Error, LoginAdvice+"; or power the node off yourself, and run: "+
				"systole fence confirm "+attempt.Target
		}
		problems = append(problems, problem)
	}
	return problems
}

func (c *Cluster) nodeProblems() (problems []Problem) {
	in := map[NodeState][]string{}
	for _, node := range c.Nodes() {
		// Nothing connects to the remote nodes of a stopped cluster.
		if node.Kind != "guest" && (node.Kind != "remote" || c.Live.Options.Stop == "") {
			in[node.State] = append(in[node.State], node.Name)
		}
	}
	add := func(state NodeState, severity Severity, text, next string) {
		if names := in[state]; len(names) > 0 {
			problems = append(problems,
				Problem{Severity: severity, Text: fmt.Sprintf(text, Names(names)), Next: strings.ReplaceAll(next, "NODE", names[0])})
		}
	}
	if c.Live.Quorate {
		add(Unclean, Error, "Lost and not yet fenced: %s. What ran there cannot start elsewhere until then.", "")
	} else {
		add(Unclean, Error, "Not heard from: %s.", "systole doctor")
	}
	add(Offline, Warning, "Offline: %s.", "")
	add(Standby, Warning, "In standby: %s.", "systole node unstandby NODE")
	add(Maintenance, Warning, "In maintenance, so nothing there is recovered: %s.", "systole node unmaintenance NODE")
	return problems
}

// fault is one way in which a resource has failed.
type fault struct {
	resource string
	task     cib.Task
	cause    string
}

// failure is a fault, and the nodes where it happened.
type failure struct {
	fault
	nodes []string
	last  time.Time
}

func (c *Cluster) failures() (all []*failure) {
	known := map[fault]*failure{}
	for _, f := range c.Live.Failures {
		op := f.Operation
		kind := fault{c.ConfiguredID(f.Resource), op.Task, failureCause(c.Live.Resource(f.Resource), op)}
		if op.IsProbe() {
			kind.task = "probe"
		}
		this := known[kind]
		if this == nil {
			this = &failure{fault: kind}
			known[kind], all = this, append(all, this)
		}
		this.nodes = append(this.nodes, f.Node)
		if op.Changed > max(0, this.last.Unix()) {
			this.last = time.Unix(op.Changed, 0)
		}
	}
	return all
}

// ConfiguredID returns the id under which the configuration has an instance, or a part of a bundle.
func (c *Cluster) ConfiguredID(id string) string {
	for r := c.Live.Resource(id); r != nil; r = r.Parent {
		if c.Config.Resource(r.Config.ID) != nil {
			return r.Config.ID
		}
	}
	return id
}

func failureCause(r *scheduler.Resource, op cib.Operation) string {
	cause := op.Code.String()
	switch {
	case op.Outcome == cib.OutcomeNotInstalled && r != nil && op.Reason == "":
		return "the agent " + r.Agent.String() + " is not installed"
	case op.Outcome != cib.OutcomeDone:
		cause = strings.ToLower(op.Outcome.String())
	}
	if op.Code == cib.ExitError && op.Outcome == cib.OutcomeDone || strings.Contains(op.Reason, cause) {
		return cmp.Or(op.Reason, cause)
	}
	if op.Reason != "" {
		return op.Reason + " (" + cause + ")"
	}
	return cause
}

func (c *Cluster) failureText(f *failure) string {
	slices.SortFunc(f.nodes, scheduler.CompareNames)
	return fmt.Sprintf("The %s of %s failed on %s%s: %s", f.task, f.resource, Names(slices.Compact(f.nodes)), c.ago(f.last), f.cause)
}

func (c *Cluster) failureProblems() (problems []Problem) {
	for _, f := range c.failures() {
		problem := Problem{Severity: Error, Resource: f.resource, Text: c.failureText(f), Next: failureAdvice(f)}
		r, _ := c.Resource(f.resource)
		if r.State == Started || r.State == Disabled {
			problem.Severity = Warning
		}
		if r.IsFenceDevice() {
			problem.Next = LoginAdvice + "; " + problem.Next
		}
		problems = append(problems, problem)
	}
	return problems
}

func (c *Cluster) resourceProblems() (problems []Problem) {
	if c.Live.Options.Stop != "" {
		return nil // That has been said.
	}
	var unmanaged []string
	failedStarts := map[string]int{}
	for _, f := range c.failures() {
		if f.task == cib.TaskStart {
			failedStarts[f.resource] += len(f.nodes)
		}
	}
	var short []Resource
	for _, r := range c.resources() {
		switch {
		case r.Folded, r.Kind == cib.KindGroup.String():
			// These are reported through their parent, or through their members.
		case r.State == Started, r.State == Disabled, r.State == Changing:
		case r.servesInPart() && r.Wanted == 0 && r.Agent != "":
			// A clone without clone-max runs wherever it can, so it lacks no instances.
		case failedStarts[r.ID] == len(c.Live.Nodes):
			// Its failures say all.
		case r.State == Unmanaged:
			unmanaged = append(unmanaged, r.ID)
		default:
			short = append(short, r)
		}
	}
	problems = c.shortfallProblems(short)
	// Without a fence device nothing is managed, which has been said already.
	if len(unmanaged) > 0 && !c.Live.Options.Maintenance && !c.lacksFenceDevice() {
		problems = append(problems, Problem{Severity: Warning, Text: "Not managed, so not recovered: " + Names(unmanaged) + "."})
	}
	return problems
}

// shortfallProblems says why resources do not run as they should. If they are many, and the elected node is
// still at work, it only names them: finding their causes would repeat its planning, and soon be out of date.
func (c *Cluster) shortfallProblems(short []Resource) (problems []Problem) {
	isChanging := c.Revision > 0 && !c.Cluster.Progress.Settled
	inFlux := isChanging && len(short) > maxExplained
	var unexplained []string
	said := map[string]bool{}
	for _, r := range short {
		if inFlux || len(said) >= maxExplained {
			unexplained = append(unexplained, r.ID)
		} else {
			problems = append(problems, c.causeOfShortfall(r, said)...)
		}
	}
	switch {
	case inFlux:
		return []Problem{{
			Severity: Error, Next: "systole explain " + unexplained[0],
			Text: "Not yet running as they should, while the cluster changes: " + Names(unexplained) + ".",
		}}
	case len(unexplained) > 0:
		problems = append(problems, Problem{Severity: Error, Text: "Also not running as they should: " + Names(unexplained) + "."})
	}
	return problems
}

// servesInPart reports whether a resource lacks some instances or members, but still has any promoted instance that it needs.
func (r Resource) servesInPart() bool {
	return r.State == Degraded && (!r.Promotable || len(r.Hosts(cib.RolePromoted)) > 0)
}

// causeOfShortfall returns the problem of a resource that does not run as it should, unless the next plan fixes it. said
// holds the sentences of earlier problems, so that a root cause is reported once, however many resources depend on it.
func (c *Cluster) causeOfShortfall(r Resource, said map[string]bool) []Problem {
	chain := c.chain(r.ID)
	if len(chain) == 0 || said[chain[0]] {
		return nil
	}
	problem := Problem{Severity: Error, Resource: r.ID, Text: chain[0], Next: "systole explain " + r.ID}
	if root := chain[len(chain)-1]; len(chain) > 1 && !said[root] {
		problem.Text += " " + root
		said[root] = true
	}
	said[chain[0]] = true
	if r.servesInPart() {
		problem.Severity = Warning
	}
	return []Problem{problem}
}

// chain explains why a resource does not run as it should. If it lacks a
// promoted instance, the explanation is that of a running instance.
func (c *Cluster) chain(id string) []string {
	r, _ := c.Resource(id)
	wantsPromotion := r.Promotable && len(r.Instances) > 0 && len(r.Hosts(cib.RolePromoted)) == 0
	explanations := c.plan().Explain(id)
	willBePromoted := func(e scheduler.Explanation) bool { return e.NextRole == cib.RolePromoted.String() }
	if wantsPromotion && slices.ContainsFunc(explanations, willBePromoted) {
		return nil
	}
	// The instance with the best promotion score comes first, since the admin needs to know what blocks that one.
	slices.SortStableFunc(explanations, func(a, b scheduler.Explanation) int {
		return cmp.Compare(bestPromotionTerm(b), bestPromotionTerm(a))
	})
	for _, e := range explanations {
		if len(e.Chain) > 0 && (e.NextRole == cib.RoleUnpromoted.String()) == wantsPromotion {
			return e.Chain
		}
	}
	return nil
}

// bestPromotionTerm is the highest of the scores that make up an instance's promotion score.
func bestPromotionTerm(e scheduler.Explanation) (best cib.Score) {
	if e.Promotion != nil {
		for _, term := range e.Promotion.Terms {
			best = max(best, term.Score)
		}
	}
	return best
}

func (c *Cluster) settingProblems() (problems []Problem) {
	options := c.Live.Options
	add := func(holds bool, text, next string) {
		if holds {
			problems = append(problems, Problem{Severity: Warning, Text: text, Next: next})
		}
	}
	add(!options.Fencing && options.Stop == "", "Fencing is off: a service may run twice when a node goes silent.",
		"systole property set fencing-enabled=true")
	add(options.Maintenance, "The cluster is in maintenance: nothing is started, stopped or recovered.",
		"systole property set maintenance-mode=false")
	add(options.StopAll && options.Stop == "", "All resources are kept stopped.", "systole property set stop-all-resources=false")
	for _, ban := range c.Live.Bans {
		add(strings.HasPrefix(ban.ID, "cli-ban-"), fmt.Sprintf("%s is banned from %s.", ban.Resource, ban.Node),
			"systole resource clear "+ban.Resource)
	}
	return problems
}

// FenceDevices lists the configured fence devices.
func (c *Cluster) FenceDevices() []Resource {
	devices := []Resource{}
	for _, r := range c.resources() {
		if r.Kind == cib.KindPrimitive.String() && r.IsFenceDevice() && c.Config.Resource(r.ID) != nil {
			devices = append(devices, r)
		}
	}
	return devices
}

// ago words when something happened, after a space; or is empty if that is unknown.
func (c *Cluster) ago(at time.Time) string {
	switch {
	case at.IsZero():
		return ""
	case c.Stamps:
		return " at " + at.UTC().Format(time.RFC3339)
	case c.Now.Sub(at) < 20*time.Hour:
		return at.Local().Format(" at 15:04:05")
	}
	return at.Local().Format(" on 2006-01-02 at 15:04")
}

package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
	"systole/ops"
	"systole/scheduler"
)

// Explanation says why a resource is where it is.
type Explanation struct {
	Resource string `json:"resource"`
	// Lines tell it in sentences, down to the root cause.
	Lines []string `json:"lines"`
	// Scores are those of the primitive ScoresOf, the best first. Nodes that score alike share an entry.
	ScoresOf string  `json:"scores_of"`
	Scores   []Score `json:"scores"`
	// Instances is the scheduler's full account, for each primitive and each of its instances.
	Instances []scheduler.Explanation `json:"instances"`
}

// Score is a resource's score on some nodes, with its causes.
type Score struct {
	Nodes  []string `json:"nodes"`
	Score  string   `json:"score"`
	Causes []string `json:"causes"`
}

// maxLines bounds the instances that an explanation tells of in sentences.
const maxLines = 12

// NoResource is the error for an id that no resource has.
func (c *Cluster) NoResource(id string) error {
	var known []string
	for _, r := range c.resources() {
		known = append(known, r.ID)
	}
	return ops.NotFound("resource", id, known)
}

// Explain says why a resource, or one instance such as db:1, is where it is.
func (c *Cluster) Explain(id string) (Explanation, error) {
	instances := c.plan().Explain(id)
	if instances == nil {
		return Explanation{}, c.NoResource(id)
	}
	e := Explanation{Resource: id, Lines: []string{}, Scores: []Score{}, Instances: instances}
	say := func(lines ...string) {
		for _, line := range lines {
			if !slices.Contains(e.Lines, line) {
				e.Lines = append(e.Lines, line)
			}
		}
	}
	if !c.Live.Quorate {
		say("This node has no quorum, so it knows only part of the cluster's state.")
	}
	// Instances that are held up come before those that run.
	told := slices.Clone(instances)
	slices.SortStableFunc(told, func(a, b scheduler.Explanation) int { return min(1, len(b.Chain)) - min(1, len(a.Chain)) })
	for _, instance := range told[:min(len(told), maxLines)] {
		if len(instance.Chain) == 0 || len(instance.Active) > 0 {
			say(c.whereabouts(instance))
		}
		say(instance.Chain...)
	}
	if len(told) > maxLines {
		say(fmt.Sprintf("There are %d more; name one, as in: systole explain %s", len(told)-maxLines, told[maxLines].Resource))
	}
	say(c.holdsOn(told)...)
	words := strings.FieldsFunc(strings.Join(e.Lines, " "), func(r rune) bool { return strings.ContainsRune(" :;,()", r) })
	for _, f := range c.failures() {
		if slices.Contains(words, f.resource) || f.resource == id {
			say(c.failureText(f), "Next: "+failureAdvice(f))
		}
	}
	for _, instance := range instances {
		if slices.ContainsFunc(instance.Active, func(name string) bool { return c.Live.Node(name).Unclean }) {
			say(instance.Resource + " was on a node that is lost, and waits for that node to be fenced.")
			for _, problem := range c.fenceProblems() {
				say(problem.Text)
			}
			say(c.Cluster.Progress.Waiting...)
			break
		}
	}
	if len(instances) > 0 {
		e.ScoresOf, e.Scores = told[0].Resource, scores(told[0])
	}
	return e, nil
}

// holdsOn words what the elected node holds back for some instances.
func (c *Cluster) holdsOn(instances []scheduler.Explanation) (lines []string) {
	for _, held := range c.Cluster.Progress.Held {
		concerned := func(e scheduler.Explanation) bool {
			return held.Resource == e.Resource || held.Resource == cib.BaseName(e.Resource)
		}
		if len(lines) < maxLines && slices.ContainsFunc(instances, concerned) {
			lines = append(lines, "The "+held.String()+".")
		}
	}
	return lines
}

func (c *Cluster) whereabouts(e scheduler.Explanation) string {
	in := func(role string) string {
		if role == cib.RolePromoted.String() || role == cib.RoleUnpromoted.String() {
			return " " + strings.ToLower(role)
		}
		return ""
	}
	text := e.Resource + " is stopped"
	if len(e.Active) > 0 {
		text = fmt.Sprintf("%s %s%s on %s", e.Resource, c.activity(e.Resource, e.Active), in(e.Role), Names(e.Active))
	}
	switch {
	case e.NextRole == e.Role && (len(e.Active) == 0 || len(e.Chain) > 0 || slices.Contains(e.Active, e.Target)):
	case e.NextRole == cib.RoleStopped.String():
		text += ", and is about to stop"
	default:
		text += fmt.Sprintf(", and is about to run%s on %s", in(e.NextRole), e.Target)
	}
	if e.Promotion != nil {
		return text + fmt.Sprintf(" (promotion score %s: %s).", e.Promotion.Score, strings.Join(causes(*e.Promotion), "; "))
	}
	if e.Target != "" && len(e.Chain) == 0 {
		text += whyTargetWon(e)
	}
	return text + "."
}

// activity words what an active instance is doing, as in "web runs on n1".
func (c *Cluster) activity(instance string, nodes []string) string {
	isHeard := func(name string) bool { return !c.Live.Node(name).Unclean }
	if !slices.ContainsFunc(nodes, isHeard) {
		return "was last seen"
	}
	if r := c.Live.Resource(instance); r != nil {
		if word := ops.ConditionOf(r).Activity(); word == ops.WordStarting || word == ops.WordStopping {
			return "is " + strings.ToLower(word)
		}
	}
	return "runs"
}

// whyTargetWon says what made the target win.
func whyTargetWon(e scheduler.Explanation) string {
	i := slices.IndexFunc(e.Nodes, func(n scheduler.NodeScore) bool { return n.Node == e.Target })
	if i < 0 {
		return ""
	}
	var allowed, equal, better int
	for _, other := range e.Nodes {
		if other.Node == e.Target || other.Obstacle != "" || other.Score < 0 {
			continue
		}
		allowed++
		if other.Score == e.Nodes[i].Score {
			equal++
		} else if other.Score > e.Nodes[i].Score {
			better++
		}
	}
	switch {
	case better > 0:
		return ""
	case allowed == 0:
		return ", the only node left to it"
	case equal == 0:
		return ", which has the highest score"
	}
	return ", which won a tie by having the least work"
}

func causes(n scheduler.NodeScore) []string {
	var all []string
	if n.Obstacle != "" {
		all = append(all, n.Obstacle)
	}
	for _, term := range n.Terms {
		sign := "+"
		if term.Score < 0 {
			sign = ""
		}
		all = append(all, fmt.Sprintf("%s%s %s", sign, term.Score, term.Cause))
	}
	if len(all) == 0 {
		return []string{"no preference"}
	}
	return all
}

func scores(e scheduler.Explanation) []Score {
	effective := func(n scheduler.NodeScore) cib.Score {
		if n.Obstacle != "" {
			return -cib.Infinity
		}
		return n.Score
	}
	nodes := slices.SortedFunc(slices.Values(e.Nodes), func(a, b scheduler.NodeScore) int {
		return cmp.Or(cmp.Compare(effective(b), effective(a)), scheduler.CompareNames(a.Node, b.Node))
	})
	rows := []Score{}
	for _, n := range nodes {
		row := Score{Score: effective(n).String(), Causes: causes(n)}
		i := slices.IndexFunc(rows, func(o Score) bool { return o.Score == row.Score && slices.Equal(o.Causes, row.Causes) })
		if i < 0 {
			i, rows = len(rows), append(rows, row)
		}
		rows[i].Nodes = append(rows[i].Nodes, n.Node)
	}
	return rows
}

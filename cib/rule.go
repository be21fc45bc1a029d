package cib

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Rule is a <rule>, ready to be evaluated. It never changes, so goroutines may share it.
type Rule struct {
	// Score, ScoreAttribute and Role are as written; they matter in a location constraint.
	Score          Score
	ScoreAttribute string
	Role           string

	either     bool
	conditions []condition
	reads      ruleReads
}

// ruleReads says which parts of a RuleInput a rule depends on.
type ruleReads struct{ node, resource, agent, time bool }

// ReadsNode reports whether the result depends on a node's attributes.
func (r *Rule) ReadsNode() bool { return r.reads.node }

// ReadsResource reports whether the result depends on Param, Meta or Submatches.
func (r *Rule) ReadsResource() bool { return r.reads.resource }

// ReadsAgent reports whether the result depends on Agent, Task or Interval.
func (r *Rule) ReadsAgent() bool { return r.reads.agent }

// ReadsTime reports whether the result depends on Now.
func (r *Rule) ReadsTime() bool { return r.reads.time }

// RuleInput is what a rule is evaluated against. Any part may be left out.
type RuleInput struct {
	Now time.Time
	// Attributes are the node's, #uname and the other built-in ones included.
	// Without them there is no node, and no attribute is defined.
	Attributes map[string]string
	// Agent is the resource's; Task and Interval are the operation's.
	Agent    Agent
	Task     Task
	Interval time.Duration
	// Param and Meta look up the resource's values, for value-source.
	Param, Meta func(name string) (string, bool)
	// Submatches are those of rsc-pattern, the whole match first. They replace
	// %0 to %9 in the names of attributes.
	Submatches []string

	// NextChange is an output: Holds lowers it to the next time at which the
	// result may change by itself. Zero means never.
	NextChange time.Time
}

// Expand replaces %0 to %9 by the submatches.
func (in *RuleInput) Expand(text string) string {
	if len(in.Submatches) == 0 || !strings.Contains(text, "%") {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] != '%' || i+1 == len(text) || text[i+1] < '0' || text[i+1] > '9' {
			out.WriteByte(text[i])
			continue
		}
		i++
		if n := int(text[i] - '0'); n < len(in.Submatches) {
			out.WriteString(in.Submatches[n])
		}
	}
	return out.String()
}

type condition interface{ Holds(*RuleInput) bool }

// Holds evaluates the rule. A nil rule always holds.
func (r *Rule) Holds(in *RuleInput) bool {
	if r == nil {
		return true
	}
	// Once a condition decides the rule, the result cannot change before
	// that condition does. So the others need not be evaluated.
	for _, c := range r.conditions {
		if c.Holds(in) == r.either {
			return r.either
		}
	}
	return !r.either
}

// maxRuleConditions bounds the conditions in a rule once its id-refs have been expanded.
const maxRuleConditions = 10_000

// ReadRule compiles a <rule>. ids resolves id-refs, and may be nil if there are none.
func ReadRule(e *Element, ids map[string]*Element) (*Rule, error) {
	return (&ruleReader{ids: ids}).rule(e)
}

type ruleReader struct {
	ids   map[string]*Element
	open  []*Element
	count int
}

func (r *ruleReader) rule(e *Element) (*Rule, error) {
	if ref := e.Get("id-ref"); ref != "" {
		target := r.ids[ref]
		if target == nil || target.Name != "rule" {
			return nil, e.Errorf("id-ref %q names no <rule>", ref)
		}
		e = target
	}
	if slices.Contains(r.open, e) {
		return nil, e.Errorf("the rule contains itself, through id-ref")
	}
	r.open = append(r.open, e)
	defer func() { r.open = r.open[:len(r.open)-1] }()

	rule := &Rule{
		ScoreAttribute: e.Get("score-attribute"), Role: e.Get("role"), either: strings.EqualFold(e.Get("boolean-op"), "or"),
	}
	if text := e.Get("score"); text != "" {
		var err error
		if rule.Score, err = ParseScore(text); err != nil {
			return nil, e.Errorf("%v", err)
		}
	}
	for child := range e.Elements() {
		r.count++
		if r.count > maxRuleConditions {
			return nil, r.open[0].Errorf("the rule has more conditions than the limit of %d", maxRuleConditions)
		}
		c, err := r.condition(child, &rule.reads)
		if err != nil {
			return nil, err
		}
		rule.conditions = append(rule.conditions, c)
	}
	return rule, nil
}

func (r *ruleReader) condition(e *Element, reads *ruleReads) (condition, error) {
	switch e.Name {
	case "rule":
		inner, err := r.rule(e)
		if err == nil {
			more := inner.reads
			reads.node, reads.resource = reads.node || more.node, reads.resource || more.resource
			reads.agent, reads.time = reads.agent || more.agent, reads.time || more.time
		}
		return inner, err
	case "expression":
		reads.node = true
		usesSubmatch := strings.Contains(e.Get("attribute"), "%")
		isLiteral := cmp.Or(e.Get("value-source"), "literal") == "literal"
		reads.resource = reads.resource || usesSubmatch || !isLiteral
		return readAttributeTest(e)
	case "date_expression":
		reads.time = true
		return readDateTest(e)
	case "rsc_expression":
		reads.agent = true
		return agentTest{e.Get("class"), e.Get("provider"), e.Get("type")}, nil
	case "op_expression":
		reads.agent = true
		test := operationTest{task: Task(e.Get("name")), interval: -1}
		if text := e.Get("interval"); text != "" {
			var err error
			if test.interval, err = ParseDuration(text); err != nil {
				return nil, e.Errorf("%v", err)
			}
		}
		return test, nil
	}
	return nil, e.Errorf("this is not a condition of a rule")
}

// agentTest is an <rsc_expression>. An empty field matches all.
type agentTest Agent

func (t agentTest) Holds(in *RuleInput) bool {
	a := in.Agent
	return a != Agent{} && Agent{cmp.Or(t.Class, a.Class), cmp.Or(t.Provider, a.Provider), cmp.Or(t.Type, a.Type)} == a
}

// operationTest is an <op_expression>. A negative interval matches all.
type operationTest struct {
	task     Task
	interval time.Duration
}

func (t operationTest) Holds(in *RuleInput) bool {
	return in.Task != "" && t.task == in.Task && (t.interval < 0 || t.interval == in.Interval)
}

// attributeTest is an <expression>.
type attributeTest struct{ attribute, operation, value, kind, source string }

func readAttributeTest(e *Element) (condition, error) {
	t := &attributeTest{e.Get("attribute"), e.Get("operation"), e.Get("value"), e.Get("type"), e.Get("value-source")}
	switch t.operation {
	case "eq", "ne":
		t.kind = cmp.Or(t.kind, "string")
	case "lt", "lte", "gt", "gte", "defined", "not_defined":
	default:
		return nil, e.Errorf("operation is %q; use lt, lte, gt, gte, eq, ne, defined or not_defined", t.operation)
	}
	if t.attribute == "" {
		return nil, e.Errorf("attribute is required")
	}
	return t, nil
}

func (t *attributeTest) Holds(in *RuleInput) bool {
	actual, defined := in.Attributes[in.Expand(t.attribute)]
	wanted, given := t.wanted(in)
	switch {
	case t.operation == "defined":
		return defined
	case t.operation == "not_defined":
		return !defined
	case !defined || !given:
		// A missing value is neither less nor greater than anything, and equals only another missing value.
		return t.operation == "eq" && defined == given || t.operation == "ne" && defined != given
	}
	order := compareValues(t.kind, actual, wanted)
	switch t.operation {
	case "eq":
		return order == 0
	case "ne":
		return order != 0
	case "lt":
		return order < 0
	case "lte":
		return order <= 0
	case "gt":
		return order > 0
	}
	return order >= 0
}

func (t *attributeTest) wanted(in *RuleInput) (string, bool) {
	lookup := in.Param
	switch t.source {
	case "meta":
		lookup = in.Meta
	case "param":
	default:
		return t.value, true
	}
	if lookup == nil {
		return "", false
	}
	return lookup(in.Expand(t.value))
}

// compareValues orders two values as the given type. Numbers that cannot be
// read are compared as strings, and strings without regard to letter case.
func compareValues(kind, a, b string) int {
	switch {
	case a == b:
		return 0
	case kind == "version":
		return CompareVersions(a, b)
	case kind != "string":
		if order, numeric := compareNumbers(a, b, kind == "integer"); numeric {
			return order
		}
	}
	for i := range min(len(a), len(b)) {
		if x, y := lowerByte(a[i]), lowerByte(b[i]); x != y {
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

func lowerByte(c byte) byte {
	if c >= 'A' && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func compareNumbers(a, b string, whole bool) (order int, numeric bool) {
	// Log positions use all 64 bits, which a float would round.
	if x, err := strconv.ParseInt(a, 10, 64); err == nil {
		if y, err := strconv.ParseInt(b, 10, 64); err == nil {
			return cmp.Compare(x, y), true
		}
	}
	x, errX := strconv.ParseFloat(strings.TrimSpace(a), 64)
	y, errY := strconv.ParseFloat(strings.TrimSpace(b), 64)
	if whole {
		x, y = math.Trunc(x), math.Trunc(y)
	}
	return cmp.Compare(x, y), errX == nil && errY == nil
}

// CompareVersions orders two dotted versions. A missing part counts as 0.
func CompareVersions(a, b string) int {
	next := func(version string) (int, string) {
		part, rest, _ := strings.Cut(version, ".")
		number, _ := cutRun(part, digits)
		n, _ := strconv.Atoi(number)
		return n, rest
	}
	for a != "" || b != "" {
		var x, y int
		x, a = next(a)
		y, b = next(b)
		if x != y {
			return cmp.Compare(x, y)
		}
	}
	return 0
}

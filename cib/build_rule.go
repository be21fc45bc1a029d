package cib

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxRuleNesting bounds the parentheses in a rule's text.
const maxRuleNesting = 16

// ruleToken matches a parenthesis, a quoted text, a word, or a quote that is never closed.
var ruleToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[()]|"[^"]*"|[^\s()"]+|"`) })

// Rule makes the <rule> that a text describes, in the language of pcs:
//
//	defined ATTRIBUTE                    not_defined ATTRIBUTE
//	ATTRIBUTE lt|gt|lte|gte|eq|ne [string|integer|number|version] VALUE
//	date gt|lt DATE                      date in_range [DATE] to DATE
//	date in_range DATE to duration UNIT=N...
//	date-spec UNIT=RANGE...
//	resource [CLASS]:[PROVIDER]:[TYPE]   op NAME [interval=DURATION]
//
// Expressions are joined by "and" or by "or"; to use both takes parentheses.
// The caller adds the rule's score.
func (b *Builder) Rule(owner, text string) (*Element, error) {
	p := &ruleParser{Builder: b, id: b.NewID(owner, "rule"), tokens: ruleToken().FindAllString(text, -1)}
	rule := p.rule(p.id, 0)
	if p.err == nil && len(p.tokens) > 0 {
		p.fail(`"and" or "or"`, p.tokens[0])
	}
	if p.err != nil {
		return nil, fmt.Errorf("in the rule %q: %w", text, p.err)
	}
	return rule, nil
}

// ruleParser keeps its first error, and has no tokens after it.
type ruleParser struct {
	*Builder
	id     string
	tokens []string
	err    error
}

func (p *ruleParser) stop(err error) {
	if p.err == nil {
		p.err = err
	}
	p.tokens = nil
}

func (p *ruleParser) fail(wanted, found string) {
	p.stop(fmt.Errorf("expected %s, but found %s", wanted, found))
}

// accept takes the next token if it is one of the keywords, and returns that keyword.
func (p *ruleParser) accept(keywords ...string) string {
	if len(p.tokens) == 0 || !slices.Contains(keywords, strings.ToLower(p.tokens[0])) {
		return ""
	}
	keyword := strings.ToLower(p.tokens[0])
	p.tokens = p.tokens[1:]
	return keyword
}

func (p *ruleParser) expect(keywords ...string) string {
	keyword := p.accept(keywords...)
	if keyword == "" {
		p.fail(strings.Join(keywords, ", "), p.upcoming())
	}
	return keyword
}

func (p *ruleParser) upcoming() string {
	if len(p.tokens) == 0 {
		return "the end"
	}
	return p.tokens[0]
}

func (p *ruleParser) value(what string) string {
	token := p.upcoming()
	if len(p.tokens) == 0 || token == "(" || token == ")" || token == `"` {
		p.fail(what, token)
		return ""
	}
	p.tokens = p.tokens[1:]
	return strings.Trim(token, `"`)
}

// pairs sets NAME=VALUE tokens as attributes of e, and reports whether there were any.
func (p *ruleParser) pairs(e *Element) (some bool) {
	for len(p.tokens) > 0 {
		name, value, ok := strings.Cut(p.tokens[0], "=")
		if !ok {
			break
		}
		if name == "id" || name == "name" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz") != "" || name == "" {
			p.fail("a unit such as hours=9-16", p.tokens[0])
			break
		}
		e.Set(name, value)
		p.tokens, some = p.tokens[1:], true
	}
	return some
}

func (p *ruleParser) rule(id string, depth int) *Element {
	rule := NewElement("rule", "id", id).Append(p.term(depth))
	for joint := p.accept("and", "or"); joint != ""; joint = p.accept("and", "or") {
		if before := rule.Get("boolean-op"); before != "" && before != joint {
			p.stop(errors.New(`"and" and "or" together need parentheses`))
		}
		rule.Set("boolean-op", joint).Append(p.term(depth))
	}
	return rule
}

func (p *ruleParser) expression(name string, namesAndValues ...string) *Element {
	return NewElement(name, append([]string{"id", p.NewID(p.id, "expr")}, namesAndValues...)...)
}

func (p *ruleParser) term(depth int) *Element {
	switch keyword := p.accept("(", "defined", "not_defined", "date", "date-spec", "resource", "op"); keyword {
	case "(":
		if depth == maxRuleNesting {
			p.stop(fmt.Errorf("more than %d levels of parentheses", maxRuleNesting))
		}
		rule := p.rule(p.NewID(p.id, "rule"), depth+1)
		p.expect(")")
		return rule
	case "defined", "not_defined":
		return p.expression("expression", "attribute", p.value("an attribute"), "operation", keyword)
	case "date":
		return p.date()
	case "date-spec":
		e := p.expression("date_expression", "operation", "date_spec")
		p.units(e, "date_spec")
		return e
	case "resource":
		parts := strings.SplitN(p.value("CLASS:PROVIDER:TYPE"), ":", 3)
		if len(parts) != 3 {
			p.fail("CLASS:PROVIDER:TYPE, of which any may be empty", strings.Join(parts, ":"))
			return p.expression("rsc_expression")
		}
		return p.expression("rsc_expression").SetNonEmpty("class", parts[0]).SetNonEmpty("provider",
			parts[1]).SetNonEmpty("type", parts[2])
	case "op":
		e := p.expression("op_expression", "name", p.value("an operation"))
		p.pairs(e)
		return e
	}
	e := p.expression("expression", "attribute", p.value("an expression"),
		"operation", p.expect("lt", "gt", "lte", "gte", "eq", "ne"))
	return e.SetNonEmpty("type", p.accept("string", "integer", "number", "version")).Set("value", p.value("a value"))
}

func (p *ruleParser) units(parent *Element, name string) {
	if !p.pairs(parent.Add(name, "id", p.NewID(parent.ID(), name))) {
		p.fail("a unit such as hours=9-16", p.upcoming())
	}
}

func (p *ruleParser) date() *Element {
	operation := p.expect("gt", "lt", "in_range")
	e := p.expression("date_expression", "operation", operation)
	switch {
	case operation == "gt":
		return e.Set("start", p.value("a date"))
	case operation == "in_range" && p.accept("to") == "":
		e.Set("start", p.value("a date"))
		p.expect("to")
		if p.accept("duration") != "" {
			p.units(e, "duration")
			return e
		}
	}
	return e.Set("end", p.value("a date"))
}

// RuleText spells a <rule> in the language that [Builder.Rule] reads.
func RuleText(rule *Element) string {
	if ref := rule.Get("id-ref"); ref != "" {
		return "the rule " + ref
	}
	var terms []string
	for e := range rule.Elements() {
		terms = append(terms, strings.Join(slices.DeleteFunc(termWords(e), func(w string) bool { return w == "" }), " "))
	}
	if rule.Get("boolean-op") == "or" {
		return strings.Join(terms, " or ")
	}
	return strings.Join(terms, " and ")
}

func termWords(e *Element) []string {
	word := func(name string) string {
		value, set := e.Lookup(name)
		const keywords = "defined not_defined date date-spec resource op to duration string integer number version"
		keyword := slices.Contains(strings.Fields(keywords), strings.ToLower(value))
		if set && (value == "" || keyword || strings.ContainsAny(value, " \t\n\f\r()")) {
			return `"` + value + `"`
		}
		return value
	}
	withPairs := func(of *Element, words ...string) []string {
		for _, attr := range of.Attrs {
			if attr.Name != "id" && attr.Name != "name" {
				words = append(words, attr.Name+"="+attr.Value)
			}
		}
		return words
	}
	switch operation := e.Get("operation"); {
	case e.Name == "rule":
		return []string{"(" + RuleText(e) + ")"}
	case e.Name == "rsc_expression":
		return []string{"resource", e.Get("class") + ":" + e.Get("provider") + ":" + e.Get("type")}
	case e.Name == "op_expression":
		return withPairs(e, "op", word("name"))
	case strings.HasSuffix(operation, "defined"):
		return []string{operation, word("attribute")}
	case e.Name == "expression":
		return []string{word("attribute"), operation, e.Get("type"), word("value")}
	case e.Child("date_spec") != nil:
		return withPairs(e.Child("date_spec"), "date-spec")
	case e.Child("duration") != nil:
		return withPairs(e.Child("duration"), "date in_range", word("start"), "to duration")
	case operation == "gt" || operation == "lt":
		return []string{"date", operation, word("start"), word("end")}
	case word("end") == "":
		return []string{"date gt", word("start")}
	}
	return []string{"date in_range", word("start"), "to", word("end")}
}

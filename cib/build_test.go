package cib

import (
	"strings"
	"testing"
)

var ruleTexts = []string{
	"defined pingd and pingd gt integer 0",
	`#uname eq "two words" or (not_defined a and b ne version 1.2)`,
	"date gt 2030-01-01",
	"date lt 2030-01-01",
	"date in_range 2030-01-01 to 2030-02-01",
	"date in_range to 2030-02-01",
	"date in_range 2030-01-01 to duration months=2",
	"date-spec hours=9-16 weekdays=1-5",
	"resource ocf::IPaddr2 and op monitor interval=10s",
}

func TestRuleTextComesBackAsWritten(t *testing.T) {
	for _, text := range ruleTexts {
		rule, err := NewBuilder(nil).Rule("owner", text)
		if err != nil {
			t.Fatal(err)
		}
		if got := RuleText(rule); got != text {
			t.Errorf("%s came back as %s", text, got)
		}
	}
}

func TestBadRulesSayWhatWasExpected(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "expected an expression, but found the end",
		"a == 1":                            "expected lt, gt, lte, gte, eq, ne, but found ==",
		"a eq 1 b eq 2":                     `expected "and" or "or", but found b`,
		"a eq 1 and b eq 2 or c eq 3":       "need parentheses",
		"(a eq 1":                           "expected ), but found the end",
		`a eq "open`:                        `expected a value, but found "`,
		"date-spec":                         "expected a unit",
		strings.Repeat("(", 100) + "a eq 1": "levels of parentheses",
	} {
		if _, err := NewBuilder(nil).Rule("owner", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzRuleText(f *testing.F) {
	for _, text := range ruleTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := NewBuilder(nil).Rule("owner", text)
		if err != nil {
			return
		}
		seen := map[string]bool{rule.ID(): true}
		for e := range rule.Walk() {
			if seen[e.ID()] {
				t.Fatalf("%q gives the id %q twice", text, e.ID())
			}
			seen[e.ID()] = true
		}
		if RuleText(rule) == "" {
			t.Fatalf("%q cannot be spelled", text)
		}
	})
}

func TestBuilderAvoidsIDsInUse(t *testing.T) {
	root := NewElement("cib")
	root.Add("configuration").Add("primitive", "id", "web")
	b := NewBuilder(root)
	if got := b.NewID("web"); got != "web-1" {
		t.Errorf("got %s", got)
	}
	if got := b.NewID("9 lives", "", "#uname"); got != "lives-uname" {
		t.Errorf("got %s", got)
	}
	for _, id := range []string{"web", "web-1", "", "1st", "a b"} {
		if b.Claim(id) == nil {
			t.Errorf("%q was accepted", id)
		}
	}
}

package compat

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"systole/cib"
)

func crmRule() tool {
	return tool{
		summary: "Tell whether a rule's date expression is in effect (exit 0), has expired (110) or is still to come (111).",
		formats: []string{"xml"},
		flags: []flag{
			{"-c --check", "Check the rules"},
			{"-r --rule=ID", "A rule to check; may be repeated"},
			{"-d --date=DATE", "Check for this date, not for now"},
			{"-X --xml-text=XML", "Take the CIB from this argument; - is standard input"},
		},
		run: runRule,
	}
}

func runRule(c *call) error {
	switch {
	case !c.has("check"):
		return usagef("No mode operation given")
	case !c.has("rule"):
		return usagef("--check requires use of --rule=")
	}
	now := time.Now()
	root, err := c.inputXML()
	if err == nil && c.has("date") {
		now, err = cib.ParseTime(c.value("date"))
	}
	if err != nil {
		return &failure{exitData, err}
	}
	if root == nil {
		if root, err = c.cluster().Document(c.ctx); err != nil {
			return err
		}
	}
	var last error
	for _, id := range c.values("rule") {
		verdict, err := checkRule(root, id, now)
		code := exitCodeOf(err)
		if verdict != "" {
			c.printf("Rule %s %s\n", id, verdict)
		} else {
			c.warnf("Could not determine whether rule %s is in effect: %v", id, err)
		}
		c.emit(cib.NewElement("rule-check", "rule-id", id, "rc", strconv.Itoa(int(code))))
		if err != nil {
			last = code
		}
	}
	return last
}

// checkRule gives a verdict with its exit code, or else an error.
func checkRule(root *cib.Element, id string, now time.Time) (verdict string, err error) {
	date, err := dateExpressionOf(root, id)
	if err != nil {
		return "", err
	}
	rule, err := cib.ReadRule(cib.NewElement("rule").Append(date), nil)
	if err != nil {
		return "", err
	}
	input := cib.RuleInput{Now: now}
	holds, spec := rule.Holds(&input), date.Child("date_spec")
	switch {
	case holds && spec != nil:
		return "satisfies conditions", nil
	case holds:
		return "is still in effect", nil
	case spec != nil && isPast(spec, now), spec == nil && input.NextChange.IsZero():
		return "is expired", exitExpired
	}
	return "has not yet taken effect", exitNotYet
}

func dateExpressionOf(root *cib.Element, id string) (*cib.Element, error) {
	var dates []*cib.Element
	found := false
	for rule := range root.Walk() {
		if rule.Name == "rule" && rule.ID() == id {
			found = true
			for e := range rule.Walk() {
				if e.Name == "date_expression" {
					dates = append(dates, e)
				}
			}
		}
	}
	cannot := func(why string) error { return &failure{exitUnimplemented, errors.New(why)} }
	switch {
	case !found:
		return nil, exitf(exitNoSuch, "Rule not found")
	case len(dates) == 0:
		return nil, cannot("Rule does not have a date expression")
	case len(dates) > 1:
		return nil, cannot("Rule has more than one date expression")
	}
	if spec := dates[0].Child("date_spec"); spec != nil && (spec.Get("years") == "" || spec.Get("moon") != "") {
		return nil, cannot("Rule must either not use date_spec, or use date_spec with years= but not moon=")
	}
	return dates[0], nil
}

// isPast reports whether the largest unit that lies outside its range lies beyond it.
func isPast(spec *cib.Element, now time.Time) bool {
	holds := func(unit, text string) bool {
		date := cib.NewElement("date_expression", "operation", "date_spec").Append(cib.NewElement("date_spec", unit, text))
		rule, err := cib.ReadRule(cib.NewElement("rule").Append(date), nil)
		return err == nil && rule.Holds(&cib.RuleInput{Now: now})
	}
	for _, unit := range [...]string{"years", "months", "monthdays", "hours", "minutes", "seconds", "yeardays", "weekyears", "weeks", "weekdays"} {
		if text := spec.Get(unit); text != "" && !holds(unit, text) {
			low, _, _ := strings.Cut(text, "-")
			return low == "" || holds(unit, low+"-")
		}
	}
	return false
}

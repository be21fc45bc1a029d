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
		return usagef("give the command --check")
	case !c.has("rule"):
		return usagef("--check needs --rule")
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
			c.warnf("cannot judge the rule %s: %v", id, err)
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
		return nil, exitf(exitNoSuch, "no rule has that id")
	case len(dates) == 0:
		return nil, cannot("it has no date expression")
	case len(dates) > 1:
		return nil, cannot("it has several date expressions")
	}
	if spec := dates[0].Child("date_spec"); spec != nil && (spec.Get("years") == "" || spec.Get("moon") != "") {
		return nil, cannot("a date_spec without years, or with moon, comes round again")
	}
	return dates[0], nil
}

// isPast reports whether the time lies after a date_spec that does not hold. The longest unit that is outside its
// range decides, as it does when two dates are compared.
func isPast(spec *cib.Element, now time.Time) bool {
	holds := func(unit, values string) bool {
		date := cib.NewElement("date_expression", "operation", "date_spec").Append(cib.NewElement("date_spec", unit, values))
		rule, err := cib.ReadRule(cib.NewElement("rule").Append(date), nil)
		return err == nil && rule.Holds(&cib.RuleInput{Now: now})
	}
	longestFirst := "years weekyears months weeks yeardays monthdays weekdays hours minutes seconds"
	for unit := range strings.FieldsSeq(longestFirst) {
		if values := spec.Get(unit); values != "" && !holds(unit, values) {
			low, _, _ := strings.Cut(values, "-")
			return low == "" || holds(unit, low+"-")
		}
	}
	return false
}

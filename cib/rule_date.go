package cib

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// dateRange is a <date_expression> that holds from its first second through its
// last, both in Unix time.
type dateRange struct{ first, last int64 }

func (d dateRange) Holds(in *RuleInput) bool {
	switch now := in.Now.Unix(); {
	case now < d.first:
		in.changesAt(time.Unix(d.first, 0))
		return false
	case now > d.last:
		return false
	case d.last != math.MaxInt64:
		in.changesAt(time.Unix(d.last+1, 0))
	}
	return true
}

func (in *RuleInput) changesAt(t time.Time) {
	if in.NextChange.IsZero() || t.Before(in.NextChange) {
		in.NextChange = t.In(in.Now.Location()) // As a later Now, it must mean the same to a date_spec.
	}
}

func readDateTest(e *Element) (condition, error) {
	operation := e.Get("operation")
	if operation == "date_spec" {
		return readDateSpec(e)
	}
	start, hasStart, err := dateAttribute(e, "start")
	if err != nil {
		return nil, err
	}
	end, hasEnd, err := dateAttribute(e, "end")
	if err != nil {
		return nil, err
	}
	span := dateRange{math.MinInt64, math.MaxInt64}
	switch {
	case operation == "gt" && hasStart:
		span.first = start.Unix() + 1
	case operation == "lt" && hasEnd:
		span.last = end.Unix() - 1
	case (operation == "in_range" || operation == "") && (hasStart || hasEnd):
		if hasStart {
			span.first = start.Unix()
		}
		if duration := e.Child("duration"); !hasEnd && duration != nil {
			period, err := readPeriod(duration)
			if err != nil {
				return nil, err
			}
			end, hasEnd = period.After(start), true
		}
		if hasEnd {
			span.last = end.Unix()
		}
	default:
		return nil, e.Errorf("use the operation gt with start, lt with end, in_range with either, or date_spec")
	}
	return span, nil
}

func dateAttribute(e *Element, name string) (t time.Time, present bool, err error) {
	text, present := e.Lookup(name)
	if !present {
		return t, false, nil
	}
	if t, err = ParseTime(text); err != nil {
		return t, true, e.Errorf("%s: %v", name, err)
	}
	return t, true, nil
}

func readPeriod(e *Element) (Period, error) {
	var counts [7]int
	for i, name := range [...]string{"years", "months", "weeks", "days", "hours", "minutes", "seconds"} {
		if text, present := e.Lookup(name); present {
			n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
			if err != nil {
				return Period{}, e.Errorf("%s is %q, which is not a whole number", name, text)
			}
			counts[i] = int(n)
		}
	}
	return Period{counts[0], counts[1], 7*counts[2] + counts[3], 3600*counts[4] + 60*counts[5] + counts[6]}, nil
}

// dateField is one range of a <date_spec>.
type dateField struct {
	name      string
	low, high int
}

// dateSpec is a <date_spec>, with the field that changes most slowly first.
type dateSpec []dateField

func readDateSpec(expression *Element) (condition, error) {
	e := expression.Child("date_spec")
	if e == nil {
		return nil, expression.Errorf("the operation date_spec needs a <date_spec>")
	}
	var spec dateSpec
	for _, name := range [...]string{
		"years", "weekyears", "months", "weeks", "moon", "yeardays", "monthdays", "weekdays", "hours", "minutes", "seconds",
	} {
		text, present := e.Lookup(name)
		if !present {
			continue
		}
		low, high, isRange := strings.Cut(strings.ReplaceAll(text, " ", ""), "-")
		if !isRange {
			high = low
		}
		field := dateField{name, 0, math.MaxInt}
		var lowErr, highErr error
		if low != "" || high == "" {
			field.low, lowErr = strconv.Atoi(low)
		}
		if high != "" {
			field.high, highErr = strconv.Atoi(high)
		}
		if lowErr != nil || highErr != nil {
			return nil, e.Errorf("%s is %q; use a number, or one range such as 9-16", name, text)
		}
		spec = append(spec, field)
	}
	return spec, nil
}

func (spec dateSpec) Holds(in *RuleInput) bool {
	for _, field := range spec {
		if value, _, _ := field.at(in.Now); value < field.low || value > field.high {
			in.changesAt(field.nextChange(in.Now))
			return false
		}
	}
	for _, field := range spec {
		in.changesAt(field.nextChange(in.Now))
	}
	return true
}

// at returns the field's value at a time. For a part of the time of day, it also
// gives the field's unit and how many of those make the next larger one.
func (f dateField) at(t time.Time) (value int, unit time.Duration, count int) {
	switch f.name {
	case "seconds":
		return t.Second(), time.Second, 60
	case "minutes":
		return t.Minute(), time.Minute, 60
	case "hours":
		return t.Hour(), time.Hour, 24
	case "weekdays":
		value = ISOWeekday(t)
	case "monthdays":
		value = t.Day()
	case "yeardays":
		value = t.YearDay()
	case "weeks":
		_, value = t.ISOWeek()
	case "weekyears":
		value, _ = t.ISOWeek()
	case "months":
		value = int(t.Month())
	case "years":
		value = t.Year()
	case "moon":
		// Mean lunations since the new moon of 2000-01-06, in eighths.
		const newMoon, lunation = 947182440, 29.530588853 * 86400
		noon := time.Date(t.Year(), t.Month(), t.Day(), 12, 0, 0, 0, t.Location())
		value = int(math.Round(8*float64(noon.Unix()-newMoon)/lunation)) & 7
	}
	return value, 0, 0
}

// nextChange is a time after now, and not after the field next enters or leaves its range.
func (f dateField) nextChange(now time.Time) time.Time {
	value, unit, count := f.at(now)
	if unit == 0 {
		return time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, now.Location())
	}
	target := count
	switch {
	case unit == time.Hour: // Daylight saving time skips and repeats hours.
		target = value + 1
	case value < f.low:
		target = min(f.low, count)
	case value <= f.high && f.high < count:
		target = f.high + 1
	}
	elapsed := (time.Duration(now.Minute())*time.Minute + time.Duration(now.Second())*time.Second +
		time.Duration(now.Nanosecond())) % unit
	return now.Add(time.Duration(target-value)*unit - elapsed)
}

package cib

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads a length of time that is not negative: a number of
// seconds, a number with a unit (500ms, 10s, 2min, 1h), several of those (1m30s),
// or an ISO 8601 period (PT10M), in which a month has 30 days and a year 365.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if strings.HasPrefix(rest, "p") {
		period, err := ParsePeriod(text)
		if seconds := period.TotalSeconds(); err == nil && seconds >= 0 && seconds < math.MaxInt64/int64(time.Second) {
			return time.Duration(seconds) * time.Second, nil
		}
		return 0, notDuration(text)
	}
	rest = strings.TrimPrefix(rest, "+")
	var total float64
	for first := true; first || rest != ""; first = false {
		var number, name string
		number, rest = cutRun(rest, digits+".")
		name, rest = cutRun(strings.TrimLeft(rest, " "), "abcdefghijklmnopqrstuvwxyz")
		rest = strings.TrimLeft(rest, " ")
		count, err := strconv.ParseFloat(number, 64)
		unit := durationUnit(name)
		// Only a number that stands alone may go without a unit.
		lacksUnit := name == "" && (!first || rest != "")
		if err != nil || unit == 0 || lacksUnit {
			return 0, notDuration(text)
		}
		total += count * float64(unit)
	}
	if total >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is longer than the limit of 290 years", text)
	}
	return time.Duration(math.Round(total)), nil
}

func notDuration(text string) error {
	return fmt.Errorf("%q is not a duration: use one such as 500ms, 30s, 5min, 1h or PT1H", text)
}

// cutRun splits text after its leading run of characters from set.
func cutRun(text, set string) (run, rest string) {
	rest = strings.TrimLeft(text, set)
	return text[:len(text)-len(rest)], rest
}

func durationUnit(name string) time.Duration {
	switch name {
	case "us", "usec":
		return time.Microsecond
	case "ms", "msec":
		return time.Millisecond
	case "", "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	}
	return 0
}

// Period is a length of time in calendar units.
type Period struct{ Years, Months, Days, Seconds int }

// ParsePeriod reads an ISO 8601 duration, such as P1Y2M, P3W or PT1H30M.
func ParsePeriod(text string) (Period, error) {
	var p Period
	rest, valid := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(text)), "P")
	date, clock, _ := strings.Cut(rest, "T")
	if !valid || date+clock == "" || !p.read(date, false) || !p.read(clock, true) {
		return Period{}, fmt.Errorf("%q is not an ISO 8601 duration, such as P1DT12H", text)
	}
	return p, nil
}

func (p *Period) read(text string, afterT bool) bool {
	for text != "" {
		number, rest := cutRun(text, digits+"+-")
		wide, err := strconv.ParseInt(number, 10, 32)
		if err != nil || rest == "" {
			return false
		}
		switch n, unit := int(wide), rest[0]; {
		case unit == 'Y':
			p.Years += n
		case unit == 'M' && !afterT:
			p.Months += n
		case unit == 'W':
			p.Days += 7 * n
		case unit == 'D':
			p.Days += n
		case unit == 'H':
			p.Seconds += 3600 * n
		case unit == 'M':
			p.Seconds += 60 * n
		case unit == 'S':
			p.Seconds += n
		default:
			return false
		}
		text = rest[1:]
	}
	return true
}

// TotalSeconds is the period's length if a month has 30 days and a year 365.
func (p Period) TotalSeconds() int64 {
	return (int64(p.Years)*365+int64(p.Months)*30+int64(p.Days))*86400 + int64(p.Seconds)
}

// Negated returns the period that undoes p.
func (p Period) Negated() Period { return Period{-p.Years, -p.Months, -p.Days, -p.Seconds} }

// After returns the time at which the period ends if it begins at t. A month
// after January 31 is the last day of February.
func (p Period) After(t time.Time) time.Time {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	year, month = year+p.Years, month+time.Month(p.Months)
	lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	end := time.Date(year, month, min(day, lastDay)+p.Days, hour, minute, second, 0, t.Location())
	return time.Unix(end.Unix()+int64(p.Seconds), int64(t.Nanosecond())).In(t.Location())
}

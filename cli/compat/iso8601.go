package compat

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"systole/cib"
)

func iso8601() tool {
	return tool{
		summary: "Read and show ISO 8601 dates, durations and periods.",
		formats: []string{"xml"},
		flags: []flag{
			{"-n --now", "Show the time now"},
			{"-d --date=DATE", "Read a date, such as '2030-01-31 18:00:00 +01:00'"},
			{"-D --duration=DURATION", "Read a duration, such as P1M; with a date, show when it ends"},
			{"-p --period=PERIOD", "Read a period, such as 2030-040/2030-043 or 2030-040/P3D"},
			{"-E --expected=TEXT", "Exit with 1 unless the result is spelled so"},
			{"-s --seconds", "Show seconds since the start of the year 1"},
			{"-S --epoch", "Show seconds since the start of 1970"},
			{"-L --local", "Keep the date's offset"},
			{"-O --ordinal", "Show the day of the year"},
			{"-W --week", "Show the week and its day"},
		},
		run: runISO8601,
	}
}

func runISO8601(c *call) (err error) {
	var result time.Time
	dated := c.has("date") || c.has("now")
	if dated {
		label := "Current date/time"
		result = time.Now()
		if c.last("date", "now").key == "date" {
			label = "Date"
			if result, err = readDate(c.value("date")); err != nil {
				return &failure{exitInvalidParam, err}
			}
		}
		c.showLabelled(label, "date", spellDate(c, result))
	}
	var length cib.Period
	if c.has("duration") {
		if length, err = cib.ParsePeriod(c.value("duration")); err != nil {
			return &failure{exitInvalidParam, err}
		}
		c.showLabelled("Duration", "duration", spellPeriod(length))
	}
	if c.has("period") {
		start, end, valid := readInterval(c.value("period"))
		if !valid {
			return exitf(exitInvalidParam, "%q is not a period, such as 2030-01-01/2030-02-01 or 2030-01-01/P1M",
				c.value("period"))
		}
		c.printf("Period: %s to %s\n", spellDate(c, start), spellDate(c, end))
		c.emit(cib.NewElement("period").Append(
			&cib.Element{Name: "start", Text: spellDate(c, start)}, &cib.Element{Name: "end", Text: spellDate(c, end)}))
	}
	if dated && c.has("duration") {
		result = length.After(result)
		c.showLabelled("Duration ends at", "duration_ends", spellInZone(c, result, c.has("local") || !c.dialect().Pacemaker2))
	}
	if dated && c.has("expected") && c.value("expected") != spellDate(c, result) {
		return exitError
	}
	return nil
}

// readInterval reads START/END, START/DURATION or DURATION/END.
func readInterval(text string) (start, end time.Time, valid bool) {
	first, second, _ := strings.Cut(text, "/")
	start, startErr := readDate(first)
	end, endErr := readDate(second)
	if length, err := cib.ParsePeriod(first); err == nil {
		start, startErr = length.Negated().After(end), nil
	} else if length, err := cib.ParsePeriod(second); err == nil {
		end, endErr = length.After(start), nil
	}
	return start, end, startErr == nil && endErr == nil && second != ""
}

// readDate reads a date of the common era, which has no year 0.
func readDate(text string) (time.Time, error) {
	date, err := cib.ParseTime(text)
	if err == nil && date.Year() < 1 {
		err = fmt.Errorf("%q lies before the year 1", text)
	}
	return date, err
}

func (c *call) showLabelled(label, element, text string) {
	c.printf("%s: %s\n", label, text)
	c.emit(&cib.Element{Name: element, Text: text})
}

func spellDate(c *call, t time.Time) string { return spellInZone(c, t, c.has("local")) }

func spellInZone(c *call, t time.Time, keepOffset bool) string {
	if !keepOffset {
		t = t.UTC()
	}
	date := t.Format(time.DateOnly)
	switch {
	case c.has("seconds"):
		return strconv.FormatInt(t.Unix()-time.Time{}.Unix(), 10)
	case c.has("epoch"):
		return strconv.FormatInt(t.Unix(), 10)
	case c.has("week"):
		year, week := t.ISOWeek()
		date = fmt.Sprintf("%d-W%02d-%d", year, week, cib.ISOWeekday(t))
	case c.has("ordinal"):
		date = t.Format("2006-002")
	}
	if _, offset := t.Zone(); offset != 0 {
		return date + t.Format(" 15:04:05 -07:00")
	}
	return date + t.Format(" 15:04:05Z")
}

func spellPeriod(p cib.Period) string {
	unit := func(width, n int, name string) string {
		switch n {
		case 0:
			return ""
		case 1:
			return fmt.Sprintf("%*d %s ", width, n, name)
		}
		return fmt.Sprintf("%*d %ss ", width, n, name)
	}
	text := unit(4, p.Years, "year") + unit(2, p.Months, "month") + unit(2, p.Days, "day")
	switch s := p.Seconds; {
	case s == 0 && text == "":
		return "0 seconds"
	case s == 0:
		return text
	case s > -60 && s < 60:
		return text + strings.TrimSpace(unit(0, s, "second"))
	default:
		return text + unit(0, s, "second") + "(" +
			strings.TrimSpace(unit(0, s/3600, "hour")+unit(0, s/60%60, "minute")+unit(0, s%60, "second")) + ")"
	}
}

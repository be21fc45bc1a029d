package cib

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseTime reads an ISO 8601 date (2005-01-31, 2005-031 or 2005-W05-1), with an
// optional time of day and offset. A time without an offset is local, a time
// without a date is today's, and "epoch" is the start of 1970.
func ParseTime(text string) (time.Time, error) {
	rest := strings.ToUpper(strings.TrimSpace(text))
	if rest == "EPOCH" {
		return time.Unix(0, 0).UTC(), nil
	}
	day, valid := time.Now(), true
	if !strings.HasPrefix(rest, "T") && strings.IndexByte(rest, ':') != 2 {
		var date string
		date, rest = cutRun(rest, digits+"-W")
		day, valid = parseDate(date)
	}
	clock, rest := cutRun(strings.TrimLeft(rest, "T "), digits+":")
	if strings.HasPrefix(rest, ".") || strings.HasPrefix(rest, ",") {
		_, rest = cutRun(rest[1:], digits)
	}
	seconds, clockValid := parseClock(clock)
	zone, zoneValid := parseZone(strings.TrimSpace(rest))
	if !valid || !clockValid || !zoneValid {
		return time.Time{}, fmt.Errorf("%q is not an ISO 8601 date, such as 2030-01-31 or 2030-01-31 18:00:00 +01:00", text)
	}
	return time.Date(day.Year(), day.Month(), day.Day(), 0, 0, seconds, 0, zone), nil
}

func parseDate(text string) (time.Time, bool) {
	if year, week, isWeek := strings.Cut(text, "W"); isWeek {
		return parseWeekDate(strings.TrimSuffix(year, "-"), week)
	}
	for _, layout := range [...]string{"2006-1-2", "2006-002", "20060102", "2006002"} {
		if day, err := time.Parse(layout, text); err == nil {
			return day, true
		}
	}
	return time.Time{}, false
}

func parseWeekDate(yearText, text string) (time.Time, bool) {
	if len(text) < 2 {
		return time.Time{}, false
	}
	year, yearErr := strconv.Atoi(yearText)
	week, weekErr := strconv.Atoi(strings.TrimSuffix(text[:len(text)-1], "-"))
	weekday := int(text[len(text)-1]) - '0'
	// January 4 always lies in the first week.
	fourth := time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC)
	day := fourth.AddDate(0, 0, 7*(week-1)+weekday-ISOWeekday(fourth))
	gotYear, gotWeek := day.ISOWeek()
	wellFormed := yearErr == nil && weekErr == nil && len(yearText) == 4
	exists := gotYear == year && gotWeek == week && ISOWeekday(day) == weekday
	return day, wellFormed && exists
}

// ISOWeekday numbers the days from Monday (1) to Sunday (7).
func ISOWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

// parseClock reads hh[:mm[:ss]] or hh[mm[ss]] as seconds, up to 24:00:00.
func parseClock(text string) (seconds int, valid bool) {
	for _, unit := range [...]int{3600, 60, 1} {
		if text == "" {
			break
		}
		field, _ := cutRun(text[:min(2, len(text))], digits)
		n, err := strconv.Atoi(field)
		if err != nil || n > 59 {
			return 0, false
		}
		seconds += n * unit
		text = strings.TrimPrefix(text[len(field):], ":")
	}
	return seconds, text == "" && seconds <= 24*3600
}

func parseZone(text string) (*time.Location, bool) {
	switch text {
	case "":
		return time.Local, true
	case "Z", "UTC":
		return time.UTC, true
	}
	seconds, valid := parseClock(text[1:])
	if text[0] == '-' {
		seconds = -seconds
	}
	return time.FixedZone("", seconds), valid && len(text) > 1 && (text[0] == '+' || text[0] == '-')
}

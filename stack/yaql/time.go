package yaql

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"systole/stack/value"
)

type datetime struct {
	unique
	time.Time
}

// timespan counts microseconds.
type timespan int64

const (
	second timespan = 1e6
	day             = 86400 * second
)

// timeUnits are the parameters of timespan(), and the properties of its result.
var timeUnits = [...]struct {
	name string
	size timespan
}{
	{"days", day}, {"hours", 3600 * second}, {"minutes", 60 * second},
	{"seconds", second}, {"milliseconds", 1000}, {"microseconds", 1},
}

func (datetime) Kind() string       { return "a datetime" }
func (t datetime) Identity() string { return "datetime" + strconv.FormatInt(t.UnixMicro(), 10) }

func (t datetime) String() string {
	if t.Nanosecond() == 0 {
		return t.Format("2006-01-02 15:04:05-07:00")
	}
	return t.Format("2006-01-02 15:04:05.000000-07:00")
}

func (t datetime) strftime(format string) string { return timefmt.Format(t.Time, format) }

func (t datetime) compare(v value.Value) (int, bool) {
	other, ok := v.(datetime)
	return t.Compare(other.Time), ok
}

var dateFields = [...]string{"year", "month", "day", "hour", "minute", "second", "microsecond"}

func (t datetime) fields() [len(dateFields)]int {
	return [...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / 1000}
}

func (t datetime) property(name string) (value.Value, bool) {
	midnight := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
	switch name {
	case "weekday":
		return value.Int((t.Weekday() + 6) % 7), true
	case "date":
		return datetime{Time: midnight}, true
	case "time":
		return timespan(t.Sub(midnight).Microseconds()), true
	case "utc":
		return datetime{Time: t.UTC()}, true
	case "offset":
		return offsetOf(t.Time), true
	case "timestamp":
		return value.Float(float64(t.UnixMicro()) / float64(second)), true
	}
	for i, field := range t.fields() {
		if dateFields[i] == name {
			return value.Int(field), true
		}
	}
	return nil, false
}

func offsetOf(t time.Time) timespan {
	_, seconds := t.Zone()
	return timespan(seconds) * second
}

func (timespan) Kind() string       { return "a timespan" }
func (s timespan) Truthy() bool     { return s != 0 }
func (s timespan) Identity() string { return "timespan" + strconv.FormatInt(int64(s), 10) }
func (s timespan) zone() *time.Location {
	return time.FixedZone("UTC", int(s/second))
}

func (s timespan) String() string {
	within := (s%day + day) % day
	days, seconds := int64((s-within)/day), int64(within/second)
	text := strings.TrimSuffix(fmt.Sprintf("%d:%02d:%02d.%06d", seconds/3600, seconds/60%60, seconds%60, int64(within%second)),
		".000000")
	switch days {
	case 0:
		return text
	case 1, -1:
		return fmt.Sprintf("%d day, %s", days, text)
	}
	return fmt.Sprintf("%d days, %s", days, text)
}

func (s timespan) compare(v value.Value) (int, bool) {
	other, ok := v.(timespan)
	return cmp.Compare(s, other), ok
}

func (s timespan) property(name string) (value.Value, bool) {
	for _, unit := range timeUnits {
		if unit.name == name && unit.size == 1 {
			return value.Int(s), true
		} else if unit.name == name {
			return value.Float(float64(s) / float64(unit.size)), true
		}
	}
	return nil, false
}

func (c *call) span(i int) timespan   { return as[timespan](c, i) }
func (c *call) moment(i int) datetime { return as[datetime](c, i) }

func (t datetime) plus(s timespan) value.Value {
	return datetime{Time: time.UnixMicro(t.UnixMicro() + int64(s)).In(t.Location())}
}

func (s timespan) times(factor float64) timespan {
	return timespan(math.RoundToEven(float64(s) * factor))
}

func timeLibrary() []builtin {
	const clock = "hour? int, minute? int, second? int, microsecond? int, offset? timespan)"
	divisor := func(c *call) {
		if !c.flag(1) {
			c.fail("division by zero")
		}
	}
	return []builtin{
		{"now(offset? timespan)", func(c *call) value.Value {
			return datetime{Time: time.Now().Truncate(time.Microsecond).In(c.span(0).zone())}
		}},
		{"localtz()", func(*call) value.Value { return offsetOf(time.Now()) }},
		{"utctz()", func(*call) value.Value { return timespan(0) }},
		{"datetime(year int, month int, day int, " + clock, func(c *call) value.Value { return c.dated(datetime{}, 0) }},
		{".replace(dt datetime, year? int, month? int, day? int, " + clock, func(c *call) value.Value {
			return c.dated(c.moment(0), 1)
		}},
		{"datetime(timestamp number, offset? timespan)", func(c *call) value.Value {
			return datetime{Time: time.UnixMicro(int64(second.times(c.float(0)))).In(c.span(1).zone())}
		}},
		{"datetime(string string, format? string?)", parseDatetime},
		{".format(dt datetime, format string)", func(c *call) value.Value {
			return value.String(c.moment(0).strftime(c.text(1)))
		}},
		{"timespan(days? int, hours? int, minutes? int, seconds? int, milliseconds? int, microseconds? int)",
			func(c *call) value.Value {
				var total timespan
				for i, unit := range timeUnits {
					total += unit.size.times(c.float(i))
				}
				return total
			}},
		{"operator +(left datetime, right timespan)", func(c *call) value.Value { return c.moment(0).plus(c.span(1)) }},
		{"operator +(left timespan, right datetime)", func(c *call) value.Value { return c.moment(1).plus(c.span(0)) }},
		{"operator -(left datetime, right timespan)", func(c *call) value.Value { return c.moment(0).plus(-c.span(1)) }},
		{"operator -(left datetime, right datetime)", func(c *call) value.Value {
			return timespan(c.moment(0).UnixMicro() - c.moment(1).UnixMicro())
		}},
		{"operator +(left timespan, right timespan)", func(c *call) value.Value { return c.span(0) + c.span(1) }},
		{"operator -(left timespan, right timespan)", func(c *call) value.Value { return c.span(0) - c.span(1) }},
		{"operator +(operand timespan)", func(c *call) value.Value { return c.span(0) }},
		{"operator -(operand timespan)", func(c *call) value.Value { return -c.span(0) }},
		{"operator *(left timespan, right number)", func(c *call) value.Value { return c.span(0).times(c.float(1)) }},
		{"operator *(left number, right timespan)", func(c *call) value.Value { return c.span(1).times(c.float(0)) }},
		{"operator /(left timespan, right number)", func(c *call) value.Value {
			divisor(c)
			return c.span(0).times(1 / c.float(1))
		}},
		{"operator /(left timespan, right timespan)", func(c *call) value.Value {
			divisor(c)
			return value.Float(float64(c.span(0)) / float64(c.span(1)))
		}},
	}
}

// dated returns base with the date fields that the call gives, which begin at the argument first.
func (c *call) dated(base datetime, first int) value.Value {
	f, zone := base.fields(), base.Location()
	for i := range f {
		f[i] = c.integer(first+i, f[i])
	}
	if c.has(first + len(f)) {
		zone = c.span(first + len(f)).zone()
	}
	t := datetime{Time: time.Date(f[0], time.Month(f[1]), f[2], f[3], f[4], f[5], f[6]*1000, zone)}
	if t.fields() != f {
		c.fail("there is no such date")
	}
	return t
}

func parseDatetime(c *call) value.Value {
	if c.flag(1) {
		t, err := timefmt.Parse(c.text(0), c.text(1))
		if err != nil {
			c.fail("datetime: the text does not have the format %q", c.text(1))
		}
		return datetime{Time: t}
	}
	layouts := []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, strings.Replace(c.text(0), " ", "T", 1)); err == nil {
			return datetime{Time: t}
		}
	}
	c.fail("datetime: the text is not in ISO 8601, and no format is given")
	return nil
}

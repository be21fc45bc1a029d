package admin

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
)

// window is the part of a history that --since and --last select.
type window struct {
	cmd   *cobra.Command
	since *string
	last  *uint
}

func addWindowFlags(cmd *cobra.Command, last uint) window {
	return window{
		cmd:   cmd,
		since: cmd.Flags().String("since", "", "only since `TIME`, or since a duration such as 2h ago"),
		last:  cmd.Flags().UintP("last", "n", last, "only the last `N`, or all for 0; with --since, all"),
	}
}

// bounds returns the earliest time, or the zero one, and the number of entries to keep, or 0 for all.
func (w window) bounds() (since time.Time, last int, err error) {
	text := *w.since
	if text == "" || w.cmd.Flags().Changed("last") {
		last = int(*w.last)
	}
	if text == "" {
		return since, last, nil
	}
	// Digits alone are a date, as in 20300131.
	if ago, err := parseSpan(text); err == nil && strings.Trim(text, "0123456789") != "" {
		return time.Now().Add(-ago), last, nil
	}
	if since, err = time.Parse(time.RFC3339Nano, text); err == nil {
		return since, last, nil
	}
	if since, err = cib.ParseTime(text); err != nil {
		return since, 0, usagef("--since takes a time such as \"2030-01-31 03:00\", or a duration such as 2h: %v", err)
	}
	return since, last, nil
}

// dated prints the date of a moment unless it is that of the line before, and returns the time of day.
func (p *printer) dated(at time.Time, day *string) string {
	at = at.Local()
	if date := at.Format(time.DateOnly); date != *day {
		*day = date
		p.line("%s", p.faint(date))
	}
	return p.faint(at.Format("15:04:05.000"))
}

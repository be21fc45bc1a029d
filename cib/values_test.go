package cib

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestScores(t *testing.T) {
	for text, want := range map[string]Score{
		"0": 0, "+5": 5, " -7 ": -7, "12.9": 12, "infinity": Infinity, "+INFINITY": Infinity, "-Infinity": -Infinity,
		"1000001": Infinity, "-99999999999999999999999": -Infinity,
	} {
		if got, err := ParseScore(text); got != want || err != nil {
			t.Errorf("ParseScore(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "inf", "1e3", "5 points", "1.x", "--1"} {
		if got, err := ParseScore(text); err == nil {
			t.Errorf("ParseScore(%q) = %v, want an error", text, got)
		}
	}
	for _, sum := range [][3]Score{
		{1, 2, 3}, {Infinity, -5, Infinity}, {Infinity, -Infinity, -Infinity}, {999_999, 2, Infinity}, {-999_999, -2, -Infinity},
	} {
		if sum[0].Add(sum[1]) != sum[2] || sum[1].Add(sum[0]) != sum[2] {
			t.Errorf("%v + %v is not %v", sum[0], sum[1], sum[2])
		}
	}
}

func TestDurations(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "30": 30 * time.Second, "500ms": 500 * time.Millisecond,
		"20msec": 20 * time.Millisecond, "5us": 5 * time.Microsecond,
		" 10 S ": 10 * time.Second, "2min": 2 * time.Minute, "2m": 2 * time.Minute,
		"1hr": time.Hour, "1.5s": 1500 * time.Millisecond,
		"1m30s": 90 * time.Second, "2d": 2 * day, "PT1H30M": 90 * time.Minute, "p1w": 7 * day, "P1M": 30 * day, "P1Y": 365 * day,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "s", "2o", "1m30", "1 2", "1..2s", "P", "PT", "P1", "P-1D", "P999Y", "99999999999h"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %v, want an error", text, got)
		}
	}
}

func TestEachSpellingOfATimeReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 1800*rapid.IntRange(-24, 28).Draw(t, "offset"))
		want := time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "time"), 0).In(zone)
		year, week := want.ISOWeek()
		dates := []string{
			want.Format("2006-01-02"), want.Format("20060102"), want.Format("2006-002"), want.Format("2006002"),
			fmt.Sprintf("%d-W%02d-%d", year, week, ISOWeekday(want)), fmt.Sprintf("%dw%02d%d", year, week, ISOWeekday(want)),
		}
		for _, date := range dates {
			for _, clock := range []string{" 15:04:05 -07:00", "T15:04:05Z07:00", "T150405-0700", "T15:04:05.000Z07:00"} {
				if got, err := ParseTime(date + want.Format(clock)); err != nil || !got.Equal(want) {
					t.Fatalf("%s reads as %v, %v", date+want.Format(clock), got, err)
				}
			}
		}
	})
}

func TestImpossibleTimesAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "2030", "2030-02-30", "2030-366", "2030-W54-1", "2021-W53-1", "2030-W01-8", "2030-01-01 25:00", "2030-01-01 10:60",
		"2030-01-01 10:00 CET", "2030-01-01 10:00 +", "31/01/2030", "2030-01",
	} {
		if got, err := ParseTime(text); err == nil {
			t.Errorf("ParseTime(%q) = %v, want an error", text, got)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"-INFINITY", "1m30s", "P1Y2M3DT4H", "2030-W05-1T10:00+01:00", "T10"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if score, err := ParseScore(text); err == nil && ScoreOr(score.String(), score+1) != score {
			t.Errorf("the score %v does not read back", score)
		}
		if d, err := ParseDuration(text); err == nil && d < 0 {
			t.Errorf("the duration %q is negative", text)
		}
		if at, err := ParseTime(text); err != nil && !at.IsZero() {
			t.Errorf("%q gives both a time and an error", text)
		}
	})
}

package cib

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Score is a preference, between -Infinity (must not) and Infinity (must).
type Score int32

// Infinity is the score that no other outweighs, except -Infinity.
const Infinity Score = 1_000_000

// Add sums two scores. The infinities absorb all else, and "must not" beats "must".
func (s Score) Add(other Score) Score {
	switch {
	case s <= -Infinity || other <= -Infinity:
		return -Infinity
	case s >= Infinity || other >= Infinity:
		return Infinity
	}
	return min(max(s+other, -Infinity), Infinity)
}

// String spells a score as the CIB does.
func (s Score) String() string {
	switch {
	case s >= Infinity:
		return "INFINITY"
	case s <= -Infinity:
		return "-INFINITY"
	}
	return strconv.Itoa(int(s))
}

// ParseScore reads an integer, or INFINITY with an optional sign in any letter
// case. Numbers beyond the infinities count as those, and a fraction is dropped,
// since agents compute their scores with tools such as bc.
func ParseScore(text string) (Score, error) {
	number := strings.TrimSpace(text)
	switch {
	case strings.EqualFold(number, "INFINITY"), strings.EqualFold(number, "+INFINITY"):
		return Infinity, nil
	case strings.EqualFold(number, "-INFINITY"):
		return -Infinity, nil
	}
	whole, fraction, _ := strings.Cut(number, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || strings.Trim(fraction, digits) != "" {
		return 0, fmt.Errorf("%q is not a score: use an integer, INFINITY or -INFINITY", text)
	}
	return Score(min(max(n, -int64(Infinity)), int64(Infinity))), nil
}

const digits = "0123456789"

// ParseBool reads true, yes, on, y or 1, and their opposites, in any letter case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "y", "1":
		return true, nil
	case "false", "no", "off", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

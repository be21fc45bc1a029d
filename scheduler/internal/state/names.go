package state

import (
	"cmp"
	"strconv"
	"strings"

	"systole/cib"
)

// CompareNames sorts as people do: in any letter case, and node2 before node10.
func CompareNames(a, b string) int {
	for a != "" && b != "" {
		if i, j := leadingDigits(a), leadingDigits(b); i > 0 && j > 0 {
			x, y := strings.TrimLeft(a[:i], "0"), strings.TrimLeft(b[:j], "0")
			if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y), cmp.Compare(i, j)); order != 0 {
				return order
			}
			a, b = a[i:], b[j:]
			continue
		}
		if order := cmp.Compare(lower(a[0]), lower(b[0])); order != 0 {
			return order
		}
		a, b = a[1:], b[1:]
	}
	return cmp.Compare(len(a), len(b))
}

func leadingDigits(s string) (count int) {
	for count < len(s) && '0' <= s[count] && s[count] <= '9' {
		count++
	}
	return count
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// NonEmpty pairs alternating names and values, leaving out the names that have no value.
func NonEmpty(namesAndValues ...string) cib.Pairs {
	pairs := make(cib.Pairs, 0, len(namesAndValues)/2)
	for i := 0; i < len(namesAndValues); i += 2 {
		if name, value := namesAndValues[i], namesAndValues[i+1]; value != "" {
			pairs = append(pairs, cib.Pair{Name: name, Value: value})
		}
	}
	return pairs
}

// unixTime reads a time in seconds, which is 0 if it cannot be read.
func unixTime(text string) int64 {
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return seconds
}

package cib

import (
	"crypto/md5"
	"encoding/hex"
	"slices"
	"strings"
)

// Digest fingerprints parameters as a history records them: the MD5 of an
// element that holds them, sorted by name.
func Digest(params Pairs) string {
	byName := func(a, b Pair) int { return strings.Compare(a.Name, b.Name) }
	if !slices.IsSortedFunc(params, byName) {
		params = slices.SortedFunc(slices.Values(params), byName)
	}
	text := append(make([]byte, 0, 256), " <parameters"...)
	for _, p := range params {
		text = AppendAttribute(text, p.Name, p.Value)
	}
	sum := md5.Sum(append(text, "/>\n"...))
	return hex.EncodeToString(sum[:])
}

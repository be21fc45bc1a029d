package cib

import (
	"crypto/md5"
	"encoding/hex"
	"slices"
	"strings"
	"time"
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

// ExternalAddress is the parameter that tells a bundle's primitive its replica's address.
const ExternalAddress = "pcmk_external_ip"

// Digested gives what the digest of an operation covers. The result may share
// memory with params.
func Digested(params Pairs, interval time.Duration, meta Pairs) Pairs {
	if _, implicit := params.Lookup(ExternalAddress); implicit {
		params = slices.DeleteFunc(slices.Clone(params), func(p Pair) bool { return p.Name == ExternalAddress })
	}
	if timeout := meta.Get("timeout"); interval > 0 && timeout != "" {
		return params.Fill(Pairs{{"CRM_meta_timeout", timeout}})
	}
	return params
}

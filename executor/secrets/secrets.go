// Package secrets fills in the parameters whose values are kept on each node, and
// not in the configuration. It owns their files, which are those that Pacemaker's cibsecret writes.
package secrets

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"systole/cib"
)

// Needed reports whether any of the parameters is kept on the nodes.
func Needed(params cib.Pairs) bool {
	return slices.ContainsFunc(params, func(p cib.Pair) bool { return p.Value == cib.KeptOnNode })
}

// Expand returns a resource's parameters with their true values, and the values
// that it filled in. A secret that cannot be read keeps its placeholder.
func Expand(resource string, params cib.Pairs) (expanded cib.Pairs, values []string, err error) {
	if !Needed(params) {
		return params, nil, nil
	}
	resource = cib.BaseName(resource) // a clone's instances share theirs
	expanded = slices.Clone(params)
	for i, p := range params {
		if p.Value != cib.KeptOnNode {
			continue
		}
		value, failure := Local().Read(resource, p.Name)
		if failure != nil {
			// Not wrapped: a missing secret is not a missing agent.
			err = errors.Join(err, errors.New("the secret "+p.Name+" cannot be read: "+failure.Error()))
			continue
		}
		expanded[i].Value, values = value, append(values, value)
	}
	return expanded, values, err
}

// Embedded returns the passwords in a text such as "-e DB_PASSWORD=x" or "postgres://user:x@host".
func Embedded(text string) (found []string) {
	if !strings.ContainsAny(text, "=@ \t\n\f\r") {
		return nil // Most values are one word.
	}
	for _, match := range embedded().FindAllStringSubmatch(text, -1) {
		found = append(found, strings.Trim(match[1]+match[2]+match[3], `"'`))
	}
	return found
}

var embedded = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:pass|pwd|secret|token|api_?key)\w*(?:=(\S*)|\s+([^-\s]\S*))|://[^/\s:]*:([^/\s]*)@`)
})

// isTooShortToHide is true of a value, such as a flag's, whose hiding would only garble a text.
func isTooShortToHide(value string) bool { return len(value) <= 3 }

// Named returns the values of the named parameters, for [Blank].
func Named(params cib.Pairs, names []string) (values []string) {
	for _, p := range params {
		if slices.Contains(names, p.Name) && !isTooShortToHide(p.Value) {
			values = append(values, p.Value)
		}
	}
	return values
}

// Blank hides in an agent's output the given values, those of all parameters
// whose names suggest a secret, and the passwords that other parameters embed.
func Blank(text string, params cib.Pairs, values []string) string {
	if text == "" {
		return ""
	}
	for _, p := range params {
		hidden := []string{p.Value}
		if !cib.LooksSecret(p.Name) {
			hidden = Embedded(p.Value)
		}
		values = append(slices.Clip(values), slices.DeleteFunc(hidden, isTooShortToHide)...)
	}
	for _, value := range values {
		if value != "" {
			// A shell's trace spells a single quote with four characters.
			text = strings.NewReplacer(value, cib.Redacted, strings.ReplaceAll(value, "'", `'\''`), cib.Redacted).Replace(text)
		}
	}
	return text
}

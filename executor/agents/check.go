package agents

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
)

// FenceOptions lists the parameters of a fence device that are the cluster's
// business, and which its agent never sees.
func FenceOptions() []string {
	options := []string{"provides", "priority", "stonith-timeout"}
	for _, option := range cib.FenceDeviceOptions.All() {
		options = append(options, option.Name)
	}
	return options
}

// Check reports every parameter that the agent does not know, needs and lacks,
// or cannot read. It quotes no value, since a value may be a secret.
func (m *Metadata) Check(params cib.Pairs) error {
	var problems []error
	known := m.acceptedNames()
	for _, given := range params {
		if !slices.Contains(known, given.Name) {
			hint := didYouMean(Closest(given.Name, known))
			if _, isMeta := cib.ResourceOptions.Find(given.Name); isMeta {
				hint = "; that is a meta attribute"
			}
			problems = append(problems, fmt.Errorf("%s has no parameter %q%s", m.Agent, given.Name, hint))
		} else if err := m.checkFenceOption(given); err != nil {
			problems = append(problems, err)
		} else if wanted := m.Parameter(given.Name).wants(given.Value); wanted != "" {
			problems = append(problems, fmt.Errorf("parameter %q of %s must be %s", given.Name, m.Agent, wanted))
		}
	}
	for _, p := range m.Parameters {
		if m.MustBeGiven(p) && params.Get(p.Name) == "" && params.Get(p.Obsoletes) == "" {
			problems = append(problems, fmt.Errorf("parameter %q is required by %s; see systole agents describe %[2]s", p.Name, m.Agent))
		}
	}
	return errors.Join(problems...)
}

// checkFenceOption refuses a value that would otherwise show itself only when a node must be fenced.
func (m *Metadata) checkFenceOption(given cib.Pair) error {
	option, found := cib.FenceDeviceOptions.Find(given.Name)
	value := strings.TrimSpace(given.Value)
	if !found || m.Agent.Class != ClassFence || value == "" || value == cib.KeptOnNode {
		return nil
	}
	switch option.Name {
	case "pcmk_host_check":
		option.Type, option.Choices = cib.TypeChoice, []string{"static-list", "dynamic-list", "status", "none"}
	case "pcmk_host_map", "pcmk_delay_base":
		isDelay := option.Name == "pcmk_delay_base"
		if isDelay {
			option.Type = cib.TypeDuration
		}
		if isDelay && !strings.ContainsAny(value, ":=") {
			break
		}
		// A separator after a backslash is part of its entry.
		for entry := range strings.FieldsSeq(strings.NewReplacer(`\ `, "_", `\;`, "_", ";", " ").Replace(value)) {
			i := strings.IndexAny(entry, ":=")
			// In "n1:1,n2:2", n1 would get two plugs and n2 none. A plug may have colons, as a MAC address does.
			commaParted := strings.Contains(entry, ",") && strings.Count(entry, ":") == strings.Count(entry, ",")+1
			if i <= 0 || i == len(entry)-1 || commaParted {
				return fmt.Errorf("%s has the entry %q, but must be as in NODE:VALUE;NODE:VALUE", option.Name, entry)
			}
			if err := option.Check(entry[i+1:]); err != nil {
				return err
			}
		}
		return nil
	}
	return option.Check(value)
}

func (m *Metadata) acceptedNames() []string {
	var names []string
	for _, p := range m.Parameters {
		names = append(names, p.Name)
	}
	switch m.Agent.Class {
	case ClassFence:
		names = append(names, FenceOptions()...)
	case ClassOCF:
		names = append(names, "trace_ra", "trace_file", "trace_dir", "OCF_CHECK_LEVEL")
	}
	return names
}

// MustBeGiven reports whether a configuration has to set a parameter.
func (m *Metadata) MustBeGiven(p Parameter) bool {
	suppliedWhenFencing := m.Agent.Class == ClassFence && slices.Contains([]string{"action", "plug", "port", "nodename"}, p.Name)
	return p.Required && !p.Deprecated && !suppliedWhenFencing
}

// wants says what a value should have been, or "" if it will do.
func (p *Parameter) wants(value string) string {
	if p == nil || value == "" || value == cib.KeptOnNode {
		return ""
	}
	oneOf := func(choices ...string) bool {
		return slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
	}
	switch p.Type {
	case "select":
		if len(p.Choices) > 0 && !oneOf(p.Choices...) {
			return "one of " + strings.Join(p.Choices, ", ")
		}
	case "boolean":
		if !oneOf("true", "false", "yes", "no", "on", "off", "1", "0", "y", "n", p.Default) {
			return "true or false"
		}
	case "integer":
		// Agents also call a list or a number with a unit an integer.
		if strings.IndexAny(strings.TrimLeft(value, "+-"), "0123456789") != 0 && !oneOf(p.Default, "INFINITY", "-INFINITY") {
			return "a number"
		}
	}
	return ""
}

func didYouMean(name string) string {
	if name == "" {
		return ""
	}
	return "; did you mean " + name + "?"
}

// Closest returns the candidate that a mistyped word most resembles, or "".
func Closest(word string, candidates []string) string {
	best, limit := "", min(len(word)/3+2, max(2, len(word)-1))
	for _, candidate := range candidates {
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < limit {
			best, limit = candidate, d
		}
	}
	return best
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

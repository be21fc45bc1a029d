package admin

import (
	"slices"
	"strings"

	"systole/cib"
)

// clause is a keyword of a command line and the words that follow it.
type clause struct {
	keyword string
	words   []string
}

// clauses splits words at keywords. The first clause holds what comes before any keyword.
func clauses(words []string, keywords ...string) []clause {
	all := []clause{{}}
	for _, word := range words {
		if slices.Contains(keywords, word) {
			all = append(all, clause{keyword: word})
		} else {
			last := &all[len(all)-1]
			last.words = append(last.words, word)
		}
	}
	return all
}

// parsePairs reads NAME=VALUE words.
func parsePairs(words []string) (cib.Pairs, error) {
	var pairs cib.Pairs
	for _, word := range words {
		name, value, ok := strings.Cut(word, "=")
		if !ok || name == "" {
			return nil, usagef("expected NAME=VALUE, but found %q", word)
		}
		if _, given := pairs.Lookup(name); given {
			return nil, usagef("%s is given twice", name)
		}
		pairs = append(pairs, cib.Pair{Name: name, Value: value})
	}
	return pairs, nil
}

// addPairs reads NAME=VALUE words into a list. Later ones win.
func addPairs(list *cib.Pairs, words []string) error {
	pairs, err := parsePairs(words)
	*list = pairs.Fill(*list)
	return err
}

// parseNames reads names as the pairs that remove them.
func parseNames(names []string) (pairs cib.Pairs, err error) {
	for _, word := range names {
		if name, _, valued := strings.Cut(word, "="); valued {
			return nil, usagef("give the name alone, as in: %s", name)
		}
		pairs = append(pairs, cib.Pair{Name: word})
	}
	return pairs, nil
}

func isPair(word string) bool { return strings.Contains(word, "=") }

// splitPairs parts the plain words from the NAME=VALUE ones.
func splitPairs(words []string) (plain []string, pairs cib.Pairs, err error) {
	pairs, err = parsePairs(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !isPair(word) }))
	return slices.DeleteFunc(slices.Clone(words), isPair), pairs, err
}

// leadingPairs parts the NAME=VALUE words at the start from the rest.
func leadingPairs(words []string) (pairs cib.Pairs, rest []string, err error) {
	n := slices.IndexFunc(words, func(word string) bool { return !isPair(word) || strings.Contains(word, " ") })
	if n < 0 {
		n = len(words)
	}
	pairs, err = parsePairs(words[:n])
	return pairs, words[n:], err
}

// parseOperations reads ACTION [NAME=VALUE]... once or several times.
func parseOperations(words []string) ([]cib.OperationSpec, error) {
	if len(words) == 0 || isPair(words[0]) {
		return nil, usagef("op needs an action first, as in: op monitor interval=10s")
	}
	var operations []cib.OperationSpec
	for len(words) > 0 {
		n := 1
		for n < len(words) && isPair(words[n]) {
			n++
		}
		options, err := parsePairs(words[1:n])
		if err != nil {
			return nil, err
		}
		operations, words = append(operations, cib.OperationSpec{Task: cib.Task(words[0]), Options: options}), words[n:]
	}
	return operations, nil
}

// minus replaces the sign of a negative score during parsing, since cobra would read the score as a flag.
const minus = "\u2212"

func hideNegatives(args []string) []string {
	hidden := slices.Clone(args)
	for i, arg := range args {
		magnitude, negative := strings.CutPrefix(arg, "-")
		isScore := strings.EqualFold(magnitude, "INFINITY") || magnitude != "" && strings.Trim(magnitude, "0123456789") == ""
		if negative && isScore && i > 0 && !strings.HasPrefix(args[i-1], "-") {
			hidden[i] = minus + magnitude
		}
	}
	return hidden
}

func restoreNegatives(args []string) {
	for i, arg := range args {
		if magnitude, negative := strings.CutPrefix(arg, minus); negative {
			args[i] = "-" + magnitude
		}
	}
}

package admin

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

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

// unset makes the pairs that remove each of the names.
func unset(names []string) (pairs cib.Pairs) {
	for _, name := range names {
		pairs = append(pairs, cib.Pair{Name: name})
	}
	return pairs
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

// minus stands for the sign of a negative score while cobra, which would take it for a flag, parses.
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

// maxSecret bounds one secret.
const maxSecret = 64 << 10

// secretFlag adds --secret, and returns what reads the values. It reads them once, however often it is called.
func (a *app) secretFlag(cmd *cobra.Command) func() (cib.Pairs, error) {
	specs := cmd.Flags().StringArray("secret", nil, "keep a value off the command line: read `NAME[=FILE]` from FILE, or else from a prompt or a line of standard input")
	var pairs cib.Pairs
	return func() (cib.Pairs, error) {
		lines := bufio.NewScanner(a.stdin)
		for _, spec := range (*specs)[len(pairs):] {
			name, path, fromFile := strings.Cut(spec, "=")
			value, err := a.readSecret(name, path, fromFile, lines)
			value = strings.TrimRight(strings.TrimPrefix(value, "\ufeff"), "\r\n")
			switch {
			case err != nil:
				return nil, usagef("--secret %s: %v", name, err)
			case value == "" || len(value) > maxSecret:
				return nil, usagef("--secret %s: the value must have from 1 to %d bytes", name, maxSecret)
			}
			pairs = append(pairs, cib.Pair{Name: name, Value: value})
		}
		return pairs, nil
	}
}

func (a *app) readSecret(name, path string, fromFile bool, lines *bufio.Scanner) (string, error) {
	if fromFile {
		file, err := os.Open(path)
		if err != nil {
			// The path is left out: it is most likely the secret itself, given by mistake.
			return "", fmt.Errorf("what follows = must be a file that holds the value: %w", err.(*os.PathError).Err) //nolint:errorlint // Open returns no other type
		}
		defer file.Close()
		value, err := io.ReadAll(io.LimitReader(file, maxSecret+3))
		return string(value), err
	}
	if fd, ok := a.terminalInput(); ok {
		fmt.Fprintf(a.stderr, "%s: ", name)
		defer fmt.Fprintln(a.stderr)
		value, err := term.ReadPassword(fd)
		return string(value), err
	}
	lines.Scan()
	return lines.Text(), lines.Err()
}

func (a *app) terminalInput() (fd int, ok bool) {
	file, ok := a.stdin.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// confirm asks before something that cannot be taken back. A script must say --yes.
func (a *app) confirm(yes bool, question string) error {
	if yes {
		return nil
	}
	if _, ok := a.terminalInput(); !ok {
		return usagef("%s Add --yes to confirm.", question)
	}
	fmt.Fprintf(a.stderr, "%s Type yes to go on: ", question)
	if answer, _ := bufio.NewReader(a.stdin).ReadString('\n'); !strings.EqualFold(strings.TrimSpace(answer), "yes") {
		return usagef("not confirmed")
	}
	return nil
}

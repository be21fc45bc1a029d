package admin

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"systole/cib"
	"systole/ops"
)

// openInput opens a file, or standard input for "-".
func (a *app) openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, &ops.FileError{Path: path, Err: errors.Unwrap(err)}
	}
	return file, nil
}

// readInput reads no more than limit bytes of a file, or of standard input for "-".
func (a *app) readInput(path string, limit int64) ([]byte, error) {
	source, err := a.openInput(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(io.LimitReader(source, limit))
}

// maxSecret bounds one secret.
const maxSecret = 64 << 10

// secretFlag adds --secret, and returns a function that reads the
// values. That reads them only once, however often it is called.
func (a *app) secretFlag(cmd *cobra.Command) func() (cib.Pairs, error) {
	specs := cmd.Flags().StringArray("secret", nil,
		"keep a value off the command line: read `NAME[=FILE]` from FILE, or else from a prompt or a line of standard input")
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
		value, err := a.readInput(path, maxSecret+3)
		if err != nil {
			// The path is left out: it is most likely the secret itself, given by mistake.
			return "", fmt.Errorf("what follows = must be a file that holds the value: %w", cmp.Or(errors.Unwrap(err), err))
		}
		return string(value), nil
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
func (a *app) confirm(question string) error {
	if _, ok := a.terminalInput(); !ok {
		return usagef("%s Add --yes to confirm.", question)
	}
	fmt.Fprintf(a.stderr, "%s Type yes to go on: ", question)
	if answer, _ := bufio.NewReader(a.stdin).ReadString('\n'); !strings.EqualFold(strings.TrimSpace(answer), "yes") {
		return usagef("not confirmed")
	}
	return nil
}

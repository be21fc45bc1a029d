package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCommandLines(t *testing.T) {
	flags := []flag{
		{"-G --query --get-value", "h"}, {"-q --quiet", "h"}, {"-v --update=VALUE", "h"}, {"-p --promotion[=ID]", "h"},
		{"-V --verbose", "h"}, {"-w --watch", unsupported("use another")},
	}
	for line, want := range map[string]string{
		"-v -INFINITY":       "[{update -INFINITY}] []",
		"-qv5 rest":          "[{quiet } {update 5}] [rest]",
		"-VV --get-value":    "[{verbose } {verbose } {query }] []",
		"--update= --upd a=": "[{update } {update a=}] []",
		"-p -G":              "[{promotion } {query }] []",
		"-p db -- -G":        "[{promotion db}] [-G]",
		"--qu":               "64 Option --qu is ambiguous: it may be --query or --quiet",
		"-Gx":                "64 Unknown option -x",
		"-v":                 "64 Missing argument for -v",
		"--quiet=yes":        "64 Option --quiet takes no value",
		"-qw":                "3 Systole does not support -w: use another",
	} {
		l := commandLine{flags: flags}
		err := l.parse(strings.Fields(line))
		got := fmt.Sprint(l.given, l.args)
		if err != nil {
			got = fmt.Sprintf("%d %v", exitCodeOf(err), err)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestNoToolDeclaresANameTwice(t *testing.T) {
	for _, e := range tools() {
		var names []string
		for _, f := range e.define().flags {
			for _, name := range f.names() {
				if slices.Contains(names, name) || name[0] != '-' {
					t.Errorf("%s: %s is declared twice, or has no dash", e.name, name)
				}
				names = append(names, name)
			}
		}
	}
}

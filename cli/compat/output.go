package compat

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/internal/version"
)

// pacemakerVersion is the release that the tools name as theirs. Agents compare it with the oldest that they support.
const pacemakerVersion = "2.1.5"

// output is what a call has gathered for its end.
type output struct {
	results  []*cib.Element
	warnings []string
	file     *os.File
}

func (c *call) chooseOutput(formats []string) (err error) {
	format := cmp.Or(c.value("output-as"), "text")
	if format != "text" && format != "none" && !slices.Contains(formats, format) {
		return exitf(exitError, "--output-as takes text, %s or none, not %q", strings.Join(formats, ", "), format)
	}
	c.format = format
	if path := c.value("output-to"); path != "" && path != "-" {
		if c.file, err = os.Create(path); err != nil {
			return exitf(exitError, "--output-to: %w", err)
		}
		c.stdout.Reset(c.file)
	}
	if format == "none" {
		c.stdout.Reset(io.Discard)
	}
	return nil
}

// xml reports whether the caller asked for XML.
func (c *call) xml() bool { return c.format == "xml" }

// printf writes text. It writes nothing if the caller asked for XML.
func (c *call) printf(format string, args ...any) {
	if !c.xml() {
		fmt.Fprintf(c.stdout, format, args...)
	}
}

// printXML writes an element as the text of the output.
func (c *call) printXML(e *cib.Element) {
	if !c.xml() {
		_, _ = c.stdout.Write(e.XML()) // The final Flush reports any error.
	}
}

// showOutput writes a text, which XML output has in an <output>.
func (c *call) showOutput(text string) {
	c.printf("%s", text)
	c.emit(&cib.Element{Name: "output", Text: text})
}

// showDocument writes an element as text. XML output has that text in an <output> element.
func (c *call) showDocument(e *cib.Element) { c.showWrapped("output", e) }

// showWrapped writes an element as text. XML output has that text in an element of the given name.
func (c *call) showWrapped(wrapper string, e *cib.Element) {
	if c.xml() {
		c.emit(&cib.Element{Name: wrapper, Text: string(e.XML())})
	}
	c.printXML(e)
}

// emit adds elements to the <pacemaker-result>, which is written only if the caller asked for XML.
func (c *call) emit(elements ...*cib.Element) { c.results = append(c.results, elements...) }

// warnf writes a line to standard error, or adds it to the errors of XML output.
func (c *call) warnf(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); c.xml() {
		c.warnings = append(c.warnings, line)
	} else {
		_ = c.stdout.Flush() // Keeps the two streams in order; the final Flush reports any error.
		fmt.Fprintln(c.stderr, line)
	}
}

// finish reports how the tool ended, and returns its exit code.
func (c *call) finish(err error) exitCode {
	if err == context.DeadlineExceeded { //nolint:errorlint // A wrapped one already says what was waited for.
		err = exitf(exitTimeout, "the cluster did not answer in time")
	}
	code := exitCodeOf(err)
	if err != nil && err != error(code) { //nolint:errorlint // Only a bare code is silent.
		c.warnf("%s: %v", c.name, err)
	}
	if c.xml() {
		_, _ = c.stdout.Write(c.envelope(code).XML())
	}
	err = c.stdout.Flush()
	if c.file != nil {
		err = cmp.Or(err, c.file.Close())
	}
	if err != nil {
		fmt.Fprintf(c.stderr, "%s: %v\n", c.name, err)
		return cmp.Or(code, exitIO)
	}
	return code
}

func (c *call) envelope(code exitCode) *cib.Element {
	request := c.name
	for _, word := range c.argv {
		if word == "" || strings.ContainsAny(word, " '") {
			word = "'" + strings.ReplaceAll(word, "'", `\'`) + "'"
		}
		request += " " + word
	}
	root := cib.NewElement("pacemaker-result", "api-version", c.dialect().APIVersion(), "request", request).Append(c.results...)
	status := root.Add("status", "code", strconv.Itoa(int(code)), "message", code.Error())
	for _, line := range c.warnings {
		status.Ensure("errors").Add("error").Text = line
	}
	return root
}

// printVersion names Pacemaker first, since agents look for that word.
func (c *call) printVersion() {
	c.printf("Pacemaker %s\nProvided by Systole %s\n", pacemakerVersion, version.Number)
	c.emit(cib.NewElement("version", "program", "Pacemaker", "version", pacemakerVersion,
		"author", "Systole", "build", version.Number, "features", features))
}

// printHelp lists the flags that work. pcs searches it to learn what a tool can do.
func (c *call) printHelp(t tool) {
	c.format = "text"
	c.printf("Usage:\n  %s\n\n%s\n\nOptions:\n", strings.TrimSpace(c.name+" [OPTION]... "+t.operands), t.summary)
	for _, f := range c.flags {
		if f.help != "" && !strings.HasPrefix(f.help, unsupportedMark) {
			c.printf("  %-33s %s\n", strings.ReplaceAll(f.spelling, " ", ", "), f.help)
		}
	}
	c.printf("\nThis is Systole under one of Pacemaker's names. Its own commands: systole --help\n")
}

package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// outputFlag is the value of --output.
type outputFlag struct{ json bool }

func (f *outputFlag) Type() string { return "format" }

func (f *outputFlag) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

func (f *outputFlag) Set(value string) error {
	value = strings.ToLower(value)
	if value != "text" && value != "json" {
		return errors.New("it is text or json")
	}
	f.json = value == "json"
	return nil
}

// show prints a command's result: the value as JSON, or else what text writes.
func (a *app) show(value any, text func(*printer)) error {
	if a.output.json {
		return writeJSON(a.stdout, value)
	}
	p := newPrinter(a.stdout)
	text(p)
	return p.flush()
}

// warn tells the user something on standard error, where it spoils no output.
func (a *app) warn(format string, args ...any) {
	p := newPrinter(a.stderr)
	p.line("%s %s", p.caution("warning:"), fmt.Sprintf(format, args...))
	_ = p.flush()
}

func (a *app) warnAll(warnings []string) {
	for _, warning := range warnings {
		a.warn("%s", warning)
	}
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// terminalSize returns the columns and rows of w, or zeros if it is no terminal.
func terminalSize(w io.Writer) (columns, rows int) {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	switch {
	case err != nil:
		return 0, 0
	case size.Col == 0 || size.Row == 0: // a serial console
		return 80, 24
	}
	return int(size.Col), int(size.Row)
}

// printer writes text for people. It uses colour only on a terminal. Control characters in text from elsewhere,
// such as an agent's exit reason, are shown as visible signs, so that they cannot control the terminal.
type printer struct {
	to     io.Writer
	out    bytes.Buffer
	colour bool
	// columns is the terminal's width, or 0; lines counts what has been printed.
	columns, lines int
}

func newPrinter(w io.Writer) *printer {
	columns, _ := terminalSize(w)
	return &printer{to: w, columns: columns, colour: columns > 0 && os.Getenv("NO_COLOR") == ""}
}

// A style is stored inside a string as one rune, from a range that Unicode
// reserves for internal use. line turns it into an escape sequence.
const (
	styleEnd rune = 0xFDD0 + iota
	styleBad
	styleGood
	styleCaution
	styleBold
	styleFaint
)

func isStyle(r rune) bool { return r >= styleEnd && r <= styleFaint }

func styled(style rune, text string) string { return string(style) + text + string(styleEnd) }

func (*printer) bad(text string) string     { return styled(styleBad, text) }
func (*printer) good(text string) string    { return styled(styleGood, text) }
func (*printer) caution(text string) string { return styled(styleCaution, text) }
func (*printer) bold(text string) string    { return styled(styleBold, text) }
func (*printer) faint(text string) string   { return styled(styleFaint, text) }

// line prints one formatted line.
func (p *printer) line(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	p.lines += 1 + strings.Count(text, "\n")
	for _, r := range text {
		switch {
		case isStyle(r) && p.colour:
			p.out.WriteString("\x1b[" + [...]string{"0", "1;31", "32", "33", "1", "2"}[r-styleEnd] + "m")
		case isStyle(r):
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			p.out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		default:
			p.out.WriteRune(r)
		}
	}
	p.out.WriteByte('\n')
}

// table prints rows in aligned columns, each line after the prefix.
func (p *printer) table(prefix string, rows [][]string) {
	var widths []int
	for _, row := range rows {
		for i := range len(row) - 1 {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], visibleWidth(row[i]))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell)
			if i < len(row)-1 && widths[i] > 0 {
				line.WriteString(strings.Repeat(" ", widths[i]-visibleWidth(cell)+2))
			}
		}
		p.line("%s%s", prefix, strings.TrimRight(line.String(), " "))
	}
}

// heading returns a table's first row.
func (p *printer) heading(titles ...string) []string {
	for i, title := range titles {
		titles[i] = p.faint(title)
	}
	return titles
}

// list prints a table under a heading, or says that there are no such things.
func (p *printer) list(things string, rows [][]string, titles ...string) {
	if len(rows) == 0 {
		p.line("No %s.", things)
		return
	}
	p.table("", append([][]string{p.heading(titles...)}, rows...))
}

// wrap breaks a text into lines that fit the terminal beside a margin. Elsewhere it stays one line, for grep.
func (p *printer) wrap(text string, margin int) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && (p.columns == 0 || visibleWidth(lines[last]+word) < p.columns-margin-1) {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func (p *printer) flush() error {
	_, err := p.out.WriteTo(p.to)
	return err
}

func visibleWidth(text string) int {
	width := utf8.RuneCountInString(text)
	for _, r := range text {
		if isStyle(r) {
			width--
		}
	}
	return width
}

// count words a number of things: "1 node", "3 nodes".
func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return strconv.Itoa(n) + " " + thing + "s"
}

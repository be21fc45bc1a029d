package process

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// SystemPath is where a service looks for programs.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Environment returns this process's variables as an agent should inherit them,
// followed by the given NAME=VALUE settings, which replace inherited ones.
func Environment(settings ...string) []string {
	settings = append([]string{"PATH=" + cmp.Or(os.Getenv("PATH"), SystemPath)}, settings...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return private(name) || slices.ContainsFunc(settings, func(s string) bool { return strings.HasPrefix(s, name+"=") })
	})
	return append(inherited, settings...)
}

// private reports whether a variable is meant for this process alone: its line to
// systemd, or the action of an agent that it was itself called from.
func private(name string) bool {
	switch name {
	case "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "INVOCATION_ID", "JOURNAL_STREAM", "OCF_CHECK_LEVEL", tokenVariable:
		return true
	}
	return strings.HasPrefix(name, "OCF_RESKEY_") || strings.HasPrefix(name, "OCF_RESOURCE_") || strings.HasPrefix(name, "LISTEN_")
}

// LastLine returns the last line of an output that is not blank, cut to a length
// that suits a status display.
func LastLine(output string) string {
	const most = 400
	output = strings.TrimSpace(output)
	line := output[strings.LastIndexByte(output, '\n')+1:]
	return strings.Map(printable, strings.ToValidUTF8(line[:min(len(line), most)], "?"))
}

// printable keeps control characters out of XML and terminals.
func printable(r rune) rune {
	if r < ' ' || r == 0x7f {
		return ' '
	}
	return r
}

package ocf

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"systole/executor/process"
)

// logToStderr, as HA_LOGFILE, has ocf_log repeat on standard error what it sends to syslog.
// Many agents say only there why they failed.
const logToStderr = "/proc/self/fd/2"

// traced returns the command that runs a shell script with a trace on standard error.
// A program of any other kind is run as it is.
func traced(command process.Command) process.Command {
	interpreter := interpreterOf(command.Path)
	if len(interpreter) == 0 {
		return command
	}
	shell := filepath.Base(interpreter[0])
	if shell == "env" && len(interpreter) > 1 {
		shell = interpreter[1]
	}
	if !slices.Contains([]string{"sh", "bash", "dash", "ksh"}, shell) {
		return command
	}
	// With a descriptor of its own, bash keeps the trace out of what the agent captures with 2>&1.
	prologue := []string{"-c", `exec 8>&2; BASH_XTRACEFD=8 exec "$@"`, "sh"}
	command.Path, command.Args = "/bin/sh", slices.Concat(prologue, interpreter, []string{"-x", command.Path}, command.Args)
	return command
}

// interpreterOf returns the words of a script's "#!" line.
func interpreterOf(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil // Running it will say what is wrong.
	}
	defer file.Close()
	first, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	if words, isScript := strings.CutPrefix(first, "#!"); isScript {
		return strings.Fields(words)
	}
	return nil
}

// spoken returns the lines of an agent's standard error, newest first, without those of a shell trace.
func spoken(stderr string) []string {
	lines := slices.DeleteFunc(strings.Split(stderr, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "+")
	})
	slices.Reverse(lines)
	return lines
}

// exitReason returns the last reason that an agent gave with ocf_exit_reason.
func exitReason(stderr string) string {
	for _, line := range spoken(stderr) {
		if at := strings.LastIndex(line, reasonPrefix); at >= 0 {
			return process.LastLine(line[at+len(reasonPrefix):])
		}
	}
	return ""
}

var logLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|:\s+)(CRIT|ERROR|WARNING|INFO|DEBUG): (.*)`)
})

// Complaint returns the line of standard error that best explains a failure for which the agent gave
// no exit reason: the last error that it logged, or else the last line that is no mere progress report.
func Complaint(stderr string) string {
	var fallback string
	for _, line := range spoken(stderr) {
		level := ""
		if match := logLine().FindStringSubmatch(line); match != nil {
			level, line = match[1], match[2]
		}
		switch {
		case level == "ERROR" || level == "CRIT":
			return process.LastLine(line)
		case fallback == "" && level != "INFO" && level != "DEBUG":
			fallback = line
		}
	}
	return process.LastLine(fallback)
}

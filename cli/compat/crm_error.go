package compat

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"systole/cib"
	"systole/cli/compat/dialect"
)

func crmError() tool {
	return tool{
		summary:  "Explain the numbers in Pacemaker's logs and exit codes. Put -- before a negative one.",
		operands: "[CODE]...",
		formats:  []string{"xml"},
		flags: []flag{
			{"-n --name", "Show each code's name too"},
			{"-l --list", "Show all codes of the kind"},
			{"-X --exit", "The codes are exit codes"},
			{"-r --rc", "The codes are return codes; by default they are of the older, positive kind"},
		},
		run: runCrmError,
	}
}

func runCrmError(c *call) error {
	known, kind := legacyCodes(), c.last("exit", "rc").key
	switch kind {
	case "exit":
		known = dialect.ExitStatuses()
	case "rc":
		known = returnCodes()
	}
	if c.has("list") {
		for _, status := range known {
			c.showStatus(status, fmt.Sprintf("%5d: ", status.Code), "%-27s ")
		}
		return nil
	}
	for _, word := range c.args {
		code, err := strconv.Atoi(word)
		if err != nil {
			return usagef("%q is not a number", word)
		}
		if kind == "" {
			code = max(code, -code)
		}
		status := dialect.Status{Code: code, Name: "Unknown", Text: "Unknown code"}
		if i := slices.IndexFunc(known, func(s dialect.Status) bool { return s.Code == code }); i >= 0 {
			status = known[i]
		} else if kind == "exit" {
			status = dialect.ExitStatus(code)
		}
		c.showStatus(status, "", "%s - ")
	}
	return nil
}

// showStatus writes one code. nameFormat lays its name out, if that was asked for.
func (c *call) showStatus(status dialect.Status, line, nameFormat string) {
	e := cib.NewElement("result-code", "code", strconv.Itoa(status.Code))
	if c.has("name") {
		line += fmt.Sprintf(nameFormat, status.Name)
		e.Set("name", status.Name)
	}
	c.printf("%s%s\n", line, status.Text)
	c.emit(e.Set("description", status.Text))
}

// systemCodes lists success and the operating system's error numbers, which both kinds of code include.
func systemCodes() []dialect.Status {
	const highestErrno = 200
	codes := []dialect.Status{{Name: "pcmk_rc_ok", Text: "OK"}}
	for errno := syscall.Errno(1); errno <= highestErrno; errno++ {
		if name, text := unix.ErrnoName(errno), errno.Error(); name != "" {
			codes = append(codes, dialect.Status{Code: int(errno), Name: name, Text: strings.ToUpper(text[:1]) + text[1:]})
		}
	}
	return codes
}

// libraryCode is a result of Pacemaker's libraries: its return code, and its older, positive code if it has one.
type libraryCode struct {
	code, legacy int
	name, text   string
}

func returnCodes() (codes []dialect.Status) {
	for _, c := range slices.Backward(libraryCodes()) {
		codes = append(codes, dialect.Status{Code: c.code, Name: "pcmk_rc_" + c.name, Text: c.text})
	}
	return append(codes, systemCodes()...)
}

func legacyCodes() []dialect.Status {
	codes := systemCodes()
	for _, c := range libraryCodes() {
		if c.name == "error" {
			c.name = "generic"
		}
		if c.legacy > 0 {
			codes = append(codes, dialect.Status{Code: c.legacy, Name: "pcmk_err_" + c.name, Text: c.text})
		}
	}
	slices.SortFunc(codes, func(a, b dialect.Status) int { return a.Code - b.Code })
	return codes
}

func libraryCodes() []libraryCode {
	return []libraryCode{
		{-1001, 201, "error", "Error"},
		{-1002, 217, "unknown_format", "There is no such output format"},
		{-1003, 216, "bad_nvpair", "A name and value could not be read"},
		{-1004, 215, "already", "It is in that state already"},
		{-1005, 214, "node_unknown", "There is no such node"},
		{-1006, 213, "multiple", "The resource is active on several nodes"},
		{-1007, 212, "cib_corrupt", "The stored configuration cannot be read"},
		{-1008, 210, "cib_save", "The configuration could not be stored"},
		{-1009, 209, "cib_backup", "The previous configuration could not be kept"},
		{-1010, 208, "cib_modified", "The stored configuration was edited by hand"},
		{-1011, 207, "diff_resync", "A patch did not apply, so the whole configuration is needed"},
		{-1012, 206, "diff_failed", "A patch did not apply"},
		{-1013, 205, "old_data", "The change was made to an older configuration"},
		{-1014, 204, "transform_failed", "The configuration could not be converted to another schema"},
		{-1015, 0, "schema_unchanged", "There is no newer schema"},
		{-1016, 203, "schema_validation", "The schema does not allow the change"},
		{-1017, 202, "no_quorum", "There is no quorum"},
		{-1018, 0, "ipc_unauthorized", "A process without the right holds a daemon's socket"},
		{-1019, 0, "ipc_unresponsive", "A daemon does not answer"},
		{-1020, 0, "ipc_pid_only", "A daemon runs, but takes no connections"},
		{-1021, 0, "op_unsatisfied", "The condition does not hold"},
		{-1022, 0, "undetermined", "The answer could not be worked out"},
		{-1023, 0, "before_range", "The time lies before the range"},
		{-1024, 0, "within_range", "The time lies in the range"},
		{-1025, 0, "after_range", "The time lies after the range"},
		{-1026, 0, "no_output", "There was nothing to show"},
		{-1027, 0, "no_input", "The input file is missing"},
		{-1028, 0, "underflow", "A number is too small"},
		{-1029, 0, "dot_error", "The Graphviz file could not be written"},
		{-1030, 0, "graph_error", "The plan's file could not be written"},
		{-1031, 0, "invalid_transition", "The simulated plan cannot be carried out"},
		{-1032, 0, "unpack_error", "The CIB cannot be read"},
		{-1033, 0, "duplicate_id", "An id is used twice"},
		{-1034, 0, "disabled", "It is disabled"},
		{-1035, 0, "bad_input", "A value is wrong"},
		{-1036, 0, "bad_xml_patch", "The patch is malformed"},
		{-1037, 0, "no_transaction", "No transaction is open"},
		{-1038, 0, "ns_resolution", "A host name could not be resolved"},
		{-1039, 0, "compression", "Data could not be packed or unpacked"},
	}
}

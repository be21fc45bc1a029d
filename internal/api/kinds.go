package api

import "slices"

// codeNames are the stable names of the kinds of failure, in the order of their codes.
func codeNames() []string {
	return []string{
		"failed",
		"invalid",
		"not-found",
		"denied",
		"conflict",
		"no-quorum",
		"unreachable",
		"unknown",
		"timeout",
		"unsupported",
	}
}

// String gives the code's name. One that this build does not know is "failed".
func (c Code) String() string {
	if names := codeNames(); int(c) < len(names) {
		return names[c]
	}
	return CodeFailed.String()
}

// ParseCode is the inverse of [Code.String].
func ParseCode(name string) Code { return Code(max(0, slices.Index(codeNames(), name))) }

package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// mayImport has, for each folder, the others that its packages may import. docs/architecture.md says why.
var mayImport = map[string][]string{
	"cib":       nil,
	"scheduler": {"cib"},
	"internal":  {"cib"},
	"stack":     {"cib"},
	"attrd":     {"internal"},
	"proxy":     {"internal"},
	"executor":  {"cib", "internal"},
	// Beside cib and scheduler, the core takes only the types of the API and of the settings, and their encoding.
	"agent/core": {"cib", "scheduler", "internal/api", "internal/codec", "internal/settings"},
	"agent":      {"agent/core", "attrd", "cib", "executor", "internal", "proxy", "scheduler", "stack"},
	"ops":        {"cib", "executor", "internal", "scheduler", "stack"},
	"web":        {"cib", "internal", "ops", "stack"},
	"cli":        {"cib", "executor", "internal", "ops", "scheduler", "stack", "web"},
}

// impure are the standard packages with which the core could reach a disk, a network or a goroutine's end.
var impure = []string{"context", "log/slog", "net", "os", "os/exec", "syscall"}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func folderOf(path string) string {
	if within(path, "agent/core") {
		return "agent/core"
	}
	folder, _, _ := strings.Cut(path, "/")
	return folder
}

func TestImportsRunOneWay(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "systole/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], "systole/")
		folder := folderOf(importer)
		allowed, ruled := mayImport[folder]
		if !ruled && !slices.Contains([]string{"cmd", "examples", "integration", "packaging"}, folder) {
			t.Errorf("the folder %s is not in the table", folder)
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, "systole/")
			isAllowed := folderOf(imported) == folder || slices.ContainsFunc(allowed, func(f string) bool { return within(imported, f) })
			if ruled && ours && !isAllowed || folder == "agent/core" && slices.Contains(impure, path) {
				t.Errorf("%s may not import %s", importer, path)
			}
		}
	}
}

package host

import (
	"context"
	"os"
	"os/exec"

	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/settings"
)

// The bounds of a node's share of a support report.
const (
	reportedInputs  = 10
	reportedJournal = "20000"
)

// SupportFiles reads a node's settings, its latest scheduler inputs and its journal.
func SupportFiles(ctx context.Context, root paths.Root) (files []api.File) {
	add := func(name string, content []byte, err error) {
		file := api.File{Name: name, Content: content}
		if err != nil {
			file.Error = err.Error()
		}
		files = append(files, file)
	}
	if !settings.IsRemote(root) {
		content, err := os.ReadFile(root.Settings(settings.FileName))
		add(settings.FileName, content, err)
	}
	inputs, _ := os.ReadDir(root.State("inputs")) // Only a node that has been the elected one has any.
	for _, input := range inputs[max(0, len(inputs)-reportedInputs):] {
		content, err := os.ReadFile(root.State("inputs", input.Name()))
		add("inputs/"+input.Name(), content, err)
	}
	if HasSystemd(root) {
		content, err := exec.CommandContext(ctx,
			"journalctl", "--unit=systole", "--lines="+reportedJournal, "--output=short-iso-precise", "--no-pager").Output()
		add("journal.txt", content, err)
	}
	return files
}

package admin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"systole/cli/compat"
	"systole/internal/paths"
)

// setAside is the ending of a file that compat link --force has moved out of the way.
const setAside = ".before-systole"

func (a *app) compatCommand() *cobra.Command {
	link := &cobra.Command{
		Use: "link", Short: "Link Pacemaker's tool names to this program", Args: cobra.NoArgs,
		Example: "systole compat link\nsystole compat link --force",
	}
	force := link.Flags().Bool("force", false, "set aside the files that are in the way")
	link.RunE = func(*cobra.Command, []string) error {
		return a.eachTool("Linked", func(path, binary string) (bool, error) { return linkTool(path, binary, *force) })
	}
	unlink := &cobra.Command{
		Use: "unlink", Short: "Remove those links, and restore the files that were set aside", Args: cobra.NoArgs,
		Example: "systole compat unlink",
		RunE:    func(*cobra.Command, []string) error { return a.eachTool("Unlinked", unlinkTool) },
	}
	return group("compat", "Answer to the names of Pacemaker's tools", "systole compat link", link, unlink)
}

func (a *app) eachTool(verb string, change func(path, binary string) (changed bool, err error)) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	changed, failures := []string{}, []error{}
	for _, path := range compat.Paths() {
		path = filepath.Join(string(paths.FromEnvironment()), path)
		did, err := change(path, binary)
		if failures = append(failures, err); did && err == nil {
			changed = append(changed, path)
		}
	}
	return errors.Join(append(failures, a.show(struct {
		Changed []string `json:"changed"`
	}{changed}, func(p *printer) { p.line("%s %d tools.", verb, len(changed)) }))...)
}

func linksTo(path, binary string) bool {
	target, err := os.Readlink(path)
	return err == nil && (target == binary || strings.HasSuffix(target, "/systole"))
}

func linkTool(path, binary string, force bool) (bool, error) {
	if target, _ := os.Readlink(path); target == binary {
		return false, nil
	}
	_, absent := os.Lstat(path)
	var err error
	switch {
	case absent != nil:
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	case linksTo(path, binary):
		err = os.Remove(path)
	case force:
		err = os.Rename(path, path+setAside)
	default:
		err = fmt.Errorf("%s is another program, and was kept; --force sets it aside", path)
	}
	if err != nil {
		return false, err
	}
	return true, os.Symlink(binary, path)
}

func unlinkTool(path, binary string) (bool, error) {
	if !linksTo(path, binary) {
		return false, nil
	}
	if err := os.Rename(path+setAside, path); !errors.Is(err, os.ErrNotExist) {
		return true, err
	}
	return true, os.Remove(path)
}

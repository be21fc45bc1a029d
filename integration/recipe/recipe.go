// Package recipe sets the recipes of examples/ up in a lab, and watches them as their clients do.
// The recipes' tests and the benchmarks of outages share it.
package recipe

import (
	"os"
	"path/filepath"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// Folder is where the nodes find the recipe.
const Folder = "/mnt/recipe/"

// Copy puts an example into Folder. The test must run in a package directly under integration/.
func Copy(t testing.TB, l *lab.Lab, example string) {
	t.Helper()
	testenv.Must(t, os.CopyFS(filepath.Join(l.Folder, "recipe"), os.DirFS("../../examples/"+example)))
}

// Stack runs a verb of "systole stack", such as apply, on the recipe with the lab's service address.
func Stack(n *lab.Node, verb string, arguments ...string) string {
	return n.Systole(append([]string{
		"stack", verb, "recipe", "--template", Folder + "stack.yaml", "--parameter", "address=" + lab.ServiceAddress,
	}, arguments...)...)
}

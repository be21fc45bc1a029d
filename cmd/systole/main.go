// Systole keeps services running when machines fail. This one program is the
// agent, the admin's command line and, through links, each of Pacemaker's tools.
package main

import (
	"os"
	"path/filepath"

	"systole/cli/admin"
	"systole/cli/compat"
	"systole/executor/container"
	"systole/internal/gcpace"
)

func main() { os.Exit(run(filepath.Base(os.Args[0]), os.Args[1:])) }

func run(name string, args []string) int {
	gcpace.Command.Apply()
	switch {
	case container.IsGuestDaemon(name):
		return admin.Main([]string{"agent"}, agentCommand())
	case len(args) > 0 && args[0] == container.InitCommand:
		return container.Init(args[1:])
	case compat.IsTool(name):
		return compat.Main(name, args)
	case len(args) > 0 && compat.IsTool(args[0]):
		return compat.Main(args[0], args[1:])
	}
	return admin.Main(args, agentCommand())
}

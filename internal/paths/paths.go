// Package paths says where a node keeps its files.
package paths

import (
	"os"
	"path/filepath"
)

// RootVariable names a folder that stands in for "/", so that several nodes can
// share a machine without root. Agents inherit it, and so find their own node.
const RootVariable = "SYSTOLE_ROOT"

// Root is the folder under which etc, var/lib and run lie.
type Root string

// FromEnvironment returns the root that this process should use.
func FromEnvironment() Root {
	if root := os.Getenv(RootVariable); root != "" {
		return Root(root)
	}
	return "/"
}

// Settings is the folder of the settings and keys, or a file in it.
func (r Root) Settings(name ...string) string { return r.join("etc/systole", name) }

// State is the folder of what outlives a reboot, or a file in it.
func (r Root) State(name ...string) string { return r.join("var/lib/systole", name) }

// Run is the folder of the files that last for one boot, or a file in it.
func (r Root) Run(name ...string) string { return r.join("run/systole", name) }

// Socket is the path of the local agent's API socket.
func (r Root) Socket() string { return r.Run("api.sock") }

func (r Root) join(folder string, name []string) string {
	return filepath.Join(string(r), folder, filepath.Join(name...))
}

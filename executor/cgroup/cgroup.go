// Package cgroup keeps the processes of each OCF and LSB resource in a cgroup of its
// own, which says whose they are and what they use. It neither limits nor ends them.
//
// The cgroups lie below the agent's, and no controller is enabled for them. With one
// enabled, the kernel would allow no process in the parent, which is where systemd
// before version 254 starts the agent: it could not be restarted beside its services.
package cgroup

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"systole/internal/paths"
)

// prefix keeps the name of a resource's cgroup apart from those of the kernel's files.
const prefix = "resource-"

// Tree is a delegated cgroup, below which the resources have theirs. A nil Tree has no cgroups.
type Tree struct {
	// folder is the cgroup in the file system, and name the same as /proc/PID/cgroup gives it.
	folder, name string
}

// Own returns the cgroup of this process, or nil if that has not been delegated to it.
// Nodes that share a machine, each under a root of its own, may share a cgroup too, and so get none.
func Own(root paths.Root) *Tree {
	if root != "/" {
		return nil
	}
	mount, name := findMount(), nameOf(os.Getpid())
	if mount == "" || name == "" {
		return nil
	}
	t := &Tree{folder: filepath.Join(mount, name), name: name}
	if !isDelegated(t.folder) {
		return nil
	}
	for _, resource := range t.resources() {
		t.Prune(resource)
	}
	return t
}

// findMount returns where cgroup v2 is mounted, alone or beside v1, or "".
func findMount() string {
	for _, folder := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var stat unix.Statfs_t
		if unix.Statfs(folder, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			return folder
		}
	}
	return ""
}

// isDelegated looks for the mark that systemd gives the cgroup of a unit with Delegate=.
// Any other cgroup belongs to the service manager.
func isDelegated(folder string) bool {
	for _, attribute := range []string{"user.delegate", "trusted.delegate"} {
		var value [1]byte
		if length, err := unix.Getxattr(folder, attribute, value[:]); err == nil && string(value[:length]) == "1" {
			return true
		}
	}
	return false
}

// nameOf returns the cgroup that a process is in, or "".
func nameOf(pid int) string {
	memberships, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup") // A process that has ended is in none.
	for line := range strings.Lines(string(memberships)) {
		if name, unified := strings.CutPrefix(line, "0::"); unified {
			return strings.TrimSuffix(name, "\n")
		}
	}
	return ""
}

func (t *Tree) folderOf(resource string) string {
	return filepath.Join(t.folder, prefix+url.PathEscape(resource))
}

// resourceOf returns the resource whose cgroup has this name within the tree, or "".
func resourceOf(child string) string {
	escaped, ours := strings.CutPrefix(child, prefix)
	if resource, err := url.PathUnescape(escaped); ours && err == nil {
		return resource
	}
	return ""
}

// resources lists those that have a cgroup, in order of name.
func (t *Tree) resources() (resources []string) {
	entries, _ := os.ReadDir(t.folder)
	for _, entry := range entries {
		if resource := resourceOf(entry.Name()); resource != "" {
			resources = append(resources, resource)
		}
	}
	return resources
}

// Make returns the folder of a resource's cgroup, or "" if it can have none. An
// empty cgroup is replaced, so that its processor time counts from this start.
func (t *Tree) Make(resource string) string {
	if t == nil {
		return ""
	}
	t.Prune(resource)
	folder := t.folderOf(resource)
	if err := os.Mkdir(folder, 0o755); err != nil && !os.IsExist(err) {
		return ""
	}
	return folder
}

// Prune removes a resource's cgroup, unless a process is left in it.
func (t *Tree) Prune(resource string) {
	if t != nil {
		_ = unix.Rmdir(t.folderOf(resource)) // The kernel refuses while the cgroup is in use.
	}
}

// Owner returns the resource whose cgroup holds a process, or "".
func (t *Tree) Owner(pid int) string {
	if t == nil {
		return ""
	}
	below, inside := strings.CutPrefix(nameOf(pid), strings.TrimSuffix(t.name, "/")+"/")
	if !inside {
		return ""
	}
	child, _, _ := strings.Cut(below, "/")
	return resourceOf(child)
}

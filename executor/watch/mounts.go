package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const mountTable = "/proc/self/mounts"

var mountEscapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

// mountName spells a path as the mount table does.
func mountName(path string) string { return mountEscapes.Replace(filepath.Clean(path)) }

func (w *Watcher) listenToMounts() error {
	table, err := unix.Open(mountTable, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("opening %s: %w", mountTable, err)
	}
	w.readMounts()
	return w.handle(table, unix.EPOLLPRI, w.readMounts)
}

// readMounts suspects the resources that name a mount point that is gone.
func (w *Watcher) readMounts() {
	table, err := os.ReadFile(mountTable)
	if err != nil {
		return
	}
	before := w.mounts
	w.mounts = map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.SplitN(line, " ", 3); len(fields) == 3 {
			w.mounts[fields[1]] = true
		}
	}
	for point := range before {
		if !w.mounts[point] {
			w.raiseNamed(point)
		}
	}
}

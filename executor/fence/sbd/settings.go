package sbd

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/joho/godotenv"

	"systole/internal/paths"
)

// Settings is what a node's sbd was told. Systole goes by it where it is not told otherwise.
type Settings struct {
	// Path is the file, or "" if the node has none.
	Path   string
	Values map[string]string
}

// ReadSettings reads the file of Debian, or else that of SUSE and Red Hat.
func ReadSettings(root paths.Root) (Settings, error) {
	for _, path := range [...]string{"/etc/default/sbd", "/etc/sysconfig/sbd"} {
		content, err := os.ReadFile(filepath.Join(string(root), path))
		if os.IsNotExist(err) {
			continue
		}
		values, malformed := godotenv.Unmarshal(strings.TrimPrefix(string(content), "\ufeff"))
		return Settings{path, values}, cmp.Or(err, malformed)
	}
	return Settings{}, nil
}

// Disks returns the paths in SBD_DEVICE.
func (s Settings) Disks() []string { return SplitPaths(s.Values["SBD_DEVICE"]) }

// Watchdog returns the path in SBD_WATCHDOG_DEV, or "" if that names no device.
func (s Settings) Watchdog() string {
	if path := s.Values["SBD_WATCHDOG_DEV"]; path != os.DevNull {
		return path
	}
	return ""
}

// SplitPaths reads a list of disks, which fence_sbd parts by commas, and sbd by semicolons.
func SplitPaths(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",; \t", r) })
}

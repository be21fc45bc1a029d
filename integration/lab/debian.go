package lab

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"systole/internal/testenv"
)

// Debian returns the folder of a minimal Debian system with some packages, for [Options.System]. The first test to
// ask for it makes it, which takes a minute or two, and it is kept for later runs.
func Debian(t testing.TB, release string, packages ...string) string {
	t.Helper()
	return debianSystem(t, "debian-root.sh", release, packages)
}

// Image returns the archive of a container's files that a program writes when it is called with a release of Debian and
// the archive's path. The archive is kept until the program changes.
func Image(t testing.TB, program, release string) string {
	t.Helper()
	text, err := os.ReadFile(program)
	testenv.Must(t, err)
	return filepath.Join(debianSystem(t, "image-root.sh", release, []string{string(text)}), "image.tar")
}

func debianSystem(t testing.TB, script, release string, arguments []string) string {
	t.Helper()
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "debootstrap", "debootstrap")
	path, err := cachedSystem(script, append([]string{release}, arguments...)...)
	testenv.Must(t, err)
	return path
}

// cachedSystem runs a script that makes a system in the folder $1, unless it has run with the same arguments before.
func cachedSystem(name string, arguments ...string) (string, error) {
	return Cached(strings.TrimSuffix(name, "-root.sh"), embedded(name), arguments...)
}

// Cached returns the file or folder that a script makes as $1. It is kept for later runs with the same script and arguments.
func Cached(kind, script string, arguments ...string) (string, error) {
	path := fmt.Sprintf("/var/cache/systole-test/%s-%.6x", kind, sha256.Sum256([]byte(script+strings.Join(arguments, " "))))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	command := []string{path + ".lock", "unshare", "--mount", "bash", "-c", `[ -e "$1" ] && exit` + "\n" + script, kind, path}
	if output, err := exec.Command("flock", append(command, arguments...)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("making %s: %w\n%s", path, err, output[max(0, len(output)-4000):])
	}
	return path, nil
}

// Package testenv lets a test say what it needs of the machine. Where that is
// missing the test skips and says so; in CI it fails instead.
package testenv

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Lacks skips the test because something is missing, or fails it in CI.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s, and nothing may skip in CI", what)
	}
	t.Skipf("needs %s", what)
}

// NeedRoot requires the test to run as root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lacks(t, "root")
	}
}

// NeedProgram requires a program from a Debian package, and returns its path.
func NeedProgram(t testing.TB, program, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Lacks(t, program+", from Debian's "+debianPackage)
	}
	return path
}

// NeedFile requires a file from a Debian package.
func NeedFile(t testing.TB, path, debianPackage string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		Lacks(t, path+", from Debian's "+debianPackage)
	}
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Patience is how long Eventually waits. It is far above what a healthy run
// needs, so that a busy machine fails no test.
const Patience = 90 * time.Second

// Eventually waits until the condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	pause := 2 * time.Millisecond
	for deadline := time.Now().Add(Patience); !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not within %s: %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

package testenv

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// WriteProgram writes a script that the test will run, with the folders above it.
func WriteProgram(t testing.TB, path, script string) {
	t.Helper()
	// A process forked meanwhile would inherit the open file, and make it "busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(script), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
}

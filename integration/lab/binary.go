package lab

import (
	"fmt"
	"os"
	"testing"
)

// Binary returns a path to the program under test, for processes outside a lab.
func Binary(t testing.TB) string {
	t.Helper()
	file, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
}

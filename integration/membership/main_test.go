package membership

import (
	"flag"
	"os"
	"testing"
)

// These tests mostly wait, so more of them run at a time than there are cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the command line, which is read later, still wins
	os.Exit(m.Run())
}

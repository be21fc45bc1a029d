package process

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"systole/internal/testenv"
)

func TestAChildNeverHasOurPriority(t *testing.T) {
	testenv.NeedRoot(t)
	if _, nice := favours(); nice == 0 {
		if os.Getenv("FAVOURED") != "" {
			testenv.Lacks(t, "the right to raise a priority")
		}
		again := exec.Command("nice", "-n", "-39", os.Args[0], "-test.run", t.Name())
		again.Env = append(os.Environ(), "FAVOURED=1")
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	var children sync.WaitGroup
	for range 100 {
		children.Go(func() {
			exit, err := Run(t.Context(), Command{Path: "/usr/bin/nice"})
			if err != nil || strings.TrimSpace(exit.Stdout) != "0" {
				t.Errorf("its nice value is %q: %v", exit.Stdout, err)
			}
		})
	}
	children.Wait()
}

func TestAChildNeverHasOurShield(t *testing.T) {
	// A real shield is negative and takes a privilege, but any value is handled alike.
	const shield = "500\n"
	actual := favours
	favours = func() ([]byte, int) { return []byte(shield), 0 }
	t.Cleanup(func() { favours, _ = actual, os.WriteFile(oomAdjustment, []byte("0"), 0) })
	if err := os.WriteFile(oomAdjustment, []byte("0"), 0); err != nil {
		testenv.Lacks(t, "the right to lower an OOM score")
	}
	testenv.Must(t, os.WriteFile(oomAdjustment, []byte(shield), 0))
	var children sync.WaitGroup
	for range 100 {
		children.Go(func() {
			exit, err := Run(t.Context(), Command{Path: "/bin/cat", Args: []string{oomAdjustment}})
			if err != nil || exit.Stdout != "0\n" {
				t.Errorf("its adjustment is %q: %v", exit.Stdout, err)
			}
		})
	}
	children.Wait()
	if now, _ := os.ReadFile(oomAdjustment); string(now) != shield {
		t.Errorf("ours is now %q", now)
	}
}

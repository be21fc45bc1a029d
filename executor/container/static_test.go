package container

import (
	"debug/elf"
	"slices"
	"testing"

	"systole/internal/testenv"
)

// The test's own binary is dynamic under the race detector, and static without cgo.
func TestOnlyADynamicBinaryIsRefused(t *testing.T) {
	self, err := elf.Open("/proc/self/exe")
	testenv.Must(t, err)
	defer self.Close()
	isDynamic := slices.ContainsFunc(self.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if err := CheckBinary(); (err != nil) != isDynamic {
		t.Errorf("the binary is dynamic: %v; the check says: %v", isDynamic, err)
	}
}

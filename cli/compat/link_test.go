package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"systole/internal/paths"
	"systole/internal/settings"
)

func TestLinkReplacesNothingUnlessForcedAndUnlinkRestores(t *testing.T) {
	root, program := paths.Root(t.TempDir()), "/opt/systole"
	at := func(path string) string { return filepath.Join(string(root), path) }
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	originals := []string{"/usr/sbin/crm_mon", CorosyncConf}
	for _, path := range originals {
		check(os.MkdirAll(filepath.Dir(at(path)), 0o755))
		check(os.WriteFile(at(path), []byte("theirs"), 0o755))
	}
	check(settings.Setup(root, "shop", []string{"n1=192.0.2.1:7000", "n2=2001:db8::2"}))

	if _, err := Link(root, program, false); err == nil || exists(at("/usr/sbin/cibadmin")) {
		t.Fatalf("without force, a taken name must stop it all: %v", err)
	}
	for range 2 {
		_, err := Link(root, program, true)
		check(err)
	}
	for _, path := range Paths() {
		if target, _ := os.Readlink(at(path)); target != program {
			t.Errorf("%s leads to %q", path, target)
		}
	}
	if conf, _ := os.ReadFile(at(CorosyncConf)); !strings.Contains(string(conf),
		"name: n1\n        nodeid: 1\n        ring0_addr: 192.0.2.1\n") {
		t.Errorf("corosync.conf is:\n%s", conf)
	}

	_, err := Unlink(root, program)
	check(err)
	for _, path := range originals {
		if content, _ := os.ReadFile(at(path)); string(content) != "theirs" {
			t.Errorf("%s now holds %q", path, content)
		}
	}
	if left, _ := os.ReadDir(at("/usr/sbin")); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}

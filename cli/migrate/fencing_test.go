package migrate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"systole/internal/paths"
	"systole/internal/testenv"
)

func TestWhatSbdAndPacemakersServicesWereToldIsCarriedOverOrNamed(t *testing.T) {
	root := t.TempDir()
	for path, content := range map[string]string{
		"etc/default/sbd": "SBD_DEVICE=\"/dev/a;/dev/b\"\nSBD_WATCHDOG_DEV=/dev/watchdog1\n" +
			"SBD_WATCHDOG_TIMEOUT=15\nSBD_STARTMODE=clean\nSBD_PACEMAKER=yes\n",
		"etc/default/pacemaker":                              "# PCMK_debug=no\nhttps_proxy=http://user:hunter2@192.0.2.9\n",
		"etc/systemd/system/pacemaker.service.d/limits.conf": "[Service]\nLimitNOFILE=65536\n",
	} {
		testenv.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o755))
		testenv.Must(t, os.WriteFile(filepath.Join(root, path), []byte(content), 0o644))
	}
	report := assess(t, paths.Root(root), "</resources>", `<primitive id="sbd" class="stonith" type="external/sbd"/>
		<primitive id="watchdog" class="stonith" type="fence_watchdog"><instance_attributes id="w">
		<nvpair id="w-hosts" name="pcmk_host_list" value="n1"/></instance_attributes></primitive></resources>`)
	notes := fmt.Sprint(report.Notes)
	for _, want := range []string{
		"SBD_WATCHDOG_DEV=/dev/watchdog1 is carried over", "SBD_WATCHDOG_TIMEOUT=15 has no effect", "SBD_STARTMODE=clean",
		"only n1 will fence by watchdog", "not carried over: https_proxy;", "pacemaker.service.d/limits.conf",
	} {
		if !strings.Contains(notes, want) {
			t.Errorf("no note says %q", want)
		}
	}
	if len(report.Blockers) > 0 || strings.Contains(notes, "hunter2") || strings.Contains(notes, "SBD_PACEMAKER") || t.Failed() {
		t.Errorf("blockers: %v\nnotes: %s", report.Blockers, notes)
	}
}

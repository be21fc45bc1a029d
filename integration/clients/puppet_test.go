package clients

import (
	"strings"
	"testing"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
)

// The commands are those that the pcmk_bundle provider of puppet-pacemaker gives.
func TestPuppetsBundleProvider(t *testing.T) {
	testenv.NeedProgram(t, "pcs", "pcs")
	t.Parallel()
	l := lab.Start(t, 1)
	n1 := l.Node("n1")
	const file = "/var/lib/pacemaker/cib/puppet-cib"
	offline := func(command string) {
		t.Helper()
		n1.Sh("pcs cluster cib " + file + "; cp " + file + " " + file + ".orig; pcs -f " + file + " " + command)
	}
	step := func(command string) {
		t.Helper()
		offline(command)
		n1.Run("pcs", "cluster", "cib-push", file, "diff-against="+file+".orig")
	}
	container := func(image string) string {
		return `image=` + image + ` replicas=1 options="--user=root -e MODE=COPY" run-command="/bin/bash /start" network=host`
	}
	const storage = "id=redis-data source-dir=/var/lib/redis target-dir=/var/lib/redis options=rw"
	update := func(image string) string {
		return "resource bundle update redis-bundle storage-map remove redis-data; pcs -f " + file +
			" resource bundle update redis-bundle container " + container(image) + " storage-map add " + storage +
			" network control-port=3124"
	}
	differs := func(image string) bool {
		t.Helper()
		offline(update(image))
		result := n1.Try("crm_diff", "--cib", "-o", file+".orig", "-n", file)
		if result.Code == 0 {
			return false
		}
		patch, err := cib.ParseString(result.Stdout)
		if err != nil || result.Code != 1 || patch.Get("format") != "2" {
			t.Fatalf("crm_diff: %v", result)
		}
		for change := range patch.Named("change") {
			empty := change.Child("meta_attributes") != nil && len(change.Child("meta_attributes").Children) == 0
			if change.Get("operation") != "move" && !empty && strings.Contains(change.Get("path"), "@id='redis-bundle'") {
				return true
			}
		}
		return false
	}
	exists := func() bool { return n1.Try("pcs", "resource", "config", "redis-bundle").Code == 0 }

	if exists() {
		t.Fatal("the bundle exists before it was created")
	}
	step("resource bundle create redis-bundle container docker " + container("redis:6") + " storage-map " + storage +
		" network control-port=3124 --disabled")
	// No node has the attribute, so no container is started.
	step("constraint location redis-bundle rule resource-discovery=exclusive score=0 redis-role eq true")
	step("resource enable redis-bundle")
	mentions(t, n1.Run("pcs", "constraint", "list", "--full"), "location-redis-bundle")

	n1.Run("crm_diff", "--cib", "--original-string", `<cib a="1" b="2"/>`, "--new-string", `<cib b="2" a="1"/>`)
	if !exists() || differs("redis:6") {
		t.Fatal("the deep compare finds a difference in what was just created")
	}
	if !differs("redis:7") {
		t.Fatal("the deep compare misses a new image")
	}
	// Another change comes between the copy and the push, and must survive it.
	offline(update("redis:7"))
	n1.Run("crm_attribute", "--node", "n1", "--name", "rack", "--update", "7")
	n1.Run("pcs", "cluster", "cib-push", file, "diff-against="+file+".orig")
	n1.Run("timeout", "60", "crm_resource", "--wait")
	mentions(t, n1.Run("cibadmin", "--query"), `image="redis:7"`, `name="rack" value="7"`)

	step("resource delete redis-bundle")
	if left := n1.Run("cibadmin", "--query", "--scope", "configuration"); exists() || strings.Contains(left, "redis") {
		t.Fatalf("the bundle has left traces:\n%s", left)
	}
}

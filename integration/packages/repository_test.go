//go:build long

package packages

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// buildRepositories runs what "make packages" runs, with a new key.
func buildRepositories(t *testing.T, folder string) {
	t.Helper()
	for program, debian := range map[string]string{"gpg": "gnupg", "apt-ftparchive": "apt-utils", "rpmsign": "rpm",
		"createrepo_c": "createrepo-c"} {
		testenv.NeedProgram(t, program, debian)
	}
	build := exec.Command("sh", "-ec", `trap 'gpgconf --kill gpg-agent' EXIT
		gpg --batch --passphrase '' --quick-generate-key "$SIGNING_KEY" rsa3072 sign
		../../packaging/build "$0"`, folder)
	build.Env = append(os.Environ(), "GNUPGHOME="+t.TempDir(), "SIGNING_KEY=packages@example.org", "ARCHES="+runtime.GOARCH)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestInstallingFromTheRepositories(t *testing.T) {
	l := lab.New(t, lab.Options{Others: []string{"blank"}, System: lab.Debian(t, "trixie"), NoLinks: true})
	buildRepositories(t, filepath.Join(l.Folder, "dist"))

	t.Run("apt", func(t *testing.T) {
		n := l.Node("blank")
		n.Sh(`rm /usr/sbin/systole; : >/etc/apt/sources.list; mkdir -p /tmp/apt/archives/partial
			echo 'Dir::Cache "/tmp/apt";' >/etc/apt/apt.conf.d/cache
			echo 'deb [signed-by=/etc/apt/keyrings/systole.asc] file:/mnt/dist/repository/apt ./' >/etc/apt/sources.list.d/systole.list`)
		if n.Try("apt-get", "update").Code == 0 {
			t.Fatal("apt trusts the repository without its key")
		}
		n.Sh(`cp /mnt/dist/repository/systole.asc /etc/apt/keyrings; apt-get update; apt-get install -y systole systole-pacemaker-tools
			crm_error -X 0; test -d /var/lib/pacemaker/cib`)
		if demo := n.Sh("systole demo </dev/null"); !strings.Contains(demo, "fenced") {
			t.Errorf("the demo says:\n%s", demo)
		}
		n.Sh(`apt-get remove -y systole-pacemaker-tools
			test ! -L /etc/corosync/corosync.conf -a ! -e /etc/systemd/system/pacemaker.service -a ! -e /usr/sbin/crm_mon`)
	})

	t.Run("dnf", func(t *testing.T) {
		testenv.NeedProgram(t, "dnf", "dnf")
		repository, root := filepath.Join(l.Folder, "dist/repository"), t.TempDir()
		definition := "[systole]\nname=Systole\nbaseurl=file://" + repository +
			"/dnf\ngpgcheck=1\nrepo_gpgcheck=1\ngpgkey=file://" + repository + "/systole.asc\n"
		testenv.Must(t, os.WriteFile(filepath.Join(root, "systole.repo"), []byte(definition), 0o644))
		// The empty root has no shell for the package's scripts.
		install := exec.Command("dnf", "--assumeyes", "--installroot", root, "--releasever", "10",
			"--setopt", "reposdir="+root, "--setopt", "tsflags=noscripts", "install", "systole")
		install.Env = append(os.Environ(), "HOME="+root)
		if output, err := install.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		testenv.Must(t, exec.Command(filepath.Join(root, "usr/sbin/systole"), "--help").Run())
	})
}

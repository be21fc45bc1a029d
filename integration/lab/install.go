package lab

import (
	"os/exec"
	"strconv"
)

// packFromHost writes into $1 an archive of the packages and paths that follow, and of the libraries that they load.
const packFromHost = `archive=$1; shift
for item; do case $item in /*) find "$item" ;; *) dpkg -L "$item" ;; esac; done |
	grep '^/' | grep -Ev '^/\.$|^/usr/share/(doc|man|locale)|^/(lib|bin|sbin)$' >"$archive.files"
grep -E '\.so[.0-9]*$|/s?bin/' "$archive.files" | xargs ldd 2>/dev/null |
	awk '$3 ~ /^\// {print $3}' | sort -u >"$archive.libraries" || true
tar -cPf "$archive" --no-recursion --ignore-failed-read -T "$archive.files"
tar -rhPf "$archive" -T "$archive.libraries"`

// InstallFromHost stands in for apt on machines, which have no network. It gives each the files of
// packages that the host has, and of paths that begin with a slash. No package's script is run.
func (l *Lab) InstallFromHost(packagesAndPaths ...string) {
	l.t.Helper()
	arguments := append([]string{"-ec", packFromHost, "pack", l.path("installed.tar")}, packagesAndPaths...)
	if output, err := exec.Command("sh", arguments...).CombinedOutput(); err != nil {
		l.t.Fatalf("packing %v: %v\n%s", packagesAndPaths, err, output)
	}
	for _, n := range l.Nodes {
		n.Run("tar", "-xPf", "/mnt/installed.tar", "--skip-old-files", "--keep-directory-symlink")
	}
}

// EnterCommand returns the words that, put before a command on the host, run it on a machine in its
// present boot, with no more privileges than the machine's own programs have.
func (n *Node) EnterCommand() []string {
	enter := []string{"nsenter", "--target", strconv.Itoa(n.boot.Load().pid), "--net", "--uts", "--ipc", "--pid", "--mount"}
	return append(append(enter, "setpriv", "--bounding-set", machineForbidden, "env", "-i"), Environment()...)
}

package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// released is the last commit that wrote format 1.
const released = "8c00b78"

func buildReleased(t *testing.T) string {
	t.Helper()
	if exec.Command("git", "cat-file", "-e", released).Run() != nil {
		testenv.Lacks(t, "a clone with the commit "+released)
	}
	folder := t.TempDir()
	build := exec.Command("sh", "-ec",
		`git -C ../.. archive "$0" | tar -x -C "$1"; cd "$1"; go build -ldflags='-s -w' ./cmd/systole`,
		released, folder)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(folder, "systole")
}

const template = `heat_template_version: wallaby
resources:
  web:
    type: Systole::Primitive
    properties: {agent: "ocf:lab:Journal", params: {setting: kept}, meta: {resource-stickiness: INFINITY}}
`

// says waits until a command on a node succeeds, and prints some words.
func says(t *testing.T, n *lab.Node, words string, arguments ...string) {
	t.Helper()
	var last lab.Result
	defer func() {
		if t.Failed() {
			t.Log(last)
		}
	}()
	testenv.Eventually(t, fmt.Sprintf("%s: %v says %q", n, arguments, words), func() bool {
		last = n.Try(append([]string{"systole"}, arguments...)...)
		return last.Code == 0 && strings.Contains(last.Stdout, words)
	})
}

// runReleased forms a cluster with the released build, and gives it a stack, a ticket and a history with a fencing.
func runReleased(t *testing.T, binary string, size int) *lab.Lab {
	l := lab.New(t, lab.Options{Controllers: size, NoSetup: true, NoLinks: true})
	testenv.Must(t, exec.Command("cp", binary, filepath.Join(l.Folder, "released")).Run())
	n1, setup, names := l.Controllers[0], []string{"cluster", "setup", "shop"}, ""
	n1.Sh(`cp "$(command -v systole)" /mnt/current`)
	for _, n := range l.Controllers {
		n.Sh(`install /mnt/released "$(command -v systole)"`)
		setup, names = append(setup, n.Name+"="+n.Address), names+" "+n.Name
	}
	n1.Systole(setup...)
	for _, n := range l.Controllers[1:] {
		n1.CopyTo(n, "/etc/systole")
	}
	for _, n := range l.Controllers {
		n.StartAgent()
	}
	says(t, n1, "", "fence", "create", "power", "fence_lab", "pcmk_host_list="+strings.TrimSpace(names))
	n1.WriteFile("/tmp/stack.yaml", template, 0o644)
	says(t, n1, "", "stack", "apply", "site", "--template", "/tmp/stack.yaml")
	says(t, n1, "", "ticket", "grant", "east")

	// Enough for a snapshot, and then more.
	for i := range 14 {
		says(t, n1, "", "resource", "defaults", "update", fmt.Sprintf("ballast%d=%s", i, strings.Repeat("x", 60_000)))
	}
	lost := l.Controllers[size-1]
	lost.PowerOff()
	says(t, n1, lost.Name+" is fenced", "events")
	lost.Reboot()
	says(t, n1, "", "property", "set", "maintenance-mode=false", "--wait")
	testenv.Eventually(t, "all are online, and vote", func() bool {
		return strings.Count(n1.Try("systole", "cluster", "show", "-o", "json").Stdout, `"votes": true`) == size &&
			strings.Contains(n1.Try("systole", "status").Stdout, "ealthy")
	})
	// The released build stores its events once a second, and a restart drops those that it has not stored.
	for _, n := range l.Controllers {
		testenv.Eventually(t, n.Name+" has stored the fencing's event", func() bool {
			return n.Try("grep", "-rqF", lost.Name+" is fenced", "/var/lib/systole/store").Code == 0
		})
	}
	n1.Sh("ls /var/lib/systole/store/snapshots/*/state.bin")
	return l
}

// mayInstall runs the script that the packages run before they replace the binary.
func mayInstall(t *testing.T, n *lab.Node) lab.Result {
	script, err := os.ReadFile("../../packaging/scripts/installing.sh")
	testenv.Must(t, err)
	return n.TryInput(string(script), "sh")
}

func TestAClusterOfTheReleasedBuildIsUpgradedInMaintenanceWithNoServiceTouched(t *testing.T) {
	testenv.NeedRoot(t)
	binary := buildReleased(t)
	for _, size := range []int{2, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			l := runReleased(t, binary, size)
			n1, last := l.Controllers[0], l.Controllers[size-1]
			n1.Systole("cluster", "backup", "/mnt/backup.tar.gz")
			if result := mayInstall(t, n1); result.Code == 0 || !strings.Contains(result.Stderr, "maintenance-mode=true") {
				t.Errorf("the package is installed outside maintenance mode: %s", result)
			}
			says(t, n1, "", "property", "set", "maintenance-mode=true", "--wait")
			config, mark := n1.Systole("config", "export"), len(l.Journal())

			for _, n := range l.Controllers {
				upgradeInPlace(t, n)
			}
			l.AwaitOnline(l.Controllers...)
			for _, n := range l.Controllers {
				if strings.Contains(n.Log("agent"), "damaged") || n.Try("test", "-e", "/var/lib/systole/store/snapshots").Code == 0 {
					t.Errorf("the store of %s was not converted", n)
				}
			}
			if now := last.Systole("config", "export"); now != config {
				t.Errorf("the configuration has changed from %d to %d bytes", len(config), len(now))
			}
			says(t, last, "site", "stack", "list")
			says(t, last, "granted", "ticket", "list")
			says(t, last, "ballast3", "config", "history")
			says(t, last, last.Name, "fence", "history")
			says(t, last, last.Name+" is fenced", "events")
			says(t, last, "", "cluster", "restore", "/mnt/backup.tar.gz")
			says(t, last, "", "property", "set", "maintenance-mode=false", "--wait")
			if touched := l.Journal()[mark:].Only("start", "stop", "fenced"); len(touched) > 0 {
				t.Fatalf("the services were disturbed: %s", touched)
			}

			owner := l.AwaitOwner("web")
			owner.PowerOff()
			l.AwaitOwner("web", owner)
		})
	}
}

// upgradeInPlace installs the current build on a node and waits until its agent has restarted.
func upgradeInPlace(t *testing.T, n *lab.Node) {
	t.Helper()
	if result := mayInstall(t, n); result.Code != 0 {
		t.Errorf("the package is refused on %s: %s", n, result)
	}
	starts := strings.Count(n.Log("agent"), "the agent has started")
	n.Sh(`install /mnt/current "$(command -v systole)"`)
	n.Agent().Signal(syscall.SIGHUP)
	testenv.Eventually(t, n.Name+" restarts", func() bool {
		return strings.Count(n.Log("agent"), "the agent has started") > starts
	})
}

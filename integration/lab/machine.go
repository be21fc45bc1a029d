package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"systole/internal/testenv"
)

// machineForbidden are the capabilities that a machine lacks. Its systemd and its
// containers need to mount, so it keeps more than a plain node does.
const machineForbidden = "-sys_boot,-sys_time,-sys_module,-sys_rawio,-syslog,-audit_control,-audit_read"

// MachineSystem returns the folder of a Debian system that machines can boot, with some more packages. The first
// test to ask for it makes it, which takes about a minute, and it is kept for later runs.
func MachineSystem(t testing.TB, release string, packages ...string) string {
	t.Helper()
	if release != "bookworm" {
		packages = append([]string{"docker-cli"}, packages...) // Debian 12 has it in the engine's package.
	}
	return debianSystem(t, "machine-root.sh", release, packages)
}

// bootCommand returns the node's first process.
func (n *Node) bootCommand() *exec.Cmd {
	l := n.lab
	script, dropped := "boot.sh", forbiddenList()
	if l.options.Machines {
		script, dropped = "machine.sh", machineForbidden
	}
	first := exec.Command("bash", "-c", embedded(script), "boot", n.Name, l.Folder, dropped)
	first.Env = append(Environment(), "system="+l.options.System)
	return first
}

// awaitSystemd waits until a machine has booted. Commands then run beside its
// systemd, which is a grandchild of the node's first process.
func (n *Node) awaitSystemd(b *boot) {
	child := func(pid int) int {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
		first, _, _ := strings.Cut(string(children), " ")
		pid, _ = strconv.Atoi(first)
		return pid
	}
	var systemd int
	testenv.Eventually(n.lab.t, n.Name+" starts systemd", func() bool {
		systemd = child(child(b.pid))
		_, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/systemd/private", systemd))
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", systemd))
		return err == nil && string(name) == "systemd\n"
	})
	booted := *b
	booted.pid = systemd
	n.boot.Store(&booted)
	n.Run("systemctl", "start", "multi-user.target", "dbus.service")
}

// The images that StartDocker and StartPodman can load.
const (
	// BusyboxImage has a shell, sleep, httpd and the like.
	BusyboxImage = "localhost/busybox:lab"
	// RedisImage is Debian with Redis, and nothing of the cluster's.
	RedisImage = "localhost/redis:lab"
)

// StartDocker starts a machine's Docker, now and in later boots, with these images.
func (n *Node) StartDocker(images ...string) {
	n.lab.t.Helper()
	n.Run("systemctl", "enable", "--now", "docker.service")
	n.load("docker", images)
}

// StartPodman is StartDocker for Podman's socket.
func (n *Node) StartPodman(images ...string) {
	n.lab.t.Helper()
	// Podman and crun would raise limits that the tests may have no right to raise.
	n.WriteFile("/etc/containers/containers.conf", "[containers]\npids_limit = 0\n"+
		"default_ulimits = [\"nofile=1024:1024\", \"nproc=4096:4096\"]\n"+
		"[engine]\nruntime = \"runc\"\n[network]\nfirewall_driver = \"iptables\"\n", 0o644)
	n.Run("systemctl", "enable", "--now", "podman.socket")
	n.load("podman", images)
}

func (n *Node) load(engine string, images []string) {
	n.lab.t.Helper()
	for _, image := range images {
		name, _, _ := strings.Cut(filepath.Base(image), ":")
		n.Privileged(engine, "import", "/images/"+name+".tar", image)
	}
}

// Privileged runs a command as a machine's services run, with the right to mount.
func (n *Node) Privileged(argv ...string) string {
	n.lab.t.Helper()
	return n.Run(append([]string{"systemd-run", "--quiet", "--wait", "--pipe", "--collect", "--"}, argv...)...)
}

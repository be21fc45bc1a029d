// Package lab runs whole clusters for tests, on nodes made of Linux namespaces.
//
// Each node has its own network, processes, host name, /dev, /etc, /usr, /run,
// /tmp, /var/lib and /var/log, and sees the lab's shared folder at /mnt. Its disk
// outlives a power cut, but so does the page cache, so a lab proves no fsync. No
// node can reach the host's network, devices, clock, sysrq or reboot.
//
// Pacemaker's programs are absent from a node, and their names lead to Systole.
// Each node has the resource agent ocf:lab:Journal and the fence agent fence_lab.
//
// Labs share nothing, so tests may run in parallel. A lab is taken down when its
// test ends, and prints its logs if the test failed. With LAB_KEEP=1 its folder
// stays. SYSTOLE_BINARY names a binary to test in place of a fresh build.
package lab

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"systole/internal/testenv"
)

//go:embed files
var files embed.FS

// Options say what a lab is made of.
type Options struct {
	// Controllers are named n1, n2 and so on, and share the settings that
	// "systole cluster setup" writes.
	Controllers int
	// Setup are more arguments for that command.
	Setup []string
	// Others name machines that get the binary and no settings: remote nodes,
	// controllers that join later, clients and gateways.
	Others []string
	// Networks is how many networks join the nodes: 1 (the default), 2 or 3.
	Networks int
	// Impairable lets [Lab.Impair] delay and drop packets. It costs the test processor time.
	Impairable bool
	// SlowDisks lets [Node.SlowDisk] and [Node.StallDisk] hold up the syncs of spawned programs.
	SlowDisks bool
	// NoLinks leaves Pacemaker's tool names out altogether.
	NoLinks bool
	// KeepPacemaker leaves Pacemaker's own programs in place.
	KeepPacemaker bool
	// NoSetup leaves "systole cluster setup" to the test.
	NoSetup bool
	// Machines makes each node boot a Debian of its own, with systemd, Docker and
	// Podman, in place of the host's files. Its programs are not the host's.
	Machines bool
	// System is the folder of a system, from [Debian], whose programs and settings plain nodes have in place of the host's.
	// For machines it is from [MachineSystem], and Debian 12 by default.
	System string
}

// Lab is a set of nodes on a private switch.
type Lab struct {
	// Folder is the shared folder, which the nodes see at /mnt.
	Folder string
	// Nodes are all machines: the Controllers, then the others.
	Nodes, Controllers []*Node

	t       testing.TB
	options Options
	// switchPID is the process whose network namespace holds the bridges.
	switchPID  int
	impairment atomic.Pointer[Impairment]
}

// New powers the nodes on and gives the controllers their settings. No agent runs yet.
func New(t testing.TB, options Options) *Lab {
	t.Helper()
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "ip", "iproute2")
	testenv.NeedProgram(t, "nft", "nftables")
	options.Networks = cmp.Or(options.Networks, 1)
	if options.Machines && options.System == "" {
		options.System = MachineSystem(t, "bookworm")
	}
	l := &Lab{t: t, options: options}
	var err error
	// Not t.TempDir: an overlay needs a real disk, and the nodes' users must be able to enter.
	l.Folder, err = os.MkdirTemp("/var/tmp", "systole-lab-")
	l.must(err)
	l.startSwitch()
	t.Cleanup(l.close)

	for i := range options.Controllers {
		l.Controllers = append(l.Controllers, l.add("n"+strconv.Itoa(i+1)))
	}
	for _, name := range options.Others {
		l.add(name)
	}
	l.layFiles()
	l.startStrip()
	for _, n := range l.Nodes {
		n.PowerOn()
	}
	if options.Controllers > 0 && !options.NoSetup {
		l.setUp()
	}
	for _, n := range l.Nodes {
		n.installTools()
	}
	return l
}

// Node returns the node of that name.
func (l *Lab) Node(name string) *Node {
	l.t.Helper()
	for _, n := range l.Nodes {
		if n.Name == name {
			return n
		}
	}
	l.t.Fatalf("the lab has no node %q", name)
	return nil
}

func (l *Lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *Lab) path(parts ...string) string { return filepath.Join(l.Folder, filepath.Join(parts...)) }

func (l *Lab) add(name string) *Node {
	n := &Node{Name: name, lab: l, number: len(l.Nodes) + 1}
	n.Address = n.AddressOn(0)
	l.Nodes = append(l.Nodes, n)
	return n
}

// startSwitch starts the process that holds the switch. It also removes the
// lab's folder when its input closes, which happens even if the test is killed.
func (l *Lab) startSwitch() {
	holder := exec.Command("sh", "-c", `read -r _; [ -n "$LAB_KEEP" ] || rm -rf "$0" || { sleep 1; rm -rf "$0"; }`, l.Folder)
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Setsid: true}
	input, err := holder.StdinPipe()
	l.must(err)
	if err := holder.Start(); err != nil {
		l.must(os.Remove(l.Folder))
		testenv.Lacks(l.t, "the right to make namespaces ("+err.Error()+")")
	}
	l.t.Cleanup(func() {
		_ = input.Close()
		if err := holder.Wait(); err != nil {
			l.t.Errorf("removing %s: %v", l.Folder, err)
		}
	})
	l.switchPID = holder.Process.Pid
	for network := range l.options.Networks {
		l.onSwitch(fmt.Sprintf("link add br%d up type bridge", network), "ip", "-batch", "-")
	}
	l.onSwitch("add table bridge lab; add chain bridge lab cuts { type filter hook forward priority 0; }", "nft", "-f", "-")
}

// layFiles writes the layer that all nodes have over the host's files.
func (l *Lab) layFiles() {
	l.must(os.Chmod(l.Folder, 0o755))
	l.must(os.Mkdir(l.path("hooks"), 0o755))
	l.lay("journal", 0o666, strings.NewReader(""))
	hosts := "127.0.0.1 localhost\n"
	for _, n := range l.Nodes {
		hosts += n.Address + " " + n.Name + "\n"
	}
	l.lay("files/etc/hosts", 0o644, strings.NewReader(hosts))
	l.lay("files/etc/resolv.conf", 0o644, strings.NewReader(""))
	l.lay("files/usr/sbin/fence_lab", 0o755, strings.NewReader(embedded("fence_lab")))
	l.lay("files/usr/lib/ocf/resource.d/lab/Journal", 0o755, strings.NewReader(embedded("Journal")))
	program, err := binary()
	l.must(err)
	l.lay("files/usr/sbin/systole", 0o755, io.NewSectionReader(program, 0, 1<<40))
}

func (l *Lab) lay(name string, mode os.FileMode, content io.Reader) {
	// A process that another test forks now would inherit the descriptor, and
	// make the program "busy" until it has started its own.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l.must(os.MkdirAll(filepath.Dir(l.path(name)), 0o755))
	file, err := os.Create(l.path(name))
	l.must(err)
	defer file.Close()
	_, err = io.Copy(file, content)
	l.must(err)
	l.must(file.Chmod(mode))
}

func embedded(name string) string {
	content, err := files.ReadFile("files/" + name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

// binary builds Systole once for each test run. The file has no name any more,
// so nothing is left to remove.
var binary = sync.OnceValues(func() (*os.File, error) {
	if path := os.Getenv("SYSTOLE_BINARY"); path != "" {
		return os.Open(path)
	}
	folder, err := os.MkdirTemp("", "systole-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "systole")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "systole/cmd/systole")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building systole: %w\n%s", err, output)
	}
	return os.Open(path)
})

// pacemakerPrograms lists the programs of Pacemaker and Corosync that the host has.
var pacemakerPrograms = sync.OnceValue(func() (programs []string) {
	// dpkg fails for a package that is absent, and still lists the others.
	output, _ := exec.Command("dpkg", "-L", "pacemaker", "pacemaker-cli-utils", "pacemaker-remote", "corosync").Output()
	for path := range strings.FieldsSeq(string(output)) {
		if folder := filepath.Dir(path); folder == "/usr/sbin" || folder == "/usr/lib/pacemaker" {
			programs = append(programs, path)
		}
	}
	return programs
})

func (n *Node) installTools() {
	if n.lab.options.KeepPacemaker {
		return
	}
	n.Run(append([]string{"rm", "-f"}, pacemakerPrograms()...)...)
	if !n.lab.options.NoLinks {
		n.Systole("compat", "link", "--force")
	}
}

func (l *Lab) setUp() {
	arguments := []string{"cluster", "setup", "lab"}
	for _, n := range l.Controllers {
		addresses := make([]string, l.options.Networks)
		for network := range addresses {
			addresses[network] = n.AddressOn(network)
		}
		arguments = append(arguments, n.Name+"="+strings.Join(addresses, ","))
	}
	first := l.Controllers[0]
	first.Systole(append(arguments, l.options.Setup...)...)
	for _, n := range l.Controllers[1:] {
		first.CopyTo(n, "/etc/systole")
	}
}

// logTail is how many lines of each log a failed test prints.
const logTail = 60

func (l *Lab) close() {
	for _, n := range l.Nodes {
		n.PowerOff()
	}
	if _, err := replay(l.Journal()); err != nil {
		l.t.Error(err)
	}
	if os.Getenv("LAB_KEEP") != "" {
		l.t.Logf("the lab is kept in %s", l.Folder)
	}
	if !l.t.Failed() {
		return
	}
	logs, _ := filepath.Glob(l.path("*", "*.log"))
	for _, path := range append(logs, l.path("journal")) {
		if content, _ := os.ReadFile(path); len(content) > 0 {
			lines := strings.SplitAfter(string(content), "\n")
			l.t.Logf("the end of %s:\n%s", strings.TrimPrefix(path, l.Folder+"/"), strings.Join(lines[max(0, len(lines)-logTail):], ""))
		}
	}
}

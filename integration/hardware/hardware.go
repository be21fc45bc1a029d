// Package hardware gives the nodes of a lab what they would otherwise need a machine for: watchdogs,
// shared disks and management boards. None of it reaches a device of the host's.
package hardware

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// Folder is where a node sees its devices. They are files that the test process serves through FUSE.
const Folder = "/dev/lab"

// Disks are the paths of the shared disks.
var Disks = []string{Folder + "/disk1", Folder + "/disk2", Folder + "/disk3"}

// Rack is the hardware of a lab's nodes.
type Rack struct {
	t        testing.TB
	machines map[*lab.Node]*Machine
	disks    []*platter
}

// Machine is one node's hardware.
type Machine struct {
	*lab.Node
	// Cables are its paths to the shared disks.
	Cables []*Cable

	rack     *Rack
	model    Model
	watchdog *watchdog
	resets   sync.WaitGroup
}

// Install gives each of a lab's nodes a watchdog at /dev/watchdog, and the shared disks, which are blank.
// The first nodes get these models, and the rest a Softdog.
func Install(t testing.TB, l *lab.Lab, models ...Model) *Rack {
	t.Helper()
	if _, err := os.Stat("/dev/fuse"); err != nil {
		testenv.Lacks(t, "/dev/fuse")
	}
	r := &Rack{t: t, machines: map[*lab.Node]*Machine{}}
	for range Disks {
		r.disks = append(r.disks, &platter{content: make([]byte, 1<<20)})
	}
	for i, n := range l.Nodes {
		m := &Machine{Node: n, model: Softdog, rack: r}
		if i < len(models) {
			m.model = models[i]
		}
		for _, disk := range r.disks {
			m.Cables = append(m.Cables, &Cable{platter: disk})
		}
		r.machines[n] = m
		m.attach()
	}
	t.Cleanup(func() {
		for _, m := range r.machines {
			m.watchdog.remove()
			m.resets.Wait()
		}
	})
	return r
}

// Machine returns a node's hardware.
func (r *Rack) Machine(n *lab.Node) *Machine { return r.machines[n] }

// Reboot cuts the power if it is on, boots the node with its hardware, and starts its agent.
func (m *Machine) Reboot() {
	m.watchdog.remove()
	m.resets.Wait()
	m.PowerOff()
	m.PowerOn()
	m.attach()
	m.StartAgent()
}

// attach mounts the devices in the node's own namespace, so that they go with its boot.
func (m *Machine) attach() {
	t := m.rack.t
	t.Helper()
	connection, err := syscall.Open("/dev/fuse", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	testenv.Must(t, err)
	m.Sh("mkdir " + Folder + " && ln -s " + Folder + "/watchdog /dev/watchdog")
	testenv.Must(t, m.Do(func() error {
		return syscall.Mount("lab", Folder, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", connection))
	}))
	m.watchdog = &watchdog{model: m.model, timeout: m.model.Timeout, reset: func() { m.resets.Go(m.PowerOff) }}
	root := &fs.Inode{}
	files := fs.NewNodeFS(root, &fs.Options{})
	add := func(name string, file fs.InodeEmbedder) {
		root.AddChild(name, root.NewPersistentInode(t.Context(), file, fs.StableAttr{}), false)
	}
	add("watchdog", &watchdogFile{watchdog: m.watchdog})
	for i, cable := range m.Cables {
		add(fmt.Sprint("disk", i+1), &diskFile{cable: cable})
	}
	server, err := fuse.NewServer(files, fmt.Sprint("/dev/fd/", connection), &fuse.MountOptions{})
	testenv.Must(t, err)
	go server.Serve()
}

// Armed reports whether the node's watchdog is counting.
func (m *Machine) Armed() bool { return m.watchdog.armed() }

// Package vm runs Debian in QEMU, for tests that need a kernel of their own: a real watchdog, reset, reboot or block driver.
// The machines' network is a namespace that only one thread of the test is in, and their disks are files of the test.
package vm

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"systole/integration/lab"
	"systole/internal/testenv"
)

var (
	//go:embed files/base.sh
	baseScript string
	//go:embed files/image.sh
	imageScript string
)

const (
	// Patience is how long a test waits for emulated machines.
	Patience = 15 * time.Minute
	// SwitchAddress is the test's own address on the machines' network.
	SwitchAddress = "192.0.2.254"
)

// Image is the system that machines boot: Debian with systemd, D-Bus, busybox and the kernel of linux-image-amd64.
// It has no udev, so a script loads the modules that it needs. The first test to ask for an image makes it, and it is kept.
type Image struct {
	// Release is Debian's code name, by default bookworm.
	Release string
	// Packages are further Debian packages.
	Packages []string
	// Prepare is a script that runs once in the image, after their installation.
	Prepare string
}

// Disk is an empty disk. The first is /dev/vdb in each machine, the second /dev/vdc.
type Disk struct {
	MiB int64
	// Shared is one disk for all machines. Otherwise each has its own.
	Shared bool
}

// Options describe a rack.
type Options struct {
	// Names are the machines, whose addresses are 192.0.2.1, 192.0.2.2 and so on.
	Names []string
	Image Image
	Disks []Disk
}

// Rack is machines, their network switch and their power switch.
type Rack struct {
	Machines []*Machine
	// Share is a folder that each machine has as /mnt, read-only.
	Share string

	t       testing.TB
	options Options
	folder  string
	// base is the folder of the kernel, and image the disk that each machine's own starts as.
	base, image string
	// inside runs functions on the thread that is in the network's namespace.
	inside chan func()
	powerSwitch
}

// New makes a rack whose machines are off.
func New(t testing.TB, options Options) *Rack {
	t.Helper()
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "qemu-system-x86_64", "qemu-system-x86")
	testenv.NeedProgram(t, "qemu-img", "qemu-utils")
	testenv.NeedProgram(t, "debootstrap", "debootstrap")
	r := &Rack{t: t, options: options, folder: t.TempDir(), Share: t.TempDir(), inside: make(chan func())}
	var err error
	r.base, err = lab.Cached("vm-base", baseScript, cmp.Or(options.Image.Release, "bookworm"))
	r.must(err)
	r.image, err = lab.Cached("vm-image", imageScript, append([]string{r.base, options.Image.Prepare}, options.Image.Packages...)...)
	r.must(err)

	r.makeNetwork()
	for i, name := range options.Names {
		m := &Machine{rack: r, Name: name, Address: fmt.Sprintf("192.0.2.%d", i+1), mac: fmt.Sprintf("02:00:00:00:00:%02x", i+1)}
		r.Machines = append(r.Machines, m)
		r.IP("tuntap add dev " + name + " mode tap")
		r.Run("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", r.image, m.file("qcow2"))
		for number, disk := range options.Disks {
			r.Run("truncate", fmt.Sprintf("--size=%dM", disk.MiB), m.DiskFile(number))
		}
		t.Cleanup(m.PowerOff)
		t.Cleanup(m.logIfFailed)
	}
	r.servePower()
	return r
}

func (r *Rack) makeNetwork() {
	private := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread ends with the goroutine
		err := unix.Unshare(unix.CLONE_NEWNET)
		if private <- err; err == nil {
			for f := range r.inside {
				f()
			}
		}
	}()
	r.must(<-private)
	r.t.Cleanup(func() { close(r.inside) })
	// A bridge without an address of its own takes that of a port, and changes it when the port goes.
	r.IP("link set lo up", "link add br0 address 02:00:00:00:00:fe up type bridge", "address add "+SwitchAddress+"/24 dev br0")
}

func (r *Rack) must(err error) {
	r.t.Helper()
	testenv.Must(r.t, err)
}

// Within runs a function in the namespace of the machines' network.
func (r *Rack) Within(f func() error) error {
	done := make(chan error)
	r.inside <- func() { done <- f() }
	return <-done
}

// Run runs a program of the host on the machines' network.
func (r *Rack) Run(argv ...string) {
	r.t.Helper()
	r.must(r.Within(func() error {
		if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, output)
		}
		return nil
	}))
}

// start starts a program on the machines' network, which does not outlive the test. The channel is closed at its end.
func (r *Rack) start(cmd *exec.Cmd) <-chan struct{} {
	r.t.Helper()
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	r.must(r.Within(cmd.Start))
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	return ended
}

// Serve runs a server of the host on the machines' network, until the test ends.
func (r *Rack) Serve(argv ...string) {
	r.t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	ended := r.start(cmd)
	r.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-ended
	})
}

// IP runs commands of ip(8) on the switch: the bridge br0, with a port named after each machine.
func (r *Rack) IP(commands ...string) {
	r.t.Helper()
	for _, command := range commands {
		r.Run(append([]string{"ip"}, strings.Fields(command)...)...)
	}
}

// Machine returns the machine of this name, or nil.
func (r *Rack) Machine(name string) *Machine {
	for _, m := range r.Machines {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// Await waits until the condition holds, and logs how long that took.
func (r *Rack) Await(what string, holds func() bool) {
	r.t.Helper()
	began := time.Now()
	for !holds() {
		if time.Since(began) > Patience {
			r.t.Fatalf("not within %s: %s", Patience, what)
		}
		time.Sleep(time.Second)
	}
	r.t.Logf("after %s: %s", time.Since(began).Round(time.Second), what)
}

// Get fetches a page as a client on the machines' network, or gives "".
func (r *Rack) Get(url string) string {
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
			err = r.Within(func() (err error) {
				conn, err = net.DialTimeout(network, address, time.Second)
				return err
			})
			return conn, err
		},
	}}
	response, err := client.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return strings.TrimSpace(string(page))
}

// InstallSystole puts this tree's binary and unit on each machine, which must be on. It starts nothing.
func (r *Rack) InstallSystole() {
	r.t.Helper()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	r.must(err)
	r.Run("install", lab.Binary(r.t), filepath.Join(r.Share, "systole"))
	r.Run("cp", filepath.Join(strings.TrimSpace(string(module)), "packaging/systole.service"), r.Share)
	for _, m := range r.Machines {
		m.Sh("install /mnt/systole /usr/sbin; cp /mnt/systole.service /lib/systemd/system; sync")
	}
}

// StartCluster makes one cluster of these machines, which have Systole, and starts it now and at each boot.
func (r *Rack) StartCluster(name string, controllers ...*Machine) {
	r.t.Helper()
	setup := "systole cluster setup " + name
	for _, m := range controllers {
		setup += " " + m.Name + "=" + m.Address
	}
	controllers[0].Sh(setup)
	settings := controllers[0].Sh("tar -C /etc -c systole | base64 -w0")
	for _, m := range controllers {
		m.Sh("echo " + settings + " | base64 -d | tar -C /etc -x; systemctl enable --now systole; sync")
	}
}

//go:build long

package packages

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"systole/internal/testenv"
)

//go:embed files/image.sh
var imageScript string

// slowPatience suits emulated machines.
const slowPatience = 15 * time.Minute

// rack is QEMU machines, their switch and their power switch. The network is a
// namespace that only one thread of the test is in.
type rack struct {
	t        *testing.T
	folder   string
	image    string
	machines []*machine
	inside   chan func()
	// fenced lists the machines whose QEMU the power switch has ended.
	mu     sync.Mutex
	fenced []string
	// broken makes the power switch refuse everything.
	broken atomic.Bool
}

type machine struct {
	*rack
	name   string
	number int

	power   sync.Mutex
	qemu    *exec.Cmd
	ended   chan struct{}
	console net.Conn
}

func newRack(t *testing.T, names ...string) *rack {
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "qemu-system-x86_64", "qemu-system-x86")
	testenv.NeedProgram(t, "qemu-img", "qemu-utils")
	testenv.NeedProgram(t, "debootstrap", "debootstrap")
	r := &rack{t: t, folder: t.TempDir(), inside: make(chan func())}
	r.image = fmt.Sprintf("/var/cache/systole-test/vm-%.6x", sha256.Sum256([]byte(imageScript)))
	r.command("unshare", "--mount", "bash", "-c", `[ -d "$1" ] && exit`+"\n"+imageScript, "image", r.image)
	buildPackages(t, r.folder+"/debs")
	r.command("mke2fs", "-q", "-t", "ext4", "-d", r.folder+"/debs", r.folder+"/debs.img", "100M")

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
	t.Cleanup(func() { close(r.inside) })
	r.onSwitch("link add br0 up type bridge", "address add 192.0.2.254/24 dev br0")
	for i, name := range names {
		m := &machine{rack: r, name: name, number: i + 1}
		r.machines = append(r.machines, m)
		r.onSwitch("tuntap add " + name + " mode tap")
		r.command("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", r.image+"/root.img", m.file("qcow2"))
		t.Cleanup(m.powerOff)
	}
	var listener net.Listener
	r.must(r.within(func() (err error) {
		listener, err = net.Listen("tcp", "192.0.2.254:7000")
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	go r.servePower(listener)
	t.Cleanup(func() {
		for _, m := range r.machines {
			if t.Failed() {
				output, _ := m.try("timeout 60 systole status --full || true; journalctl -n 60 -u systole")
				t.Logf("%s:\n%s", m.name, output)
			}
		}
	})
	return r
}

func (r *rack) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, output[max(0, len(output)-3000):])
	}
	return nil
}

func (r *rack) command(argv ...string) {
	r.t.Helper()
	r.must(run(exec.Command(argv[0], argv[1:]...)))
}

func (r *rack) within(f func() error) error {
	done := make(chan error)
	r.inside <- func() { done <- f() }
	return <-done
}

func (r *rack) onSwitch(lines ...string) {
	r.t.Helper()
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	r.must(r.within(func() error { return run(cmd) }))
}

func (r *rack) servePower(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			var action, name string
			if _, err := fmt.Fscanln(conn, &action, &name); err == nil {
				_, _ = fmt.Fprintln(conn, r.switchPower(action, r.machine(name)))
			}
		}()
	}
}

func (r *rack) switchPower(action string, m *machine) (exitCode int) {
	switch {
	case action == "monitor":
	case m == nil || r.broken.Load():
		return 1
	case action == "status" && !m.isOn():
		return 2
	case action == "off", action == "reboot":
		m.powerOff()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.fenced = append(r.fenced, m.name)
	}
	return 0
}

func (r *rack) machine(name string) *machine {
	for _, m := range r.machines {
		if m.name == name {
			return m
		}
	}
	return nil
}

func (r *rack) await(what string, holds func() bool) {
	r.t.Helper()
	began := time.Now()
	for !holds() {
		if time.Since(began) > slowPatience {
			r.t.Fatalf("not within %s: %s", slowPatience, what)
		}
		time.Sleep(time.Second)
	}
	r.t.Logf("after %s: %s", time.Since(began).Round(time.Second), what)
}

// get fetches a page as a client on the machines' network, or gives "".
func (r *rack) get(url string) string {
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
			err = r.within(func() (err error) {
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

func (m *machine) file(kind string) string { return filepath.Join(m.folder, m.name+"."+kind) }
func (m *machine) address() string         { return fmt.Sprintf("192.0.2.%d", m.number) }

// powerOn boots the machine. A reset, as by its watchdog, leaves it off.
func (m *machine) powerOn() {
	m.t.Helper()
	m.onSwitch("link set " + m.name + " up master br0")
	qemu := exec.Command("qemu-system-x86_64", "-accel", cmp.Or(os.Getenv("QEMU_ACCEL"), "tcg"), "-m", "1024",
		"-nodefaults", "-display", "none", "-no-reboot",
		"-kernel", m.image+"/vmlinuz", "-initrd", m.image+"/initrd",
		"-append", fmt.Sprintf("root=/dev/vda rw quiet console=ttyS0 net.ifnames=0 mitigations=off apparmor=0 "+
			"systemd.default_timeout_start_sec=900 systemd.hostname=%s address=%s", m.name, m.address()),
		"-drive", "if=virtio,file="+m.file("qcow2"), "-drive", "if=virtio,format=raw,readonly=on,file="+m.folder+"/debs.img",
		"-nic", fmt.Sprintf("tap,ifname=%s,script=no,downscript=no,model=virtio-net-pci,mac=02:00:00:00:00:%02x", m.name, m.number),
		"-serial", "file:"+m.file("log"), "-device", "virtio-rng-pci", "-device", "virtio-serial",
		"-chardev", "socket,id=console,server=on,wait=off,path="+m.file("sock"), "-device", "virtserialport,chardev=console")
	qemu.Stderr, qemu.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	m.must(m.within(qemu.Start))
	ended := make(chan struct{})
	go func() {
		_ = qemu.Wait()
		close(ended)
	}()
	m.power.Lock()
	defer m.power.Unlock()
	m.qemu, m.ended, m.console = qemu, ended, nil
}

// powerOff ends QEMU, and with it all that the machine had not written to its disk.
func (m *machine) powerOff() {
	m.power.Lock()
	defer m.power.Unlock()
	if m.qemu != nil {
		_ = m.qemu.Process.Kill()
		<-m.ended
	}
}

func (m *machine) isOn() bool {
	m.power.Lock()
	defer m.power.Unlock()
	select {
	case <-m.ended:
		return false
	default:
		return m.qemu != nil
	}
}

// try runs a script on the machine's console. It waits for the machine to boot.
func (m *machine) try(script string) (output string, err error) {
	for m.console == nil && m.isOn() {
		if m.console, err = net.Dial("unix", m.file("sock")); err != nil {
			time.Sleep(100 * time.Millisecond)
		}
	}
	if !m.isOn() {
		return "", fmt.Errorf("%s is off", m.name)
	}
	_ = m.console.SetDeadline(time.Now().Add(slowPatience))
	if _, err := fmt.Fprintln(m.console, base64.StdEncoding.EncodeToString([]byte(script))); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(m.console).ReadString('\n')
	code, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
	decoded, _ := base64.StdEncoding.DecodeString(encoded)
	if output = strings.TrimSpace(string(decoded)); err == nil && code != "0" {
		err = fmt.Errorf("%s: %s: exit %s\n%s", m.name, script, code, output)
	}
	return output, err
}

func (m *machine) sh(script string) string {
	m.t.Helper()
	output, err := m.try(script)
	m.must(err)
	return output
}

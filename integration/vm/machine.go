package vm

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// kernelOptions leave out what an emulated boot spends most of its time on. With norandmaps, programs lie at the same
// addresses each time, so QEMU reuses its translation of them, and a shell script takes less than half as long.
const kernelOptions = "quiet console=ttyS0 mitigations=off apparmor=0 audit=0 cryptomgr.notests init_on_alloc=0 " +
	"norandmaps no_timer_check tsc=reliable systemd.default_timeout_start_sec=900"

// clockOption tells the kernel the rate of its time stamp counter, which is the host's. On a busy host the kernel's own
// measurement can be far off, and the machine's clock then runs many times too fast. On x86, bogomips is twice that rate in MHz.
func clockOption() string {
	processors, _ := os.ReadFile("/proc/cpuinfo")
	_, rest, _ := strings.Cut(string(processors), "bogomips\t:")
	var bogomips float64
	if _, err := fmt.Sscan(rest, &bogomips); err != nil {
		return ""
	}
	return fmt.Sprintf("tsc_early_khz=%.0f", bogomips*1000/2)
}

// Machine is one virtual machine, with one processor and the network interface eth0.
type Machine struct {
	Name    string
	Address string

	rack *Rack
	mac  string

	power sync.Mutex
	boot  *boot
}

// boot is one run of QEMU.
type boot struct {
	qemu  *exec.Cmd
	ended <-chan struct{}
	// talking is held while a script runs on the console.
	talking sync.Mutex
	console net.Conn
}

func (m *Machine) file(kind string) string { return filepath.Join(m.rack.folder, m.Name+"."+kind) }

// DiskFile is the raw file behind one of [Options.Disks].
func (m *Machine) DiskFile(number int) string {
	name := fmt.Sprintf("disk%d", number)
	if m.rack.options.Disks[number].Shared {
		return filepath.Join(m.rack.folder, name)
	}
	return m.file(name)
}

func (m *Machine) arguments() []string {
	r := m.rack
	arguments := []string{
		"-accel", cmp.Or(os.Getenv("QEMU_ACCEL"), "tcg"), "-m", "1024", "-nodefaults", "-display", "none", "-no-reboot",
		"-kernel", r.base + "/vmlinux", "-initrd", r.base + "/initrd",
		"-append", fmt.Sprintf("%s %s systemd.hostname=%s address=%s", kernelOptions, clockOption(), m.Name, m.Address),
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + m.Name, "-device", "virtio-net-pci,romfile=,netdev=net,mac=" + m.mac,
		"-virtfs", "local,mount_tag=share,security_model=none,readonly=on,path=" + r.Share,
		"-serial", "file:" + m.file("log"), "-monitor", "unix:" + m.file("monitor") + ",server=on,wait=off",
		"-device", "virtio-rng-pci", "-device", "virtio-serial",
		"-chardev", "socket,id=console,server=on,wait=off,path=" + m.file("sock"), "-device", "virtserialport,chardev=console",
		// A power cut ends QEMU and not the host, so nothing need reach the host's own disk.
		"-drive", "if=virtio,cache=unsafe,file=" + m.file("qcow2"),
	}
	for number := range r.options.Disks {
		arguments = append(arguments, "-drive", "if=virtio,cache=unsafe,format=raw,file.locking=off,file="+m.DiskFile(number))
	}
	return arguments
}

// PowerOn plugs the machine in and boots it. A reboot or a reset, as by its watchdog, leaves it off.
func (m *Machine) PowerOn() {
	m.rack.t.Helper()
	m.Plug()
	qemu := exec.Command("qemu-system-x86_64", m.arguments()...)
	started := &boot{qemu: qemu, ended: m.rack.start(qemu)}
	m.power.Lock()
	defer m.power.Unlock()
	m.boot = started
}

// running returns the current boot, or nil if the machine is off.
func (m *Machine) running() *boot {
	m.power.Lock()
	defer m.power.Unlock()
	if m.boot != nil {
		select {
		case <-m.boot.ended:
			m.boot = nil
		default:
		}
	}
	return m.boot
}

// IsOn reports whether the machine has power.
func (m *Machine) IsOn() bool { return m.running() != nil }

// PowerOff ends QEMU, and with it all that the machine had not written to its disks.
func (m *Machine) PowerOff() {
	if b := m.running(); b != nil {
		_ = b.qemu.Process.Kill()
		<-b.ended
	}
}

// Unplug cuts the machine from the network.
func (m *Machine) Unplug() { m.rack.IP("link set dev " + m.Name + " nomaster") }

// Plug connects the machine to the network.
func (m *Machine) Plug() { m.rack.IP("link set dev " + m.Name + " up master br0") }

// Pause stops the machine and its clocks, as a hypervisor does.
func (m *Machine) Pause() { m.tellQEMU("stop") }

// Resume ends a pause.
func (m *Machine) Resume() { m.tellQEMU("cont") }

// tellQEMU runs a command of QEMU's monitor, which prompts before it and after it.
func (m *Machine) tellQEMU(command string) {
	m.rack.t.Helper()
	conn, err := net.Dial("unix", m.file("monitor"))
	m.rack.must(err)
	defer conn.Close()
	_, err = fmt.Fprintln(conn, command)
	m.rack.must(err)
	for said, prompts := bufio.NewReader(conn), 0; prompts < 2; {
		text, err := said.ReadString(')')
		m.rack.must(err)
		prompts += strings.Count(text, "(qemu)")
	}
}

// KernelLog is what the kernel has printed on its console in the last boot.
func (m *Machine) KernelLog() string {
	text, _ := os.ReadFile(m.file("log"))
	return string(text)
}

// Try runs a script of bash, which ends at its first failure, on the machine's console. It waits for the machine to boot.
// What the script leaves running must not keep its output open.
func (m *Machine) Try(script string) (output string, err error) { return m.try(script, Patience) }

func (m *Machine) try(script string, patience time.Duration) (output string, err error) {
	b := m.running()
	if b == nil {
		return "", fmt.Errorf("%s is off", m.Name)
	}
	b.talking.Lock()
	defer b.talking.Unlock()
	for b.console == nil {
		if b.console, err = net.Dial("unix", m.file("sock")); err != nil {
			if !m.IsOn() {
				return "", fmt.Errorf("%s is off", m.Name)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	_ = b.console.SetDeadline(time.Now().Add(patience))
	if _, err := fmt.Fprintln(b.console, base64.StdEncoding.EncodeToString([]byte(script))); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(b.console).ReadString('\n')
	code, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
	decoded, _ := base64.StdEncoding.DecodeString(encoded)
	if output = strings.TrimSpace(string(decoded)); err == nil && code != "0" {
		err = fmt.Errorf("%s: %s: exit %s\n%s", m.Name, script, code, output)
	}
	return output, err
}

// Sh is [Machine.Try], and ends the test if the script fails.
func (m *Machine) Sh(script string) string {
	m.rack.t.Helper()
	output, err := m.Try(script)
	m.rack.must(err)
	return output
}

func (m *Machine) logIfFailed() {
	if m.rack.t.Failed() {
		output, _ := m.try("timeout 30 systole status --full || true; journalctl -n 80 -u systole", time.Minute)
		m.rack.t.Logf("%s:\n%s\n%s", m.Name, m.KernelLog(), output)
	}
}

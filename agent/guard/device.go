// Package guard makes a node fence itself. It holds the kernel's watchdog and reads
// the node's slots on the shared disks, as [watchdog.Keeper] decides.
package guard

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"systole/internal/paths"
)

const (
	// feederTimeout is what a watchdog that cannot be stopped is set to while the agent does
	// not hold it. It outlasts the rest of a shutdown, once the feeder has been killed.
	feederTimeout = 10 * time.Minute
	// feederPatience is how long a feeder may take to let go of the device.
	feederPatience = 3 * time.Second
	// feeder feeds its standard output for as long as the file $0 exists.
	feeder = `while [ -e "$0" ]; do echo; sleep 1; done`
)

// device is an open watchdog of the kernel's.
type device struct {
	file    *os.File
	timeout time.Duration
	root    paths.Root
}

// armedFile exists while the watchdog counts on the agent, also between two of its runs.
func armedFile(root paths.Root) string { return root.Run("watchdog.armed") }

// resetFile exists once a boot has obeyed a message.
func resetFile(root paths.Root, boot uint64) string {
	return root.Run(fmt.Sprint("watchdog.reset-", boot))
}

// feederFile exists while a feeder is to hold the device in the agent's place.
func feederFile(root paths.Root) string { return root.Run("watchdog.feeder") }

// openDevice arms the kernel's watchdog at a path, and refuses one that might not reset the machine.
func openDevice(path string, root paths.Root, timeout time.Duration) (*device, error) {
	file, err := takeOver(path, root)
	if err != nil {
		return nil, err
	}
	d := &device{file: file, root: root}
	_ = os.WriteFile(armedFile(root), nil, 0o600) // a full /run is no reason to go without a watchdog
	if err = d.checkAbilities(); err == nil {
		err = d.setTimeout(timeout)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), d.Disarm())
	}
	return d, nil
}

// takeOver opens the device, after it has told any feeder to end.
func takeOver(path string, root paths.Root) (*os.File, error) {
	deadline := time.Now()
	if os.Remove(feederFile(root)) == nil {
		deadline = deadline.Add(feederPatience)
	}
	for {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if !errors.Is(err, unix.EBUSY) {
			return file, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%w; stop what holds it, such as sbd or systemd's RuntimeWatchdogSec", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (d *device) checkAbilities() error {
	const advice = "; name another device in SYSTOLE_WATCHDOG"
	info, err := unix.IoctlGetWatchdogInfo(int(d.file.Fd()))
	if err != nil {
		return fmt.Errorf("it is no watchdog: %w", err)
	}
	driver := unix.ByteSliceToString(info.Identity[:])
	switch {
	case info.Options&unix.WDIOF_ALARMONLY != 0:
		return fmt.Errorf("%s only raises an alarm, and cannot reset the machine%s", driver, advice)
	case info.Options&unix.WDIOF_MAGICCLOSE == 0 && d.stop():
		return fmt.Errorf("%s stops when the agent dies, and would then not reset the machine%s", driver, advice)
	}
	return nil
}

// setTimeout goes by the timeout that is read back, since some devices have a fixed one.
func (d *device) setTimeout(timeout time.Duration) (err error) {
	_ = d.Rewind(timeout)
	d.timeout, err = d.presentTimeout()
	if err == nil && d.timeout < timeout {
		return fmt.Errorf("it waits only %s, and %s are needed", d.timeout, timeout)
	}
	return err
}

func (d *device) presentTimeout() (time.Duration, error) {
	seconds, err := unix.IoctlGetUint32(int(d.file.Fd()), unix.WDIOC_GETTIMEOUT)
	return time.Duration(seconds) * time.Second, err
}

// stop reports whether the device can be stopped. Linux refuses if its driver has nowayout.
func (d *device) stop() bool {
	return !errors.Is(unix.IoctlSetPointerInt(int(d.file.Fd()), unix.WDIOC_SETOPTIONS, unix.WDIOS_DISABLECARD), unix.EBUSY)
}

func (d *device) Timeout() time.Duration { return d.timeout }

func (d *device) Rewind(timeout time.Duration) error {
	if err := unix.IoctlSetPointerInt(int(d.file.Fd()), unix.WDIOC_SETTIMEOUT, int(timeout/time.Second)); err != nil {
		return err
	}
	present, err := d.presentTimeout()
	if err == nil && present > timeout {
		return fmt.Errorf("it waits %s, and not %s", present, timeout)
	}
	return err
}

func (d *device) Feed() error {
	_, err := d.file.Write([]byte{0})
	return err
}

// resetMachine does at once what the device is about to do. Only a watchdog of the kernel's
// is a character device, so nothing that stands in for one leads to a reset of the machine.
func (d *device) resetMachine() error {
	if info, err := d.file.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return err
	}
	return os.WriteFile(filepath.Join(string(d.root), "/proc/sysrq-trigger"), []byte("b"), 0)
}

// Disarm stops the device. One that cannot be stopped goes to a feeder, which outlives the agent.
func (d *device) Disarm() error {
	defer os.Remove(armedFile(d.root))
	if !d.stop() {
		return errors.Join(d.startFeeder(), d.file.Close())
	}
	_, err := d.file.WriteString("V")
	return errors.Join(err, d.file.Close())
}

func (d *device) startFeeder() error {
	_ = d.Rewind(feederTimeout) // the feeder is quick enough for any timeout
	if err := os.WriteFile(feederFile(d.root), nil, 0o600); err != nil {
		return err
	}
	process := exec.Command("/bin/sh", "-c", feeder, feederFile(d.root))
	process.Stdout, process.Dir, process.SysProcAttr = d.file, "/", &syscall.SysProcAttr{Setsid: true}
	if err := process.Start(); err != nil {
		return fmt.Errorf("the watchdog cannot be stopped, and nothing feeds it: %w", err)
	}
	go func() { _ = process.Wait() }()
	return nil
}

// Package watchdog makes a node fence itself. The node feeds its watchdog only
// while a majority acknowledges its heartbeats, so the majority knows by when a
// node that it has stopped acknowledging will have reset.
package watchdog

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Device is an armed watchdog.
type Device interface {
	// Timeout is what the device says it will wait, which may be more than was asked.
	Timeout() time.Duration
	Feed() error
	Disarm() error
}

// Timeout is what to ask of a watchdog: long enough that a freeze under the
// tolerance resets nobody.
func Timeout(tolerance time.Duration) time.Duration {
	return (tolerance + 2*time.Second - 1).Truncate(time.Second)
}

type linux struct {
	file    *os.File
	timeout time.Duration
}

// Open arms the kernel's watchdog at a path.
func Open(path string, timeout time.Duration) (Device, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	d := &linux{file: file}
	// Some devices have a fixed timeout. What counts is the one read back.
	_ = unix.IoctlSetPointerInt(int(file.Fd()), unix.WDIOC_SETTIMEOUT, int(timeout/time.Second))
	seconds, err := unix.IoctlGetInt(int(file.Fd()), unix.WDIOC_GETTIMEOUT)
	if d.timeout = time.Duration(seconds) * time.Second; err == nil && d.timeout < timeout {
		err = fmt.Errorf("it waits only %s, and the tolerance needs %s", d.timeout, timeout)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), d.Disarm())
	}
	return d, nil
}

func (d *linux) Timeout() time.Duration { return d.timeout }

func (d *linux) Feed() error {
	_, err := d.file.Write([]byte{0})
	return err
}

func (d *linux) Disarm() error {
	_, err := d.file.WriteString("V")
	return errors.Join(err, d.file.Close())
}

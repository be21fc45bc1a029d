package lab

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// forbidden are the capabilities with which a node could reach the host: by
// rebooting it, setting its clock, making its devices or undoing the node's mounts.
var forbidden = []struct {
	name   string
	number uintptr
}{
	{"sys_boot", unix.CAP_SYS_BOOT},
	{"sys_time", unix.CAP_SYS_TIME},
	{"sys_module", unix.CAP_SYS_MODULE},
	{"sys_rawio", unix.CAP_SYS_RAWIO},
	{"sys_admin", unix.CAP_SYS_ADMIN},
	{"mknod", unix.CAP_MKNOD},
	{"dac_read_search", unix.CAP_DAC_READ_SEARCH},
}

// forbiddenList spells them for setpriv.
func forbiddenList() string {
	var names []string
	for _, capability := range forbidden {
		names = append(names, "-"+capability.name)
	}
	return strings.Join(names, ",")
}

// dropForbidden keeps them from every program that this thread starts.
func dropForbidden() error {
	for _, capability := range forbidden {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability.number, 0, 0, 0); err != nil {
			return fmt.Errorf("dropping %s: %w", capability.name, err)
		}
	}
	return nil
}

// onOwnThread runs f on a thread that ends with it, so f may change the thread for good.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- f()
			return
		}
		// The first thread never ends, and /proc/self shows it. Holding it makes the next try get another.
		defer runtime.UnlockOSThread()
		done <- onOwnThread(f)
	}()
	return <-done
}

// inside runs f in those namespaces of a process. Programs that f starts inherit them.
func inside(pid int, namespaces []string, f func() error) error {
	var handles []*os.File
	for _, namespace := range namespaces {
		handle, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, namespace))
		if err != nil {
			return err
		}
		defer handle.Close()
		handles = append(handles, handle)
	}
	return onOwnThread(func() error {
		// A thread that shares its root folder cannot change its mount namespace.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return err
		}
		for _, handle := range handles {
			if err := unix.Setns(int(handle.Fd()), 0); err != nil {
				return fmt.Errorf("entering %s: %w", handle.Name(), err)
			}
		}
		return f()
	})
}

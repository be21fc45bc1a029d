package container

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// guestDaemon is a process of pacemaker-remoted, as its container's host sees it.
type guestDaemon struct {
	process *os.File
	// listeners are copies of the TCP sockets on which it waits for a controller.
	listeners []int
}

type guestDaemonList []guestDaemon

// findGuestDaemons returns the processes of pacemaker-remoted in a container. They must be closed, also after an error.
func findGuestDaemons(containerID string) (daemons guestDaemonList, err error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if program, _ := os.Readlink("/proc/" + entry.Name() + "/exe"); pid == 0 || !IsGuestDaemon(program) {
			continue
		}
		daemon := guestDaemon{process: openProcess(pid, containerID)}
		if daemon.process == nil {
			continue
		}
		err := daemon.copyListeners(pid)
		daemons = append(daemons, daemon)
		if err != nil {
			return daemons, fmt.Errorf("reaching the sockets of its pacemaker-remoted: %w", err)
		}
	}
	if len(daemons) == 0 {
		return nil, errors.New("no pacemaker-remoted runs in it")
	}
	return daemons, nil
}

func (d *guestDaemon) copyListeners(pid int) error {
	folder := "/proc/" + strconv.Itoa(pid) + "/fd/"
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if target, _ := os.Readlink(folder + entry.Name()); !strings.HasPrefix(target, "socket:") {
			continue
		}
		theirs, _ := strconv.Atoi(entry.Name())
		socket, err := unix.PidfdGetfd(int(d.process.Fd()), theirs, 0)
		if err != nil {
			return err
		}
		if isTCPListener(socket) {
			d.listeners = append(d.listeners, socket)
		} else {
			unix.Close(socket)
		}
	}
	return nil
}

func isTCPListener(socket int) bool {
	listens, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	protocol, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	return listens != 0 && protocol == unix.IPPROTO_TCP
}

// retire frees the control port. The container would end with the process that listens there, so that is
// suspended for good instead. Its parent, the container's first process, goes on reaping orphans.
func (daemons guestDaemonList) retire() error {
	for _, daemon := range daemons {
		for _, listener := range daemon.listeners {
			if err := unix.PidfdSendSignal(int(daemon.process.Fd()), unix.SIGSTOP, nil, 0); err != nil {
				return fmt.Errorf("suspending its pacemaker-remoted: %w", err)
			}
			// Unlike a close, this acts on every copy of the socket.
			if err := unix.Shutdown(listener, unix.SHUT_RDWR); err != nil {
				return fmt.Errorf("freeing its control port: %w", err)
			}
		}
	}
	return nil
}

func (daemons guestDaemonList) close() {
	for _, daemon := range daemons {
		daemon.process.Close()
		for _, listener := range daemon.listeners {
			unix.Close(listener)
		}
	}
}

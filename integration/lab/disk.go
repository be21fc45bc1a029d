package lab

import (
	"os/exec"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// In a lab with [Options.SlowDisks], a seccomp filter hands each sync of a spawned
// program to the test's own process, which lets it go on after a while.

// disk is how long a node's syncs wait. It outlives a power cut.
type disk struct {
	sync atomic.Int64
	// stalledUntil is a Unix time in nanoseconds.
	stalledUntil atomic.Int64
}

// SlowDisk has each sync on the node take so much longer.
func (n *Node) SlowDisk(sync time.Duration) {
	n.needSlowDisks()
	n.disk.sync.Store(int64(sync))
}

// StallDisk has no sync on the node end for a while.
func (n *Node) StallDisk(span time.Duration) {
	n.needSlowDisks()
	n.disk.stalledUntil.Store(time.Now().Add(span).UnixNano())
}

func (n *Node) needSlowDisks() {
	if !n.lab.options.SlowDisks {
		n.lab.t.Fatal("slowing a disk needs a lab with Options.SlowDisks")
	}
}

// startOnDisk starts a program, on a thread that may be changed for good.
func (n *Node) startOnDisk(cmd *exec.Cmd) error {
	if n.lab.options.SlowDisks {
		if err := n.disk.interceptSyncs(); err != nil {
			return err
		}
	}
	return cmd.Start()
}

// StartOnSlowDisk starts a program outside any lab, each of whose syncs takes so much longer.
// The thread that starts it lasts until the test ends, since the program's Pdeathsig is tied to that.
func StartOnSlowDisk(t testing.TB, cmd *exec.Cmd, sync time.Duration) error {
	var slow disk
	slow.sync.Store(int64(sync))
	started := make(chan error)
	go func() {
		_ = onOwnThread(func() error {
			err := slow.interceptSyncs()
			if err == nil {
				err = cmd.Start()
			}
			started <- err
			<-t.Context().Done()
			return nil
		})
	}()
	return <-started
}

// notification and verdict are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id uint64
		_  [72]byte
	}
	verdict struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// interceptSyncs applies to this thread, and to all that it starts.
func (d *disk) interceptSyncs() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_FSYNC, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	go d.serve(listener)
	return nil
}

// serve holds up syncs, until no program has the filter any more.
func (d *disk) serve(listener uintptr) {
	defer unix.Close(int(listener))
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil {
			continue // interrupted
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var call notification
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
		if errno != 0 {
			continue // its caller has been killed
		}
		// The store syncs one write at a time, so a queue is as a real disk's.
		time.Sleep(max(time.Duration(d.sync.Load()), time.Until(time.Unix(0, d.stalledUntil.Load()))))
		goOn := verdict{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&goOn)))
	}
}

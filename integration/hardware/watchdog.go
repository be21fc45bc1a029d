package hardware

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Model is a kind of watchdog.
type Model struct {
	Identity string
	// Options are the driver's WDIOF flags.
	Options  uint32
	NoWayOut bool
	// Timeout is the one that it has until it is given another.
	Timeout time.Duration
}

// Softdog has the flags of the kernel's softdog.
var Softdog = Model{
	Identity: "Software Watchdog", Timeout: time.Minute,
	Options: unix.WDIOF_SETTIMEOUT | unix.WDIOF_KEEPALIVEPING | unix.WDIOF_MAGICCLOSE,
}

// watchdog follows Linux's watchdog API. When it fires, it cuts its node's power.
type watchdog struct {
	model Model
	reset func()

	mu      sync.Mutex
	timeout time.Duration
	// timer is nil while it is stopped.
	timer *time.Timer
	// mayStop is true if the last write held the magic character.
	open, mayStop, removed bool
}

func (w *watchdog) armed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.timer != nil
}

func (w *watchdog) remove() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.removed = true
}

func (w *watchdog) start() {
	if w.timer != nil {
		w.timer.Reset(w.timeout)
		return
	}
	w.timer = time.AfterFunc(w.timeout, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.removed && w.model.Options&unix.WDIOF_ALARMONLY == 0 {
			w.removed = true
			w.reset()
		}
	})
}

func (w *watchdog) ping() {
	if w.timer != nil {
		w.start()
	}
}

func (w *watchdog) stop() syscall.Errno {
	if w.model.NoWayOut {
		return syscall.EBUSY
	}
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	return 0
}

type watchdogFile struct {
	fs.Inode
	*watchdog
}

func (w *watchdogFile) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open {
		return nil, 0, syscall.EBUSY
	}
	w.open, w.mayStop = true, false
	w.start()
	return new(int), fuse.FOPEN_DIRECT_IO | fuse.FOPEN_NONSEEKABLE, 0
}

func (w *watchdogFile) Write(_ context.Context, _ fs.FileHandle, data []byte, _ int64) (uint32, syscall.Errno) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mayStop = bytes.Contains(data, []byte("V"))
	w.ping()
	return uint32(len(data)), 0
}

// Release feeds a watchdog that it does not stop, as Linux does.
func (w *watchdogFile) Release(context.Context, fs.FileHandle) syscall.Errno {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = false
	if w.mayStop || w.model.Options&unix.WDIOF_MAGICCLOSE == 0 {
		_ = w.stop()
	}
	w.ping()
	return 0
}

func (w *watchdogFile) Ioctl(
	_ context.Context, _ fs.FileHandle, request uint32, _ uint64, input, output []byte,
) (int32, syscall.Errno) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch request {
	case unix.WDIOC_GETSUPPORT:
		clear(output)
		binary.NativeEndian.PutUint32(output, w.model.Options)
		copy(output[8:], w.model.Identity)
	case unix.WDIOC_SETOPTIONS:
		return 0, w.stop() // FUSE does not pass this request's argument, and Systole sends only the one that stops it
	case unix.WDIOC_SETTIMEOUT:
		if w.model.Options&unix.WDIOF_SETTIMEOUT == 0 {
			return 0, syscall.EOPNOTSUPP
		}
		w.timeout = time.Duration(binary.NativeEndian.Uint32(input)) * time.Second
		w.ping()
		copy(output, input)
	case unix.WDIOC_GETTIMEOUT:
		binary.NativeEndian.PutUint32(output, uint32(w.timeout/time.Second))
	default:
		return 0, syscall.ENOTTY
	}
	return 0, 0
}

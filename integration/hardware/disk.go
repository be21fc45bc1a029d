package hardware

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"systole/internal/wake"
)

// platter is what a shared disk holds.
type platter struct {
	mu      sync.Mutex
	content []byte
}

// Fault is what is wrong with a cable.
type Fault int32

// The faults.
const (
	// Sound: nothing is.
	Sound Fault = iota
	// Failing: each read and write fails at once.
	Failing
	// Hanging: each waits until the fault changes.
	Hanging
)

// Cable is one node's path to one shared disk.
type Cable struct {
	platter *platter
	fault   atomic.Int32
}

// SetDisks gives all of a node's cables a fault.
func (m *Machine) SetDisks(fault Fault) {
	for _, cable := range m.Cables {
		cable.Set(fault)
	}
}

// Set gives the cable a fault.
func (c *Cable) Set(fault Fault) { c.fault.Store(int32(fault)) }

// access has some work done on the disk from an offset on, unless the cable is at fault.
func (c *Cable) access(ctx context.Context, offset int64, work func([]byte)) syscall.Errno {
	for Fault(c.fault.Load()) == Hanging {
		if !wake.After(ctx, 20*time.Millisecond) {
			return syscall.EINTR
		}
	}
	if Fault(c.fault.Load()) == Failing {
		return syscall.EIO
	}
	c.platter.mu.Lock()
	defer c.platter.mu.Unlock()
	work(c.platter.content[min(int(offset), len(c.platter.content)):])
	return 0
}

type diskFile struct {
	fs.Inode
	cable *Cable
}

func (d *diskFile) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Mode, out.Size = 0o600, uint64(len(d.cable.platter.content))
	return 0
}

func (d *diskFile) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_DIRECT_IO, 0
}

func (d *diskFile) Read(ctx context.Context, _ fs.FileHandle, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	errno := d.cable.access(ctx, offset, func(content []byte) { buffer = buffer[:copy(buffer, content)] })
	return fuse.ReadResultData(buffer), errno
}

func (d *diskFile) Write(ctx context.Context, _ fs.FileHandle, data []byte, offset int64) (written uint32, errno syscall.Errno) {
	errno = d.cable.access(ctx, offset, func(content []byte) { written = uint32(copy(content, data)) })
	return written, errno
}

func (d *diskFile) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno { return 0 }

package sbd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Disk is an open disk. Its calls bypass the page cache, and block for as long as the storage does.
type Disk struct {
	Header
	file *os.File
}

// alignedBuffer returns memory that direct I/O accepts.
func alignedBuffer(size int) []byte {
	buffer := make([]byte, size+maxSectorSize)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % maxSectorSize)
	return buffer[skip : skip+size]
}

// openFile refuses what is no disk before it opens it, since opening a watchdog would arm it.
func openFile(path string, flags int) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if kind := info.Mode().Type(); kind != os.ModeDevice && !kind.IsRegular() {
		return nil, fmt.Errorf("%s is no block device", path)
	}
	return os.OpenFile(path, os.O_RDWR|unix.O_DIRECT|unix.O_DSYNC|flags, 0)
}

// Open opens a disk that has a header.
func Open(path string) (*Disk, error) {
	file, err := openFile(path, 0)
	if err != nil {
		return nil, err
	}
	d := &Disk{file: file}
	sector, err := d.read(0, maxSectorSize)
	if err == nil {
		d.Header, err = parseHeader(sector)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return d, nil
}

// Path is what the disk was opened by.
func (d *Disk) Path() string { return d.file.Name() }

// Close closes the disk.
func (d *Disk) Close() error { return d.file.Close() }

func (d *Disk) read(offset, size int) ([]byte, error) {
	buffer := alignedBuffer(size)
	_, err := d.file.ReadAt(buffer, int64(offset))
	if errors.Is(err, io.EOF) {
		err = errors.New("it is too small")
	}
	return buffer, err
}

func (d *Disk) offset(slot int) int { return (1 + 2*slot) * d.SectorSize }

// Slot reads one slot.
func (d *Disk) Slot(index int) (Slot, error) {
	sectors, err := d.read(d.offset(index), 2*d.SectorSize)
	return parseSlot(sectors), err
}

// List reads all slots, the free ones too.
func (d *Disk) List() (slots []Slot, err error) {
	all, err := d.read(d.offset(0), d.size()-d.offset(0))
	if err != nil {
		return nil, err
	}
	for sectors := range slices.Chunk(all, 2*d.SectorSize) {
		slots = append(slots, parseSlot(sectors))
	}
	return slots, nil
}

// Send puts a message in a slot's mailbox.
func (d *Disk) Send(index int, message Message, from string) error {
	sector := alignedBuffer(d.SectorSize)
	encodeSector(sector, byte(message), from)
	_, err := d.file.WriteAt(sector, int64(d.offset(index)+d.SectorSize))
	return err
}

// Find returns the index of a node's slot, or -1.
func Find(slots []Slot, node string) int {
	return slices.IndexFunc(slots, func(s Slot) bool { return s.BelongsTo(node) })
}

// Allocate returns the index of a node's slot, and claims a free one if it has none. Two nodes may
// claim the same slot at once, so a claim holds only if it still stands after the header's wait.
func (d *Disk) Allocate(node string) (int, error) {
	for {
		slots, err := d.List()
		if index := Find(slots, node); err != nil || index >= 0 {
			return index, err
		}
		free := Find(slots, "")
		if free < 0 {
			return -1, fmt.Errorf("all %d slots of %s are taken", d.Slots, d.Path())
		}
		sectors := alignedBuffer(2 * d.SectorSize)
		encodeSector(sectors, 1, node)
		if _, err := d.file.WriteAt(sectors, int64(d.offset(free))); err != nil {
			return -1, err
		}
		time.Sleep(d.Header.Allocate)
	}
}

// blankSpan is how much of each end of a disk must be zero for it to count as unused.
// File systems, partition tables and volume managers keep their labels there.
const blankSpan = 8 << 20

// CheckBlank returns an error unless a disk is unused, and large enough.
func CheckBlank(path string) error {
	d, err := openBlank(path)
	if err != nil {
		return err
	}
	return d.Close()
}

func openBlank(path string) (*Disk, error) {
	file, err := openFile(path, unix.O_EXCL)
	if errors.Is(err, unix.EBUSY) {
		return nil, fmt.Errorf("%s is mounted, or part of another device", path)
	} else if err != nil {
		return nil, err
	}
	d := &Disk{file: file, Header: Header{Slots: MaxSlots, SectorSize: minSectorSize}}
	if size, err := unix.IoctlGetUint32(int(file.Fd()), unix.BLKSSZGET); err == nil {
		d.SectorSize = int(size)
	}
	if err := d.checkBlank(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return d, nil
}

func (d *Disk) checkBlank() error {
	end, err := d.file.Seek(0, io.SeekEnd)
	size := int(end) / d.SectorSize * d.SectorSize
	switch {
	case err != nil:
		return err
	case d.SectorSize > maxSectorSize:
		return fmt.Errorf("its sectors have %d bytes, and at most %d will do", d.SectorSize, maxSectorSize)
	case size < d.size():
		return fmt.Errorf("it has %d bytes, and %d are needed", size, d.size())
	}
	span := min(size, blankSpan)
	for _, offset := range []int{0, size - span} {
		content, err := d.read(offset, span)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(content, func(b byte) bool { return b != 0 }); at >= 0 {
			return fmt.Errorf("it holds data, at byte %d; if nothing on it is needed, zero it with blkdiscard --zeroout",
				offset+at)
		}
	}
	return nil
}

// Create formats an unused disk, with a slot for each node. The other timeouts follow from the watchdog's.
func Create(path string, watchdog time.Duration, nodes []string) error {
	if len(nodes) > MaxSlots {
		return fmt.Errorf("a disk has slots for %d nodes, not %d", MaxSlots, len(nodes))
	}
	d, err := openBlank(path)
	if err != nil {
		return err
	}
	d.Watchdog, d.MessageWait, d.Header.Allocate, d.Loop = watchdog, 2*watchdog, 2*time.Second, time.Second
	_, _ = rand.Read(d.UUID[:]) // it never fails
	d.UUID[6], d.UUID[8] = d.UUID[6]&0x0f|0x40, d.UUID[8]&0x3f|0x80
	content := alignedBuffer(d.size())
	d.encode(content)
	for i, node := range nodes {
		encodeSector(content[d.offset(i):], 1, node)
	}
	_, err = d.file.WriteAt(content, 0)
	return errors.Join(err, d.Close())
}

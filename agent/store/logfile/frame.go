package logfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// blockSize is what frames are aligned to, so that a write that is torn harms no earlier one.
const blockSize = 4 << 10

// format is the version of the files and of what they hold.
const format = 2

var magic = [8]byte{'S', 'y', 's', 't', 'o', 'l', 'e', 0}

// header begins each frame. On the disk it is big-endian, and followed by its own checksum.
type header struct {
	Magic  [8]byte
	Format uint32
	// Generation grows with each image. Salt is drawn for it, so that nothing in a body can pass for a header.
	Generation, Salt uint64
	// Sequence is 0 for the image, and counts the frames after it.
	Sequence uint64
	// Room is the least size that the file had when the image was written.
	Room        uint64
	Length, Sum uint32
}

const headerSize = 8 + 4 + 4*8 + 2*4 + 4

func frameSize(body int) int64 {
	return (int64(headerSize+body) + blockSize - 1) / blockSize * blockSize
}

// frame returns a body under this header, padded to whole blocks.
func (h header) frame(body []byte) []byte {
	h.Magic, h.Format, h.Length, h.Sum = magic, format, uint32(len(body)), crc32.ChecksumIEEE(body)
	frame := make([]byte, frameSize(len(body)))
	end, _ := binary.Encode(frame, binary.BigEndian, h) // it has a fixed size, and fits
	binary.BigEndian.PutUint32(frame[end:], crc32.ChecksumIEEE(frame[:end]))
	copy(frame[headerSize:], body)
	return frame
}

// readHeader returns the header at the start of data, if there is a whole one.
func readHeader(data []byte) (h header, ok bool) {
	if len(data) < headerSize || !bytes.HasPrefix(data, magic[:]) {
		return h, false
	}
	end, err := binary.Decode(data, binary.BigEndian, &h)
	return h, err == nil && binary.BigEndian.Uint32(data[end:]) == crc32.ChecksumIEEE(data[:end])
}

func (h header) body(data []byte) ([]byte, bool) {
	end := headerSize + int(h.Length)
	if end > len(data) || crc32.ChecksumIEEE(data[headerSize:end]) != h.Sum {
		return nil, false
	}
	return data[headerSize:end], true
}

func (h header) sameImage(other header) bool {
	return h.Generation == other.Generation && h.Salt == other.Salt
}

// contents is what one file holds.
type contents struct {
	// last is the header of the last body, which ends at end.
	last   header
	bodies [][]byte
	end    int64
}

// errNoImage is a file that was never written, has been wiped, or whose image a power cut has torn.
var errNoImage = errors.New("it holds no image")

// parse reads a file's frames. The first that is not whole ends the log: a
// power cut may have torn it. If a later one is there, it was damaged instead.
func parse(data []byte) (c contents, err error) {
	image, ok := readHeader(data)
	switch {
	case !ok:
		return c, errNoImage
	case image.Format > format:
		return c, fmt.Errorf("%w (format %d, not %d)", ErrNewer, image.Format, format)
	}
	torn := false
	for at := int64(0); at < int64(len(data)); {
		h, ok := readHeader(data[at:])
		ok = ok && h.sameImage(image)
		if ok && h.Sequence > uint64(len(c.bodies)) {
			return c, fmt.Errorf("%w: write %d of the log is not as it was written", ErrDamaged, len(c.bodies))
		}
		body, whole := h.body(data[at:])
		if torn = torn || !ok || !whole || h.Sequence != uint64(len(c.bodies)); torn {
			at += blockSize
			continue
		}
		at += frameSize(len(body))
		c.last, c.bodies, c.end = h, append(c.bodies, body), at
	}
	switch {
	case len(c.bodies) == 0:
		return c, errNoImage
	case uint64(len(data)) < image.Room:
		return c, fmt.Errorf("%w: its log has been cut short", ErrDamaged)
	}
	return c, nil
}

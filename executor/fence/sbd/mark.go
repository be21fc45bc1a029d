package sbd

import (
	"encoding/binary"
	"time"
)

// Mark is what a node tells those who would fence it. It is Systole's own, and lies in the
// sector with the node's name, past the part that sbd reads. The zero value is no mark.
type Mark struct {
	// Boot and Incarnation name the run of the agent that wrote it.
	Boot, Incarnation uint64
	// Until is a reading of that run's clock. The disk gives it no lease beyond then.
	Until time.Duration
	// Obeyed is true if the node has read a message, has set its watchdog to fire at once, and will never feed it again.
	Obeyed bool
}

const (
	markOffset = 128
	markMagic  = "SYSTOLE1"
)

type storedMark struct {
	Magic [8]byte
	Mark  Mark
}

func parseMark(sector []byte) Mark {
	var stored storedMark
	if _, err := binary.Decode(sector[markOffset:], binary.BigEndian, &stored); err != nil || string(stored.Magic[:]) != markMagic {
		return Mark{}
	}
	return stored.Mark
}

// SetMark rewrites the sector with the name of a slot's node. It leaves the mailbox alone, and so never undoes a message.
func (d *Disk) SetMark(index int, node string, mark Mark) error {
	sector := alignedBuffer(d.SectorSize)
	encodeSector(sector, 1, node)
	_, _ = binary.Encode(sector[markOffset:], binary.BigEndian, storedMark{[8]byte([]byte(markMagic)), mark}) // it has room
	_, err := d.file.WriteAt(sector, int64(d.offset(index)))
	return err
}

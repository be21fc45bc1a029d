package sbd

import (
	"encoding/binary"

	"systole/cib/fencing"
)

// A mark is Systole's own. It lies in the sector with the node's name, past the part that sbd reads.
const (
	markOffset = 128
	markMagic  = "SYSTOLE1"
)

type storedMark struct {
	Magic [8]byte
	Mark  fencing.Mark
}

func parseMark(sector []byte) fencing.Mark {
	var stored storedMark
	if _, err := binary.Decode(sector[markOffset:], binary.BigEndian, &stored); err != nil || string(stored.Magic[:]) != markMagic {
		return fencing.Mark{}
	}
	return stored.Mark
}

// SetMark rewrites the sector with the name of a slot's node. It leaves the mailbox alone, and so never undoes a message.
func (d *Disk) SetMark(index int, node string, mark fencing.Mark) error {
	sector := alignedBuffer(d.SectorSize)
	encodeSector(sector, 1, node)
	_, _ = binary.Encode(sector[markOffset:], binary.BigEndian, storedMark{[8]byte([]byte(markMagic)), mark}) // it has room
	_, err := d.file.WriteAt(sector, int64(d.offset(index)))
	return err
}

// Package sbd reads and writes shared disks in the format of the sbd daemon, and reads its settings.
//
// Sector 0 is a header. Slot n has a node's name in sector 1+2n, and that node's mailbox in the next.
package sbd

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"systole/cib/fencing"
)

// Limits of the format.
const (
	MaxDisks = 3
	MaxSlots = 255
	// maxName is how much of a node's name a slot holds.
	maxName       = 63
	minSectorSize = 512
	maxSectorSize = 4096
)

const (
	magic   = "SBD_SBD_"
	version = 2
	// versionWithID is the minor version from which a header has a UUID.
	versionWithID = 1
)

// ErrNoHeader means that a disk is not in this format.
var ErrNoHeader = errors.New("it has no sbd header")

// Header describes a disk.
type Header struct {
	Slots, SectorSize int
	// Watchdog is the least timeout of each node's watchdog, and Allocate the wait after a claim to a slot.
	Watchdog, Allocate time.Duration
	// Loop and MessageWait are for the sbd daemon alone.
	Loop, MessageWait time.Duration
	// UUID is zero on the oldest disks.
	UUID [16]byte
}

// ID returns the UUID as text.
func (h Header) ID() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", h.UUID[:4], h.UUID[4:6], h.UUID[6:8], h.UUID[8:10], h.UUID[10:])
}

// size is how many bytes the header and the slots take.
func (h Header) size() int { return (1 + 2*h.Slots) * h.SectorSize }

// storedHeader is the start of sector 0, in network byte order. Its timeouts are in seconds.
type storedHeader struct {
	Magic                                 [8]byte
	Version, Slots                        uint8
	_                                     [2]byte
	SectorSize                            uint32
	Watchdog, Allocate, Loop, MessageWait uint32
	MinorVersion                          uint8
	UUID                                  [16]byte
}

func parseHeader(sector []byte) (Header, error) {
	var stored storedHeader
	if _, err := binary.Decode(sector, binary.BigEndian, &stored); err != nil || string(stored.Magic[:]) != magic {
		return Header{}, ErrNoHeader
	}
	seconds := func(n uint32) time.Duration { return time.Duration(n) * time.Second }
	h := Header{
		Slots: int(stored.Slots), SectorSize: int(stored.SectorSize), Watchdog: seconds(stored.Watchdog),
		Allocate: seconds(stored.Allocate), Loop: seconds(stored.Loop), MessageWait: seconds(stored.MessageWait),
	}
	if stored.MinorVersion >= versionWithID {
		h.UUID = stored.UUID
	}
	switch {
	case stored.Version != version:
		return Header{}, fmt.Errorf("its sbd header has version %d, and only %d is known", stored.Version, version)
	case h.SectorSize < minSectorSize || h.SectorSize > maxSectorSize || h.SectorSize%minSectorSize != 0:
		return Header{}, fmt.Errorf("its sbd header gives a sector size of %d", h.SectorSize)
	case max(h.Watchdog, h.Allocate) > time.Hour:
		return Header{}, errors.New("its sbd header gives a timeout of over an hour")
	}
	return h, nil
}

func (h Header) encode(sector []byte) {
	seconds := func(d time.Duration) uint32 { return uint32(d / time.Second) }
	_, _ = binary.Encode(sector, binary.BigEndian, storedHeader{ // a sector always has room
		Magic: [8]byte([]byte(magic)), Version: version, Slots: uint8(h.Slots), SectorSize: uint32(h.SectorSize),
		Watchdog: seconds(h.Watchdog), Allocate: seconds(h.Allocate), Loop: seconds(h.Loop), MessageWait: seconds(h.MessageWait),
		MinorVersion: versionWithID, UUID: h.UUID,
	})
}

// Message is what a mailbox holds.
type Message uint8

// The messages.
const (
	Clear Message = iota
	Test
	Reset
	Off
	Exit
	Crashdump
)

func (m Message) String() string {
	if m > Crashdump {
		return fmt.Sprintf("unknown (%d)", uint8(m))
	}
	return [...]string{"clear", "test", "reset", "off", "exit", "crashdump"}[m]
}

// Fences reports whether the message ends the node that gets it.
func (m Message) Fences() bool { return m == Reset || m == Off || m == Crashdump }

// Slot is one node's place on a disk.
type Slot struct {
	// Node is empty if the slot is free.
	Node    string
	Message Message
	From    string
	Mark    fencing.Mark
}

// BelongsTo reports whether the slot is a node's. As for sbd, letter case does not matter.
func (s Slot) BelongsTo(node string) bool { return strings.EqualFold(s.Node, shorten(node)) }

func shorten(name string) string { return name[:min(len(name), maxName)] }

// parseSlot reads a slot's two sectors. Each has one byte, and then a name.
func parseSlot(sectors []byte) (slot Slot) {
	owner, mailbox := sectors[:len(sectors)/2], sectors[len(sectors)/2:]
	if owner[0] != 0 {
		slot.Node, slot.Mark = nameIn(owner), parseMark(owner)
	}
	slot.Message, slot.From = Message(mailbox[0]), nameIn(mailbox)
	return slot
}

func nameIn(sector []byte) string {
	name, _, _ := bytes.Cut(sector[1:1+maxName], []byte{0})
	return string(name)
}

func encodeSector(sector []byte, first byte, name string) {
	sector[0] = first
	copy(sector[1:], shorten(name))
}

package lab

import (
	endian "encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Many kernels lack netem, so a lab with [Options.Impairable] cuts each cable in
// two and copies the frames across in the test's own process. The switch stays as it
// is, and so do Unplug, Cut and Partition.

// Impairment is what the network does to packets. The zero value does nothing.
type Impairment struct {
	// RoundTrip is added between any two nodes, give or take Jitter. Packets keep their order.
	RoundTrip, Jitter time.Duration
	// Far, if set, limits the delay to packets between these nodes and the others.
	Far []*Node
	// Loss is the share of IP packets that are dropped at random, from 0 to 1.
	Loss float64
	// Drop, if set, picks more IP packets to drop. Several goroutines call it.
	Drop func(Packet) bool
}

// Packet is an IPv4 packet on its way to a node.
type Packet struct {
	From, To *Node
	// Size counts the IP header too, as an MTU does.
	Size     int
	TCP, UDP bool
}

// Impair replaces the network's impairment. Packets that are under way still arrive.
func (l *Lab) Impair(impairment Impairment) {
	l.t.Helper()
	if !l.options.Impairable {
		l.t.Fatal("Impair needs a lab with Options.Impairable")
	}
	l.impairment.Store(&impairment)
}

// The layout of a frame as a packet socket gives it: a header that carries the
// checksum offload, the Ethernet header, and the IP packet.
const (
	offloadHeader = 10
	sourceAt      = offloadHeader + 6
	etherTypeAt   = offloadHeader + 12
	packetAt      = offloadHeader + 14
	ipProtocolAt  = packetAt + 9
)

// maxFramesUnderWay bounds the frames from one node to another that are being delayed. More are dropped, as by a full queue.
const maxFramesUnderWay = 16384

type delayedFrame struct {
	bytes []byte
	due   time.Time
}

// wireImpairable gives a booting node one cable in two halves, which are joined until the boot ends.
func (n *Node) wireImpairable(network, pid int, off <-chan struct{}) {
	l, port := n.lab, n.port(network)
	toNode, toSwitch := "n"+port, "s"+port
	_ = l.switchCommand("link delete "+toNode, "ip", "-batch", "-") // left from the boot before, if at all
	// One segment in each frame, so that sizes are those of a real wire.
	l.onSwitch(fmt.Sprintf("link add %s up master br%d type veth peer %s\nlink set %[3]s up\n"+
		"link add %s up type veth peer eth%[2]d address %[5]s gso_max_segs 1 netns %d",
		port, network, toSwitch, toNode, n.hardwareAddress(network), pid), "ip", "-batch", "-")

	nodeEnd, switchEnd := l.tap(toNode), l.tap(toSwitch)
	go readFrames(nodeEnd, func(frame []byte) { _, _ = switchEnd.Write(frame) })
	go func() {
		lines := delayLines{nodeEnd, map[*Node]chan delayedFrame{}}
		defer lines.close()
		readFrames(switchEnd, func(frame []byte) { n.receive(frame, lines) })
	}()
	go func() {
		<-off
		_, _ = nodeEnd.Close(), switchEnd.Close()
	}()
}

// tap opens a socket that reads what arrives on one of the switch's interfaces, and sends on it.
func (l *Lab) tap(name string) (socket *os.File) {
	l.t.Helper()
	l.must(inside(l.switchPID, []string{"net"}, func() error {
		device, err := net.InterfaceByName(name)
		if err != nil {
			return err
		}
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		socket = os.NewFile(uintptr(fd), name)
		everything := endian.NativeEndian.Uint16(endian.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
		return errors.Join(
			unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1),
			unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 8<<20),
			unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everything, Ifindex: device.Index}))
	}))
	return socket
}

func readFrames(socket *os.File, take func(frame []byte)) {
	buffer := make([]byte, 1<<17)
	for {
		size, err := socket.Read(buffer)
		if errors.Is(err, os.ErrClosed) {
			return
		}
		if err == nil && size > ipProtocolAt {
			take(buffer[:size])
		}
	}
}

// receive drops a frame that the switch sends to the node, or says when it is due.
func (n *Node) receive(frame []byte, lines delayLines) {
	sender, due := n.lab.senderOf(frame), time.Now()
	if impairment := n.lab.impairment.Load(); impairment != nil {
		packet := Packet{
			From: sender, To: n, Size: len(frame) - packetAt,
			TCP: frame[ipProtocolAt] == unix.IPPROTO_TCP, UDP: frame[ipProtocolAt] == unix.IPPROTO_UDP,
		}
		if endian.BigEndian.Uint16(frame[etherTypeAt:]) == unix.ETH_P_IP && impairment.drops(packet) {
			return
		}
		due = due.Add(impairment.delay(packet))
	}
	lines.add(sender, delayedFrame{slices.Clone(frame), due})
}

// senderOf reads the node's number from the last byte of its hardware address.
func (l *Lab) senderOf(frame []byte) *Node {
	if number := int(frame[sourceAt+5]); number >= 1 && number <= len(l.Nodes) {
		return l.Nodes[number-1]
	}
	return nil
}

func (i *Impairment) drops(packet Packet) bool {
	return rand.Float64() < i.Loss || i.Drop != nil && i.Drop(packet)
}

func (i *Impairment) delay(packet Packet) time.Duration {
	if len(i.Far) > 0 && slices.Contains(i.Far, packet.From) == slices.Contains(i.Far, packet.To) {
		return 0
	}
	return max(0, i.RoundTrip-i.Jitter+rand.N(2*i.Jitter+1)) / 2
}

// delayLines hold back the frames to one node. Each sender has a line of its own, so
// that its frames keep their order and a near node's do not wait for a far one's.
type delayLines struct {
	socket   *os.File
	bySender map[*Node]chan delayedFrame
}

func (d delayLines) add(sender *Node, frame delayedFrame) {
	line := d.bySender[sender]
	if line == nil {
		line = make(chan delayedFrame, maxFramesUnderWay)
		d.bySender[sender] = line
		go func() {
			for next := range line {
				time.Sleep(time.Until(next.due))
				_, _ = d.socket.Write(next.bytes)
			}
		}()
	}
	select {
	case line <- frame:
	default:
	}
}

func (d delayLines) close() {
	for _, line := range d.bySender {
		close(line)
	}
}

package attrd

import "fmt"

// ProtocolAttribute is the name under which each controller announces its protocol version by gossip.
// The node also shows its version as a private attribute of that name.
const ProtocolAttribute = "#attrd-protocol"

// announcement is a node's metadata in the memberlist. Since it names the run of
// the agent, a quick restart raises an event.
type announcement struct {
	boot, incarnation uint64
	protocol          int
}

// announcementFormat may be added to at its end.
const announcementFormat = "%d %d " + ProtocolAttribute + "=%d"

func (a announcement) marshal() []byte {
	return fmt.Appendf(nil, announcementFormat, a.boot, a.incarnation, a.protocol)
}

// parseAnnouncement reads as many fields as there are. Protocol 1 announced only its boot.
func parseAnnouncement(meta []byte) announcement {
	a := announcement{protocol: 1}
	_, _ = fmt.Sscanf(string(meta), announcementFormat, &a.boot, &a.incarnation, &a.protocol)
	return a
}

// currentAnnouncement returns a controller's announcement, and whether it is from the agent that is connected
// under that name. One from an earlier agent says nothing of the build that runs now. The caller holds the mutex.
func (g *gossip) currentAnnouncement(node string) (a announcement, current bool) {
	if node == g.transport.self {
		return g.own, true
	}
	a, announced := g.announced[node]
	id, connected := g.transport.mesh.Connected(node)
	return a, announced && connected && id.Incarnation == a.incarnation
}

// Protocol returns the version that a controller's running agent has announced, or 0.
func (d *Daemon) Protocol(node string) int {
	d.gossip.mutex.Lock()
	defer d.gossip.mutex.Unlock()
	if a, current := d.gossip.currentAnnouncement(node); current {
		return a.protocol
	}
	return 0
}

package wire

import (
	"fmt"
	"strconv"
)

// protocol is the version of all that this build says to its peers and writes
// to the log. It is a string so that the linker can set it, for upgrade tests.
var protocol = "2"

// oldestProtocol is the oldest version that this build can still speak.
const oldestProtocol = 1

// Protocol returns this build's protocol version.
func Protocol() int {
	version, _ := strconv.Atoi(protocol)
	return version
}

// Protocol returns the version that this node speaks.
func (m *Mesh) Protocol() int { return m.protocol }

// SetFloor refuses, from now on, peers below a protocol version. The store
// calls it once the cluster has begun to use that version.
func (m *Mesh) SetFloor(version int) { m.floor.Store(int64(version)) }

// hello is the first message on a link, in both directions.
type hello struct {
	Cluster string
	// Protocol is the sender's version, and Floor the oldest that it accepts.
	Protocol, Floor int
	// Revision is that of the sender's settings.
	Revision uint64
	// Slot is the position of the dialled address among the node's.
	Slot int
	// Token names the sender's end of the bond.
	Token uint64
	// Refusal, in an answer, says why the link is not wanted.
	Refusal  string
	Identity Identity
	// Narrow is true if the dialler has limited the link to small packets.
	Narrow bool
	// Padding fills a packet, so that a link whose large packets are lost is never made.
	Padding []byte
}

func (m *Mesh) hello(slot int, token uint64) hello {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return hello{
		Cluster: m.cluster, Protocol: m.protocol, Floor: max(oldestProtocol, int(m.floor.Load())),
		Revision: m.revision, Slot: slot, Token: token, Identity: m.identity,
	}
}

// checkHellos says why two nodes cannot work together, in words that are true at both ends.
func checkHellos(a, b string, fromA, fromB hello) error {
	const tooOld = "%s is too old for this cluster: it speaks protocol %d, and %s needs at least %d; upgrade Systole on %[1]s"
	switch {
	case fromA.Cluster != fromB.Cluster:
		return fmt.Errorf("%s is in the cluster %q, and %s in %q", a, fromA.Cluster, b, fromB.Cluster)
	case fromA.Protocol < fromB.Floor:
		return fmt.Errorf(tooOld, a, fromA.Protocol, b, fromB.Floor)
	case fromB.Protocol < fromA.Floor:
		return fmt.Errorf(tooOld, b, fromB.Protocol, a, fromA.Floor)
	}
	return nil
}

// Lineage names a history of the replicated state. A pair's survivor begins one
// whose Parent is the pair's. An admin who forces a node on begins one with none.
type Lineage struct{ ID, Parent string }

// Related reports whether two nodes may talk: one has no history yet, or they
// have the same, or one's follows from the other's.
func (l Lineage) Related(other Lineage) bool {
	if l.ID == "" || other.ID == "" {
		return true
	}
	return l.ID == other.ID || l.Parent == other.ID || other.Parent == l.ID
}

// ConsensusService is the one service that is open to every lineage, so that nodes
// can tell an admin why they keep apart.
const ConsensusService = "consensus"

// SetLineage refuses, from now on, streams from nodes of an unrelated lineage.
func (m *Mesh) SetLineage(lineage Lineage) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.lineage = lineage
}

func (m *Mesh) currentLineage() Lineage {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.lineage
}

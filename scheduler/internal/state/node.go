package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
)

// NodeKind says how a node is attached to the cluster.
type NodeKind string

// The kinds of node, as the #kind attribute spells them.
const (
	// Controller is a full member.
	Controller NodeKind = "cluster"
	// Remote is a machine that a controller reaches through a connection resource.
	Remote NodeKind = "remote"
	// Guest is a remote node inside a container or virtual machine that is a resource.
	Guest NodeKind = "container"
)

// Node is a controller, a remote node or a guest.
type Node struct {
	index    int
	id, name string
	kind     NodeKind
	// config is nil for a node that only a resource defines, and status for one that was never seen.
	config     *cib.Node
	status     *cib.NodeState
	attributes map[string]string
	// failCounts are held by the resource's configured id.
	failCounts map[string][]failCount

	connection *Resource
	replica    *Replica

	liveness   Liveness
	mode       Mode
	expectedUp bool
	// fencedEarlier is true for a remote node that has not been connected again since it was fenced.
	fencedEarlier bool
	discovery     bool
	health        cib.Score
	running       []*Resource
}

// Liveness says whether a node is up, and whether it must be fenced. A plan can
// change that for a remote or guest node, so later stages have their own copies.
type Liveness struct {
	Online, ShuttingDown bool
	// Unclean is true if it must be fenced by a device, which a guest never is.
	Unclean bool
	// FenceDue is true for a remote or guest node that the plan is to fence, so
	// that nothing that is active on the node will be stopped by its agent.
	FenceDue    bool
	FenceReason string
	// AwaitsConnection is true if a remote node is unclean only because it is not
	// connected. If its connection can be started, the node need not be fenced.
	AwaitsConnection bool
}

// Mode says what keeps resources off a node that is up.
type Mode struct {
	// Joining is true for a controller that is reachable, but not yet a member.
	Joining bool
	// Doubtful is true for a remote node that is yet to be connected, and may be dead.
	Doubtful bool
	// StandbyOnFail is true if Standby is the result of on-fail=standby.
	Standby, StandbyOnFail bool
	Maintenance            bool
	Observer               bool
}

// Index is the node's place in [Cluster.Nodes].
func (n *Node) Index() int { return n.index }

// ID returns the id that the configuration and the status know the node by.
func (n *Node) ID() string { return n.id }

// Name returns the node's name.
func (n *Node) Name() string { return n.name }

// Kind says how the node is attached to the cluster.
func (n *Node) Kind() NodeKind { return n.kind }

// IsController reports whether the node is neither a remote node nor a guest.
func (n *Node) IsController() bool { return n.kind == Controller }

// Configured reports whether the node is listed in the configuration's <nodes>.
func (n *Node) Configured() bool { return n.config != nil }

// Liveness returns the node's liveness before the plan has done anything.
func (n *Node) Liveness() Liveness { return n.liveness }

// Online reports whether the node is up before the plan has done anything.
func (n *Node) Online() bool { return n.liveness.Online }

// Mode returns what keeps resources off the node while it is up.
func (n *Node) Mode() Mode { return n.mode }

// ExpectedUp reports whether a controller has joined, and has not asked to leave.
func (n *Node) ExpectedUp() bool { return n.expectedUp }

// AllowsProbes is false if resource-discovery-enabled turns probes off on the node.
func (n *Node) AllowsProbes() bool { return n.discovery }

// Health returns the sum of the node's #health attributes, or 0 if those are not tracked.
func (n *Node) Health() cib.Score { return n.health }

// BaseScore returns the node's own score, which counts for every resource.
func (n *Node) BaseScore() cib.Score {
	if n.config == nil {
		return 0
	}
	return n.config.Score
}

// Running lists the primitives that are, or may be, active on the node.
func (n *Node) Running() []*Resource { return n.running }

// Attribute returns a permanent, transient or built-in attribute, or "".
func (n *Node) Attribute(name string) string { return n.attributes[name] }

// LookupAttribute is like Attribute, and also reports whether the attribute is set.
func (n *Node) LookupAttribute(name string) (string, bool) {
	value, set := n.attributes[name]
	return value, set
}

// Attributes yields all the node's attributes, in no particular order.
func (n *Node) Attributes() iter.Seq2[string, string] { return maps.All(n.attributes) }

// ShutdownTime returns when the node asked to shut down (Unix time), or 0.
func (n *Node) ShutdownTime() int64 { return unixTime(n.attributes["shutdown"]) }

func (n *Node) askedToShutDown() bool {
	value := n.attributes["shutdown"]
	return value != "" && value != "0"
}

// Obstacle says why the node, given its liveness, can run no resources. It is empty if the node can.
func (n *Node) Obstacle(p Liveness) string {
	switch {
	case p.Unclean:
		return "unclean"
	case !p.Online:
		return "offline"
	case p.ShuttingDown:
		return "shutting down"
	case n.mode.Joining:
		return "still joining"
	case n.mode.Doubtful:
		return "not connected yet, and may be dead"
	case n.mode.Standby:
		return "in standby"
	case n.mode.Maintenance:
		return "in maintenance"
	case n.mode.Observer:
		return "only an observer"
	}
	return ""
}

// Healthy reports whether a node is up, and need not be fenced.
func (p Liveness) Healthy() bool { return p.Online && !p.Unclean }

// Nodes lists all nodes, sorted by name. Only remote nodes whose connections
// have left the configuration are out of order, at the end.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Node returns the node with a name, in any letter case, or nil.
func (c *Cluster) Node(name string) *Node {
	if n := c.nodeByName[name]; n != nil {
		return n
	}
	return c.nodeByName[strings.ToLower(name)]
}

// Elected returns the node that makes the plans, or nil.
func (c *Cluster) Elected() *Node { return c.elected }

// UnknownNode returns a node that has a name and nothing else, and is in no cluster.
func UnknownNode(name string) *Node { return &Node{id: name, name: name, kind: Controller} }

// Capacity resolves a node's utilization attributes.
func (c *Cluster) Capacity(n *Node) cib.Pairs {
	var pairs cib.Pairs
	if n.status != nil {
		pairs = n.status.Utilization
	}
	if n.config != nil {
		pairs = n.config.Utilization.Fill(pairs, c.holdsNow)
	}
	return pairs
}

// addNode returns the node with a name, adding it if it is new.
func (c *Cluster) addNode(id, name string, kind NodeKind) *Node {
	if n := c.Node(name); n != nil {
		return n
	}
	n := &Node{index: len(c.nodes), id: id, name: name, kind: kind, discovery: true}
	c.nodes = append(c.nodes, n)
	c.nodeByName[strings.ToLower(name)] = n
	return n
}

func (c *Cluster) addNodes() {
	for i := range c.config.Nodes {
		config := &c.config.Nodes[i]
		if config.Name == "" {
			continue
		}
		kind := Controller
		if config.Remote {
			kind = Remote
		}
		n := c.addNode(config.ID, config.Name, kind)
		n.config, n.mode.Observer = config, config.Observer
	}
}

// linkNodes gives each node its status and its attributes, once the resources have added their nodes.
func (c *Cluster) linkNodes() {
	byID := make(map[string]*Node, len(c.nodes))
	for _, n := range c.nodes {
		byID[n.id] = n
	}
	for i := range c.status.Nodes {
		status := &c.status.Nodes[i]
		if n := cmp.Or(byID[status.ID], c.Node(status.Name)); n != nil {
			n.status = status
		}
	}
	c.elected = byID[c.status.ElectedID]
	slices.SortFunc(c.nodes, func(a, b *Node) int { return CompareNames(a.name, b.name) })
	for i, n := range c.nodes {
		n.index = i
		c.readAttributes(n)
	}
}

// readAttributes gathers a node's attributes. The permanent outrank the transient.
func (c *Cluster) readAttributes(n *Node) {
	var transient cib.Pairs
	if n.status != nil {
		transient = n.status.Attributes
	}
	attributes := make(map[string]string, len(transient)+6)
	for _, pair := range transient {
		attributes[pair.Name] = pair.Value
		c.readFailCount(n, pair)
	}
	if n.config != nil {
		for _, pair := range n.config.Attributes.Fill(nil, c.holdsNow) {
			attributes[pair.Name] = pair.Value
		}
	}
	attributes["#uname"], attributes["#id"], attributes["#kind"] = n.name, n.id, string(n.kind)
	attributes["#is_dc"] = strconv.FormatBool(n == c.elected)
	if name := c.options.ClusterName; name != "" {
		attributes["#cluster-name"] = name
	}
	if site := cmp.Or(attributes["site-name"], c.options.ClusterName); site != "" {
		attributes["#site-name"] = site
	}
	n.attributes = attributes
	if c.options.Health.Tracked {
		n.health = n.HealthUnder(c.options.Health)
	}
}

// HealthUnder sums the node's #health attributes, with the given scores for the colours.
func (n *Node) HealthUnder(colours cib.Health) cib.Score {
	// The sum is kept wide, so that it does not depend on the order of the attributes.
	sum := int64(colours.Base)
	for name, value := range n.attributes {
		if !strings.HasPrefix(name, "#health") {
			continue
		}
		score := cib.ScoreOr(value, 0)
		switch strings.ToLower(value) {
		case "red":
			score = colours.Red
		case "yellow":
			score = colours.Yellow
		case "green":
			score = colours.Green
		}
		if score <= -cib.Infinity {
			return -cib.Infinity
		}
		sum += int64(score)
	}
	return cib.Score(max(-int64(cib.Infinity), min(sum, int64(cib.Infinity))))
}

// NodeSet is a set of one cluster's nodes. Its zero value is empty.
type NodeSet []uint64

// Has reports whether a node is in the set.
func (s NodeSet) Has(n *Node) bool {
	word := n.index / 64
	return word < len(s) && s[word]&(1<<(n.index%64)) != 0
}

// Add puts a node in the set.
func (s *NodeSet) Add(n *Node) {
	word := n.index / 64
	for word >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[word] |= 1 << (n.index % 64)
}

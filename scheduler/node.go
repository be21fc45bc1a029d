package scheduler

import (
	"cmp"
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

type node struct {
	index    int32
	id, name string
	kind     NodeKind
	config   *cib.Node
	state    *cib.NodeState
	attrs    map[string]string
	failures map[string][]failCount

	// connection is the resource that reaches a remote or guest node.
	connection *resource
	// replica is set on a bundle's node, which runs nothing else.
	replica *replica

	online, pending, shutdown bool
	standby, standbyOnFail    bool
	doubtful                  bool
	maintenance, expectedUp   bool
	// unclean means that it must be fenced, for the reason given.
	unclean     bool
	fenceReason string
	// heard is true if it was online before this plan brought any connection up.
	heard bool
	// unseen is true while nothing is known of it.
	unseen bool
	// reset is true if a remote or guest node is fenced by this plan, and
	// wasFenced if it was fenced since it was last connected.
	reset, wasFenced bool
	// discovery is false if nothing is probed here.
	discovery bool
	health    cib.Score

	// running are the primitives that are active here.
	running []*resource
	// load counts the primitives that are placed here, and free is what they leave.
	load     int
	free     amounts
	capacity cib.Pairs

	fence, unfence *step
}

func (n *node) isRemote() bool { return n.kind != Controller }

// container returns the resource that holds a guest node, or nil.
func (n *node) container() *resource {
	if n.connection == nil {
		return nil
	}
	return n.connection.container
}

// host returns the node that a guest runs on now, or nil.
func (n *node) host() *node {
	if container := n.container(); container != nil {
		return container.current()
	}
	return nil
}

// usable reports whether a node can run resources at all.
func (n *node) usable() bool {
	return n.online && !n.shutdown && !n.unclean && !n.standby && !n.doubtful && !n.maintenance && (n.config == nil || !n.config.Observer)
}

func (c *cluster) node(name string) *node {
	if n := c.nodeByName[name]; n != nil {
		return n
	}
	return c.nodeByName[strings.ToLower(name)]
}

// addNode returns the node with a name, adding it if it is new.
func (c *cluster) addNode(id, name string, kind NodeKind) *node {
	if n := c.node(name); n != nil {
		return n
	}
	n := &node{id: id, name: name, kind: kind, discovery: true}
	c.nodes = append(c.nodes, n)
	c.nodeByName[strings.ToLower(name)] = n
	return n
}

func (c *cluster) addNodes() {
	for i := range c.config.Nodes {
		config := &c.config.Nodes[i]
		if config.Name == "" {
			continue
		}
		kind := Controller
		if config.Remote {
			kind = Remote
		}
		c.addNode(config.ID, config.Name, kind).config = config
	}
}

// linkNodes completes the list of nodes, once the resources have added theirs.
func (c *cluster) linkNodes() {
	byID := make(map[string]*node, len(c.nodes))
	for _, n := range c.nodes {
		byID[n.id] = n
	}
	for i := range c.status.Nodes {
		state := &c.status.Nodes[i]
		n := byID[state.ID]
		if n == nil {
			n = c.node(state.Name)
		}
		if n != nil {
			n.state = state
		}
	}
	c.elected = byID[c.status.ElectedID]
	slices.SortFunc(c.nodes, func(a, b *node) int { return CompareNames(a.name, b.name) })
	for i, n := range c.nodes {
		n.index = int32(i)
		c.readAttributes(n)
	}
}

// readAttributes gathers a node's attributes. The permanent outrank the transient.
func (c *cluster) readAttributes(n *node) {
	var transient cib.Pairs
	if n.state != nil {
		transient = n.state.Attributes
	}
	n.attrs = make(map[string]string, len(transient)+6)
	for _, pair := range transient {
		n.attrs[pair.Name] = pair.Value
		c.noteFailCount(n, pair)
	}
	if n.config != nil {
		for _, pair := range n.config.Attributes.Fill(nil, c.timely) {
			n.attrs[pair.Name] = pair.Value
		}
	}
	n.attrs["#uname"], n.attrs["#id"], n.attrs["#kind"] = n.name, n.id, string(n.kind)
	n.attrs["#is_dc"] = strconv.FormatBool(n == c.elected)
	if name := c.options.ClusterName; name != "" {
		n.attrs["#cluster-name"] = name
	}
	if site := cmp.Or(n.attrs["site-name"], c.options.ClusterName); site != "" {
		n.attrs["#site-name"] = site
	}
	if c.options.Health.Tracked {
		n.health = health(n.attrs, c.options.Health)
	}
}

// health sums a node's #health attributes.
func health(attrs map[string]string, colours cib.Health) cib.Score {
	sum, banned := int64(colours.Base), false
	for name, value := range attrs {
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
		sum, banned = sum+int64(score), banned || score <= -cib.Infinity
	}
	if banned {
		return -cib.Infinity
	}
	return cib.Score(max(-int64(cib.Infinity), min(sum, int64(cib.Infinity))))
}

// CompareNames sorts as people do: in any letter case, and node2 before node10.
func CompareNames(a, b string) int {
	for a != "" && b != "" {
		if i, j := digits(a), digits(b); i > 0 && j > 0 {
			x, y := strings.TrimLeft(a[:i], "0"), strings.TrimLeft(b[:j], "0")
			if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y), cmp.Compare(i, j)); order != 0 {
				return order
			}
			a, b = a[i:], b[j:]
			continue
		}
		if order := cmp.Compare(lower(a[0]), lower(b[0])); order != 0 {
			return order
		}
		a, b = a[1:], b[1:]
	}
	return cmp.Compare(len(a), len(b))
}

func digits(s string) (count int) {
	for count < len(s) && '0' <= s[count] && s[count] <= '9' {
		count++
	}
	return count
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// nodeSet is a set of nodes, by index.
type nodeSet []uint64

func (s nodeSet) has(n *node) bool {
	word := int(n.index / 64)
	return word < len(s) && s[word]&(1<<(n.index%64)) != 0
}

func (s *nodeSet) add(n *node) {
	word := int(n.index / 64)
	for word >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[word] |= 1 << (n.index % 64)
}

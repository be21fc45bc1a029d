package compat

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/internal/settings"
	"systole/ops"
)

const noCorosync = "there is no Corosync; see systole cluster --help"

// controllers returns this node's view of the membership, without the remote nodes.
func controllers(c *call) (api.Identity, error) {
	identity, err := api.Identify.Call(c.ctx, ops.Local(), api.None{})
	if err != nil {
		return identity, &failure{exitError, err}
	}
	identity.Nodes = slices.DeleteFunc(identity.Nodes, func(n api.Node) bool { return n.Remote })
	return identity, nil
}

func corosyncCmapctl() tool {
	return tool{
		summary:  "Show the cluster's name, nodes and tolerance as Corosync's keys.",
		operands: "[PREFIX]...",
		flags: []flag{
			{"-g --get", "Show exactly the keys that are named"},
			{"-b", ""},
			{"-s", unsupported(noCorosync)}, {"-d", unsupported(noCorosync)}, {"-D", unsupported(noCorosync)},
			{"-p", unsupported(noCorosync)}, {"-t", unsupported(noCorosync)}, {"-T", unsupported(noCorosync)},
			{"-m", unsupported(noCorosync)}, {"-C", unsupported(noCorosync)},
		},
		run: func(c *call) error {
			identity, err := controllers(c)
			if err != nil {
				return err
			}
			tolerance, err := c.tolerance()
			if err != nil {
				return err
			}
			lines, prefixes := corosyncKeys(identity, tolerance), c.args
			if len(prefixes) == 0 {
				prefixes = []string{""}
			}
			for _, prefix := range prefixes {
				if c.has("get") {
					prefix += " "
				}
				found := slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
					return !strings.HasPrefix(line, prefix)
				})
				if len(found) == 0 && c.has("get") {
					return exitf(exitError, "Can't get key %s. Error CS_ERR_NOT_EXIST", strings.TrimSpace(prefix))
				}
				c.printf("%s", strings.Join(found, ""))
			}
			return nil
		},
	}
}

// tolerance returns how long a node may be silent, which Corosync calls the token timeout.
func (c *call) tolerance() (time.Duration, error) {
	root, err := ops.Local().Abridged(c.ctx)
	if err != nil {
		return 0, &failure{exitError, err}
	}
	config, err := cib.ReadConfig(root)
	if err != nil {
		return 0, err
	}
	return config.Options(time.Now()).Tolerance, nil
}

// corosyncKeys lists the keys of Corosync's database. The nodes keep their order,
// since fence_scsi derives each node's reservation key from its position.
func corosyncKeys(identity api.Identity, tolerance time.Duration) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format+"\n", args...)) }
	add("totem.cluster_name (str) = %s", identity.Cluster)
	add("totem.token (u32) = %d", tolerance.Milliseconds())
	add("runtime.config.totem.token (u32) = %d", tolerance.Milliseconds())
	add("runtime.votequorum.two_node (u8) = %s", phrase.Either(len(identity.Nodes) == 2, "1", "0"))
	for position, node := range identity.Nodes {
		if node.Name == identity.Node {
			add("nodelist.local_node_pos (u32) = %d", position)
			add("runtime.votequorum.this_node_id (u32) = %s", node.ID)
		}
		add("nodelist.node.%d.name (str) = %s", position, node.Name)
		add("nodelist.node.%d.nodeid (u32) = %s", position, node.ID)
		for link, address := range node.Addresses {
			add("nodelist.node.%d.ring%d_addr (str) = %s", position, link, settings.HostOf(address))
		}
		add("runtime.members.%s.status (str) = %s", node.ID, phrase.Either(node.Online, "joined", "left"))
	}
	slices.Sort(lines)
	return lines
}

// ringID stands in for the id of Corosync's membership, which exporters compare between nodes to find a split.
// It is the first member's id and a number that depends only on who the members are.
func ringID(members []api.Node) string {
	digest := crc32.NewIEEE()
	for _, node := range members {
		fmt.Fprintln(digest, node.ID)
	}
	if len(members) == 0 {
		return "0.0"
	}
	return fmt.Sprintf("%s.%d", members[0].ID, digest.Sum32()%1_000_000)
}

func corosyncCfgtool() tool {
	return tool{
		summary: "Show this node's links, and which controllers it is in touch with.",
		flags: []flag{
			{"-s --status", "Show the links"},
			{"-b --brief", "With -s: give each link's status on one line"},
			{"-R --reload", "Accepted: there is no file to read again"},
			{"-k=NODE", unsupported("use systole fence")},
			{"-H", unsupported("use systemctl stop systole")},
		},
		run: func(c *call) error {
			if !c.has("status") && !c.has("reload") {
				return exitf(exitError, "give a command, such as -s; see --help")
			}
			identity, err := controllers(c)
			if err == nil && c.has("status") {
				c.showLinks(identity)
			}
			return err
		},
	}
}

// showLinks shows a peer as connected on every link while it is online: traffic takes whichever link works.
func (c *call) showLinks(identity api.Identity) {
	c.printf("Local node ID %s, transport systole\n", identity.ID)
	self := slices.IndexFunc(identity.Nodes, func(n api.Node) bool { return n.Name == identity.Node })
	if self < 0 {
		return
	}
	for link, address := range identity.Nodes[self].Addresses {
		brief, full := "", ""
		for i, node := range identity.Nodes {
			mark, state := phrase.Either(node.Online, "3", "1"), phrase.Either(node.Online, "connected", "disconnected")
			if i == self {
				mark, state = "n", "localhost"
			}
			brief, full = brief+mark, full+fmt.Sprintf("\t\tnodeid: %10s:\t%s\n", node.ID, state)
		}
		c.printf("LINK ID %d udp\n\taddr\t= %s\n", link, settings.HostOf(address))
		c.printf("\tstatus%s", phrase.Either(c.has("brief"), "\t= "+brief+"\n", ":\n"+full))
	}
}

func corosyncQuorumtool() tool {
	return tool{
		summary: "Show the quorum and the members. Exits with 2 if there is no quorum.",
		flags: []flag{
			{"-s --status", "Show the quorum and the members (the default)"},
			{"-l --list", "Show only the members"},
			{"-p", "Accepted: there is no quorum device to show"},
			{"-m", unsupported("use systole status --watch")},
			{"-e=VOTES", unsupported("use systole cluster force")},
			{"-v=VOTES", unsupported("each controller has one vote")},
		},
		run: runQuorumtool,
	}
}

func runQuorumtool(c *call) error {
	identity, err := controllers(c)
	if err != nil {
		return err
	}
	expected := len(identity.Nodes)
	members := slices.DeleteFunc(identity.Nodes, func(n api.Node) bool { return !n.Online && n.Name != identity.Node })
	if !c.has("list") {
		// The survivor of a pair goes on alone once it has fenced its peer.
		needed, quorate, flags := strconv.Itoa(min(expected/2+1, len(members))), "Yes", "Quorate "
		if !identity.Quorate {
			needed, quorate, flags = strconv.Itoa(expected/2+1)+" Activity blocked", "No", ""
		}
		c.printf("Quorum information\n------------------\nDate:             %s\nQuorum provider:  systole\n",
			time.Now().Format(time.ANSIC))
		c.printf("Nodes:            %d\nNode ID:          %s\n", len(members), identity.ID)
		c.printf("Ring ID:          %s\nQuorate:          %s\n\n", ringID(members), quorate)
		c.printf("Votequorum information\n----------------------\nExpected votes:   %d\nHighest expected: %[1]d\n", expected)
		c.printf("Total votes:      %d\nQuorum:           %s\nFlags:            %s\n", len(members), needed, flags)
	}
	title, device := "", ""
	if c.has("p") {
		title, device = "    Qdevice", "         NR"
	}
	c.printf("\nMembership information\n----------------------\n    Nodeid      Votes%s Name\n", title)
	for _, node := range members {
		if node.Name == identity.Node {
			node.Name += " (local)"
		}
		c.printf("%10s %10d%s %s\n", node.ID, 1, device, node.Name)
	}
	if !identity.Quorate && !c.has("list") {
		return exitCode(2)
	}
	return nil
}

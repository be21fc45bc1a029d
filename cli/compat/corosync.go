package compat

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/internal/api"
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

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

func corosyncCmapctl() tool {
	return tool{
		summary:  "Show the cluster's name and nodes as Corosync's keys.",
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
			lines, prefixes := corosyncKeys(identity), c.args
			if len(prefixes) == 0 {
				prefixes = []string{""}
			}
			for _, prefix := range prefixes {
				if c.has("get") {
					prefix += " "
				}
				found := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, prefix) })
				if len(found) == 0 && c.has("get") {
					return exitf(exitError, "Can't get key %s. Error CS_ERR_NOT_EXIST", strings.TrimSpace(prefix))
				}
				c.printf("%s", strings.Join(found, ""))
			}
			return nil
		},
	}
}

// corosyncKeys keeps the nodes in their order: fence_scsi makes each node's reservation key from its position.
func corosyncKeys(identity api.Identity) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format+"\n", args...)) }
	add("totem.cluster_name (str) = %s", identity.Cluster)
	for position, node := range identity.Nodes {
		if node.Name == identity.Node {
			add("nodelist.local_node_pos (u32) = %d", position)
			add("runtime.votequorum.this_node_id (u32) = %s", node.ID)
		}
		add("nodelist.node.%d.name (str) = %s", position, node.Name)
		add("nodelist.node.%d.nodeid (u32) = %s", position, node.ID)
		for link, address := range node.Addresses {
			add("nodelist.node.%d.ring%d_addr (str) = %s", position, link, hostOf(address))
		}
		add("runtime.members.%s.status (str) = %s", node.ID, map[bool]string{true: "joined", false: "left"}[node.Online])
	}
	slices.Sort(lines)
	return lines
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
		c.printf("Quorum information\n------------------\nDate:             %s\nQuorum provider:  systole\n", time.Now().Format(time.ANSIC))
		c.printf("Nodes:            %d\nNode ID:          %s\nQuorate:          %s\n\n", len(members), identity.ID, quorate)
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

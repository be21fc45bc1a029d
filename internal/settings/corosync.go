package settings

import (
	"fmt"
	"net"

	"systole/internal/durable"
	"systole/internal/paths"
)

// NodeListName is the name, in [paths.Root.Settings], of the list of nodes in Corosync's format. pcs learns the
// nodes' names from /etc/corosync/corosync.conf, which "systole compat link" makes a link to this file.
const NodeListName = "corosync.conf"

// SaveNodeList writes the list of nodes that pcs reads. It has no totem version, so that Corosync refuses to form
// a second cluster from it.
func (s *Settings) SaveNodeList(root paths.Root) error {
	text := fmt.Appendf(nil, "# Made from %s, for pcs to read. Systole does not read it.\n", FileName)
	text = fmt.Appendf(text, "totem {\n    cluster_name: %s\n}\n\nnodelist {\n", s.Cluster)
	for _, node := range Workers(s.Controllers) {
		text = fmt.Appendf(text, "    node {\n        name: %s\n        nodeid: %s\n", node.Name, node.ID)
		for link, address := range node.Addresses {
			text = fmt.Appendf(text, "        ring%d_addr: %s\n", link, HostOf(address))
		}
		text = append(text, "    }\n"...)
	}
	return durable.WriteFile(root.Settings(NodeListName), append(text, "}\n"...), 0o644)
}

// HostOf returns an ADDRESS[:PORT] without its port.
func HostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

package define

import (
	"errors"
	"net"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/settings"
	"systole/ops"
)

// Remote describes a remote or guest node.
type Remote struct {
	Name string
	// Address is ADDRESS[:PORT][,ADDRESS...], or empty if the name is the address.
	Address string
	// Guest is the resource that runs the machine, for a guest node.
	Guest string
}

// AddRemote adds a connection to a remote node, or makes a resource a guest node.
func (d *Document) AddRemote(r Remote) error {
	server, port, err := splitServers(r.Address)
	if err != nil {
		return api.Errorf(api.CodeInvalid, "%s: %v", r.Name, err)
	}
	_, _, absent := d.connection(r.Name)
	for node := range d.Section("nodes").Named("node") {
		if strings.EqualFold(node.Get("uname"), r.Name) && node.Get("type") != "remote" {
			absent = nil
		}
	}
	if absent == nil {
		return api.Errorf(api.CodeInvalid, "there is a node %s already", r.Name)
	}
	if err := errors.Join(settings.CheckNodeName(r.Name), d.Claim(r.Name)); err != nil {
		return api.Errorf(api.CodeInvalid, "%v", err)
	}
	if r.Guest != "" {
		machine, _, err := d.Find("primitive", r.Guest, "primitive")
		if err != nil {
			return err
		}
		if present := d.Values(machine, cib.MetaAttributes).Get("remote-node"); present != "" {
			return api.Errorf(api.CodeInvalid, "%s is the guest node %s already", r.Guest, present)
		}
		d.SetPairs(machine, cib.MetaAttributes, guestMeta(r.Name, server, port))
		return nil
	}
	d.EnsureSection("resources").Append(d.Primitive(cib.RemoteConnection(r.Name, server, port)))
	return nil
}

func guestMeta(name, server, port string) cib.Pairs {
	return cib.Pairs{{Name: "remote-node", Value: name}, {Name: "remote-addr", Value: server}, {Name: "remote-port", Value: port}}
}

// splitServers splits a list of addresses into the hosts and their common port. The port is empty if it is the default.
func splitServers(list string) (servers, port string, err error) {
	var hosts []string
	for address := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		if address, err = settings.RemoteAddress(address, port); err != nil {
			return "", "", err
		}
		host, own, _ := net.SplitHostPort(address)
		if len(hosts) > 0 && own != port {
			return "", "", api.Errorf(api.CodeInvalid,
				"a node listens on one port, not on %s and %s; give it with the first address", port, own)
		}
		hosts, port = append(hosts, host), own
	}
	if port == settings.DefaultRemotePort {
		port = ""
	}
	return strings.Join(hosts, ","), port, nil
}

// connection returns the resource that defines a remote or guest node, and whether the node is a guest.
func (d *Document) connection(name string) (resource *cib.Element, guest bool, err error) {
	for e := range d.Section("resources").Walk() {
		guest := d.Values(e, cib.MetaAttributes).Get("remote-node") == name
		if name != "" && (guest || e.ID() == name && ops.AgentOf(e).IsConnection()) {
			return e, guest, nil
		}
	}
	return nil, false, ops.NotFound("remote or guest node", name, nil)
}

// DrainRemote has a remote or guest node's resources moved away, and a remote's connection stopped.
func (d *Document) DrainRemote(name string) error {
	resource, guest, err := d.connection(name)
	if err != nil {
		return err
	}
	if !guest {
		d.SetPairs(resource, cib.MetaAttributes, cib.Pairs{{Name: "target-role", Value: "Stopped"}})
		return nil
	}
	node, err := d.Node(name)
	if err == nil {
		d.SetPairs(node, cib.InstanceAttributes, cib.Pairs{{Name: "standby", Value: "on"}})
	}
	return err
}

// RemoveRemote removes a remote or guest node, with its attributes and the
// constraints and fence levels that name it. A guest's machine stays.
func (d *Document) RemoveRemote(name string) error {
	resource, guest, err := d.connection(name)
	if err != nil {
		return err
	}
	for section, attribute := range map[string]string{"nodes": "uname", "constraints": "node", "fencing-topology": "target"} {
		if parent := d.Section(section); parent != nil {
			parent.Children = slices.DeleteFunc(parent.Children, func(e *cib.Element) bool { return e.Get(attribute) == name })
		}
	}
	if guest {
		d.SetPairs(resource, cib.MetaAttributes, append(guestMeta("", "", ""), cib.Pair{Name: "remote-connect-timeout"}))
		return nil
	}
	return d.Remove("remote node", name, "primitive")
}

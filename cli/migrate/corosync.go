package migrate

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/settings"
)

// maxCorosyncDepth bounds the nesting of sections.
const maxCorosyncDepth = 16

// parseCorosync reads corosync.conf as a tree: sections are elements, and keys their attributes.
func parseCorosync(text string) (*cib.Element, error) {
	open := []*cib.Element{{}}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		section := open[len(open)-1]
		name, opens := strings.CutSuffix(line, "{")
		key, value, assigns := strings.Cut(line, ":")
		switch {
		case line == "" || line[0] == '#':
		case opens && len(open) > maxCorosyncDepth:
			return nil, fmt.Errorf("line %d: sections nest deeper than the limit of %d", i+1, maxCorosyncDepth)
		case opens:
			inner := section.Add(strings.ToLower(strings.TrimSpace(name)))
			inner.Line, open = i+1, append(open, inner)
		case line == "}" && len(open) > 1:
			open = open[:len(open)-1]
		case assigns:
			key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
			isNumeric := slices.Contains([]string{"token", "token_coefficient", "nodeid"}, key)
			if _, err := strconv.ParseUint(value, 10, 32); err != nil && isNumeric {
				return nil, fmt.Errorf("line %d: %s is %q, but must be a whole number, with nothing after it", i+1, key, value)
			}
			section.Set(key, value)
		default:
			return nil, fmt.Errorf("line %d: expected KEY: VALUE, SECTION { or the } of an open section", i+1)
		}
	}
	if last := open[len(open)-1]; len(open) > 1 {
		return nil, fmt.Errorf("line %d: the section %s is never closed", last.Line, last.Name)
	}
	return open[0], nil
}

// readControllers keeps the nodes' ids, which the CIB refers to, and their order,
// from which fence_scsi makes its keys.
func readControllers(conf, document *cib.Element) (controllers []settings.Controller, err error) {
	totem, known := conf.Child("totem"), document.Child("configuration").Child("nodes")
	for node := range conf.Child("nodelist").Named("node") {
		c := listedController(node, totem, known)
		if c.ID == "" || len(c.Addresses) == 0 {
			return nil, fmt.Errorf("line %d: the node needs a ring0_addr, and a nodeid unless that is an IPv4 address", node.Line)
		}
		controllers = append(controllers, c)
	}
	if len(controllers) == 0 {
		// With multicast, Corosync needs no list: the members are those that the CIB has recorded.
		for node := range known.Named("node") {
			if name := node.Get("uname"); node.Get("type") != "remote" {
				address := cmp.Or(addressInID(node.ID(), totem), name)
				controllers = append(controllers, settings.Controller{Name: name, ID: node.ID(), Addresses: []string{address}})
			}
		}
	}
	if len(controllers) == 0 {
		return nil, errors.New("there is no nodelist, and the CIB has no nodes; list each with its name, nodeid and ring0_addr")
	}
	return controllers, nil
}

// listedController reads one entry of the nodelist. What the entry leaves out comes from the CIB's <nodes>.
func listedController(node, totem, known *cib.Element) settings.Controller {
	first := node.Get("ring0_addr")
	c := settings.Controller{Name: node.Get("name"), ID: cmp.Or(node.Get("nodeid"), idOfAddress(first, totem))}
	for link := range settings.MaxLinks {
		if address := node.Get("ring" + strconv.Itoa(link) + "_addr"); address != "" {
			c.Addresses = append(c.Addresses, address)
		}
	}
	for entry := range known.Named("node") {
		if entry.Get("uname") == cmp.Or(c.Name, first) || c.Name == "" && entry.ID() == c.ID {
			c.Name, c.ID = entry.Get("uname"), entry.ID()
		}
	}
	c.Name = cmp.Or(c.Name, first)
	return c
}

// highBit is what clear_node_high_bit takes out of an id, to keep it positive as a signed number.
const highBit = 1 << 31

// idOfAddress returns the id that Corosync gives a node that has none: its IPv4 address as a number.
func idOfAddress(text string, totem *cib.Element) string {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.Is4() {
		return ""
	}
	id := binary.BigEndian.Uint32(address.AsSlice())
	if cib.BoolOr(totem.Get("clear_node_high_bit"), false) {
		id &^= highBit
	}
	return strconv.FormatUint(uint64(id), 10)
}

// addressInID undoes idOfAddress for a node in the network of the first bindnetaddr. It returns "" for any other id.
func addressInID(id string, totem *cib.Element) string {
	number, err := strconv.ParseUint(id, 10, 32)
	network, badNetwork := netip.ParseAddr(totem.Child("interface").Get("bindnetaddr"))
	if err != nil || badNetwork != nil {
		return ""
	}
	for _, candidate := range [...]uint32{uint32(number), uint32(number) | highBit} {
		address := netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, candidate)))
		// The file gives no netmask, so only the first byte can be compared.
		if netip.PrefixFrom(network, 8).Contains(address) && idOfAddress(address.String(), totem) == id {
			return address.String()
		}
	}
	return ""
}

// tokenTimeout is how long Corosync waits for a silent node, or 0 if that was left to its default.
func tokenTimeout(conf *cib.Element, nodes int) time.Duration {
	totem := conf.Child("totem")
	if totem.Get("token") == "" {
		return 0
	}
	milliseconds := func(text string) time.Duration { return cib.DurationOr(text+"ms", 0) }
	return milliseconds(totem.Get("token")) +
		time.Duration(max(nodes-2, 0))*milliseconds(cmp.Or(totem.Get("token_coefficient"), "650"))
}

// checkQuorum reports the ways of voting that Systole does not have.
func (r *Report) checkQuorum(conf *cib.Element) {
	const place = "corosync.conf"
	if conf.Child("nodelist").Child("node") == nil {
		r.note(place, "there is no nodelist, so the nodes are those in the CIB, each with one address; check the addresses above")
	}
	quorum := conf.Child("quorum")
	if quorum.Child("device") != nil {
		r.block(place, "a quorum device (qdevice) needs Corosync; remove it, and add a witness afterwards: "+
			"systole cluster node add NAME=ADDRESS --witness")
	}
	for node := range conf.Child("nodelist").Named("node") {
		if votes := node.Get("quorum_votes"); votes != "" && votes != "1" {
			r.block(place, "the node on line %d has quorum_votes: %s, but each of Systole's controllers has one vote; "+
				"remove the setting", node.Line, votes)
		}
	}
	if quorum == nil {
		return
	}
	for _, setting := range quorum.Attrs {
		switch {
		case setting.Name == "provider" || setting.Name == "two_node" || setting.Value == "0":
		case setting.Name == "expected_votes" && setting.Value == strconv.Itoa(len(r.settings.Controllers)):
		default:
			r.note(place, "%s is not carried over: quorum is a majority of the controllers, "+
				"and in a pair the node that has fenced the other", setting.Name)
		}
	}
}

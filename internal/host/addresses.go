// Package host is what Systole's commands need to know of the machine itself, and do to it:
// its addresses, the agent's unit, and the agent's files.
package host

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"systole/internal/settings"
)

// Addresses returns the machine's IP addresses, those of loopback included.
func Addresses() (own []netip.Addr) {
	all, _ := net.InterfaceAddrs() // A machine that cannot tell has none that anything could use.
	for _, address := range all {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

// ipOf returns the IP address in a HOST:PORT, unless the host is a name.
func ipOf(endpoint string) (netip.Addr, bool) {
	parsed, err := netip.ParseAddrPort(endpoint)
	return parsed.Addr().WithZone(""), err == nil
}

func holds(own []netip.Addr, ip netip.Addr) bool { return ip.IsLoopback() || slices.Contains(own, ip) }

// Foreign lists those of a controller's IP addresses that are not among a machine's own.
func Foreign(own []netip.Addr, c settings.Controller) (foreign []string) {
	for _, endpoint := range c.MeshAddresses() {
		if ip, literal := ipOf(endpoint); literal && !holds(own, ip) {
			foreign = append(foreign, ip.String())
		}
	}
	return foreign
}

// CheckAddresses returns an error if a controller that is meant to run
// on this machine has an address that the machine lacks.
func CheckAddresses(own []netip.Addr, self settings.Controller) error {
	foreign := Foreign(own, self)
	if len(foreign) == 0 {
		return nil
	}
	return fmt.Errorf("%s is given the address %s, but this machine has only %s", self.Name, strings.Join(foreign, ", "), list(own))
}

// ErrStranger means that a machine has neither the name nor an address of any controller.
var ErrStranger = errors.New("this machine is none of the controllers")

// CheckPlace returns an error unless a machine's host name is that of a
// controller, and the machine has that controller's addresses.
func CheckPlace(cluster *settings.Settings, hostname string, own []netip.Addr) error {
	self, unnamed := cluster.Self(hostname)
	if unnamed == nil {
		return CheckAddresses(own, self)
	}
	for _, c := range cluster.Controllers {
		for _, endpoint := range c.MeshAddresses() {
			if ip, literal := ipOf(endpoint); literal && holds(own, ip) {
				return fmt.Errorf("%s is this machine's address, but its host name is %s, not %s; a node must have its host's name",
					ip, hostname, c.Name)
			}
		}
	}
	return fmt.Errorf("%w: %w", ErrStranger, unnamed)
}

func routable(own []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(own), func(ip netip.Addr) bool { return !ip.IsGlobalUnicast() })
}

func list(own []netip.Addr) string {
	var texts []string
	for _, ip := range routable(own) {
		texts = append(texts, ip.String())
	}
	if len(texts) == 0 {
		return "loopback"
	}
	return strings.Join(texts, ", ")
}

// MainAddress returns the address by which other machines most likely reach this one: its only one,
// or else that of its default route.
func MainAddress() (string, error) {
	own := routable(Addresses())
	if len(own) == 1 {
		return own[0].String(), nil
	}
	// Connecting a UDP socket only consults the routing table. These are documentation addresses, and nothing is sent.
	for _, elsewhere := range []string{"203.0.113.1:9", "[2001:db8:ffff::1]:9"} {
		if conn, err := net.Dial("udp", elsewhere); err == nil {
			defer conn.Close()
			return LocalAddress(conn), nil
		}
	}
	return "", fmt.Errorf("this machine has no default route, and has %s; choose with --address", list(own))
}

// LocalAddress returns the IP address of this end of a connection.
func LocalAddress(conn net.Conn) string {
	address, _, _ := net.SplitHostPort(conn.LocalAddr().String())
	return address
}

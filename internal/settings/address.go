package settings

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// DefaultPort takes the mesh's connections on TCP, and gossip on UDP.
	DefaultPort = 5410
	// MaxLinks bounds the addresses of one node.
	MaxLinks = 8
)

type link struct {
	host string
	port int
}

func parseLink(address string) (link, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = address, strconv.Itoa(DefaultPort)
		if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
			host = host[1 : len(host)-1]
		}
	}
	number, err := strconv.Atoi(port)
	if err != nil || number < 1 || number > 65535 {
		return link{}, fmt.Errorf("the port in %q must be a number from 1 to 65535", address)
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case err == nil && (ip.IsUnspecified() || ip.IsMulticast()):
		return link{}, fmt.Errorf("%q is not the address of one machine", address)
	case err == nil:
		return link{ip.Unmap().String(), number}, nil
	case !isName(host) || strings.Trim(host, "0123456789.") == "":
		return link{}, fmt.Errorf("%q is neither an IP address nor a host name", address)
	}
	return link{strings.ToLower(host), number}, nil
}

// MeshAddresses returns the host:port of each link, for streams over TCP and datagrams over UDP.
func (c Controller) MeshAddresses() []string {
	var endpoints []string
	for _, address := range c.Addresses {
		if l, err := parseLink(address); err == nil {
			endpoints = append(endpoints, net.JoinHostPort(l.host, strconv.Itoa(l.port)))
		}
	}
	return endpoints
}

// Binds returns what a node must listen on to be reached at its host:port addresses. An IP address is
// bound as it is, so that nodes can share a machine. For a host name, every interface is bound: a node
// often resolves its own name to loopback, and the name service may not be up yet.
func Binds(addresses []string) []string {
	var specific, wildcard []string
	for _, address := range addresses {
		host, port, _ := net.SplitHostPort(address)
		if _, err := netip.ParseAddr(host); err == nil || host == "localhost" {
			specific = append(specific, address)
		} else if !slices.Contains(wildcard, ":"+port) {
			wildcard = append(wildcard, ":"+port)
		}
	}
	specific = slices.DeleteFunc(specific, func(address string) bool {
		return slices.Contains(wildcard, address[strings.LastIndex(address, ":"):])
	})
	return append(specific, wildcard...)
}

// ListenConfig listens also on an address that no interface has yet.
func ListenConfig() *net.ListenConfig {
	return &net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var err error
		controlErr := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_FREEBIND, 1) })
		return errors.Join(controlErr, err)
	}}
}

package watch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// addressName spells an address, with or without its prefix length, in one way. Any other text stays as it is.
func addressName(text string) string {
	bare, _, _ := strings.Cut(text, "/")
	if address, err := netip.ParseAddr(bare); err == nil {
		return address.String()
	}
	return text
}

func (w *Watcher) listenToNetwork() error {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return fmt.Errorf("opening a netlink socket: %w", err)
	}
	groups := uint32(unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR)
	if err := unix.Bind(socket, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		return errors.Join(fmt.Errorf("subscribing to changes of addresses: %w", err), unix.Close(socket))
	}
	buffer := make([]byte, 32<<10)
	return w.handle(socket, unix.EPOLLIN, func() {
		length, err := unix.Read(socket, buffer)
		if err != nil {
			return // Events were lost, and are left to the monitors' intervals.
		}
		messages, _ := syscall.ParseNetlinkMessage(buffer[:length])
		for i := range messages {
			if name := lostIn(&messages[i]); name != "" {
				w.raiseNamed(name)
			}
		}
	})
}

// lostIn returns the address that a message says is gone, or the link that is gone or down, or "".
func lostIn(message *syscall.NetlinkMessage) (name string) {
	kind := message.Header.Type
	if kind == unix.RTM_NEWADDR || kind == unix.RTM_NEWLINK && linkRuns(message.Data) {
		return ""
	}
	attributes, _ := syscall.ParseNetlinkRouteAttr(message)
	for _, attribute := range attributes {
		address, _ := netip.AddrFromSlice(attribute.Value)
		switch {
		case kind != unix.RTM_DELADDR && attribute.Attr.Type == unix.IFLA_IFNAME:
			return unix.ByteSliceToString(attribute.Value)
		case kind == unix.RTM_DELADDR && attribute.Attr.Type == unix.IFA_LOCAL:
			return address.String()
		case kind == unix.RTM_DELADDR && attribute.Attr.Type == unix.IFA_ADDRESS:
			name = address.String() // On a link to one peer this is the peer's, and IFA_LOCAL follows.
		}
	}
	return name
}

// linkRuns reads the flags of a struct ifinfomsg.
func linkRuns(header []byte) bool {
	return len(header) >= unix.SizeofIfInfomsg && binary.NativeEndian.Uint32(header[8:])&unix.IFF_RUNNING != 0
}

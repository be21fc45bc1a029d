package boot

import (
	"bytes"
	"cmp"
	"hash/fnv"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// machine returns a number that is the same in each boot of this machine, and differs on a copy of its
// disk. It is made from what hypervisors give each copy anew: the firmware's UUID, and the address of a
// network card. It is never 0.
func machine() uint64 {
	uuid, _ := os.ReadFile("/sys/class/dmi/id/product_uuid") // many machines have none
	hash := fnv.New64a()
	hash.Write(uuid)
	hash.Write(stablestAddress(networkCards()))
	return max(1, hash.Sum64())
}

// card is a network interface's two hardware addresses. Bonding changes the current one, and
// the interfaces of containers have no permanent one.
type card struct{ permanent, current []byte }

// stablestAddress returns the lowest permanent address, so that the order in which the kernel finds
// the cards does not matter. If there is none, it returns the current address of the first interface.
func stablestAddress(cards []card) (address []byte) {
	for _, c := range cards {
		if c.permanent != nil && (address == nil || bytes.Compare(c.permanent, address) < 0) {
			address = c.permanent
		}
	}
	if at := slices.IndexFunc(cards, func(c card) bool { return c.current != nil }); address == nil && at >= 0 {
		address = cards[at].current
	}
	return address
}

// networkCards asks the kernel through netlink, since /sys may show another namespace's interfaces.
// If it cannot, the firmware's UUID alone names the machine.
func networkCards() (cards []card) {
	dump, dumpErr := syscall.NetlinkRIB(unix.RTM_GETLINK, unix.AF_UNSPEC)
	messages, err := syscall.ParseNetlinkMessage(dump)
	if cmp.Or(dumpErr, err) != nil {
		return nil
	}
	for i := range messages {
		attributes, _ := syscall.ParseNetlinkRouteAttr(&messages[i]) // the message that ends the dump has none
		var c card
		for _, a := range attributes {
			switch {
			case !isHardwareAddress(a.Value):
			case a.Attr.Type == unix.IFLA_PERM_ADDRESS:
				c.permanent = a.Value
			case a.Attr.Type == unix.IFLA_ADDRESS:
				c.current = a.Value
			}
		}
		cards = append(cards, c)
	}
	return cards
}

// isHardwareAddress is false for the all-zero addresses of loopback and of tunnels.
func isHardwareAddress(address []byte) bool {
	return len(address) >= 6 && slices.ContainsFunc(address, func(b byte) bool { return b != 0 })
}

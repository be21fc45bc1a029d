package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// prefixes are the networks, from the ranges that are set aside for documentation.
var prefixes = [...]string{"192.0.2", "198.51.100", "203.0.113"}

// ServiceAddress is an address on the first network that no node has.
const ServiceAddress = "192.0.2.250"

// AddressOn returns the node's address on a network, counted from 0.
func (n *Node) AddressOn(network int) string {
	return fmt.Sprintf("%s.%d", prefixes[network], n.number)
}

// port names the switch's end of the node's cable.
func (n *Node) port(network int) string { return fmt.Sprintf("p%d.%d", n.number, network) }

func (l *Lab) switchCommand(input string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input + "\n")
	return inside(l.switchPID, []string{"net"}, func() error {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("on the switch: %s: %w: %s", input, err, output)
		}
		return nil
	})
}

func (l *Lab) onSwitch(input string, argv ...string) {
	l.t.Helper()
	l.must(l.switchCommand(input, argv...))
}

// wire gives a booting node its cables. It keeps its hardware addresses from
// boot to boot, as its peers' caches expect.
func (n *Node) wire(pid int, off <-chan struct{}) {
	for network := range n.lab.options.Networks {
		port := n.port(network)
		// The cable of the boot before may not have gone yet.
		_ = n.lab.switchCommand("link delete "+port, "ip", "-batch", "-")
		if n.lab.options.Impairable {
			n.wireImpairable(network, pid, off)
			continue
		}
		n.lab.onSwitch(fmt.Sprintf("link add %s up master br%d type veth peer eth%[2]d address %s netns %d",
			port, network, n.hardwareAddress(network), pid), "ip", "-batch", "-")
	}
}

func (n *Node) hardwareAddress(network int) string {
	return fmt.Sprintf("02:00:00:00:%02x:%02x", network, n.number)
}

// Unplug drops the node's packets on those networks, or on all. Its own link stays up.
func (n *Node) Unplug(networks ...int) {
	n.lab.t.Helper()
	for _, network := range n.lab.orAll(networks) {
		n.setCable(network, "nomaster")
	}
}

// Plug undoes Unplug, as booting does too.
func (n *Node) Plug(networks ...int) {
	n.lab.t.Helper()
	for _, network := range n.lab.orAll(networks) {
		n.setCable(network, fmt.Sprint("master br", network))
	}
}

// setCable goes on if the node is being fenced at this moment, which takes its cables away.
func (n *Node) setCable(network int, setting string) {
	n.lab.t.Helper()
	if err := n.lab.switchCommand("link set "+n.port(network)+" "+setting, "ip", "-batch", "-"); err != nil {
		n.await(fmt.Sprintf("the power goes, which alone would explain: %v", err), n.boot.Load().off)
	}
}

func (l *Lab) orAll(networks []int) []int {
	if len(networks) > 0 {
		return networks
	}
	return []int{0, 1, 2}[:l.options.Networks]
}

// CutOneWay drops the packets from one node to another, until Heal. The sender
// sees no error, and a reboot does not mend it.
func (l *Lab) CutOneWay(from, to *Node) {
	l.t.Helper()
	l.onSwitch(dropRule(from, to), "nft", "-f", "-")
}

// Cut drops the packets between two nodes. Both still reach all others.
func (l *Lab) Cut(a, b *Node) {
	l.t.Helper()
	l.Partition([]*Node{a}, []*Node{b})
}

// Partition parts the sides from one another, all at the same instant. A node
// that is on no side still reaches all.
func (l *Lab) Partition(sides ...[]*Node) {
	l.t.Helper()
	var rules strings.Builder
	for i, side := range sides {
		for _, to := range slices.Concat(slices.Concat(sides[:i], sides[i+1:])...) {
			for _, from := range side {
				rules.WriteString(dropRule(from, to))
			}
		}
	}
	l.onSwitch(rules.String(), "nft", "-f", "-")
}

func dropRule(from, to *Node) string {
	return fmt.Sprintf("add rule bridge lab cuts iifname \"p%d.*\" oifname \"p%d.*\" drop\n", from.number, to.number)
}

// Heal undoes all cuts and partitions.
func (l *Lab) Heal() {
	l.t.Helper()
	l.onSwitch("flush chain bridge lab cuts", "nft", "-f", "-")
}

// Dial connects from the node to a numeric address or to one of its unix sockets.
func (n *Node) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = n.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Get fetches a URL with a numeric host as a client on the node would, within a second.
func (n *Node) Get(url string) (string, error) {
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DialContext: n.Dial, DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return string(body), err
}

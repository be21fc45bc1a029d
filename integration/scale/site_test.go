//go:build long

package scale

import (
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"systole/internal/testenv"
)

// site is what slows a farm down. The zero value is an ideal site.
type site struct {
	sync, roundTrip time.Duration
	busyCore        bool
}

var realSite = site{sync: 10 * time.Millisecond, roundTrip: 5 * time.Millisecond, busyCore: true}

// delayVariable makes this program the network's delay line, and says how long it holds each packet. The
// line is a process of its own, so that no packet waits for the thousand remotes to give up the processor.
const delayVariable = "FARM_DELAY"

func TestMain(m *testing.M) {
	if delay, err := time.ParseDuration(os.Getenv(delayVariable)); err == nil {
		log.Fatal(delayPackets(os.Stdin, delay))
	}
	m.Run()
}

// delayPackets gives each packet back to the tunnel that it came from, after a delay.
func delayPackets(tunnel *os.File, delay time.Duration) error {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	line := make(chan packet, 1<<16)
	go func() {
		for next := range line {
			time.Sleep(time.Until(next.due))
			_, _ = tunnel.Write(next.bytes) // as if lost on the way
		}
	}()
	for buffer := make([]byte, 1<<16); ; {
		size, err := tunnel.Read(buffer)
		if err != nil {
			return err
		}
		line <- packet{slices.Clone(buffer[:size]), time.Now().Add(delay)}
	}
}

// detour sends all loopback traffic out through the tunnel. What comes back in is delivered.
const detour = `
ip link set delay up mtu 65000 txqueuelen 30000
for setting in accept_local route_localnet; do echo 1 >/proc/sys/net/ipv4/conf/delay/$setting; done
for link in all delay; do echo 0 >/proc/sys/net/ipv4/conf/$link/rp_filter; done
ip route add 127.0.0.0/8 dev delay src 127.0.0.1 table 100
ip rule add preference 10 iif lo table 100
ip rule add preference 20 table local
ip rule delete preference 0`

const endDetour = `ip rule add preference 0 table local; ip rule delete preference 10; ip rule delete preference 20`

// build slows the network and the processor until the benchmark ends.
func (s site) build(b *testing.B) {
	if s.busyCore {
		keepRunning(b, exec.Command("sh", "-c", "while :; do :; done"))
	}
	if s.roundTrip == 0 {
		return
	}
	if links, _ := net.Interfaces(); sharesParentsNetwork(b) || len(links) != 1 {
		b.Fatal("delaying packets needs a new network namespace; see bench-remotes in the Makefile")
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	testenv.Must(b, err)
	request, err := unix.NewIfreq("delay")
	testenv.Must(b, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	testenv.Must(b, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	testenv.Must(b, unix.SetNonblock(fd, true))
	tunnel := os.NewFile(uintptr(fd), "delay")
	defer tunnel.Close()
	line := exec.Command("/proc/self/exe")
	line.Env, line.Stdin, line.Stderr = []string{delayVariable + "=" + (s.roundTrip / 2).String(), "GOMAXPROCS=1"}, tunnel, os.Stderr
	keepRunning(b, line)
	// A real network does not wait for the nodes' processor.
	testenv.Must(b, unix.Setpriority(unix.PRIO_PGRP, line.Process.Pid, -20))
	shell(b, detour)
	b.Cleanup(func() { shell(b, endDetour) })
}

func sharesParentsNetwork(b *testing.B) bool {
	own, err := os.Readlink("/proc/self/ns/net")
	testenv.Must(b, err)
	parents, err := os.Readlink("/proc/" + strconv.Itoa(os.Getppid()) + "/ns/net")
	testenv.Must(b, err)
	return own == parents
}

func shell(b *testing.B, script string) {
	if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func keepRunning(b *testing.B, command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	testenv.Must(b, command.Start())
	b.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
}

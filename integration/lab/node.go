package lab

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"systole/internal/testenv"
)

// Node is one machine of a lab.
type Node struct {
	// Name is its host name, and Address its address on the first network.
	Name, Address string

	lab    *Lab
	number int
	boot   atomic.Pointer[boot]
	agent  atomic.Pointer[Process]
	disk   disk
}

// boot is a node from power-on to power-off.
type boot struct {
	// pid is the host's id of the node's first process.
	pid int
	// cord is that process's input. Its second line cuts the power.
	cord io.Writer
	// dead is closed once nothing runs on the node, and off once the kernel has also let go of its disk.
	dead, off chan struct{}
}

// cut takes the node's power away, if it still has any.
func (b *boot) cut() { _, _ = io.WriteString(b.cord, "\n") }

func (n *Node) String() string { return n.Name }

// IsOn reports whether the node has power.
func (n *Node) IsOn() bool {
	b := n.boot.Load()
	return b != nil && !closed(b.off)
}

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// PowerOn boots the node with the disk that it had, and with its cables in. The
// agent is not started.
func (n *Node) PowerOn() {
	l := n.lab
	l.t.Helper()
	if n.IsOn() {
		l.t.Fatalf("%s is on already", n)
	}
	l.must(os.MkdirAll(l.path(n.Name), 0o755))
	log := n.openLog("boot")
	defer log.Close()

	first := n.bootCommand()
	for network := range l.options.Networks {
		first.Args = append(first.Args, n.AddressOn(network))
	}
	first.Dir, first.Stderr = "/", log
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		Setsid:     true, Pdeathsig: syscall.SIGKILL,
	}
	input, err := first.StdinPipe()
	l.must(err)
	output, err := first.StdoutPipe()
	l.must(err)

	// The node dies with the thread that started it, so that thread waits for it.
	b := &boot{cord: input, dead: make(chan struct{}), off: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(b.off)
		_ = onOwnThread(func() error { // a power cut is no error
			started <- first.Start()
			return first.Wait()
		})
	}()
	l.must(<-started)
	b.pid = first.Process.Pid
	n.wire(b.pid, b.off)
	_, _ = io.WriteString(input, "\n")
	// The first process says "up", and later "down".
	said := bufio.NewScanner(output)
	if !said.Scan() {
		l.t.Fatalf("%s did not boot", n)
	}
	go func() {
		said.Scan()
		close(b.dead)
	}()
	n.boot.Store(b)
	if l.options.Machines {
		n.awaitSystemd(b)
	}
}

// PowerOff cuts the node's power. Its peers get no word of it.
func (n *Node) PowerOff() {
	n.lab.t.Helper()
	if !n.IsOn() {
		return
	}
	b := n.boot.Load()
	b.cut()
	n.await("the power goes", b.off)
}

// AwaitOff waits until something, such as fencing, has powered the node off.
func (n *Node) AwaitOff() {
	n.lab.t.Helper()
	n.await("the node is powered off", n.boot.Load().off)
}

// Reboot cuts the power if it is on, boots the node and starts its agent.
func (n *Node) Reboot() {
	n.lab.t.Helper()
	n.PowerOff()
	n.PowerOn()
	n.StartAgent()
}

func (n *Node) await(what string, done <-chan struct{}) {
	n.lab.t.Helper()
	select {
	case <-done:
	case <-time.After(testenv.Patience):
		n.lab.t.Fatalf("%s: not within %s: %s", n, testenv.Patience, what)
	}
}

// Freeze stops all of the node's processes, as in a paused virtual machine. It
// can still be fenced.
func (n *Node) Freeze() { n.signalAll("STOP") }

// Thaw lets a frozen node go on.
func (n *Node) Thaw() { n.signalAll("CONT") }

// signalAll goes on if the node has no process, or has been fenced meanwhile.
func (n *Node) signalAll(signal string) { n.Try("sh", "-c", "kill -s "+signal+" -- -1") }

// StartAgent starts "systole agent", with more variables in its environment.
func (n *Node) StartAgent(variables ...string) {
	n.lab.t.Helper()
	n.agent.Store(n.Spawn("agent", append(append([]string{"env"}, variables...), "systole", "agent")...))
}

// Agent returns the agent that was started last, or nil.
func (n *Node) Agent() *Process { return n.agent.Load() }

// StopAgent asks the agent to leave the cluster, and waits until it has.
func (n *Node) StopAgent() {
	n.lab.t.Helper()
	n.Agent().Signal(syscall.SIGTERM)
	if code := n.Agent().Wait(); code != 0 {
		n.lab.t.Fatalf("%s: the agent ended with status %d", n, code)
	}
}

// Log returns all that a spawned program, such as "agent", has printed in all boots.
func (n *Node) Log(name string) string {
	n.lab.t.Helper()
	content, err := os.ReadFile(n.lab.path(n.Name, name+".log"))
	n.lab.must(err)
	return string(content)
}

func (n *Node) openLog(name string) *os.File {
	log, err := os.OpenFile(n.lab.path(n.Name, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	n.lab.must(err)
	return log
}

// Do runs f on a thread that sees the node's files and network. The goroutines
// that f starts do not. The test's own privileges stay, so f must keep to
// the folders that are the node's own.
func (n *Node) Do(f func() error) error {
	if !n.IsOn() {
		return fmt.Errorf("%s is off", n)
	}
	return inside(n.boot.Load().pid, []string{"net", "uts", "ipc", "pid", "mnt"}, func() error {
		if err := dropForbidden(); err != nil {
			return err
		}
		return f()
	})
}

package vm

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// powerSwitch is the device behind the agent fence_qemu, which each machine has. It never turns a machine on.
type powerSwitch struct {
	mu     sync.Mutex
	fenced []string
	broken atomic.Bool
}

// Fenced lists the machines that the power switch has turned off.
func (p *powerSwitch) Fenced() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.fenced)
}

// ForgetFenced empties that list.
func (p *powerSwitch) ForgetFenced() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fenced = nil
}

// BreakPowerSwitch makes the switch refuse everything but a monitor, or mends it.
func (p *powerSwitch) BreakPowerSwitch(broken bool) { p.broken.Store(broken) }

func (r *Rack) servePower() {
	var listener net.Listener
	r.must(r.Within(func() (err error) {
		listener, err = net.Listen("tcp", SwitchAddress+":7000")
		return err
	}))
	r.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				var action, name string
				if _, err := fmt.Fscanln(conn, &action, &name); err == nil {
					_, _ = fmt.Fprintln(conn, r.switchPower(action, r.Machine(name)))
				}
			}()
		}
	}()
}

func (p *powerSwitch) switchPower(action string, m *Machine) (exitCode int) {
	switch {
	case action == "monitor":
	case m == nil || p.broken.Load():
		return 1
	case action == "status" && !m.IsOn():
		return 2
	case action == "off", action == "reboot":
		m.PowerOff()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.fenced = append(p.fenced, m.Name)
	}
	return 0
}

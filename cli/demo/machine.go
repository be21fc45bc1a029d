package demo

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// What a machine's power switch can be asked. It answers with powerOn or powerOff.
const (
	powerOn     = "on"
	powerOff    = "off"
	powerStatus = "status"
	// powerUnplug turns the machine off, and ends the process that stands for it.
	powerUnplug = "unplug"
)

const switchTimeout = 30 * time.Second

// machine stands for one node's hardware. It is the ancestor of all that runs on
// the node, and adopts the orphans. It signals only its own children, whose
// process ids cannot be reused until it has reaped them, so it can end nothing else.
type machine struct {
	site site
	node string
	on   bool
}

// RunMachine boots a node of the demo in a folder, and serves its power switch.
// When tether ends before it has given a byte, the demo has died, and the machine goes too.
func RunMachine(ctx context.Context, folder, node string, tether io.Reader) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("adopt orphans: %w", err)
	}
	m := &machine{site: site(folder), node: node}
	listener, err := net.Listen("unix", m.site.powerSwitch(node))
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		if _, err := tether.Read(make([]byte, 1)); err != nil {
			cancel()
		}
	}()
	callers := make(chan net.Conn)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			callers <- conn
		}
	}()
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)

	defer m.cutPower()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-deaths:
			reap()
		case conn := <-callers:
			if m.answer(conn) == powerUnplug {
				return nil
			}
		}
	}
}

func (m *machine) answer(conn net.Conn) (request string) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(switchTimeout))
	request, _ = bufio.NewReader(io.LimitReader(conn, 64)).ReadString('\n')
	var err error
	switch request = strings.TrimSpace(request); request {
	case powerOn:
		err = m.boot()
	case powerOff, powerUnplug:
		m.cutPower()
	}
	switch {
	case err != nil:
		fmt.Fprint(conn, err)
	case m.on:
		fmt.Fprint(conn, powerOn)
	default:
		fmt.Fprint(conn, powerOff)
	}
	return request
}

// boot empties /run, as a real boot does, and starts the agent; or on the console's machine, the console.
func (m *machine) boot() error {
	if m.on {
		return nil
	}
	if err := os.RemoveAll(filepath.Dir(m.site.root(m.node).Run())); err != nil {
		return err
	}
	log, err := os.OpenFile(m.site.log(m.node), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	agent := exec.Command(m.site.binary(), "agent", "--node", m.node)
	agent.Env = m.site.environment(m.node)
	if m.node == consoleMachine {
		agent = exec.Command(m.site.binary(), "dashboard")
		agent.Env = m.site.environment(nodes()[0])
	}
	agent.Stdout, agent.Stderr = log, log
	if err := agent.Start(); err != nil {
		return err
	}
	m.on = true
	return agent.Process.Release()
}

// cutPower kills the children, and then the orphans that each leaves, until none is left.
func (m *machine) cutPower() {
	for reap() {
		for _, pid := range children() {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		time.Sleep(time.Millisecond)
	}
	m.on = false
}

// reap collects the children that have ended, and reports whether any others live.
func reap() bool {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		if pid == 0 || errors.Is(err, unix.ECHILD) {
			return pid == 0
		}
	}
}

func children() []int {
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "PID (NAME) STATE PARENT ...", and the name may hold anything.
		stat, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "stat"))
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 && fields[1] == self {
			pids = append(pids, pid)
		}
	}
	return pids
}

// power asks a node's switch for something, and returns whether the node is then on.
func (s site) power(node, request string) (on bool, err error) {
	conn, err := net.Dial("unix", s.powerSwitch(node))
	if err != nil {
		return false, fmt.Errorf("the power switch of %s does not answer: %w", node, err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(switchTimeout))
	fmt.Fprintln(conn, request)
	answer, err := io.ReadAll(conn)
	if state := string(answer); err == nil && state != powerOn && state != powerOff {
		err = fmt.Errorf("the power switch of %s says %q", node, answer)
	}
	return string(answer) == powerOn, err
}

package demo

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"systole/internal/paths"
	"systole/internal/settings"
)

//go:embed agents
var agents embed.FS

func nodes() []string { return []string{"n1", "n2", "n3"} }

// site is the folder that holds all of one demo.
type site string

func (s site) path(name ...string) string     { return filepath.Join(string(s), filepath.Join(name...)) }
func (s site) root(node string) paths.Root    { return paths.Root(s.path(node)) }
func (s site) log(node string) string         { return s.path(node + ".log") }
func (s site) powerSwitch(node string) string { return s.path(node + ".power") }
func (s site) binary() string                 { return s.path("bin", "systole") }
func (s site) fenceAgent() string             { return s.path("bin", "fence_demo") }
func (s site) agent(name string) string       { return s.path("ocf/resource.d/demo", name) }

// environment is all that a node's processes inherit, so that no variable of the
// user's can point them at another cluster.
func (s site) environment(node string) []string {
	return []string{
		paths.RootVariable + "=" + s.path(node),
		"OCF_ROOT=" + s.path("ocf"),
		"PATH=" + s.path("bin") + ":" + os.Getenv("PATH"),
	}
}

// furnish writes the program, the agents and each node's settings. The program is
// copied because "go run" deletes its own, which a kept demo still needs.
func (s site) furnish(ports []int) error {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	programs := map[string][]byte{s.binary(): program}
	for name, path := range map[string]string{"fence_demo": s.fenceAgent(), "web": s.agent("web"), "toy": s.agent("toy")} {
		programs[path], _ = agents.ReadFile("agents/" + name)
	}
	for path, content := range programs {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o700)); err != nil {
			return err
		}
	}
	var members []string
	for i, node := range nodes() {
		members = append(members, fmt.Sprintf("%s=127.0.0.1:%d", node, ports[i]))
	}
	first := s.root(nodes()[0])
	if err := settings.Setup(first, "demo", members); err != nil {
		return err
	}
	files, err := os.ReadDir(first.Settings())
	if err != nil {
		return err
	}
	for _, node := range nodes()[1:] {
		if err := os.MkdirAll(s.root(node).Settings(), 0o700); err != nil {
			return err
		}
		for _, file := range files {
			if err := os.Link(first.Settings(file.Name()), s.root(node).Settings(file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// freePorts returns n loopback ports, each free together with the next, on TCP and
// UDP. They lie below the range from which the kernel gives clients their ports,
// so that none is taken while its node is down.
func freePorts(n int) ([]int, error) {
	var held []io.Closer
	defer func() {
		for _, socket := range held {
			_ = socket.Close()
		}
	}()
	hold := func(port int) error {
		address := "127.0.0.1:" + strconv.Itoa(port)
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		held = append(held, listener)
		packets, err := net.ListenPacket("udp", address)
		if err == nil {
			held = append(held, packets)
		}
		return err
	}
	var ports []int
	var err error
	for range 100 * n {
		port := 20000 + 2*rand.N(6000)
		if err = errors.Join(hold(port), hold(port+1)); err == nil {
			if ports = append(ports, port); len(ports) == n {
				return ports, nil
			}
		}
	}
	return nil, fmt.Errorf("found no free port on 127.0.0.1: %w", err)
}

// Stop ends a demo that was kept, and removes its folder.
func Stop(folder string) error {
	s := site(folder)
	if _, err := os.Stat(s.fenceAgent()); err != nil {
		return fmt.Errorf("%s is not the folder of a demo: %w", folder, err)
	}
	for _, node := range append(nodes(), consoleMachine) {
		_, _ = s.power(node, powerUnplug) // a machine that does not answer has gone already
	}
	return os.RemoveAll(folder)
}

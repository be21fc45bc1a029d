//go:build long

// Package scale measures clusters with hundreds of remote nodes, on loopback.
//
// The controllers are real agent processes. The remotes are real agents too, with
// their own links and executors, but share the test's process, and their
// resources are run by a driver that does no work.
package scale

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"systole/agent/remote"
	"systole/cib"
	"systole/executor/driver"
	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/testenv"
	"systole/ops"
	"systole/ops/define"
)

// fenceAgent asks the test to end a node, and waits until it has.
const fenceAgent = `#!/bin/sh
while IFS='=' read -r key value; do
	case $key in action) action=$value ;; nodename) node=$value ;; esac
done
cd "$SYSTOLE_ROOT/.." || exit 1
case $action in
off | reboot)
	mkfifo "ended-$node-$$"
	echo "$node ended-$node-$$" >power
	read -r _ <"ended-$node-$$"
	;;
status) [ ! -e "off-$node" ] || exit 2 ;;
metadata) echo '<resource-agent name="fence_farm"><parameters><parameter name="plug"/></parameters>
  <actions><action name="off"/><action name="reboot"/>
  <action name="status"/><action name="monitor"/></actions></resource-agent>' ;;
esac
`

// patience bounds each wait for the cluster.
const patience = 10 * time.Minute

type farm struct {
	b           *testing.B
	site        site
	folder      string
	binary      string
	controllers []string
	addresses   map[string]bool

	mutex     sync.Mutex
	processes map[string]*os.Process
	// switches ends each node that is on.
	switches map[string]func()
	fenced   map[string]time.Time
	// owners has the node of each running resource, and started when it began there.
	owners  map[string]string
	started map[string]time.Time
}

func (f *farm) must(err error) {
	f.b.Helper()
	if err != nil {
		f.b.Fatal(err)
	}
}

func (f *farm) root(node string) paths.Root { return paths.Root(filepath.Join(f.folder, node)) }

func (f *farm) cluster(node string) *ops.Cluster { return ops.Live(api.Local(f.root(node).Socket())) }

func newFarm(b *testing.B, controllers int, where site) *farm {
	f := &farm{
		b: b, site: where, binary: lab.Binary(b),
		addresses: map[string]bool{}, processes: map[string]*os.Process{}, switches: map[string]func(){},
		fenced: map[string]time.Time{}, owners: map[string]string{}, started: map[string]time.Time{},
	}
	where.build(b)
	// Most of what the nodes write belongs under /run, which is memory.
	var err error
	f.folder, err = os.MkdirTemp("/dev/shm", "farm")
	f.must(err)
	b.Cleanup(f.close)
	var nodes []string
	for i := range controllers {
		f.controllers = append(f.controllers, fmt.Sprint("c", i+1))
		nodes = append(nodes, f.controllers[i]+"="+testenv.Loopback())
	}
	f.must(settings.Setup(f.root("template"), "farm", nodes))
	sbin := filepath.Join(f.folder, "template/usr/sbin")
	f.must(os.MkdirAll(sbin, 0o755))
	f.must(os.WriteFile(filepath.Join(sbin, "fence_farm"), []byte(fenceAgent), 0o755))
	f.servePower()
	for _, name := range f.controllers {
		f.must(os.CopyFS(string(f.root(name)), os.DirFS(string(f.root("template")))))
		// Raft's log stays on a real disk.
		f.must(os.MkdirAll(filepath.Dir(f.root(name).State()), 0o755))
		f.must(os.Symlink(b.TempDir(), f.root(name).State()))
		f.startProcess(name)
	}
	b.Cleanup(f.stopAll)
	f.elected()
	return f
}

func (f *farm) stopAll() {
	var stops sync.WaitGroup
	f.mutex.Lock()
	for name := range f.switches {
		stops.Go(func() { f.powerOff(name) })
	}
	f.mutex.Unlock()
	stops.Wait()
}

func (f *farm) close() {
	if f.b.Failed() || os.Getenv("LAB_KEEP") != "" {
		f.b.Logf("the logs are in %s", f.folder)
		return
	}
	f.must(os.RemoveAll(f.folder))
}

func (f *farm) startProcess(name string) {
	log, err := os.Create(filepath.Join(f.folder, name+".log"))
	f.must(err)
	defer log.Close()
	agent := exec.Command(f.binary, "agent", "--node", name)
	agent.Env, agent.Stderr = append(os.Environ(), paths.RootVariable+"="+string(f.root(name))), log
	agent.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if f.site.sync > 0 {
		f.must(lab.StartOnSlowDisk(f.b, agent, f.site.sync))
	} else {
		f.must(agent.Start())
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.processes[name] = agent.Process
	f.switches[name] = sync.OnceFunc(func() { _, _ = agent.Process.Kill(), agent.Wait() })
}

func (f *farm) powerOff(name string) {
	f.mutex.Lock()
	off := f.switches[name]
	f.mutex.Unlock()
	off()
	_ = os.WriteFile(filepath.Join(f.folder, "off-"+name), nil, 0o600)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for resource, owner := range f.owners {
		if owner == name {
			delete(f.owners, resource)
		}
	}
}

func (f *farm) servePower() {
	path := filepath.Join(f.folder, "power")
	f.must(syscall.Mkfifo(path, 0o600))
	requests, err := os.OpenFile(path, os.O_RDWR, 0)
	f.must(err)
	f.b.Cleanup(func() { _ = requests.Close() })
	go func() {
		for lines := bufio.NewScanner(requests); lines.Scan(); {
			node, reply, _ := strings.Cut(lines.Text(), " ")
			f.powerOff(node)
			f.mutex.Lock()
			f.fenced[node] = time.Now()
			f.mutex.Unlock()
			_ = os.WriteFile(filepath.Join(f.folder, reply), []byte("\n"), 0o600)
		}
	}()
}

// Run is the driver of all the remotes' resources.
func (f *farm) Run(_ context.Context, a *cib.Action) driver.Result {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	// A real remote has a processor of its own for its heartbeats. Here they would
	// queue behind the actions of all the others, so actions give way.
	runtime.Gosched()
	switch owner := f.owners[a.Resource]; {
	case a.Task == cib.TaskStart:
		if owner != "" && owner != a.Node {
			f.b.Errorf("%s was started on %s while it ran on %s", a.Resource, a.Node, owner)
		}
		f.owners[a.Resource], f.started[a.Resource] = a.Node, time.Now()
	case a.Task == cib.TaskStop && owner == a.Node:
		delete(f.owners, a.Resource)
	case a.Task == cib.TaskMonitor && owner != a.Node:
		return driver.Exit(cib.ExitNotRunning)
	}
	return driver.Result{}
}

// enrol gives a remote its credential, and returns where it will listen.
func (f *farm) enrol(name string) string {
	credential, err := api.IssueCredential.Call(f.b.Context(), f.cluster(f.controllers[0]), name)
	f.must(err)
	address := testenv.Loopback() + ":" + settings.DefaultRemotePort
	for f.addresses[address] {
		address = testenv.Loopback() + ":" + settings.DefaultRemotePort
	}
	f.addresses[address] = true
	_, err = settings.JoinAsRemote(f.root(name), credential, address)
	f.must(err)
	return address
}

func (f *farm) startShared(name string) {
	ctx, cancel := context.WithCancel(context.Background())
	var agent sync.WaitGroup
	agent.Go(func() {
		if err := remote.Run(ctx, remote.Config{Root: f.root(name), Logger: slog.New(slog.DiscardHandler), Agents: f}); err != nil {
			f.b.Error(err)
		}
	})
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.switches[name] = func() { cancel(); agent.Wait() }
}

func remoteName(i int) string { return "r" + strconv.Itoa(i) }

// startRemotes returns the addresses of so many remotes, which wait for a controller.
func (f *farm) startRemotes(count int) []string {
	addresses := make([]string, count)
	for i := range addresses {
		addresses[i] = f.enrol(remoteName(i))
		f.startShared(remoteName(i))
	}
	return addresses
}

// populate adds the remotes, each with its resources, in one commit. A resource
// may also run on the next remote, and is probed on only those two.
func (f *farm) populate(addresses []string, resourcesEach int) {
	remotes := len(addresses)
	f.edit(func(d *define.Document) error {
		resources, constraints := d.EnsureSection("resources"), d.EnsureSection("constraints")
		for i, address := range addresses {
			host, _, _ := strings.Cut(address, ":")
			resources.Append(f.parse(
				lab.Primitive(remoteName(i), "ocf:pacemaker:remote", "60s", "server", host, "reconnect_interval", "1h")))
			for j := range resourcesEach {
				id := fmt.Sprintf("app%d-%d", i, j)
				resources.Append(f.parse(lab.Primitive(id, "ocf:farm:Idle", "60s")))
				constraints.Append(
					f.parse(lab.Location(id, remoteName(i), "100")).Set("resource-discovery", "exclusive"),
					f.parse(lab.Location(id, remoteName((i+1)%remotes), "50")).Set("resource-discovery", "exclusive"))
			}
		}
		device := f.parse(lab.Trusted(lab.Primitive("power", "stonith:fence_farm", "", "pcmk_host_check", "none")))
		resources.Append(device)
		for _, name := range f.controllers {
			constraints.Append(f.parse(lab.Location("power", name, "1")).Set("resource-discovery", "exclusive"))
		}
		return nil
	})
}

func (f *farm) parse(text string) *cib.Element {
	e, err := cib.ParseString(text)
	f.must(err)
	return e
}

func (f *farm) edit(change func(*define.Document) error) {
	f.must(f.cluster(f.elected()).Edit(f.b.Context(), "set up a benchmark", func(root *cib.Element) error {
		return change(define.Open(root))
	}))
}

func (f *farm) await(what string, holds func() bool) {
	f.b.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.b.Fatalf("not within %s: %s", patience, what)
		}
	}
}

// elected waits for a node that says that it is the elected one.
func (f *farm) elected() (name string) {
	f.await("a node is elected", func() bool {
		return slices.ContainsFunc(f.controllers, func(candidate string) bool {
			identity, _ := api.Identify.Call(f.b.Context(), f.cluster(candidate), api.None{})
			name = candidate
			return identity.Quorate && identity.Elected == candidate
		})
	})
	return name
}

func (f *farm) settle() {
	ctx, cancel := context.WithTimeout(f.b.Context(), patience)
	defer cancel()
	f.must(f.cluster(f.elected()).Settle(ctx, nil))
}

// memory returns a figure of /proc/PID/status, such as VmRSS, in MiB.
func (f *farm) memory(node, field string) (mebibytes float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.processes[node].Pid))
	f.must(err)
	_, rest, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(rest, &mebibytes)
	f.must(err)
	return mebibytes / 1024
}

// expect checks how many resources run, and who has been fenced.
func (f *farm) expect(running int, fenced ...string) {
	f.b.Helper()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	slices.Sort(fenced)
	if got := slices.Sorted(maps.Keys(f.fenced)); len(f.owners) != running || !slices.Equal(got, fenced) {
		f.b.Fatalf("%d resources run and %v were fenced; want %d and %v", len(f.owners), got, running, fenced)
	}
}

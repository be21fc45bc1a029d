//go:build long

package clients

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"systole/integration/recipe"
	"systole/integration/vm"
	"systole/internal/testenv"
)

const (
	nfsAddress = "192.0.2.20"
	// writePause leaves emulated machines time for other work.
	writePause = 200 * time.Millisecond
	// handlersConstraint is the id under which DRBD's handler bars the peer.
	handlersConstraint = "drbd-fence-by-handler-nfs-nfs-drbd-clone"
)

// nfsPair is two servers and their client, each a virtual machine.
type nfsPair struct {
	*vm.Rack
	t       testing.TB
	servers []*vm.Machine
	visitor *vm.Machine
	writer  *recipe.Client
	// acknowledged is the number of the last record whose fsync has returned.
	acknowledged atomic.Int64
}

func TestTheNFSRecipe(t *testing.T) {
	for name, release := range map[string]string{"Debian12": "bookworm", "Debian13": "trixie"} {
		t.Run(name, func(t *testing.T) {
			p := newNFSPair(t, release)
			p.deploy()
			p.startWriter()
			p.switchOver()
			p.losePowerAndReturn()
			p.loseReplication()
			p.checkBothDisks()
		})
	}
}

func newNFSPair(t testing.TB, release string) *nfsPair {
	testenv.NeedProgram(t, "nft", "nftables")
	r := vm.New(t, vm.Options{Names: []string{"n1", "n2", "visitor"}, Disks: []vm.Disk{{MiB: 128}}, Image: vm.Image{
		Release:  release,
		Packages: []string{"drbd-utils", "nfs-kernel-server", "resource-agents", "e2fsprogs", "psmisc"},
		// The client has the same image and needs no server, and each daemon slows an emulated boot.
		Prepare: "systemctl disable nfs-server.service nfs-blkmap.service logd.service",
	}})
	testenv.Must(t, os.CopyFS(filepath.Join(r.Share, "recipe"), os.DirFS("../../examples/nfs-drbd")))
	r.Run("cp", "testdata/nfs_writer.py", r.Share)
	for _, m := range r.Machines {
		m.PowerOn()
	}
	p := &nfsPair{Rack: r, t: t, servers: r.Machines[:2], visitor: r.Machine("visitor")}
	t.Cleanup(p.logJournals)
	r.InstallSystole()
	r.StartCluster("files", p.servers...)
	r.Await("the cluster forms", func() bool {
		_, err := p.servers[0].Try("systole property set tolerance=20s dc-deadtime=10min fencing-timeout=5min")
		return err == nil
	})
	p.servers[0].Sh(`systole resource op defaults update timeout=5min
		systole fence create power fence_qemu pcmk_host_list=n1,n2 meta trust-status=true --no-default-ops`)
	return p
}

// logJournals shows where a failed run went wrong, or with NFS_JOURNALS=1 where the time of a good one went.
func (p *nfsPair) logJournals() {
	if p.t.Failed() || os.Getenv("NFS_JOURNALS") != "" {
		for _, m := range p.Machines {
			journal, _ := m.Try("journalctl --no-pager --output short-precise --lines 1500")
			p.t.Logf("%s:\n%s", m.Name, journal)
		}
	}
}

// deploy follows the manual, from where apt leaves a node: with its own NFS server running.
func (p *nfsPair) deploy() {
	for _, m := range p.servers {
		m.Sh("systole compat link; systemctl enable --now nfs-server")
		m.Sh(recipe.Folder + "prepare /dev/vdb n1=192.0.2.1 n2=192.0.2.2; drbdadm create-md nfs; drbdadm up nfs; sync")
	}
	p.servers[0].Sh(recipe.Folder + "format")
	p.apply(p.servers[0])
	if output, err := p.servers[1].Try(recipe.Folder + "format"); err == nil || !strings.Contains(output, "not new") {
		p.t.Fatalf("a second format gives %v: %s", err, output)
	}
}

func (p *nfsPair) apply(m *vm.Machine, arguments ...string) {
	m.Sh("systole stack apply files --template " + recipe.Folder + "stack.yaml --parameter address=" + nfsAddress +
		" --parameter timeout=10min " + strings.Join(arguments, " "))
}

// startWriter mounts the export with Linux's default options, and has the client append numbered records to one file.
func (p *nfsPair) startWriter() {
	var listener net.Listener
	testenv.Must(p.t, p.Within(func() (err error) {
		listener, err = net.Listen("tcp", vm.SwitchAddress+":7001")
		return err
	}))
	defer listener.Close()
	p.visitor.Sh(fmt.Sprintf("mount -t nfs4 %s:/ /media\nsystemd-run python3 /mnt/nfs_writer.py /media/records %s 7001",
		nfsAddress, vm.SwitchAddress))
	conn, err := listener.Accept()
	testenv.Must(p.t, err)
	context.AfterFunc(p.t.Context(), func() { _ = conn.Close() })
	answers := bufio.NewReader(conn)
	var writing sync.Mutex
	p.writer = recipe.StartClient(p.t, func(context.Context, int) error {
		// As any program on a hard mount does, the client waits for one write however long it takes.
		if !writing.TryLock() {
			return errors.New("the last write has not ended")
		}
		record := fmt.Sprintln(p.acknowledged.Load() + 1)
		_, _ = fmt.Fprint(conn, record) // The read fails too.
		if answer, err := answers.ReadString('\n'); answer != record {
			if p.t.Context().Err() == nil {
				p.t.Errorf("writing %q: %s %v", record, answer, err)
			}
			return errors.New("the write failed, and no other follows")
		}
		p.acknowledged.Add(1)
		time.AfterFunc(writePause, writing.Unlock)
		return nil
	})
}

// through measures a step, and then checks the records, and that the given server alone serves them, with no failed action.
func (p *nfsPair) through(step string, server *vm.Machine, run func()) {
	p.t.Helper()
	p.writer.Through(step, func() {
		run()
		before := p.acknowledged.Load()
		p.Await("the client writes", func() bool { return p.t.Failed() || p.acknowledged.Load() > before+1 })
	})
	if p.t.Failed() {
		p.t.FailNow()
	}
	if status := server.Sh("systole status --wait; cibadmin --query --scope status"); strings.Contains(status, "fail-count-") {
		p.t.Fatalf("an action has failed in the step %q:\n%s", step, status)
	}
	p.checkRecords(p.visitor, "dd if=/media/records iflag=direct bs=1M status=none")
	if serving := p.serving(); serving != server {
		p.t.Fatalf("after the step %q, %s serves, want %s", step, serving.Name, server.Name)
	}
}

// checkRecords reads the file with a command that bypasses the client's cache.
func (p *nfsPair) checkRecords(m *vm.Machine, read string) {
	p.t.Helper()
	acknowledged := int(p.acknowledged.Load())
	records := strings.Split(m.Sh(read), "\n")
	for i, record := range records {
		if record != strconv.Itoa(i+1) {
			p.t.Fatalf("record %d is %q", i+1, record)
		}
	}
	if len(records) < acknowledged {
		p.t.Fatalf("%d records were acknowledged, and %s reads %d", acknowledged, m.Name, len(records))
	}
	p.t.Logf("%s reads all %d acknowledged records", m.Name, acknowledged)
}

// holdings asks a machine's kernel which parts of the service it has.
func holdings(m *vm.Machine) string {
	return strings.Join(strings.Fields(m.Sh(`grep -qs ro:Primary /proc/drbd && echo primary
		grep -q /srv/nfs /proc/mounts && echo mount
		grep -qs '^[1-9]' /proc/fs/nfsd/threads && echo server
		ip -o address | grep -qF ' `+nfsAddress+`/' && echo address
		true`)), " ")
}

// serving returns the one server that has all parts of the service, while the other has none.
func (p *nfsPair) serving() (server *vm.Machine) {
	p.t.Helper()
	for _, m := range p.servers {
		if !m.IsOn() {
			continue
		}
		if held := holdings(m); held == "primary mount server address" && server == nil {
			server = m
		} else if held != "" {
			p.t.Fatalf("%s has: %s", m.Name, held)
		}
	}
	if server == nil {
		p.t.Fatal("no node serves")
	}
	return server
}

// roles returns the server that serves, and the other.
func (p *nfsPair) roles() (primary, secondary *vm.Machine) {
	p.t.Helper()
	primary = p.serving()
	return primary, p.servers[1-slices.Index(p.servers, primary)]
}

func isPeerBarred(m *vm.Machine) bool {
	return strings.Contains(m.Sh("cibadmin --query --scope constraints"), handlersConstraint)
}

func (p *nfsPair) expectPeerBarred(primary *vm.Machine) {
	p.t.Helper()
	if !isPeerBarred(primary) {
		p.t.Fatalf("%s takes writes alone, without the handler's constraint", primary.Name)
	}
}

func (p *nfsPair) awaitResync(primary *vm.Machine) {
	p.t.Helper()
	p.Await("the disks are alike, and the handler's constraint is gone", func() bool {
		if !p.servers[0].IsOn() || !p.servers[1].IsOn() {
			p.t.Fatalf("a server is off, and the power switch has turned off %v", p.Fenced())
		}
		return strings.Contains(primary.Sh("cat /proc/drbd"), "ds:UpToDate/UpToDate") && !isPeerBarred(primary)
	})
}

func (p *nfsPair) expectFenced(machines ...string) {
	p.t.Helper()
	if fenced := p.Fenced(); !slices.Equal(fenced, machines) {
		p.t.Fatalf("the power switch has turned off %v, want %v", fenced, machines)
	}
	p.ForgetFenced()
}

func (p *nfsPair) switchOver() {
	primary, secondary := p.roles()
	p.through("switchover", secondary, func() { primary.Sh("systole resource move nfs " + secondary.Name) })
	p.expectFenced()
}

// losePowerAndReturn does so for the primary, and then for the secondary.
func (p *nfsPair) losePowerAndReturn() {
	lost, survivor := p.roles()
	for _, role := range []string{"primary", "secondary"} {
		p.through("power loss of the "+role, survivor, lost.PowerOff)
		p.expectFenced(lost.Name)
		p.expectPeerBarred(survivor)
		p.through("return", survivor, func() {
			lost.PowerOn()
			p.awaitResync(survivor)
		})
	}
}

// loseReplication leaves the secondary with old data while the cluster still hears it, and then takes the primary away.
func (p *nfsPair) loseReplication() {
	primary, stale := p.roles()
	p.through("loss of the replication link", primary, func() {
		p.Run("nft", "table bridge cut { chain cut { type filter hook forward priority 0; "+
			"tcp dport 7789 drop; tcp sport 7789 drop; }; }")
	})
	p.expectPeerBarred(primary)

	p.through("change of parameters", primary, func() { p.apply(primary, "--parameter options=all_squash") })
	if exports := primary.Sh("exportfs -v"); !strings.Contains(exports, ",all_squash") {
		p.t.Errorf("the export has not changed: %s", exports)
	}
	p.expectPeerBarred(primary)
	p.expectFenced()

	p.through("power loss of the only good copy, and its return", primary, func() {
		primary.PowerOff()
		p.Await(primary.Name+" is fenced", func() bool { return len(p.Fenced()) > 0 })
		_, _ = stale.Try("systole status --wait") // It reports what cannot run.
		if held := holdings(stale); held != "" {
			p.t.Fatalf("%s has old data, and yet has: %s", stale.Name, held)
		}
		primary.PowerOn()
	})
	p.through("return of the replication link", primary, func() {
		p.Run("nft", "delete table bridge cut")
		p.awaitResync(primary)
	})
	p.expectFenced(primary.Name)
}

// checkBothDisks moves the service to the disk that was stale, and finds the records and the client's lock there too.
func (p *nfsPair) checkBothDisks() {
	p.switchOver()
	server := p.serving()
	p.checkRecords(server, "cat /srv/nfs/export/records")
	refusal, _ := server.Try(`python3 -c 'import fcntl
fcntl.lockf(open("/srv/nfs/export/records", "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)'`)
	if !strings.Contains(refusal, "BlockingIOError") {
		p.t.Errorf("the client no longer has its lock: %s", refusal)
	}
}

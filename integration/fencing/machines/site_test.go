//go:build long

package machines

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"systole/integration/vm"
	"systole/internal/testenv"
)

// The two disks that all machines share.
const (
	virtioDisk = "/dev/vdb"
	iscsiDisk  = "/dev/sda"
)

var image = vm.Image{
	Packages: []string{"pacemaker", "pacemaker-cli-utils", "corosync", "sbd", "fence-agents", "sg3-utils", "open-iscsi"},
	Prepare: `systemctl disable pacemaker corosync sbd
systemctl mask systemd-udevd.service systemd-udevd-{control,kernel}.socket systemd-udev-trigger.service \
	iscsid.socket iscsid.service open-iscsi.service`,
}

// site is machines with softdog and two shared disks, one of which has the writer's file system.
type site struct {
	*vm.Rack
	t    testing.TB
	data string

	mu     sync.Mutex
	writes []write
}

// stamp is what the writer writes: its node, which run of the writer it is, and the count in that run.
type stamp struct {
	node       string
	run, count int64
}

type write struct {
	stamp
	replaced stamp
	at       time.Time
}

type siteOptions struct {
	nodes int
	// softdog are the module's options.
	softdog string
	// reservations puts the file system on the iSCSI disk, and has a machine of its own serve that disk with the
	// kernel's target, since tgt cannot preempt and abort.
	reservations bool
}

// storageServer is the machine that serves the iSCSI disk of a site with reservations. It is no node of the cluster.
const storageServer = "storage"

func newSite(t testing.TB, options siteOptions) *site {
	testenv.NeedProgram(t, "tgtd", "tgt")
	testenv.NeedProgram(t, "nft", "nftables")
	names, data := []string{"n1", "n2", "n3"}[:options.nodes], virtioDisk
	if options.reservations {
		names, data = append(names, storageServer), iscsiDisk
	}
	s := &site{t: t, data: data, Rack: vm.New(t, vm.Options{
		Names: names, Image: image, Disks: []vm.Disk{{MiB: 32, Shared: true}},
	})}
	content := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(content, "stamp"), fmt.Appendf(nil, "%-4096s", "nobody 0 0\n"), 0o600))
	s.Run("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-d", content, s.Machines[0].DiskFile(0))
	s.Run("go", "build", "-o", s.Share, "./writer")
	s.Run("cp", "testdata/Writer", "testdata/prepare.sh", "testdata/target.sh", s.Share)
	s.listen()
	for _, m := range s.Machines {
		m.PowerOn()
	}
	portal := vm.SwitchAddress
	if options.reservations {
		storage := s.Machine(storageServer)
		storage.Sh("bash -e /mnt/target.sh " + virtioDisk + " " + storage.Address)
		portal, s.Machines = storage.Address, s.Machines[:options.nodes]
	} else {
		s.serveISCSI()
	}
	s.Run("nft", "add table ip storage; add chain ip storage input { type filter hook input priority 0; }")
	s.onAll("bash -e /mnt/prepare.sh " + portal + " " + options.softdog)
	s.InstallSystole()
	t.Cleanup(s.expectOneWriter)
	return s
}

// serveISCSI starts the target on the switch, with an empty disk.
func (s *site) serveISCSI() {
	folder := s.t.TempDir()
	file, socket := filepath.Join(folder, "disk"), "TGT_IPC_SOCKET="+filepath.Join(folder, "tgt")
	s.Run("truncate", "--size=32M", file)
	s.Serve("env", socket, "tgtd", "--foreground", "--iscsi", "portal="+vm.SwitchAddress+":3260")
	s.Run("env", socket, "bash", "-ec", `for _ in {1..100}; do tgtadm --mode system --op show && break; sleep 0.1; done
tgtadm --mode target --op new --tid 1 --targetname iqn.2027-01.test:disk
tgtadm --mode logicalunit --op new --tid 1 --lun 1 --backing-store "$0"
tgtadm --mode target --op bind --tid 1 --initiator-address ALL`, file)
}

// loseISCSI drops all that these machines send to the target, and nothing that the others do.
func (s *site) loseISCSI(machines ...*vm.Machine) {
	rules := "flush chain ip storage input"
	for _, m := range machines {
		rules += "; add rule ip storage input ip saddr " + m.Address + " tcp dport 3260 drop"
	}
	s.Run("nft", rules)
}

// split cuts a machine from the others. It still reaches the disks, and its writer is still heard.
func (s *site) split(m *vm.Machine) {
	s.Run("nft", fmt.Sprintf("add table bridge split; add chain bridge split forward { type filter hook forward priority 0; };"+
		"add rule bridge split forward iifname %[1]s oifname != %[2]s drop;"+
		"add rule bridge split forward oifname %[1]s iifname != %[2]s drop", m.Name, storageServer))
}

func (s *site) heal() { s.Run("nft", "add table bridge split; delete table bridge split") }

func (s *site) onAll(script string) {
	s.t.Helper()
	failures := make(chan error)
	for _, m := range s.Machines {
		go func() {
			_, err := m.Try(script)
			failures <- err
		}()
	}
	for range s.Machines {
		if err := <-failures; err != nil {
			s.t.Error(err)
		}
	}
	if s.t.Failed() {
		s.t.FailNow()
	}
}

// listen records what the writers report.
func (s *site) listen() {
	var conn net.PacketConn
	testenv.Must(s.t, s.Within(func() (err error) {
		conn, err = net.ListenPacket("udp", vm.SwitchAddress+":7001")
		return err
	}))
	s.t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for report := make([]byte, 2*4096); ; {
			size, _, err := conn.ReadFrom(report)
			if err != nil {
				return
			}
			// A report that cannot be read has no replaced stamp, and so counts as an intrusion.
			w := write{at: time.Now()}
			_, _ = fmt.Sscan(string(report[:size]), &w.node, &w.run, &w.count, &w.replaced.node, &w.replaced.run, &w.replaced.count)
			s.mu.Lock()
			s.writes = append(s.writes, w)
			s.mu.Unlock()
		}
	}()
}

// takeIntrusions returns the writes since its last call that show two writers at once, or the loss of a write.
func (s *site) takeIntrusions() (intrusions []write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 1; i < len(s.writes); i++ {
		before, w := s.writes[i-1], s.writes[i]
		goesOn := w.run == before.run
		takesOver := !slices.ContainsFunc(s.writes[:i], func(earlier write) bool { return earlier.run == w.run })
		// The last write of a machine may have gone unreported.
		follows := w.replaced.run == before.run && w.replaced.count >= before.count
		if !follows || !goesOn && !takesOver {
			intrusions = append(intrusions, w)
		}
	}
	s.writes = s.writes[max(0, len(s.writes)-1):]
	return intrusions
}

func (s *site) expectOneWriter() {
	s.t.Helper()
	if intrusions := s.takeIntrusions(); len(intrusions) > 0 {
		s.t.Errorf("%d writes show a second writer, the first being %+v", len(intrusions), intrusions[0])
	}
}

// awaitWrite returns the next write that is reported from any machine but the given one, which may be nil.
func (s *site) awaitWrite(since time.Time, except *vm.Machine) (found write) {
	s.t.Helper()
	s.Await("the writer writes", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		at := slices.IndexFunc(s.writes, func(w write) bool { return w.at.After(since) && s.Machine(w.node) != except })
		if at >= 0 {
			found = s.writes[at]
		}
		return at >= 0
	})
	return found
}

func (s *site) owner() *vm.Machine { return s.Machine(s.awaitWrite(time.Now(), nil).node) }

func (s *site) other(m *vm.Machine) *vm.Machine {
	return s.Machines[(slices.Index(s.Machines, m)+1)%len(s.Machines)]
}

// failOver makes the writer's machine fail, and returns it with the time until another has written.
func (s *site) failOver(fail func(*vm.Machine)) (*vm.Machine, time.Duration) {
	s.t.Helper()
	owner := s.owner()
	began := time.Now()
	fail(owner)
	took := s.awaitWrite(began, owner).at.Sub(began)
	s.t.Logf("%s failed, and the writer was back after %.1f s", owner.Name, took.Seconds())
	return owner, took
}

// undisturbed fails the test if, during some work, the writer restarts or one of these machines goes down.
func (s *site) undisturbed(work func(), machines ...*vm.Machine) {
	s.t.Helper()
	before := s.awaitWrite(time.Now(), nil)
	work()
	for _, m := range machines {
		if !m.IsOn() {
			s.t.Fatalf("%s went down", m.Name)
		}
	}
	if after := s.awaitWrite(time.Now(), nil); after.run != before.run {
		s.t.Fatalf("the writer has been restarted: %+v became %+v", before.stamp, after.stamp)
	}
}

// startSystole starts a cluster with this way to fence, and the writer in it.
func (s *site) startSystole(fencing string) {
	s.t.Helper()
	s.StartCluster("site", s.Machines...)
	n1 := s.Machines[0]
	s.awaitSays(n1, "systole crm_mon -1", "Online: [ "+strings.Join(s.names(), " ")+" ]")
	n1.Sh(fencing + "\nsystole resource create writer ocf:test:Writer device=" + s.data)
	s.awaitHealthy()
}

func (s *site) names() (names []string) {
	for _, m := range s.Machines {
		names = append(names, m.Name)
	}
	return names
}

func (s *site) awaitSays(m *vm.Machine, script, words string) {
	s.t.Helper()
	s.Await(fmt.Sprintf("%s: %s says %q", m.Name, script, words), func() bool {
		if !m.IsOn() {
			s.t.Fatalf("%s went down", m.Name)
		}
		output, _ := m.Try(script)
		if strings.Contains(output, words) {
			return true
		}
		time.Sleep(2 * time.Second) // a command takes much of an emulated machine's time
		return false
	})
}

func (s *site) awaitHealthy() {
	s.t.Helper()
	for _, m := range s.Machines {
		s.awaitSays(m, "systole status", "Cluster site: healthy")
	}
}

// restore mends the network, and boots the machines that are off.
func (s *site) restore() {
	s.heal()
	s.loseISCSI()
	for _, m := range s.Machines {
		if !m.IsOn() {
			m.PowerOn()
		}
	}
	s.onAll("true")
}

// startPacemaker starts Pacemaker with sbd on a disk, and the writer in it. No timeout of Corosync, Pacemaker or sbd is set.
func (s *site) startPacemaker(disk string) {
	s.t.Helper()
	nodes := ""
	for i, m := range s.Machines {
		nodes += fmt.Sprintf("node {\nname: %s\nnodeid: %d\nring0_addr: %s\n}\n", m.Name, i+1, m.Address)
	}
	quorum := "provider: corosync_votequorum"
	if len(s.Machines) == 2 {
		quorum += "\ntwo_node: 1"
	}
	n1 := s.Machines[0]
	n1.Sh("sbd -d " + disk + " create")
	for _, m := range s.Machines {
		n1.Sh("sbd -d " + disk + " allocate " + m.Name) // left to the daemons, it can outlast their time to start
	}
	s.onAll(fmt.Sprintf(`cat >/etc/corosync/corosync.conf <<END
totem {
version: 2
cluster_name: site
}
logging {
to_syslog: yes
}
quorum {
%s
}
nodelist {
%s}
END
echo SBD_DEVICE=%s >>/etc/default/sbd
systemctl enable sbd corosync pacemaker
sync
systemctl start pacemaker`, quorum, nodes, disk))
	s.awaitSays(n1, "crm_mon -1", "Online: [ "+strings.Join(s.names(), " ")+" ]")
	n1.Sh(fmt.Sprintf(`cibadmin --modify --xml-text '<resources>
<primitive id="disks" class="stonith" type="fence_sbd">
<instance_attributes id="disks-p"><nvpair id="disks-devices" name="devices" value="%s"/></instance_attributes></primitive>
<primitive id="writer" class="ocf" provider="test" type="Writer">
<instance_attributes id="writer-p"><nvpair id="writer-device" name="device" value="%s"/></instance_attributes>
<operations><op id="writer-monitor" name="monitor" interval="30s"/></operations></primitive></resources>'`, disk, s.data))
	s.awaitPacemaker()
}

func (s *site) awaitPacemaker() {
	s.t.Helper()
	n1 := s.Machines[0]
	s.awaitSays(n1, "crm_mon -1", "Online: [ "+strings.Join(s.names(), " ")+" ]")
	n1.Sh("crm_resource --wait")
}

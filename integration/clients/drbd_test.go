package clients

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

const drbdHandler = "/usr/lib/drbd/crm-fence-peer.sh"

// What DRBD's fence handler tells the kernel by its exit code.
const (
	handlerFailed = 1
	peerOutdated  = 4
	peerFenced    = 7
)

// runDRBDHandler runs one of DRBD's two handlers as the kernel would, with its disk and its peer's in the given states.
// A lab node has no DRBD, so the script reads them from a file in place of /proc/drbd.
func runDRBDHandler(t *testing.T, n *lab.Node, name, disks string) lab.Result {
	t.Helper()
	script, err := os.ReadFile(drbdHandler)
	testenv.Must(t, err)
	n.WriteFile("/tmp/"+name, strings.ReplaceAll(string(script), "/proc/drbd", "/tmp/drbd"), 0o755)
	n.WriteFile("/tmp/drbd", " 0: cs:WFConnection ro:Primary/Unknown ds:"+disks+" C s-----\n", 0o644)
	// With -x it writes to its own output, and not to syslog.
	return n.Try("env", "DRBD_RESOURCE=r0", "DRBD_MINOR=0", "bash", "-x", "/tmp/"+name, "--timeout=5", "--lock-file=NONE")
}

func TestDRBDsFenceHandlerBarsTheStalePeer(t *testing.T) {
	testenv.NeedFile(t, drbdHandler, "drbd-utils")
	t.Parallel()
	l := lab.Start(t, 2)
	l.Create(lab.Wrap("clone", "disk-clone", lab.Journalled("disk", "score", "10", "drbd_resource", "r0"), "promotable", "true"))
	primary := l.AwaitPromoted("disk")
	secondary := l.Controllers[0]
	if secondary == primary {
		secondary = l.Controllers[1]
	}
	expect := func(n *lab.Node, name, disks string, code int) {
		t.Helper()
		if result := runDRBDHandler(t, n, name, disks); result.Code != code {
			t.Fatalf("%s on %s ended with %d, want %d:\n%s", name, n, result.Code, code, result)
		}
	}

	// Only the replication link is lost. A second call finds its own constraint, and the peer's call finds the opposite one.
	expect(primary, "crm-fence-peer.sh", "UpToDate/DUnknown", peerOutdated)
	expect(primary, "crm-fence-peer.sh", "UpToDate/DUnknown", peerOutdated)
	expect(secondary, "crm-fence-peer.sh", "UpToDate/DUnknown", handlerFailed)
	primary.Systole("node", "standby", primary.Name, "--wait")
	if promoted := l.Promoted("disk"); len(promoted) > 0 {
		t.Fatalf("%v is promoted, against the handler's constraint", promoted)
	}
	expect(secondary, "crm-unfence-peer.sh", "UpToDate/UpToDate", 0)
	l.AwaitPromoted("disk", primary)

	primary.PowerOff()
	testenv.Eventually(t, "the peer is fenced", func() bool { return len(l.Fenced()) > 0 })
	l.Settle()
	expect(secondary, "crm-fence-peer.sh", "UpToDate/DUnknown", peerFenced)

	// The handler polls with a short timeout, and copies each complaint to the system's log.
	secondary.Agent().Signal(syscall.SIGSTOP)
	if result := secondary.Try("cibadmin", "-Q", "-t", "1"); result.Code != 124 ||
		result.Stderr != "cibadmin: the cluster did not answer in time\n" {
		t.Errorf("a query of an agent that hangs: %s", result)
	}
}

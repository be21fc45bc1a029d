package lab

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// bare returns machines that run nothing.
func bare(t *testing.T, names ...string) *Lab {
	t.Parallel()
	return New(t, Options{Others: names, NoLinks: true})
}

// reaches reports whether a datagram from one node arrives at another.
func reaches(t *testing.T, from, to *Node) bool {
	t.Helper()
	count := func() string { return to.Sh(`awk '/^Udp: [0-9]/ { print $3 }' /proc/net/snmp`) }
	before := count()
	from.Run("bash", "-c", "echo >/dev/udp/"+to.Address+"/9; sleep 0.2")
	return count() != before
}

func TestNodesCannotReachTheHost(t *testing.T) {
	n := bare(t, "a").Node("a")
	devices := "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero"
	got, want := strings.Fields(n.Run("ls", "/dev")), strings.Fields(devices)
	if !slices.Equal(got, want) {
		t.Errorf("/dev holds %v", got)
	}
	for _, path := range []string{"/proc/sysrq-trigger", "/proc/sys/kernel/panic", "/sys/power/state"} {
		if n.Try("test", "-w", path).Code == 0 {
			t.Errorf("%s is writable", path)
		}
	}
	n.Sh("echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind")
	for _, pid := range []string{"1", "self"} {
		held := n.Sh("printf %d 0x$(awk '/^CapBnd/ { print $2 }' /proc/" + pid + "/status)")
		for _, capability := range forbidden {
			if n.Sh("echo $(("+held+" >> "+strconv.Itoa(int(capability.number))+" & 1))") != "0\n" {
				t.Errorf("process %s may gain %s", pid, capability.name)
			}
		}
	}
	if routes := n.Run("ip", "route"); strings.Count(routes, "\n") != 1 || !strings.HasPrefix(routes, "192.0.2.0/24") {
		t.Errorf("routes: %s", routes)
	}
	if n.Try("sh", "-c", "command -v crm_mon").Code == 0 {
		t.Error("Pacemaker's programs are there")
	}
}

func TestDiskOutlivesPowerAndMemoryDoesNot(t *testing.T) {
	l := bare(t, "a", "b")
	a, b := l.Node("a"), l.Node("b")
	a.WriteFile("/etc/lab-test/kept", "yes", 0o600)
	a.WriteFile("/run/lost", "yes", 0o600)
	sleeper := a.Spawn("sleeper", "sleep", "600")
	power := func(action string) int { return b.TryInput("action="+action+"\nplug=a\n", "fence_lab").Code }

	a.Freeze()
	if on, fenced, off := power("status"), power("reboot"), power("status"); on != 0 || fenced != 0 || off != 2 {
		t.Fatalf("status, reboot and status gave %d, %d and %d", on, fenced, off)
	}
	a.AwaitOff()
	if sleeper.Wait() != -1 || l.Journal().String() != "off - a, fenced - a" {
		t.Errorf("journal: %s", l.Journal())
	}
	a.PowerOn()
	if a.Run("cat", "/etc/lab-test/kept") != "yes" || a.Try("test", "-e", "/run/lost").Code == 0 || !reaches(t, b, a) {
		t.Error("the node is not as a reboot leaves it")
	}
	if _, err := os.Stat("/etc/lab-test"); err == nil || b.Try("test", "-e", "/etc/lab-test").Code == 0 {
		t.Error("the node's file is seen elsewhere")
	}
}

func TestCuts(t *testing.T) {
	l := bare(t, "a", "b", "c")
	a, b, c := l.Node("a"), l.Node("b"), l.Node("c")
	check := func(what, want string) {
		t.Helper()
		var open []string
		for _, pair := range [][2]*Node{{a, b}, {b, a}, {a, c}, {c, b}} {
			if reaches(t, pair[0], pair[1]) {
				open = append(open, pair[0].Name+pair[1].Name)
			}
		}
		if got := strings.Join(open, " "); got != want {
			t.Errorf("%s: %q get through, want %q", what, got, want)
		}
	}
	check("at first", "ab ba ac cb")
	l.CutOneWay(a, b)
	check("one way", "ba ac cb")
	l.Partition([]*Node{a}, []*Node{b, c})
	check("partition", "cb")
	l.Heal()
	c.Unplug()
	check("unplugged", "ab ba")
	c.Plug()
	check("plugged in", "ab ba ac cb")
}

func TestReplayFindsWhatRanTwice(t *testing.T) {
	for journal, twice := range map[string]bool{
		"start r a, start r b":                               true,
		"start r a, stop r a, start r b":                     false,
		"start r a, stop r b, start r b":                     true,
		"start r a, off - a, start r b":                      false,
		"start r a, off - c, start r b":                      true,
		"start r a, migrate_to r a, migrate_from r b":        false,
		"start r a shared, start r b shared, promote r a":    false,
		"promote r a, promote r b":                           true,
		"promote r a, demote r a, promote r b, promote s a ": false,
	} {
		var events Events
		for line := range strings.SplitSeq(journal, ",") {
			f := append(strings.Fields(line), "")
			events = append(events, Event{What: f[0], Resource: f[1], Node: f[2], Detail: f[3]})
		}
		if _, err := replay(events); (err != nil) != twice {
			t.Errorf("%s: %v", journal, err)
		}
	}
}

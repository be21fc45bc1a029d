package integration

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/settings"
	"systole/internal/testenv"
)

// enrol gives a machine its credential, as an admin would.
func enrol(l *lab.Lab, r *lab.Node) {
	r.RunInput(l.Leader().Systole("remote", "credential", r.Name), "systole", "remote", "join", "-")
}

// remoteLab is three controllers and the remote r1, whose connection is on n1
// and which runs web.
func remoteLab(t *testing.T) (l *lab.Lab, r *lab.Node) {
	t.Parallel()
	l = lab.New(t, lab.Options{Controllers: 3, Others: []string{"r1"}})
	l.StartCluster()
	r = l.Node("r1")
	enrol(l, r)
	r.StartAgent()
	l.Leader().Systole("remote", "add", r.Name, r.Address)
	l.Create(lab.Location("r1", "n1", "100"))
	l.AwaitOnline(r)
	l.Create(lab.Journalled("web"), lab.Location("web", "r1", "100"))
	l.AwaitActive("web", "r1")
	l.Settle()
	return l, r
}

// hostOf asks the remote where its connection is.
func hostOf(r *lab.Node) string {
	for line := range strings.Lines(r.Try("systole", "remote", "list").Stdout) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] == r.Name {
			return fields[len(fields)-1]
		}
	}
	return ""
}

func awaitHost(t *testing.T, l *lab.Lab, r *lab.Node, hosts ...string) {
	t.Helper()
	testenv.Eventually(t, "the connection is on one of "+strings.Join(hosts, " "), func() bool {
		return slices.Contains(hosts, hostOf(r))
	})
	l.Settle()
}

func expectUndisturbed(t *testing.T, l *lab.Lab, fenced ...string) {
	t.Helper()
	if got := l.Journal().Of("web").String(); got != "start web r1" {
		t.Errorf("web went through: %s", got)
	}
	if got := l.Fenced(); !slices.Equal(got, fenced) {
		t.Errorf("%v were fenced, want %v", got, fenced)
	}
}

func TestAFenceCheckNamesEachNodeThatHasNoDevice(t *testing.T) {
	l, _ := remoteLab(t)
	n := l.Leader()
	if got := strings.Join(strings.Fields(n.Systole("fence", "check")), " "); !strings.Contains(got, "r1 power n1, n2, n3 ok") {
		t.Errorf("the remote was not tried: %s", got)
	}
	n.Systole("fence", "update", "power", "pcmk_host_list=n1,n2,m3", "--wait")
	result := n.Try("systole", "fence", "check")
	got := strings.Join(strings.Fields(result.Stdout), " ")
	if result.Code == 0 || !strings.Contains(got, "n3 - n1, n2 failed: no device") ||
		!strings.Contains(got, "r1 - n1, n2, n3 failed: no device") {
		t.Errorf("it exits with %d, and says: %s", result.Code, got)
	}
}

func TestARemoteIsFencedOnlyWhenNobodyReachesIt(t *testing.T) {
	l, r := remoteLab(t)
	n1, n2, n3 := l.Node("n1"), l.Node("n2"), l.Node("n3")
	awaitHost(t, l, r, "n1")

	// The old link is black-holed, and another controller takes the connection over.
	l.Cut(n1, r)
	l.Create(lab.Location("r1", "n2", "200"))
	awaitHost(t, l, r, "n2")
	r.Run("attrd_updater", "-n", "moved", "-U", "yes")
	if got := n3.Run("attrd_updater", "-n", "moved", "-N", "r1", "-Q"); !strings.Contains(got, `value="yes"`) {
		t.Errorf("n3 reads %s", got)
	}

	// The connection moves to a controller with a firewall in the way.
	l.Cut(n3, r)
	l.Create(lab.Location("r1", "n3", "300"))
	awaitHost(t, l, r, "n3")
	if log := n3.Log("agent"); !strings.Contains(log, "through=n2") {
		t.Errorf("n3 does not say that it tunnels:\n%s", log)
	}

	// The tunnel breaks, and only the first controller still reaches the remote.
	l.Heal()
	l.Cut(n3, r)
	l.Cut(n2, r)
	testenv.Eventually(t, "n3 tunnels through n1", func() bool { return strings.Contains(n3.Log("agent"), "through=n1") })
	r.Run("crm_node", "-n")
	l.Settle()
	expectUndisturbed(t, l)

	r.PowerOff()
	l.AwaitOwner("web", r)
	if got := l.Fenced(); !slices.Equal(got, []string{"r1"}) {
		t.Fatalf("%v were fenced", got)
	}

	// After reconnect_interval it comes back by itself, without the values of its last boot.
	l.Heal()
	r.Reboot()
	l.AwaitActive("web", "r1")
	if got := r.Try("attrd_updater", "-n", "moved", "-Q"); got.Code == 0 && strings.Contains(got.Stdout, "yes") {
		t.Errorf("after its reboot the remote reads %s", got)
	}
}

func TestARemoteOutlivesRestartsAndItsHost(t *testing.T) {
	l, r := remoteLab(t)
	n1 := l.Node("n1")
	awaitHost(t, l, r, "n1")
	r.Run("attrd_updater", "-n", "kept", "-U", "1")
	for _, n := range []*lab.Node{r, n1} {
		before := strings.Count(r.Log("agent"), "msg=connected")
		n.Agent().Signal(syscall.SIGHUP)
		testenv.Eventually(t, "the link is back after the restart of "+n.Name, func() bool {
			return strings.Count(r.Log("agent"), "msg=connected") > before
		})
		l.Settle()
	}
	expectUndisturbed(t, l)

	n1.PowerOff()
	awaitHost(t, l, r, "n2", "n3")
	expectUndisturbed(t, l, "n1")
	if got := r.Run("attrd_updater", "-n", "kept", "-Q"); !strings.Contains(got, `value="1"`) {
		t.Errorf("the remote reads %s", got)
	}

	r.StopAgent()
	if active := l.Active("web"); slices.Contains(active, "r1") {
		t.Errorf("the remote has left, and web is on %v", active)
	}
	l.AwaitOwner("web", r)
	// web prefers the absent remote, and must stay up while the cluster dials it.
	mark := len(l.Journal())
	testenv.Eventually(t, "a start of the connection has failed", func() bool { return l.State().Inspect().Failures != nil })
	if moves := l.Journal()[mark:].Of("web"); len(moves) > 0 {
		t.Errorf("while the remote was away: %s", moves)
	}
	r.StartAgent()
	l.AwaitActive("web", "r1")

	l.Leader().Systole("remote", "remove", "r1")
	l.AwaitOwner("web", r)
	l.Settle()
	if got := l.Fenced(); !slices.Equal(got, []string{"n1"}) {
		t.Errorf("%v were fenced", got)
	}
}

// A reinstalled machine, like any guest, has lost its count of boots.
func TestARemoteWhoseClockIsBehindItsLastBootKeepsItsAttributes(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, Others: []string{"r1"}})
	l.StartCluster()
	r := l.Node("r1")
	enrol(l, r)
	r.WriteFile("/var/lib/systole/boot", fmt.Sprintf("1 %d 0\n", time.Now().Add(time.Hour).UnixNano()), 0o600)
	r.StartAgent()
	l.Leader().Systole("remote", "add", r.Name, r.Address, "--wait")
	r.Run("attrd_updater", "-n", "old", "-U", "1")
	r.Run("rm", "/var/lib/systole/boot")
	r.Reboot()
	testenv.Eventually(t, "the remote reads its own write", func() bool {
		return r.Try("attrd_updater", "-n", "new", "-U", "1").Code == 0 && r.Try("attrd_updater", "-n", "new", "-Q").Code == 0
	})
	if got := r.Try("attrd_updater", "-n", "old", "-Q"); strings.Contains(got.Stdout, `value="1"`) {
		t.Errorf("a value of the boot before still applies: %s", got)
	}
}

func TestWhatARemotesCredentialAllows(t *testing.T) {
	l, r := remoteLab(t)
	n1 := l.Node("n1")
	l.Create(lab.Primitive("spare", "stonith:fence_lab", "", "pcmk_host_list", "nobody", "password", "hunter2"))
	r.Sh(`
		crm_attribute --type crm_config --name db_REPL_INFO --set-name db_replication --update r1
		crm_attribute --node r1 --name data-status --update LATEST
		crm_resource --ban --resource spare --node r1
		crm_resource --clear --resource spare --node r1
		test "$(crm_node -n)" = r1
		crm_mon --output-as=xml | grep -q 'name="r1".*online="true".*type="remote"'`)
	got := n1.Run("cibadmin", "-Q")
	if !strings.Contains(got, "hunter2") || !strings.Contains(got, "db_REPL_INFO") || !strings.Contains(got, "LATEST") {
		t.Errorf("after the remote's changes the configuration is:\n%s", got)
	}
	if got := r.Run("cibadmin", "-Q"); strings.Contains(got, "hunter2") {
		t.Error("the remote has read a fence password")
	}
	for _, argv := range [][]string{
		{"cibadmin", "--create", "-o", "resources", "--xml-text", lab.Journalled("intruder")},
		{"stonith_admin", "--reboot", "n2"},
		{"attrd_updater", "-N", "n2", "-n", "terminate", "-U", "true"},
		{"crm_attribute", "-n", "stonith-enabled", "-v", "false"},
		{"systole", "remote", "credential", "r2"},
	} {
		if got := r.Try(argv...); got.Code == 0 || !strings.Contains(got.Stderr, "may not") {
			t.Errorf("%v: %s", argv, got)
		}
	}
	expectRefusedByTheMesh(t, r, n1)
	if got := n1.Systole("remote", "revoke", "r1", "--dry-run"); !strings.Contains(got, "web") {
		t.Errorf("the dry run does not say what would move: %s", got)
	}
	expectUndisturbed(t, l)

	n1.Systole("remote", "revoke", "r1")
	l.AwaitOwner("web", r)
	r.Reboot()
	testenv.Eventually(t, "the status says that the credential is revoked", func() bool {
		return strings.Contains(n1.Try("systole", "status").Stdout, "revoked")
	})
	if _, err := api.Identify.Call(t.Context(), r.Cluster(), api.None{}); err == nil {
		t.Error("a revoked remote was answered")
	}
	enrol(l, r)
	r.Reboot()
	l.AwaitActive("web", "r1")
}

// expectRefusedByTheMesh offers a remote's credential at the port that carries
// Raft and gossip's streams.
func expectRefusedByTheMesh(t *testing.T, r, controller *lab.Node) {
	t.Helper()
	credential, err := keys.ParseCredential([]byte(r.Run("cat", "/etc/systole/remote.credential")))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := r.Dial(t.Context(), "tcp", net.JoinHostPort(controller.Address, strconv.Itoa(settings.DefaultPort)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	_, err = tls.Client(conn, credential.Config(keys.Identity{Role: keys.RoleController})).Read(make([]byte, 1))
	if err == nil || !strings.Contains(err.Error(), "bad certificate") {
		t.Errorf("the mesh answers a remote's certificate with %v", err)
	}
}

// The machine of a guest node is a lab node, which a resource powers on and off.
func TestAGuestNodeIsRecoveredByRestartingItsMachine(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"g1"}})
	l.StartCluster()
	g := l.Node("g1")
	enrol(l, g)
	g.PowerOff()
	l.Hook("vm", `[ $action != stop ] || printf 'action=off\nplug=g1\nhook=hypervisor\n' | /usr/sbin/fence_lab`)
	l.Hook("hypervisor", `note() { :; }`) // It is no fencing.
	l.Create(lab.Journalled("vm"))
	l.AwaitOwner("vm")
	l.Leader().Systole("remote", "add", "g1", g.Address, "--guest", "vm")
	l.Create(lab.Journalled("web"), lab.Location("web", "g1", "INFINITY"))
	bootWithMachine := func(starts int) {
		testenv.Eventually(t, "the machine is started", func() bool { return len(l.Journal().Of("vm").Only("start")) >= starts })
		g.Reboot()
		l.AwaitActive("web", "g1")
		l.Settle()
	}
	bootWithMachine(1)

	starts := len(l.Journal().Of("vm").Only("start"))
	g.Freeze()
	bootWithMachine(starts + 1)
	if got := l.Fenced(); len(got) > 0 {
		t.Errorf("a fence device was used on %v", got)
	}
}

// Each instance writes its position before a promotion, and the promotion, on
// another node, must find them all.
func TestWhatPrePromoteWritesIsThereInPromote(t *testing.T) {
	l, r := remoteLab(t)
	l.Hook("db", `
		case $action-$OCF_RESKEY_CRM_meta_notify_type-$OCF_RESKEY_CRM_meta_notify_operation in
		notify-pre-promote) attrd_updater -p -n position -U "$(cat /mnt/round)" ;;
		promote-*)
			for peer in n1 n2 n3 r1; do
				attrd_updater -n position -N $peer -Q | grep -q "value=\"$(cat /mnt/round)\"" || echo "$node lacks $peer" >>/mnt/missing
			done ;;
		esac`)
	r.Sh("echo 0 >/mnt/round; : >/mnt/missing")
	l.Create(lab.Wrap("clone", "db-clone", lab.Journalled("db", "score", "none"), "promotable", "true", "notify", "true"))
	l.AwaitActive("db", "n1", "n2", "n3", "r1")
	l.Settle()
	for round := 1; round <= 8; round++ {
		next := l.Nodes[round%len(l.Nodes)]
		r.Sh(fmt.Sprintf("echo %d >/mnt/round; crm_attribute -N %s --promotion db --update %d", round, next.Name, 100*round))
		testenv.Eventually(t, next.Name+" is promoted", func() bool { return slices.Equal(l.Promoted("db"), []string{next.Name}) })
		l.Settle()
	}
	if missing := r.Run("cat", "/mnt/missing"); missing != "" {
		t.Errorf("in promote:\n%s", missing)
	}
}

func TestAnAttributeSetJustAfterARebootSurvives(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n := l.Followers()[0]
	for boot := range 3 {
		name := fmt.Sprint("boot", boot)
		n.Reboot() // sooner than the cluster can miss it
		testenv.Eventually(t, "the node takes a write", func() bool { return n.Try("attrd_updater", "-n", name, "-U", "1").Code == 0 })
		testenv.Eventually(t, "the status has this boot's attribute and no other", func() bool {
			return slices.ContainsFunc(l.State().Status.Nodes, func(state cib.NodeState) bool {
				own := slices.DeleteFunc(slices.Clone(state.Attributes), func(p cib.Pair) bool { return !strings.HasPrefix(p.Name, "boot") })
				return state.Name == n.Name && slices.Equal(own, cib.Pairs{{Name: name, Value: "1"}})
			})
		})
		l.Settle()
		got := l.Leader().Run("attrd_updater", "-N", strings.ToUpper(n.Name), "-n", name, "-Q")
		if !strings.Contains(got, `value="1"`) {
			t.Fatalf("once the cluster has settled it reads %s", got)
		}
	}
}

package services

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
)

// underOwnUnit returns a settled cluster of one machine, whose agent runs under the unit that is shipped.
func underOwnUnit(t *testing.T) (*lab.Lab, *lab.Node) {
	unit, err := os.ReadFile("../../packaging/systole.service")
	if err != nil {
		t.Fatal(err)
	}
	l := lab.New(t, lab.Options{Controllers: 1, Machines: true, NoLinks: true})
	n := l.Node("n1")
	n.WriteFile("/etc/systemd/system/systole.service", string(unit)+"[Service]\nStandardOutput=append:/mnt/n1/agent.log\n", 0o644)
	n.Sh("systemctl daemon-reload; systemctl start systole")
	l.AwaitOnline(n)
	l.Create(lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1"))
	return l, n
}

// stopEverything has systemd stop what it stops at a shutdown, in the same order, and go no further.
func stopEverything(t *testing.T, l *lab.Lab, n *lab.Node) {
	addUnit(n, "last.service", "Type=oneshot", "ExecStart=/bin/touch /mnt/stopped",
		"[Unit]", "DefaultDependencies=no", "Requires=shutdown.target", "After=shutdown.target")
	n.Run("systemctl", "start", "--no-block", "--job-mode=replace-irreversibly", "last.service")
	testenv.Eventually(t, "all units have stopped", func() bool {
		_, err := os.Stat(filepath.Join(l.Folder, "stopped"))
		return err == nil
	})
}

func TestAStopEndsWhenAllThatTheUnitPullsDownHasEnded(t *testing.T) {
	for name, stop := range map[string]func(*testing.T, *lab.Lab, *lab.Node){
		"disabled":      func(_ *testing.T, _ *lab.Lab, n *lab.Node) { n.Systole("resource", "disable", "all", "--wait") },
		"agent stopped": func(_ *testing.T, _ *lab.Lab, n *lab.Node) { n.Run("systemctl", "stop", "systole") },
		"shutdown":      stopEverything,
		"agent stopped midway": func(t *testing.T, _ *lab.Lab, n *lab.Node) {
			n.Systole("resource", "disable", "all")
			awaitCommand(t, n, "grep -q pooler /mnt/order")
			n.Run("systemctl", "stop", "systole")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, n := underOwnUnit(t)
			noted := func(name string) string {
				return "ExecStop=/bin/sh -c 'echo " + name + " >>/mnt/order; sleep 0.5; echo ended >>/mnt/order'"
			}
			// The shape of Debian's postgresql.service, with one more part that starts after it.
			addUnit(n, "db.service", "Type=oneshot", "RemainAfterExit=yes",
				"ExecStart=/bin/true", "[Unit]", "Wants=db@main.service pooler.service")
			addUnit(n, "db@.service", "ExecStart=/bin/sleep infinity",
				noted("main"), "[Unit]", "PartOf=db.service", "Before=db.service")
			addUnit(n, "pooler.service", "ExecStart=/bin/sleep infinity",
				noted("pooler"), "[Unit]", "PartOf=db.service", "After=db.service")
			addUnit(n, "disk.service", "ExecStart=/bin/sleep infinity", "ExecStop=/bin/sh -c 'echo disk >>/mnt/order'")
			l.Create(lab.Wrap("group", "all",
				primitive("disk", "systemd:disk", nil)+primitive("db", "systemd:db", []string{rarely})))
			await(t, l, "db", cib.RoleStarted)
			awaitCommand(t, n, "systemctl is-active pooler")
			stop(t, l, n)
			order, _ := os.ReadFile(filepath.Join(l.Folder, "order"))
			if got := strings.Join(strings.Fields(string(order)), " "); got != "pooler ended main ended disk" || len(l.Fenced()) > 0 {
				t.Errorf("the order was %q, and %v were fenced", got, l.Fenced())
			}
		})
	}
}

func TestAContainerOutlastsItsDependentsAtShutdown(t *testing.T) {
	for _, engine := range []string{"docker", "podman"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			l, n := underOwnUnit(t)
			map[string]func(...string){"docker": n.StartDocker, "podman": n.StartPodman}[engine](lab.BusyboxImage)
			addUnit(n, "client.service", "ExecStart=/bin/sleep infinity",
				"ExecStop=/bin/sh -c 'sleep 1; echo client >>/mnt/order'")
			server := primitive("server", "ocf:heartbeat:"+engine, []string{rarely},
				"image", lab.BusyboxImage, "run_opts", "-v /mnt:/mnt --network none",
				"run_cmd", `sh -c 'trap "echo server >>/mnt/order; exit" TERM; sleep 9999 & wait'`)
			l.Create(lab.Wrap("group", "all", server+primitive("client", "systemd:client", nil)))
			await(t, l, "client", cib.RoleStarted)
			expectNoFailures(t, l)
			stopEverything(t, l, n)
			order, _ := os.ReadFile(filepath.Join(l.Folder, "order"))
			if log := n.Log("agent"); string(order) != "client\nserver\n" || strings.Contains(log, "failed") || len(l.Fenced()) > 0 {
				t.Errorf("the order was %q, and %v were fenced:\n%s", order, l.Fenced(), log)
			}
		})
	}
}

func TestAServiceHasNoneOfTheAgentsFavours(t *testing.T) {
	t.Parallel()
	l, n := underOwnUnit(t)
	l.Hook("web", `[ $action != start ] || echo $(nice) $(cat /proc/self/oom_score_adj) `+
		`$(systemctl show -P CPUWeight -P IOWeight systole) >/mnt/favours`)
	l.Create(lab.Journalled("web"))
	l.AwaitActive("web", "n1")
	l.Settle()
	got := strings.Fields(n.Run("cat", "/mnt/favours"))
	if strings.HasPrefix(got[0], "-") || strings.HasPrefix(got[1], "-") || strings.Join(got[2:], " ") != "[not set] [not set]" {
		t.Errorf("its nice value, OOM adjustment, CPU weight and I/O weight are %v", got)
	}
}

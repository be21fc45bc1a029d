package systemd_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/executor/driver"
	"systole/executor/systemd"
	"systole/integration/lab"
	"systole/internal/testenv"
)

// insideVariable is set for the copy of this program that runs in a lab's machine.
const insideVariable = "SYSTOLE_TEST_IN_MACHINE"

// TestDriver boots a machine with a systemd of its own, and runs itself there.
func TestDriver(t *testing.T) {
	if os.Getenv(insideVariable) == "" {
		l := lab.New(t, lab.Options{Controllers: 1, Machines: true, NoLinks: true})
		program, err := os.ReadFile("/proc/self/exe")
		if err == nil {
			err = os.WriteFile(filepath.Join(l.Folder, "driver.test"), program, 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Log(l.Node("n1").Run("env", insideVariable+"=1", "/mnt/driver.test", "-test.run=TestDriver", "-test.v"))
		return
	}
	t.Run("answers", answersFollowTheUnitsState)
	t.Run("dependents", aStopWaitsForEveryDependent)
	t.Run("a part cut short", aPartThatWasCutShortFailsTheStop)
	t.Run("out of time", runningOutOfTimeIsNoVerdict)
	t.Run("drop-in", aUnitIsClaimedWhileItRuns)
	t.Run("no drop-in", aUnitThatSaysItAllIsNotClaimed)
	t.Run("slow reload", aSlowReloadIsNotRepeated)
	t.Run("signals", aDeathIsSignalled)
	t.Run("scopes", scopesAreHeldAtShutdown)
}

const sleeps = "ExecStart=/bin/sleep infinity"

func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// addUnits takes each unit's name, and the lines that follow its [Service] header.
func addUnits(t *testing.T, units map[string][]string) {
	t.Helper()
	for name, lines := range units {
		content := "[Service]\n" + strings.Join(lines, "\n") + "\n"
		if err := os.WriteFile("/etc/systemd/system/"+name+".service", []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	shell(t, "systemctl daemon-reload")
}

// run takes "probe" for a monitor that runs once.
func run(ctx context.Context, d *systemd.Driver, task, unit string) driver.Result {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	action := &cib.Action{
		Kind: cib.ActionRun, Task: cib.Task(task), Resource: unit, Agent: cib.Agent{Class: "systemd", Type: unit},
	}
	switch task {
	case "probe":
		action.Task = cib.TaskMonitor
	case "monitor":
		action.Interval = time.Hour
	}
	return d.Run(ctx, action)
}

func succeed(t *testing.T, d *systemd.Driver, unit string, tasks ...string) {
	t.Helper()
	for _, task := range tasks {
		if result := run(t.Context(), d, task, unit); !result.Succeeded() {
			t.Fatalf("%s of %s: %+v", task, unit, result)
		}
	}
}

func answersFollowTheUnitsState(t *testing.T) {
	addUnits(t, map[string][]string{
		"good": {sleeps}, "fails": {"Type=oneshot", "ExecStart=/bin/false"}, "ends": {"Type=oneshot", "ExecStart=/bin/true"},
	})
	shell(t, "ln -s good.service /etc/systemd/system/alias.service; systemctl mask masked; systemctl daemon-reload")
	d := systemd.New()
	for _, step := range []struct {
		task, unit string
		want       cib.ExitCode
	}{
		{"probe", "good", cib.ExitNotRunning}, {"stop", "good", cib.ExitOK}, {"start", "alias", cib.ExitOK},
		{"start", "good", cib.ExitOK}, {"probe", "good", cib.ExitOK}, {"monitor", "alias", cib.ExitOK},
		{"promote", "good", cib.ExitUnimplemented}, {"stop", "alias", cib.ExitOK}, {"monitor", "good", cib.ExitNotRunning},
		{"start", "fails", cib.ExitNotRunning}, {"stop", "fails", cib.ExitOK}, {"start", "ends", cib.ExitNotRunning},
		{"probe", "absent", cib.ExitNotInstalled}, {"start", "absent", cib.ExitNotInstalled}, {"stop", "absent", cib.ExitOK},
		{"start", "masked", cib.ExitNotInstalled}, {"stop", "masked", cib.ExitOK},
		{"start", "no name", cib.ExitNotConfigured}, {"stop", "no name", cib.ExitOK},
	} {
		if got := run(t.Context(), d, step.task, step.unit); got.Outcome != cib.OutcomeDone || got.Code != step.want {
			t.Errorf("%s of %s: %+v, want %s", step.task, step.unit, got, step.want)
		}
	}
}

func aStopWaitsForEveryDependent(t *testing.T) {
	// Each stops after the unit that pulls it down, and slowly.
	follows := func(more ...string) []string {
		return append([]string{sleeps, "ExecStop=/bin/sleep 0.3", "[Unit]", "Before=top.service"}, more...)
	}
	addUnits(t, map[string][]string{
		"top":      {sleeps, "[Unit]", "PropagatesStopTo=told.service"},
		"told":     follows(),
		"part":     follows("PartOf=top.service", "RefuseManualStop=yes"),
		"subpart":  follows("PartOf=part.service", "Before=part.service"),
		"requires": follows("Requires=top.service"),
		"bound":    follows("BindsTo=top.service"),
		"wants":    follows("Wants=top.service"),
	})
	const all = " top told part subpart requires bound wants"
	shell(t, "systemctl start"+all)
	succeed(t, systemd.New(), "top", "stop")
	want := strings.Repeat("inactive ", 6) + "active"
	if got := shell(t, "systemctl is-active"+all+" | xargs"); got != want {
		t.Errorf("%s are %s", all, got)
	}
}

func aPartThatWasCutShortFailsTheStop(t *testing.T) {
	addUnits(t, map[string][]string{
		"whole": {sleeps, "[Unit]", "Wants=stuck.service"},
		"stuck": {sleeps, "ExecStop=/bin/sleep infinity", "TimeoutStopSec=200ms",
			"[Unit]", "PartOf=whole.service", "Before=whole.service"},
	})
	d := systemd.New()
	succeed(t, d, "whole", "start")
	if result := run(t.Context(), d, "stop", "whole"); result.Succeeded() || !strings.Contains(result.Reason, "stuck.service") {
		t.Errorf("the stop gave %+v", result)
	}
}

func runningOutOfTimeIsNoVerdict(t *testing.T) {
	addUnits(t, map[string][]string{"slow": {sleeps, "ExecStop=/bin/sh -c 'until [ -e /run/go ]; do sleep 0.05; done'"}})
	d := systemd.New()
	succeed(t, d, "slow", "start")
	shell(t, "systemctl stop --no-block slow")
	for _, task := range []string{"stop", "probe"} {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		if result := run(ctx, d, task, "slow"); result.Outcome != cib.OutcomeTimeout {
			t.Errorf("a %s while the unit is stopping gave %+v", task, result)
		}
		cancel()
	}
	shell(t, "touch /run/go")
	succeed(t, systemd.New(), "slow", "stop")
}

func aUnitIsClaimedWhileItRuns(t *testing.T) {
	addUnits(t, map[string][]string{"eager": {sleeps, "Restart=always"}})
	shown := func() string { return shell(t, "systemctl show -p Restart -p Before eager") }
	d := systemd.New()
	// One that was found running is claimed by its first monitor.
	shell(t, "systemctl start eager")
	succeed(t, d, "eager", "probe", "monitor")
	if got := shown(); !strings.Contains(got, "Restart=no") || !strings.Contains(got, "systole.service") {
		t.Errorf("while it is managed: %s", got)
	}
	succeed(t, d, "eager", "stop")
	testenv.Eventually(t, "the unit is given back", func() bool { return strings.Contains(shown(), "Restart=always") })
}

func aUnitThatSaysItAllIsNotClaimed(t *testing.T) {
	const ordered = "[Unit]\nBefore=systole.service"
	addUnits(t, map[string][]string{
		"ready": {sleeps, ordered}, "unordered": {sleeps},
		"restarting": {sleeps, "Restart=on-failure", ordered}, "forced": {sleeps, "RestartForceExitStatus=SIGUSR1", ordered},
	})
	d := systemd.New()
	for unit, want := range map[string]bool{"ready": false, "unordered": true, "restarting": true, "forced": true} {
		// The second start comes before systemd has heard that the drop-in was removed.
		succeed(t, d, unit, "start", "stop", "start", "monitor")
		if _, err := os.Stat("/run/systemd/system/" + unit + ".service.d/zz-systole.conf"); (err == nil) != want {
			t.Errorf("%s should have a drop-in: %t, but: %v", unit, want, err)
		}
	}
}

func aSlowReloadIsNotRepeated(t *testing.T) {
	addUnits(t, map[string][]string{"held": {sleeps}})
	// Each reload runs the generator, which takes longer than the driver waits for one answer.
	shell(t, `systemctl start held; mkdir -p /run/systemd/system-generators; cd /run/systemd/system-generators
		printf '#!/bin/sh\necho reload >>/run/reloads; sleep 5.2\n' | install -m 755 /dev/stdin slow`)
	defer shell(t, "rm /run/systemd/system-generators/slow")
	succeed(t, systemd.New(), "held", "monitor")
	if reloads := shell(t, "cat /run/reloads"); reloads != "reload" {
		t.Errorf("the generator saw %q", reloads)
	}
}

func aDeathIsSignalled(t *testing.T) {
	addUnits(t, map[string][]string{"mortal": {sleeps}})
	d, dead := systemd.New(), make(chan driver.Result, 1)
	succeed(t, d, "mortal", "start", "monitor")
	go d.Watch(t.Context(), func(resource string) {
		if result := run(t.Context(), d, "monitor", resource); !result.Succeeded() && len(dead) == 0 {
			dead <- result
		}
	})
	shell(t, "systemctl kill --signal=KILL mortal")
	testenv.Eventually(t, "the death is noticed", func() bool { return len(dead) > 0 })
	if result := <-dead; result.Code != cib.ExitNotRunning {
		t.Errorf("the monitor gave %+v", result)
	}
}

func scopesAreHeldAtShutdown(t *testing.T) {
	begin := func(name string) {
		shell(t, "systemd-run --quiet --scope --unit="+name+" sh -c 'sleep infinity >/dev/null 2>&1 &'")
	}
	begin("engine-earlier")
	if err := systemd.HoldAtShutdown(t.Context(), "engine-.scope"); err != nil {
		t.Fatal(err)
	}
	begin("engine-later")
	begin("other")
	for name, want := range map[string]bool{"engine-earlier": true, "engine-later": true, "other": false} {
		if before := shell(t, "systemctl show -P Before "+name+".scope"); strings.Contains(before, "systole.service") != want {
			t.Errorf("%s is before %s", name, before)
		}
	}
}

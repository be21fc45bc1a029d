package services

import (
	"strings"
	"testing"

	"systole/cib"
	"systole/integration/lab"
)

func TestOptionsThatPassValidationStartOnBothEngines(t *testing.T) {
	for _, engine := range []string{"docker", "podman"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			l, n := alone(t)
			map[string]func(...string){"docker": n.StartDocker, "podman": n.StartPodman}[engine](lab.BusyboxImage)
			n.WriteFile("/etc/profile.json",
				`{"defaultAction":"SCMP_ACT_ALLOW","syscalls":[{"names":["mkdir","mkdirat"],"action":"SCMP_ACT_ERRNO"}]}`, 0o644)
			// A restart policy can still come from Pacemaker's tools, or from an earlier version.
			l.Create(sleeper("app", engine,
				"--mac-address 02:00:00:00:00:07 --security-opt seccomp=/etc/profile.json --restart=always "+
					"--security-opt systempaths=unconfined --health-cmd true --health-interval 1s --health-start-interval 1s"))
			expectNoFailures(t, l)
			inside := n.Privileged(engine, "exec", "app", "sh", "-c",
				"cat /sys/class/net/eth0/address; mkdir /made 2>/dev/null || echo confined; grep -c ' /proc/sys ' /proc/mounts; true")
			if inside != "02:00:00:00:00:07\nconfined\n0\n" {
				t.Errorf("inside, the address, the profile and the count of read-only /proc/sys are %q", inside)
			}
			policy := n.Privileged(engine, "inspect", "--format={{.HostConfig.RestartPolicy.Name}}", "app")
			if strings.Contains(policy, "always") {
				t.Errorf("the engine would start it by itself: %s", policy)
			}
			refusal := n.Try("systole", "resource", "create", "other",
				"ocf:heartbeat:"+engine, "image=x", "run_opts=--restart=always")
			if refusal.Code == 0 || !strings.Contains(refusal.Stderr, "--restart") {
				t.Errorf("a restart policy was not refused: %+v", refusal)
			}
		})
	}
}

func TestAShortNameResolvesAsPodmanPullDoes(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	image := serveRegistry(t, n)
	n.WriteFile("/etc/containers/registries.conf.d/zz-lab.conf",
		"[aliases]\n\"site\" = \"127.0.0.1:5000/web\"\n[[registry]]\nlocation = \"127.0.0.1:5000\"\ninsecure = true\n", 0o644)
	n.StartPodman(lab.BusyboxImage)
	l.Create(primitive("aliased", "ocf:heartbeat:podman", nil, "image",
		"site:1", "allow_pull", "true", "run_cmd", "/bin/sleep 9999"),
		primitive("local", "ocf:heartbeat:podman", nil, "image",
			strings.TrimPrefix(lab.BusyboxImage, "localhost/"), "run_cmd", "sleep 9999"))
	expectNoFailures(t, l)
	n.Privileged("podman", "image", "exists", image)
}

func TestAStartWaitsForARemovalInProgress(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	n.StartDocker(lab.BusyboxImage)
	l.Create(sleeper("app", "docker", "--network none"))
	for range 3 {
		await(t, l, "app", cib.RoleStarted)
		l.Settle()
		before := incarnation(n, "app")
		// Many files make the removal slow.
		n.Sh("docker exec app sh -c 'mkdir /many; cd /many; seq 20000 | xargs touch'; docker rm -f app")
		awaitCommand(t, n, `id=$(docker ps -q --no-trunc); [ -n "$id" ] && [ "$id" != `+strings.Fields(before)[0]+` ]`)
	}
	l.Settle()
	for _, f := range inspect(l).Failures {
		if f.Operation.Task != cib.TaskMonitor {
			t.Errorf("a further failure: %+v", f)
		}
	}
}

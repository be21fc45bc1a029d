package services

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
)

// sleeper is a container that does nothing, and ends at once when it is asked to.
func sleeper(id, engine, options string, operations ...string) string {
	return primitive(id, "ocf:heartbeat:"+engine, append(operations, rarely),
		"image", lab.BusyboxImage, "run_opts", options, "run_cmd", `sh -c 'trap exit TERM; sleep 9999 & wait'`)
}

// incarnation tells one run of a container from the next, and is "" if it does not run.
func incarnation(n *lab.Node, container string) string {
	format := "--format={{if .State.Running}}{{.Id}} {{.State.StartedAt}}{{end}}"
	return strings.TrimSpace(n.Try("docker", "inspect", format, container).Stdout)
}

func TestDockerIsDown(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	const stopDocker = "systemctl stop docker.socket docker.service"

	// Before its first start, it can be running nothing.
	l.Create(lab.Wrap("group", "all", sleeper("app", "docker", "", `name="monitor" interval="100ms" timeout="2s"`,
		`name="stop" interval="0" timeout="3s" on-fail="block"`), "target-role", "Stopped"))
	expectNoFailures(t, l)
	n.StartDocker(lab.BusyboxImage)
	n.Systole("resource", "enable", "all", "--wait")
	first := incarnation(n, "app")

	// Containers outlive it, here for longer than a monitor's timeout.
	n.Sh(stopDocker)
	time.Sleep(3 * time.Second)
	n.Sh("systemctl start docker; systemctl restart docker")
	if expectNoFailures(t, l); first == "" || incarnation(n, "app") != first {
		t.Errorf("the container was %q, and is %q", first, incarnation(n, "app"))
	}

	n.Sh(stopDocker)
	n.Systole("resource", "disable", "all")
	if failure := awaitFailure(t, l, "app", cib.TaskStop); !strings.Contains(failure.Reason, "Docker does not answer") {
		t.Errorf("a stop without proof: %+v", failure)
	}
}

func TestContainersFailByEventAndByHealthCheck(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	n.StartDocker(lab.BusyboxImage)
	n.Run("systemctl", "restart", "docker")
	l.Create(sleeper("killed", "docker", ""),
		sleeper("sick", "docker", "--health-cmd 'test ! -e /sick' --health-interval 100ms --health-retries 1"),
		primitive("broken", "ocf:heartbeat:docker", nil, "image", lab.BusyboxImage,
			"run_cmd", "sh -c 'echo no luck; exit 3'", "monitor_cmd", "false"))
	for name, fault := range map[string]string{"killed": "docker kill killed", "sick": "docker exec sick touch /sick"} {
		await(t, l, name, cib.RoleStarted)
		l.Settle()
		before := incarnation(n, name)
		n.Try("sh", "-c", fault)
		awaitFailure(t, l, name, cib.TaskMonitor)
		testenv.Eventually(t, name+" is replaced", func() bool { now := incarnation(n, name); return now != "" && now != before })
	}
	if reason := awaitFailure(t, l, "broken", cib.TaskStart).Reason; reason != "container broken exited with 3: no luck" {
		t.Errorf("the reason is %q", reason)
	}
}

func TestMistakesInAContainerFailItsStartAndFenceNobody(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	n.StartDocker(lab.BusyboxImage)
	n.StartPodman(lab.BusyboxImage)
	// Podman is in use, but its socket is off.
	n.Run("systemd-run", "podman", "run", "--name=other", "--network=none", lab.BusyboxImage, "sleep", "9999")
	awaitCommand(t, n, "pidof sleep; systemctl stop podman.socket podman.service; rm -f /run/podman/podman.sock")
	l.Create(sleeper("socket", "podman", ""), sleeper("option", "docker", "--privilegd"),
		sleeper("file", "docker", "--env-file /absent"),
		primitive("image", "ocf:heartbeat:docker", nil, "image", "localhost/absent"),
		primitive("hangs", "ocf:heartbeat:docker", []string{`name="start" interval="0" timeout="5s"`},
			"image", lab.BusyboxImage, "run_cmd", "sleep 9999", "monitor_cmd", "sleep 9999", "force_kill", "true"))
	for resource, want := range map[string]string{
		"socket": "enable --now podman.socket", "option": `"privilegd" is not supported`, "file": "open /absent",
		"image": "not on this node", "hangs": "",
	} {
		if reason := awaitFailure(t, l, resource, cib.TaskStart).Reason; !strings.Contains(reason, want) {
			t.Errorf("%s: %s", resource, reason)
		}
	}
	l.Settle()
	for _, f := range inspect(l).Failures {
		if f.Operation.Task != cib.TaskStart {
			t.Errorf("a further failure: %+v", f)
		}
	}
}

func TestOptionsMeanWhatTheyMeanToDockerRun(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	n.StartDocker(lab.BusyboxImage)
	n.Sh("docker network create --subnet 198.51.100.0/24 own; printf '# a note\\nFROM_FILE=a b\\nA=first\\n' >/etc/variables")
	const options = `-e A=1 --env "B=two words" --env-file /etc/variables -u 5:6 --group-add 7 -w /tmp -ti ` +
		`--stop-signal KILL --stop-timeout 4
		-l k=v --log-driver local --log-opt max-size=1m --mac-address 02:00:00:00:00:07 --security-opt systempaths=unconfined ` +
		`-h box --domainname lab --network own --network-alias other
		--add-host a:192.0.2.9 --dns 192.0.2.9 --dns-search lab --dns-opt ndots:2 -p 81 -p 127.0.0.1::82/udp --expose 90-91
		-v /etc/hosts:/hosts:ro -v /anonymous --tmpfs /scratch:size=1m --mount type=bind,src=/srv,dst=/srv,ro,bind-propagation=rslave
		--mount type=tmpfs,dst=/more,tmpfs-size=2m,tmpfs-mode=1770 --read-only --shm-size 2m ` +
		`--cap-add CAP_NET_ADMIN --cap-drop CAP_CHOWN
		--security-opt no-new-privileges --sysctl net.ipv4.ip_forward=0 --device /dev/zero:/dev/naught:r --ipc shareable --cgroupns host
		--oom-score-adj 100 --ulimit nofile=100:200 --health-cmd true --health-interval 100ms --health-retries 2 --entrypoint sleep`
	l.Create(primitive("ours", "ocf:heartbeat:docker", nil, "image", lab.BusyboxImage, "run_opts", options, "run_cmd", "9999"))
	n.Sh("docker run -d --name theirs " + strings.ReplaceAll(options, "\n", " ") + " " + lab.BusyboxImage + " 9999")
	expectNoFailures(t, l)

	settings := func(name string) (fields map[string]any) {
		for _, part := range []string{"Config", "HostConfig"} {
			if err := json.Unmarshal([]byte(n.Run("docker", "inspect", "--format={{json ."+part+"}}", name)), &fields); err != nil {
				t.Fatal(err)
			}
		}
		// docker run shuffles the variables. Only the order of those with one name counts.
		slices.SortStableFunc(fields["Env"].([]any), func(a, b any) int {
			first, _, _ := strings.Cut(a.(string), "=")
			second, _, _ := strings.Cut(b.(string), "=")
			return strings.Compare(first, second)
		})
		return fields
	}
	ours := settings("ours")
	for name, theirs := range settings("theirs") {
		empty := func(v any) bool { return v == nil || fmt.Sprint(v) == "[]" }
		if !reflect.DeepEqual(ours[name], theirs) && (!empty(ours[name]) || !empty(theirs)) {
			t.Errorf("%s is %v, and docker run makes it %v", name, ours[name], theirs)
		}
	}
}

// serveRegistry serves one image on the node's own loopback, to one user.
func serveRegistry(t *testing.T, n *lab.Node) (image string) {
	layer := n.Run("cat", "/images/busybox.tar")
	blobs := map[string]string{}
	describe := func(kind, content string) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
		blobs[digest] = content
		return fmt.Sprintf(`{"mediaType":"application/vnd.docker.%s","size":%d,"digest":%q}`, kind, len(content), digest)
	}
	config := fmt.Sprintf(`{"architecture":%q,"os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`,
		runtime.GOARCH, sha256.Sum256([]byte(layer)))
	const manifestType = "application/vnd.docker.distribution.manifest.v2+json"
	manifest := fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[%s]}`,
		manifestType, describe("container.image.v1+json", config), describe("image.rootfs.diff.tar.gzip", layer))

	var listener net.Listener
	if err := n.Do(func() (err error) { listener, err = net.Listen("tcp", "127.0.0.1:5000"); return err }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "lab" || password != "lab" {
			w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if _, digest, isBlob := strings.Cut(r.URL.Path, "/blobs/"); isBlob {
			fmt.Fprint(w, blobs[digest])
		} else {
			w.Header().Set("Content-Type", manifestType)
			fmt.Fprint(w, manifest)
		}
	})
	go func() { _ = http.Serve(listener, handler) }() // It ends with the listener.
	n.RunInput("lab", "env", "HOME=/root", "docker", "login", "--username=lab", "--password-stdin", "127.0.0.1:5000")
	return "127.0.0.1:5000/web:1"
}

package container

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"

	"systole/cib"
)

func TestOptionsBecomeTheRequestOfDockerRun(t *testing.T) {
	for options, want := range map[string]string{
		`-e A=1 --env="B=two words"`:              `"Env":["A=1","B=two words"]`,
		`-tie A=1`:                                `"Tty":true,"OpenStdin":true`,
		`--net=none --network host`:               `"NetworkMode":"host"`,
		`-p 192.0.2.1:80:8080/udp`:                `"8080/udp":[{"HostIp":"192.0.2.1","HostPort":"80"}]`,
		`-p 2001:db8::1:80:80`:                    `"80/tcp":[{"HostIp":"2001:db8::1","HostPort":"80"}]`,
		`-p 192.0.2.1:80-81:80-81`:                `"81/tcp":[{"HostIp":"192.0.2.1","HostPort":"81"}]`,
		`--add-host=a:2001:db8::1 --add-host b=c`: `"ExtraHosts":["a:2001:db8::1","b:c"]`,
		`-v /a:/b:ro -v /c`:                       `"Binds":["/a:/b:ro"]`,
		`--restart=on-failure:3`:                  `{"Name":"on-failure","MaximumRetryCount":3}`,
		`-m 1g --cpus=1.1`:                        `"Memory":1073741824,"NanoCpus":1100000000`,
		`--ulimit nofile=10:20`:                   `{"Name":"nofile","Hard":20,"Soft":10}`,
		`--device /dev/a:r`:                       `{"PathOnHost":"/dev/a","PathInContainer":"/dev/a","CgroupPermissions":"r"}`,
		`--log-driver=journald --log-opt tag=x`:   `{"Type":"journald","Config":{"tag":"x"}}`,
		`--health-cmd 'a b' --health-retries 2`:   `{"Test":["CMD-SHELL","a b"],"Retries":2}`,
		`--init`:                                  `"Init":true`,
		`--mount type=bind,src=/a,dst=/b,ro,bind-propagation=rslave`: `{"Type":"bind","Source":"/a","Target":"/b","ReadOnly":true,` +
			`"BindOptions":{"Propagation":"rslave"}}`,
	} {
		r, err := parseOptions(options)
		if err != nil {
			t.Errorf("%s: %v", options, err)
			continue
		}
		if got, _ := json.Marshal([]any{r.config, r.host}); !strings.Contains(string(got), want) {
			t.Errorf("%s: no %s in %s", options, want, got)
		}
	}
}

func TestOptionsThatCannotBeHonouredAreRefusedByName(t *testing.T) {
	for options, want := range map[string]string{
		"--name=x": `"name"`, "--privilegd": `"privilegd"`, "-m lots": "--memory",
		"-p 99999": "--publish", "--restart=often": "--restart",
		"--restart=always": "fenced", "--restart=on-failure:2": "fenced",
		"--mac-address=7": "--mac-address", "--security-opt=x=y": "label=",
		"--mount src=/a": "target", "--mount dst=/a,colour=red": "colour",
		"-e 'A=1": "quote", "-e A=two words": "quote", "--user": "--user",
	} {
		if err := CheckOptions(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestAnEnvironmentFileAsPeopleSaveIt(t *testing.T) {
	t.Setenv("PASSED", "on")
	path := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(path, []byte("\ufeffA=1\r\n\r\n  # note\r\n B=x y"), 0o600); err != nil {
		t.Fatal(err)
	}
	r, _ := parseOptions("-e PASSED --env-file " + path)
	if err := r.readFiles(); err != nil || !slices.Equal(r.config.Env, []string{"A=1", "B=x y", "PASSED=on"}) {
		t.Errorf("got %q, %v", r.config.Env, err)
	}
}

func TestAGuestGetsSystoleInPlaceOfPacemaker(t *testing.T) {
	var described image.InspectResponse
	if err := json.Unmarshal([]byte(`{"Config":{"Entrypoint":["/enter"]}}`), &described); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{
		"/usr/sbin/pacemaker-remoted": "/usr/sbin/systole container-init /usr/sbin/systole agent",
		"/bin/bash /start":            "/usr/sbin/systole container-init /enter /bin/bash /start",
	} {
		j := job{action: &cib.Action{Resource: "my-docker-db-docker-2", Agent: cib.Agent{Type: "docker"}, Params: cib.Pairs{
			{Name: "image", Value: "i"}, {Name: "run_cmd", Value: command},
			{Name: "run_opts", Value: "-v /etc/pacemaker/authkey:/etc/pacemaker/authkey"},
		}}}
		r, err := j.request()
		if err == nil {
			err = r.hostGuest("/credential", described)
		}
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(slices.Concat(r.config.Entrypoint, r.config.Cmd), " ")
		if got != want || j.guestName() != "my-docker-db-2" {
			t.Errorf("guest %s runs %s", j.guestName(), got)
		}
		binds := strings.Join(r.host.Binds, " ")
		if strings.Contains(binds, "authkey") || !strings.Contains(binds, "/credential:"+guestCredential+":ro") {
			t.Errorf("it mounts %s", binds)
		}
	}
}

func FuzzOptions(f *testing.F) {
	f.Add(`-p ::1:80:80 --mount dst=/a,tmpfs-mode=7 --device a:b:r -v : --gpus all --add-host a:b --ulimit x=1`)
	f.Fuzz(func(t *testing.T, options string) {
		if r, err := parseOptions(options); err == nil {
			if err := r.hostGuest("/credential", image.InspectResponse{}); err != nil {
				t.Error(err)
			}
			r.networking()
			r.ociPlatform()
		}
	})
}

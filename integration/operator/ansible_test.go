//go:build long

package operator

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// buildPackage makes a .deb of the lab's binary, with the unit and the script that are shipped.
const buildPackage = `mkdir -p "$1/deb/DEBIAN"; cd "$1"
install -D "$4/files/usr/sbin/systole" deb/usr/sbin/systole
install -D -m 644 "$3/systole.service" deb/lib/systemd/system/systole.service
install "$3/scripts/installed.sh" deb/DEBIAN/postinst
printf 'Package: systole\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: for a test\n' "$2" >deb/DEBIAN/control
dpkg-deb -Znone --build deb "systole_$2.deb"`

const servicesTemplate = `heat_template_version: wallaby
parameters:
  setting: {type: string}
resources:
  web:
    type: Systole::Primitive
    properties: {agent: "ocf:lab:Journal", params: {setting: {get_param: setting}}}
`

// playbook takes the hosts in reverse, so that the one which must found the cluster tends to answer last.
const playbook = `- hosts: systole
  order: reverse_inventory
  gather_facts: false
  roles: [systole]
  vars:
    systole_cluster_name: shop
    systole_package_files: ["systole_{{ version }}.deb"]
    systole_properties: {tolerance: 5s, concurrent-fencing: true}
    systole_fence_devices:
      - {id: power, agent: fence_lab, hosts: [n1, n2, n3], secrets: {password: "correct 'horse'"}}
    systole_stacks:
      - {name: services, directory: services, parameters: {setting: "{{ setting }}"}}
`

// ansibleFor returns what runs the playbook on a lab's machines, and counts the tasks that changed something.
// Ansible's ssh is a script that enters the machine.
func ansibleFor(t *testing.T, l *lab.Lab) func(arguments string) (changed int) {
	folder := t.TempDir()
	packaging, err := filepath.Abs("../../packaging")
	testenv.Must(t, err)
	inventory := "[systole]\n"
	for _, node := range l.Nodes {
		ssh := filepath.Join(folder, "ssh-"+node.Name)
		testenv.WriteProgram(t, ssh,
			"#!/bin/sh\nfor command; do :; done\nexec "+shellquote.Join(node.EnterCommand()...)+` sh -c "$command"`)
		inventory += fmt.Sprintf("%s ansible_ssh_executable=%s ansible_python_interpreter=/usr/bin/python3\n", node.Name, ssh)
	}
	testenv.Must(t, os.Mkdir(filepath.Join(folder, "services"), 0o755))
	files := map[string]string{"inventory": inventory, "site.yml": playbook, "services/stack.yaml": servicesTemplate}
	for name, content := range files {
		testenv.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	for _, version := range []string{"1", "2"} {
		build := exec.Command("sh", "-ec", buildPackage, "build", folder, version, packaging, l.Folder)
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return func(arguments string) (changed int) {
		t.Helper()
		run := exec.Command("ansible-playbook", append([]string{"-v", "-i", "inventory", "site.yml"}, strings.Fields(arguments)...)...)
		run.Dir, run.Env = folder, append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_HOME="+folder, "ANSIBLE_PIPELINING=1",
			"ANSIBLE_SSH_TRANSFER_METHOD=piped", "ANSIBLE_ROLES_PATH="+filepath.Join(packaging, "ansible/roles"))
		output, err := run.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", arguments, err, output[max(0, len(output)-6000):])
		}
		lacks(t, string(output), "horse", "st1-")
		recap := regexp.MustCompile(`(?m)^n\d +: ok=\d+ +changed=(\d+).*`).FindAllStringSubmatch(string(output), -1)
		if len(recap) == 0 {
			t.Fatalf("no recap in:\n%s", output)
		}
		for _, host := range recap {
			t.Logf("%s: %s", arguments, host[0])
			count, _ := strconv.Atoi(host[1])
			changed += count
		}
		return changed
	}
}

func TestTheAnsibleRoleFormsAClusterAndThenChangesNothing(t *testing.T) {
	testenv.NeedProgram(t, "ansible-playbook", "ansible-core")
	testenv.NeedFile(t, "/usr/lib/python3/dist-packages/apt", "python3-apt")
	l := lab.New(t, lab.Options{Controllers: 3, Machines: true, NoSetup: true, NoLinks: true})
	l.InstallFromHost("python3-apt", "python-apt-common")
	for _, node := range l.Nodes {
		node.Run("rm", "/usr/sbin/systole")
	}
	n1 := l.Node("n1")
	ansible := ansibleFor(t, l)
	const first = "-e version=1 -e setting=a"

	if ansible(first+" --check") == 0 || n1.Try("test", "-e", "/usr/sbin/systole").Code == 0 {
		t.Fatal("a check of blank machines foresees no change, or makes one")
	}
	ansible(first)
	mentions(t, n1.Systole("status", "--check"), "online +n1, n2, n3", "web .*started")
	state := func() string { return n1.Systole("audit", "--last", "0") + l.Journal().String() }
	before := state()
	if changed := ansible(first); changed != 0 {
		t.Errorf("the second run changed %d things", changed)
	}
	if changed := ansible("-e version=1 -e setting=b --check"); changed != 1 {
		t.Errorf("a check of one new parameter foresees %d changes", changed)
	}

	agents := func() (ids string) {
		for _, node := range l.Nodes {
			ids += node.Run("systemctl", "show", "--property=MainPID", "systole")
		}
		return ids
	}
	running := agents()
	ansible("-e version=2 -e setting=a")
	for _, node := range l.Nodes {
		mentions(t, node.Run("dpkg-query", "-W", "systole")+node.Systole("logs", "--node", node.Name),
			"systole\t2", "restarting in place")
	}
	if after := state(); after != before || agents() != running {
		t.Errorf("before the second run:\n%s\nafter the upgrade:\n%s", before, after)
	}
	lacks(t, n1.Sh("ls /run; systole fence config"), "systole-ansible", "horse")

	// A host that is added alone joins the cluster, and founds no other.
	n1.Systole("cluster", "leave", "--yes")
	ansible("-e version=2 -e setting=a --limit n1")
	mentions(t, l.Node("n2").Systole("status", "--check"), "online +n1, n2, n3")
	nobodyIsFenced(t, l)
}

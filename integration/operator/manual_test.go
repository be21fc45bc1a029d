package operator

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// TestGettingStartedWorksAsWritten runs each command of the page on machines with systemd, and looks for
// the output shown below it. The lab stands in for apt, and for the management boards.
func TestGettingStartedWorksAsWritten(t *testing.T) {
	testenv.NeedFile(t, "/usr/sbin/fence_ipmilan", "fence-agents")
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/nginx", "resource-agents")
	testenv.NeedProgram(t, "nginx", "nginx-light")
	page, err := os.ReadFile("../../docs/getting-started.md")
	testenv.Must(t, err)
	l := lab.New(t, lab.Options{Controllers: 3, Machines: true, NoSetup: true, NoLinks: true})
	installBoards(t, l)
	install(t, l)
	var output string
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)\n```").FindAllStringSubmatch(string(page), -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			prompt, command, isCommand := strings.Cut(line, "# ")
			// The token on the page stands for the one that was printed last.
			if strings.HasSuffix(command, exampleToken) {
				command = strings.TrimSuffix(command, exampleToken) + output[strings.LastIndex(output, " ")+1:]
			}
			switch {
			case !isCommand && !strings.Contains(output, strings.TrimSuffix(line, "...")):
				t.Errorf("the page shows %q, but the command printed:\n%s", line, output)
			case prompt == "all":
				for _, node := range l.Controllers {
					output = obey(node, command)
				}
			case isCommand:
				output = obey(l.Node(prompt), command)
			}
		}
	}

	if fenced := l.Fenced(); len(fenced) != 1 || fenced[0] != "n3" {
		t.Errorf("%v were fenced, not just n3", fenced)
	}
	testenv.Eventually(t, "the service answers after the failure", func() bool {
		_, err := l.Node("n1").Get("http://" + lab.ServiceAddress + "/")
		return err == nil
	})

	// Undoing it all leaves no agent that systemd would start again.
	says(t, l.Node("n1"), "systole cluster destroy --yes", 0, "its files are still on n3")
	for _, node := range l.Controllers[:2] {
		says(t, node, "systemctl is-active systole; systemctl is-enabled systole; ls /etc/systole; pgrep nginx",
			1, "^inactive\ndisabled\n$")
	}
}

const exampleToken = "st1-..."

// install gives the machines what the page's apt command would.
func install(t *testing.T, l *lab.Lab) {
	t.Helper()
	unit, err := os.ReadFile("../../packaging/systole.service")
	testenv.Must(t, err)
	l.InstallFromHost("nginx", "nginx-common", "libnginx-mod-http-echo", "/etc/nginx", "/var/www/html",
		"/usr/sbin/fence_ipmilan", "/usr/share/fence", "python3-pexpect", "python3-ptyprocess", "python3-pycurl")
	for _, node := range l.Controllers {
		logged := "[Service]\nStandardOutput=append:/mnt/" + node.Name + "/agent.log\n"
		node.WriteFile("/lib/systemd/system/systole.service", string(unit)+logged, 0o644)
		node.Run("systemctl", "daemon-reload")
	}
}

func obey(node *lab.Node, command string) string {
	if strings.HasPrefix(command, "apt install ") {
		return ""
	}
	return node.RunInput("correct horse\n", "sh", "-c", command)
}

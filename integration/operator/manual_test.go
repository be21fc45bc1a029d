package operator

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// TestGettingStartedWorksAsWritten runs each systole command of the page, and looks for
// the output shown below it. The lab stands in for apt, scp and systemctl.
func TestGettingStartedWorksAsWritten(t *testing.T) {
	testenv.NeedFile(t, "/usr/sbin/fence_ipmilan", "fence-agents")
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/nginx", "resource-agents")
	testenv.NeedProgram(t, "nginx", "nginx-light")
	page, err := os.ReadFile("../../docs/getting-started.md")
	testenv.Must(t, err)
	l := lab.New(t, lab.Options{Controllers: 3, NoSetup: true, NoLinks: true})
	installBoards(t, l)
	for _, node := range l.Controllers {
		node.Sh("mkdir -p /var/log/nginx /var/lib/nginx") // as the package does
	}

	var output string
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)\n```").FindAllStringSubmatch(string(page), -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			prompt, command, isCommand := strings.Cut(line, "# ")
			switch {
			case !isCommand && !strings.Contains(output, line):
				t.Errorf("the page shows %q, but the command printed:\n%s", line, output)
			case prompt == "all":
				for _, node := range l.Controllers {
					output = obey(t, l, node, command)
				}
			case isCommand:
				output = obey(t, l, l.Node(prompt), command)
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
}

func obey(t *testing.T, l *lab.Lab, node *lab.Node, command string) string {
	t.Helper()
	copied := regexp.MustCompile(`^scp -rp (/etc/systole) (\w+):/etc/$`).FindStringSubmatch(command)
	switch {
	case strings.HasPrefix(command, "systole "):
		return node.RunInput("correct horse\n", "sh", "-c", command)
	case copied != nil:
		node.CopyTo(l.Node(copied[2]), copied[1])
	case command == "systemctl enable --now systole":
		// Like systemctl, this returns when the agent takes calls.
		node.StartAgent()
		testenv.Eventually(t, "the agent listens", func() bool { return node.Try("test", "-S", "/run/systole/api.sock").Code == 0 })
	case !strings.HasPrefix(command, "apt install ") && command != "systemctl disable --now nginx":
		t.Fatalf("the lab has no stand-in for %q", command)
	}
	return ""
}

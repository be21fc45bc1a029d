package agents

import (
	"cmp"
	"os"
	"strings"

	"systole/cib"
)

// builtInAgents lists the OCF agents whose work Systole does itself, and which
// therefore need not be installed.
func builtInAgents() []cib.Agent {
	return []cib.Agent{
		{Class: ClassOCF, Provider: "heartbeat", Type: "docker"},
		{Class: ClassOCF, Provider: "heartbeat", Type: "podman"},
		{Class: ClassOCF, Provider: "pacemaker", Type: "remote"},
	}
}

// IsContainer reports whether an agent stands for a Docker or Podman container.
func IsContainer(agent cib.Agent) bool {
	return agent.Class == ClassOCF && agent.Provider == "heartbeat" && (agent.Type == "docker" || agent.Type == "podman")
}

func builtInMetadata(agent cib.Agent) (string, bool) {
	switch {
	case agent.IsConnection():
		return metadataXML(agent.Type, "The link to a remote node", "60s", "30s",
			[]string{"migrate_to", "migrate_from", "reload", "reload-agent"},
			Parameter{Name: "server", Type: "string", Summary: "The node's host name or address; by default, the resource's name"},
			Parameter{Name: "port", Type: "integer", Default: "3121", Summary: "The TCP port that the node listens on"},
			Parameter{
				Name: "reconnect_interval", Type: "string", Default: "0", Reloadable: true, Summary: "How often to try a lost node again",
			},
		), true
	case agent.Class == ClassFence && (agent.Type == "fence_sbd" || agent.Type == "external/sbd"):
		return metadataXML(agent.Type, "Fences a node through shared disks and its watchdog", "60s", "1h",
			[]string{"off", "reboot", "list"},
			Parameter{Name: "devices", Type: "string", Summary: "One to three disks, separated by commas; by default, sbd's SBD_DEVICE"},
			Parameter{Name: "sbd_device", Type: "string", Summary: "The same, separated by semicolons"},
		), true
	case IsContainer(agent):
		return metadataXML(agent.Type, "A container run by "+agent.Type, "90s", "30s", nil,
			Parameter{Name: "image", Type: "string", Required: true, Summary: "The image to run"},
			Parameter{Name: "name", Type: "string", Summary: "The container's name; by default, the resource's"},
			Parameter{Name: "allow_pull", Type: "boolean", Summary: "Pull the image if it is absent"},
			Parameter{Name: "run_opts", Type: "string", Summary: "Options, as for docker run"},
			Parameter{Name: "run_cmd", Type: "string", Summary: "The command to run in the container"},
			Parameter{Name: "mount_points", Type: "string", Summary: "Folders to make on the host first, separated by commas"},
			Parameter{Name: "monitor_cmd", Type: "string", Summary: "A command that must succeed in a healthy container"},
			Parameter{Name: "force_kill", Type: "boolean", Summary: "Stop the container with SIGKILL at once"},
			Parameter{Name: "reuse", Type: "boolean", Summary: "Keep the stopped container, and start it again"},
			Parameter{Name: "query_docker_health", Type: "boolean", Summary: "Fail when the image's health check does"},
		), true
	}
	return "", false
}

// serviceMetadata describes a unit or an init script, which takes no parameters.
func serviceMetadata(agent cib.Agent, path string) string {
	text, _ := os.ReadFile(path) // without it there is only no summary
	summary := ""
	for line := range strings.Lines(string(text)) {
		for _, label := range []string{"Description=", "# Short-Description:"} {
			if rest, ok := strings.CutPrefix(line, label); ok {
				summary = cmp.Or(summary, strings.TrimSpace(rest))
			}
		}
	}
	// systemd gives a unit 90 s to start or stop, and should be the first to give up.
	return metadataXML(agent.Type, cmp.Or(summary, agent.Type), "100s", "60s", []string{"status"})
}

func metadataXML(name, summary, timeout, interval string, otherActions []string, parameters ...Parameter) string {
	describe := func(e *cib.Element, text string) {
		e.Add("longdesc", "lang", "en").Text = text
		e.Add("shortdesc", "lang", "en").Text = text
	}
	root := cib.NewElement("resource-agent", "name", name, "version", "1.0")
	root.Add("version").Text = "1.1"
	describe(root, summary)
	list := root.Add("parameters")
	for _, p := range parameters {
		e := list.Add("parameter", "name", p.Name)
		if p.Required {
			e.Set("required", "1")
		}
		if p.Reloadable {
			e.Set("reloadable", "1")
		}
		describe(e, p.Summary)
		e.Add("content", "type", p.Type).SetNonEmpty("default", p.Default)
	}
	actions := root.Add("actions")
	for _, action := range append([]string{"start", "stop"}, otherActions...) {
		actions.Add("action", "name", action, "timeout", timeout)
	}
	actions.Add("action", "name", "monitor", "timeout", timeout, "interval", interval)
	actions.Add("action", "name", "meta-data", "timeout", "5s")
	return "<?xml version=\"1.0\"?>\n" + string(root.XML())
}

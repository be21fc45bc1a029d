//go:build long

package bench

import (
	"fmt"
	"strings"
	"testing"

	"systole/integration/lab"
)

// The commands to time. All but the first few also work on a file.
var (
	liveCommands = []string{
		"attrd_updater -n load -U $i", "attrd_updater -n load -Q", "crm_attribute -l reboot -n mood -v $i", "crm_attribute -l reboot -n mood -G",
		"crm_node -n", "crm_node -l", "crm_node -q", "crmadmin -D", "stonith_admin --history '*'", "crm_resource --wait",
		"crm_resource -r g0-a --cleanup", "crm_simulate -L -s", "crm_verify -L",
	}
	fileCommands = []string{
		"crm_attribute -N n1 -n rack -v $i", "crm_attribute -N n1 -n rack -G", "crm_mon -1", "crm_mon --output-as=xml", "cibadmin -Q",
		"cibadmin -Q --xpath \"//primitive[@id='g0-a']\"", "crm_resource -r g0-a --locate", "crm_resource --list", "crm_resource -r g0-a -m -p note -v $i",
		"crm_resource -r g0-a -m -g note", "crm_failcount -r g0-a -N n1 -G", "crm_standby -N n1 -G", "crm_ticket --info",
	}
	nativeCommands = []string{"status", "resource config", "constraint config", "config export", "explain g0-a", "events", "simulate"}
)

// applications are groups that follow a clone, with constraints and parameters.
func applications(count int) (resources, constraints []string) {
	for i := range count {
		group, clone := fmt.Sprint("g", i), fmt.Sprint("c", i)
		resources = append(resources,
			lab.Wrap("group", group, service(group+"-a", "1h", "setting", group)+service(group+"-b", "1h")+service(group+"-c", "1h")),
			lab.Wrap("clone", clone, lab.Primitive(clone+"-x", "ocf:lab:Journal", "1h"), "interleave", "true"))
		constraints = append(constraints,
			fmt.Sprintf(`<rsc_colocation id="%s-with" rsc="%[1]s" with-rsc="%s" score="INFINITY"/><rsc_order id="%[1]s-after" first="%[2]s" then="%[1]s"/>`, group, clone))
	}
	return resources, constraints
}

// BenchmarkCommands times each command as a whole process, in milliseconds.
func BenchmarkCommands(b *testing.B) {
	var results figures
	defer results.print()
	for size, count := range map[string]int{"small": 1, "large": 40} {
		for _, s := range []stack{pacemaker, systole} {
			b.Run(size+"/"+string(s), func(b *testing.B) {
				c := start(b, s, 3, "r1")
				resources, constraints := applications(count)
				c.create("resources", resources...)
				c.create("constraints", constraints...)
				c.settle()
				measure := func(n *lab.Node, where, prefix string, commands []string) {
					for _, command := range commands {
						results.add(s, fmt.Sprintf("%s, %s: %.48s", size, where, command), 1000*repeated(n, 10, prefix+command).Seconds())
						c.settle()
					}
				}
				n := c.follower()
				measure(n, "live", "", append(liveCommands, fileCommands...))
				n.Sh("cibadmin -Q >/tmp/cib.xml")
				measure(n, "file", "CIB_file=/tmp/cib.xml ", fileCommands)
				if s != systole {
					return
				}
				measure(n, "native", "systole ", nativeCommands)
				remote := c.Node("r1")
				remote.RunInput(n.Systole("remote", "credential", remote.Name), "systole", "remote", "join", "-")
				remote.StartAgent()
				n.Systole("remote", "add", remote.Name, remote.Address, "--wait")
				var agents []string
				for _, command := range append(liveCommands, fileCommands...) {
					if tool, _, _ := strings.Cut(command, " "); strings.Contains("attrd_updater crm_attribute crm_node crm_mon cibadmin", tool) {
						agents = append(agents, command)
					}
				}
				measure(remote, "proxy", "", agents)
			})
		}
	}
}
